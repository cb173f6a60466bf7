//! The commands that describe the machine, the cache, a graph or a recipe.

use serde_json::{Value, json};

use crate::support::{
    Run, Site,
    channel::Package,
    servers::{Fault, Mock},
};

#[track_caller]
fn finding(run: &Run, name: &str) -> Value {
    let report = run.json();
    let mut findings = report["findings"].as_array().unwrap().iter();
    let found = findings.find(|finding| finding["name"] == name).cloned();
    found.unwrap_or_else(|| panic!("no {name} in {}", run.stdout))
}

#[test]
fn doctor_does_not_miss_what_is_downloaded_and_asks_no_server() {
    let (site, channel) = Site::with_portable_project();
    let server = Mock::new(&channel.directory, Fault::Status(500));
    let with_login = server.url.replace("//", "//me:secret@");
    let run = site.stack(&format!("doctor --json --channel {with_login}")).ok();
    for name in ["default", "cmake", "cuda"] {
        let finding = finding(&run, name);
        assert_eq!(
            (&finding["lacks"], &finding["downloadable"]),
            (&json!(false), &json!(true)),
            "{name}"
        );
    }
    assert_eq!(finding(&run, "channel")["message"], server.url);
    assert!(
        finding(&run, "isolation")["message"]
            .as_str()
            .unwrap()
            .contains("portable builds")
    );
    assert!(server.requests().is_empty());

    site.write("work/stack.toml", "");
    site.recipe(
        "kit",
        "[detect]\nfiles = ['marker']\n[prebuilt]\npackages = ['libfoo']\n",
    );
    assert_eq!(finding(&site.stack("doctor --json").ok(), "kit")["lacks"], false);
    assert_eq!(
        finding(&site.stack("doctor --json --no-download").ok(), "kit")["lacks"],
        true
    );
    site.stack("doctor --channel nowhere").ok().prints("is no channel");
}

#[test]
fn installed_downloads_are_listed_found_and_removed() {
    let (site, _channel) = Site::with_portable_project();
    site.stack("doctor").ok().prints("0 B of archives");
    let installed = site.install("");
    site.install("--portable top %gcc@14 ^foo");
    assert!(!site.stack("doctor").ok().stdout.contains(" 0 B of archives"));
    site.stack("toolchain list")
        .ok()
        .prints("gcc@13.4.0")
        .prints("/programs (downloaded)");
    assert_eq!(
        site.stack("list --json gcc@13").ok().field("gcc", "channel"),
        "conda-forge"
    );
    site.stack("list make").ok().prints("conda-forge");

    // The project decides which of the two compilers is meant.
    site.stack("prefix gcc").ok().warns(0).prints("/gcc-13.4.0-");
    site.stack("prefix gcc@14").ok().warns(0).prints("/gcc-14.3.0-");
    site.stack("prefix foo")
        .ok()
        .prints(installed.prefix("foo").to_str().unwrap());
    site.stack("log cmake")
        .fails(1, &["`cmake` is downloaded, so it has no build log"]);

    site.stack("uninstall libfoo")
        .fails(1, &["libfoo is a part of the download foo@1.0"]);
    site.stack("uninstall gcc-runtime")
        .fails(1, &["other prefixes need", "top@1.0"]);
    site.stack("uninstall gcc-runtime --dependents").ok();
    assert_eq!(site.listed(), ["cmake", "foo", "make", "pkg-config", "shell"]);
}

#[test]
fn each_format_of_the_graph_marks_a_prebuilt_package() {
    let (site, _channel) = Site::with_portable_project();
    for format in ["tree", "dot", "mermaid", "html"] {
        let run = site.stack(&format!("graph --format {format}")).ok().prints("prebuilt");
        assert!(!run.stdout.contains(site.cache.to_str().unwrap()), "{}", run.stdout);
    }
    let run = site.stack("graph --json").ok();
    assert_eq!(run.field("foo", "channel"), "conda-forge");
    assert_eq!(run.package("top").get("channel"), None);
    assert!(
        run.json()["toolchain"]
            .as_array()
            .unwrap()
            .iter()
            .any(|item| item["name"] == "gcc")
    );
    assert_eq!(site.listed(), [""; 0]);
}

#[test]
fn info_says_that_a_package_can_be_prebuilt() {
    let (site, _channel) = Site::with_portable_project();
    site.stack("info foo")
        .ok()
        .prints("`--prebuilt foo` takes libfoo from conda-forge");
    assert_eq!(
        site.stack("info top --json").ok().json()["recipes"][0]["prebuilt"],
        json!([])
    );
}

#[test]
fn recipe_check_reads_the_templates_of_prebuilt() {
    let site = Site::new();
    let good = "exports.env.KIT = '{{ paths.lib }}'\nvariants.extra = { default = false }\n[prebuilt]\npackages = ['kit']\n\
        variants.extra = ['kit-extra']\npaths.lib = 'lib/{{ platform }}'\nenv.KIT_CC = '{{ compilers.c }}'\n";
    site.recipe("kit", good);
    site.stack("recipe check kit").ok();
    for (old, new, message) in [
        (
            "{{ platform }}",
            "{{ version }}",
            "`[prebuilt.paths]` sees only `platform`",
        ),
        ("lib/{{ platform }}", "../lib", "the prefix"),
        ("compilers.c", "deps.zlib.prefix", "deps"),
        ("paths.lib }}", "paths.include }}", "paths.include"),
        (
            "variants.extra = ['kit-extra']\n",
            "",
            "no entry of `installs` checks the variant `extra`",
        ),
    ] {
        site.recipe("kit", &good.replace(old, new));
        site.stack("recipe check kit").fails(2, &[message, "kit.toml"]);
    }
}

#[test]
fn bisect_runs_its_command_with_the_downloaded_tools() {
    let (site, _channel) = Site::with_portable_project();
    site.stack("add top@main").ok();
    site.stack("bisect foo -- true").fails(2, &["foo is prebuilt"]);
    let repo = site.repo("top");
    let bad = repo.commit(&[("top.c", "int top(void) { return 0; }\n")]);
    repo.commit(&[("README", "")]);
    let check = "sh -c 'test \"$(cmake --version) $(top-tool)\" = \"cmake version 3.31.8 42\"'";
    site.stack(&format!("bisect top -- {check}"))
        .ok()
        .prints(&format!("First bad commit {bad}"));
}

#[test]
fn a_prebuilt_python_is_on_path_and_is_never_linked_into() {
    let (site, channel) = Site::with_portable_project();
    channel.add([Package::new("python", "3.12.1").file("bin/python3", "#!/bin/sh\necho prebuilt\n")]);
    channel.add(["pip", "setuptools", "wheel"].map(|name| Package::new(name, "1")));
    site.stack("run --prebuilt python python -- python3")
        .ok()
        .prints("prebuilt");
    site.package(
        "wheel",
        "build = 'pip'\nlanguages = []\ndepends = ['python']",
        &[("setup.py", "")],
    );
    site.stack("link --prebuilt python wheel")
        .fails(2, &["Python is prebuilt", "--external python=DIR"]);
}
