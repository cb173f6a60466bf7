//! When a recipe's rules apply, and which packages provide a virtual.

use super::{DeferredCheck, Encoding};
use crate::{
    base::error::Error,
    recipe::Rule,
    resolve::{fact::Fact, package_set::PackageId, requirement::RequiredBy, solver::Literal},
    spec::{Constraint, Spec, VersionReq},
};

impl Encoding<'_> {
    pub(super) fn declare_rules(&mut self, id: PackageId) {
        let entry = &self.scope.entries[id];
        for rule in entry.rules() {
            let depends = !(entry.external || rule.depends.is_empty() && rule.build_depends.is_empty());
            let shapes_graph = depends || !rule.provides.is_empty();
            let about_machine = !rule.condition.settings.is_empty() || self.tests_external_version(id, rule);
            if shapes_graph && about_machine {
                let fault = Error::usage("a condition on the version of an external cannot change the graph")
                    .at(&rule.span)
                    .help("the lock must be the same on every machine; let a variant decide this");
                self.deferred.push((Literal::any(self.vars[id].choice), DeferredCheck::Fault(fault)));
            }
            let var = (!about_machine && (shapes_graph || rule.conflict.is_some())).then(|| self.problem.choice(1));
            var.map(|var| self.attach(id, Literal::any(var)));
            self.vars[id].rules.push(var);
        }
    }

    fn tests_external_version(&self, id: PackageId, rule: &Rule) -> bool {
        let external = |id: PackageId| self.scope.entries[id].external;
        let of_external =
            |spec: &Spec| spec.constraint.version.is_some() && self.scope.id(&spec.name).is_some_and(external);
        external(id) && rule.condition.own.version.is_some() || rule.condition.dependencies.iter().any(of_external)
    }

    pub(super) fn encode_rules(&mut self, id: PackageId) {
        for (number, rule) in self.scope.entries[id].rules().iter().enumerate() {
            let Some(var) = self.vars[id].rules[number] else { continue };
            let mut tests = self.tests(id, &rule.condition.own);
            tests.extend(rule.each.iter().filter_map(|each| self.vars[id].variants[each].exists.clone()));
            for spec in &rule.condition.dependencies {
                tests.push(self.has_dependency(id, number, spec));
            }
            self.problem.define(var, &tests);
            self.problem.foresee(var, tests);
            if rule.conflict.is_some() {
                self.problem.require(var, 0, Literal::never().because(Fact::Conflict(id, number)));
            }
        }
    }

    pub(in crate::resolve) fn fitting_versions(&self, id: PackageId, constraint: &Constraint) -> Literal {
        let source = self.scope.entries[id].recipe.as_ref().and_then(|recipe| recipe.source.as_ref());
        let list = &self.vars[id].candidates.list;
        Literal {
            var: self.vars[id].choice,
            options: (0..list.len()).filter(|at| list[*at].fits(constraint, source)).collect(),
        }
    }

    /// Literals that all hold exactly when the package fits `condition`.
    pub(super) fn tests(&self, id: PackageId, condition: &Constraint) -> Vec<Literal> {
        let version = condition.version.iter().map(|_| self.fitting_versions(id, condition));
        version.chain(self.variant_tests(id, condition)).collect()
    }

    fn variant_tests(&self, id: PackageId, condition: &Constraint) -> impl Iterator<Item = Literal> {
        condition.variants.iter().flat_map(move |(name, test)| match self.vars[id].variants.get(name) {
            Some(variant) => variant.has(&test.wanted),
            None => vec![Literal::never()],
        })
    }

    /// Holds when a rule of `id` other than `asking` gives it a dependency that fits `spec`.
    fn has_dependency(&mut self, id: PackageId, asking: usize, spec: &Spec) -> Literal {
        let Some(tested) = self.scope.id(&spec.name) else { return Literal::never() };
        let mut ways = Vec::new();
        for &requirement in self.requirements.by[id]
            .iter()
            .filter(|requirement| self.requirements.all[**requirement].by != RequiredBy::Rule(id, asking))
        {
            let Some(target) = self.requirements.all[requirement].target else { continue };
            let edge = self.in_force(requirement);
            if target == tested {
                for fault in self.faults(tested, spec) {
                    self.deferred.push((edge.clone(), DeferredCheck::Fault(fault)));
                }
                if self.scope.entries[target].recipe.is_some() {
                    ways.push([vec![edge.clone()], self.tests(tested, &spec.constraint)].concat());
                }
            }
            for provider in self.scope.providers(target) {
                let mut way = vec![edge.clone(), self.provided_by(target, provider)];
                if provider == tested {
                    way.extend(self.tests(tested, &spec.constraint));
                } else if target == tested {
                    way.push(self.provides(provider, target, spec.constraint.version.as_ref()));
                    way.extend(self.variant_tests(provider, &spec.constraint));
                } else {
                    continue;
                }
                ways.push(way);
            }
        }
        let mut each = Vec::new();
        for way in ways {
            let holds = self.problem.all(&way);
            each.push(self.attach(id, holds));
        }
        let some = self.problem.some(&each);
        self.attach(id, some)
    }

    /// The rules by which `provider` gives some version in `range` of the virtual `id`.
    pub(super) fn providing_rules(
        &self,
        provider: PackageId,
        id: PackageId,
        range: Option<&VersionReq>,
    ) -> Vec<Literal> {
        let name = &self.scope.entries[id].name;
        let rules = self.scope.entries[provider].rules().iter().enumerate();
        let rules = rules.filter(|(_, rule)| rule.provides_virtual(name, range));
        // A rule that cannot be judged is a fault, which shows only if the provider is taken.
        let judged = |number: usize| self.vars[provider].rules[number].map(|var| Literal::is(var, 0));
        rules.map(|(number, _)| judged(number).unwrap_or_else(Literal::always)).collect()
    }

    pub(super) fn provides(&mut self, provider: PackageId, id: PackageId, range: Option<&VersionReq>) -> Literal {
        let rules = self.providing_rules(provider, id, range);
        if let [only] = rules.as_slice() {
            return only.clone();
        }
        let some = self.problem.some(&rules);
        self.attach(provider, some)
    }

    pub(super) fn encode_providers(&mut self, id: PackageId) {
        let choice = self.vars[id].choice;
        for (option, provider) in self.scope.providers(id).enumerate() {
            let provides = self.provides(provider, id, None);
            self.problem.require(choice, option, Literal::any(self.vars[provider].choice));
            self.problem.require(choice, option, provides.because(Fact::Provides(provider, id)));
            // A provider that is in the graph anyway beats a second one.
            for &requirement in &self.requirements.of[provider] {
                self.problem.favour(choice, option, self.in_force(requirement));
            }
            for &other in self.requirements.provided[provider].iter().filter(|other| **other != id) {
                self.problem.favour(choice, option, self.provided_by(other, provider));
            }
        }
    }
}
