//! Variants that nothing proves.

use super::cases::{Case, Cases, Goal};
use crate::{
    base::error::Error,
    recipe::{Rule, Value, Variant},
    spec::Name,
};

pub fn missing(cases: &Cases<'_>) -> Vec<Error> {
    let variants = cases.recipe.variants.values().filter(|variant| variant.unprovable.is_none());
    variants.filter(|variant| !is_proven(cases, variant)).map(unproven).collect()
}

/// Whether asking for the variant, and for nothing more, brings a proof of it in some version. A switch needs one when
/// it is on. A variant that cannot be had needs none.
fn is_proven(cases: &Cases<'_>, variant: &Variant) -> bool {
    let mut values = cases.values_of(variant);
    values.retain(|value| *value != Value::Switch(false));
    let goals = cases.versions().flat_map(|version| {
        let goal = Goal { version: Some(version), ..Goal::default() };
        values.iter().map(move |value| goal.clone().with_variant(&variant.name, Some(value.clone())))
    });
    let mut builds = goals.filter_map(|goal| cases.find(&goal)).peekable();
    builds.peek().is_none()
        || builds.any(|case| cases.recipe.rules.iter().any(|rule| proves(cases, rule, &case, &variant.name)))
}

fn proves(cases: &Cases<'_>, rule: &Rule, case: &Case, variant: &Name) -> bool {
    let checks = &rule.instructions.installs;
    if checks.is_empty() || !case.meets(&rule.condition.own) {
        return false;
    }
    let written = format!("variants.{}", variant.identifier());
    let mut templates = checks.iter().flat_map(|check| check.contains.iter().chain([&check.glob]));
    cases.needed(&Goal::of_rule(rule)).contains(variant)
        || templates.any(|template| template.names().iter().any(|name| *name == written))
}

fn unproven(variant: &Variant) -> Error {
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
