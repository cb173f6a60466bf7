//! The manifest, its lanes, and the commands that change it.

use std::{fs, os::unix::fs::MetadataExt};

use crate::{
    support::{STACK, run},
    team::Team,
};

#[test]
fn a_project_is_started_added_to_and_taken_from() {
    let team = Team::new("");
    team.remove("app/stack.toml");
    team.stack("add mesh").fails(2, &["no stack.toml", "stack init"]);
    team.stack("init mesh").ok();
    team.stack("init").fails(2, &["already"]);
    assert_eq!(team.built("--locked"), ["mesh", "units"]);

    let before = "\u{feff}# ours\r\nspecs = [\r\n  'MESH', # why\r\n]\r\n\r\n[env] # last\r\nA = 'b'\r\n";
    team.write("app/stack.toml", before);
    team.stack("add timer@main +fast").ok();
    assert_eq!(team.read("app/stack.toml"), before.replace("why\r\n", "why\r\n  \"timer@main +fast\",\r\n"));
    assert_eq!(team.built("--locked"), ["timer"]);
    team.stack("remove timr").fails(2, &["did you mean `timer`"]);
    team.stack("remove Timer").ok();
    assert_eq!(team.read("app/stack.toml"), before);
    assert!(!team.read("app/stack.lock").contains("timer"));
}

#[test]
fn a_failed_command_leaves_both_files_as_they_were() {
    let team = Team::new("specs = ['units']\n");
    team.stack("lock").ok();
    let files = || [team.read("app/stack.toml"), team.read("app/stack.lock")];
    let before = files();
    team.stack("add msh").fails(2, &["did you mean `mesh`"]);
    team.stack("add mesh@7").fails(3, &[]);
    team.stack("add mesh@git.nowhere").fails(4, &["nowhere"]);
    team.stack("add mesh --locked").fails(6, &[]);
    team.stack("update unit").fails(2, &["did you mean `units`"]);
    assert_eq!(files(), before);
    team.write("app/stack.toml", "specs = ['timer']\npackages.timer.args = ['CC=false']\n");
    team.stack("install").fails(5, &[]);
    assert_eq!(team.read("app/stack.lock"), before[1]);
}

#[test]
fn a_broken_manifest_is_shown_with_the_place_marked() {
    let team = Team::new("");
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
        ("specs = ['timer']\ncmake.A = '{{ deps.timr.prefix }}'", "did you mean `timer`"),
        ("<<<<<<< HEAD\nspecs = []", "merge-conflict markers"),
        ("format = 2\nnew = 1", "upgrade stack"),
    ];
    for (manifest, words) in cases {
        team.write("app/stack.toml", manifest);
        team.stack("install").fails(2, &[words, "stack.toml:", "^"]);
    }
}

#[test]
fn additions_to_a_recipe_are_used_and_hashed() {
    let team = Team::new("specs = ['mesh', 'timer']\n");
    team.built("");
    let number = || team.stack("run -- units").ok().stdout;
    team.write("app/stack.toml", "specs = ['mesh', 'timer']\n[packages.units]\nargs = ['NUMBER=4']\n");
    assert_eq!((team.built(""), number()), (vec!["mesh".into(), "units".into()], "4\n".into()));
    team.edit("app/stack.toml", "args = ['NUMBER=4']", "patches = ['fix.patch']");
    for new in ["5", "6"] {
        team.write(
            "app/fix.patch",
            &format!("--- a/number\n+++ b/number\n@@ -1 +1 @@\n-1\n\\ No newline at end of file\n+{new}\n"),
        );
        assert_eq!(number().trim(), new);
    }
    team.edit("app/stack.toml", "patches = ['fix.patch']", "env.BONUS = '{{ environ.GIFT }}'");
    let hash = |gift| run(team.command(STACK).args(["resolve", "--json"]).env("GIFT", gift)).ok().hash("units");
    assert_ne!(hash("1"), hash("2"));
}

#[test]
fn lanes_add_to_the_top_win_in_a_clash_and_share_builds() {
    let lanes = "[lanes.fast]\nspecs = ['mesh +fast']\nenv.WHO = '{{ lane }}'\n[lanes.timed]\nspecs = ['timer']\n";
    let team = Team::new(&format!("specs = ['mesh@1.0 ~fast']\nenv.WHO = 'top'\n{lanes}"));
    assert_eq!(team.built("--all-lanes"), ["mesh", "mesh", "timer", "units"]);
    for lane in ["default", "fast", "timed"] {
        assert!(team.read(&format!("app/.stack/{lane}/toolchain.cmake")).contains(&team.resolved(
            &format!("--lane {lane}"),
            "mesh",
            "prefix"
        )));
    }
    assert_eq!(team.stack("run -- printenv WHO").ok().stdout, "top\n");
    assert_eq!(
        run(team.command(STACK).args(["run", "--", "printenv", "WHO"]).env("STACK_LANE", "FAST")).ok().stdout,
        "fast\n"
    );
    team.stack("install --lane fats").fails(2, &["did you mean `fast`"]);
    team.stack("env --all-lanes").fails(2, &["--lane"]);
    team.stack("remove timer").fails(2, &["--lane timed"]);
}

#[test]
fn an_install_with_nothing_to_do_needs_no_source_and_rewrites_no_file() {
    let team = Team::new("specs = ['mesh@main']\n[lanes.timed]\nspecs = ['timer@main']\n");
    team.write("app/CMakeLists.txt", "");
    team.built("");
    let files = ["stack.lock", ".stack/default/toolchain.cmake", ".stack/presets.json", "CMakeUserPresets.json"];
    let inodes = || files.map(|file| fs::metadata(team.path("app").join(file)).unwrap().ino());
    let before = inodes();
    team.remove("mirror");
    team.write("app/deep/down/file", "");
    run(team.command(STACK).arg("install").current_dir(team.path("app/deep/down"))).ok();
    assert_eq!(inodes(), before);
}

#[test]
fn flags_beat_the_environment_which_beats_the_manifest_which_beats_the_settings() {
    let team = Team::new("specs = ['units']\n");
    team.write("home/.config/stack/config.toml", "git-mirror = 'of-settings'");
    team.unmirrored("lock").fails(4, &[".config/stack/of-settings/units.git"]);
    team.write("app/stack.toml", "specs = ['units']\ngit-mirror = 'of-manifest'");
    team.unmirrored("lock").fails(4, &["app/of-manifest/units.git"]);
    team.stack("lock --git-mirror of-flag").fails(4, &["of-flag/units.git"]);
    team.stack("lock").ok();
}

#[test]
fn a_mirror_alone_serves_every_lane_offline() {
    let team = Team::new("specs = ['mesh@main']\n[lanes.next]\nspecs = ['timer', 'units@main']\n");
    team.git("mesh", "submodule add -q ../timer.git ext/timer");
    team.commit("mesh", 2);
    team.commit("units", 3);
    team.stack("mirror ../carried").ok();
    ["mirror", "cache"].into_iter().for_each(|directory| team.remove(directory));
    assert_eq!(
        team.built("--all-lanes --locked --offline --git-mirror ../carried"),
        ["mesh", "mesh", "timer", "units", "units"]
    );
    assert_eq!(team.stack("run --lane next -- units").ok().stdout, "3\n");
}

#[test]
fn the_schemas_in_the_repository_are_those_of_the_types() {
    let team = Team::new("");
    for (kind, key) in [("project", "lanes"), ("recipe", "installs"), ("config", "cache-dir")] {
        let printed = team.stack(&format!("schema {kind}")).ok().stdout;
        assert!(serde_json::from_str::<serde_json::Value>(&printed).unwrap()["properties"][key].is_object());
        let kept = fs::read_to_string(format!("{}/schemas/{kind}.json", env!("CARGO_MANIFEST_DIR"))).unwrap();
        assert!(printed == kept, "run `stack schema {kind} > schemas/{kind}.json`");
    }
}
