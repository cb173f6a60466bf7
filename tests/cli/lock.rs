//! What `stack.lock` contains, and when it may change.

use crate::support::{STACK, Site, run};

#[test]
fn locked_refuses_a_missing_or_outdated_lock_and_takes_any_spelling_of_a_current_one() {
    let site = Site::with_libraries("specs = ['mesh']\n");
    site.stack("resolve --locked").fails(6, &["stack lock"]);
    assert!(!site.path("work/stack.lock").exists());
    site.stack("lock").ok();
    let saved = format!("\u{feff}{}", site.read("work/stack.lock").replace('\n', "\r\n"));
    site.write("work/stack.lock", &saved);
    site.write("work/stack.toml", "specs = [' MESH ']\r\n");
    site.stack("resolve --locked").ok();
    site.stack("lock").ok();
    for manifest in [
        "specs = ['units']",
        "specs = ['mesh@main']",
        "specs = ['mesh']\nlanes.new.specs = ['timer']",
    ] {
        site.write("work/stack.toml", manifest);
        site.stack("install --locked").fails(6, &["stack lock"]);
    }
    assert_eq!(site.read("work/stack.lock"), saved);
}

#[test]
fn the_lock_contains_nothing_of_the_machine_and_needs_nothing_of_it() {
    let fork = "sources.units.git = 'https://me:secret@stack.invalid/fork.git'";
    let gpu = "[lanes.gpu]\nspecs = ['cuda', 'mpi', '%clang@99']\nexternals.cuda = '{{ environ.NOT_SET }}'\n\
               externals.openmpi = 'auto'";
    let site = Site::with_libraries(&format!("specs = ['mesh']\n{fork}\n{gpu}"));
    site.write(
        "home/.config/stack/config.toml",
        "externals.mesh = 'auto'\nproviders.mpi = 'mpich'",
    );
    run(site
        .program(STACK)
        .arg("lock")
        .env("PATH", "/nowhere")
        .env("CC", "/nowhere"))
    .ok();
    let lock = site.read("work/stack.lock");
    for absent in ["secret", &site.path_text(""), "mpich"] {
        assert!(!lock.contains(absent), "{lock}");
    }
    assert!(lock.contains("[lanes.gpu.packages.cuda]\nexternal = true") && lock.contains(&site.repo("mesh").head()));
    site.remove("home");
    site.install("--locked").built(&["mesh", "units"]);
    site.stack("install --lane gpu").fails(2, &["`NOT_SET` is not set"]);
    site.edit(
        "work/stack.toml",
        "[lanes.gpu]",
        "[lanes.gpu]\nproviders.mpi = 'mpich'\nexternals.mpich = 'auto'",
    );
    site.stack("lock").ok();
    assert!(site.read("work/stack.lock").contains("mpi = \"mpich\""));
}

#[test]
fn a_new_lane_takes_the_commits_and_versions_that_are_locked() {
    let site = Site::with_libraries("specs = ['mesh@main']\n");
    let [mesh, units] = ["mesh", "units"].map(|name| site.resolve("").hash(name));
    site.commit_number("mesh", 2);
    site.repo("units").git(&["tag", "v2.0"]);
    site.edit("recipes/units.toml", r#"["1.0"]"#, "['2.0', '1.0']");
    site.stack("add --lane timed timer mesh@git.main").ok();
    assert_eq!(
        ["mesh", "units"].map(|name| site.resolve("--lane timed").hash(name)),
        [mesh, units]
    );
    assert!(site.stack("update units").ok().stdout.contains("→ 2.0"));
}

#[test]
fn a_merge_conflict_is_named_and_repaired() {
    let site = Site::with_libraries("specs = ['mesh@main', 'units@main']\n");
    let [mesh, old] = ["mesh", "units"].map(|name| site.resolve("").commit(name));
    let [theirs, newest, _] =
        [("units", 2), ("units", 3), ("mesh", 2)].map(|(name, number)| site.commit_number(name, number));
    let line = |commit| format!("commit = \"{commit}\"\n");
    site.edit(
        "work/stack.lock",
        &line(&old),
        &format!("<<<<<<< HEAD\n{}=======\n{}>>>>>>> theirs\n", line(&old), line(&theirs)),
    );
    site.stack("install")
        .fails(2, &["merge-conflict markers", "`stack lock`"]);
    site.stack("lock").ok();
    assert_eq!(
        ["mesh", "units"].map(|name| site.resolve("--locked").commit(name)),
        [mesh, newest]
    );
}

#[test]
fn a_damaged_lock_is_written_again_only_by_update_and_a_newer_one_never() {
    let site = Site::with_libraries("specs = ['units']\n");
    site.write("work/stack.lock", "format = 1\n[lanes.defa");
    site.stack("lock").fails(2, &["stack update"]);
    site.stack("update").ok();
    site.stack("lock --locked").ok();
    site.write("work/stack.lock", "format = 3\n");
    for command in ["install", "lock", "update", "add mesh"] {
        site.stack(command).fails(2, &["upgrade stack"]);
    }
    assert_eq!(site.read("work/stack.lock"), "format = 3\n");
}

#[test]
fn a_source_on_the_command_line_leaves_the_lock_alone() {
    let site = Site::with_libraries("specs = ['mesh@main']\n");
    let mesh = site.resolve("").commit("mesh");
    let lock = site.read("work/stack.lock");
    let [units, _] = ["units", "mesh"].map(|name| site.commit_number(name, 2));
    let flags = "--source units=https://stack.invalid/fork.git#main";
    assert_eq!(
        ["mesh", "units"].map(|name| site.resolve(flags).commit(name)),
        [mesh, units]
    );
    assert_eq!(site.read("work/stack.lock"), lock);
}

#[test]
fn the_version_that_a_fork_counted_as_goes_with_the_fork() {
    let site = Site::with_libraries("specs = ['units']\nsources.units = { branch = 'main', version = '1.5' }\n");
    assert_eq!(site.resolve("").field("units", "version"), "1.5");
    site.write("work/stack.toml", "specs = ['units']\n");
    assert_eq!(site.resolve("").field("units", "version"), "1.0");
}
