//! What `git clone` can get, `stack` gets too.

use crate::{
    source_servers::HttpServer,
    support::{Repo, Site},
};

/// A server with `lib`, and the commit before the tip of `main`.
fn served() -> (Site, HttpServer, String) {
    let site = Site::without_mirror();
    let upstream = site.served_repo("lib");
    upstream.git(&["config", "uploadpack.allowFilter", "true"]);
    let old = upstream.commit_file("deep/id", "old");
    upstream.commit_file("deep/id", "tip");
    let server = HttpServer::start(&site.path("served"));
    site.lib_recipe(&format!("{}/lib.git", server.url));
    (site, server, old)
}

fn make_partial_mirror(site: &Site, server: &HttpServer, filter: &str) {
    Repo::at(site.path("served/lib.git")).git(&[
        "clone",
        "--mirror",
        &format!("--filter={filter}"),
        &format!("{}/lib.git", server.url),
        &site.path_text("mirror/lib.git"),
    ]);
}

#[test]
fn an_empty_variable_reaches_git() {
    let (mut site, server, _) = served();
    server.behaviour().login = Some("me:right");
    let helper = |password: &str| format!("!f() {{ echo username=me; echo password={password}; }}; f");
    site.write(
        "home/.gitconfig",
        format!("[credential]\nhelper = \"{}\"\n", helper("wrong")),
    );
    site.stack("install lib@main").fails(4, &["Authentication failed"]);
    // The empty value makes git forget the helpers before it.
    site.set_env("GIT_CONFIG_COUNT", "2");
    site.set_env("GIT_CONFIG_KEY_0", "credential.helper");
    site.set_env("GIT_CONFIG_VALUE_0", "");
    site.set_env("GIT_CONFIG_KEY_1", "credential.helper");
    site.set_env("GIT_CONFIG_VALUE_1", helper("right"));
    assert_eq!(site.install("lib@main").source_file("deep/id"), "tip");
}

#[test]
fn an_empty_variable_neither_hides_certificates_nor_turns_their_check_off() {
    let mut site = Site::without_mirror();
    site.served_repo("lib");
    let (server, certificate) = HttpServer::start_with_tls(&site.path("served"), &site.path("home"));
    site.lib_recipe(&format!("{}/lib.git", server.url));
    for name in ["GIT_SSL_NO_VERIFY", "GIT_SSL_CAINFO", "GIT_ALLOW_PROTOCOL"] {
        site.set_env(name, "");
    }
    site.stack("install lib@main").fails(4, &["certificate"]);
    site.write(
        "home/.gitconfig",
        format!("[http]\nsslCAInfo = {}\n", certificate.display()),
    );
    assert_eq!(site.install("lib@main").source_file("id"), "lib");
}

#[test]
fn gerrit_gives_a_commit_that_no_ref_names() {
    let (site, server, old) = served();
    server.behaviour().invalid_wants = vec![old.clone()];
    let installed = site.install(&format!("lib@git.{old}"));
    assert_eq!(installed.source_file("deep/id"), "old");
    assert!(site.path("cache/sources/history").exists());
    assert!(!installed.stderr.contains("Retrying"), "{}", installed.stderr);
}

#[test]
fn settings_that_are_included_for_a_url_apply_to_it_alone() {
    let (site, server, _) = served();
    site.served_repo("other");
    server.behaviour().login = Some("me:s3cret");
    site.write(
        "home/.gitconfig",
        format!(
            "[includeIf \"hasconfig:remote.*.url:{}/lib*\"]\npath = work\n",
            server.url
        ),
    );
    site.write("home/work", "[credential]\nhelper = store\n");
    site.write(
        "home/.git-credentials",
        server.url.replace("://", "://me:s3cret@") + "\n",
    );
    assert_eq!(site.install("lib@main").source_file("deep/id"), "tip");
    site.stack(&format!("install lib --source lib={}/other.git", server.url))
        .fails(4, &["could not read Username"]);
}

#[test]
fn a_verbose_run_shows_no_password_of_a_url() {
    let (site, server, _) = served();
    site.lib_recipe(&format!("{}/lib.git", server.url.replace("://", "://me:s3cret@")));
    let said = site.stack("install lib@main -vv").ok().says("remote.origin.url").stderr;
    assert!(!said.contains("s3cret"), "{said}");
}

#[test]
fn a_partial_clone_as_a_mirror_gets_its_files_from_its_own_remote() {
    for filter in ["blob:none", "tree:0"] {
        let (mut site, server, old) = served();
        make_partial_mirror(&site, &server, filter);
        site.set_env("STACK_GIT_MIRROR", site.path("mirror"));
        site.stack("install lib@main --offline")
            .fails(4, &["partial clone", "--offline", "without `--filter`"]);
        assert_eq!(site.install("lib@main").source_file("deep/id"), "tip");
        assert_eq!(site.install(&format!("lib@git.{old}")).source_file("deep/id"), "old");
    }
}

#[test]
fn the_mirror_command_fills_a_partial_clone() {
    let (site, server, _) = served();
    make_partial_mirror(&site, &server, "blob:none");
    site.write("work/stack.toml", "specs = ['lib@main']");
    site.stack("mirror ../mirror").ok();
    site.remove_cache();
    assert_eq!(
        site.install("--git-mirror ../mirror --offline").source_file("deep/id"),
        "tip"
    );
}

#[test]
fn a_served_partial_clone_that_cannot_get_its_files_is_named() {
    let (site, server, _) = served();
    make_partial_mirror(&site, &server, "blob:none");
    // An older git on the server would get the files by itself.
    site.remove("served/lib.git");
    let mirror = HttpServer::start(&site.path("mirror"));
    site.stack(&format!("install lib@main --git-mirror {}", mirror.url))
        .fails(4, &["partial clone", "without `--filter`"]);
}
