//! One remote for the length of a run. Once it is found dead, it is asked nothing more and warned of no more.

use std::{
    sync::{
        Mutex, OnceLock, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use super::{
    Address,
    backend::{self, Backend, Fault, Outcome},
    record::Blob,
};
use crate::base::{environ::Environ, error::Error, event::Progress};

/// The pause before each further attempt.
const PAUSES: [Duration; 2] = [Duration::from_millis(200), Duration::from_millis(800)];

pub struct Connection {
    pub address: Address,
    environ: Environ,
    timeout: Duration,
    progress: Progress,
    backend: OnceLock<Outcome<Box<dyn Backend>>>,
    down: OnceLock<String>,
    /// A remote that refuses writes can still be read.
    unwritable: OnceLock<String>,
    has_warned: AtomicBool,
    /// Archives that failed to restore, which a push in this run replaces.
    damaged: Mutex<Vec<Blob>>,
}

impl Connection {
    pub fn new(address: Address, environ: Environ, timeout: Duration, progress: Progress) -> Self {
        let (backend, down, unwritable, has_warned, damaged) = Default::default();
        Self { address, environ, timeout, progress, backend, down, unwritable, has_warned, damaged }
    }

    pub fn read<T>(&self, request: impl FnMut(&dyn Backend) -> Outcome<T>) -> Outcome<T> {
        self.attempt(&self.down, request)
    }

    pub fn write<T>(&self, request: impl FnMut(&dyn Backend) -> Outcome<T>) -> Outcome<T> {
        self.attempt(&self.unwritable, request)
    }

    /// Why nothing more can be written, if so.
    pub fn write_fault(&self) -> Option<&String> {
        self.down.get().or(self.unwritable.get())
    }

    fn attempt<T>(
        &self,
        breaker: &OnceLock<String>,
        mut request: impl FnMut(&dyn Backend) -> Outcome<T>,
    ) -> Outcome<T> {
        let mut pauses = PAUSES.iter();
        loop {
            if let Some(why) = self.down.get().or(breaker.get()) {
                return Err(Fault::Down(why.clone()));
            }
            let backend = self.backend.get_or_init(|| backend::connect(&self.address, &self.environ, self.timeout));
            match (backend.as_deref().map_err(Fault::clone).and_then(&mut request), pauses.next()) {
                (Err(Fault::Transient(_)), Some(pause)) => std::thread::sleep(*pause),
                (Err(Fault::Transient(why) | Fault::Down(why)), _) => drop(breaker.set(why)),
                (outcome, _) => return outcome,
            }
        }
    }

    pub fn note_damaged(&self, archive: &Blob) {
        self.damaged.lock().unwrap_or_else(PoisonError::into_inner).push(archive.clone());
    }

    pub fn is_damaged(&self, archive: &Blob) -> bool {
        self.damaged.lock().unwrap_or_else(PoisonError::into_inner).contains(archive)
    }

    /// Warns, unless this remote has had its warning, and gives the reason for the miss.
    pub fn complain(&self, trouble: Error) -> String {
        let trouble = trouble.context(format_args!("the remote {}", self.address));
        let reason = trouble.to_string();
        if !self.has_warned.swap(true, Ordering::Relaxed) {
            self.progress.warn(trouble);
        }
        reason
    }
}
