//! `run`, `shell`, `env` and `cmake-args`: install what is missing, then hand it over.

use std::{
    ffi::OsString,
    io::{self, Write},
    os::unix::process::{CommandExt, parent_id},
    process::Command,
};

use clap::{Args, ValueEnum};
use serde_json::json;

use super::{
    Session, Specs, install,
    selection::{self, Selection},
};
use crate::{
    base::{
        error::{Error, ErrorKind, Result},
        shell::in_quotes,
    },
    handoff::{self, Handoff},
    install::Installed,
};

#[derive(Args)]
pub struct RunArguments {
    #[command(flatten)]
    specs: Specs,
    /// The program and its arguments
    #[arg(last = true, required = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

#[derive(Args)]
pub struct EnvArguments {
    #[command(flatten)]
    specs: Specs,
    /// Whose syntax to print; `github` appends to $GITHUB_ENV and $GITHUB_PATH [default: fish under fish, else sh]
    #[arg(long, ignore_case = true)]
    shell: Option<Shell>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Shell {
    Sh,
    Bash,
    Zsh,
    Fish,
    Direnv,
    Github,
}

fn prepare(session: &Session, specs: &Specs) -> Result<(Selection, Installed, Handoff)> {
    if session.options.all_lanes {
        return Err(Error::usage("this command hands over one lane").help("choose it with `--lane NAME`"));
    }
    let selection = selection::select(session, &specs.specs)?;
    let installed = install::ensure(session, &selection)?;
    let handoff = selection.handoff(session, 0)?;
    Ok((selection, installed, handoff))
}

pub fn run(session: &Session, arguments: &RunArguments) -> Result<()> {
    become_program(session, &arguments.specs, Command::new(&arguments.command[0]).args(&arguments.command[1..]))
}

pub fn shell(session: &Session, specs: &Specs) -> Result<()> {
    become_program(
        session,
        specs,
        Command::new(session.environ.get("SHELL").unwrap_or("/bin/sh")).env("STACK_SHELL", "1"),
    )
}

/// The program takes this process's place, and with it the signals, the exit code and the lease on the prefixes.
fn become_program(session: &Session, specs: &Specs, command: &mut Command) -> Result<()> {
    let (_, installed, handoff) = prepare(session, specs)?;
    installed.lease.iter().try_for_each(|lease| lease.lock.keep_across_exec())?;
    crate::base::sharing::restore_umask();
    let cause = command.envs(handoff.variables(&session.environ)).exec();
    let program = command.get_program().display();
    Err(match cause.kind() {
        io::ErrorKind::NotFound => Error::new(ErrorKind::NotFound, format!("there is no program `{program}`"))
            .help("check its name, and that its package is among the specs"),
        _ => Error::new(ErrorKind::CannotRun, format!("cannot run `{program}`: {cause}")),
    })
}

pub fn env(session: &Session, arguments: &EnvArguments) -> Result<()> {
    let shell = arguments.shell.unwrap_or_else(|| calling_shell(session));
    let github_file = |name| {
        let unset =
            || Error::usage(format!("{name} is not set")).help("`--shell github` is for a step of GitHub Actions");
        session.environ.get(name).ok_or_else(unset)
    };
    let github_files =
        (shell == Shell::Github).then(|| ["GITHUB_ENV", "GITHUB_PATH"].map(github_file).into_iter().collect());
    let github_files: Vec<&str> = github_files.transpose()?.unwrap_or_default();
    let (selection, _installed, handoff) = prepare(session, &arguments.specs)?;
    match shell {
        Shell::Github => {
            github_files.iter().zip(handoff.github_files(&session.environ)?).try_for_each(|(path, lines)| {
                Ok(fs_err::File::options().append(true).create(true).open(path)?.write_all(lines.as_bytes())?)
            })
        }
        _ if session.options.json => {
            session.ui.print_json(&json!({ "variables": handoff.variables(&session.environ) }))
        }
        Shell::Sh | Shell::Bash | Shell::Zsh => session.ui.print(handoff.posix_script()?),
        Shell::Fish => session.ui.print(handoff.fish_script()?),
        Shell::Direnv => {
            let directories = selection.project.iter().map(|project| &project.manifest.directory);
            let watched = directories.flat_map(|directory| [directory.manifest(), directory.lock()]);
            let lines = watched.map(|file| format!("watch_file {};\n", in_quotes(&file.to_string_lossy())));
            session.ui.print(handoff.posix_script()? + &lines.collect::<String>())
        }
    }
}

/// `$SHELL` would be wrong for a fish user's bash script.
fn calling_shell(session: &Session) -> Shell {
    if session.environ.is_on("DIRENV_IN_ENVRC") {
        return Shell::Direnv;
    }
    let parent = std::fs::read_to_string(format!("/proc/{}/comm", parent_id())).unwrap_or_default();
    if parent.trim() == "fish" { Shell::Fish } else { Shell::Sh }
}

pub fn cmake_args(session: &Session, specs: &Specs) -> Result<()> {
    let (selection, _installed, handoff) = prepare(session, specs)?;
    let of_project =
        selection.project.as_ref().map(|project| project.manifest.directory.toolchain_file(&selection.lanes[0]));
    let toolchain_file = match of_project.filter(|path| handoff::is_plain(&path.to_string_lossy())) {
        Some(path) => path,
        None => handoff.toolchain_file_in(&session.store.cache)?,
    };
    let mut arguments = Vec::new();
    for (name, value) in handoff.cmake_arguments(&toolchain_file) {
        if session.options.json || arguments.is_empty() || handoff::is_plain(&value) {
            arguments.push(format!("-D{name}={value}"));
        } else {
            let warning = Error::other(format!("`{name}` is left out, since a plain argument cannot carry its value"));
            session.progress.warn(warning.note("CMake gets it from the toolchain file").help("`--json` prints it too"));
        }
    }
    if session.options.json {
        session.ui.print_json(&json!({ "arguments": arguments }))
    } else {
        session.ui.print(arguments.join(" ") + "\n")
    }
}
