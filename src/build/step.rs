//! Runs the commands of one build, each under a supervisor, into one log.

use std::{
    io::{self, Write},
    os::fd::AsFd,
    path::PathBuf,
};

use super::{Builder, environment::Environment, failure::Failure, jobs::Slot, output, workspace::Workspace};
use crate::{
    base::{
        error::{Error, ErrorKind, Result},
        event::Event,
        files,
        lock::Lock,
        sharing,
        shell::shell_word,
    },
    plan::{Package, Places},
    process::{ExitStatus, Job, Shared},
};

pub struct Step {
    pub phase: &'static str,
    pub directory: PathBuf,
    pub argv: Vec<String>,
    /// Whether a make in it may run several jobs.
    pub parallel: bool,
    /// Whether it may be told the whole job count, since each of its jobs waits for a slot of the pool.
    pub waits_for_slots: bool,
}

pub struct Runner<'a> {
    builder: &'a Builder<'a>,
    package: &'a Package,
    workspace: &'a Workspace,
    environment: &'a Environment,
    lock: &'a Lock,
    slot: &'a Slot<'a>,
    log: fs_err::File,
    last: Option<Job>,
}

impl<'a> Runner<'a> {
    pub fn new(
        builder: &'a Builder<'a>,
        package: &'a Package,
        workspace: &'a Workspace,
        environment: &'a Environment,
        lock: &'a Lock,
        slot: &'a Slot<'a>,
    ) -> Result<Self> {
        let path = builder.store.log(&package.key);
        files::write_whole(&path, format!("==> {} /{}\n", package.key.label(), package.key.hash))?;
        let log = fs_err::File::options().append(true).open(path)?;
        Ok(Self { builder, package, workspace, environment, lock, slot, log, last: None })
    }

    pub fn run(&mut self, step: &Step) -> Result<()> {
        let (progress, pool, task) = (self.builder.progress, self.builder.pool, self.package.key.label());
        self.builder.phases.announce(progress, &task, step.phase);
        let job_memory = self.package.build().and_then(|build| build.memory_per_job);
        let fitting = job_memory.map_or(pool.jobs, |memory| pool.budget.jobs_of(memory).min(pool.jobs));
        // A step that is told a count, or must keep below one, cannot draw on the pool as it goes.
        let is_told = !step.waits_for_slots && step.argv.iter().any(|word| Places::needs_jobs(word));
        let is_counted = is_told
            || step.parallel
                && (fitting < pool.jobs || self.environment.variables.values().any(|value| Places::needs_jobs(value)));
        let jobs = match (is_counted, step.waits_for_slots) {
            (true, _) => self.slot.widen(fitting),
            (false, true) => self.slot.lend(),
            (false, false) => 1,
        };
        let places = self.environment.places.clone().with_jobs(jobs);
        let mut env = places.fill_all(&self.environment.variables)?;
        if is_counted && step.parallel {
            env.entry("MAKEFLAGS".to_owned()).or_insert_with(|| format!("-j{jobs}"));
        }
        let scratch = self.workspace.temporary.path().to_owned();
        let own = [self.workspace.top.clone(), self.package.padded_prefix.clone()];
        let mut writable = [own.clone(), [scratch.clone(), "/dev".into()]].concat();
        writable.extend(self.builder.compiler_caches.iter().cloned());
        writable.push(self.builder.store.compiler_cache(&self.package.key.name));
        let argv = step.argv.iter().map(|word| places.fill(word)).collect::<Result<_>>()?;
        let job = Job {
            argv,
            directory: step.directory.clone(),
            env,
            attended: false,
            writable: Some(writable),
            offline: self.package.build().is_some_and(|build| build.system == crate::recipe::BuildSystem::Pip),
            scratch: Some(scratch),
            for_group: if sharing::is_shared(&self.builder.store.cache) { own.to_vec() } else { Vec::new() },
        };
        let command = job.argv.iter().map(|word| shell_word(word)).collect::<Vec<_>>().join(" ");
        writeln!(self.log, "==> {}: {command}", step.phase)?;

        let shared =
            Shared { job_pool: (step.parallel && !is_counted).then(|| pool.ends()), lock: Some(self.lock.as_fd()) };
        let (reader, writer) = io::pipe()?;
        let running = job.start(writer.try_clone()?.into(), writer.into(), &shared)?;
        let seen = output::follow(reader, &mut self.log, |percent| {
            progress.report(Event::Percent { task: task.clone(), percent })
        })?;
        let ending = running.wait();
        self.slot.narrow();
        self.last = Some(job);
        match ending {
            ExitStatus::Exited(0) => Ok(()),
            ExitStatus::Stopped => Err(Error::new(ErrorKind::Interrupted, format!("the build of {task} was stopped"))),
            ending => {
                let directories = [&self.workspace.top, self.workspace.temporary.path()];
                let failure = Failure {
                    task: &task,
                    step,
                    command: &command,
                    ending,
                    seen,
                    jobs: if is_counted { jobs } else { pool.jobs },
                    directories,
                };
                Err(self.pointing_to_log(failure.explain()))
            }
        }
    }

    /// Adds where the log is, and how to enter the build directory as the last command found it.
    pub fn pointing_to_log(&self, error: Error) -> Error {
        let error = error.help(format!("the whole log is {}", self.log.path().display()));
        let Some(job) = &self.last else { return error };
        let mut env = job.env.clone();
        env.insert("TMPDIR".to_owned(), "/tmp".to_owned());
        let variables: String =
            env.iter().map(|(name, value)| format!("  {} \\\n", shell_word(&format!("{name}={value}")))).collect();
        let script = format!(
            "#!/bin/sh\n# Enters the kept build directory with the build's environment, or runs the given command there.\n\
             [ $# -gt 0 ] || set -- \"${{SHELL:-/bin/sh}}\"\ncd {} && exec env -i TERM=\"$TERM\" \\\n{variables}  \"$@\"\n",
            shell_word(&job.directory.to_string_lossy())
        );
        let path = self.log.path().with_extension("sh");
        match files::write_whole(&path, script) {
            Ok(()) => {
                error.help(format!("to enter the kept build directory with its environment: sh {}", path.display()))
            }
            Err(_) => error,
        }
    }
}
