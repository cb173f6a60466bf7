//! Finds the mistakes in a recipe that parsing does not find. It builds nothing and needs no network.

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
    /// Returns the mistakes in one recipe, in the order of its lines. Each has a help message.
    pub fn check(&self, name: &Name) -> Vec<Error> {
        let mut findings = match self.catalog.find(name) {
            Ok(Some(recipe)) => self.findings(&recipe),
            Ok(None) => vec![self.catalog.unknown(name)],
            Err(error) => vec![error],
        };
        let key = |error: &Error| (error.span.as_ref().map(|span| span.range.start), error.message.clone());
        findings.sort_by_key(key);
        findings.dedup_by_key(|error| key(error));
        let general_help = format!("correct this, then run `stack recipe check {name}` again");
        let with_help = |error: Error| {
            if error.helps.is_empty() {
                error.help(&general_help)
            } else {
                error
            }
        };
        findings.into_iter().map(with_help).collect()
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
