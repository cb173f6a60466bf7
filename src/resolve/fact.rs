//! What a failure is made of. `refusal` puts it into words.

use super::{
    package_set::PackageId,
    requirement::{RequiredBy, RequirementId, Requirements},
};
use crate::spec::Name;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fact {
    /// A part of a spec is demanded.
    Required(RequirementId, SpecPart),
    /// A part of a spec is demanded, and nothing can meet it, whatever else is chosen.
    Unsatisfiable(RequirementId, SpecPart),
    /// A `++` reaches this package's variant. It was first seen in that spec.
    Propagated(PackageId, Name, RequirementId),
    /// A package's rule with a `conflict`.
    Conflict(PackageId, usize),
    /// A package's variant exists only under its condition.
    Conditional(PackageId, Name),
    /// A package's many-valued variant needs a value.
    NotEmpty(PackageId, Name),
    /// Only some rules of a package provide the virtual: the package, and the virtual.
    Provides(PackageId, PackageId),
    /// Something must depend on a `^` of the request.
    Reachable(RequirementId),
    /// One of the cycles found so far.
    Cycle(usize),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SpecPart {
    Presence,
    Version,
    Variant(Name),
}

/// One step of a cycle.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CycleStep {
    Dependency(RequirementId),
    /// A virtual, and its provider.
    Provider(PackageId, PackageId),
}

impl CycleStep {
    /// The package or the virtual where the step starts.
    pub fn from(self, requirements: &Requirements<'_>) -> PackageId {
        match self {
            Self::Provider(id, _) => id,
            Self::Dependency(requirement) => match requirements.all[requirement].by {
                RequiredBy::Rule(id, _) => id,
                RequiredBy::Root | RequiredBy::Constraint => {
                    unreachable!("nothing leads to the request, so it is in no cycle")
                }
            },
        }
    }
}
