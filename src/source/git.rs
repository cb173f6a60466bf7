//! Runs the user's own `git`, so that their ssh settings, credential helpers, proxies and `insteadOf` rules all hold.

use std::{
    collections::BTreeMap,
    io::{self, IsTerminal, Read},
    os::fd::AsFd,
    path::Path,
    sync::{Mutex, PoisonError, mpsc},
    time::Duration,
};

use super::{
    Sources, repository,
    retry::{self, Failure},
    unavailable,
    upstream::Upstream,
};
use crate::{
    base::{
        error::{Error, ErrorKind, Result},
        files,
        lock::Lock,
        url,
    },
    process::{ExitStatus, Job, Output, Shared},
};

/// Variables that tie git to one repository. They are set when a hook or `git bisect run` calls `stack`.
const REPOSITORY_VARIABLES: [&str; 14] = [
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_CONFIG",
    "GIT_DIR",
    "GIT_GRAFT_FILE",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_NAMESPACE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_QUARANTINE_PATH",
    "GIT_REPLACE_REF_BASE",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
];

/// Nothing runs beside the command, and all that arrives is kept as a pack, which is whole or absent.
const SETTINGS: [&str; 9] = [
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.logAllRefUpdates=false",
    "gc.auto=0",
    "maintenance.auto=false",
    "fetch.unpackLimit=1",
    "fetch.writeCommitGraph=false",
    "fetch.recurseSubmodules=no",
    "repack.writeBitmaps=false",
];

/// What git says when a server works, but will not send what was asked for in this way.
const DECLINED: [&str; 6] = [
    "not our ref",
    "unadvertised object",
    "not support shallow",
    "couldn't find remote ref",
    "no such remote ref",
    "did not send all necessary objects",
];
const DENIED: [&str; 8] = [
    "authentication failed",
    "could not read username",
    "could not read password",
    "permission denied (",
    "permission denied, please",
    "host key verification failed",
    "error: 401",
    "error: 403",
];
const HOPELESS: [&str; 9] = [
    "not found",
    "does not appear to be a git repository",
    "not exported",
    "not allowed",
    "blocked",
    "certificate",
    "is not a git command",
    "unable to find remote helper",
    "bad config",
];
const DISK_FULL: [&str; 3] = ["no space left on device", "out of diskspace", "disk quota exceeded"];

/// A person may be looking for their passphrase.
const ATTENDED_TIMEOUT: Duration = Duration::from_secs(600);
/// Lines of git's output that an error shows.
const SHOWN_LINES: usize = 8;

/// Held while git has the terminal, so that two questions never mix.
static TERMINAL: Mutex<()> = Mutex::new(());

/// A repository that git may write to, since its lock is held.
#[derive(Clone, Copy)]
pub struct Held<'a> {
    pub path: &'a Path,
    pub lock: &'a Lock,
}

impl Sources {
    /// What `git ls-remote` prints.
    pub(super) fn ls_remote(&self, upstream: &Upstream, options: &[&str], patterns: &[String]) -> Result<String> {
        let patterns = patterns.iter().map(String::as_str);
        let arguments: Vec<_> =
            ["ls-remote"].iter().chain(options).copied().chain(["--", &upstream.url]).chain(patterns).collect();
        Ok(self.transfer(upstream, None, &arguments)?.unwrap_or_default())
    }

    /// False if the server declines.
    pub(super) fn git_fetch(
        &self,
        upstream: &Upstream,
        into: Held<'_>,
        options: &[&str],
        refs: &[&str],
    ) -> Result<bool> {
        // The progress lines are the sign of life that the timeout waits for.
        let arguments = [&["fetch", "--progress", "--no-tags"], options, &["--", &upstream.url], refs].concat();
        let answer = self.transfer(upstream, Some(into), &arguments);
        files::remove(&into.path.join("FETCH_HEAD"))?;
        Ok(answer?.is_some())
    }

    /// Runs a command that needs no network, and returns what it prints.
    pub(super) fn git(&self, git_dir: &Path, lock: Option<&Lock>, arguments: &[&str]) -> Result<String> {
        let output =
            self.job(git_dir, arguments)?.output_with(&Shared { lock: lock.map(AsFd::as_fd), job_pool: None })?;
        if output.ending.is_success() {
            return Ok(output.stdout);
        }
        Err(explain(format!("`git {}` failed in {}", arguments[0], git_dir.display()), git_dir, &output))
    }

    fn transfer(&self, upstream: &Upstream, into: Option<Held<'_>>, arguments: &[&str]) -> Result<Option<String>> {
        // With no repository of its own, git would take the settings of the one around the working directory.
        let git_dir = into.map_or(Path::new("/dev/null"), |held| held.path);
        let mut job = self.job(git_dir, arguments)?;
        if !upstream.from_user {
            job.env.insert("GIT_PROTOCOL_FROM_USER".to_owned(), "0".to_owned());
        }
        let shared = Shared { lock: into.map(|held| held.lock.as_fd()), job_pool: None };
        let timeout = self.timeout()?;
        self.with_retries(&upstream.url, || {
            into.map_or(Ok(()), |held| repository::mend(held.path))?;
            let mut output = watch(&without_prompts(job.clone()), &shared, timeout)?;
            if says(&output, &DENIED) && self.is_attended() {
                let _terminal = TERMINAL.lock().unwrap_or_else(PoisonError::into_inner);
                self.progress.status("Signing in", format!("to {upstream}"));
                output = watch(&Job { attended: true, ..job.clone() }, &shared, timeout.max(ATTENDED_TIMEOUT))?;
            }
            if output.ending.is_success() {
                return Ok(Some(output.stdout));
            }
            if says(&output, &DECLINED) {
                return Ok(None);
            }
            let error = explain(format!("git cannot fetch from {upstream}"), git_dir, &output);
            Err(if says(&output, &DENIED) {
                Failure::Final(error.help(
                    "check that `git ls-remote` reads that URL without asking: give git a credential helper, or ssh \
                     an agent and a known host key",
                ))
            } else if error.kind != ErrorKind::Source {
                Failure::Final(error)
            } else if says(&output, &HOPELESS) || upstream.path.is_some() {
                Failure::Final(error.help("check the URL, and that `git clone` can get it"))
            } else {
                Failure::Broken(error)
            })
        })
    }

    fn is_attended(&self) -> bool {
        io::stdin().is_terminal() && io::stderr().is_terminal() && !self.environ.is_on("CI")
    }

    fn job(&self, git_dir: &Path, arguments: &[&str]) -> Result<Job> {
        let git = self
            .environ
            .which("git")
            .ok_or_else(|| unavailable("the program `git` is not on PATH").help("install the package `git`"))?;
        let mut argv = vec![git.to_string_lossy().into_owned(), format!("--git-dir={}", git_dir.display())];
        argv.extend(SETTINGS.iter().flat_map(|setting| ["-c", setting]).map(str::to_owned));
        argv.extend(arguments.iter().map(|&argument| argument.to_owned()));
        let inherited = self.environ.variables().filter(|(name, _)| !REPOSITORY_VARIABLES.contains(name));
        // Its messages are matched in English.
        let own = [("LC_ALL", "C"), ("GIT_NO_REPLACE_OBJECTS", "1")];
        let env: BTreeMap<_, _> =
            inherited.chain(own).map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
        Ok(Job { argv, env, directory: self.environ.working_dir.clone(), ..Job::default() })
    }
}

/// An unattended job has no terminal. This keeps it from opening a window in its place.
fn without_prompts(mut job: Job) -> Job {
    if !job.env.contains_key("SSH_ASKPASS_REQUIRE") {
        job.env.remove("SSH_ASKPASS");
        job.env.insert("SSH_ASKPASS_REQUIRE".to_owned(), "never".to_owned());
    }
    job.env.insert("GIT_TERMINAL_PROMPT".to_owned(), "0".to_owned());
    job.env.insert("GCM_INTERACTIVE".to_owned(), "never".to_owned());
    job
}

/// Runs `job` until it ends or has printed nothing for `timeout`.
fn watch(job: &Job, shared: &Shared<'_>, timeout: Duration) -> Result<Output> {
    let (out_reader, out_writer) = io::pipe()?;
    let (err_reader, err_writer) = io::pipe()?;
    let running = job.start(out_writer.into(), err_writer.into(), shared)?;
    let (sender, chunks) = mpsc::channel();
    let mut printed = [Vec::new(), Vec::new()];
    for (stream, mut pipe) in [out_reader, err_reader].into_iter().enumerate() {
        let sender = sender.clone();
        std::thread::spawn(move || {
            let mut buffer = [0; 1 << 14];
            while let Ok(count @ 1..) = pipe.read(&mut buffer) {
                let _ = sender.send((stream, buffer[..count].to_vec()));
            }
        });
    }
    drop(sender);
    let ending = loop {
        match chunks.recv_timeout(timeout) {
            Ok((stream, chunk)) => printed[stream].extend(chunk),
            Err(mpsc::RecvTimeoutError::Disconnected) => break running.wait(),
            Err(mpsc::RecvTimeoutError::Timeout) => {
                drop(running);
                printed[1].extend(format!("\n{}", retry::silent_for(timeout)).bytes());
                break ExitStatus::Signalled(rustix::process::Signal::KILL.as_raw());
            }
        }
    };
    let [stdout, stderr] = printed.map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    Ok(Output { ending, stdout, stderr })
}

fn says(output: &Output, phrases: &[&str]) -> bool {
    let text = output.stderr.to_lowercase();
    !output.ending.is_success() && phrases.iter().any(|phrase| text.contains(phrase))
}

fn explain(message: String, git_dir: &Path, output: &Output) -> Error {
    if output.ending == ExitStatus::Stopped {
        return Error::new(ErrorKind::Interrupted, "git was stopped");
    }
    if says(output, &DISK_FULL) {
        return files::failed("write to", git_dir)(io::Error::from(rustix::io::Errno::NOSPC));
    }
    let text = url::redact_all(&output.stderr);
    let is_progress = |line: &str| line.contains("% (") || line.ends_with(", done.");
    let lines: Vec<_> =
        text.split(['\r', '\n']).map(str::trim).filter(|line| !line.is_empty() && !is_progress(line)).collect();
    if lines.is_empty() {
        return unavailable(format!("{message}: it {}", output.ending));
    }
    let shown = &lines[lines.len().saturating_sub(SHOWN_LINES)..];
    shown.iter().fold(unavailable(message), |error, line| error.note(line.replace(char::is_control, " ")))
}
