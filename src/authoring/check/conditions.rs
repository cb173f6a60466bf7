//! Finds conditions that can never be true.

use archspec::cpu::Microarchitecture;

use super::{
    dependencies::recipes_of,
    samples::{SampleQuery, Sampler},
};
use crate::{
    base::error::{Error, Result},
    recipe::{Catalog, Rule},
    spec::{BuildSetting, BuildSettings, Constraint, Spec},
    toolchain::Families,
};

const NEVER: &str = "this condition can never be true";

pub fn unsatisfiable(sampler: &Sampler<'_>, catalog: &Catalog, families: &Families) -> Vec<Error> {
    let mut findings = Vec::new();
    for variant in sampler.recipe.variants.values() {
        let what = format!("the variant `{}` can never exist", variant.name);
        let constraints = vec![&variant.condition.own];
        let query = SampleQuery {
            constraints,
            ignore_conflicts: true,
            ..SampleQuery::default()
        };
        if let Err(error) = reachable(sampler, &query, &what) {
            findings.push(error.at(&variant.span));
        }
    }
    for rule in &sampler.recipe.rules {
        if let Err(error) = check_rule(sampler, rule, catalog, families) {
            findings.push(error);
        }
    }
    findings
}

fn check_rule(sampler: &Sampler<'_>, rule: &Rule, catalog: &Catalog, families: &Families) -> Result<()> {
    own_part(sampler, rule).map_err(|error| error.at(&rule.span))?;
    for spec in &rule.condition.dependencies {
        dependency_part(sampler, rule, spec, catalog)?;
    }
    machine_part(&rule.condition.settings, families)
}

fn own_part(sampler: &Sampler<'_>, rule: &Rule) -> Result<()> {
    let query = SampleQuery::of_rule(rule);
    reachable(
        sampler,
        &SampleQuery {
            ignore_conflicts: true,
            ..query.clone()
        },
        NEVER,
    )?;
    if rule.conflict.is_some() || sampler.find(&query).is_some() {
        return Ok(());
    }
    let what = if rule.condition.is_empty() && rule.each.is_none() {
        "this recipe can never be built"
    } else {
        NEVER
    };
    let example = sampler.find(&SampleQuery {
        ignore_conflicts: true,
        ..query
    });
    let mut error = Error::usage(format!("{what}: a `conflict` refuses all that it matches"));
    for other in &sampler.recipe.rules {
        if let (Some(example), Some(reason)) = (&example, &other.conflict)
            && example.meets(&other.condition.own)
        {
            error = error.note(format!("`{}`: {reason}", other.condition));
        }
    }
    Err(error.help("narrow the conflict, or remove this table"))
}

/// Fails if no sample satisfies the query. The message starts with `what`.
fn reachable(sampler: &Sampler<'_>, query: &SampleQuery<'_>, what: &str) -> Result<()> {
    if sampler.find(query).is_some() {
        return Ok(());
    }
    let mut ranges = query
        .constraints
        .iter()
        .filter_map(|constraint| constraint.version.as_ref());
    if let Some(range) = ranges.find(|range| !sampler.versions().any(|version| range.contains(version))) {
        let listed: Vec<&str> = sampler.listed.iter().map(|version| version.as_str()).collect();
        return Err(
            Error::usage(format!("{what}: no version of {} fits `@{range}`", sampler.recipe.name))
                .note(format!("its versions are {}", listed.join(", ")))
                .help("correct the range, or add the version to `[source]`"),
        );
    }
    let variants = sampler
        .needed(query)
        .into_iter()
        .map(|name| &sampler.recipe.variants[name]);
    let notes = variants
        .filter(|variant| !variant.condition.is_empty())
        .map(|variant| format!("`{}` exists only with `{}`", variant.name, variant.condition));
    let error = Error::usage(format!("{what}: it tests a variant where that does not exist"));
    Err(notes
        .fold(error, Error::note)
        .help("change the condition, or the `if` of that variant"))
}

fn dependency_part(sampler: &Sampler<'_>, rule: &Rule, tested: &Spec, catalog: &Catalog) -> Result<()> {
    // `dependencies::unknown` already reports an unknown name.
    let Ok(meant) = recipes_of(tested, catalog) else {
        return Ok(());
    };
    let is_meant = |spec: &Spec| {
        let recipes = recipes_of(spec, catalog).unwrap_or_default();
        recipes
            .iter()
            .any(|recipe| meant.iter().any(|other| other.name == recipe.name))
    };
    let mut can_be_there = false;
    for other in &sampler.recipe.rules {
        for spec in other
            .depends
            .iter()
            .chain(&other.build_depends)
            .filter(|spec| is_meant(spec))
        {
            let is_certain =
                other.condition.is_empty() || other.condition.to_string() == rule.condition.own.to_string().trim();
            if is_certain && spec.name == tested.name && contradict(&spec.constraint, &tested.constraint) {
                return Err(
                    Error::usage(format!("{NEVER}: {} depends on `{spec}` here", sampler.recipe.name))
                        .at(&tested.span)
                        .help("correct one of the two, or remove this table"),
                );
            }
            let constraints = vec![&rule.condition.own, &other.condition.own];
            can_be_there |= sampler
                .find(&SampleQuery {
                    constraints,
                    ignore_conflicts: true,
                    ..SampleQuery::default()
                })
                .is_some();
        }
    }
    if can_be_there {
        return Ok(());
    }
    Err(Error::usage(format!(
        "{NEVER}: {} is no direct dependency of {} here",
        tested.name, sampler.recipe.name
    ))
    .at(&tested.span)
    .help("`^NAME` tests only what `depends` or `build-depends` name; add it there"))
}

fn contradict(a: &Constraint, b: &Constraint) -> bool {
    let switch = |constraint: &Constraint, name| constraint.variants.get(name)?.wanted.as_switch();
    a.version.iter().zip(&b.version).any(|(a, b)| !a.overlaps(b))
        || a.variants
            .keys()
            .any(|name| switch(a, name).zip(switch(b, name)).is_some_and(|(a, b)| a != b))
}

fn machine_part(settings: &BuildSettings, families: &Families) -> Result<()> {
    let known: Vec<&str> = families.hosts.iter().map(|family| family.name.as_str()).collect();
    if let Some(compiler) = settings
        .compiler
        .as_ref()
        .filter(|compiler| !known.contains(&compiler.family.as_str()))
    {
        return Err(Error::usage(format!(
            "{NEVER}: there is no host compiler named `{}`",
            compiler.family
        ))
        .at(&compiler.span)
        .suggest(compiler.family.as_str(), &known)
        .help(format!("the compilers are {}", known.join(", "))));
    }
    let Some((targets, span)) = settings.values.get(&BuildSetting::Target) else {
        return Ok(());
    };
    let known = Microarchitecture::known_targets();
    let Some(name) = targets.split(',').find(|name| !known.contains_key(*name)) else {
        return Ok(());
    };
    Err(Error::usage(format!("{NEVER}: there is no CPU named `{name}`"))
        .at(span)
        .suggest(name, known.keys())
        .help("write a name such as x86_64_v3 or neoverse_v1; `native` is given a name before it is tested"))
}
