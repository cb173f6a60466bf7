//! `completions`. The script that it prints calls this program at each Tab, so it can offer the available recipes.

use std::{ffi::OsString, sync::Arc};

use clap::{Args, Command, FromArgMatches, ValueEnum, builder::StyledStr};
use clap_complete::{
    ArgValueCandidates, CompletionCandidate,
    env::{Bash, EnvCompleter, Fish, Zsh},
};

use super::{App, Options, commands};
use crate::{
    base::{
        environ::Environ,
        error::{Error, Result},
    },
    ops::completion::{self, Candidate, Candidates},
    ui::Ui,
};

/// The script sets this variable to the name of its shell.
pub const VARIABLE: &str = "STACK_COMPLETE";

#[derive(Args)]
pub struct Arguments {
    /// The shell that will read it
    #[arg(ignore_case = true)]
    shell: Shell,
}

#[derive(Clone, Copy, ValueEnum)]
enum Shell {
    Bash,
    Zsh,
    Fish,
}

impl Shell {
    fn completer(self) -> &'static dyn EnvCompleter {
        match self {
            Self::Bash => &Bash,
            Self::Zsh => &Zsh,
            Self::Fish => &Fish,
        }
    }
}

pub fn script(arguments: &Arguments, environ: &Environ, ui: &Ui) -> Result<()> {
    let (program, mut script) = (&environ.program, Vec::new());
    arguments
        .shell
        .completer()
        .write_registration(VARIABLE, program, program, program, &mut script)?;
    ui.print(script)
}

/// Answers the script, which passes `--` and then the line that is being typed.
pub fn complete(shell: &str, environ: &Environ, ui: &Arc<Ui>) -> Result<()> {
    let shell = Shell::from_str(shell, true).map_err(|_| {
        Error::usage(format!("{VARIABLE} is only for the scripts of `stack completions`")).help("unset it")
    })?;
    let line: Vec<OsString> = std::env::args_os().skip(2).collect();
    // Errors are not shown in the middle of the user's line. The command reports them when it runs.
    let candidates = find_candidates(&line, environ, ui).unwrap_or_default();
    let mut command = commands::command_line(&environ.program);
    command.build();
    let mut command = with_candidates(command, &candidates);
    let mut answer = Vec::new();
    // This fails if no word matches, and then the answer is empty.
    let _ = shell
        .completer()
        .write_complete(&mut command, line, Some(&environ.working_dir), &mut answer);
    ui.print(answer)
}

/// Flags that are already typed, such as `--recipes`, apply to the candidates.
fn find_candidates(line: &[OsString], environ: &Environ, ui: &Arc<Ui>) -> Option<Candidates> {
    let (current, earlier) = line.split_last()?;
    let matches = commands::command_line(&environ.program)
        .ignore_errors(true)
        .try_get_matches_from(earlier)
        .ok()?;
    let app = App::new(Options::from_arg_matches(&matches).ok()?, environ.clone(), ui).ok()?;
    completion::candidates(&app.session, earlier, current).ok()
}

fn with_candidates(command: Command, all: &Candidates) -> Command {
    let attach = |argument: clap::Arg| {
        let candidates = match argument.get_id().as_str() {
            "specs" => all.specs.clone(),
            "names" | "external" | "prefer" | "only" => all.packages.clone(),
            "lane" | "lanes" => all.lanes.clone(),
            _ => return argument,
        };
        let convert = |Candidate { word, description }: &Candidate| {
            CompletionCandidate::new(word).help(description.as_ref().map(StyledStr::from))
        };
        argument.add(ArgValueCandidates::new(move || {
            candidates.iter().map(convert).collect()
        }))
    };
    command
        .mut_args(attach)
        .mut_subcommands(|subcommand| with_candidates(subcommand, all))
}
