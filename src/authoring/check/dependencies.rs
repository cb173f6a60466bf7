//! Finds specs that name a package, a variant or a version that does not exist.

use std::sync::Arc;

use super::samples::takes_unlisted_versions;
use crate::{
    base::error::{Error, Result},
    recipe::{Catalog, Recipe},
    spec::Spec,
};

pub fn unknown(recipe: &Recipe, catalog: &Catalog) -> Vec<Error> {
    let mut findings = Vec::new();
    for rule in &recipe.rules {
        for spec in rule
            .depends
            .iter()
            .chain(&rule.build_depends)
            .chain(&rule.condition.dependencies)
        {
            match recipes_of(spec, catalog) {
                Ok(_) if spec.name == recipe.name => findings.push(
                    Error::usage(format!("{} cannot depend on itself", spec.name))
                        .at(&spec.span)
                        .help("remove this"),
                ),
                Ok(recipes) => findings.extend(unknown_parts(spec, &recipes)),
                Err(error) => findings.push(error),
            }
        }
    }
    findings
}

/// Returns the recipe that `spec` names, or the providers if it names a virtual. The list is never empty.
pub fn recipes_of(spec: &Spec, catalog: &Catalog) -> Result<Vec<Arc<Recipe>>> {
    let unreadable = |cause: Error| {
        Error::usage(format!("a recipe for `{}` cannot be read: {cause}", spec.name))
            .at(&spec.span)
            .help("a bare `stack recipe check` shows where")
    };
    if let Some(recipe) = catalog.find(&spec.name).map_err(unreadable)? {
        return Ok(vec![recipe]);
    }
    let providers = catalog.providers(&spec.name).map_err(unreadable)?;
    if providers.is_empty() {
        return Err(catalog.unknown(&spec.name).at(&spec.span));
    }
    Ok(providers)
}

/// Checks the variants and the version of `spec`. For a virtual, it is enough that one provider accepts each.
fn unknown_parts(spec: &Spec, recipes: &[Arc<Recipe>]) -> Vec<Error> {
    let mut findings = Vec::new();
    for (name, constraint) in &spec.constraint.variants {
        let affected = recipes
            .iter()
            .filter(|recipe| !constraint.propagate || recipe.variants.contains_key(name));
        let results: Vec<_> = affected
            .map(|recipe| recipe.variant(name, &constraint.span)?.interpret(constraint))
            .collect();
        if results.iter().all(Result::is_err)
            && let Some(Err(error)) = results.into_iter().next()
        {
            findings.push(error);
        }
    }
    let Some(range) = &spec.constraint.version else {
        return findings;
    };
    let recipe = &recipes[0];
    let can_fit = if recipe.name != spec.name {
        let mut rules = recipes.iter().flat_map(|provider| &provider.rules);
        rules.any(|rule| rule.provides_virtual(&spec.name, Some(range)))
    } else if let Some(source) = &recipe.source
        && !takes_unlisted_versions(recipe)
    {
        source.listed_versions().any(|version| range.contains(version))
    } else {
        true
    };
    if !can_fit {
        findings.push(
            Error::usage(format!("no version of {} fits `@{range}`", spec.name))
                .at(&spec.span)
                .help(format!("`stack info {}` shows what there is", spec.name)),
        );
    }
    findings
}
