//! Picks the fact that a refusal leads with.

use super::{Cause, Report};
use crate::{
    recipe::{Source, Value},
    resolve::{
        fact::{CycleStep, Fact, SpecPart},
        package_set::PackageId,
        requirement::{RequiredBy, RequirementId},
    },
    spec::{Constraint, Name, VariantConstraint, Version},
};

/// Versions that one line names.
const VERSIONS: usize = 6;

impl Report<'_> {
    pub(super) fn cause(&self) -> Cause {
        let kinds: [fn(&Self, &Fact) -> Option<Cause>; 8] = [
            Self::cyclic,
            Self::unmet,
            Self::opposite_values,
            Self::disjoint_versions,
            Self::conflicting,
            Self::absent_variant,
            Self::unneeded,
            Self::unprovided,
        ];
        let found = kinds.iter().find_map(|kind| {
            self.facts.iter().find_map(|fact| Some(Cause { told: Some(fact.clone()), ..kind(self, fact)? }))
        });
        found.unwrap_or_else(|| Cause { message: "these demands cannot all be met".to_owned(), ..Cause::default() })
    }

    /// The demands on the package `id`, made by its name or a virtual's.
    fn demands_on(&self, id: PackageId) -> impl Iterator<Item = (RequirementId, &Constraint)> + Clone {
        let requirements = self.encoding.requirements;
        let all = requirements.of[id]
            .iter()
            .chain(requirements.provided[id].iter().flat_map(|provided| &requirements.of[*provided]));
        all.filter_map(|requirement| Some((*requirement, self.demands.get(requirement)?)))
    }

    fn source(&self, id: PackageId) -> Option<&Source> {
        self.encoding.scope.entries[id].recipe.as_ref()?.source.as_ref()
    }

    fn cyclic(&self, fact: &Fact) -> Option<Cause> {
        let Fact::Cycle(number) = *fact else { return None };
        let requirements = self.cycles[number].iter().filter_map(|link| match link {
            CycleStep::Dependency(requirement) => Some(*requirement),
            CycleStep::Provider(..) => None,
        });
        let message = format!("the dependencies form a cycle: {}", self.cycle(number));
        Some(Cause { message, requirements: requirements.take(4).collect(), ..Cause::default() })
    }

    fn unmet(&self, fact: &Fact) -> Option<Cause> {
        let Fact::Unsatisfiable(requirement, _) = *fact else { return None };
        let id = self.encoding.requirements.all[requirement].target?;
        let name = self.name(id);
        let wanted = Constraint { variants: Default::default(), ..self.demands[&requirement].clone() };
        let mut cause = Cause { requirements: vec![requirement], ..Cause::default() };
        let Some(source) = self.source(id) else {
            cause.message = format!("no package provides {name}{wanted}");
            cause.notes.extend(self.encoding.scope.providers(id).map(|provider| self.offers(provider, id)));
            return Some(cause);
        };
        cause.message = format!("no version of {name} fits {wanted}");
        if self.encoding.input.replaced.contains_key(name) {
            let version = self.encoding.vars[id].candidates.list[0].choice.version()?;
            cause.notes.push(format!("its source is replaced, and counts as {version}"));
            cause.help = Some(format!(
                "say what it counts as, with `--source {name}=URL#REF=VERSION` or `version` in `[sources.{name}]`"
            ));
            return Some(cause);
        }
        let releases: Vec<&Version> = source.releases.iter().map(|release| &release.version).collect();
        let start = wanted.version.as_ref().and_then(|range| range.starts().next());
        let newer = start.map_or(releases.len(), |start| releases.partition_point(|release| *release > start));
        let first = newer.saturating_sub(VERSIONS / 2).min(releases.len().saturating_sub(VERSIONS));
        let near = releases.into_iter().skip(first).take(VERSIONS).chain(&source.branches);
        let tags = if source.tag_affixes().is_some() { "no tag of its repository fits, and " } else { "" };
        cause.notes.push(format!("{tags}the nearest listed versions are {}", list(near)));
        if self.encoding.requirements.all[requirement].is_requested() {
            cause.help = Some(format!("ask for one of those, or for any branch, tag or commit as `{name}@git.REF`"));
        }
        Some(cause)
    }

    fn opposite_values(&self, fact: &Fact) -> Option<Cause> {
        let (id, name) = match fact {
            Fact::Required(requirement, SpecPart::Variant(name)) => {
                (self.encoding.requirements.all[*requirement].target?, name)
            }
            Fact::Propagated(id, name, _) => (*id, name),
            _ => return None,
        };
        let variant = self.encoding.scope.entries[id].recipe.as_ref()?.variants.get(name)?;
        let direct = self
            .demands_on(id)
            .filter_map(|(requirement, constraint)| Some((requirement, constraint.variants.get(name)?)));
        let mut values = Vec::new();
        for (requirement, constraint) in direct.chain(self.spread_to(id, name)) {
            match variant.interpret(constraint) {
                Ok(Value::Many(_)) => {}
                Ok(value) => values.push((requirement, value)),
                Err(error) => {
                    let message = format!("{} cannot take {}: {error}", self.name(id), constraint.show(name));
                    return Some(Cause { message, requirements: vec![requirement], ..Cause::default() });
                }
            }
        }
        let (first, one) = values.first()?;
        let (second, other) = values.iter().find(|(_, other)| other != one)?;
        let message = format!("{} cannot be both {} and {}", self.name(id), one.show(name), other.show(name));
        Some(Cause { message, requirements: vec![*first, *second], ..Cause::default() })
    }

    /// The `++` demands that reach the variant `name` of `id`.
    fn spread_to<'s>(
        &'s self,
        id: PackageId,
        name: &'s Name,
    ) -> impl Iterator<Item = (RequirementId, &'s VariantConstraint)> {
        let spreads = self
            .facts
            .range(Fact::Propagated(id, name.clone(), 0)..=Fact::Propagated(id, name.clone(), RequirementId::MAX));
        spreads.filter_map(move |fact| {
            let Fact::Propagated(_, _, origin) = fact else { return None };
            let wanted = &self.encoding.requirements.all[*origin].spec.constraint.variants[name].wanted;
            let mut all = self
                .demands
                .iter()
                .filter_map(|(requirement, constraint)| Some((*requirement, constraint.variants.get(name)?)));
            all.find(|(_, constraint)| constraint.propagate && constraint.wanted == *wanted)
        })
    }

    fn disjoint_versions(&self, fact: &Fact) -> Option<Cause> {
        let Fact::Required(first, SpecPart::Version) = *fact else { return None };
        let id = self.encoding.requirements.all[first].target?;
        let source = self.source(id)?;
        let fitting =
            |requirement: RequirementId| self.encoding.fitting_versions(id, &self.demands[&requirement]).options;
        let others = self.encoding.requirements.of[id].iter().copied();
        let mut others =
            others.filter(|requirement| self.facts.contains(&Fact::Required(*requirement, SpecPart::Version)));
        let second = others.find(|second| fitting(first).and(&fitting(*second)).is_empty())?;
        let [one, other] = [first, second]
            .map(|requirement| Constraint { variants: Default::default(), ..self.demands[&requirement].clone() });
        let overlap = one.version.as_ref().zip(other.version.as_ref()).is_some_and(|(a, b)| a.overlaps(b));
        let listed = source.releases.iter().map(|release| &release.version).take(VERSIONS);
        Some(Cause {
            message: format!("no version of {} fits both {one} and {other}", self.name(id)),
            requirements: vec![first, second],
            notes: overlap.then(|| format!("its newest listed versions are {}", list(listed))).into_iter().collect(),
            ..Cause::default()
        })
    }

    fn conflicting(&self, fact: &Fact) -> Option<Cause> {
        let Fact::Conflict(id, _) = *fact else { return None };
        let mut cause = Cause { message: self.statement(fact)?, ..Cause::default() };
        cause.requirements.extend(self.demands_on(id).map(|(requirement, _)| requirement));
        if cause.requirements.is_empty() && self.chains.is_indirect(id) {
            cause.notes.push(format!("it is needed through {}", self.chains.to(id)));
        }
        Some(cause)
    }

    fn absent_variant(&self, fact: &Fact) -> Option<Cause> {
        let Fact::Conditional(id, name) = fact else { return None };
        let mut cause = Cause { message: self.statement(fact)?, ..Cause::default() };
        cause.requirements.extend(self.demands_on(*id).map(|(requirement, _)| requirement));
        let recipe = self.encoding.scope.entries[*id].recipe.as_ref()?;
        if let Some(range) = &recipe.variants[name].condition.own.version {
            let source = self.source(*id)?;
            let listed = source.releases.iter().map(|release| &release.version).chain(&source.branches);
            let having: Vec<&Version> = listed.filter(|version| range.contains(version)).collect();
            let more = if having.len() > VERSIONS { " and others" } else { "" };
            cause.notes.push(match having.as_slice() {
                [] => "no listed version has it".to_owned(),
                _ => format!("the versions that have it are {}{more}", list(having.into_iter().take(VERSIONS))),
            });
        }
        Some(cause)
    }

    fn unneeded(&self, fact: &Fact) -> Option<Cause> {
        let Fact::Reachable(requirement) = *fact else { return None };
        let (scope, requirements) = (self.encoding.scope, self.encoding.requirements);
        let id = requirements.all[requirement].target?;
        let name = self.name(id);
        let ways = requirements.of[id]
            .iter()
            .chain(requirements.provided[id].iter().flat_map(|provided| &requirements.of[*provided]));
        let ways = ways
            .map(|requirement| &requirements.all[*requirement])
            .filter(|requirement| matches!(requirement.by, RequiredBy::Rule(..)));
        let notes = ways.take(3).map(|way| format!("{} would need {}", way.by.show(scope), way.spec.name));
        let mut cause = Cause { message: format!("nothing depends on {name}"), ..Cause::default() };
        cause.requirements.push(requirement);
        cause.notes.extend(notes);
        for &provided in &requirements.provided[id] {
            let virtual_name = self.name(provided);
            let is_named = |other: &PackageId| *other != id && self.facts.iter().any(|fact| self.needs(fact, *other));
            if let Some(rival) = scope.providers(provided).find(is_named).map(|rival| self.name(rival)) {
                cause.message =
                    format!("{name} and {rival} both provide {virtual_name}, and a graph takes one provider");
                cause.notes.clear();
                cause.help = Some(format!("leave out `^{name}` or `^{rival}`"));
            } else if self.demands_on(provided).next().is_some() || self.facts.contains(&Fact::Provides(id, provided)) {
                cause.message = format!("{name} cannot be the provider of {virtual_name}");
                cause.requirements.extend(self.demands_on(provided).map(|(requirement, _)| requirement));
                cause.notes = vec![self.offers(id, provided)];
            }
        }
        if self.demands.keys().all(|other| *other == requirement) {
            cause.help.get_or_insert(format!("leave out `^{name}`, or drop the `^` to install it as well"));
        }
        Some(cause)
    }

    fn needs(&self, fact: &Fact, id: PackageId) -> bool {
        matches!(fact, Fact::Reachable(requirement) if self.encoding.requirements.all[*requirement].target == Some(id))
    }

    fn unprovided(&self, fact: &Fact) -> Option<Cause> {
        let (Fact::Required(requirement, _), scope) = (fact, self.encoding.scope) else { return None };
        let id =
            self.encoding.requirements.all[*requirement].target.filter(|id| scope.entries[*id].recipe.is_none())?;
        let mut requirements: Vec<RequirementId> = self.demands_on(id).map(|(requirement, _)| requirement).collect();
        if requirements.is_empty() {
            requirements.push(*requirement);
        }
        Some(Cause {
            message: format!("no provider of {} meets every demand", self.name(id)),
            requirements,
            notes: scope.providers(id).take(3).map(|provider| self.offers(provider, id)).collect(),
            ..Cause::default()
        })
    }
}

fn list<'a>(versions: impl Iterator<Item = &'a Version>) -> String {
    versions.map(Version::as_str).collect::<Vec<_>>().join(", ")
}
