//! Submits the jobs of one run, and follows them to their ends.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    path::Path,
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use super::{Cluster, Message, Order, ending, relay::Tail, shows_up};
use crate::{
    base::{
        digest::Digest,
        error::{Error, ErrorKind, Result},
        event::Event,
        phases::Phases,
    },
    build::USUAL_JOB_MEMORY,
    install::{Installer, Outcome, Status},
    plan::{Package, awaited},
    slurm::{self, End, JobId, Needs, Node, Request, Seen, Slurm, State},
};

/// What a job asks for when its recipe does not say.
const USUAL_CPUS: usize = 8;
const READING_PAUSE: Duration = Duration::from_millis(200);
/// Each `squeue` loads a controller that a whole cluster shares, so the pause doubles for as long as nothing changes.
const ASKING_PAUSES: (Duration, Duration) = (Duration::from_secs(1), Duration::from_secs(15));
/// Jobs go on while their controller restarts.
const CONTROLLER_PATIENCE: Duration = Duration::from_secs(15 * 60);

struct Job {
    id: JobId,
    /// The jobs that it waits for, by their packages' indices.
    after: Vec<usize>,
    task: String,
    tail: Tail,
    phases: Phases,
    /// Where it runs, once it does.
    node: Option<String>,
    obstacle: Option<String>,
    built_in: Option<Duration>,
    failure: Option<Error>,
}

pub struct Run<'a> {
    installer: &'a Installer,
    slurm: &'a Slurm,
    directory: &'a Path,
    outcomes: &'a mut [Outcome],
    arrived: &'a dyn Fn(usize),
    index_of: HashMap<Digest, usize>,
    /// The jobs that have not ended, by their packages' indices, and so dependencies first.
    jobs: BTreeMap<usize, Job>,
}

impl<'a> Run<'a> {
    pub fn new(
        installer: &'a Installer,
        slurm: &'a Slurm,
        directory: &'a Path,
        outcomes: &'a mut [Outcome],
        arrived: &'a dyn Fn(usize),
    ) -> Self {
        let hashes = outcomes.iter().map(|outcome| outcome.package.key.hash.clone());
        let index_of = hashes.zip(0..).collect();
        Self { installer, slurm, directory, outcomes, arrived, index_of, jobs: BTreeMap::new() }
    }

    /// The jobs that a build must wait for. None if something that it needs is neither there nor coming.
    fn after(&self, package: &Package) -> Option<Vec<usize>> {
        let index = |package: &Package| self.index_of[&package.key.hash];
        let is_coming = |package: &Package| self.jobs.contains_key(&index(package));
        let is_sure = |below: &&Arc<Package>| is_coming(below) || self.outcomes[index(below)].status.is_usable();
        let after = awaited(package, is_coming).into_iter().map(|below| index(below));
        package.below().iter().all(is_sure).then(|| after.collect())
    }

    pub fn submit(&mut self, index: usize, cluster: &Cluster, nodes: &[Node]) -> Result<()> {
        let Outcome { package, status, miss, .. } = self.outcomes[index].clone();
        let Some(after) = self.after(&package).filter(|_| status == Status::Missing) else { return Ok(()) };
        let Installer { machine, progress, jobs, .. } = self.installer;
        let (key, build) = (&package.key, package.build().expect("an external is never missing"));
        let placement = &cluster.placements[&key.hash];
        let needs = Needs {
            cpus: build.cpus.unwrap_or(USUAL_CPUS).min(jobs.unwrap_or(usize::MAX)),
            memory_per_cpu: build.memory_per_job.unwrap_or(USUAL_JOB_MEMORY),
        };
        let name = format!("stack-{}", key.directory_name());
        let request = Request::new(&name, needs, &placement.settings, nodes, &machine.environ);
        let script = Order::new(&package).script(&machine.environ.working_dir.to_string_lossy(), &placement.command)?;
        let ids: Vec<JobId> = after.iter().map(|below| self.jobs[below].id).collect();
        let task = self.task(&package);
        let id = match self.slurm.submit(&request, &ids, &script, self.directory) {
            Ok(id) => id,
            Err(error) if error.kind == ErrorKind::Interrupted => return Err(error),
            Err(error) => return self.refused(index, error.context(format_args!("cannot submit {task}"))),
        };
        self.installer.say_why_built(&task, miss.as_deref());
        progress.phase(&task, "queued");
        let tail = Tail::new(slurm::output_file(self.directory, id));
        self.jobs.insert(
            index,
            Job {
                id,
                after,
                task,
                tail,
                phases: self.outcomes[index].phases.clone(),
                node: None,
                obstacle: None,
                built_in: None,
                failure: None,
            },
        );
        Ok(())
    }

    /// With the hash, if two lanes build one version.
    fn task(&self, package: &Package) -> String {
        let key = &package.key;
        let others = self.outcomes.iter().map(|outcome| &outcome.package.key).filter(|other| *other != key);
        if others.into_iter().any(|other| (&other.name, &other.version) == (&key.name, &key.version)) {
            return key.full_label();
        }
        key.label()
    }

    /// Slurm also refuses a job whose dependency has just failed, and then that failure is the one to show.
    fn refused(&mut self, index: usize, error: Error) -> Result<()> {
        let seen = self.slurm.jobs()?;
        self.take_in(&seen);
        if self.after(&self.outcomes[index].package).is_none() {
            return Ok(());
        }
        let error =
            error.help("`[slurm]` in stack.toml or config.toml sets the partition, account, time, max-cpus and args");
        // One slip in the settings refuses every job in the same words, which are shown once.
        if self.outcomes.iter().flat_map(|outcome| &outcome.failure).any(|other| other.notes == error.notes) {
            (self.outcomes[index].status, self.outcomes[index].failure) = (Status::Failed, Some(error));
        } else {
            self.installer.fail(&mut self.outcomes[index], error);
        }
        Ok(())
    }

    pub fn follow(&mut self) -> Result<()> {
        let (shortest, longest) = ASKING_PAUSES;
        let (mut pause, mut asked, mut silent_since) = (shortest, Instant::now(), None);
        while !self.jobs.is_empty() {
            thread::sleep(READING_PAUSE);
            let running = self.jobs.values_mut().filter(|job| job.node.is_some() || job.after.is_empty());
            if running.map(|job| job.read(self.installer)).filter(|has_turned| *has_turned).count() > 0 {
                pause = shortest;
            }
            if asked.elapsed() < pause {
                continue;
            }
            let before = self.count();
            match self.slurm.jobs() {
                Ok(seen) => {
                    silent_since = None;
                    self.take_in(&seen);
                }
                Err(error) if error.kind == ErrorKind::Interrupted => return Err(error),
                Err(error) if silent_since.is_none() => {
                    silent_since = Some(Instant::now());
                    self.installer.progress.warn(error.help("the jobs go on, and Slurm will be asked again"));
                }
                Err(error) if silent_since.is_some_and(|since| since.elapsed() > CONTROLLER_PATIENCE) => {
                    return Err(error);
                }
                Err(_) => {}
            }
            (asked, pause) = (Instant::now(), if self.count() != before { shortest } else { longest.min(pause * 2) });
        }
        Ok(())
    }

    /// The jobs that have not ended, and those of them that run.
    fn count(&self) -> (usize, usize) {
        (self.jobs.len(), self.jobs.values().filter(|job| job.node.is_some()).count())
    }

    fn take_in(&mut self, seen: &HashMap<JobId, Seen>) {
        for index in Vec::from_iter(self.jobs.keys().copied()) {
            let Some(job) = self.jobs.get_mut(&index) else { continue };
            let forgotten = Seen::FORGOTTEN;
            let seen = seen.get(&job.id).unwrap_or(&forgotten);
            match seen.state {
                // Slurm cancels the dependents of a job that fails, maybe before that one has finished ending.
                State::Ended(_) if !job.after.is_empty() => {}
                State::Ended(end) => self.end(index, end),
                State::Running => job.runs_on(&seen.node, self.installer),
                State::Queued => job.waits(seen, self.installer),
                State::Changing => {}
            }
        }
    }

    fn end(&mut self, index: usize, end: End) {
        let mut job = self.jobs.remove(&index).expect("only a job that is followed ends");
        job.read(self.installer);
        let (Installer { store, progress, .. }, outcome) = (self.installer, &mut self.outcomes[index]);
        let key = &outcome.package.key;
        let is_promised = end == End::Completed || job.built_in.is_some();
        if store.has(key) || (is_promised && shows_up(store, key)) {
            outcome.status = if job.built_in.is_some() { Status::Built } else { Status::Present };
            outcome.took = job.built_in.unwrap_or_default();
            progress.report(match job.built_in {
                Some(took) => Event::Done { task: job.task, verb: "Built", took },
                None => Event::Gone { task: job.task },
            });
            (self.arrived)(index);
            self.jobs.values_mut().for_each(|other| other.after.retain(|below| *below != index));
            return;
        }
        let name = format!("job {}{}", job.id, job.node.map(|node| format!(" on {node}")).unwrap_or_default());
        progress.report(Event::Gone { task: job.task.clone() });
        self.installer.fail(outcome, ending::explain(&job.task, &name, end, job.failure, &job.tail.other_lines));
        let mut lost = HashSet::from([index]);
        let is_lost = |index: &usize, other: &mut Job| {
            other.after.iter().any(|below| lost.contains(below)) && lost.insert(*index)
        };
        let dependents = self.jobs.extract_if(.., is_lost).map(|(_, job)| job).collect();
        self.cancel(dependents, &format!("it needs {}", job.task));
    }

    /// Takes back what is still in Slurm's hands, when the run cannot go on.
    pub fn abandon(&mut self) {
        let jobs = std::mem::take(&mut self.jobs);
        self.cancel(jobs.into_values().collect(), "the run cannot go on");
    }

    fn cancel(&self, jobs: Vec<Job>, why: &str) {
        let progress = &self.installer.progress;
        jobs.iter().for_each(|job| progress.report(Event::Gone { task: job.task.clone() }));
        match self.slurm.cancel(&jobs.iter().map(|job| job.id).collect::<Vec<_>>()) {
            Ok(()) => jobs
                .iter()
                .for_each(|job| progress.status("Cancelled", format!("{} (job {}): {why}", job.task, job.id))),
            Err(error) => progress.warn(error),
        }
    }
}

impl Job {
    /// Shows what it has written. Gives whether it has started or come to its end.
    fn read(&mut self, installer: &Installer) -> bool {
        let (progress, mut has_turned) = (&installer.progress, false);
        for message in self.tail.news() {
            has_turned |= matches!(message, Message::Started { .. } | Message::Failure(_) | Message::Built(_));
            match message {
                Message::Started { node } => {
                    self.failure = None;
                    self.runs_on(&node, installer);
                }
                Message::Phase(phase) => self.phases.announce(progress, &self.task, &phase),
                Message::Percent(percent) => progress.report(Event::Percent { task: self.task.clone(), percent }),
                Message::Waiting(message) => progress.status("Waiting", message),
                Message::Warning(warning) => progress.warn(warning.into()),
                Message::Failure(error) => self.failure = Some(error.into()),
                Message::Built(took) => self.built_in = Some(took),
            }
        }
        if self.built_in.is_some() || self.failure.is_some() {
            self.phases.leave();
        }
        has_turned
    }

    fn runs_on(&mut self, node: &str, installer: &Installer) {
        if self.node.replace(node.to_owned()).is_none() {
            installer.progress.status("Running", format!("{} as job {} on {node}", self.task, self.id));
        }
    }

    fn waits(&mut self, seen: &Seen, installer: &Installer) {
        if let Some(node) = self.node.take() {
            installer.progress.status("Requeued", format!("{} (job {}), which was on {node}", self.task, self.id));
            installer.progress.phase(&self.task, "queued");
        }
        if let Some(obstacle) = seen.obstacle().filter(|obstacle| self.obstacle.as_deref() != Some(obstacle)) {
            installer.progress.status("Waiting", format!("{} (job {}): Slurm says {obstacle}", self.task, self.id));
            self.obstacle = Some(obstacle.to_owned());
        }
    }
}
