//! The resolver's tests: scenarios that are kept as data, and random problems against an oracle.

mod model;
mod oracle;
mod properties;
mod scenarios;

use std::{cell::RefCell, collections::BTreeMap};

use super::TagSource;
use crate::{
    base::error::{Error, ErrorKind, Result},
    recipe::Recipe,
    spec::{Name, Version},
};

/// The tags of each reachable repository. It records whose tags the resolver asked for.
#[derive(Default)]
struct Repositories {
    tags: BTreeMap<Name, Vec<Version>>,
    asked: RefCell<Vec<Name>>,
}

impl TagSource for Repositories {
    fn tagged_versions(&self, recipe: &Recipe, _: &dyn Fn(&Version) -> bool) -> Result<Vec<Version>> {
        self.asked.borrow_mut().push(recipe.name.clone());
        let unreachable = || {
            Error::new(
                ErrorKind::Source,
                format!("the repository of {} is out of reach", recipe.name),
            )
        };
        self.tags.get(&recipe.name).cloned().ok_or_else(unreachable)
    }
}
