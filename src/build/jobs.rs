//! The job slots that all builds of one run share, so that `-j N` limits the whole run and not each build.
//!
//! The slots are a GNU make jobserver: a pipe that contains one byte for each free slot. A process reads a byte before
//! it starts a job, and writes the byte back when the job ends. Without `-j`, [`ResourceLimits`] decides the number.
//!
//! Every build first takes one slot with [`Jobserver::acquire`], and keeps it until it ends. If several builds wait, the one
//! with the highest priority gets the next slot. Each step of the build then uses the slots in one of four ways:
//!
//! | The step | Its slots |
//! |---|---|
//! | Is serial, like `configure` | It runs in the build's own slot |
//! | Is `make` | It inherits the pipe. Its first job runs in the build's own slot, and it reads a byte for each other job |
//! | Accepts only `-j N`, or is limited by memory | [`JobSlot::reserve_share`] reserves a fair share of the slots that are free now. The number stays the same until the step ends |
//! | Reads a byte for every job, even the first | [`JobSlot::lend`] puts the build's own slot into the pipe. Otherwise the step would wait for ever with `-j 1` |
//!
//! [`JobSlot::end_step`] ends a step, and leaves the build with its own slot.
//!
//! A process that is killed never writes its bytes back, so slots can be lost. For that reason no build waits for a
//! slot that it has lent, and the pipe is refilled whenever no build is running.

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
use crate::base::{cancel::CancellationToken, error::Result};

/// Every pipe has room for this many bytes, so returning a slot never blocks.
const MAX_JOBS: usize = 4096;
const POLL_TIMEOUT: Timespec = Timespec { tv_sec: 1, tv_nsec: 0 };

/// A GNU make jobserver.
pub struct Jobserver {
    /// The number of slots.
    pub jobs: usize,
    pub limits: ResourceLimits,
    reader: PipeReader,
    writer: PipeWriter,
    /// The same pipe, opened a second time. `stack` must not block on it, but old makes fail if `reader` does not block.
    nonblocking_reader: File,
    builds: Mutex<BuildQueue>,
    /// It is notified when a build stops waiting, so that the next one in priority can try.
    queue_changed: Condvar,
}

/// The builds that use the jobserver.
#[derive(Default)]
struct BuildQueue {
    /// The priorities of the builds that wait for their own slot.
    waiting: Vec<u64>,
    /// The number of builds that have their own slot.
    running: usize,
}

/// The slot that a build keeps from start to end, and the slots that its current step has reserved.
pub struct JobSlot<'a> {
    jobserver: &'a Jobserver,
    reserved: Cell<usize>,
    /// Whether the build's own slot is in the pipe.
    is_lent: Cell<bool>,
}

impl Jobserver {
    pub fn new(jobs: Option<usize>) -> Result<Self> {
        let limits = ResourceLimits::of_this_process();
        let jobs = jobs.unwrap_or_else(|| limits.default_jobs()).clamp(1, MAX_JOBS);
        let (reader, writer) = io::pipe()?;
        let nonblocking_reader = File::options()
            .read(true)
            .custom_flags(rustix::fs::OFlags::NONBLOCK.bits().cast_signed())
            .open(format!("/proc/self/fd/{}", reader.as_raw_fd()))?;
        let (builds, queue_changed) = (Mutex::default(), Condvar::new());
        let jobserver = Self {
            jobs,
            limits,
            reader,
            writer,
            nonblocking_reader,
            builds,
            queue_changed,
        };
        jobserver.release(jobs);
        Ok(jobserver)
    }

    /// The two ends of the pipe, for a child process to inherit.
    pub(super) fn descriptors(&self) -> [BorrowedFd<'_>; 2] {
        [self.reader.as_fd(), self.writer.as_fd()]
    }

    /// Waits for a build's own slot. It fails if the run was cancelled meanwhile.
    pub(super) fn acquire(&self, priority: u64) -> Result<JobSlot<'_>> {
        let mut builds = self.builds();
        builds.waiting.push(priority);
        loop {
            builds = self
                .queue_changed
                .wait_while(builds, |builds| builds.waiting.iter().any(|other| *other > priority))
                .unwrap_or_else(PoisonError::into_inner);
            if self.try_acquire(1) == 1 {
                break;
            }
            drop(builds);
            // If the wait is interrupted, the loop simply tries again.
            let _ = poll(
                &mut [PollFd::new(&self.nonblocking_reader, PollFlags::IN)],
                Some(&POLL_TIMEOUT),
            );
            builds = self.builds();
        }
        let position = builds
            .waiting
            .iter()
            .position(|other| *other == priority)
            .expect("it was added above");
        builds.waiting.swap_remove(position);
        builds.running += 1;
        drop(builds);
        self.queue_changed.notify_all();
        let slot = JobSlot {
            jobserver: self,
            reserved: Cell::new(0),
            is_lent: Cell::new(false),
        };
        // A cancellation kills the running builds, which frees their slots. So the wait above needs no check.
        CancellationToken::current().check()?;
        Ok(slot)
    }

    fn builds(&self) -> MutexGuard<'_, BuildQueue> {
        self.builds.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Takes up to `count` free slots without waiting, and returns how many it got.
    fn try_acquire(&self, count: usize) -> usize {
        (&self.nonblocking_reader).read(&mut vec![0; count]).unwrap_or(0)
    }

    fn release(&self, count: usize) {
        (&self.writer)
            .write_all(&vec![b'+'; count])
            .expect("the pipe is open, and has room for every slot");
    }
}

impl JobSlot<'_> {
    /// Reserves free slots for a step that accepts only `-j N`, and returns N.
    ///
    /// N is at most `limit`, and at most an equal share for each build that is running or waiting.
    pub fn reserve_share(&self, limit: usize) -> usize {
        let builds = self.jobserver.builds();
        let share = self.jobserver.jobs.div_ceil(builds.running + builds.waiting.len());
        self.reserved
            .set(self.jobserver.try_acquire(share.min(limit).saturating_sub(1)));
        1 + self.reserved.get()
    }

    /// Puts the build's own slot into the pipe, for a step that reads a byte even for its first job. Returns the total
    /// number of slots.
    pub fn lend(&self) -> usize {
        if !self.is_lent.replace(true) {
            self.jobserver.release(1);
        }
        self.jobserver.jobs
    }

    /// Ends a step. It releases the reserved slots, and takes a lent slot back if one is free.
    pub fn end_step(&self) {
        self.jobserver.release(self.reserved.take());
        if self.is_lent.get() && self.jobserver.try_acquire(1) == 1 {
            self.is_lent.set(false);
        }
    }
}

impl Drop for JobSlot<'_> {
    fn drop(&mut self) {
        let mut builds = self.jobserver.builds();
        builds.running -= 1;
        if builds.running == 0 {
            // No slot is in use now, so refilling the pipe repairs what killed processes have lost.
            self.jobserver.try_acquire(2 * MAX_JOBS);
            self.jobserver.release(self.jobserver.jobs);
            return;
        }
        self.jobserver.release(self.reserved.get());
        if !self.is_lent.get() {
            self.jobserver.release(1);
        }
    }
}
