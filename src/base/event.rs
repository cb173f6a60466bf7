//! The events with which all other modules report their progress to `ui`.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use super::error::Error;

/// A `task` is one package's line on the screen, such as `ucx@1.13.1`.
#[derive(Debug)]
pub enum Event {
    /// A task has entered a phase: `fetch`, `configure`, `build`, …
    Phase {
        task: String,
        phase: String,
    },
    /// How much of the current phase is done.
    Percent {
        task: String,
        percent: u8,
    },
    /// A task has succeeded. `verb` is what was done: `Built`, `Restored`, …
    Done {
        task: String,
        verb: &'static str,
        took: Duration,
    },
    /// A task has ended, and its line is removed without a message.
    Cleared {
        task: String,
    },
    /// One line that starts with a verb, such as `Locked`.
    Status {
        verb: &'static str,
        message: String,
    },
    Warning(Error),
    /// A failure that does not end the command yet.
    Failure(Error),
}

/// Receives events. Build threads call it, so it must return quickly.
pub trait Reporter: Send + Sync {
    fn report(&self, event: Event);

    fn status(&self, verb: &'static str, message: String) {
        self.report(Event::Status { verb, message });
    }

    fn phase(&self, task: &str, phase: &str) {
        self.report(Event::Phase {
            task: task.to_owned(),
            phase: phase.to_owned(),
        });
    }

    /// Adds `count` to the bytes that are `received`, and reports each new percent of `total`.
    fn bytes_received(&self, task: &str, received: &AtomicU64, count: u64, total: u64) {
        let before = received.fetch_add(count, Ordering::Relaxed);
        let percent = |bytes: u64| u8::try_from((bytes * 100 / total.max(1)).min(100)).unwrap_or(100);
        if percent(before + count) > percent(before) {
            self.report(Event::Percent {
                task: task.to_owned(),
                percent: percent(before + count),
            });
        }
    }

    fn warn(&self, warning: Error) {
        self.report(Event::Warning(warning));
    }
}

pub type Progress = Arc<dyn Reporter>;
