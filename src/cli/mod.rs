//! The command line. Each command parses its arguments, calls one function of `ops`, and passes the result to `ui`.

mod applicable;
mod bisect;
mod cache;
mod commands;
mod completions;
mod export;
mod graph;
mod handoff;
mod interrupt;
mod limits;
mod man;
mod options;
mod packages;
mod project;
mod recipe;
mod schema;
mod spack;
mod tasks;

use std::{process::ExitCode, sync::Arc};

use clap::FromArgMatches;
use commands::{Arguments, Command, ToolchainCommand};
use options::Options;

use crate::{
    base::{environ::Environ, error::Result, event::Progress},
    ops::{self, Session, Settings, WithStatus},
    process,
    ui::{Show, Ui, relay::Relay, verbose},
};

pub fn main() -> ExitCode {
    let mut arguments = std::env::args_os().skip(1);
    match arguments.next().as_ref().and_then(|first| first.to_str()) {
        Some(process::SUPERVISOR_ARGUMENT) => {
            let open_files = arguments.next().and_then(|limit| limit.to_str()?.parse().ok());
            return ExitCode::from(u8::from(process::supervise(open_files).is_err()));
        }
        Some(process::namespaces::ARGUMENT) => return process::namespaces::enter_and_run(arguments),
        _ => {}
    }
    let environ = Environ::capture();
    let ui = Arc::new(Ui::new(environ.as_ref().unwrap_or(&Environ::default())));
    let result = environ.and_then(|environ| start(environ, &ui));
    interrupt::wait_if_interrupted();
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            ui.error(&error);
            ExitCode::from(error.kind.exit_code())
        }
    }
}

fn start(environ: Environ, ui: &Arc<Ui>) -> Result<()> {
    if let Some(shell) = environ.get(completions::VARIABLE) {
        return completions::complete(shell, &environ, ui);
    }
    limits::adapt(&environ, ui);
    let matches = commands::parse(&environ.program)?;
    let Arguments { command, options } = Arguments::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    applicable::check(&matches, &environ)?;
    verbose::enable(ui, &environ, options.verbose);
    interrupt::watch(ui)?;
    match command {
        // These run while stack is packaged or a shell starts, where there may be no home directory and no cache.
        Command::Completions(arguments) => completions::script(&arguments, &environ, ui),
        Command::Man(arguments) => man::write(&arguments, &environ, ui),
        Command::Schema(arguments) => schema::print(&arguments, ui),
        command => run(&App::new(options, environ, ui)?, command),
    }
}

/// What a command needs to call an operation and to show its result.
struct App {
    session: Session,
    ui: Arc<Ui>,
    environ: Environ,
    json: bool,
}

impl App {
    fn new(options: Options, environ: Environ, ui: &Arc<Ui>) -> Result<Self> {
        let json = options.json;
        let settings = Settings::new(options.into(), environ.clone())?;
        Ok(Self {
            session: Session::new(settings, Arc::clone(ui) as _)?,
            ui: Arc::clone(ui),
            environ,
            json,
        })
    }

    fn show(&self, result: impl Show) -> Result<()> {
        self.ui.show(&result, self.json)
    }

    fn show_with_status(&self, WithStatus { result, status }: WithStatus<impl Show>) -> Result<()> {
        self.show(result)?;
        status
    }
}

fn run(app: &App, command: Command) -> Result<()> {
    let session = &app.session;
    match command {
        Command::Install(arguments) => packages::install(app, &arguments),
        Command::Resolve(arguments) => app.show(ops::install::resolve(session, &arguments.specs)?),
        Command::Prefix(arguments) => app.show(ops::installed::prefix(session, &arguments.specs)?),
        Command::Run(arguments) => handoff::run(app, &arguments),
        Command::Shell(arguments) => match ops::handoff::shell(session, &arguments.specs)? {},
        Command::Env(arguments) => {
            handoff::env(app, &arguments).map_err(|error| spack::explain_env(error, &arguments.specs.specs))
        }
        Command::CmakeArgs(arguments) => app.show(ops::handoff::cmake_args(session, &arguments.specs)?),
        Command::Link(arguments) => app.show(ops::link::link(session, &arguments.specs)?),
        Command::Unlink(arguments) => app.show(ops::link::unlink(session, &arguments.names)?),
        Command::Init(arguments) => project::init(app, &arguments),
        Command::Add(arguments) => app.show(ops::editing::add(session, &arguments.specs, arguments.name.as_ref())?),
        Command::Import(arguments) => app.show(ops::import::import(session, &arguments.file)?),
        Command::Outdated => app.show_with_status(ops::outdated::outdated(session)?),
        Command::Remove(arguments) => app.show(ops::editing::remove(session, &arguments.names)?),
        Command::Lock => app.show(ops::lock::lock(session)?),
        Command::Update(arguments) => project::update(app, &arguments),
        Command::Develop(arguments) => project::develop(app, &arguments),
        Command::Source(arguments) => app.show(ops::develop::source(session, &arguments.specs)?),
        Command::Mirror(arguments) => app.show(ops::mirror::mirror(session, &arguments.dir)?),
        Command::List(arguments) => app.show(ops::installed::list(session, &arguments.specs)?),
        Command::Search(arguments) => app.show(ops::info::search(session, &arguments.words)?),
        Command::Info(arguments) => app.show(ops::info::info(session, &arguments.names)?),
        Command::Log(arguments) => app.ui.copy(ops::installed::log(session, &arguments.specs)?),
        Command::Uninstall(arguments) => packages::uninstall(app, &arguments),
        Command::Recipe(command) => recipe::run(app, command),
        Command::Doctor => app.show(ops::doctor::doctor(session)?),
        Command::Toolchain(ToolchainCommand::List) => app.show(ops::doctor::toolchains(session)?),
        Command::Why(arguments) => packages::why(app, arguments),
        Command::Graph(arguments) => graph::run(app, &arguments),
        Command::Bisect(arguments) => bisect::run(app, arguments),
        Command::Export(command) => export::run(app, command),
        Command::Cache(command) => cache::run(app, command),
        Command::SlurmJob { .. } => {
            let relay: Progress = Arc::new(Relay::start(Arc::clone(&app.ui), ops::slurm::node_name(session)));
            ops::slurm::run_job(session, std::io::stdin().lock(), &relay)
        }
        Command::Completions(_) | Command::Man(_) | Command::Schema(_) => unreachable!("`start` has run these"),
    }
}
