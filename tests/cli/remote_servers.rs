//! Each kind of remote against its real server.

use std::fs;

use crate::{
    removals::wait_for_removals,
    support::{
        Site, read,
        remotes::{Keys, files_in, files_naming, spoil},
        servers::{PASSWORD, Server, TOKEN},
        write,
    },
};

/// Warms `server`, and restores from it. `large` is more than one part of S3, and more than one chunk of a registry.
fn round_trip(server: &Server) -> (Site, Keys) {
    let site = Site::with_graph();
    site.script(
        "large",
        "depends = ['top']",
        "head -c 9000000 /dev/urandom >\"$PREFIX/noise\"\nenv >\"$PREFIX/env\"\n",
    );
    let keys = site.keygen();
    let warm = site
        .stack_at(server, &keys, "cache warm --json large")
        .ok()
        .says("4 pushed")
        .warns(0);
    let run = site.stack_at(server, &keys, "install --json large --cache-only --cache-dir ../other");
    let run = run.ok().restored(&["base", "large", "top"]);
    assert!(
        fs::read(run.prefix("large").join("noise")).unwrap() == fs::read(warm.prefix("large").join("noise")).unwrap()
    );
    site.stack_at(server, &keys, "cache push large").ok().says("0 pushed");
    site.stack_at(server, &keys, "cache warm --json large --cache-dir ../third")
        .ok()
        .built(&[])
        .restored(&[]);
    let recipe = read(site.recipes.join("base.toml"));
    site.recipe("base", &format!("env = {{ A = 'b' }}\n{recipe}"));
    site.stack_at(server, &keys, "install base --cache-only --cache-dir ../third")
        .exits(6)
        .says("env A is new");
    site.recipe("base", &recipe);
    assert!(
        !files_in(&server.path("data")).is_empty(),
        "the search below would look at no file"
    );
    wait_for_removals(&site);
    for secret in [&keys.secret, TOKEN, PASSWORD] {
        assert!(!warm.stderr.contains(secret) && files_naming(&site.cache, secret).is_empty());
        assert!(files_naming(&server.path("data"), secret).is_empty());
    }
    (site, keys)
}

/// Damages the largest file on the server, and checks that a push repairs it.
fn damage_is_repaired(server: &Server, site: &Site, keys: &Keys) {
    spoil(
        &files_in(&server.path("data"))
            .into_iter()
            .max_by_key(|path| path.metadata().unwrap().len())
            .unwrap(),
    );
    site.stack_at(server, keys, "install large --cache-only --cache-dir ../fourth")
        .exits(6)
        .says("is damaged");
    site.stack_at(server, keys, "cache push large").ok().says("1 pushed");
    site.stack_at(server, keys, "install --json large --cache-dir ../fourth")
        .ok()
        .restored(&["large"]);
}

#[test]
fn nginx_serves_and_takes_pushes_with_its_token() {
    let server = Server::nginx();
    let (site, keys) = round_trip(&server);
    damage_is_repaired(&server, &site, &keys);
    let downloads = || {
        server
            .requests()
            .iter()
            .filter(|line| line.starts_with("GET /cache/archives/"))
            .count()
    };
    let before = downloads();
    site.stack_at(&server, &keys, "cache warm large --cache-dir ../empty")
        .ok();
    assert!(before > 0 && downloads() == before);
    let moved = server.url.replace("/cache", "/moved/");
    site.install(&format!("top --allow-unsigned --remote {moved} --cache-dir ../empty"))
        .restored(&["base", "top"]);
    let with_login = server.url.replace("://", "://me:hidden@");
    let run = site
        .stack(&format!("cache push top --remote {with_login}/other"))
        .exits(1)
        .says("401");
    assert!(
        run.stderr.matches("error:").count() == 1 && !run.stderr.contains("hidden"),
        "{}",
        run.stderr
    );
    site.stack_at(&server, &keys, &format!("cache gc --remote {}", server.url))
        .exits(2)
        .says("is neither");
}

#[test]
fn tls_needs_a_known_certificate() {
    let server = Server::nginx_with_tls();
    let (site, _) = round_trip(&server);
    site.stack(&format!(
        "install top --allow-unsigned --cache-only --cache-dir ../b --remote {}",
        server.url
    ))
    .exits(6)
    .says("certificate");
}

#[test]
fn s3_takes_parts_reads_anonymously_and_is_collected() {
    let server = Server::s3();
    let (site, keys) = round_trip(&server);
    let (endpoint, url) = (&server.login[..1], &server.url);
    let anonymous = format!("install --json top --allow-unsigned --remote {url} --cache-dir ../b");
    site.stack_with(endpoint, &anonymous).ok().restored(&["base", "top"]);
    site.stack_with(endpoint, "cache push top --remote s3://builds/other")
        .exits(1)
        .says("AWS_ACCESS_KEY_ID");

    assert!(server.s3_put(
        &format!("builds/team/cache/records/{}.jsonl", site.resolve("top").hash("top")),
        "garbage"
    ));
    site.stack_at(&server, &keys, "cache push top").ok().says("1 pushed");
    site.stack_at(
        &server,
        &keys,
        &format!("cache gc --max-size 0 --dry-run --remote {url}"),
    )
    .ok()
    .prints("large-1.0");
    site.stack_at(&server, &keys, &format!("cache gc --max-size 0 --remote {url}"))
        .ok()
        .prints("large-1.0");
    site.stack_at(&server, &keys, "install --json large --cache-only --cache-dir ../c")
        .exits(6)
        .restored(&[])
        .warns(0);
}

#[test]
fn a_registry_takes_dockers_login_from_its_file_or_a_helper() {
    let server = Server::registry();
    let (site, keys) = round_trip(&server);
    damage_is_repaired(&server, &site, &keys);
    let install = format!(
        "install --json top --allow-unsigned --cache-only --cache-dir ../b --remote {}",
        server.url
    );
    site.stack(&install).exits(6).says("docker login").warns(1);
    write(site.top.join("home/.docker/config.json"), r#"{"credsStore": "tests"}"#);
    let answer = format!(r#"{{"Username": "ci", "Secret": "{PASSWORD}"}}"#);
    write(
        site.top.join("bin/docker-credential-tests"),
        format!("#!/bin/sh\ngrep -qx 127.0.0.1:{} && echo '{answer}'\n", server.port),
    );
    site.stack_with(
        &[("PATH", format!("{}/bin:/usr/bin:/bin", site.top.display()))],
        &install,
    )
    .ok()
    .restored(&["base", "top"]);
}

#[test]
fn a_registry_with_token_authentication() {
    let (server, service) = Server::registry_with_tokens();
    round_trip(&server);
    assert!(service.requests().iter().any(|line| line.contains("push")));
}

#[test]
fn a_registry_that_refuses_a_large_body_gets_chunks() {
    let registry = Server::registry();
    let proxy = Server::proxy(&registry, "4m");
    round_trip(&proxy);
    assert!(proxy.requests().iter().any(|line| line.starts_with("PATCH")));
}
