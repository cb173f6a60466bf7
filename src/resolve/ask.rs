//! Every spec that the request or a recipe in scope may ask for.

use super::{
    ResolverInput,
    scope::{Id, Scope},
};
use crate::spec::Spec;

/// A place in [`Asks::all`].
pub type AskId = usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Asker {
    Root,
    /// A `^` of the request.
    Constraint,
    /// A package, and the number of its rule.
    Rule(Id, usize),
}

impl Asker {
    /// In the user's terms: `ucc +cuda`, or `the request`.
    pub fn show(self, scope: &Scope) -> String {
        let Self::Rule(id, rule) = self else { return "the request".to_owned() };
        let entry = &scope.entries[id];
        let condition = entry.rules()[rule].condition.to_string();
        let gap = if condition.is_empty() || condition.starts_with('@') { "" } else { " " };
        format!("{}{gap}{condition}", entry.name)
    }
}

pub struct Ask<'a> {
    pub by: Asker,
    pub spec: &'a Spec,
    /// None if it is not in scope.
    pub target: Option<Id>,
    pub build_only: bool,
}

impl Ask<'_> {
    pub fn is_requested(&self) -> bool {
        !matches!(self.by, Asker::Rule(..))
    }
}

pub struct Asks<'a> {
    /// The request's first.
    pub all: Vec<Ask<'a>>,
    /// For each entry, what is asked of it.
    pub of: Vec<Vec<AskId>>,
    /// For each entry, what it asks.
    pub by: Vec<Vec<AskId>>,
    /// For each entry, the virtuals that it may provide.
    pub provided: Vec<Vec<Id>>,
}

impl<'a> Asks<'a> {
    pub fn new(input: &'a ResolverInput, scope: &'a Scope) -> Self {
        let none = vec![Vec::new(); scope.entries.len()];
        let mut asks = Self { all: Vec::new(), of: none.clone(), by: none.clone(), provided: none };
        for spec in input.specs() {
            let root = input.request.roots.iter().any(|root| root.name == spec.name);
            asks.add(if root { Asker::Root } else { Asker::Constraint }, spec, false, scope);
        }
        for (id, entry) in scope.entries.iter().enumerate() {
            for (rule, spec, build_only) in entry.dependencies() {
                asks.by[id].push(asks.all.len());
                asks.add(Asker::Rule(id, rule), spec, build_only, scope);
            }
            scope.providers(id).for_each(|provider| asks.provided[provider].push(id));
        }
        asks
    }

    fn add(&mut self, by: Asker, spec: &'a Spec, build_only: bool, scope: &Scope) {
        let target = scope.id(&spec.name);
        if let Some(target) = target {
            self.of[target].push(self.all.len());
        }
        self.all.push(Ask { by, spec, target, build_only });
    }

    pub fn requested(&self) -> impl Iterator<Item = &Ask<'a>> {
        self.all.iter().take_while(|ask| ask.is_requested())
    }
}
