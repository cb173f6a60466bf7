//! The bill of materials, modules, a merged prefix, pipelines and Slurm jobs.

use serde_json::{Value, json};

use crate::{
    sbom::VALIDATE,
    support::{
        PATH, Site, bare,
        channel::{PLACEHOLDER, PLATFORM},
        ci::Service,
        conda,
        remotes::{files_in, files_naming},
        run,
        stand_ins::library,
    },
};

#[test]
fn the_bill_has_each_conda_package_and_no_address() {
    let (site, _channel) = Site::with_portable_project();
    site.stack("export sbom -o bill.json").ok();
    run(site
        .program(conda("cyclonedx").join("bin/python"))
        .args(["-c", VALIDATE]))
    .ok()
    .prints("fault: None");
    let text = site.read("work/bill.json");
    assert!(!text.contains(site.top.to_str().unwrap()) && site.listed().is_empty());

    let bill: Value = serde_json::from_str(&text).unwrap();
    let find = |list: &str, key: &str, value: &Value| {
        let mut items = bill[list].as_array().unwrap().iter();
        items
            .find(|item| item[key] == *value)
            .unwrap_or_else(|| panic!("no {value}"))
    };
    let component = |name: &str| find("components", "name", &json!(name));
    let depends_on = |name: &str, other: &str| {
        let needed = &find("dependencies", "ref", &component(name)["bom-ref"])["dependsOn"];
        needed.as_array().unwrap().contains(&component(other)["bom-ref"])
    };
    let libfoo = component("libfoo");
    let purl = format!("pkg:conda/libfoo@1.0?build=0&channel=conda-forge&subdir={PLATFORM}&type=conda");
    assert_eq!(
        (&libfoo["purl"], &libfoo["licenses"][0]["expression"]),
        (&json!(purl), &json!("MIT"))
    );
    assert!(
        site.read("work/stack.lock")
            .contains(libfoo["hashes"][0]["content"].as_str().unwrap())
    );
    assert_eq!(component("libgcc")["scope"], "required");
    let gcc = format!("gcc_impl_{PLATFORM}");
    assert_eq!(
        (&component(&gcc)["scope"], &component(&gcc)["type"]),
        (&json!("excluded"), &json!("application"))
    );
    assert_eq!(
        component("make")["properties"][0],
        json!({ "name": "stack:build-tool", "value": "make" })
    );
    assert!(depends_on("foo", "libfoo") && depends_on("top", "libgcc") && depends_on("top", &gcc));
}

#[test]
fn a_prebuilt_package_has_a_module_that_its_dependents_load() {
    let (site, _channel) = Site::with_portable_project();
    site.stack("export modules -o modules --name app")
        .ok()
        .prints("foo/1.0-");
    let script = "module() { eval \"$(/usr/share/lmod/lmod/libexec/lmod bash \"$@\")\"; }\nset -e\n\
        module load top; top-tool; ls $FOO_ROOT/include; module purge; module load app; gcc --version";
    let mut bash = site.program("bash");
    bash.env("MODULEPATH", site.work.join("modules"))
        .env("LMOD_IGNORE_CACHE", "1");
    assert_eq!(run(bash.args(["-c", script])).ok().stdout, "42\nfoo.h\n13.4.0\n");
}

#[test]
fn a_merged_prefix_has_the_prebuilt_packages_and_the_runtime() {
    let (site, channel) = Site::with_portable_project();
    let with_more = library("foo", "1.1", 50)
        .file("bin/foo-config", format!("#!/bin/sh\necho {PLACEHOLDER}/lib\n"))
        .file("include/top.h", "its own copy");
    channel.add([with_more]);
    site.stack("add cuda").ok();
    let run = site.stack("export prefix ../tree --json").ok();
    let needs = run
        .says("include/top.h: that of top@1.0 overrides that of foo@1.1")
        .json()["needs"]
        .to_string();
    assert!(
        needs.starts_with("[\"glibc 2.28 or later\",\"gcc@13.4.0 in "),
        "{needs}"
    );
    assert!(
        needs.ends_with("only to compile with the files in share/stack\"]"),
        "{needs}"
    );

    site.remove_cache();
    let tree = site.path("tree");
    assert_eq!(bare(tree.join("bin/top-tool")), "52");
    assert_eq!(bare(tree.join("bin/foo-config")), site.path_text("tree/lib"));
    assert_eq!(
        files_naming(&tree, site.cache.to_str().unwrap()),
        files_in(&tree.join("share/stack"))
    );
    assert!(!site.read("tree/share/stack/env.sh").contains("/store/foo-"));
    assert!(files_in(&tree).iter().all(|file| file.exists()), "a link leads nowhere");
}

#[test]
fn the_jobs_of_a_pipeline_get_the_flags_and_no_login() {
    let (site, _channel) = Site::with_portable_project();
    site.remove("work/stack.toml");
    let flags = format!(
        "--portable --prebuilt foo --channel {} --remote {}",
        site.path_text("channel"),
        site.path_text("remote")
    );
    site.stack(&format!("export gitlab top {flags} -o ../pipeline.yml"))
        .ok();
    assert!(site.read("pipeline.yml").contains("--channel="));
    let mut service = Service::new(&site);
    service.gitlab(&site.path("pipeline.yml"));
    assert_eq!(service.passed().names().len(), 1);
    site.install(&format!("top {flags} --cache-only")).restored(&["top"]);

    site.stack("export github top --no-download --no-portable")
        .ok()
        .prints("--no-portable --no-download");
    site.stack("export github top --channel https://me:secret@stack.invalid")
        .fails(2, &["`--channel` contains a login"]);
}

#[test]
fn a_job_is_locked_only_if_the_lock_has_its_toolchain() {
    let (site, _channel) = Site::with_portable_project();
    site.stack("lock").ok();
    site.stack("export matrix --remote ../remote")
        .ok()
        .warns(0)
        .prints("--locked");
    site.stack("add --no-portable").ok();
    let run = site.stack("export matrix --remote ../remote --portable").ok();
    assert!(
        !run.says("stack add --portable")
            .prints("--portable")
            .stdout
            .contains("--locked")
    );
}

#[test]
fn a_slurm_job_needs_no_channel() {
    let (site, _channel) = Site::with_portable_project();
    // The job runs as soon as it is submitted, and the channel is gone by then.
    let top = site.top.display();
    let sbatch = format!(
        "for word; do case $word in --chdir=*) cd \"${{word#*=}}\";; esac; done\nmv {top}/channel {top}/gone\n\
         sh \"$word\" >7.out 2>&1\necho 7"
    );
    for (name, script) in [
        ("sinfo", ""),
        ("sbatch", &sbatch),
        ("squeue", "echo '7|COMPLETED|n1|None'"),
        ("scancel", ""),
    ] {
        site.write(&format!("bin/{name}"), format!("#!/bin/sh\n{script}\n"));
    }
    let run = site.stack_with(&[("PATH", format!("{top}/bin:{PATH}"))], "install --json --slurm");
    assert_eq!(bare(run.ok().built(&["top"]).prefix("top").join("bin/top-tool")), "42");
    assert!(site.path("gone").exists());
}
