//! What the lock holds, and when it may change.

use crate::{
    support::{STACK, run},
    team::Team,
};

#[test]
fn locked_refuses_a_missing_or_outdated_lock_and_takes_any_spelling_of_a_current_one() {
    let team = Team::new("specs = ['mesh']\n");
    team.stack("resolve --locked").fails(6, &["stack lock"]);
    assert!(!team.path("app/stack.lock").exists());
    team.stack("lock").ok();
    let saved = format!("\u{feff}{}", team.read("app/stack.lock").replace('\n', "\r\n"));
    team.write("app/stack.lock", &saved);
    team.write("app/stack.toml", "specs = [' MESH ']\r\n");
    team.stack("resolve --locked").ok();
    team.stack("lock").ok();
    for manifest in ["specs = ['units']", "specs = ['mesh@main']", "specs = ['mesh']\nlanes.new.specs = ['timer']"] {
        team.write("app/stack.toml", manifest);
        team.stack("install --locked").fails(6, &["stack lock"]);
    }
    assert_eq!(team.read("app/stack.lock"), saved);
}

#[test]
fn the_lock_holds_nothing_of_the_machine_and_needs_nothing_of_it() {
    let fork = "sources.units.git = 'https://me:secret@git.invalid/fork.git'";
    let gpu = "[lanes.gpu]\nspecs = ['cuda', 'mpi', '%clang@99']\nexternals.cuda = '{{ environ.NOT_SET }}'\n\
               externals.openmpi = 'auto'";
    let team = Team::new(&format!("specs = ['mesh']\n{fork}\n{gpu}"));
    team.write("home/.config/stack/config.toml", "externals.mesh = 'auto'\nproviders.mpi = 'mpich'");
    run(team.command(STACK).arg("lock").env("PATH", "/nowhere").env("CC", "/nowhere")).ok();
    let lock = team.read("app/stack.lock");
    for absent in ["secret", &team.text(""), "mpich"] {
        assert!(!lock.contains(absent), "{lock}");
    }
    assert!(
        lock.contains("[lanes.gpu.packages.cuda]\nexternal = true")
            && lock.contains(&team.git("mesh", "rev-parse HEAD"))
    );
    team.remove("home");
    assert_eq!(team.built("--locked"), ["mesh", "units"]);
    team.stack("install --lane gpu").fails(2, &["`NOT_SET` is not set"]);
    team.edit("app/stack.toml", "[lanes.gpu]", "[lanes.gpu]\nproviders.mpi = 'mpich'\nexternals.mpich = 'auto'");
    team.stack("lock").ok();
    assert!(team.read("app/stack.lock").contains("mpi = \"mpich\""));
}

#[test]
fn a_new_lane_takes_the_commits_and_versions_that_are_locked() {
    let team = Team::new("specs = ['mesh@main']\n");
    let [mesh, units] = ["mesh", "units"].map(|name| team.resolved("", name, "hash"));
    team.commit("mesh", 2);
    team.git("units", "tag v2.0");
    team.edit("recipes/units.toml", "['1.0']", "['2.0', '1.0']");
    team.stack("add --lane timed timer mesh@git.main").ok();
    assert_eq!(["mesh", "units"].map(|name| team.resolved("--lane timed", name, "hash")), [mesh, units]);
    assert!(team.stack("update units").ok().stdout.contains("→ 2.0"));
}

#[test]
fn a_merge_conflict_is_named_and_mended() {
    let team = Team::new("specs = ['mesh@main', 'units@main']\n");
    let [mesh, old] = ["mesh", "units"].map(|name| team.resolved("", name, "commit"));
    let [theirs, newest, _] = [("units", 2), ("units", 3), ("mesh", 2)].map(|(name, number)| team.commit(name, number));
    let line = |commit| format!("commit = \"{commit}\"\n");
    team.edit(
        "app/stack.lock",
        &line(&old),
        &format!("<<<<<<< HEAD\n{}=======\n{}>>>>>>> theirs\n", line(&old), line(&theirs)),
    );
    team.stack("install").fails(2, &["merge-conflict markers", "`stack lock`"]);
    team.stack("lock").ok();
    assert_eq!(["mesh", "units"].map(|name| team.resolved("--locked", name, "commit")), [mesh, newest]);
}

#[test]
fn a_damaged_lock_is_written_anew_only_by_update_and_a_newer_one_never() {
    let team = Team::new("specs = ['units']\n");
    team.write("app/stack.lock", "format = 1\n[lanes.defa");
    team.stack("lock").fails(2, &["stack update"]);
    team.stack("update").ok();
    team.stack("lock --locked").ok();
    team.write("app/stack.lock", "format = 2\n");
    for command in ["install", "lock", "update", "add mesh"] {
        team.stack(command).fails(2, &["upgrade stack"]);
    }
    assert_eq!(team.read("app/stack.lock"), "format = 2\n");
}

#[test]
fn a_source_on_the_command_line_leaves_the_lock_alone() {
    let team = Team::new("specs = ['mesh@main']\n");
    let mesh = team.resolved("", "mesh", "commit");
    let lock = team.read("app/stack.lock");
    let [units, _] = ["units", "mesh"].map(|name| team.commit(name, 2));
    let flags = "--source units=https://git.invalid/fork.git#main";
    assert_eq!(["mesh", "units"].map(|name| team.resolved(flags, name, "commit")), [mesh, units]);
    assert_eq!(team.read("app/stack.lock"), lock);
}

#[test]
fn the_version_that_a_fork_counted_as_goes_with_the_fork() {
    let team = Team::new("specs = ['units']\nsources.units = { branch = 'main', version = '1.5' }\n");
    assert_eq!(team.resolved("", "units", "version"), "1.5");
    team.write("app/stack.toml", "specs = ['units']\n");
    assert_eq!(team.resolved("", "units", "version"), "1.0");
}
