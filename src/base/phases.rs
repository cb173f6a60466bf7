//! When one package's install was in which phase.

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Instant,
};

use super::event::Progress;

#[derive(Clone)]
pub struct Phase {
    pub name: String,
    pub start: Instant,
    pub end: Instant,
}

/// Clones share one list.
#[derive(Clone, Default)]
pub struct Phases(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    ended: Vec<Phase>,
    current: Option<(String, Instant)>,
}

impl Phases {
    fn enter(&self, name: &str) {
        if self.state().current.as_ref().is_none_or(|(current, _)| current != name) {
            self.leave();
            self.state().current = Some((name.to_owned(), Instant::now()));
        }
    }

    /// Enters a phase, and shows it on the line of `task`.
    pub fn announce(&self, progress: &Progress, task: &str, name: &str) {
        progress.phase(task, name);
        self.enter(name);
    }

    pub fn leave(&self) {
        let mut state = self.state();
        let ended = state.current.take().map(|(name, start)| Phase { name, start, end: Instant::now() });
        state.ended.extend(ended);
    }

    pub fn ended(&self) -> Vec<Phase> {
        self.state().ended.clone()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
