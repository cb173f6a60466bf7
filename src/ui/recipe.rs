//! A recipe as text and as JSON.

use serde_json::{Value, json};

use super::table::table;
use crate::{
    recipe::{Recipe, Rule},
    spec::{Condition, Spec},
};

/// Each with its condition.
type Entries = Vec<(String, Option<String>)>;

fn condition(condition: &Condition) -> Option<String> {
    (!condition.is_empty()).then(|| condition.to_string())
}

/// What each rule adds under one heading, with the rule's condition.
fn entries(recipe: &Recipe, of: impl Fn(&Rule) -> Vec<String>) -> Entries {
    recipe.rules.iter().flat_map(|rule| of(rule).into_iter().map(|entry| (entry, condition(&rule.condition)))).collect()
}

fn sections(recipe: &Recipe) -> [(&'static str, &'static str, Entries); 4] {
    let specs = |specs: &[Spec]| specs.iter().map(ToString::to_string).collect();
    [
        ("depends", "Depends on", entries(recipe, |rule| specs(&rule.depends))),
        ("build_depends", "Depends on, to build", entries(recipe, |rule| specs(&rule.build_depends))),
        ("provides", "Provides", entries(recipe, |rule| specs(&rule.provides))),
        ("conflicts", "Conflicts", entries(recipe, |rule| rule.conflict.iter().cloned().collect())),
    ]
}

pub fn json(recipe: &Recipe) -> Value {
    let source = recipe.source.as_ref();
    let variants = recipe.variants.iter().map(|(name, variant)| {
        let fields = json!({ "default": variant.default, "values": variant.values, "description": variant.description, "if": condition(&variant.condition) });
        (name.to_string(), fields)
    });
    let mut value = json!({
        "name": recipe.name,
        "description": recipe.description,
        "license": recipe.license,
        "homepage": recipe.homepage,
        "file": recipe.origin,
        "git": source.and_then(|source| source.git.as_deref()).map(crate::base::url::redact),
        "versions": source.iter().flat_map(|source| &source.releases).map(|release| &release.version).collect::<Vec<_>>(),
        "branches": source.iter().flat_map(|source| &source.branches).collect::<Vec<_>>(),
        "variants": variants.collect::<serde_json::Map<_, _>>(),
    });
    for (key, _, entries) in sections(recipe) {
        value[key] = entries.into_iter().map(|(entry, condition)| json!({ "value": entry, "if": condition })).collect();
    }
    value
}

pub fn text(recipe: &Recipe) -> String {
    let value = json(recipe);
    let words = |key: &str| match &value[key] {
        Value::Array(items) => items.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(", "),
        other => other.as_str().unwrap_or_default().to_owned(),
    };
    let mut text = format!("{}  {}", recipe.name, words("description")).trim_end().to_owned() + "\n\n";
    let mut facts =
        ["homepage", "license", "file", "git", "versions", "branches"].map(|key| [key.to_owned(), words(key)]).to_vec();
    facts.extend(
        recipe
            .source
            .is_none()
            .then(|| ["external".to_owned(), "it is found on the machine, and never built".to_owned()]),
    );
    text += &table(facts.into_iter().filter(|[_, fact]| !fact.is_empty()));
    let when = |condition: Option<String>| condition.map(|condition| format!("if {condition}")).unwrap_or_default();
    if !recipe.variants.is_empty() {
        let rows = recipe.variants.iter().map(|(name, variant)| {
            let values = variant.values.as_ref().map(|values| format!(" ({})", values.join(", "))).unwrap_or_default();
            let description = variant.description.clone().unwrap_or_default() + &values;
            [format!("  {}", variant.default.show(name)), when(condition(&variant.condition)), description]
        });
        text += &format!("\nVariants, with their defaults\n{}", table(rows));
    }
    for (_, heading, entries) in sections(recipe).into_iter().filter(|(.., entries)| !entries.is_empty()) {
        text += &format!(
            "\n{heading}\n{}",
            table(entries.into_iter().map(|(entry, condition)| [format!("  {entry}"), when(condition)]))
        );
    }
    text
}
