//! `-v` and `-vv`.

use crate::support::{Run, Site};

/// The messages of the log lines with this level.
fn logged<'a>(run: &'a Run, level: &str) -> Vec<&'a str> {
    run.stderr
        .lines()
        .filter_map(|line| line.trim_start().strip_prefix(level)?.strip_prefix(' '))
        .collect()
}

#[test]
fn each_level_adds_lines_to_stderr_and_leaves_the_result_alone() {
    let site = Site::new();
    site.plain("lib", "");
    let quiet = site.install("lib --cache-dir ../quiet").built(&["lib"]);
    assert!(
        logged(&quiet, "info").is_empty() && logged(&quiet, "debug").is_empty(),
        "{}",
        quiet.stderr
    );

    let verbose = site
        .install("lib -v --remote ../remote")
        .built(&["lib"])
        .says("Finished");
    let lines = logged(&verbose, "info");
    for expected in ["git ", "build.sh", "remote/records/"] {
        assert!(
            lines.iter().any(|line| line.contains(expected)),
            "no {expected:?} in:\n{}",
            verbose.stderr
        );
    }
    assert_eq!(logged(&verbose, "debug"), [""; 0]);

    let detailed = site.stack("-vv resolve --json lib").ok();
    assert!(
        logged(&detailed, "debug")
            .iter()
            .any(|line| line.starts_with("planned lib@1.0")),
        "{}",
        detailed.stderr
    );
    assert_eq!(detailed.stdout, site.resolve("lib").stdout);
}

#[test]
fn secrets_of_the_environment_and_logins_in_urls_are_hidden() {
    let site = Site::new();
    site.plain("lib", "");
    let variables = [("DEPLOY_TOKEN", "very-private"), ("KEYBOARD", "quite-public")];
    let command = "run -vv lib -- true very-private quite-public https://me:hunter2@stack.invalid/x?sig=abc123";
    let run = site
        .stack_with(&variables, command)
        .ok()
        .says("true *** quite-public")
        .says("https://stack.invalid/x");
    for secret in ["very-private", "hunter2", "abc123"] {
        assert!(!run.stderr.contains(secret), "{}", run.stderr);
    }
}

#[test]
fn after_two_dashes_it_is_still_a_variant_or_an_argument() {
    let site = Site::new();
    site.plain("lib", "[variants]\nv = { default = true }");
    for specs in ["-- lib -v", "'lib -v'"] {
        assert_eq!(site.resolve(specs).package("lib")["variants"]["v"], false);
    }
    let run = site.stack("run lib -- printf %s -v").ok();
    assert_eq!(run.stdout, "-v");
    assert_eq!(logged(&run, "info"), [""; 0]);
}
