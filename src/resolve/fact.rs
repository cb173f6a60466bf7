//! What a failure is made of. `refusal` puts it into words.

use super::{
    ask::{AskId, Asker, Asks},
    scope::Id,
};
use crate::spec::Name;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fact {
    /// A part of a spec is demanded.
    Asked(AskId, Part),
    /// A part of a spec is demanded, and nothing can meet it, whatever else is chosen.
    Unmet(AskId, Part),
    /// A `++` reaches this package's variant. It was first seen in that spec.
    Spread(Id, Name, AskId),
    /// A package's rule with a `conflict`.
    Conflict(Id, usize),
    /// A package's variant exists only under its condition.
    Conditional(Id, Name),
    /// A package's many-valued variant needs a value.
    NotEmpty(Id, Name),
    /// Only some rules of a package provide the virtual: the package, and the virtual.
    Provides(Id, Id),
    /// Something must depend on a `^` of the request.
    Needed(AskId),
    /// One of the cycles found so far.
    Cycle(usize),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    Presence,
    Version,
    Variant(Name),
}

/// One step of a cycle.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Link {
    Dependency(AskId),
    /// A virtual, and its provider.
    Provider(Id, Id),
}

impl Link {
    /// The package or the virtual where the step starts.
    pub fn from(self, asks: &Asks<'_>) -> Id {
        match self {
            Self::Provider(id, _) => id,
            Self::Dependency(ask) => match asks.all[ask].by {
                Asker::Rule(id, _) => id,
                Asker::Root | Asker::Constraint => unreachable!("nothing leads to the request, so it is in no cycle"),
            },
        }
    }
}
