//! Lists every spec of the request and every dependency of the loaded recipes, whether its condition is true or not.

use std::ops::Index;

use super::{
    ResolverInput,
    id::{IdVec, define_id},
    package_set::{PackageId, PackageSet},
};
use crate::spec::Spec;

define_id! {
    /// Identifies a requirement in [`Requirements`].
    RequirementId
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RequiredBy {
    /// A package that the request names.
    Root,
    /// A `^` spec of the request. It constrains a package, but does not add it to the graph.
    Constraint,
    /// A package, and the index of the rule that lists the dependency.
    Rule(PackageId, usize),
}

impl RequiredBy {
    /// Describes it for the user: `ucc +cuda`, or `the request`.
    pub fn describe(self, packages: &PackageSet) -> String {
        let Self::Rule(id, rule) = self else {
            return super::BY_THE_REQUEST.to_owned();
        };
        let package = &packages[id];
        let condition = package.rules()[rule].condition.to_string();
        let gap = if condition.is_empty() || condition.starts_with('@') {
            ""
        } else {
            " "
        };
        format!("{}{gap}{condition}", package.name)
    }
}

pub struct Requirement<'a> {
    pub required_by: RequiredBy,
    pub spec: &'a Spec,
    /// The package or virtual that the spec names. It is `None` if this attempt has not loaded it.
    pub target: Option<PackageId>,
    pub build_only: bool,
}

impl Requirement<'_> {
    /// Whether the user wrote this requirement, and not a recipe.
    pub fn is_requested(&self) -> bool {
        !matches!(self.required_by, RequiredBy::Rule(..))
    }
}

pub struct Requirements<'a> {
    /// The request's requirements come first.
    all: IdVec<RequirementId, Requirement<'a>>,
    by_target: IdVec<PackageId, Vec<RequirementId>>,
    by_dependent: IdVec<PackageId, Vec<RequirementId>>,
}

impl<'a> Requirements<'a> {
    pub fn new(input: &'a ResolverInput, packages: &'a PackageSet) -> Self {
        let empty_lists = || packages.ids().map(|_| Vec::new()).collect();
        let mut requirements = Self {
            all: IdVec::default(),
            by_target: empty_lists(),
            by_dependent: empty_lists(),
        };
        for spec in input.specs() {
            let is_root = input.request.roots.iter().any(|root| root.name == spec.name);
            let required_by = if is_root {
                RequiredBy::Root
            } else {
                RequiredBy::Constraint
            };
            requirements.add(Requirement {
                required_by,
                spec,
                target: packages.id(&spec.name),
                build_only: false,
            });
        }
        for (id, package) in packages.iter() {
            for dependency in package.dependencies() {
                requirements.add(Requirement {
                    required_by: RequiredBy::Rule(id, dependency.rule),
                    spec: dependency.spec,
                    target: packages.id(&dependency.spec.name),
                    build_only: dependency.build_only,
                });
            }
        }
        requirements
    }

    fn add(&mut self, requirement: Requirement<'a>) {
        let (target, required_by) = (requirement.target, requirement.required_by);
        let id = self.all.push(requirement);
        if let Some(target) = target {
            self.by_target[target].push(id);
        }
        if let RequiredBy::Rule(dependent, _) = required_by {
            self.by_dependent[dependent].push(id);
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (RequirementId, &Requirement<'a>)> {
        self.all.iter()
    }

    /// The requirements that the user wrote.
    pub fn requested(&self) -> impl Iterator<Item = &Requirement<'a>> {
        self.all.values().take_while(|requirement| requirement.is_requested())
    }

    /// The requirements that name `target`.
    pub fn on(&self, target: PackageId) -> &[RequirementId] {
        &self.by_target[target]
    }

    /// The requirements that name `target`, and then those that name a virtual that it may provide.
    pub fn on_package_or_virtuals(&self, target: PackageId, packages: &PackageSet) -> Vec<RequirementId> {
        let mut found = self.on(target).to_vec();
        for &virtual_id in packages.virtuals_of(target) {
            found.extend(self.on(virtual_id));
        }
        found
    }

    /// The requirements that the rules of `dependent` list.
    pub fn dependencies_of(&self, dependent: PackageId) -> &[RequirementId] {
        &self.by_dependent[dependent]
    }
}

impl<'a> Index<RequirementId> for Requirements<'a> {
    type Output = Requirement<'a>;

    fn index(&self, id: RequirementId) -> &Requirement<'a> {
        &self.all[id]
    }
}
