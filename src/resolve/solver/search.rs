//! Runs PubGrub on a [`Problem`].

use std::{cell::RefCell, cmp::Reverse, collections::HashSet, convert::Infallible, sync::Arc};

use petgraph::{graph::DiGraph, visit::DfsPostOrder};
use pubgrub::{Dependencies, DependencyProvider, DerivationTree, External, PackageResolutionStatistics, PubGrubError};

use super::{Problem, ROOT, Requirement, Set, Solution, Turn, Var};

/// The last choice that a variable waits for, and how many steps it is from it.
type Rank = (Var, usize);

impl<F: Clone> Problem<F> {
    /// The solution with the best options for the earliest choices, or the facts that together leave none.
    pub fn solve(&self) -> Result<Solution, Vec<F>> {
        let trail = Trail { order: Vec::new(), values: Solution(vec![None; self.variables.len()]) };
        let search = Search { problem: self, ranks: self.ranks(), trail: RefCell::new(trail) };
        match pubgrub::resolve(&search, ROOT, 0_usize) {
            Ok(chosen) => Ok(Solution((0..self.variables.len()).map(|var| chosen.get(&var).copied()).collect())),
            Err(PubGrubError::NoSolution(proof)) => Err(self.facts(proof)),
        }
    }

    fn ranks(&self) -> Vec<Rank> {
        let mut waits = DiGraph::<(), (), usize>::default();
        let nodes: Vec<_> = self.variables.iter().map(|_| waits.add_node(())).collect();
        for (var, variable) in self.variables.iter().enumerate() {
            if let Turn::After(others) = &variable.turn {
                waits.extend_with_edges(others.iter().map(|other| (var, *other)));
            }
        }
        let mut ranks = vec![(0, 0); nodes.len()];
        let mut walk = DfsPostOrder::empty(&waits);
        for start in nodes {
            walk.move_to(start);
            while let Some(node) = walk.next(&waits) {
                ranks[node.index()] = match &self.variables[node.index()].turn {
                    Turn::Choice => (node.index(), 0),
                    Turn::After(others) => {
                        others.iter().map(|other| (ranks[*other].0, ranks[*other].1 + 1)).max().unwrap_or_default()
                    }
                    Turn::Last => (Var::MAX, 0),
                };
            }
        }
        ranks
    }

    /// Cut down to options that exist, so that PubGrub never looks for one that does not.
    fn options_of(&self, requirement: &Requirement<F>) -> Set {
        requirement.literal.options.below(self.variables[requirement.literal.var].options.len()).collect()
    }

    /// Takes the proof apart step by step, since dropping a long one whole would overflow the stack.
    fn facts(&self, proof: DerivationTree<Var, Set, String>) -> Vec<F> {
        let (mut facts, mut seen, mut steps) = (Vec::new(), HashSet::new(), vec![Arc::new(proof)]);
        while let Some(step) = steps.pop() {
            match &*step {
                DerivationTree::Derived(derived) if derived.shared_id.is_none_or(|id| seen.insert(id)) => {
                    steps.extend([Arc::clone(&derived.cause1), Arc::clone(&derived.cause2)]);
                }
                DerivationTree::External(External::FromDependencyOf(var, chosen, other, allowed)) => {
                    let options = &self.variables[*var].options;
                    let used = (chosen.below(options.len()).flat_map(|option| &options[option]))
                        .filter(|required| required.literal.var == *other && self.options_of(required) == *allowed);
                    facts.extend(used.filter_map(|required| required.fact.clone()));
                }
                _ => {}
            }
        }
        facts
    }
}

/// The decisions in force, which PubGrub does not show.
struct Trail {
    order: Vec<Var>,
    values: Solution,
}

impl Trail {
    /// If `var` was decided, PubGrub has gone back on that and on all that came after.
    fn reopen(&mut self, var: Var) {
        while self.values.0[var].is_some() {
            let last = self.order.pop().expect("a decided variable is on the trail");
            self.values.0[last] = None;
        }
    }
}

struct Search<'a, F> {
    problem: &'a Problem<F>,
    ranks: Vec<Rank>,
    trail: RefCell<Trail>,
}

impl<F: Clone> DependencyProvider for Search<'_, F> {
    type P = Var;
    type V = usize;
    type VS = Set;
    type Priority = (bool, Reverse<(Rank, Var)>);
    type M = String;
    type Err = Infallible;

    fn prioritize(&self, var: &Var, left: &Set, _: &PackageResolutionStatistics) -> Self::Priority {
        self.trail.borrow_mut().reopen(*var);
        let forced = left.below(self.problem.variables[*var].options.len()).nth(1).is_none();
        (forced, Reverse((self.ranks[*var], *var)))
    }

    /// Passes over options that the decisions so far rule out, since each would cost a backtrack.
    fn choose_version(&self, var: &Var, left: &Set) -> Result<Option<usize>, Infallible> {
        let variable = &self.problem.variables[*var];
        let mut trail = self.trail.borrow_mut();
        trail.reopen(*var);
        let values = &trail.values;
        let cost = |option: &usize| {
            let literals = || variable.options[*option].iter().map(|required| &required.literal);
            let ruled_out = literals().any(|literal| values.option(literal.var).is_some() && !values.holds(literal));
            let open = literals().filter(|literal| values.option(literal.var).is_none()).count();
            (ruled_out, if ruled_out || matches!(variable.turn, Turn::Choice) { 0 } else { open })
        };
        let favourites =
            variable.favourites.iter().filter(|(when, option)| values.holds(when) && left.contains(*option));
        let chosen = favourites.map(|(_, option)| *option).chain(left.below(variable.options.len())).min_by_key(cost);
        trail.values.0[*var] = chosen;
        trail.order.extend(chosen.map(|_| *var));
        Ok(chosen)
    }

    fn get_dependencies(&self, var: &Var, option: &usize) -> Result<Dependencies<Var, Set, String>, Infallible> {
        let required = self.problem.variables[*var].options[*option].iter();
        Ok(Dependencies::Available(required.map(|each| (each.literal.var, self.problem.options_of(each))).collect()))
    }
}
