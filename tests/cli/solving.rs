//! Refusals and choices of the resolver, as a user sees them.

use crate::support::{Run, Site, read, write};

const THREADS: &str = "[variants]\nmt = { default = false }";

#[track_caller]
fn refused(site: &Site, specs: &str) -> Run {
    let run = site.stack(&format!("install {specs}")).exits(3);
    assert!(
        run.stdout.is_empty() && run.stderr.lines().count() <= 10,
        "{}",
        run.stderr
    );
    run
}

#[test]
fn opposite_demands_are_shown_with_the_chain_behind_each() {
    let site = Site::new();
    site.plain("net", THREADS);
    site.plain("solver", "depends = [\"net +mt\"]");
    site.plain("writer", "depends = [\"net ~mt\"]");
    site.plain("physics", "depends = [\"solver\"]");
    site.plain("output", "depends = [\"writer\"]");
    site.plain("app", "depends = [\"physics\", \"output\"]");
    refused(&site, "app")
        .says("physics → solver needs net +mt")
        .says("output → writer needs net ~mt");
}

#[test]
fn a_variant_that_a_version_lacks_names_the_versions_that_have_it() {
    let site = Site::new();
    site.plain("net", "[variants]\nmt = { default = false, if = \"@2:\" }");
    site.recipe(
        "net",
        &read(site.recipes.join("net.toml")).replace("[\"1.0\"]", "[\"2.1\", \"1.0\"]"),
    );
    refused(&site, "net@1.0 +mt").says("+mt").says("@2:");
}

#[test]
fn the_configuration_orders_providers_and_the_request_overrides_it() {
    let site = Site::new();
    site.plain("alpha", "provides = [\"wire\"]");
    site.plain("beta", "provides = [\"wire\"]");
    site.plain("app", "depends = [\"wire\"]");
    let provider = |specs| site.resolve(specs).package("app")["depends"][0].clone();
    assert_eq!(provider("app"), "alpha");
    write(
        site.top.join("home/.config/stack/config.toml"),
        "[providers]\nwire = [\"beta\", \"alpha\"]\n",
    );
    assert_eq!(provider("app"), "beta");
    assert_eq!(provider("app ^alpha"), "alpha");
}

#[test]
fn an_unlisted_version_is_found_among_the_tags() {
    let site = Site::new();
    let repo = site.plain("lib", "");
    for version in ["1.2.9", "1.2.10", "1.3.0"] {
        repo.commit(&[("data", version)]);
        repo.git(&["tag", &format!("v{version}")]);
    }
    assert_eq!(site.resolve("lib").field("lib", "version"), "1.0");
    assert_eq!(read(site.install("lib@1.2").prefix("lib").join("data")), "1.2.10");
    refused(&site, "lib@4").says("@4");
}

#[test]
fn swapped_letters_are_the_likeliest_typo() {
    Site::new().stack("resolve uxc").exits(2).says("did you mean `ucx`");
}
