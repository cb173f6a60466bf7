//! Slurm through its own programs: `sinfo`, `sbatch`, `squeue` and `scancel`.
//!
//! `sacct` is never asked, since many clusters keep no accounts.

mod request;
mod state;

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    path::{Path, PathBuf},
    sync::{Condvar, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

pub use request::{Needs, Node, Request};
pub use state::{End, Seen, State};

use crate::{
    base::{
        environ::Environ,
        error::{Error, ErrorKind, Result},
        event::Reporter,
        files,
    },
    process,
};

pub type JobId = u32;

/// How long Ctrl-C waits for an `sbatch` that is under way to name its job.
const SUBMISSION_PATIENCE: Duration = Duration::from_secs(15);
/// A job needs no remote and no source, and Slurm would keep these with it.
const SECRET_VARIABLES: [&str; 3] = ["STACK_SIGNING_KEY", "STACK_REMOTE", "AWS_"];
/// These change what the programs print, or which jobs they mean.
const MEDDLING_VARIABLES: [&str; 6] =
    ["SINFO_", "SQUEUE_", "SCANCEL_", "SBATCH_WAIT", "SBATCH_ARRAY_INX", "SBATCH_ERROR"];

/// What this process has in Slurm's hands, for Ctrl-C to take back.
struct Submitted {
    by: Option<(Slurm, PathBuf)>,
    jobs: BTreeSet<JobId>,
    is_submitting: bool,
    is_interrupted: bool,
}

static SUBMITTED: Mutex<Submitted> =
    Mutex::new(Submitted { by: None, jobs: BTreeSet::new(), is_submitting: false, is_interrupted: false });
static ANSWERED: Condvar = Condvar::new();

fn submitted() -> MutexGuard<'static, Submitted> {
    SUBMITTED.lock().unwrap_or_else(PoisonError::into_inner)
}

fn check_not_interrupted(submitted: &Submitted) -> Result<()> {
    if submitted.is_interrupted { Err(Error::new(ErrorKind::Interrupted, "the jobs were cancelled")) } else { Ok(()) }
}

#[derive(Clone)]
pub struct Slurm {
    programs: BTreeMap<&'static str, PathBuf>,
    /// What the programs get, and through `sbatch` the jobs.
    variables: BTreeMap<String, String>,
}

impl Slurm {
    pub fn find(environ: &Environ) -> Result<Self> {
        let find = |name: &'static str| {
            environ.which(name).map(|path| (name, path)).ok_or_else(|| {
                Error::other(format!("`--slurm` needs `{name}`, which is not on PATH"))
                    .help("run this on a login node of the cluster, or leave the flag out to build here")
            })
        };
        let is_kept =
            |name: &str| !SECRET_VARIABLES.iter().chain(&MEDDLING_VARIABLES).any(|start| name.starts_with(start));
        let variables = environ.variables().filter(|(name, _)| is_kept(name)).map(|(name, value)| {
            (
                name.to_owned(),
                if name == "STACK_GIT_MIRROR" { crate::base::url::redact(value) } else { value.to_owned() },
            )
        });
        Ok(Self {
            programs: ["sbatch", "squeue", "scancel", "sinfo"].into_iter().map(find).collect::<Result<_>>()?,
            variables: variables.collect(),
        })
    }

    fn ask(&self, program: &str, arguments: impl IntoIterator<Item = String>) -> Result<String> {
        let argv = [self.programs[program].to_string_lossy().into_owned()].into_iter().chain(arguments).collect();
        let job = process::Job { argv, directory: "/".into(), env: self.variables.clone(), ..Default::default() };
        let output = job.output()?;
        if output.ending.is_success() {
            return Ok(output.stdout);
        }
        Err(Error::other(format!("`{program}` {}", output.ending)).note(output.stderr.trim()))
    }

    /// The kinds of node in each partition.
    pub fn nodes(&self) -> Result<Vec<Node>> {
        let listing = self.ask("sinfo", ["--noheader", "--all", "--exact", "--format=%P %c %m"].map(String::from))?;
        Ok(listing.lines().filter_map(Node::parse).collect())
    }

    /// Submits `script`, which starts in `directory` and writes [`output_file`] there.
    pub fn submit(&self, request: &Request, after: &[JobId], script: &str, directory: &Path) -> Result<JobId> {
        let file = directory.join("job.sh");
        files::write_whole(&file, script)?;
        let mut arguments = request.0.clone();
        arguments.extend(["--parsable", "--export=ALL", "--open-mode=append", "--output=%j.out"].map(String::from));
        arguments.push(format!("--chdir={}", directory.display()));
        if !after.is_empty() {
            let after: String = after.iter().map(|id| format!(":{id}")).collect();
            // Without this, a dependent stays queued for ever if `stack` is gone when its dependency fails.
            arguments.extend([format!("--dependency=afterok{after}"), "--kill-on-invalid-dep=yes".to_owned()]);
        }
        arguments.push(file.to_string_lossy().into_owned());
        {
            let mut submitted = submitted();
            check_not_interrupted(&submitted)?;
            (submitted.by, submitted.is_submitting) = (Some((self.clone(), directory.to_owned())), true);
        }
        let id = self.ask("sbatch", arguments).and_then(|answer| {
            // A site's wrapper may print its own lines around `ID` or `ID;CLUSTER`.
            let id = answer.lines().rev().find_map(|line| line.split(';').next()?.trim().parse().ok());
            id.ok_or_else(|| Error::other("`sbatch` named no job").note(answer.trim()))
        });
        let mut submitted = submitted();
        submitted.jobs.extend(id.iter().copied());
        submitted.is_submitting = false;
        ANSWERED.notify_all();
        check_not_interrupted(&submitted).and(id)
    }

    /// The user's jobs that the controller remembers, which is for some minutes after their end.
    pub fn jobs(&self) -> Result<HashMap<JobId, Seen>> {
        let arguments = ["--noheader", "--all", "--states=all", "--format=%i|%T|%N|%r"].map(String::from);
        let user = format!("--user={}", rustix::process::getuid().as_raw());
        let listing = self.ask("squeue", arguments.into_iter().chain([user]));
        let mut submitted = submitted();
        check_not_interrupted(&submitted)?;
        let jobs: HashMap<_, _> = listing?.lines().filter_map(Seen::parse).collect();
        submitted.jobs.retain(|id| jobs.get(id).is_some_and(|seen| !matches!(seen.state, State::Ended(_))));
        Ok(jobs)
    }

    pub fn cancel(&self, jobs: &[JobId]) -> Result<()> {
        let ids: Vec<String> = jobs.iter().map(JobId::to_string).collect();
        if !ids.is_empty() {
            // With `--quiet`, a job that has ended meanwhile is no error.
            let asked = self.ask("scancel", ["--quiet".to_owned()].into_iter().chain(ids.clone()));
            asked.map_err(|error| error.help(format!("cancel the jobs yourself: `scancel {}`", ids.join(" "))))?;
        }
        submitted().jobs.retain(|id| !jobs.contains(id));
        Ok(())
    }
}

pub fn output_file(directory: &Path, job: JobId) -> PathBuf {
    directory.join(format!("{job}.out"))
}

/// Cancels the jobs that this process submitted, by their ids, and lets it submit no more.
pub fn cancel_all(progress: &dyn Reporter) {
    let mut submitted = submitted();
    submitted.is_interrupted = true;
    let waited = ANSWERED.wait_timeout_while(submitted, SUBMISSION_PATIENCE, |submitted| submitted.is_submitting);
    let (submitted, _) = waited.unwrap_or_else(PoisonError::into_inner);
    if submitted.is_submitting {
        progress.warn(Error::other("`sbatch` has not answered, and may still queue a job").help("look with `squeue`"));
    }
    let (by, jobs) = (submitted.by.clone(), Vec::from_iter(submitted.jobs.iter().copied()));
    drop(submitted);
    let Some((slurm, directory)) = by.filter(|_| !jobs.is_empty()) else { return };
    match slurm.cancel(&jobs) {
        Ok(()) => {
            let ids: Vec<String> = jobs.iter().map(JobId::to_string).collect();
            progress.status("Cancelled", format!("job {}", ids.join(", ")));
            // What a dying job still writes there is cleared by a later run.
            let _ = files::remove(&directory);
        }
        Err(error) => progress.warn(error),
    }
}
