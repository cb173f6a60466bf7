//! States a question as a [`Problem`].
//!
//! | Variable                       | Options                                                        |
//! |--------------------------------|----------------------------------------------------------------|
//! | a package, a virtual           | its versions, its providers                                    |
//! | a variant, each of many values | its values and "does not exist"; in and out                    |
//! | a rule                         | all tests hold, with the consequences; or the first that fails |
//!
//! Only the first two kinds are choices. They are made dependents first, and all else follows from them.

mod reachability;
mod requirements;
mod rules;
mod variants;

use std::collections::{BTreeMap, HashMap};

pub use variants::VariantVars;

use super::{
    ResolverInput,
    fact::{CycleStep, Fact},
    package_set::{PackageId, PackageSet},
    requirement::{RequiredBy, RequirementId, Requirements},
    solver::{Literal, Problem, ROOT, Var},
    versions::{Candidates, TaggedVersions},
};
use crate::{
    base::error::Error,
    spec::{Name, VariantConstraint, VariantRequest},
};

/// The variables of a package or a virtual.
pub struct PackageVars {
    /// The version, or the provider.
    pub choice: Var,
    /// Has one option, which requires the package's other variables.
    body: Var,
    pub candidates: Candidates,
    pub variants: BTreeMap<Name, VariantVars>,
    /// For each rule that can change the graph, a variable whose first option means that it applies.
    rules: Vec<Option<Var>>,
}

/// Something that was put off, and must be seen to if a solution meets its literal.
pub enum DeferredCheck {
    /// The package is not in scope.
    Missing(RequirementId),
    /// The version must be looked up in the tags.
    Unlisted(RequirementId),
    Fault(Error),
}

pub struct Encoding<'a> {
    pub input: &'a ResolverInput,
    pub scope: &'a PackageSet,
    pub requirements: &'a Requirements<'a>,
    pub problem: Problem<Fact>,
    pub vars: Vec<PackageVars>,
    pub deferred: Vec<(Literal, DeferredCheck)>,
    /// Each `++` demand, by variant.
    propagated: HashMap<&'a Name, Vec<&'a VariantConstraint>>,
    /// A `++` demand at an entry, and whether it is the request's.
    spreads: HashMap<(PackageId, &'a Name, &'a VariantRequest, bool), Var>,
    reached: HashMap<PackageId, Var>,
}

impl<'a> Encoding<'a> {
    pub fn new(
        input: &'a ResolverInput,
        scope: &'a PackageSet,
        requirements: &'a Requirements<'a>,
        tagged: &TaggedVersions,
        cycles: &[Vec<CycleStep>],
    ) -> Self {
        let mut propagated: HashMap<_, Vec<&VariantConstraint>> = HashMap::new();
        for (name, constraint) in requirements.all.iter().flat_map(|requirement| &requirement.spec.constraint.variants)
        {
            let known =
                propagated.get(name).is_some_and(|all| all.iter().any(|known| known.wanted == constraint.wanted));
            if constraint.propagate && !known {
                propagated.entry(name).or_default().push(constraint);
            }
        }
        let mut this = Self {
            input,
            scope,
            requirements,
            problem: Problem::new(),
            vars: Vec::new(),
            deferred: Vec::new(),
            propagated,
            spreads: HashMap::new(),
            reached: HashMap::new(),
        };
        let ids = 0..scope.entries.len();
        ids.clone().for_each(|id| this.declare(id, tagged));
        for id in ids {
            this.encode_rules(id);
            this.encode_providers(id);
            this.encode_naming(id);
        }
        (0..requirements.all.len()).for_each(|requirement| this.encode_ask(requirement));
        cycles.iter().enumerate().for_each(|(number, cycle)| this.forbid_cycle(number, cycle));
        this
    }

    fn declare(&mut self, id: PackageId, tagged: &TaggedVersions) {
        let entry = &self.scope.entries[id];
        let candidates = match entry.recipe {
            Some(_) => Candidates::new(id, entry, self.requirements, self.input, tagged),
            None => Candidates::default(),
        };
        let options = candidates.list.len() + entry.providers.len();
        let (choice, body) = (self.problem.choice(options), self.problem.choice(1));
        (0..options).for_each(|option| self.problem.require(choice, option, Literal::any(body)));
        self.vars.push(PackageVars { choice, body, candidates, variants: BTreeMap::new(), rules: Vec::new() });
        self.declare_variants(id);
        self.declare_rules(id);
    }

    /// Makes `literal`'s variable get a value whenever the package `id` is in the graph.
    fn attach(&mut self, id: PackageId, literal: Literal) -> Literal {
        self.problem.require(self.vars[id].body, 0, Literal::any(literal.var));
        literal
    }

    fn applies(&self, id: PackageId, rule: usize) -> Literal {
        self.vars[id].rules[rule].map_or_else(Literal::never, |var| Literal::is(var, 0))
    }

    pub fn in_force(&self, requirement: RequirementId) -> Literal {
        match self.requirements.all[requirement].by {
            RequiredBy::Root | RequiredBy::Constraint => Literal::is(ROOT, 0),
            RequiredBy::Rule(id, rule) => self.applies(id, rule),
        }
    }

    /// Holds when `provider` is the one that `id` gets.
    fn provided_by(&self, id: PackageId, provider: PackageId) -> Literal {
        Literal {
            var: self.vars[id].choice,
            options: self.scope.providers(id).position(|each| each == provider).into_iter().collect(),
        }
    }
}
