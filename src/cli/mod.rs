//! The command line. Each command turns its arguments into calls of the stages, and hands the result to `ui`.

mod applicable;
mod bisect;
mod cache;
mod commands;
mod completions;
mod doctor;
mod editing;
mod export;
mod graph;
mod handoff;
mod info;
mod install;
mod installed;
mod interrupt;
mod link;
mod man;
mod mirror;
mod options;
mod output;
mod overrides;
mod pinned_graph;
mod preview;
mod project;
mod query;
mod recipe;
mod remotes;
mod schema;
mod selection;
mod session;
mod slurm;
mod summary;
mod why;

use std::{process::ExitCode, sync::Arc};

use clap::FromArgMatches;
use commands::{Arguments, Command};
use options::{Options, Specs};
use session::Session;

use crate::{
    base::{environ::Environ, error::Result},
    process,
    ui::Ui,
};

pub fn main() -> ExitCode {
    if std::env::args_os().nth(1).is_some_and(|argument| argument == process::SUPERVISOR_ARGUMENT) {
        return ExitCode::from(u8::from(process::supervise().is_err()));
    }
    let environ = Environ::capture();
    let ui = Arc::new(Ui::new(environ.as_ref().unwrap_or(&Environ::default())));
    let result = environ.and_then(|environ| start(environ, &ui));
    interrupt::wait_if_interrupted();
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            ui.error(&error);
            ExitCode::from(error.kind as u8)
        }
    }
}

fn start(environ: Environ, ui: &Arc<Ui>) -> Result<()> {
    if let Some(shell) = environ.get(completions::VARIABLE) {
        return completions::complete(shell, &environ, ui);
    }
    let matches = commands::command_line(&environ.program).get_matches();
    let Arguments { command, options } = Arguments::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    applicable::check(&matches)?;
    interrupt::watch(ui)?;
    match command {
        // These run while a package is made or a shell starts, where there may be no home and no cache.
        Command::Completions(arguments) => completions::script(&arguments, &environ, ui),
        Command::Man(arguments) => man::write(&arguments, &environ, ui),
        Command::Schema(arguments) => schema::schema(&arguments, ui),
        command => run(command, &Session::new(options, environ, Arc::clone(ui))?),
    }
}

fn run(command: Command, session: &Session) -> Result<()> {
    match command {
        Command::Install(arguments) => install::install(session, &arguments),
        Command::Resolve(specs) => install::resolve(session, &specs),
        Command::Prefix(specs) => installed::prefix(session, &specs),
        Command::Run(arguments) => handoff::run(session, &arguments),
        Command::Shell(specs) => handoff::shell(session, &specs),
        Command::Env(arguments) => handoff::env(session, &arguments),
        Command::CmakeArgs(specs) => handoff::cmake_args(session, &specs),
        Command::Link(specs) => link::link(session, &specs),
        Command::Unlink(arguments) => link::unlink(session, &arguments),
        Command::Init(arguments) => editing::init(session, &arguments),
        Command::Add(specs) => editing::add(session, &specs),
        Command::Remove(names) => editing::remove(session, &names),
        Command::Lock => editing::lock(session),
        Command::Update(arguments) => editing::update(session, &arguments),
        Command::Mirror(arguments) => mirror::mirror(session, &arguments),

        Command::List(specs) => installed::list(session, &specs),
        Command::Info(arguments) => info::info(session, &arguments),
        Command::Log(specs) => installed::log(session, &specs),
        Command::Uninstall(arguments) => installed::uninstall(session, &arguments),
        Command::Recipe(command) => recipe::run(session, &command),
        Command::Doctor => doctor::doctor(session),
        Command::Toolchain(doctor::ToolchainCommand::List) => doctor::toolchains(session),
        Command::Why(arguments) => why::why(session, &arguments),
        Command::Graph(arguments) => graph::graph(session, &arguments),
        Command::Bisect(arguments) => bisect::bisect(session, &arguments),
        Command::Export(command) => export::run(session, &command),
        Command::Cache(command) => cache::run(session, &command),
        Command::SlurmJob(specs) => slurm::job(session, &specs),
        Command::Completions(_) | Command::Man(_) | Command::Schema(_) => unreachable!("they need no session"),
    }
}
