//! Requirements on the graph's shape: something leads to a `^`, something names a branch, and no cycle comes back.

use super::Encoding;
use crate::resolve::{
    ask::{AskId, Asker},
    fact::{Fact, Link},
    scope::Id,
    solver::{Literal, Requirements, Turn, Var},
};

impl Encoding<'_> {
    /// Requires a chain of dependencies from a root to `id`.
    pub(super) fn reached(&mut self, id: Id) -> Literal {
        let mut queue = Vec::new();
        let literal = self.reached_later(id, &mut queue);
        while let Some((id, var)) = queue.pop() {
            let mut ways: Vec<Requirements<Fact>> = Vec::new();
            for &ask in &self.asks.of[id] {
                match self.asks.all[ask].by {
                    Asker::Root => ways.push(Vec::new()),
                    Asker::Rule(by, _) if by != id => {
                        ways.push(vec![self.in_force(ask).into(), self.reached_later(by, &mut queue).into()]);
                    }
                    _ => {}
                }
            }
            for &provided in &self.asks.provided[id] {
                ways.push(vec![self.provided_by(provided, id).into(), self.reached_later(provided, &mut queue).into()]);
            }
            let some_way = self.problem.add(Turn::Last, ways);
            self.problem.require(var, 0, Literal::any(some_way));
        }
        literal
    }

    fn reached_later(&mut self, id: Id, queue: &mut Vec<(Id, Var)>) -> Literal {
        Literal::any(*self.reached.entry(id).or_insert_with(|| {
            let var = self.problem.choice(1);
            queue.push((id, var));
            var
        }))
    }

    /// A branch, a ref or an unlisted version is taken only while a demand that names it is in force.
    pub(super) fn encode_naming(&mut self, id: Id) {
        for option in 0..self.vars[id].candidates.list.len() {
            let Some(asks) = self.vars[id].candidates.list[option].named_by.clone() else { continue };
            if asks.iter().any(|ask| self.asks.all[*ask].is_requested()) {
                continue;
            }
            let ways = asks.into_iter().map(|ask| self.in_graph(ask)).collect();
            let named = self.problem.add(Turn::Last, ways);
            self.problem.require(self.vars[id].choice, option, Literal::any(named));
        }
    }

    fn in_graph(&mut self, ask: AskId) -> Requirements<Fact> {
        match self.asks.all[ask].by {
            Asker::Rule(by, _) => vec![self.in_force(ask).into(), self.reached(by).into()],
            Asker::Root | Asker::Constraint => Vec::new(),
        }
    }

    pub(super) fn forbid_cycle(&mut self, number: usize, cycle: &[Link]) {
        let mut rest = Literal::never().because(Fact::Cycle(number));
        for link in cycle.iter().rev() {
            let holds = match *link {
                Link::Dependency(ask) => self.in_force(ask),
                Link::Provider(id, provider) => self.provided_by(id, provider),
            };
            rest = self.problem.implies(&holds, vec![rest]).into();
        }
        self.problem.require(self.vars[cycle[0].from(self.asks)].body, 0, rest);
    }
}
