//! Fetches from real servers, with the user's own git settings.

use std::{fs, process::Stdio};

use crate::{
    removals::wait_for_removals,
    source_servers::{Fault, HttpServer, SshServer},
    support::{Repo, Site, remotes::files_naming, wait_until},
};

fn served() -> (Site, Repo, HttpServer) {
    let site = Site::without_mirror();
    let upstream = site.served_repo("lib");
    let server = HttpServer::start(&site.path("served"));
    site.lib_recipe(&format!("{}/lib.git", server.url));
    (site, upstream, server)
}

#[test]
fn one_commit_is_fetched_and_a_known_tag_asks_nothing() {
    let (site, upstream, server) = served();
    let old = upstream.commit_file("id", "old");
    let tagged = upstream.commit_file("id", "tagged");
    upstream.git(&["tag", "-a", "-m", "release", "v1.0"]);
    assert_eq!(site.install("lib").commit("lib"), tagged);
    let kept = Repo::at(site.path(&format!("cache/sources/commits/{tagged}")));
    assert_eq!(kept.git(&["rev-list", "--all"]), tagged);

    server.behaviour().requests.clear();
    site.install("lib");
    site.stack("install lib@main --offline")
        .fails(4, &["branch `main`", "--offline"]);
    site.stack(&format!("install lib@git.{old} --offline"))
        .fails(4, &[&old, "--offline"]);
    assert_eq!(server.behaviour().requests, [""; 0]);

    assert_eq!(site.install(&format!("lib@git.{old}")).source_file("id"), "old");
    assert!(!site.path("cache/sources/history").exists());
}

#[test]
fn pulls_short_ids_and_the_default_branch_are_found() {
    let (site, upstream, server) = served();
    let tip = upstream.head();
    upstream.git(&["checkout", "-q", "--detach"]);
    let pull = upstream.commit_file("id", "pull");
    upstream.git(&["update-ref", "refs/pull/7/head", &pull]);
    upstream.git(&["checkout", "-q", "main"]);
    let source = |reference: &str| format!("lib={}/lib.git{reference}", server.url);
    for (reference, commit) in [("#pull/7", &pull), (&format!("#{}", &tip[..7]), &tip), ("", &tip)] {
        assert_eq!(
            &site
                .resolve(&format!("lib --source {}", source(reference)))
                .commit("lib"),
            commit
        );
    }
    // A git process that is killed leaves such a lock file behind.
    let history = fs::read_dir(site.path("cache/sources/history"))
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path();
    fs::write(history.join("refs/heads/main.lock"), "").unwrap();
    upstream.commit_file("id", "moved");
    assert_eq!(
        site.install(&format!("lib --source {}", source(&format!("#{}", &pull[..7]))))
            .source_file("id"),
        "pull"
    );
    site.stack(&format!("install lib --source {}", source("#pull/8")))
        .fails(4, &["pull/8"]);
    site.stack(&format!("install lib --source {}", source("#--upload-pack")))
        .fails(4, &["has no ref `--upload-pack`"]);
    site.stack(&format!("install lib@git.{}", "1".repeat(40)))
        .fails(4, &["has no commit 1111"]);
}

#[test]
fn old_and_dumb_servers_give_a_commit_that_no_ref_names() {
    let (site, upstream, server) = served();
    let old = format!("lib@git.{}", upstream.commit_file("id", "old"));
    upstream.commit_file("id", "tagged");
    upstream.git(&["tag", "-a", "-m", "release", "v1.0"]);
    upstream.commit_file("id", "tip");
    server.behaviour().old_protocol = true;
    assert_eq!(site.install("lib").source_file("id"), "tagged");
    assert_eq!(site.install(&old).source_file("id"), "old");

    site.remove_cache();
    upstream.git(&["update-server-info"]);
    server.behaviour().dumb = true;
    site.lib_recipe(&format!("{}/lib.git/.git", server.url));
    assert_eq!(site.install(&old).source_file("id"), "old");
}

#[test]
fn a_served_mirror_gives_submodules() {
    let (site, upstream, server) = served();
    upstream.add_submodule("sub", "../deep/sub.git", &site.served_repo("deep/sub"));
    site.write("work/stack.toml", "specs = ['lib@main']");
    site.stack("mirror ../served/mirror").ok();
    for directory in ["cache", "served/lib.git", "served/deep"] {
        site.remove(directory);
    }
    assert_eq!(
        site.install(&format!("--git-mirror {}/mirror", server.url))
            .source_file("sub/id"),
        "deep/sub"
    );
}

#[test]
fn a_server_cannot_name_a_local_submodule() {
    let (site, upstream, _server) = served();
    let local = site.served_repo("local");
    upstream.add_submodule("sub", local.url(), &local);
    site.stack("install lib@main")
        .fails(4, &["submodule `sub`", "not allowed"]);
}

#[test]
fn https_takes_the_users_certificate_and_credential_helper() {
    let site = Site::without_mirror();
    site.served_repo("lib");
    let (server, certificate) = HttpServer::start_with_tls(&site.path("served"), &site.path("home"));
    server.behaviour().login = Some("me:s3cret");
    site.lib_recipe(&format!("{}/lib.git", server.url));
    site.stack("install lib@main").fails(4, &["certificate"]);
    let trust = format!("[http]\nsslCAInfo = {}\n", certificate.display());
    site.write("home/.gitconfig", &trust);
    site.stack("install lib@main").fails(4, &["credential helper"]);
    site.write("home/.gitconfig", format!("{trust}[credential]\nhelper = store\n"));
    site.write(
        "home/.git-credentials",
        server.url.replace("://", "://me:s3cret@") + "\n",
    );
    assert_eq!(site.install("lib@main").source_file("id"), "lib");
}

#[test]
fn credentials_in_a_url_reach_no_message_and_no_file() {
    let (site, upstream, server) = served();
    let short = format!("lib@git.{}", &upstream.head()[..7]);
    upstream.add_submodule("sub", "../sub.git", &site.served_repo("sub"));
    server.behaviour().login = Some("me:s3cret");
    site.lib_recipe(&format!("{}/lib.git", server.url.replace("://", "://me:s3cret@")));
    site.install(&short);
    let mut said = site.stack("install lib@git.absent").fails(4, &["127.0.0.1"]).stderr;
    site.write("work/stack.toml", "specs = ['lib@main']");
    let output = site.stack("install").ok();
    said += &(output.stdout + &output.stderr);
    server.behaviour().login = Some("me:other");
    said += &site
        .stack("install lib@git.absent")
        .fails(4, &["Authentication failed"])
        .stderr;
    assert!(!said.contains("s3cret"), "{said}");
    wait_for_removals(&site);
    let files = [files_naming(&site.cache, "s3cret"), files_naming(&site.work, "s3cret")].concat();
    assert!(files.is_empty(), "{files:?}");
}

#[test]
fn instead_of_and_proxies_apply_and_hooks_do_not_run() {
    let (mut site, _, server) = served();
    let empty = HttpServer::start(&site.path("work"));
    site.write("home/hooks/reference-transaction", "#!/bin/sh\nexit 1\n");
    let settings = format!(
        "[url \"{}/\"]\ninsteadOf = short://\n[core]\nhooksPath = ~/hooks\n",
        empty.url
    );
    site.write("home/.gitconfig", settings);
    site.lib_recipe("short://lib.git");
    site.stack("install lib@main").fails(4, &["not found"]);
    site.set_env("http_proxy", server.url.clone());
    assert_eq!(site.install("lib@main").source_file("id"), "lib");
    assert!(server.behaviour().requests[0].starts_with(&empty.url));
}

#[test]
fn a_broken_transfer_is_tried_three_times() {
    let (mut site, _, server) = served();
    server.behaviour().faults = vec![Fault::CutShort, Fault::ServerError, Fault::CutShort, Fault::Stall];
    site.stack("install lib@main").fails(4, &["tried 3 times"]);
    assert_eq!(server.behaviour().faults.len(), 1);
    site.set_env("STACK_FETCH_TIMEOUT", "3");
    assert_eq!(site.install("lib@main").source_file("id"), "lib");
}

#[test]
fn a_fetch_that_is_killed_leaves_nothing_in_the_way() {
    let (site, _, server) = served();
    server.behaviour().faults = vec![Fault::Stall];
    let mut first = site.command("install lib@main").stderr(Stdio::null()).spawn().unwrap();
    wait_until("the server stalls the fetch", || server.behaviour().faults.is_empty());
    assert_eq!(first.try_wait().unwrap(), None);
    first.kill().unwrap();
    first.wait().unwrap();
    assert_eq!(site.install("lib@main").source_file("id"), "lib");
}

#[test]
fn update_counts_the_new_commits() {
    let (site, upstream, _server) = served();
    site.write("work/stack.toml", "specs = ['lib@main']");
    site.stack("lock").ok();
    for content in ["1", "2", "3"] {
        upstream.commit_file("id", content);
    }
    let output = site.stack("update").ok();
    let said = output.stdout + &output.stderr;
    assert!(said.contains("3 commits"), "{said}");
}

#[test]
fn ssh_takes_the_users_settings_and_agent_and_never_asks() {
    let mut site = Site::without_mirror();
    let upstream = site.served_repo("lib");
    upstream.add_submodule("sub", "../sub.git", &site.served_repo("sub"));
    let server = SshServer::start(&site.path("home"));
    site.write(
        "home/.gitconfig",
        format!("[core]\nsshCommand = ssh -F {}\n", server.client_config.display()),
    );
    site.lib_recipe(&format!("forge:{}", upstream.url()));
    site.set_env("SSH_AUTH_SOCK", server.agent_socket.clone());
    assert_eq!(site.install("lib@main").source_file("sub/id"), "sub");
    fs::write(&server.known_hosts, "").unwrap();
    site.stack("install lib@main")
        .fails(4, &["Host key verification failed", "known host key"]);
}
