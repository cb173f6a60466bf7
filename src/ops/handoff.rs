//! `run`, `shell`, `env` and `cmake-args`. Each installs the missing packages, and then makes them usable.

use std::{
    collections::BTreeMap,
    convert::Infallible,
    ffi::{OsStr, OsString},
    io::{self, Write},
    os::unix::process::{CommandExt, parent_id},
    path::PathBuf,
    process::Command,
};

use serde::Serialize;

use super::{Session, install::install_missing, selection::Selection};
use crate::{
    base::{
        environ::ADDED_VARIABLES,
        error::{Error, ErrorKind, Result},
        process_limits, sharing,
        shell::in_quotes,
    },
    handoff::{self, Handoff, ProjectInputs},
    install::InstallReport,
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ShellSyntax {
    Posix,
    Fish,
    Direnv,
}

#[derive(Serialize)]
pub struct ShellEnvironment {
    variables: BTreeMap<String, String>,
    /// The commands that set the variables. It is empty with `--json`, which can carry values that a script cannot.
    #[serde(skip)]
    pub script: String,
}

#[derive(Serialize)]
pub struct CmakeArguments {
    pub arguments: Vec<String>,
}

/// One installed lane or request.
struct Prepared {
    selection: Selection,
    /// Its lease keeps the prefixes from being removed.
    installed: InstallReport,
    handoff: Handoff,
}

fn prepare(session: &Session, specs: &[String]) -> Result<Prepared> {
    session.refuse_all_lanes("this command hands over one lane")?;
    let selection = Selection::new(session, specs)?;
    let installed = install_missing(session, &selection)?;
    let handoff = selection.handoff(session, 0)?;
    Ok(Prepared {
        selection,
        installed,
        handoff,
    })
}

/// As [`prepare`], for a command after which the graph's programs run in the user's environment.
fn prepare_environment(session: &Session, specs: &[String]) -> Result<Prepared> {
    let mut prepared = prepare(session, specs)?;
    prepared.handoff.add_run_paths_to_environment();
    let library_path = prepared.handoff.library_path(session.environ());
    if !library_path.is_empty()
        && let Some(warning) = prepared.selection.plans[0].shadowed_libraries(&library_path)
    {
        session.progress.warn(warning);
    }
    Ok(prepared)
}

/// Replaces this process with `program`, so it returns only if that fails.
pub fn run(session: &Session, specs: &[String], program: &OsStr, arguments: &[OsString]) -> Result<Infallible> {
    exec(session, specs, Command::new(program).args(arguments))
}

/// Replaces this process with the user's shell, so it returns only if that fails.
pub fn shell(session: &Session, specs: &[String]) -> Result<Infallible> {
    let shell = session.environ().get("SHELL").unwrap_or("/bin/sh");
    exec(session, specs, Command::new(shell).env("STACK_SHELL", "1"))
}

/// With `exec`, the program receives the signals, gives the exit code and keeps the lease, and no parent has to wait.
fn exec(session: &Session, specs: &[String], command: &mut Command) -> Result<Infallible> {
    let prepared = prepare_environment(session, specs)?;
    if let Some(lease) = &prepared.installed.lease {
        lease.hand_over()?;
    }
    sharing::restore_umask();
    process_limits::lower_open_files(process_limits::user_open_files());
    for name in ADDED_VARIABLES
        .iter()
        .filter(|name| session.environ().get(name).is_none())
    {
        command.env_remove(name);
    }
    let words = [command.get_program()].into_iter().chain(command.get_args());
    let words: Vec<String> = words.map(|word| word.to_string_lossy().into_owned()).collect();
    crate::process::ProcessLog::start(&words, &session.environ().working_dir);
    let cause = command.envs(prepared.handoff.variables(session.environ())).exec();
    let program = command.get_program().display();
    Err(match cause.kind() {
        io::ErrorKind::NotFound => Error::new(ErrorKind::NotFound, format!("there is no program `{program}`"))
            .help("check its name, and that its package is among the specs"),
        _ => Error::new(ErrorKind::CannotRun, format!("cannot run `{program}`: {cause}")),
    })
}

/// Without a `syntax`, it uses that of the calling shell.
pub fn env(session: &Session, specs: &[String], syntax: Option<ShellSyntax>) -> Result<ShellEnvironment> {
    let syntax = syntax.unwrap_or_else(|| calling_shell(session));
    let prepared = prepare_environment(session, specs)?;
    let script = if session.flags().json {
        String::new()
    } else {
        script(&prepared, syntax)?
    };
    let variables = prepared.handoff.variables(session.environ());
    let variables = variables
        .into_iter()
        .map(|(name, value)| (name.to_owned(), value))
        .collect();
    Ok(ShellEnvironment { variables, script })
}

fn script(prepared: &Prepared, syntax: ShellSyntax) -> Result<String> {
    if syntax == ShellSyntax::Fish {
        return prepared.handoff.fish_script();
    }
    let mut script = prepared.handoff.posix_script()?;
    if syntax == ShellSyntax::Direnv
        && let Some(project) = &prepared.selection.project
    {
        for file in prepared.selection.inputs.iter().flat_map(ProjectInputs::files) {
            let file = project.manifest.directory.path().join(file);
            script += &format!("watch_file {};\n", in_quotes(&file.to_string_lossy()));
        }
    }
    Ok(script)
}

/// This looks at the parent process, because `$SHELL` would be wrong for a bash script that a fish user runs.
fn calling_shell(session: &Session) -> ShellSyntax {
    if session.environ().is_on("DIRENV_IN_ENVRC") {
        return ShellSyntax::Direnv;
    }
    let parent = std::fs::read_to_string(format!("/proc/{}/comm", parent_id())).unwrap_or_default();
    if parent.trim() == "fish" {
        ShellSyntax::Fish
    } else {
        ShellSyntax::Posix
    }
}

/// Appends the environment to the files from which GitHub Actions sets up the later steps of a job.
pub fn env_for_github(session: &Session, specs: &[String]) -> Result<()> {
    let file = |variable| {
        session.environ().get(variable).ok_or_else(|| {
            Error::usage(format!("{variable} is not set")).help("`--shell github` is for a step of GitHub Actions")
        })
    };
    let paths = [file("GITHUB_ENV")?, file("GITHUB_PATH")?];
    let prepared = prepare_environment(session, specs)?;
    for (path, lines) in paths.into_iter().zip(prepared.handoff.github_files(session.environ())?) {
        fs_err::File::options()
            .append(true)
            .create(true)
            .open(path)?
            .write_all(lines.as_bytes())?;
    }
    Ok(())
}

/// The text is meant for `$(stack cmake-args)`, where the shell splits words. So it leaves out each value that would
/// be split, and JSON does not.
pub fn cmake_args(session: &Session, specs: &[String]) -> Result<CmakeArguments> {
    let Prepared {
        selection,
        installed: _installed,
        handoff,
    } = prepare(session, specs)?;
    let in_project = selection
        .project
        .as_ref()
        .map(|project| project.manifest.directory.toolchain_file(&selection.lanes[0]));
    let toolchain_file = match in_project {
        Some(path) if handoff::is_plain(&path.to_string_lossy()) => path,
        _ => toolchain_file_outside_project(session, &handoff)?,
    };
    let mut arguments = Vec::new();
    for (name, value) in handoff.cmake_arguments(&toolchain_file) {
        // The first argument names the toolchain file, which is always needed.
        if session.flags().json || arguments.is_empty() || handoff::is_plain(&value) {
            arguments.push(format!("-D{name}={value}"));
        } else {
            let warning = Error::other(format!(
                "`{name}` is left out, since a plain argument cannot carry its value"
            ));
            session.progress.warn(
                warning
                    .note("CMake gets it from the toolchain file")
                    .help("`--json` prints it too"),
            );
        }
    }
    Ok(CmakeArguments { arguments })
}

/// The file is in the cache. If that is read-only, it is in the user's own directory.
fn toolchain_file_outside_project(session: &Session, handoff: &Handoff) -> Result<PathBuf> {
    handoff
        .toolchain_file_in(&session.store.layout.toolchain_files())
        .or_else(|error| {
            let own = session.environ().xdg_dir("XDG_STATE_HOME", ".local/state");
            let own = own.filter(|path| handoff::is_plain(&path.to_string_lossy()));
            own.and_then(|own| handoff.toolchain_file_in(&own.join("cmake")).ok())
                .ok_or_else(|| error.help("or set XDG_STATE_HOME to a directory that you can write to"))
        })
}
