//! Puts the facts of a failure into words: what clashes, who demands each side, and what to change.

mod cause;
mod chain;

use std::collections::{BTreeMap, BTreeSet};

use chain::DependencyChains;

use super::{
    encode::Encoding,
    fact::{CycleStep, Fact, SpecPart},
    package_set::PackageId,
    requirement::{RequiredBy, RequirementId},
};
use crate::{
    base::error::{Error, ErrorKind},
    spec::{Constraint, Name},
};

/// With the message and one help, that makes ten lines.
const NOTES: usize = 8;

struct Report<'a> {
    encoding: &'a Encoding<'a>,
    facts: BTreeSet<Fact>,
    cycles: &'a [Vec<CycleStep>],
    /// The parts of each spec that have a share in it, apart from the package's presence.
    demands: BTreeMap<RequirementId, Constraint>,
    chains: DependencyChains<'a>,
}

/// The heart of a failure.
#[derive(Default)]
struct Cause {
    message: String,
    /// The specs to show first.
    requirements: Vec<RequirementId>,
    notes: Vec<String>,
    help: Option<String>,
    /// The fact that the message states.
    told: Option<Fact>,
}

pub fn explain(encoding: &Encoding<'_>, facts: Vec<Fact>, cycles: &[Vec<CycleStep>]) -> Error {
    let facts: BTreeSet<Fact> = facts.into_iter().collect();
    let mut demands: BTreeMap<RequirementId, Constraint> = BTreeMap::new();
    for fact in &facts {
        if let Fact::Reachable(requirement) = fact {
            demands.entry(*requirement).or_default();
        }
        let (Fact::Required(requirement, part) | Fact::Unsatisfiable(requirement, part)) = fact else { continue };
        let whole = &encoding.requirements.all[*requirement].spec.constraint;
        match part {
            SpecPart::Presence => {}
            SpecPart::Version => {
                let constraint = demands.entry(*requirement).or_default();
                (constraint.version, constraint.git) = (whole.version.clone(), whole.git.clone());
            }
            SpecPart::Variant(name) => {
                demands.entry(*requirement).or_default().variants.insert(name.clone(), whole.variants[name].clone());
            }
        }
    }
    let failure = Report { encoding, chains: DependencyChains::new(encoding, &facts), facts, cycles, demands };
    failure.error(failure.cause())
}

impl Report<'_> {
    fn error(&self, cause: Cause) -> Error {
        let others = self.demands.keys().filter(|requirement| !cause.requirements.contains(requirement));
        let rules =
            self.facts.iter().filter(|fact| cause.told.as_ref() != Some(fact) || matches!(fact, Fact::Propagated(..)));
        let mut seen = BTreeSet::new();
        let mut notes: Vec<String> = (cause.requirements.iter().map(|requirement| self.who_demands(*requirement)))
            .chain(cause.notes.iter().cloned())
            .chain(rules.filter_map(|fact| self.statement(fact)))
            .chain(others.map(|requirement| self.who_demands(*requirement)))
            .filter(|note| seen.insert(note.clone()))
            .collect();
        if notes.len() > NOTES {
            let left_out = notes.drain(NOTES - 1..).count();
            notes.push(format!("and {left_out} more of this kind"));
        }
        let help = cause.help.clone().unwrap_or_else(|| self.what_to_change(&cause));
        notes.into_iter().fold(Error::new(ErrorKind::NoSolution, cause.message), Error::note).help(help)
    }

    fn name(&self, id: PackageId) -> &Name {
        &self.encoding.scope.entries[id].name
    }

    /// The spec, cut down to what matters here.
    fn spec(&self, requirement: RequirementId) -> String {
        let constraint = self.demands.get(&requirement).map(ToString::to_string).unwrap_or_default();
        let requirement = &self.encoding.requirements.all[requirement];
        format!(
            "{}{}{constraint}",
            if requirement.by == RequiredBy::Constraint { "^" } else { "" },
            requirement.spec.name
        )
    }

    fn who_demands(&self, requirement: RequirementId) -> String {
        match self.encoding.requirements.all[requirement].by {
            RequiredBy::Root | RequiredBy::Constraint => format!("the request asks for {}", self.spec(requirement)),
            by @ RequiredBy::Rule(id, _) => {
                format!("{} needs {}", self.chains.ending(id, by.show(self.encoding.scope)), self.spec(requirement))
            }
        }
    }

    /// A line for a fact that is no demand.
    fn statement(&self, fact: &Fact) -> Option<String> {
        let scope = self.encoding.scope;
        Some(match fact {
            Fact::Conflict(id, rule) => {
                let reason = scope.entries[*id].rules()[*rule].conflict.as_ref()?;
                let reason = reason.split_whitespace().collect::<Vec<_>>().join(" ");
                format!("`{}` cannot be built: {reason}", RequiredBy::Rule(*id, *rule).show(scope))
            }
            Fact::Conditional(id, name) => {
                let condition = &scope.entries[*id].recipe.as_ref()?.variants[name].condition;
                format!("{} has the variant `{name}` only with `{condition}`", self.name(*id))
            }
            Fact::NotEmpty(id, name) => format!("`{name}` of {} needs at least one value", self.name(*id)),
            Fact::Propagated(id, name, origin) => {
                let constraint = self.encoding.requirements.all[*origin].spec.constraint.variants[name].show(name);
                format!("{constraint} reaches {}", self.chains.to(*id))
            }
            Fact::Provides(provider, id) => self.offers(*provider, *id),
            Fact::Cycle(number) => format!("{} would be a cycle", self.cycle(*number)),
            Fact::Unsatisfiable(requirement, _) => format!("nothing fits {}", self.spec(*requirement)),
            Fact::Reachable(_) | Fact::Required(..) => return None,
        })
    }

    /// How `provider` provides the virtual `id`.
    fn offers(&self, provider: PackageId, id: PackageId) -> String {
        let scope = self.encoding.scope;
        let rules = scope.entries[provider].rules().iter().enumerate();
        let offers = rules.flat_map(|(number, rule)| {
            let given = rule.provides.iter().filter(|spec| spec.name == *self.name(id));
            given.map(move |spec| format!("{} provides {spec}", RequiredBy::Rule(provider, number).show(scope)))
        });
        offers.collect::<Vec<_>>().join("; ")
    }

    fn cycle(&self, number: usize) -> String {
        let names = self.cycles[number].iter().map(|link| self.name(link.from(self.encoding.requirements)).to_string());
        chain::join(names.clone().chain(names.take(1)).collect())
    }

    fn what_to_change(&self, cause: &Cause) -> String {
        let requirements = self.encoding.requirements;
        let mut seen = BTreeSet::new();
        let involved = || cause.requirements.iter().chain(self.demands.keys()).copied();
        let typed = involved().filter(|requirement| {
            requirements.all[*requirement].is_requested() && self.demands.contains_key(requirement)
        });
        let typed =
            typed.map(|requirement| format!("`{}`", self.spec(requirement))).filter(|spec| seen.insert(spec.clone()));
        let typed: Vec<String> = typed.take(3).collect();
        if !typed.is_empty() {
            return format!("change {} in the request", typed.join(" or "));
        }
        let roots = self.facts.iter().filter_map(|fact| match fact {
            Fact::Required(requirement, _) if requirements.all[*requirement].is_requested() => {
                Some(requirements.all[*requirement].spec.name.as_str())
            }
            _ => None,
        });
        let roots: Vec<&str> = roots.collect::<BTreeSet<_>>().into_iter().take(3).collect();
        if roots.len() > 1 {
            return format!("install {} apart, as two requests or in lanes of a project", roots.join(" and "));
        }
        let askers = involved().filter_map(|requirement| match requirements.all[requirement].by {
            RequiredBy::Rule(id, _) => Some(id),
            RequiredBy::Root | RequiredBy::Constraint => None,
        });
        let refusers = self.facts.iter().filter_map(|fact| match fact {
            Fact::Conflict(id, _) | Fact::Provides(id, _) => Some(*id),
            _ => None,
        });
        let recipes = askers.chain(refusers).map(|id| self.name(id).to_string());
        let recipes: Vec<String> = recipes.filter(|name| seen.insert(name.clone())).take(2).collect();
        format!("no other version or variant avoids this, so change the recipe of {}", recipes.join(" or "))
    }
}
