//! Runs PubGrub on a [`Problem`].

use std::{cell::RefCell, cmp::Reverse, collections::HashSet, convert::Infallible, sync::Arc};

use petgraph::{graph::DiGraph, visit::DfsPostOrder};
use pubgrub::{Dependencies, DependencyProvider, DerivationTree, External, PackageResolutionStatistics, PubGrubError};

use super::{Assignment, Consequence, Consequences, DecisionOrder, Literal, OptionSet, Problem, ROOT, Var};

/// The last choice that a variable waits for, and how many steps it is from it.
type Rank = (Var, usize);

impl<F: Clone> Problem<F> {
    /// The solution with the best options for the earliest choices, or the facts that together leave none.
    pub fn solve(&self) -> Result<Assignment, Vec<F>> {
        let trail = Trail { order: Vec::new(), values: Assignment(vec![None; self.variables.len()]) };
        let search = SolverAdapter {
            problem: self,
            ranks: self.ranks(),
            possible: self.possible_options(),
            trail: RefCell::new(trail),
        };
        match pubgrub::resolve(&search, ROOT, 0_usize) {
            Ok(chosen) => Ok(Assignment((0..self.variables.len()).map(|var| chosen.get(&var).copied()).collect())),
            Err(PubGrubError::NoSolution(check)) => Err(search.facts(check)),
        }
    }

    fn ranks(&self) -> Vec<Rank> {
        let mut waits = DiGraph::<(), (), usize>::default();
        let nodes: Vec<_> = self.variables.iter().map(|_| waits.add_node(())).collect();
        for (var, variable) in self.variables.iter().enumerate() {
            if let DecisionOrder::After(others) = &variable.turn {
                waits.extend_with_edges(others.iter().map(|other| (var, *other)));
            }
        }
        let mut ranks = vec![(0, 0); nodes.len()];
        let mut walk = DfsPostOrder::empty(&waits);
        for start in nodes {
            walk.move_to(start);
            while let Some(node) = walk.next(&waits) {
                ranks[node.index()] = match &self.variables[node.index()].turn {
                    DecisionOrder::Choice => (node.index(), 0),
                    DecisionOrder::After(others) => {
                        others.iter().map(|other| (ranks[*other].0, ranks[*other].1 + 1)).max().unwrap_or_default()
                    }
                    DecisionOrder::Last => (Var::MAX, 0),
                };
            }
        }
        ranks
    }

    /// Leaves out options that can never be taken for a reason that nobody needs to hear.
    fn possible_options(&self) -> Vec<OptionSet> {
        let idle = |required: &Consequence<F>| {
            let count = self.variables[required.literal.var].options.len();
            required.fact.is_none() && required.literal.options.below(count).next().is_none()
        };
        let possible =
            |options: &[Consequences<F>]| (0..options.len()).filter(|at| !options[*at].iter().any(idle)).collect();
        self.variables.iter().map(|variable| possible(&variable.options)).collect()
    }
}

/// The decisions in force, which PubGrub does not show.
struct Trail {
    order: Vec<Var>,
    values: Assignment,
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

struct SolverAdapter<'a, F> {
    problem: &'a Problem<F>,
    ranks: Vec<Rank>,
    possible: Vec<OptionSet>,
    trail: RefCell<Trail>,
}

impl<F: Clone> SolverAdapter<'_, F> {
    /// Cut down to options that are possible, so that PubGrub never looks for another.
    fn options_of(&self, consequence: &Consequence<F>) -> OptionSet {
        consequence.literal.options.and(&self.possible[consequence.literal.var])
    }

    /// Takes the proof apart step by step, since dropping a long one whole would overflow the stack.
    fn facts(&self, check: DerivationTree<Var, OptionSet, String>) -> Vec<F> {
        let (mut facts, mut seen, mut steps) = (Vec::new(), HashSet::new(), vec![Arc::new(check)]);
        while let Some(step) = steps.pop() {
            match &*step {
                DerivationTree::Derived(derived) if derived.shared_id.is_none_or(|id| seen.insert(id)) => {
                    steps.extend([Arc::clone(&derived.cause1), Arc::clone(&derived.cause2)]);
                }
                DerivationTree::External(External::FromDependencyOf(var, chosen, other, allowed)) => {
                    let options = &self.problem.variables[*var].options;
                    let used = (chosen.below(options.len()).flat_map(|option| &options[option]))
                        .filter(|required| required.literal.var == *other && self.options_of(required) == *allowed);
                    facts.extend(used.filter_map(|required| required.fact.clone()));
                }
                _ => {}
            }
        }
        facts
    }

    /// Whether the decisions so far leave no solution with this option.
    fn is_ruled_out(&self, var: Var, option: usize, values: &Assignment) -> bool {
        let value = |other: Var| if other == var { Some(option) } else { values.option(other) };
        let holds = |literal: &Literal| value(literal.var).map(|value| literal.options.contains(value));
        let broken = |all: &Consequences<F>| all.iter().any(|required| holds(&required.literal) == Some(false));
        let variable = &self.problem.variables[var];
        broken(&variable.options[option])
            || variable.watchers.iter().any(|(watcher, tests)| {
                tests.iter().all(|test| holds(test) == Some(true))
                    && broken(&self.problem.variables[*watcher].options[0])
            })
    }
}

impl<F: Clone> DependencyProvider for SolverAdapter<'_, F> {
    type P = Var;
    type V = usize;
    type VS = OptionSet;
    type Priority = (bool, Reverse<(Rank, Var)>);
    type M = String;
    type Err = Infallible;

    fn prioritize(&self, var: &Var, left: &OptionSet, _: &PackageResolutionStatistics) -> Self::Priority {
        self.trail.borrow_mut().reopen(*var);
        let forced = left.below(self.problem.variables[*var].options.len()).nth(1).is_none();
        (forced, Reverse((self.ranks[*var], *var)))
    }

    /// Passes over options that the decisions so far rule out, since each would cost a backtrack.
    fn choose_version(&self, var: &Var, left: &OptionSet) -> Result<Option<usize>, Infallible> {
        let variable = &self.problem.variables[*var];
        let mut trail = self.trail.borrow_mut();
        trail.reopen(*var);
        let values = &trail.values;
        let cost = |option: &usize| {
            let ruled_out = self.is_ruled_out(*var, *option, values);
            let open = variable.options[*option].iter().filter(|each| values.option(each.literal.var).is_none());
            (ruled_out, if ruled_out || matches!(variable.turn, DecisionOrder::Choice) { 0 } else { open.count() })
        };
        let favourites =
            variable.favourites.iter().filter(|(when, option)| values.holds(when) && left.contains(*option));
        let chosen = favourites.map(|(_, option)| *option).chain(left.below(variable.options.len())).min_by_key(cost);
        trail.values.0[*var] = chosen;
        trail.order.extend(chosen.map(|_| *var));
        Ok(chosen)
    }

    fn get_dependencies(&self, var: &Var, option: &usize) -> Result<Dependencies<Var, OptionSet, String>, Infallible> {
        let required = self.problem.variables[*var].options[*option].iter();
        Ok(Dependencies::Available(required.map(|each| (each.literal.var, self.options_of(each))).collect()))
    }
}
