//! Finds variants that no entry of `installs` checks. A build could ignore such a variant and still succeed.

use super::samples::{Sample, SampleQuery, Sampler};
use crate::{
    base::error::Error,
    recipe::{Rule, Variant, VariantValue},
    spec::Name,
};

pub fn missing(sampler: &Sampler<'_>) -> Vec<Error> {
    let recipe = sampler.recipe;
    // If a package can only be downloaded, it has a variant whenever it has the conda packages for that variant.
    let only_prebuilt = recipe
        .prebuilt
        .as_ref()
        .filter(|_| recipe.source.is_none() && recipe.detect.is_none());
    let variants = recipe
        .variants
        .values()
        .filter(|variant| variant.unprovable.is_none())
        .filter(|variant| !only_prebuilt.is_some_and(|prebuilt| prebuilt.has_packages_for(&variant.name)));
    variants
        .filter(|variant| !is_checked(sampler, variant))
        .map(unchecked_error)
        .collect()
}

/// Whether, in some version, an entry of `installs` checks the variant when all other variants keep their defaults.
/// A switch needs a check only for when it is on. A variant that no build can have needs none.
fn is_checked(sampler: &Sampler<'_>, variant: &Variant) -> bool {
    let mut values = sampler.values_of(variant);
    values.retain(|value| *value != VariantValue::Switch(false));
    let mut is_possible = false;
    for version in sampler.versions() {
        for value in &values {
            let query = SampleQuery {
                version: Some(version),
                ..SampleQuery::default()
            };
            let Some(sample) = sampler.find(&query.with_variant(&variant.name, Some(value.clone()))) else {
                continue;
            };
            if sampler
                .recipe
                .rules
                .iter()
                .any(|rule| checks_variant(sampler, rule, &sample, &variant.name))
            {
                return true;
            }
            is_possible = true;
        }
    }
    !is_possible
}

/// Whether the rule has an install check for `sample` that depends on the variant, by its condition or its text.
fn checks_variant(sampler: &Sampler<'_>, rule: &Rule, sample: &Sample, variant: &Name) -> bool {
    let checks = &rule.instructions.installs;
    if checks.is_empty() || !sample.meets(&rule.condition.own) {
        return false;
    }
    let written = format!("variants.{}", variant.identifier());
    let mut templates = checks
        .iter()
        .flat_map(|check| check.contains.iter().chain([&check.glob]));
    sampler.needed(&SampleQuery::of_rule(rule)).contains(variant)
        || templates.any(|template| template.names().iter().any(|name| *name == written))
}

fn unchecked_error(variant: &Variant) -> Error {
    let name = &variant.name;
    let table = match variant.default {
        VariantValue::Switch(_) => format!("if = \"+{name}\""),
        _ => format!("each = \"{name}\""),
    };
    Error::usage(format!(
        "no entry of `installs` checks the variant `{name}`, so a build that ignores it would pass"
    ))
    .at(&variant.span)
    .help(format!(
        "give a `[[when]]` with `{table}` an `installs` that names a file, or a text in one, that it adds"
    ))
    .help("if it leaves no trace in the prefix, say why in the variant: `unprovable = \"…\"`")
}
