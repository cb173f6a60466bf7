//! Every spec that the request or a recipe in scope may ask for.

use super::{
    ResolverInput,
    package_set::{PackageId, PackageSet},
};
use crate::spec::Spec;

/// A place in [`Requirements::all`].
pub type RequirementId = usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RequiredBy {
    Root,
    /// A `^` of the request.
    Constraint,
    /// A package, and the number of its rule.
    Rule(PackageId, usize),
}

impl RequiredBy {
    /// In the user's terms: `ucc +cuda`, or `the request`.
    pub fn show(self, scope: &PackageSet) -> String {
        let Self::Rule(id, rule) = self else { return "the request".to_owned() };
        let entry = &scope.entries[id];
        let condition = entry.rules()[rule].condition.to_string();
        let gap = if condition.is_empty() || condition.starts_with('@') { "" } else { " " };
        format!("{}{gap}{condition}", entry.name)
    }
}

pub struct Requirement<'a> {
    pub by: RequiredBy,
    pub spec: &'a Spec,
    /// None if it is not in scope.
    pub target: Option<PackageId>,
    pub build_only: bool,
}

impl Requirement<'_> {
    pub fn is_requested(&self) -> bool {
        !matches!(self.by, RequiredBy::Rule(..))
    }
}

pub struct Requirements<'a> {
    /// The request's first.
    pub all: Vec<Requirement<'a>>,
    /// For each entry, what is asked of it.
    pub of: Vec<Vec<RequirementId>>,
    /// For each entry, what it asks.
    pub by: Vec<Vec<RequirementId>>,
    /// For each entry, the virtuals that it may provide.
    pub provided: Vec<Vec<PackageId>>,
}

impl<'a> Requirements<'a> {
    pub fn new(input: &'a ResolverInput, scope: &'a PackageSet) -> Self {
        let none = vec![Vec::new(); scope.entries.len()];
        let mut requirements = Self { all: Vec::new(), of: none.clone(), by: none.clone(), provided: none };
        for spec in input.specs() {
            let root = input.request.roots.iter().any(|root| root.name == spec.name);
            requirements.add(if root { RequiredBy::Root } else { RequiredBy::Constraint }, spec, false, scope);
        }
        for (id, entry) in scope.entries.iter().enumerate() {
            for (rule, spec, build_only) in entry.dependencies() {
                requirements.by[id].push(requirements.all.len());
                requirements.add(RequiredBy::Rule(id, rule), spec, build_only, scope);
            }
            scope.providers(id).for_each(|provider| requirements.provided[provider].push(id));
        }
        requirements
    }

    fn add(&mut self, by: RequiredBy, spec: &'a Spec, build_only: bool, scope: &PackageSet) {
        let target = scope.id(&spec.name);
        if let Some(target) = target {
            self.of[target].push(self.all.len());
        }
        self.all.push(Requirement { by, spec, target, build_only });
    }

    pub fn requested(&self) -> impl Iterator<Item = &Requirement<'a>> {
        self.all.iter().take_while(|requirement| requirement.is_requested())
    }
}
