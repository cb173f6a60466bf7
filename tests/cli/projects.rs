//! The manifest, its lanes, and the commands that change it.

use std::{fs, os::unix::fs::MetadataExt};

use crate::support::{STACK, Site, run};

#[test]
fn a_project_is_started_added_to_and_taken_from() {
    let site = Site::with_libraries("");
    site.remove("work/stack.toml");
    site.stack("add mesh").fails(2, &["no stack.toml", "stack init"]);
    site.stack("init mesh").ok();
    site.stack("init").fails(2, &["already"]);
    site.install("--locked").built(&["mesh", "units"]);

    let before = "\u{feff}# ours\r\nspecs = [\r\n  'MESH', # why\r\n]\r\n\r\n[env] # last\r\nA = 'b'\r\n";
    site.write("work/stack.toml", before);
    site.stack("add timer@main +fast").ok();
    assert_eq!(
        site.read("work/stack.toml"),
        before.replace("why\r\n", "why\r\n  \"timer@main +fast\",\r\n")
    );
    site.install("--locked").built(&["timer"]);
    site.stack("remove timr").fails(2, &["did you mean `timer`"]);
    site.stack("remove Timer").ok();
    assert_eq!(site.read("work/stack.toml"), before);
    assert!(!site.read("work/stack.lock").contains("timer"));
}

#[test]
fn a_failed_command_leaves_both_files_as_they_were() {
    let site = Site::with_libraries("specs = ['units']\n");
    site.stack("lock").ok();
    let files = || [site.read("work/stack.toml"), site.read("work/stack.lock")];
    let before = files();
    site.stack("add msh").fails(2, &["did you mean `mesh`"]);
    site.stack("add mesh@7").fails(3, &[]);
    site.stack("add mesh@git.nowhere").fails(4, &["nowhere"]);
    site.stack("add mesh --locked").fails(6, &[]);
    site.stack("update unit").fails(2, &["did you mean `units`"]);
    assert_eq!(files(), before);
    site.write(
        "work/stack.toml",
        "specs = ['timer']\npackages.timer.args = ['CC=false']\n",
    );
    site.stack("install").fails(5, &[]);
    assert_eq!(site.read("work/stack.lock"), before[1]);
}

#[test]
fn a_broken_manifest_is_shown_with_the_place_marked() {
    let site = Site::with_libraries("");
    let cases = [
        ("spec = ['mesh']", "did you mean `specs`"),
        ("specs = 'mesh'", "a list"),
        ("specs = ['mesh@']", "version is missing"),
        ("specs = ['mesh']\nsources.unit.branch = 'main'", "did you mean `units`"),
        ("sources.mesh = { branch = 'a', tag = 'b' }", "only one of"),
        ("sources.mesh = { path = 'a', tag = 'b' }", "takes no `git`"),
        ("sources.mesh.commit = 'main'", "hexadecimal"),
        ("[lanes.a]\n[lanes.A]", "given twice"),
        ("[lanes.'../a']", "is not a name"),
        (
            "specs = ['timer']\ncmake.A = '{{ deps.timr.prefix }}'",
            "did you mean `timer`",
        ),
        ("<<<<<<< HEAD\nspecs = []", "merge-conflict markers"),
        ("format = 2\nnew = 1", "upgrade stack"),
    ];
    for (manifest, words) in cases {
        site.write("work/stack.toml", manifest);
        site.stack("install").fails(2, &[words, "stack.toml:", "^"]);
    }
}

#[test]
fn additions_to_a_recipe_are_used_and_hashed() {
    let site = Site::with_libraries("specs = ['mesh', 'timer']\n");
    site.install("");
    let number = || site.stack("run -- units").ok().stdout;
    site.write(
        "work/stack.toml",
        "specs = ['mesh', 'timer']\n[packages.units]\nargs = ['NUMBER=4']\n",
    );
    site.install("").built(&["mesh", "units"]);
    assert_eq!(number(), "4\n");
    site.edit("work/stack.toml", "args = ['NUMBER=4']", "patches = ['fix.patch']");
    for new in ["5", "6"] {
        site.write(
            "work/fix.patch",
            format!("--- a/number\n+++ b/number\n@@ -1 +1 @@\n-1\n\\ No newline at end of file\n+{new}\n"),
        );
        assert_eq!(number().trim(), new);
    }
    site.edit(
        "work/stack.toml",
        "patches = ['fix.patch']",
        "env.BONUS = '{{ environ.GIFT }}'",
    );
    let hash = |gift| {
        run(site.program(STACK).args(["resolve", "--json"]).env("GIFT", gift))
            .ok()
            .hash("units")
    };
    assert_ne!(hash("1"), hash("2"));
}

#[test]
fn lanes_extend_and_override_the_top_level_and_share_builds() {
    let lanes = "[lanes.fast]\nspecs = ['mesh +fast']\nenv.WHO = '{{ lane }}'\n[lanes.timed]\nspecs = ['timer']\n";
    let site = Site::with_libraries(&format!("specs = ['mesh@1.0 ~fast']\nenv.WHO = 'top'\n{lanes}"));
    site.install("--all-lanes").built(&["mesh", "mesh", "timer", "units"]);
    for lane in ["default", "fast", "timed"] {
        assert!(
            site.read(&format!("work/.stack/{lane}/toolchain.cmake"))
                .contains(&site.resolve(&format!("--lane {lane}")).field("mesh", "prefix"))
        );
    }
    assert_eq!(site.stack("run -- printenv WHO").ok().stdout, "top\n");
    assert_eq!(
        run(site
            .program(STACK)
            .args(["run", "--", "printenv", "WHO"])
            .env("STACK_LANE", "FAST"))
        .ok()
        .stdout,
        "fast\n"
    );
    site.stack("install --lane fats").fails(2, &["did you mean `fast`"]);
    site.stack("env --all-lanes").fails(2, &["--lane"]);
    site.stack("remove timer").fails(2, &["--lane timed"]);
}

#[test]
fn an_install_with_nothing_to_do_needs_no_source_and_rewrites_no_file() {
    let site = Site::with_libraries("specs = ['mesh@main']\n[lanes.timed]\nspecs = ['timer@main']\n");
    site.write("work/CMakeLists.txt", "");
    site.install("");
    let files = [
        "stack.lock",
        ".stack/default/toolchain.cmake",
        ".stack/presets.json",
        "CMakeUserPresets.json",
    ];
    let inodes = || files.map(|file| fs::metadata(site.path("work").join(file)).unwrap().ino());
    let before = inodes();
    site.remove("mirror");
    site.write("work/deep/down/file", "");
    run(site
        .program(STACK)
        .arg("install")
        .current_dir(site.path("work/deep/down")))
    .ok();
    assert_eq!(inodes(), before);
}

#[test]
fn flags_override_the_environment_then_the_manifest_then_the_settings() {
    let site = Site::with_libraries("specs = ['units']\n");
    site.write("home/.config/stack/config.toml", "git-mirror = 'of-settings'");
    site.stack_without_mirror("lock")
        .fails(4, &[".config/stack/of-settings/units.git"]);
    site.write("work/stack.toml", "specs = ['units']\ngit-mirror = 'of-manifest'");
    site.stack_without_mirror("lock")
        .fails(4, &["work/of-manifest/units.git"]);
    site.stack("lock --git-mirror of-flag").fails(4, &["of-flag/units.git"]);
    site.stack("lock").ok();
}

#[test]
fn a_mirror_alone_serves_every_lane_offline() {
    let site = Site::with_libraries("specs = ['mesh@main']\n[lanes.next]\nspecs = ['timer', 'units@main']\n");
    site.repo("mesh")
        .git(&["submodule", "add", "-q", "../timer.git", "ext/timer"]);
    site.commit_number("mesh", 2);
    site.commit_number("units", 3);
    site.stack("mirror ../carried").ok();
    site.remove("mirror");
    site.remove_cache();
    site.install("--all-lanes --locked --offline --git-mirror ../carried")
        .built(&["mesh", "mesh", "timer", "units", "units"]);
    assert_eq!(site.stack("run --lane next -- units").ok().stdout, "3\n");
}

#[test]
fn the_schemas_in_the_repository_are_those_of_the_types() {
    let site = Site::with_libraries("");
    for (kind, key) in [("project", "lanes"), ("recipe", "installs"), ("config", "cache-dir")] {
        let printed = site.stack(&format!("schema {kind}")).ok().stdout;
        assert!(serde_json::from_str::<serde_json::Value>(&printed).unwrap()["properties"][key].is_object());
        let kept = fs::read_to_string(format!("{}/schemas/{kind}.json", env!("CARGO_MANIFEST_DIR"))).unwrap();
        assert!(printed == kept, "run `stack schema {kind} > schemas/{kind}.json`");
    }
}

#[test]
fn a_login_that_goes_into_the_manifest_is_pointed_out() {
    let site = Site::new();
    site.plain("lib", "");
    site.stack("init lib").ok();
    site.stack("add --source lib=https://me:secret@stack.invalid/lib.git")
        .ok()
        .says("contains a login");
    site.stack("import CMakeLists.txt --portable")
        .fails(2, &["takes no `--portable`"]);
}
