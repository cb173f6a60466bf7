//! The resolver's answer: one version and one set of variants for each package. It holds nothing of the machine.

use std::{collections::BTreeMap, sync::Arc};

use crate::{
    recipe::{Recipe, Variants},
    spec::{Name, Version, VersionReq},
};

#[derive(Clone, Debug, Default)]
pub struct Graph {
    /// Dependencies first, and otherwise by name.
    pub nodes: Vec<Node>,
    /// The packages that were asked for, by name. A virtual is replaced by its provider.
    pub roots: Vec<Name>,
    /// The provider of each virtual that the graph uses.
    pub providers: BTreeMap<Name, Name>,
}

#[derive(Clone, Debug)]
pub struct Node {
    pub recipe: Arc<Recipe>,
    pub choice: Choice,
    /// Every variant that exists here. An external has only those that were demanded of it.
    pub variants: Variants,
    /// Direct dependencies, by name. An external has none.
    pub edges: Vec<Edge>,
}

#[derive(Clone, Debug)]
pub enum Choice {
    /// A release, listed or found among the tags; a listed branch; or what another source counts as.
    Version(Version),
    /// `@git.REF`, and the version that it counts as.
    Ref { reference: String, version: Version },
    /// An installation that exists. Its version is checked once it is found.
    External(Vec<VersionConstraint>),
}

impl Choice {
    /// None for an external.
    pub fn version(&self) -> Option<&Version> {
        match self {
            Self::Version(version) | Self::Ref { version, .. } => Some(version),
            Self::External(_) => None,
        }
    }
}

#[derive(Clone, Debug)]
pub struct VersionConstraint {
    pub versions: VersionReq,
    /// Who asks, in the user's terms: `ucc +cuda`, or `the request`.
    pub by: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Edge {
    /// A package; never a virtual.
    pub name: Name,
    pub build_only: bool,
}

impl Node {
    pub fn name(&self) -> &Name {
        &self.recipe.name
    }

    /// None for an external.
    pub fn version(&self) -> Option<&Version> {
        self.choice.version()
    }
}
