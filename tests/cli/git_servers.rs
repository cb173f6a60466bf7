//! Fetches from real servers, with the user's own git settings.

use std::{fs, os::unix::fs::PermissionsExt, process::Stdio, thread, time::Duration};

use crate::{
    forge::{Forge, Upstream},
    source_servers::{Fault, HttpServer, SshServer},
};

fn served() -> (Forge, Upstream, HttpServer) {
    let forge = Forge::new();
    let upstream = forge.upstream("lib");
    let server = HttpServer::start(&forge.path("served"));
    forge.recipe(&format!("{}/lib.git", server.url));
    (forge, upstream, server)
}

#[test]
fn one_commit_is_fetched_and_a_known_tag_asks_nothing() {
    let (forge, upstream, server) = served();
    let old = upstream.commit("id", "old");
    let tagged = upstream.commit("id", "tagged");
    upstream.git(&["tag", "-a", "-m", "release", "v1.0"]);
    assert_eq!(forge.install(&["lib"]).commit, tagged);
    let kept = Upstream(forge.path(&format!("cache/sources/commits/{tagged}")));
    assert_eq!(kept.git(&["rev-list", "--all"]), tagged);

    server.behaviour().requests.clear();
    forge.install(&["lib"]);
    forge.refuses(&["lib@main", "--offline"], &["branch `main`", "--offline"]);
    forge.refuses(&[&format!("lib@git.{old}"), "--offline"], &[&old, "--offline"]);
    assert_eq!(server.behaviour().requests, [""; 0]);

    assert_eq!(forge.install(&[&format!("lib@git.{old}")]).read("id"), "old");
    assert!(!forge.path("cache/sources/history").exists());
}

#[test]
fn pulls_short_ids_and_the_default_branch_are_found() {
    let (forge, upstream, server) = served();
    let tip = upstream.head();
    upstream.git(&["checkout", "-q", "--detach"]);
    let pull = upstream.commit("id", "pull");
    upstream.git(&["update-ref", "refs/pull/7/head", &pull]);
    upstream.git(&["checkout", "-q", "main"]);
    let source = |reference: &str| format!("lib={}/lib.git{reference}", server.url);
    for (reference, commit) in [("#pull/7", &pull), (&format!("#{}", &tip[..7]), &tip), ("", &tip)] {
        assert_eq!(&forge.resolve(&["lib", "--source", &source(reference)]).commit, commit);
    }
    // What a killed git leaves behind.
    let history = fs::read_dir(forge.path("cache/sources/history")).unwrap().next().unwrap().unwrap().path();
    fs::write(history.join("refs/heads/main.lock"), "").unwrap();
    upstream.commit("id", "moved");
    assert_eq!(forge.install(&["lib", "--source", &source(&format!("#{}", &pull[..7]))]).read("id"), "pull");
    forge.refuses(&["lib", "--source", &source("#pull/8")], &["pull/8"]);
    forge.refuses(&["lib", "--source", &source("#--upload-pack")], &["has no ref `--upload-pack`"]);
    forge.refuses(&[&format!("lib@git.{}", "1".repeat(40))], &["has no commit 1111"]);
}

#[test]
fn old_and_dumb_servers_give_a_commit_that_is_no_tip() {
    let (forge, upstream, server) = served();
    let old = format!("lib@git.{}", upstream.commit("id", "old"));
    upstream.commit("id", "tagged");
    upstream.git(&["tag", "-a", "-m", "release", "v1.0"]);
    upstream.commit("id", "tip");
    server.behaviour().old_protocol = true;
    assert_eq!(forge.install(&["lib"]).read("id"), "tagged");
    assert_eq!(forge.install(&[&old]).read("id"), "old");

    forge.remove("cache");
    upstream.git(&["update-server-info"]);
    server.behaviour().dumb = true;
    forge.recipe(&format!("{}/lib.git/.git", server.url));
    assert_eq!(forge.install(&[&old]).read("id"), "old");
}

#[test]
fn a_served_mirror_gives_submodules() {
    let (forge, upstream, server) = served();
    upstream.add_submodule("sub", "../deep/sub.git", &forge.upstream("deep/sub"));
    forge.write("work/stack.toml", "specs = ['lib@main']");
    forge.run(&["mirror", &forge.text("served/mirror")]);
    for directory in ["cache", "served/lib.git", "served/deep"] {
        forge.remove(directory);
    }
    assert_eq!(forge.install(&["--git-mirror", &format!("{}/mirror", server.url)]).read("sub/id"), "deep/sub");
}

#[test]
fn a_server_cannot_name_a_local_submodule() {
    let (forge, upstream, _server) = served();
    let local = forge.upstream("local");
    upstream.add_submodule("sub", local.url(), &local);
    forge.refuses(&["lib@main"], &["submodule `sub`", "not allowed"]);
}

#[test]
fn https_takes_the_users_certificate_and_credential_helper() {
    let forge = Forge::new();
    forge.upstream("lib");
    let (server, certificate) = HttpServer::start_with_tls(&forge.path("served"), &forge.path("home"));
    server.behaviour().login = Some("me:s3cret");
    forge.recipe(&format!("{}/lib.git", server.url));
    forge.refuses(&["lib@main"], &["certificate"]);
    let trust = format!("[http]\nsslCAInfo = {}\n", certificate.display());
    forge.write("home/.gitconfig", &trust);
    forge.refuses(&["lib@main"], &["credential helper"]);
    forge.write("home/.gitconfig", format!("{trust}[credential]\nhelper = store\n"));
    forge.write("home/.git-credentials", server.url.replace("://", "://me:s3cret@") + "\n");
    assert_eq!(forge.install(&["lib@main"]).read("id"), "lib");
}

#[test]
fn credentials_in_a_url_reach_no_message_and_no_file() {
    let (forge, upstream, server) = served();
    let short = format!("lib@git.{}", &upstream.head()[..7]);
    upstream.add_submodule("sub", "../sub.git", &forge.upstream("sub"));
    server.behaviour().login = Some("me:s3cret");
    forge.recipe(&format!("{}/lib.git", server.url.replace("://", "://me:s3cret@")));
    forge.install(&[&short]);
    let mut said = forge.refuses(&["lib@git.absent"], &["127.0.0.1"]);
    forge.write("work/stack.toml", "specs = ['lib@main']");
    let output = forge.run(&["install"]);
    said += &String::from_utf8_lossy(&[output.stdout, output.stderr].concat());
    server.behaviour().login = Some("me:other");
    said += &forge.refuses(&["lib@git.absent"], &["Authentication failed"]);
    assert!(!said.contains("s3cret"), "{said}");
    let files = [forge.files_with("cache", "s3cret"), forge.files_with("work", "s3cret")].concat();
    assert!(files.is_empty(), "{files:?}");
}

#[test]
fn instead_of_and_proxies_hold_and_hooks_do_not_run() {
    let (mut forge, _, server) = served();
    let empty = HttpServer::start(&forge.path("work"));
    forge.write("home/hooks/reference-transaction", "#!/bin/sh\nexit 1\n");
    fs::set_permissions(forge.path("home/hooks/reference-transaction"), fs::Permissions::from_mode(0o755)).unwrap();
    let settings = format!("[url \"{}/\"]\ninsteadOf = short://\n[core]\nhooksPath = ~/hooks\n", empty.url);
    forge.write("home/.gitconfig", settings);
    forge.recipe("short://lib.git");
    forge.refuses(&["lib@main"], &["not found"]);
    forge.variables.push(("http_proxy", server.url.clone()));
    assert_eq!(forge.install(&["lib@main"]).read("id"), "lib");
    assert!(server.behaviour().requests[0].starts_with(&empty.url));
}

#[test]
fn a_broken_transfer_is_tried_three_times() {
    let (mut forge, _, server) = served();
    server.behaviour().faults = vec![Fault::CutShort, Fault::ServerError, Fault::CutShort, Fault::Stall];
    forge.refuses(&["lib@main"], &["tried 3 times"]);
    assert_eq!(server.behaviour().faults.len(), 1);
    forge.variables.push(("STACK_FETCH_TIMEOUT", "3".to_owned()));
    assert_eq!(forge.install(&["lib@main"]).read("id"), "lib");
}

#[test]
fn a_fetch_that_is_killed_leaves_nothing_in_the_way() {
    let (forge, _, server) = served();
    server.behaviour().faults = vec![Fault::Stall];
    let mut first = forge.command(&["install", "lib@main"]).stderr(Stdio::null()).spawn().unwrap();
    while !server.behaviour().faults.is_empty() {
        assert_eq!(first.try_wait().unwrap(), None);
        thread::sleep(Duration::from_millis(10));
    }
    first.kill().unwrap();
    first.wait().unwrap();
    assert_eq!(forge.install(&["lib@main"]).read("id"), "lib");
}

#[test]
fn update_counts_the_new_commits() {
    let (forge, upstream, _server) = served();
    forge.write("work/stack.toml", "specs = ['lib@main']");
    forge.run(&["lock"]);
    for content in ["1", "2", "3"] {
        upstream.commit("id", content);
    }
    let output = forge.run(&["update"]);
    let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(said.contains("3 commits"), "{said}");
}

#[test]
fn ssh_takes_the_users_settings_and_agent_and_never_asks() {
    let mut forge = Forge::new();
    let upstream = forge.upstream("lib");
    upstream.add_submodule("sub", "../sub.git", &forge.upstream("sub"));
    let server = SshServer::start(&forge.path("home"));
    forge.write("home/.gitconfig", format!("[core]\nsshCommand = ssh -F {}\n", server.client_config.display()));
    forge.recipe(&format!("forge:{}", upstream.url()));
    forge.variables.push(("SSH_AUTH_SOCK", server.agent_socket.display().to_string()));
    assert_eq!(forge.install(&["lib@main"]).read("sub/id"), "sub");
    fs::write(&server.known_hosts, "").unwrap();
    forge.refuses(&["lib@main"], &["Host key verification failed", "known host key"]);
}
