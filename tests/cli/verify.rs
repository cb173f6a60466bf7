//! `cache verify`.

use std::fs;

use crate::support::{Site, remotes::spoil, write};

#[test]
fn each_difference_is_named_and_repaired_from_a_remote() {
    let site = Site::with_pushed_graph();
    site.stack("cache verify").ok().says("3 intact, 0 damaged");
    let base = site.install("base").prefix("base");
    spoil(&base.join("noise"));
    fs::remove_file(base.join("where")).unwrap();
    write(base.join("extra"), "");
    site.stack("cache verify")
        .exits(1)
        .prints("noise was changed")
        .prints("where is missing")
        .prints("extra was added");
    site.stack("cache verify top").ok().says("1 intact");
    site.stack("cache verify --json --mend --remote ../remote")
        .ok()
        .restored(&["base"]);
    site.stack("cache verify").ok().says("3 intact");
}

#[test]
fn without_a_remote_the_next_install_builds_what_was_damaged() {
    let site = Site::with_graph();
    spoil(&site.install("top").prefix("base").join("noise"));
    assert_eq!(
        site.stack("cache verify --json --mend").ok().with_status("removed"),
        ["base"]
    );
    site.install("top").built(&["base"]);
}

#[test]
fn a_lost_entry_or_dependency_is_noticed() {
    let site = Site::new();
    site.plain("low", "");
    site.plain("high", "depends = ['low']");
    let name = site
        .install("high")
        .prefix("low")
        .file_name()
        .unwrap()
        .display()
        .to_string();
    write(site.cache.join(format!("entries/low/{name}.json")), "{");
    site.stack("cache verify").exits(1).prints("its entry cannot be read");
    site.stack("cache verify --mend").ok();
    site.stack("prefix high").exits(1).says("is no longer installed");
    site.install("high").built(&["low"]);
    site.stack("cache verify").ok().says("2 intact");
}
