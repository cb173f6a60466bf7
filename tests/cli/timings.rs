//! `--timings`.

use crate::support::{Site, read};

#[test]
fn timings_show_each_phase_and_the_critical_path() {
    let site = Site::new();
    site.plain("base", "");
    site.plain("middle", "depends = ['base']");
    site.plain("aside", "");
    site.plain("top", "depends = ['middle', 'base']");
    site.install("aside");
    let run = site.stack("install --json --timings=out/t.html top aside").ok();
    let run = run
        .built(&["base", "middle", "top"])
        .says("Critical path: base@1.0 → middle@1.0 → top@1.0, at work");
    let row = run.stderr.lines().find(|line| line.starts_with("middle@1.0")).unwrap();
    assert!(
        ["fetch", "unpack", "build", "check"]
            .iter()
            .all(|phase| row.contains(phase)),
        "{row}"
    );
    let page = read(site.work.join("out/t.html"));
    assert_eq!(
        (page.matches("<tr class=\"critical\">").count(), page.contains("aside")),
        (3, false)
    );

    site.stack("install --timings top")
        .ok()
        .says("Nothing was built or restored");
    assert!(site.cache.join("timings.html").exists());
}

#[test]
fn a_restore_and_a_failure_are_timed_too() {
    let site = Site::with_pushed_graph();
    site.stack("install top --timings --remote ../remote --cache-dir ../b")
        .ok()
        .says("base@1.0 → top@1.0");
    site.script("bad", "", "exit 1");
    site.stack("install bad --timings")
        .exits(5)
        .says("Critical path: bad@1.0");
}
