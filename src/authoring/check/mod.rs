//! Finds the faults of a recipe that loading it does not, with no build and no network.

mod conditions;
mod dependencies;
mod install_checks;
mod samples;
mod templates;

use samples::Sampler;

use crate::{
    base::error::Error,
    recipe::{Catalog, Recipe},
    spec::Name,
    toolchain::Families,
};

pub struct Checker<'a> {
    pub catalog: &'a Catalog,
    pub families: &'a Families,
}

impl Checker<'_> {
    /// The findings of one recipe, in the order of its lines. Each has a next step.
    pub fn check(&self, name: &Name) -> Vec<Error> {
        let mut findings = match self.catalog.find(name) {
            Ok(Some(recipe)) => self.findings(&recipe),
            Ok(None) => vec![self.catalog.unknown(name)],
            Err(error) => vec![error],
        };
        let key = |error: &Error| (error.span.as_ref().map(|span| span.range.start), error.message.clone());
        findings.sort_by_key(key);
        findings.dedup_by_key(|error| key(error));
        let with_next_step = |error: Error| match error.helps.is_empty() {
            true => error.help(format!("correct this, then run `stack recipe check {name}` again")),
            false => error,
        };
        findings.into_iter().map(with_next_step).collect()
    }

    fn findings(&self, recipe: &Recipe) -> Vec<Error> {
        let sampler = Sampler::new(recipe);
        [
            dependencies::unknown(recipe, self.catalog),
            conditions::unsatisfiable(&sampler, self.catalog, self.families),
            templates::broken(&sampler, self.catalog),
            install_checks::missing(&sampler),
        ]
        .concat()
    }
}
