//! Records when each phase of a package's install (fetch, configure, build, …) started and ended, for `--timings`.

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Instant,
};

use super::event::Progress;

#[derive(Clone)]
pub struct PhaseTiming {
    pub name: String,
    pub start: Instant,
    pub end: Instant,
}

/// The phases of one package. Clones share one list.
#[derive(Clone, Default)]
pub struct Phases(Arc<Mutex<Timeline>>);

#[derive(Default)]
struct Timeline {
    ended: Vec<PhaseTiming>,
    current: Option<(String, Instant)>,
}

impl Phases {
    fn enter(&self, name: &str) {
        if self.state().current.as_ref().is_none_or(|(current, _)| current != name) {
            self.leave();
            self.state().current = Some((name.to_owned(), Instant::now()));
        }
    }

    /// Enters a phase, and shows it on the progress line of `task`.
    pub fn announce(&self, progress: &Progress, task: &str, name: &str) {
        progress.phase(task, name);
        self.enter(name);
    }

    /// Ends the current phase, if there is one.
    pub fn leave(&self) {
        let mut state = self.state();
        if let Some((name, start)) = state.current.take() {
            state.ended.push(PhaseTiming {
                name,
                start,
                end: Instant::now(),
            });
        }
    }

    pub fn ended(&self) -> Vec<PhaseTiming> {
        self.state().ended.clone()
    }

    fn state(&self) -> MutexGuard<'_, Timeline> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
