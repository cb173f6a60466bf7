//! The `cache` commands. A download comes from the channel, and never goes to a remote.

use crate::support::{
    Site, bare,
    channel::Package,
    remotes::{files_in, spoil},
    stand_ins::library,
};

#[test]
fn the_key_changes_with_each_locked_download() {
    let (site, channel) = Site::with_portable_project();
    let key = || site.stack("cache key").ok().stdout;
    site.stack("lock").ok();
    let mut keys = vec![key()];
    // No package is built with CMake, so only the project uses it.
    channel.add([Package::new("cmake", "3.31.9"), library("foo", "1.1", 0)]);
    assert_eq!(key(), keys[0]);
    for name in ["cmake", "foo"] {
        site.stack(&format!("update {name}")).ok();
        assert!(!keys.contains(&key()), "{name}");
        keys.push(key());
    }
    assert_eq!(site.listed(), [""; 0]);
}

#[test]
fn only_builds_are_pushed_and_a_warm_remote_needs_no_download() {
    let (site, _channel) = Site::with_portable_project();
    let summary = [("GITHUB_STEP_SUMMARY", site.path_text("summary.md"))];
    let warm = "cache warm --json --remote ../remote --junit ../report.xml";
    let run = site.stack_with(&summary, warm).ok().warns(0).says("1 pushed");
    assert_eq!(run.package("foo").get("remote"), None);
    assert!(site.read("summary.md").contains("| downloaded |"));
    assert!(site.read("report.xml").contains("<system-out>downloaded</system-out>"));
    assert!(site.read("report.xml").contains(r#"tests="2" failures="0""#));
    site.stack("cache push --remote ../remote")
        .ok()
        .warns(0)
        .says("0 pushed, 1 on the remote");
    assert_eq!(files_in(&site.path("remote/records")).len(), 1);

    site.remove_cache();
    site.remove("channel");
    site.stack(warm).ok().warns(0).says("0 pushed, 1 on the remote");
    assert!(site.read("report.xml").contains(r#"failures="0""#));
    assert_eq!(site.listed(), [""; 0]);
}

#[test]
fn a_damaged_download_is_installed_again_or_else_kept() {
    let (site, _channel) = Site::with_portable_project();
    let installed = site.install("");
    let header = installed.prefix("foo").join("include/foo.h");
    site.stack("cache verify").ok();
    spoil(&header);
    site.stack("cache verify").exits(1).prints("include/foo.h was changed");

    site.remove("cache/channel/archives");
    site.stack("cache verify --repair --channel ../nowhere")
        .fails(1, &["does not have"]);
    assert!(header.exists());
    // A repair needs no project and no lock.
    site.remove("work/stack.toml");
    assert_eq!(
        site.stack("cache verify --repair --json").ok().with_status("restored"),
        ["foo"]
    );
    site.stack("cache verify").ok();
    assert_eq!(bare(installed.prefix("top").join("bin/top-tool")), "42");
}

#[test]
fn gc_names_the_archives_and_keeps_what_the_project_uses() {
    let (site, _channel) = Site::with_portable_project();
    site.install("");
    let before = site.listed();
    let run = site.stack("cache gc --max-size 0").ok();
    assert!(
        run.stdout
            .lines()
            .any(|line| line.contains(" archive ") && line.ends_with("libfoo-1.0-0.conda")),
        "{}",
        run.stdout
    );
    assert_eq!(site.listed(), before);
}
