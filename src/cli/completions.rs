//! `completions`. The script that it prints calls this program back at each Tab, so the recipes in reach are offered.

use std::{ffi::OsString, sync::Arc};

use clap::{Args, Command, FromArgMatches, ValueEnum, builder::StyledStr};
use clap_complete::{
    ArgValueCandidates, CompletionCandidate,
    env::{Bash, EnvCompleter, Fish, Zsh},
};

use super::{Options, Session, commands, project, selection};
use crate::{
    base::{
        environ::Environ,
        error::{Error, Result},
    },
    recipe::{Catalog, Value},
    spec::Name,
    ui::Ui,
};

/// Set by the script, to the name of its shell.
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
    arguments.shell.completer().write_registration(VARIABLE, program, program, program, &mut script)?;
    ui.print(script)
}

/// Answers the script, which passes `--` and then the line that is being typed.
pub fn complete(shell: &str, environ: &Environ, ui: &Arc<Ui>) -> Result<()> {
    let shell = Shell::from_str(shell, true).map_err(|_| {
        Error::usage(format!("{VARIABLE} is only for the scripts of `stack completions`")).help("unset it")
    })?;
    let line: Vec<OsString> = std::env::args_os().skip(2).collect();
    // A file with a fault is reported by the command itself, and not in the middle of the line.
    let offers = Offers::new(&line, environ, ui).unwrap_or_default();
    let mut command = offers.attach(commands::command_line(&environ.program));
    command.build();
    let mut answer = Vec::new();
    // It fails where nothing fits.
    let _ = shell.completer().write_complete(&mut command, line, Some(&environ.working_dir), &mut answer);
    ui.print(answer)
}

/// A word, and what it means.
type Offer = (String, Option<String>);

#[derive(Default)]
struct Offers {
    packages: Vec<Offer>,
    /// Packages, and what can follow one.
    specs: Vec<Offer>,
    lanes: Vec<Offer>,
}

impl Offers {
    fn new(line: &[OsString], environ: &Environ, ui: &Arc<Ui>) -> Option<Self> {
        let (current, typed) = line.split_last()?;
        let matches = commands::command_line(&environ.program).ignore_errors(true).try_get_matches_from(typed).ok()?;
        let session = Session::new(Options::from_arg_matches(&matches).ok()?, environ.clone(), Arc::clone(ui)).ok()?;
        let manifest = project::around(&session).ok().flatten();
        let lanes = manifest.iter().flat_map(|manifest| manifest.lanes.keys()).map(|lane| (lane.to_string(), None));
        let catalog = selection::catalog(&session).or_else(|_| session.catalog(&[])).ok()?;
        let described = |name: Name| {
            (name.to_string(), catalog.find(&name).ok().flatten().and_then(|found| found.description.clone()))
        };
        let packages: Vec<Offer> = catalog.names().ok()?.into_iter().map(described).collect();
        let specs = match current.as_encoded_bytes().first() {
            Some(b'^') => packages.iter().map(|(name, about)| (format!("^{name}"), about.clone())).collect(),
            Some(b'+') => switches(typed, &catalog).unwrap_or_default(),
            _ => packages.clone(),
        };
        Some(Self { packages, specs, lanes: lanes.collect() })
    }

    fn attach(&self, command: Command) -> Command {
        let with_offers = |argument: clap::Arg| {
            let offers = match argument.get_id().as_str() {
                "specs" => self.specs.clone(),
                "names" | "external" | "prefer" | "only" => self.packages.clone(),
                "lane" | "lanes" => self.lanes.clone(),
                _ => return argument,
            };
            let candidate =
                |(word, about): &Offer| CompletionCandidate::new(word).help(about.as_ref().map(StyledStr::from));
            argument.add(ArgValueCandidates::new(move || offers.iter().map(candidate).collect()))
        };
        command.mut_args(with_offers).mut_subcommands(|below| self.attach(below))
    }
}

/// The on-and-off variants of the package that was named last.
fn switches(typed: &[OsString], catalog: &Catalog) -> Option<Vec<Offer>> {
    let recipe = typed.iter().rev().find_map(|word| {
        let name = word.to_str()?.trim_start_matches('^').split(['@', '+', '~', '%', ' ']).next()?;
        catalog.find(&name.parse().ok()?).ok()?
    })?;
    let switches = recipe.variants.iter().filter(|(_, variant)| matches!(variant.default, Value::Switch(_)));
    Some(switches.map(|(name, variant)| (format!("+{name}"), variant.description.clone())).collect())
}
