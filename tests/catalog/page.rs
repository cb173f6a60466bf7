//! The part of `docs/packages.md` that lists the packages.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::{
    recipes::{Recipe, Variant, word},
    results::{Build, Results},
    support::{read, real::in_repository},
};

const MARK: &str = "<!-- scripts/write-pages writes all that follows. -->\n";

/// Remarks on packages from `notes.toml`, such as why a part of it was not built.
pub type Notes = BTreeMap<String, String>;

pub fn updated(page: &str, recipes: &[Recipe], results: &Results, notes: &Notes) -> String {
    for name in notes.keys().chain(results.builds.keys()) {
        assert!(
            recipes.iter().any(|recipe| recipe.name == *name),
            "tests/catalog names `{name}`, which has no recipe"
        );
    }
    let (written, _) = page.split_once(MARK).expect("the page has its mark");
    let (externals, sources): (Vec<_>, Vec<_>) = recipes.iter().partition(|recipe| recipe.is_external());
    let sections = |recipes: &[&Recipe]| -> String {
        recipes
            .iter()
            .map(|recipe| section(recipe, results, notes.get(&recipe.name)))
            .collect()
    };
    let links = |built: bool| {
        let chosen = sources
            .iter()
            .filter(|recipe| results.builds.contains_key(&recipe.name) == built);
        listed(chosen.map(|recipe| link(recipe)))
    };
    let overview = format!(
        "| | Packages |\n|---|---|\n| Built | {} |\n| Not built | {} |\n| Always external | {} |\n",
        links(true),
        links(false),
        listed(externals.iter().map(|recipe| link(recipe))),
    );
    format!(
        "{written}{MARK}\n## Overview\n\n{overview}\n## From source\n{}\n## Externals\n{}",
        sections(&sources),
        sections(&externals)
    )
}

fn link(recipe: &Recipe) -> String {
    format!("[{0}](#{0})", recipe.name)
}

fn code(text: impl AsRef<str>) -> String {
    format!("`{}`", text.as_ref())
}

fn listed(items: impl IntoIterator<Item = String>) -> String {
    let items: Vec<String> = items.into_iter().collect();
    if items.is_empty() {
        "none".to_owned()
    } else {
        items.join(", ")
    }
}

fn section(recipe: &Recipe, results: &Results, note: Option<&String>) -> String {
    let name = &recipe.name;
    let file: Value = toml::from_str(&read(in_repository(&format!("recipes/{name}.toml")))).unwrap();
    let builds: Vec<&Build> = results.builds.get(name).into_iter().flatten().collect();
    let mut facts = Vec::new();
    let mut fact = |label: &str, items: Vec<String>| {
        if !items.is_empty() {
            facts.push(format!("- {label}: {}\n", listed(items)));
        }
    };
    let provided: BTreeSet<String> = recipe.provides.iter().map(|provided| code(&provided.value)).collect();
    fact("Provides", provided.into_iter().collect());
    let defaults = recipe
        .variants
        .iter()
        .map(|(name, variant)| code(word(name, &variant.default)));
    fact(
        if recipe.is_external() { "Variants" } else { "Defaults" },
        defaults.collect(),
    );
    let exported = ["env", "cmake"]
        .into_iter()
        .filter_map(|kind| file["exports"][kind].as_object());
    let exported: BTreeSet<String> = exported.flat_map(|table| table.keys().map(code)).collect();
    fact("Sets", exported.into_iter().collect());
    if !recipe.is_external() {
        fact("In the mirrors", vec![listed(mirrored(name))]);
    }
    let compilers: BTreeSet<String> = builds
        .iter()
        .filter_map(|build| build.compiler.as_ref().map(code))
        .collect();
    fact("Built by", compilers.into_iter().collect());
    let detected = results.externals.get(name);
    if recipe.is_external() || detected.is_some() || !file["detect"].is_null() {
        fact(
            "Externals that the tests detected",
            vec![listed(detected.into_iter().flatten().cloned())],
        );
    }

    let description = recipe.description.as_deref().unwrap_or(name);
    let table = if recipe.is_external() {
        String::new()
    } else {
        table(recipe, &builds)
    };
    let note = note.map(|note| format!("\n{}\n", note.trim())).unwrap_or_default();
    format!("\n### {name}\n\n{description}.\n\n{}{table}{note}", facts.concat())
}

/// The tags that `scripts/make-mirrors` makes, or for a commit without one, the version of its source package.
fn mirrored(name: &str) -> Vec<String> {
    let rows = std::fs::read_to_string(in_repository(&format!("scripts/mirrors/{name}.rows"))).unwrap_or_default();
    let label = |row: &str| match row.split_whitespace().collect::<Vec<_>>()[..] {
        [_, "-", _, label, ..] | [_, label, ..] => Some(code(label)),
        _ => None,
    };
    rows.lines().filter_map(label).collect()
}

fn table(recipe: &Recipe, builds: &[&Build]) -> String {
    let shown = |build: &&Build| match &build.snapshot {
        Some(snapshot) => format!("`{}` as of {snapshot}", build.version),
        None => build.version.clone(),
    };
    let built: BTreeSet<String> = builds.iter().map(shown).collect();
    let releases = recipe
        .versions
        .iter()
        .filter(|version| !built.contains(*version))
        .cloned();
    let branches = recipe.branches.iter().map(|branch| format!("today's `{branch}`"));
    let others = listed(releases.chain(branches));
    let mut table = format!(
        "\n| | Built | Not built |\n|---|---|---|\n| Versions | {} | {others} |\n",
        listed(built)
    );
    if !recipe.variants.is_empty() {
        let words: Vec<&str> = builds.iter().flat_map(|build| build.variants.split(' ')).collect();
        let (built, others): (Vec<_>, Vec<_>) = recipe
            .variants
            .iter()
            .map(|(name, variant)| values(name, variant, &words))
            .unzip();
        let others = if builds.is_empty() {
            "all".to_owned()
        } else {
            listed(others.concat())
        };
        table += &format!("| Variants | {} | {others} |\n", listed(built.concat()));
    }
    table
}

/// The values of a variant that are among `words`, and the others.
fn values(name: &str, variant: &Variant, words: &[&str]) -> (Vec<String>, Vec<String>) {
    if variant.default.is_boolean() {
        let both = [true, false].map(|on| word(name, &on.into()));
        let (built, others): (Vec<_>, Vec<_>) = both.iter().partition(|word| words.contains(&word.as_str()));
        return (
            built.into_iter().map(code).collect(),
            others.into_iter().map(code).collect(),
        );
    }
    let start = format!("{name}=");
    let built: BTreeSet<&str> = words
        .iter()
        .filter_map(|word| word.strip_prefix(&start))
        .flat_map(|list| list.split(','))
        .collect();
    let joined = |values: Vec<&str>| {
        if values.is_empty() {
            Vec::new()
        } else {
            vec![format!("`{name}` ({})", values.join(", "))]
        }
    };
    let others = match &variant.values {
        Some(all) => joined(
            all.iter()
                .map(String::as_str)
                .filter(|value| !built.contains(value))
                .collect(),
        ),
        None => vec![format!("any {}`{name}`", if built.is_empty() { "" } else { "other " })],
    };
    (joined(built.into_iter().collect()), others)
}
