//! Requirements on the graph's shape: something leads to a `^`, something names a branch, and no cycle comes back.

use super::Encoding;
use crate::resolve::{
    fact::{CycleStep, Fact},
    package_set::PackageId,
    requirement::{RequiredBy, RequirementId},
    solver::{Consequences, DecisionOrder, Literal, Var},
};

impl Encoding<'_> {
    /// Requires a chain of dependencies from a root to `id`.
    pub(super) fn reached(&mut self, id: PackageId) -> Literal {
        let mut queue = Vec::new();
        let literal = self.reached_later(id, &mut queue);
        while let Some((id, var)) = queue.pop() {
            let mut ways: Vec<Consequences<Fact>> = Vec::new();
            for &requirement in &self.requirements.of[id] {
                match self.requirements.all[requirement].by {
                    RequiredBy::Root => ways.push(Vec::new()),
                    RequiredBy::Rule(by, _) if by != id => {
                        ways.push(vec![self.in_force(requirement).into(), self.reached_later(by, &mut queue).into()]);
                    }
                    _ => {}
                }
            }
            for &provided in &self.requirements.provided[id] {
                ways.push(vec![self.provided_by(provided, id).into(), self.reached_later(provided, &mut queue).into()]);
            }
            let some_way = self.problem.add(DecisionOrder::Last, ways);
            self.problem.require(var, 0, Literal::any(some_way));
        }
        literal
    }

    fn reached_later(&mut self, id: PackageId, queue: &mut Vec<(PackageId, Var)>) -> Literal {
        Literal::any(*self.reached.entry(id).or_insert_with(|| {
            let var = self.problem.choice(1);
            queue.push((id, var));
            var
        }))
    }

    /// A branch, a ref or an unlisted version is taken only while a demand that names it is in force.
    pub(super) fn encode_naming(&mut self, id: PackageId) {
        for option in 0..self.vars[id].candidates.list.len() {
            let Some(requirements) = self.vars[id].candidates.list[option].named_by.clone() else { continue };
            if requirements.iter().any(|requirement| self.requirements.all[*requirement].is_requested()) {
                continue;
            }
            let ways = requirements.into_iter().map(|requirement| self.in_graph(requirement)).collect();
            let named = self.problem.add(DecisionOrder::Last, ways);
            self.problem.require(self.vars[id].choice, option, Literal::any(named));
        }
    }

    fn in_graph(&mut self, requirement: RequirementId) -> Consequences<Fact> {
        match self.requirements.all[requirement].by {
            RequiredBy::Rule(by, _) => vec![self.in_force(requirement).into(), self.reached(by).into()],
            RequiredBy::Root | RequiredBy::Constraint => Vec::new(),
        }
    }

    pub(super) fn forbid_cycle(&mut self, number: usize, cycle: &[CycleStep]) {
        let mut rest = Literal::never().because(Fact::Cycle(number));
        for link in cycle.iter().rev() {
            let holds = match *link {
                CycleStep::Dependency(requirement) => self.in_force(requirement),
                CycleStep::Provider(id, provider) => self.provided_by(id, provider),
            };
            rest = self.problem.implies(&holds, vec![rest]).into();
        }
        self.problem.require(self.vars[cycle[0].from(self.requirements)].body, 0, rest);
    }
}
