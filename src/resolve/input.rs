//! All that the resolver is told.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    base::error::Result,
    recipe::Recipe,
    spec::{Name, Request, Spec, Version},
};

#[derive(Clone, Debug, Default)]
pub struct ResolverInput {
    pub request: Request,
    /// Packages that the user takes from the machine. One that provides a virtual is tried first.
    pub externals: BTreeSet<Name>,
    /// Packages whose source the user replaced, and what it counts as. None means the recipe's default for that.
    pub replaced: BTreeMap<Name, Option<Version>>,
    /// For each virtual, the providers to try first.
    pub provider_order: BTreeMap<Name, Vec<Name>>,
    /// Versions from a lock, kept wherever they still fit.
    pub locked_versions: BTreeMap<Name, Version>,
    /// Providers from a lock, kept wherever they still fit.
    pub locked_providers: BTreeMap<Name, Name>,
}

impl ResolverInput {
    /// The request's specs, in an order that does not depend on how they were typed.
    pub(super) fn specs(&self) -> Vec<&Spec> {
        let mut specs: Vec<&Spec> = self.request.specs().collect();
        specs.sort_by_cached_key(ToString::to_string);
        specs
    }
}

/// The resolver's one window on the outside.
pub trait Tags {
    /// The versions that a repository's tags stand for. It is asked only when `wanted` accepts no version that the recipe
    /// lists or the lock holds, and may answer from memory if `wanted` accepts one that it has seen.
    fn tagged_versions(&self, recipe: &Recipe, wanted: &dyn Fn(&Version) -> bool) -> Result<Vec<Version>>;
}
