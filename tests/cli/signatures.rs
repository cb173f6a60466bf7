//! Whose prefixes are restored.

use std::{io::Write, os::unix::fs::PermissionsExt, process::Stdio};

use crate::support::{
    Run, STACK, Site, read,
    servers::{Fault, Mock},
    write,
};

const RESTORE: &str = "install --json base --cache-only --remote ../remote --cache-dir ../b";

#[test]
fn with_trusted_keys_only_their_signatures_pass() {
    let site = Site::with_pushed_graph();
    let (ours, theirs) = (site.keygen(), site.keygen());
    let trusting = [(
        "STACK_TRUSTED_KEYS",
        format!("{}, {}\r\n", site.keygen().public, ours.public.to_uppercase()),
    )];
    site.stack_with(&trusting, &format!("{RESTORE} --allow-unsigned"))
        .exits(6)
        .says("it has no signature");
    site.stack_with(
        &[("STACK_SIGNING_KEY", &theirs.secret)],
        "cache push base --remote ../remote",
    )
    .ok();
    site.stack_with(&trusting, RESTORE)
        .exits(6)
        .says(&theirs.public)
        .says("not a trusted key");
    site.stack_with(
        &[("STACK_SIGNING_KEY", &ours.secret)],
        "cache push base --remote ../remote",
    )
    .ok();

    let (record, archive) = site.remote_files("base");
    let signed = read(&record);
    let digest = &archive.file_name().unwrap().to_str().unwrap()[..64];
    for (from, to) in [
        (digest, &*"0".repeat(64)),
        ("/cache/", "/other/"),
        ("\"from_working_tree\":false", "\"from_working_tree\":true"),
    ] {
        write(&record, signed.replace(from, to));
        site.stack_with(&trusting, RESTORE)
            .exits(6)
            .says("its signature is wrong");
    }
    write(&record, signed);
    site.stack_with(&trusting, RESTORE).ok().restored(&["base"]);
}

#[test]
fn with_no_key_a_network_remote_is_not_asked() {
    let site = Site::with_pushed_graph();
    let mock = Mock::new(&site.top.join("remote"), Fault::Status(404));
    site.install(&format!("top --remote {} --cache-dir ../b", mock.url))
        .restored(&[])
        .says("--allow-unsigned")
        .warns(1);
    assert!(mock.requests().is_empty());
}

#[test]
fn a_key_file_is_private_and_a_secret_is_never_shown() {
    let site = Site::with_graph();
    let public = site.stack("cache keygen ci.key").ok().stdout;
    let secret = read(site.work.join("ci.key"));
    assert_eq!(
        site.work.join("ci.key").metadata().unwrap().permissions().mode() & 0o777,
        0o600
    );
    site.stack("cache keygen ci.key").exits(2);
    for (variable, value) in [
        ("STACK_TRUSTED_KEYS", &secret[..]),
        ("STACK_SIGNING_KEY", &secret[..60]),
    ] {
        let run = site
            .stack_with(&[(variable, value)], "cache warm base --remote ../remote")
            .exits(2)
            .says(variable);
        assert!(!run.stderr.contains(&secret[20..50]));
    }
    site.stack_with(&[("STACK_SIGNING_KEY", "ci.key")], "cache warm base --remote ../remote")
        .ok();
    write(site.work.join("ci.pub"), format!("\u{feff}{public}\r\n"));
    site.stack_with(&[("STACK_TRUSTED_KEYS", "ci.pub")], RESTORE)
        .ok()
        .restored(&["base"]);
}

#[test]
fn a_projects_keys_count_once_they_are_accepted() {
    let site = Site::with_graph();
    let keys = site.keygen();
    let project = |key: &str| {
        write(
            site.work.join("stack.toml"),
            format!("specs = ['base']\nremotes = ['../remote']\ntrusted-keys = ['{key}']\n"),
        )
    };
    project(&keys.public);
    site.stack_with(&[("STACK_SIGNING_KEY", &keys.secret)], "cache warm base")
        .ok();
    let install = |cache: &str| format!("install --json base --cache-only --cache-dir ../{cache}");
    site.stack(&format!("{} --accept-keys", install("a")))
        .ok()
        .restored(&["base"]);
    site.stack(&install("b")).exits(6).says("--accept-keys");

    for (answer, code) in [("n\n", 6), ("y\n", 0)] {
        let mut terminal = site.program("script");
        terminal.args(["-qec", &format!("{STACK} {}", install("b")), "/dev/null"]);
        let mut child = terminal.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut keyboard = child.stdin.take().unwrap();
        keyboard.write_all(answer.as_bytes()).unwrap();
        Run::from(child.wait_with_output().unwrap())
            .exits(code)
            .prints(&keys.public);
    }
    site.stack(&install("c")).ok().restored(&["base"]);
    project(&site.keygen().public);
    site.stack(&install("d")).exits(6).says("--accept-keys");
}
