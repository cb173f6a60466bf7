//! Runs the commands of one build, each under a supervisor, and writes their output to one log.

use std::{
    io::{self, Write},
    os::fd::AsFd,
    path::{Path, PathBuf},
};

use super::{
    Builder, RunningBuild, expand::ExpansionContext, failure::CommandFailure, jobs::JobSlot, other_copies, output,
    sandbox_hints,
};
use crate::{
    base::{
        error::{Error, ErrorKind, Result},
        event::Event,
        files,
        lock::Lock,
        sharing,
        shell::shell_word,
    },
    build_spec::{Arg, Command, JobControl, Phase, Precondition},
    process::{ExitStatus, HostNamespaces, ProcessSpec, SharedDescriptors},
};

/// Linux starts no program that has a longer argument or variable.
const LONGEST_ARGUMENT: usize = (128 << 10) - 1;

const PROXY_VARIABLES: [&str; 4] = ["http_proxy", "https_proxy", "ftp_proxy", "all_proxy"];
/// This is no valid address, so a download fails at once. CMake would try an unreachable server again for over two minutes.
/// It also stops most downloads on a machine that has no sandbox for the network.
const NO_NETWORK_PROXY: &str = "this-build-has:no-network";

pub struct CommandRunner<'a> {
    builder: &'a Builder<'a>,
    build: &'a RunningBuild<'a>,
    lock: &'a Lock,
    slot: &'a JobSlot<'a>,
    log: fs_err::File,
    last_job: Option<ProcessSpec>,
    /// Whether the compilers must list the headers that they read, also where the build does not ask them to.
    logs_headers: bool,
}

/// How many jobs one command may run.
struct CommandJobCount {
    /// The value of [`Arg::Jobs`].
    count: usize,
    /// Whether the build keeps `count` slots for the whole command. Otherwise the command takes slots as it goes.
    is_reserved: bool,
}

impl<'a> CommandRunner<'a> {
    pub fn new(
        builder: &'a Builder<'a>,
        build: &'a RunningBuild<'a>,
        lock: &'a Lock,
        slot: &'a JobSlot<'a>,
    ) -> Result<Self> {
        let key = &build.request.key;
        let path = builder.store.log(key);
        files::write_atomically(&path, format!("==> {} /{}\n", key.label(), key.hash))?;
        let log = fs_err::File::options().append(true).open(path)?;
        Ok(Self {
            builder,
            build,
            lock,
            slot,
            log,
            last_job: None,
            // ccache takes the variable for a request of the build, and would put the list into its cache.
            logs_headers: build.ccache.is_none() && other_copies::host_has_same_headers(build.request),
        })
    }

    pub fn run(&mut self, command: &Command, phase: Phase) -> Result<()> {
        let RunningBuild {
            request,
            tools,
            substitutions,
            ccache,
            ..
        } = self.build;
        let directory = PathBuf::from(substitutions.text(&command.directory)?);
        if !command
            .only_if
            .iter()
            .all(|precondition| is_met(precondition, &directory))
        {
            return Ok(());
        }
        if let Some(tool) = command.needs_tool.as_ref().filter(|tool| tools.missing.contains(*tool)) {
            let programs =
                (self.builder.install_tool)(tool).map_err(|failure| missing_tool(command, tool, &failure))?;
            self.build.dirs.add_programs(&programs)?;
        }
        self.builder.announce(request, phase);
        let share = self.take_jobs(command);
        let mut job = self.job(command, directory, &share)?;
        if self.logs_headers && phase == Phase::Build {
            let log = self.build.dirs.build_dir.join(other_copies::HEADER_LOG);
            job.env
                .insert("SUNPRO_DEPENDENCIES".to_owned(), log.to_string_lossy().into_owned());
        }
        self.check_lengths(&job)?;
        if let Some(ccache) = ccache {
            ccache.before_command(&mut job, phase);
        }
        let directory = job.directory.clone();
        self.run_job(job, phase, command, &share)?;
        match ccache {
            Some(ccache) => ccache.after_command(&directory, phase),
            None => Ok(()),
        }
    }

    fn is_offline(&self, command: &Command) -> bool {
        command.offline || self.build.request.is_offline()
    }

    fn check_lengths(&self, job: &ProcessSpec) -> Result<()> {
        let variables = job
            .env
            .iter()
            .map(|(name, value)| (name.as_str(), name.len() + 1 + value.len()));
        let arguments = job
            .argv
            .iter()
            .map(|word| (word.split('=').next().unwrap_or(word), word.len()));
        let Some((name, length)) = variables
            .chain(arguments)
            .find(|(_, length)| *length > LONGEST_ARGUMENT)
        else {
            return Ok(());
        };
        let request = self.build.request;
        let name: String = name.chars().take(40).collect();
        Err(Error::usage(format!(
            "cannot build {}: `{name}` has {length} bytes, and Linux allows {LONGEST_ARGUMENT}",
            request.key.label()
        ))
        .note(format!("the build sees {} packages", request.dependencies.len()))
        .help("shorten that value, or give the package fewer dependencies"))
    }

    fn take_jobs(&self, command: &Command) -> CommandJobCount {
        let (jobserver, request) = (self.builder.jobserver, self.build.request);
        let limit = request.memory_per_job.map_or(jobserver.jobs, |memory| {
            jobserver.limits.jobs_that_fit(memory).min(jobserver.jobs)
        });
        // A command that is told a count, or that must stay below one, cannot take slots as it goes.
        let count_in_argv = command.jobs != JobControl::SlotPerJob && command.argv.iter().any(Arg::uses_job_count);
        let has_limit = limit < jobserver.jobs || request.spec.env.values().any(Arg::uses_job_count);
        if count_in_argv || has_limit && command.jobs != JobControl::NoJobserver {
            return CommandJobCount {
                count: self.slot.reserve_share(limit),
                is_reserved: true,
            };
        }
        let count = if command.jobs == JobControl::SlotPerJob {
            self.slot.lend()
        } else {
            1
        };
        CommandJobCount {
            count,
            is_reserved: false,
        }
    }

    fn job(&self, command: &Command, directory: PathBuf, share: &CommandJobCount) -> Result<ProcessSpec> {
        let RunningBuild {
            request,
            dirs,
            substitutions,
            ..
        } = self.build;
        let store = self.builder.store;
        let scope = ExpansionContext {
            directory: &directory,
            jobs: share.count,
        };
        let mut env = substitutions.environment(scope)?;
        dirs.refused.add_variables(&mut env);
        if share.is_reserved && command.jobs != JobControl::NoJobserver {
            env.entry("MAKEFLAGS".to_owned())
                .or_insert_with(|| format!("-j{}", share.count));
        }
        let temp_dir = dirs.temporary.path().to_owned();
        let own = vec![dirs.build_dir.clone(), dirs.prefix.clone()];
        let mut writable = dirs.writable();
        if !request.spec.hides_host() {
            writable.push(store.compiler_cache(&request.key.name));
            writable.extend(self.builder.compiler_caches.iter().cloned());
        }
        let offline = self.is_offline(command);
        if offline {
            env.extend(PROXY_VARIABLES.map(|name| (name.to_owned(), NO_NETWORK_PROXY.to_owned())));
        }
        let isolation = self.build.host_access.isolation().cloned();
        let host_namespaces = match isolation {
            Some(_) => None,
            None => HostNamespaces::available(&self.build.private_tmp, offline).ok(),
        };
        let has_own_network = host_namespaces
            .as_ref()
            .is_some_and(|namespaces| namespaces.has_own_network);
        Ok(ProcessSpec {
            argv: substitutions.all_words(&command.argv, scope)?,
            env,
            interactive: false,
            writable: Some(writable),
            denies_tcp: command.offline || offline && !has_own_network,
            host_namespaces,
            isolation,
            scratch: Some(temp_dir),
            for_group: if sharing::is_shared(&store.cache) {
                own
            } else {
                Vec::new()
            },
            directory,
        })
    }

    fn run_job(&mut self, job: ProcessSpec, phase: Phase, command: &Command, share: &CommandJobCount) -> Result<()> {
        let (jobserver, label) = (self.builder.jobserver, self.build.request.key.label());
        let command_line = job
            .argv
            .iter()
            .map(|word| shell_word(word))
            .collect::<Vec<_>>()
            .join(" ");
        writeln!(self.log, "==> {}: {command_line}", phase.name())?;

        let jobserver =
            (command.jobs != JobControl::NoJobserver && !share.is_reserved).then(|| jobserver.descriptors());
        let shared = SharedDescriptors {
            jobserver,
            lock: Some(self.lock.as_fd()),
        };
        let (reader, writer) = io::pipe()?;
        let running = job.start(writer.try_clone()?.into(), writer.into(), &shared)?;
        let summary = output::follow(reader, &mut self.log, |percent| {
            self.builder.progress.report(Event::Percent {
                task: label.clone(),
                percent,
            });
        })?;
        let status = running.wait();
        self.slot.end_step();
        self.last_job = Some(job);
        match status {
            ExitStatus::Exited(0) => Ok(()),
            ExitStatus::Stopped => Err(Error::new(
                ErrorKind::Interrupted,
                format!("the build of {label} was stopped"),
            )),
            status => {
                let failure = CommandFailure {
                    label: &label,
                    phase,
                    command_line: &command_line,
                    status,
                    summary,
                    jobs: if share.is_reserved {
                        share.count
                    } else {
                        self.builder.jobserver.jobs
                    },
                    dirs: &self.build.dirs,
                    checkout: self.build.request.spec.source.checkout(),
                };
                Err(self.point_to_log(sandbox_hints::add(
                    failure.explain(),
                    self.build,
                    self.is_offline(command),
                    self.log.path(),
                )))
            }
        }
    }

    /// Adds to `error` where the log is, and how to enter the build directory as the last command found it.
    pub fn point_to_log(&self, error: Error) -> Error {
        let error = error.help(format!("the whole log is {}", self.log.path().display()));
        let Some(job) = &self.last_job else { return error };
        let mut env = job.env.clone();
        env.insert("TMPDIR".to_owned(), "/tmp".to_owned());
        let variables: String = env
            .iter()
            .map(|(name, value)| format!("  {} \\\n", shell_word(&format!("{name}={value}"))))
            .collect();
        let script = format!(
            "#!/bin/sh\n# Enters the kept build directory with the build's environment, or runs the given command there.\n\
             [ $# -gt 0 ] || set -- \"${{SHELL:-/bin/sh}}\"\ncd {} && exec env -i TERM=\"$TERM\" \\\n{variables}  \"$@\"\n",
            shell_word(&job.directory.to_string_lossy())
        );
        let path = self.log.path().with_extension("sh");
        match files::write_atomically(&path, script) {
            Ok(()) => error.help(format!(
                "to enter the kept build directory with its environment: sh {}",
                path.display()
            )),
            Err(_) => error,
        }
    }
}

/// `failure` says why the tool could not be downloaded, and how to install it.
fn missing_tool(command: &Command, tool: &str, failure: &Error) -> Error {
    let absent = command.only_if.iter().find_map(|precondition| match precondition {
        Precondition::Missing(file) => Some(format!("the source has no `{file}`, and making one")),
        Precondition::Exists(_) => None,
    });
    let error =
        Error::other(format!("{} needs {tool}", absent.as_deref().unwrap_or("the build"))).note(failure.to_string());
    failure
        .helps
        .iter()
        .fold(failure.notes.iter().fold(error, Error::note), Error::help)
}

fn is_met(precondition: &Precondition, directory: &Path) -> bool {
    match precondition {
        Precondition::Exists(file) => directory.join(file).exists(),
        Precondition::Missing(file) => !directory.join(file).exists(),
    }
}
