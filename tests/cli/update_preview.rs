//! `update --dry-run`.

use serde_json::{Value, json};

use crate::{
    source_servers::HttpServer,
    support::{Repo, Site, read, remotes::files_in, write},
};

/// An installed project in which `top` depends on `lib`, and `other` is unrelated. `lib` took 100 s to build, and `top` 20.
fn project() -> (Site, Repo) {
    let site = Site::new();
    let lib = site.plain("lib", "");
    site.plain("top", "depends = ['lib']");
    site.plain("other", "");
    write(site.work.join("stack.toml"), "specs = ['top ^lib@main', 'other@main']");
    site.install("");
    site.set_build_time("lib", 100);
    site.set_build_time("top", 20);
    (site, lib)
}

#[test]
fn it_shows_moves_subjects_builds_and_their_time_and_changes_nothing() {
    let (site, lib) = project();
    site.stack("update --dry-run").ok().says("nothing would move");
    let [first, second] = ["Add a \x1b[31mfeature", "Fix the feature"].map(|subject| lib.commit_as(subject, &[]));
    let state = || {
        (
            files_in(&site.work).iter().map(read).collect::<Vec<_>>(),
            files_in(&site.cache.join("store")),
        )
    };
    let before = state();
    let shown = site.stack("update --dry-run").ok().stdout;
    let expected = format!(
        "→ main {second:.10} (2 commits)\n  {second:.10} Fix the feature\n  {first:.10} Add a  [31mfeature\n\
         Would build, which took about 2m 00s last time\n  lib@main  1m 40s\n  top@1.0   20.0s\n"
    );
    assert!(shown.starts_with("lib: main ") && shown.ends_with(&expected), "{shown}");
    let plan = site.stack("update lib --dry-run --json").ok();
    assert_eq!(plan.json()["moves"][0]["log"][0]["subject"], "Fix the feature");
    assert_eq!(plan.package("lib")["build_seconds"], json!(100.0));
    assert_eq!(
        site.stack("update other --dry-run --json").ok().json()["packages"],
        Value::Array(Vec::new())
    );
    assert_eq!(state(), before);

    site.stack("update").ok().prints("(2 commits)");
    assert_eq!(site.install("").built(&["lib", "top"]).hash("top"), plan.hash("top"));
}

#[test]
fn a_remote_gives_restores_and_the_times_of_its_builds() {
    let (site, lib) = project();
    site.stack("cache push --remote ../remote").ok();
    lib.commit(&[]);
    site.stack("cache warm lib@main --remote ../remote").ok();
    let shown = site
        .stack("update --dry-run --remote ../remote --cache-dir ../empty")
        .ok();
    shown.prints("about 20.0s last time\n  top@1.0  20.0s\nWould restore\n  lib@main\n");
    site.stack("update --dry-run --cache-dir ../empty")
        .ok()
        .prints("Would build\n  lib@main  not built before");
}

#[test]
fn a_server_gives_the_subjects_also_after_a_force_push() {
    let site = Site::new();
    let lib = site.plain("lib", "");
    lib.commit_as("Locked", &[]);
    let server = HttpServer::start(&site.mirror);
    let stack = |arguments: &str| site.stack(&format!("{arguments} --git-mirror {}", server.url)).ok();
    stack("init lib@main");
    lib.commit_as("Ahead", &[]);
    stack("update --dry-run").prints("(1 commit)").prints(" Ahead\n");
    assert!(!site.cache.join("sources/history").exists());

    lib.git(&["branch", "kept"]);
    lib.git(&["reset", "-q", "--hard", "v1.0"]);
    lib.commit_as("Rewritten", &[]);
    stack("update --dry-run").prints(" Rewritten\n  It drops 1 of the locked commits");
}

#[test]
fn a_lane_that_this_machine_cannot_plan_is_a_warning() {
    let (site, lib) = project();
    site.plain("gpu", "depends = ['cuda', 'lib']");
    let manifest = read(site.work.join("stack.toml"));
    write(
        site.work.join("stack.toml"),
        manifest + "\n[lanes.gpu]\nspecs = ['gpu']\nexternals.cuda = '../home'",
    );
    site.stack("lock").ok();
    lib.commit(&[]);
    site.stack("update --dry-run")
        .ok()
        .says("the builds of the lane `gpu` are left out")
        .prints("top@1.0");
}
