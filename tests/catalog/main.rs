//! Keeps `docs/packages.md` and `docs/reference.md` true. `scripts/write-pages` runs the ignored tests, which write files.

mod page;
mod recipes;
mod reference;
mod results;
#[path = "../support/mod.rs"]
mod support;

use results::Results;
use support::{Site, read, real, real::in_repository, recipe_digests, write};

const PAGE: &str = "docs/packages.md";
const REFERENCE: &str = "docs/reference.md";
const RESULTS: &str = "tests/catalog/results.json";

fn current_page() -> String {
    let recipes = recipes::of(&Site::new());
    let results: Results = serde_json::from_str(&read(in_repository(RESULTS))).unwrap();
    let notes = toml::from_str(&read(in_repository("tests/catalog/notes.toml"))).unwrap();
    page::updated(
        &read(in_repository(PAGE)),
        &recipes,
        &results.without_outdated(&recipes),
        &notes,
    )
}

#[test]
fn the_page_fits_the_recipes_and_the_recorded_results() {
    let (found, current) = (read(in_repository(PAGE)), current_page());
    let line = found
        .lines()
        .zip(current.lines())
        .find(|(found, current)| found != current);
    assert!(
        found == current,
        "{PAGE} is out of date; run scripts/write-pages. The first change is {line:#?}"
    );
}

#[test]
fn the_reference_fits_the_commands() {
    let is_current = read(in_repository(REFERENCE)) == reference::page(&Site::new());
    assert!(is_current, "{REFERENCE} is out of date; run scripts/write-pages");
}

#[test]
fn only_builds_of_the_mirrors_sources_with_todays_recipes_count() {
    let site = Site::new();
    site.plain("real", "[variants]\nfast = { default = true }");
    site.plain("changed", "");
    site.plain("stand-in", "");
    site.plain("above", "depends = ['stand-in']");
    recipe_digests::record(&site.cache, &site.recipes);
    site.install("real changed above");
    site.install("real@main ~fast");
    site.edit("recipes/changed.toml", "languages", "env.NEW = '1'\nlanguages");
    std::fs::remove_dir_all(site.mirror.join("stand-in.git")).unwrap();

    let results = Results::of_cache(&site.cache, &site.mirror, &recipes::of(&site));
    assert_eq!(results.builds.keys().collect::<Vec<_>>(), ["real"]);
    let builds = results.builds["real"]
        .iter()
        .map(|build| (&*build.version, &*build.variants, build.snapshot.is_some()));
    assert_eq!(
        builds.collect::<Vec<_>>(),
        [("1.0", "+fast", false), ("main", "~fast", true)]
    );
}

#[test]
fn a_kept_cache_counts_only_builds_that_the_edited_recipe_gave() {
    let site = Site::new();
    site.plain("lib", "");
    let install = |spec: &str| {
        recipe_digests::record(&site.cache, &site.recipes);
        site.install(spec);
    };
    install("lib@1.0");
    site.edit("recipes/lib.toml", "languages", "env.NEW = '1'\nlanguages");
    install("lib@main");
    let results = Results::of_cache(&site.cache, &site.mirror, &recipes::of(&site));
    assert_eq!(
        results.builds["lib"]
            .iter()
            .map(|build| &build.version)
            .collect::<Vec<_>>(),
        ["main"]
    );
}

#[test]
fn a_recorded_build_is_dropped_when_its_recipe_or_its_patch_is_edited() {
    for (file, old, new, is_kept) in [
        (
            "lib.toml",
            "languages",
            "# A comment.\ndescription = 'A library'\nlanguages",
            true,
        ),
        ("lib.toml", "\"-e\"", "\"-ex\"", false),
        ("fix.patch", "+two", "+three", false),
    ] {
        let site = Site::new();
        site.write("recipes/fix.patch", "--- a/data\n+++ b/data\n@@ -1 +1 @@\n-one\n+two\n");
        site.plain("lib", "patches = ['fix.patch']");
        recipe_digests::record(&site.cache, &site.recipes);
        site.install("lib");
        let recorded = Results::of_cache(&site.cache, &site.mirror, &recipes::of(&site));
        assert!(recorded.builds.contains_key("lib"));
        site.edit(&format!("recipes/{file}"), old, new);
        assert_eq!(
            recorded
                .without_outdated(&recipes::of(&site))
                .builds
                .contains_key("lib"),
            is_kept,
            "{new}"
        );
    }
}

#[test]
#[ignore = "writes tests/catalog/results.json"]
fn record_the_results() {
    let results = Results::of_cache(&real::shared_cache(), &real::mirrors(), &recipes::of(&Site::new()));
    assert!(
        !results.builds.is_empty(),
        "the slow suite's cache holds no build; run scripts/test-slow"
    );
    write(
        in_repository(RESULTS),
        serde_json::to_string_pretty(&results).unwrap() + "\n",
    );
}

#[test]
#[ignore = "writes docs/packages.md and docs/reference.md"]
fn write_the_pages() {
    write(in_repository(REFERENCE), reference::page(&Site::new()));
    write(in_repository(PAGE), current_page());
}
