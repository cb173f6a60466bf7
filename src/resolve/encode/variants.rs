//! The variables of variants: their values, best first, and where they exist.

use std::collections::BTreeSet;

use super::Encoding;
use crate::{
    recipe::{Value, Variant},
    resolve::{
        fact::Fact,
        package_set::PackageId,
        solver::{Assignment, Literal, Var},
    },
    spec::{Name, VariantConstraint, VariantRequest},
};

pub struct VariantVars {
    /// None if it always does.
    pub(super) exists: Option<Literal>,
    shape: VariantEncoding,
}

enum VariantEncoding {
    /// The value of each option. None stands for "does not exist", or for an external's "not demanded".
    One(Var, Vec<Option<Value>>),
    /// Each word, and the literal that it is in.
    Many(Vec<(String, Literal)>),
}

impl VariantVars {
    /// Literals that all hold exactly when the variant exists and has the value.
    pub(super) fn has(&self, wanted: &VariantRequest) -> Vec<Literal> {
        match (&self.shape, wanted) {
            (VariantEncoding::One(var, values), _) => {
                let fits = |option: &usize| values[*option].as_ref().is_some_and(|value| value.satisfies(wanted));
                vec![Literal { var: *var, options: (0..values.len()).filter(fits).collect() }]
            }
            (VariantEncoding::Many(_), VariantRequest::Switch(_)) => vec![Literal::never()],
            (VariantEncoding::Many(members), VariantRequest::Words(words)) => {
                let member = |word: &String| members.iter().find(|(own, _)| own.eq_ignore_ascii_case(word));
                words.iter().map(|word| member(word).map_or_else(Literal::never, |(_, is_in)| is_in.clone())).collect()
            }
        }
    }

    pub(super) fn members(&self) -> Vec<Literal> {
        match &self.shape {
            VariantEncoding::One(..) => Vec::new(),
            VariantEncoding::Many(members) => members.iter().map(|(_, is_in)| is_in.clone()).collect(),
        }
    }

    pub fn value(&self, solution: &Assignment, external: bool) -> Option<Value> {
        match &self.shape {
            VariantEncoding::One(var, values) => values[solution.option(*var)?].clone(),
            VariantEncoding::Many(members) => {
                let chosen = members.iter().filter(|(_, is_in)| solution.holds(is_in));
                let words: BTreeSet<String> = chosen.map(|(word, _)| word.clone()).collect();
                let exists = self.exists.as_ref().is_none_or(|exists| solution.holds(exists));
                (exists && !(external && words.is_empty())).then_some(Value::Many(words))
            }
        }
    }
}

impl<'a> Encoding<'a> {
    /// A variant comes after those that its condition tests. Recipes have no cycle among them.
    pub(super) fn declare_variants(&mut self, id: PackageId) {
        for variant in self.scope.entries[id].recipe.iter().flat_map(|recipe| recipe.variants_in_order()) {
            let vars = self.declare_variant(id, variant);
            self.vars[id].variants.insert(variant.name.clone(), vars);
        }
    }

    fn declare_variant(&mut self, id: PackageId, variant: &Variant) -> VariantVars {
        let external = self.scope.entries[id].external;
        let exists = (!external && !variant.condition.is_empty()).then(|| {
            let tests = self.tests(id, &variant.condition.own);
            let exists = self.problem.all(&tests);
            self.attach(id, exists)
        });
        let conditional = |literal: Literal| literal.because(Fact::Conditional(id, variant.name.clone()));
        let default = self.default_of(variant);
        let words = self.words(id, variant, &default);
        let Value::Many(defaults) = &default else {
            let mut values: Vec<Option<Value>> = match default {
                Value::Switch(on) => vec![Some(Value::Switch(on)), Some(Value::Switch(!on))],
                _ => words.into_iter().map(|word| Some(Value::One(word))).collect(),
            };
            if external || exists.is_some() {
                values.insert(0, None);
            }
            let var = self.problem.choice(values.len());
            self.attach(id, Literal::any(var));
            if let Some(exists) = &exists {
                self.problem.require(var, 0, exists.not());
                (1..values.len()).for_each(|option| self.problem.require(var, option, conditional(exists.clone())));
            }
            return VariantVars { exists, shape: VariantEncoding::One(var, values) };
        };
        // If one word must be taken, it is the one decided last, so that should be the first listed.
        let (usual, others): (Vec<_>, Vec<_>) =
            words.into_iter().partition(|word| !external && defaults.contains(word));
        let mut members = Vec::new();
        for (word, option) in
            (usual.into_iter().map(|word| (word, 0))).chain(others.into_iter().rev().map(|word| (word, 1)))
        {
            let var = self.problem.choice(2);
            exists.iter().for_each(|exists| self.problem.require(var, option, conditional(exists.clone())));
            members.push((word, self.attach(id, Literal::is(var, option))));
        }
        let vars = VariantVars { exists, shape: VariantEncoding::Many(members) };
        if !external && !variant.default.words().is_empty() {
            let filled = self.problem.some(&vars.members());
            self.attach(id, filled.clone());
            let filled = vec![filled.because(Fact::NotEmpty(id, variant.name.clone()))];
            let rule = self.problem.implies(&vars.exists.clone().unwrap_or_else(Literal::always), filled);
            self.attach(id, rule);
        }
        vars
    }

    /// Where `when` holds, only the words that are demanded are wanted, and no longer the default's.
    pub(super) fn replace_default(&mut self, id: PackageId, name: &Name, when: &Literal) {
        for is_in in self.vars[id].variants[name].members() {
            self.problem.favour(is_in.var, usize::from(is_in.options.contains(0)), when.clone());
        }
    }

    /// The recipe's default, or the inherited one. Requests that disagree on a single value pass on neither.
    fn default_of(&self, variant: &Variant) -> Value {
        let given = self.requirements.requested().take_while(|_| variant.inherit);
        let given = given
            .filter_map(|requirement| variant.interpret(requirement.spec.constraint.variants.get(&variant.name)?).ok());
        let mut given: BTreeSet<Value> = given.collect();
        match (given.len(), &variant.default) {
            (2.., Value::Many(_)) => Value::Many(given.iter().flat_map(Value::words).map(str::to_owned).collect()),
            (1, _) => given.pop_first().unwrap_or_else(|| variant.default.clone()),
            _ => variant.default.clone(),
        }
    }

    /// The default's words first. Without `values`, the others are those that something may demand.
    fn words(&self, id: PackageId, variant: &Variant, default: &Value) -> Vec<String> {
        let requirements = [id]
            .into_iter()
            .chain(self.requirements.provided[id].iter().copied())
            .flat_map(|id| &self.requirements.of[id]);
        let direct = requirements
            .filter_map(|requirement| self.requirements.all[*requirement].spec.constraint.variants.get(&variant.name));
        let demands: Vec<&VariantConstraint> =
            direct.chain(self.propagated.get(&variant.name).into_iter().flatten().copied()).collect();
        let demanded: BTreeSet<Value> =
            demands.into_iter().filter_map(|constraint| variant.interpret(constraint).ok()).collect();
        let listed = variant.values.iter().flatten().map(String::as_str);
        let all = [default, &variant.default].into_iter().flat_map(Value::words).chain(listed);
        let mut seen = BTreeSet::new();
        let all = all.chain(demanded.iter().flat_map(Value::words));
        all.filter(|word| seen.insert(word.to_ascii_lowercase())).map(str::to_owned).collect()
    }
}
