//! What a spec in the request or in `depends` requires of its package, and with `++` of all below it.

use super::{DeferredCheck, Encoding};
use crate::{
    base::error::Error,
    recipe::Value,
    resolve::{
        fact::{Fact, SpecPart},
        package_set::PackageId,
        requirement::{RequiredBy, RequirementId},
        solver::{Consequences, DecisionOrder, Literal},
    },
    spec::{Name, Spec, VariantConstraint},
};

impl<'a> Encoding<'a> {
    pub(super) fn encode_ask(&mut self, requirement: RequirementId) {
        let in_force = self.in_force(requirement);
        if in_force.options.is_empty() {
            return;
        }
        let Some(id) = self.requirements.all[requirement].target else {
            return self.deferred.push((in_force, DeferredCheck::Missing(requirement)));
        };
        let constraint = &self.requirements.all[requirement].spec.constraint;
        let mut required =
            vec![Literal::any(self.vars[id].choice).because(Fact::Required(requirement, SpecPart::Presence))];
        match self.faults(id, self.requirements.all[requirement].spec).into_iter().next() {
            Some(fault) => self.deferred.push((in_force.clone(), DeferredCheck::Fault(fault))),
            None if self.scope.entries[id].recipe.is_none() => required.extend(self.of_virtual(requirement, id)),
            None => {
                required.extend(self.of_version(requirement, id));
                required.extend(self.of_variants(requirement, id, &in_force));
            }
        }
        for (name, variant) in constraint.variants.iter().filter(|(_, variant)| variant.propagate) {
            required.push(
                self.spread(requirement, id, name, variant)
                    .because(Fact::Required(requirement, SpecPart::Variant(name.clone()))),
            );
        }
        if self.requirements.all[requirement].by == RequiredBy::Constraint {
            required.push(self.reached(id).because(Fact::Reachable(requirement)));
        }
        required.into_iter().for_each(|each| self.problem.require(in_force.var, 0, each));
    }

    /// What is wrong with `spec` as it is written. One provider that understands it is enough for a virtual.
    pub(in crate::resolve) fn faults(&self, id: PackageId, spec: &Spec) -> Vec<Error> {
        let constraint = &spec.constraint;
        let entry = &self.scope.entries[id];
        let mut faults = Vec::new();
        if constraint.git.is_some() && (entry.external || entry.recipe.is_none()) {
            let kind = if entry.external { "taken from this machine" } else { "a virtual" };
            let fault = Error::usage(format!("`{}` is {kind}, so it has no git ref", entry.name));
            faults.push(fault.at(&spec.span).help("leave out `@git.…`"));
        }
        let packages = || self.scope.providers(id).chain(entry.recipe.as_ref().map(|_| id));
        for (name, variant) in &constraint.variants {
            let each: Option<Vec<Error>> = packages().map(|id| self.fault(id, name, variant)).collect();
            faults.extend(each.into_iter().flatten().next());
        }
        faults
    }

    fn fault(&self, id: PackageId, name: &Name, constraint: &VariantConstraint) -> Option<Error> {
        let recipe = self.scope.entries[id].recipe.as_ref()?;
        if constraint.propagate && !recipe.variants.contains_key(name) {
            return None;
        }
        recipe.variant(name, &constraint.span).and_then(|variant| variant.interpret(constraint)).err()
    }

    fn of_version(&mut self, requirement: RequirementId, id: PackageId) -> Consequences<Fact> {
        let constraint = &self.requirements.all[requirement].spec.constraint;
        if constraint.version.is_none() && constraint.git.is_none() || self.scope.entries[id].external {
            return Vec::new();
        }
        if self.vars[id].candidates.unlisted.contains(&requirement) {
            self.deferred.push((self.in_force(requirement), DeferredCheck::Unlisted(requirement)));
            return Vec::new();
        }
        let fitting = self.fitting_versions(id, constraint);
        let fact = if fitting.options.is_empty() { Fact::Unsatisfiable } else { Fact::Required };
        vec![fitting.because(fact(requirement, SpecPart::Version))]
    }

    /// `when` holds if the demands are in force on this package.
    fn of_variants(&mut self, requirement: RequirementId, id: PackageId, when: &Literal) -> Consequences<Fact> {
        let mut required = Vec::new();
        for (name, constraint) in &self.requirements.all[requirement].spec.constraint.variants {
            let fact = Fact::Required(requirement, SpecPart::Variant(name.clone()));
            if self.fault(id, name, constraint).is_some() {
                required.push(Literal::never().because(fact));
            } else if let Some(vars) = self.vars[id].variants.get(name) {
                let recipe = self.scope.entries[id].recipe.as_ref();
                let value = recipe.and_then(|recipe| recipe.variants[name].interpret(constraint).ok());
                let literals = match value {
                    Some(Value::Switch(false)) => self.where_it_exists(id, name, constraint),
                    _ => vars.has(&constraint.wanted),
                };
                required.extend(literals.into_iter().map(|literal| literal.because(fact.clone())));
                if self.requirements.all[requirement].is_requested() {
                    self.replace_default(id, name, when);
                }
            }
        }
        required
    }

    /// Requires the value, without requiring that the variant exists.
    fn where_it_exists(&mut self, id: PackageId, name: &Name, constraint: &VariantConstraint) -> Vec<Literal> {
        let vars = &self.vars[id].variants[name];
        let has = vars.has(&constraint.wanted);
        match vars.exists.clone() {
            Some(exists) => vec![self.problem.implies(&exists, has.into_iter().map(Into::into).collect())],
            None => has,
        }
    }

    fn of_virtual(&mut self, requirement: RequirementId, id: PackageId) -> Consequences<Fact> {
        let constraint = &self.requirements.all[requirement].spec.constraint;
        if constraint.is_empty() {
            return Vec::new();
        }
        let range = constraint.version.as_ref();
        if self.scope.providers(id).all(|provider| self.providing_rules(provider, id, range).is_empty()) {
            return vec![Literal::never().because(Fact::Unsatisfiable(requirement, SpecPart::Version))];
        }
        let mut options = Vec::new();
        for provider in self.scope.providers(id) {
            let chosen = self.provided_by(id, provider);
            let mut required = self.of_variants(requirement, provider, &chosen);
            if range.is_some() {
                let provides = self.provides(provider, id, range);
                required.push(provides.because(Fact::Required(requirement, SpecPart::Version)));
            }
            required.push(chosen.into());
            options.push(required);
        }
        let var = self.problem.add(DecisionOrder::After(vec![self.vars[id].choice]), options);
        vec![Literal::any(var).because(Fact::Required(requirement, SpecPart::Presence))]
    }

    /// Requires `demand` of `top` and of all below it, wherever the variant exists.
    fn spread(
        &mut self,
        origin: RequirementId,
        top: PackageId,
        name: &'a Name,
        constraint: &'a VariantConstraint,
    ) -> Literal {
        let requested = self.requirements.all[origin].is_requested();
        let mut queue = Vec::new();
        let at = |this: &mut Self, queue: &mut Vec<_>, id: PackageId| {
            Literal::any(*this.spreads.entry((id, name, &constraint.wanted, requested)).or_insert_with(|| {
                let var = this.problem.choice(1);
                queue.push((id, var));
                var
            }))
        };
        let literal = at(self, &mut queue, top);
        while let Some((id, var)) = queue.pop() {
            if self.vars[id].variants.contains_key(name) {
                for literal in self.where_it_exists(id, name, constraint) {
                    self.problem.require(var, 0, literal.because(Fact::Propagated(id, name.clone(), origin)));
                }
                if requested {
                    self.replace_default(id, name, &Literal::any(var));
                }
            }
            for &requirement in &self.requirements.by[id] {
                let Some(target) = self.requirements.all[requirement].target else { continue };
                let below = at(self, &mut queue, target).because(Fact::Required(requirement, SpecPart::Presence));
                let passed = self.problem.implies(&self.in_force(requirement), vec![below]);
                self.problem.require(var, 0, passed);
            }
            for provider in self.scope.providers(id) {
                let below = at(self, &mut queue, provider);
                let passed = self.problem.implies(&self.provided_by(id, provider), vec![below.into()]);
                self.problem.require(var, 0, passed);
            }
        }
        literal
    }
}
