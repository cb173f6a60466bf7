//! Keeps a copy of PubGrub's current decisions.
//!
//! To choose a good option, the search has to know what is already decided. PubGrub keeps that private, and it does
//! not announce when it backtracks. But it makes every decision through `choose_version`, so the trail can record
//! each one. And it calls `prioritize` and `choose_version` only for variables that are undecided. So if it asks about
//! a variable that the trail has as decided, it must have backtracked.
//!
//! PubGrub always undoes a suffix of its decisions, never one in the middle. Therefore [`Trail::reopen`] removes that
//! variable and every later one.
//!
//! # Why no undone decision stays on the trail
//!
//! Take the oldest decision that a backtrack undoes. Its variable was required by still older decisions, and those
//! remain. So the variable is still required, and is now undecided. PubGrub asks for the priority of each such
//! variable before it makes its next decision, and that call removes the whole suffix. The order of the calls does not
//! matter: a call for a later variable removes a part of the suffix, and this call removes the rest.
//!
//! PubGrub may also reject an option at once, if one of its consequences is already false. The trail has recorded it
//! by then. The rejection narrows the variable's options, so PubGrub asks for its priority again, with the same effect.
//!
//! The trail only ranks the options that PubGrub allows. A mistake here could cost time or give a less preferred
//! solution, but it could not give an invalid one.

use super::{Assignment, Var};

pub struct Trail {
    /// The decided variables, with the oldest decision first.
    order: Vec<Var>,
    assignment: Assignment,
}

impl Trail {
    /// Starts with all `vars` undecided.
    pub fn new(vars: impl Iterator<Item = Var>) -> Self {
        Self {
            order: Vec::new(),
            assignment: Assignment(vars.map(|_| None).collect()),
        }
    }

    pub fn assignment(&self) -> &Assignment {
        &self.assignment
    }

    pub fn decide(&mut self, var: Var, option: usize) {
        self.assignment.0[var] = Some(option);
        self.order.push(var);
    }

    /// Notes that PubGrub treats `var` as undecided. If the trail has it as decided, this removes that decision and
    /// all later ones.
    pub fn reopen(&mut self, var: Var) {
        while self.assignment.option(var).is_some() {
            let newest = self.order.pop().expect("a decided variable is on the trail");
            self.assignment.0[newest] = None;
        }
    }
}
