//! Registries with the rules of hosted services.

use std::fs;

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::support::{
    PATH, Site,
    background::Board,
    real::in_repository,
    remotes::files_in,
    services::{IDENTITY_TOKEN, Registry, Service},
};

fn site_for(registry: &Service<Registry>) -> (Site, String) {
    let (mut site, host) = (Site::new(), format!("127.0.0.1:{}", registry.server.port));
    site.plain("lib", "");
    site.set_env("STACK_REMOTE", format!("oci://{host}/team/cache"));
    site.set_env("PATH", format!("{}:{PATH}", site.path_text("bin")));
    let login = json!({"auths": {&host: {"auth": STANDARD.encode("ci:first")}}});
    site.write("home/.docker/config.json", login.to_string());
    (site, host)
}

fn use_helper(site: &Site, user: &str, secret: &str) {
    site.write("home/.docker/config.json", r#"{"credsStore": "tests"}"#);
    site.write(
        "bin/docker-credential-tests",
        format!("#!/bin/sh\necho '{}'\n", json!({"Username": user, "Secret": secret})),
    );
}

#[track_caller]
fn pushes_and_restores(site: &Site) {
    site.stack("cache warm lib --allow-unsigned").ok().says("1 pushed");
    site.install("lib --allow-unsigned --cache-dir ../other")
        .restored(&["lib"]);
}

#[test]
fn the_first_push_makes_the_repository_with_common_media_types_after_an_outage() {
    let registry = Registry::start();
    registry.state().outages = 1;
    pushes_and_restores(&site_for(&registry).0);
}

#[test]
fn a_password_that_expires_during_the_build_is_asked_for_again() {
    let registry = Registry::start();
    let (site, _) = site_for(&registry);
    let board = Board::new(&site);
    site.script("lib", "", &board.script("echo >>$BOARD/started\nawait go"));
    use_helper(&site, "ci", "first");
    let warm = board.start(&site, "cache warm lib --allow-unsigned");
    board.wait_for_lines("started", 1);
    registry.state().password = "second".to_owned();
    use_helper(&site, "ci", "second");
    board.post("go");
    warm.finish().ok().says("1 pushed");
}

#[test]
fn an_identity_token_logs_in_from_a_helper_or_the_file() {
    for is_in_file in [false, true] {
        let registry = Registry::start();
        let (site, host) = site_for(&registry);
        use_helper(&site, "<token>", IDENTITY_TOKEN);
        if is_in_file {
            site.write(
                "home/.docker/config.json",
                json!({"auths": {host: {"identitytoken": IDENTITY_TOKEN}}}).to_string(),
            );
        }
        pushes_and_restores(&site);
    }
}

#[test]
fn a_ci_job_needs_no_docker_and_its_token_goes_only_to_its_own_registry() {
    let registry = Registry::start();
    let (mut site, host) = site_for(&registry);
    let file = site.read("home/.docker/config.json");
    site.remove("home/.docker");
    site.install("lib");
    site.stack_with(&[("DOCKER_AUTH_CONFIG", file)], "cache check").ok();
    for (name, value) in [
        ("CI_REGISTRY_USER", "ci"),
        ("CI_REGISTRY_PASSWORD", "first"),
        ("GITHUB_ACTOR", "ci"),
        ("GITHUB_TOKEN", "first"),
    ] {
        site.set_env(name, value);
    }
    site.stack_with(&[("CI_REGISTRY", "elsewhere.invalid")], "cache push lib")
        .exits(1)
        .says("401");
    site.stack_with(&[("CI_REGISTRY", host)], "cache push lib")
        .ok()
        .says("1 pushed");
}

#[test]
fn a_refusal_quotes_the_server() {
    let registry = Registry::start();
    let (site, _) = site_for(&registry);
    site.install("lib");
    registry.state().objection = Some("the project is over its quota");
    site.stack("cache push lib")
        .fails(1, &["400", "MANIFEST_INVALID", "the project is over its quota"]);
    registry.state().password = "second".to_owned();
    site.stack("cache push lib")
        .fails(1, &["401", "the password has expired", "docker login"]);
}

#[test]
fn an_entry_as_release_1_pushed_it_restores_beside_a_new_one() {
    let registry = Registry::start();
    let (site, _) = site_for(&registry);
    pushes_and_restores(&site);
    site.plain("old", "");
    site.stack("cache warm old --remote ../remote").ok();
    let (record, archive) = site.remote_files("old");
    let mut state = registry.state();
    let mut add = |path, media_type| {
        let content = fs::read(path).unwrap();
        let (digest, size) = (
            format!("sha256:{}", hex::encode(Sha256::digest(&content))),
            content.len(),
        );
        state.files.insert(format!("blobs/{digest}"), content);
        json!({"mediaType": media_type, "digest": digest, "size": size})
    };
    let manifest = json!({
        "schemaVersion": 2,
        "config": add(record, "application/vnd.stack.record.v1+jsonl"),
        "layers": [add(archive, "application/vnd.stack.prefix.v1.tar+zstd")],
    });
    let tag = format!("manifests/records-{}", site.resolve("old").hash("old"));
    state.files.insert(tag, manifest.to_string().into());
    drop(state);
    site.install("lib old --allow-unsigned --cache-dir ../third")
        .restored(&["lib", "old"]);
}

#[test]
fn the_sample_of_a_registry_from_release_2_is_restored() {
    const HASH: &str = "75a0726ead616fba190f2aeab0c38aaed308286fdebd115469627d1d3fa55a9f";
    let (registry, sample) = (Registry::start(), in_repository("tests/fixtures/formats-2/registry"));
    let (site, _) = site_for(&registry);
    // The first push makes the repository.
    site.stack("cache warm lib --allow-unsigned").ok();
    for file in files_in(&sample) {
        let name = file.strip_prefix(&sample).unwrap().to_str().unwrap();
        let content = fs::read(&file).unwrap();
        registry
            .state()
            .files
            .insert(name.replace("sha256-", "sha256:"), content);
    }
    let restored = site.stack(&format!("cache restore --json {HASH} --allow-unsigned"));
    assert_eq!(restored.ok().installed_text("sample", "data"), "one\n");
}
