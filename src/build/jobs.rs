//! One pool of job slots for all running builds. It is a GNU make jobserver: a pipe that holds a byte for each free slot.

use std::{
    cell::Cell,
    fs::File,
    io::{self, PipeReader, PipeWriter, Read, Write},
    os::{
        fd::{AsFd, AsRawFd, BorrowedFd},
        unix::fs::OpenOptionsExt,
    },
    sync::{Condvar, Mutex, MutexGuard, PoisonError},
};

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::ResourceLimits;
use crate::base::error::Result;

/// A pipe holds at least one page.
const MOST_JOBS: usize = 4096;

pub struct JobPool {
    pub jobs: usize,
    pub budget: ResourceLimits,
    reader: PipeReader,
    writer: PipeWriter,
    /// The same pipe, opened again: old makes fail if their end does not block, and this end must not.
    own_reader: File,
    state: Mutex<State>,
    turn: Condvar,
}

#[derive(Default)]
struct State {
    /// The priorities of the builds that wait for their first slot.
    waiting: Vec<u64>,
    holders: usize,
}

/// The slot that a build holds from start to end, and any more that one of its steps took.
pub struct Slot<'a> {
    pool: &'a JobPool,
    extra: Cell<usize>,
    /// Whether its own slot is in the pool.
    is_lent: Cell<bool>,
}

impl JobPool {
    pub fn new(jobs: Option<usize>) -> Result<Self> {
        let budget = ResourceLimits::of_this_process();
        let jobs = jobs.unwrap_or_else(|| budget.default_jobs()).clamp(1, MOST_JOBS);
        let (reader, writer) = io::pipe()?;
        let not_blocking = rustix::fs::OFlags::NONBLOCK.bits().cast_signed();
        let own_reader = File::options()
            .read(true)
            .custom_flags(not_blocking)
            .open(format!("/proc/self/fd/{}", reader.as_raw_fd()))?;
        let pool = Self { jobs, budget, reader, writer, own_reader, state: Mutex::default(), turn: Condvar::new() };
        pool.give(jobs);
        Ok(pool)
    }

    pub(super) fn ends(&self) -> [BorrowedFd<'_>; 2] {
        [self.reader.as_fd(), self.writer.as_fd()]
    }

    pub(super) fn take(&self, priority: u64) -> Result<Slot<'_>> {
        let mut state = self.state();
        state.waiting.push(priority);
        loop {
            state = self
                .turn
                .wait_while(state, |state| state.waiting.iter().any(|other| *other > priority))
                .unwrap_or_else(PoisonError::into_inner);
            if self.take_free(1) == 1 {
                break;
            }
            drop(state);
            // An interrupted wait only leads to another look.
            let _ =
                poll(&mut [PollFd::new(&self.own_reader, PollFlags::IN)], Some(&Timespec { tv_sec: 1, tv_nsec: 0 }));
            state = self.state();
        }
        let own = state.waiting.iter().position(|other| *other == priority).expect("it was added above");
        state.waiting.swap_remove(own);
        state.holders += 1;
        self.turn.notify_all();
        Ok(Slot { pool: self, extra: Cell::new(0), is_lent: Cell::new(false) })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn take_free(&self, most: usize) -> usize {
        (&self.own_reader).read(&mut vec![0; most]).unwrap_or(0)
    }

    fn give(&self, count: usize) {
        (&self.writer).write_all(&vec![b'+'; count]).expect("the pool's pipe is open, and has room for every slot");
    }
}

impl Slot<'_> {
    /// For a tool that only takes `-j N`: takes the slots that are free, up to a fair share and to `most` in all.
    pub fn widen(&self, most: usize) -> usize {
        let state = self.pool.state();
        let share = self.pool.jobs.div_ceil(state.holders + state.waiting.len());
        self.extra.set(self.pool.take_free(share.min(most).saturating_sub(1)));
        1 + self.extra.get()
    }

    /// For a step whose every job takes a slot, the first included. Returns how many there are in all.
    pub fn lend(&self) -> usize {
        self.pool.give(usize::from(!self.is_lent.replace(true)));
        self.pool.jobs
    }

    /// Ends a step. A lent slot is not waited for, since a job that was killed never returns its own.
    pub fn narrow(&self) {
        self.pool.give(self.extra.take());
        self.is_lent.set(self.is_lent.get() && self.pool.take_free(1) == 0);
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        let mut state = self.pool.state();
        state.holders -= 1;
        if state.holders > 0 {
            return self.pool.give(usize::from(!self.is_lent.get()) + self.extra.get());
        }
        // A make that was killed never returned its slots. With no build running, the pool can be set right.
        self.pool.take_free(2 * MOST_JOBS);
        self.pool.give(self.pool.jobs);
    }
}
