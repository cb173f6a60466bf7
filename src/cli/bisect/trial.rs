//! One step of a bisection: the graph is installed with one commit, and the command judges it.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    io,
    path::PathBuf,
};

use serde::Serialize;

use super::Target;
use crate::{
    base::{
        digest::Digest,
        error::{Error, ErrorKind, Result},
        files, parallel,
    },
    cli::{
        Session, install,
        remotes::{Opener, Purpose},
    },
    handoff::{self, Handoff},
    install::{Installer, Status},
    plan::{Package, Plan},
    process::{ExitStatus, Job, Shared},
    remote::Remotes,
    source::{Commit, Verdict},
    spec::CommitId,
    store::Lease,
    ui::one_line,
};

/// A remote has no list, so it is asked for each commit: for this many around the middle.
const ASKED_OF_REMOTES: usize = 32;
/// As in `git bisect run`.
const SKIP_CODE: i32 = 125;
const GO_ON: &str = "the same command goes on with all that is built so far";

#[derive(Clone, Serialize)]
pub struct Trial {
    pub commit: CommitId,
    pub verdict: Verdict,
    pub reason: String,
    /// The packages that were built for it.
    pub built: Vec<String>,
    #[serde(skip)]
    pub is_built: bool,
    /// What it counts as, if it must end the search.
    #[serde(skip)]
    pub kind: ErrorKind,
}

/// How much of a commit's graph needs no build.
#[derive(Clone, Copy, PartialEq)]
enum Built {
    Nothing,
    PackageOnly,
    WithDependents,
}

pub struct Trials<'a> {
    session: &'a Session,
    target: &'a Target,
    command: &'a [String],
    hunts_build: bool,
    installer: Installer,
    remotes: Remotes,
    /// It has one name for all steps, so that a build directory that reads it follows them.
    toolchain_file: PathBuf,
    known: HashMap<CommitId, Built>,
    /// While any lease is held, `gc` leaves the history that the search reads.
    _lease: Option<Lease>,
    pub done: Vec<Trial>,
}

impl<'a> Trials<'a> {
    pub fn new(session: &'a Session, target: &'a Target, command: &'a [String], hunts_build: bool) -> Result<Self> {
        // Without `keep_going`, one build that fails would stop every later one.
        let installer = Installer { keep_going: true, ..session.installer(&target.selection.sources) };
        let span = Digest::of(session.environ.working_dir.as_os_str().as_encoded_bytes());
        Ok(Self {
            session,
            target,
            command,
            hunts_build,
            installer,
            remotes: Opener::new(session).open(Purpose::Restore)?,
            toolchain_file: session.store.cache.join(format!("cmake/bisect-{}.cmake", span.short())),
            known: HashMap::new(),
            _lease: session.store.lease(target.selection.plans[0].packages.iter().map(|package| &package.key)),
            done: Vec::new(),
        })
    }

    /// Of `untested`, which has the best first, the best commit that is built. One that needs no build at all is worth
    /// its test anywhere; one whose dependents are missing, only in the middle half of the `suspects`.
    pub fn already_built(&mut self, untested: &[(CommitId, usize)], suspects: usize) -> Result<Option<CommitId>> {
        let history = self.session.store.history(&self.target.name)?;
        let here: BTreeSet<&str> = history.iter().filter_map(|entry| entry.commit.as_deref()).collect();
        let asked = if self.remotes.is_empty() { 0 } else { ASKED_OF_REMOTES };
        let mut plans = Vec::new();
        for (rank, (commit, _)) in untested.iter().enumerate() {
            if (rank < asked || here.contains(commit.as_str())) && !self.known.contains_key(commit) {
                plans.push((commit.clone(), self.target.plan_at(self.session, commit)?));
            }
        }
        let (store, remotes, name) = (&self.session.store, &self.remotes, &self.target.name);
        self.known.extend(parallel::map(plans, |(commit, plan)| {
            let is_there = |package: &&Package| store.has(&package.key) || remotes.find(&package.key).is_ok();
            let moved = moved_with(&plan, name.as_str());
            let built = match moved.iter().copied().take_while(is_there).count() {
                0 => Built::Nothing,
                count if count < moved.len() => Built::PackageOnly,
                _ => Built::WithDependents,
            };
            (commit, built)
        }));
        let is_worth = |(commit, distance): &&(CommitId, usize)| match self.known.get(commit) {
            Some(Built::WithDependents) => true,
            Some(Built::PackageOnly) => distance * 4 >= suspects,
            _ => false,
        };
        Ok(untested.iter().find(is_worth).map(|(commit, _)| commit.clone()))
    }

    pub fn run(&mut self, commit: &Commit, role: &str) -> Result<Trial> {
        let (progress, id) = (&self.session.progress, commit.id.short());
        progress.status("Testing", format!("{id} {} ({role})", one_line(&commit.subject)));
        let plan = self.target.plan_at(self.session, &commit.id)?;
        let installed = self.installer.install(&[&plan])?;
        let moved = moved_with(&plan, self.target.name.as_str());
        let with = |status| installed.outcomes.iter().filter(move |outcome| outcome.status == status);
        let broken: Vec<_> = with(Status::Failed).map(|outcome| outcome.package.key.name.as_str()).collect();
        // A lost connection, or a package that is the same at every commit, says nothing about this one.
        let is_by_commit = with(Status::Failed).all(|outcome| {
            outcome.failure.as_ref().is_some_and(|failure| failure.kind == ErrorKind::Build)
                && moved.iter().any(|package| package.key == outcome.package.key)
        });
        let checked = install::check(&installed);
        let (verdict, reason, kind) = match &checked {
            Ok(()) => self.judge(&plan, &commit.id)?,
            Err(error) if !is_by_commit => return Err(error.clone().help(GO_ON)),
            Err(error) if broken.is_empty() => (Verdict::Skip, "it is in no cache".to_owned(), error.kind),
            Err(_) => {
                let verdict = if self.hunts_build { Verdict::Bad } else { Verdict::Skip };
                (verdict, format!("{} does not build", broken.join(", ")), ErrorKind::Build)
            }
        };
        let verb = match verdict {
            Verdict::Good => "Good",
            Verdict::Bad => "Bad",
            Verdict::Skip => "Skipped",
        };
        progress.status(verb, format!("{id}: {reason}"));
        let built = with(Status::Built).map(|outcome| outcome.package.key.name.to_string()).collect();
        let trial = Trial { commit: commit.id.clone(), verdict, reason, built, is_built: checked.is_ok(), kind };
        self.done.push(trial.clone());
        Ok(trial)
    }

    fn judge(&self, plan: &Plan, commit: &CommitId) -> Result<(Verdict, String, ErrorKind)> {
        let Some(program) = self.command.first() else {
            return Ok((Verdict::Good, "it builds".to_owned(), ErrorKind::Other));
        };
        let handoff = self.target.selection.handoff_of(self.session, 0, plan)?;
        let job = Job {
            argv: self.command.to_vec(),
            directory: self.session.environ.working_dir.clone(),
            env: self.variables(&handoff, commit)?,
            ..Job::default()
        };
        // Its output is no result of this command.
        let ending = job.start(io::stderr().into(), io::stderr().into(), &Shared::default())?.wait();
        let reason = format!("`{program}` {ending}");
        match ending {
            ExitStatus::Exited(0) => Ok((Verdict::Good, reason, ErrorKind::Other)),
            ExitStatus::Exited(SKIP_CODE) => Ok((Verdict::Skip, reason, ErrorKind::Other)),
            ExitStatus::Exited(1..=127) => Ok((Verdict::Bad, reason, ErrorKind::Other)),
            // A shell would exit with 127. A mistyped command ends the search at the good end.
            ExitStatus::NotStarted(_) => Ok((Verdict::Bad, reason, ErrorKind::NotFound)),
            ExitStatus::Stopped => Err(Error::new(ErrorKind::Interrupted, reason)),
            ExitStatus::Exited(_) | ExitStatus::Signalled(_) => {
                Err(Error::other(format!("{reason} at {}, which ends the search", commit.short()))
                    .help("to count a crash as bad, run the command as `sh -c 'COMMAND || exit 1'`")
                    .help(GO_ON))
            }
        }
    }

    fn variables(&self, handoff: &Handoff, commit: &CommitId) -> Result<BTreeMap<String, String>> {
        let (environ, file) = (&self.session.environ, self.toolchain_file.to_string_lossy());
        handoff::write_if_changed(&self.toolchain_file, &handoff.toolchain_file())?;
        let own = handoff.variables(environ);
        let chained = environ.get("CMAKE_TOOLCHAIN_FILE").map(|file| ("STACK_CHAIN_TOOLCHAIN", file));
        let variables = (environ.variables().chain(chained))
            .chain(own.iter().map(|(name, value)| (*name, value.as_str())))
            .chain([("CMAKE_TOOLCHAIN_FILE", &*file), ("STACK_BISECT_TOOLCHAIN", &*file)])
            .chain([("STACK_BISECT_COMMIT", commit.as_str())]);
        Ok(variables.map(|(name, value)| (name.to_owned(), value.to_owned())).collect())
    }
}

impl Drop for Trials<'_> {
    /// A build directory that read the file then configures again, and does not stay at the last commit that was tested.
    fn drop(&mut self) {
        let _ = files::remove(&self.toolchain_file);
    }
}

/// The package `name`, and then those above it.
fn moved_with<'a>(plan: &'a Plan, name: &str) -> Vec<&'a Package> {
    let mut moved: Vec<&Package> = Vec::new();
    for package in &plan.packages {
        let is_moved = |below: &Package| moved.iter().any(|moved| moved.key == below.key);
        if package.key.name.as_str() == name || package.depends.iter().any(|dependency| is_moved(&dependency.package)) {
            moved.push(package);
        }
    }
    moved
}
