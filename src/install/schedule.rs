//! Runs the missing packages side by side: fetches ahead of builds, and the longest remaining path first.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use tokio::task::JoinSet;

use super::{Installer, Outcome, Status};
use crate::{
    base::{
        error::{ErrorKind, Result},
        event::Event,
    },
    build::JobPool,
    plan::Package,
    process,
    recipe::BuildSystem,
};

const FETCHES_AT_ONCE: usize = 4;

/// What the tasks of one run share.
struct Run {
    installer: Installer,
    pool: JobPool,
    stopping: AtomicBool,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Unfetched,
    Fetching,
    Fetched,
    Started,
}

enum Done {
    Fetch(Result<()>),
    Build(Result<Status>, Duration),
}

pub(super) fn run(
    installer: &Installer,
    outcomes: &mut [Outcome],
    wanted: &[usize],
    arrived: &dyn Fn(usize),
) -> Result<()> {
    let run = Arc::new(Run {
        installer: installer.clone(),
        pool: JobPool::new(installer.jobs)?,
        stopping: AtomicBool::new(false),
    });
    tokio::runtime::Builder::new_current_thread().build()?.block_on(schedule(run, outcomes, wanted, arrived));
    Ok(())
}

async fn schedule(run: Arc<Run>, outcomes: &mut [Outcome], wanted: &[usize], arrived: &dyn Fn(usize)) {
    let index_of: HashMap<_, _> =
        outcomes.iter().enumerate().map(|(index, outcome)| (outcome.package.key.hash.clone(), index)).collect();
    let below = |outcome: &Outcome| {
        outcome.package.depends.iter().map(|dependency| index_of[&dependency.package.key.hash]).collect()
    };
    let depends: Vec<Vec<usize>> = outcomes.iter().map(below).collect();
    let priorities = run.remaining_paths(outcomes, &depends, wanted);
    let mut queue: Vec<(usize, Stage)> = wanted.iter().map(|index| (*index, Stage::Unfetched)).collect();
    queue.sort_by_key(|(index, _)| std::cmp::Reverse(priorities[*index]));

    let mut tasks = JoinSet::new();
    let (mut fetching, mut building) = (0, 0);
    loop {
        let whole = whole_below(outcomes, &[]);
        for (index, stage) in queue.iter_mut().filter(|_| !run.stopping.load(Ordering::SeqCst)) {
            let (index, priority) = (*index, priorities[*index]);
            let shared = || (Arc::clone(&run), outcomes[index].clone());
            if *stage == Stage::Unfetched && fetching < FETCHES_AT_ONCE {
                (*stage, fetching) = (Stage::Fetching, fetching + 1);
                let (run, outcome) = shared();
                tasks.spawn_blocking(move || (index, Done::Fetch(run.installer.fetch(&outcome))));
            // A few more than there are slots, since some may only wait for another process.
            } else if *stage == Stage::Fetched
                && building < 2 * run.pool.jobs
                && depends[index].iter().all(|below| whole[*below])
            {
                (*stage, building) = (Stage::Started, building + 1);
                let (run, outcome) = shared();
                tasks.spawn_blocking(move || {
                    let started = Instant::now();
                    let built = run.build(&outcome, priority);
                    outcome.phases.leave();
                    (index, Done::Build(built, started.elapsed()))
                });
            }
        }
        let Some(joined) = tasks.join_next().await else { return };
        let (index, done) = joined.unwrap_or_else(|cause| std::panic::resume_unwind(cause.into_panic()));
        let position = queue.iter().position(|(queued, _)| *queued == index).expect("a task's package is queued");
        let result = match done {
            Done::Fetch(result) => {
                fetching -= 1;
                queue[position].1 = Stage::Fetched;
                result.map(|()| Status::Missing)
            }
            Done::Build(result, took) => {
                building -= 1;
                outcomes[index].took = took;
                result
            }
        };
        run.record(&mut outcomes[index], result);
        if outcomes[index].status.is_usable() {
            arrived(index);
        }
        if outcomes[index].status != Status::Missing {
            queue.remove(position);
        }
    }
}

/// For each package, whether it and all that it needs at run time can be used, once those `coming` have come.
pub(super) fn whole_below(outcomes: &[Outcome], coming: &[usize]) -> Vec<bool> {
    let mut whole = HashMap::new();
    for (index, Outcome { package, status, .. }) in outcomes.iter().enumerate() {
        let is_usable = status.is_usable() || coming.binary_search(&index).is_ok();
        whole.insert(&package.key.hash, is_usable && package.needs().all(|needed| whole[&needed.key.hash]));
    }
    outcomes.iter().map(|outcome| whole[&outcome.package.key.hash]).collect()
}

/// What a package is taken to need when it was never built here. `autogen.sh` and `configure` keep one core busy for
/// long, so they must start while other builds can still use the rest.
fn usual_time(package: &Package) -> Duration {
    let is_slow_to_start = package.build().is_some_and(|build| build.system == BuildSystem::Autotools);
    Duration::from_secs(if is_slow_to_start { 180 } else { 60 })
}

impl Run {
    /// For each package, the milliseconds from its start to the end of the run, going by earlier builds.
    fn remaining_paths(&self, outcomes: &[Outcome], depends: &[Vec<usize>], wanted: &[usize]) -> Vec<u64> {
        let mut paths = vec![0; outcomes.len()];
        for &index in wanted.iter().rev() {
            let package = &outcomes[index].package;
            let history = self.installer.store.history(&package.key.name).unwrap_or_default();
            paths[index] += history.last().map_or(usual_time(package), |entry| entry.build_time).as_millis() as u64;
            depends[index].iter().for_each(|&below| paths[below] = paths[below].max(paths[index]));
        }
        paths
    }

    fn build(&self, Outcome { package, miss, phases, .. }: &Outcome, priority: u64) -> Result<Status> {
        let Installer { store, progress, .. } = &self.installer;
        let task = package.key.label();
        let lock = store.lock(&package.key, |holder| {
            progress.status("Waiting", format!("for {holder}, which is installing {task}"))
        })?;
        if store.has(&package.key) {
            return Ok(Status::Present);
        }
        self.installer.say_why_built(&task, miss.as_deref());
        let entry = self.installer.execute(package, &self.pool, phases, &lock, priority)?;
        progress.report(Event::Done { task, verb: "Built", took: entry.build_time });
        Ok(Status::Built)
    }

    fn record(&self, outcome: &mut Outcome, result: Result<Status>) {
        let progress = &self.installer.progress;
        let error = match result {
            Ok(status) => return outcome.status = status,
            Err(error) => error,
        };
        progress.report(Event::Gone { task: outcome.package.key.label() });
        // What fails once the run is stopping was stopped, and is not another failure.
        if self.stopping.load(Ordering::SeqCst) || (error.kind == ErrorKind::Interrupted && process::is_stopping()) {
            return outcome.status = Status::Skipped;
        }
        let error = if error.kind == ErrorKind::Interrupted { error.with_kind(ErrorKind::Build) } else { error };
        self.installer.fail(outcome, error);
        if !self.installer.keep_going {
            self.stopping.store(true, Ordering::SeqCst);
            process::stop_all(Duration::ZERO);
        }
    }
}
