//! Variants that nothing proves.

use super::samples::{Sample, SampleQuery, Sampler};
use crate::{
    base::error::Error,
    recipe::{Rule, Value, Variant},
    spec::Name,
};

pub fn missing(sampler: &Sampler<'_>) -> Vec<Error> {
    let variants = sampler.recipe.variants.values().filter(|variant| variant.unprovable.is_none());
    variants.filter(|variant| !is_checked(sampler, variant)).map(unchecked_error).collect()
}

/// Whether asking for the variant, and for nothing more, brings a proof of it in some version. A switch needs one when
/// it is on. A variant that cannot be had needs none.
fn is_checked(sampler: &Sampler<'_>, variant: &Variant) -> bool {
    let mut values = sampler.values_of(variant);
    values.retain(|value| *value != Value::Switch(false));
    let queries = sampler.versions().flat_map(|version| {
        let query = SampleQuery { version: Some(version), ..SampleQuery::default() };
        values.iter().map(move |value| query.clone().with_variant(&variant.name, Some(value.clone())))
    });
    let mut builds = queries.filter_map(|query| sampler.find(&query)).peekable();
    builds.peek().is_none()
        || builds
            .any(|sample| sampler.recipe.rules.iter().any(|rule| checks_variant(sampler, rule, &sample, &variant.name)))
}

fn checks_variant(sampler: &Sampler<'_>, rule: &Rule, sample: &Sample, variant: &Name) -> bool {
    let checks = &rule.instructions.installs;
    if checks.is_empty() || !sample.meets(&rule.condition.own) {
        return false;
    }
    let written = format!("variants.{}", variant.identifier());
    let mut templates = checks.iter().flat_map(|check| check.contains.iter().chain([&check.glob]));
    sampler.needed(&SampleQuery::of_rule(rule)).contains(variant)
        || templates.any(|template| template.names().iter().any(|name| *name == written))
}

fn unchecked_error(variant: &Variant) -> Error {
    let name = &variant.name;
    let table = match variant.default {
        Value::Switch(_) => format!("if = \"+{name}\""),
        _ => format!("each = \"{name}\""),
    };
    Error::usage(format!("nothing proves the variant `{name}`, so a build that drops it would pass"))
        .at(&variant.span)
        .help(format!(
            "give a `[[when]]` with `{table}` an `installs` that names a file, or a text in one, that it adds"
        ))
        .help("if it leaves no trace in the prefix, say why in the variant: `unprovable = \"…\"`")
}
