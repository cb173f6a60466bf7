//! `scripts/test-slow` goes on where it stopped. It runs here in a small repository, with stand-ins for what takes hours.

use crate::support::{Run, Site, read, real::in_repository, run};

/// It lists three tests, notes each that it runs, and fails the one that the file `broken` names.
const CARGO: &str = r#"#!/bin/sh
case "$*" in
*--lib*--list*) ;;
*--list*) printf '%s: test\n' boost::builds manual::readme soak::kills ;;
*) for name; do :; done; echo "$name" >>../ran; echo "the log of $name"; [ "$name" != "$(cat ../broken)" ] ;;
esac
"#;
const RELEASE: &str = "#!/bin/sh\nmkdir -p \"$1\" && tar -cf \"$1/release.tar\" scripts && echo \"$1/release.tar\"\n";

fn repository() -> Site {
    let site = Site::new();
    site.write("bin/cargo", CARGO);
    site.write("work/scripts/release", RELEASE);
    for name in ["test-slow", "common.sh"] {
        site.write(
            &format!("work/scripts/{name}"),
            read(in_repository("scripts").join(name)),
        );
    }
    for name in [
        "install-tools",
        "conda-env",
        "debian-files",
        "python-env",
        "make-mirrors",
        "test-recipes",
        "test-install",
    ] {
        site.write(&format!("work/scripts/{name}"), "#!/bin/sh\n");
    }
    run(site.program("git").arg("init")).ok();
    site
}

/// Also returns the tests that cargo was asked to run.
fn test_slow(site: &Site, arguments: &[&str]) -> (Run, String) {
    site.write("ran", "");
    let mut command = site.program(site.path("work/scripts/test-slow"));
    let result = run(command
        .args(arguments)
        .env("PATH", site.path_text("bin") + ":/usr/bin:/bin"));
    (result, site.read("ran").trim().replace('\n', " "))
}

#[test]
fn it_repeats_only_what_has_failed_or_changed() {
    const ALL: &str = "boost::builds manual::readme soak::kills";
    let site = repository();
    site.write("broken", "boost::builds");
    let (failed, ran) = test_slow(&site, &[]);
    failed
        .exits(1)
        .says("1 of 5 tests failed")
        .says("logs/boost::builds.log");
    assert_eq!(ran, ALL);

    site.write("broken", "");
    let passes_with = |arguments: &[&str]| {
        let (result, ran) = test_slow(&site, arguments);
        result.ok();
        ran
    };
    assert_eq!(passes_with(&[]), "boost::builds");
    assert_eq!(passes_with(&[]), "");
    site.write("work/tests/cli/quick.rs", "");
    assert_eq!(passes_with(&[]), "");
    site.write("work/README.md", "A new page.");
    assert_eq!(passes_with(&[]), "manual::readme");
    site.write("work/tests/slow/soak.rs", "use crate::boost::helper;");
    assert_eq!(passes_with(&[]), "soak::kills");
    site.write("work/tests/slow/boost.rs", "pub fn helper() {}");
    assert_eq!(passes_with(&[]), ALL);
    site.write("work/src/main.rs", "");
    assert_eq!(passes_with(&["soak"]), "soak::kills");
    assert_eq!(passes_with(&[]), "boost::builds manual::readme");
    assert_eq!(passes_with(&["--restart"]), ALL);
    assert_eq!(passes_with(&["--record", "../elsewhere"]), ALL);
    test_slow(&site, &["typo"]).0.exits(1).says("no test has 'typo'");
}

#[test]
fn it_runs_several_tests_at_once() {
    let site = repository();
    site.write("broken", "soak::kills");
    // Each of these two ends only when the other has started.
    for (own, other) in [("recipes", "install"), ("install", "recipes")] {
        let script =
            format!("#!/bin/sh\ntouch ../{own}; timeout 60 sh -c 'until [ -e ../{other} ]; do sleep 0.1; done'\n");
        site.write(&format!("work/scripts/test-{own}"), script);
    }
    let (failed, _) = test_slow(&site, &["--jobs", "2"]);
    failed.exits(1).says("1 of 5 tests failed").says("logs/soak::kills.log");
    assert_eq!(test_slow(&site, &[]).1, "soak::kills");
    test_slow(&site, &["--jobs", "0"]).0.exits(2);
}
