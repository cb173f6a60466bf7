//! The command line. Each command turns its arguments into calls of the stages, and hands the result to `ui`.

mod bisect;
mod blueprint;
mod cache;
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
mod mirror;
mod options;
mod output;
mod overrides;
mod preview;
mod project;
mod recipe;
mod remotes;
mod schema;
mod selection;
mod session;
mod slurm;
mod summary;
mod why;

use std::{process::ExitCode, sync::Arc};

use clap::{Parser, Subcommand};
use options::{Options, Specs};
use session::Session;

use crate::{
    base::{environ::Environ, error::Result},
    process,
    ui::Ui,
};

/// Builds libraries from git into a content-addressed prefix cache, for your CMake project to use.
#[derive(Parser)]
#[command(version, after_help = "Example:\n  stack install ucc@master +cuda")]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    options: Options,
}

#[derive(Subcommand)]
enum Command {
    /// Resolve, restore or build, and show the prefixes
    #[command(after_help = "Example:\n  stack install ucx@1.13 +cuda")]
    Install(install::Arguments),
    /// Show the graph with its commits and hashes; build nothing
    #[command(visible_alias = "spec", after_help = "Example:\n  stack resolve ucc@master +cuda ^ucx@master")]
    Resolve(Specs),
    /// Print one installed prefix
    #[command(after_help = "Example:\n  ls \"$(stack prefix ucx +cuda)/lib\"")]
    Prefix(Specs),
    /// Install what is missing, then run a command in its environment
    #[command(after_help = "Example:\n  stack run ucx -- ucx_info -v")]
    Run(handoff::RunArguments),
    /// Install what is missing, then start a shell in its environment
    #[command(after_help = "Example:\n  stack shell --lane cuda")]
    Shell(Specs),
    /// Install what is missing, then print its environment
    #[command(after_help = "Example:\n  eval \"$(stack env)\"")]
    Env(handoff::EnvArguments),
    /// Install what is missing, then print plain -DKEY=VALUE arguments
    #[command(after_help = "Example:\n  cmake -B build $(stack cmake-args)")]
    CmakeArgs(Specs),
    /// Install what is missing, then make its Python packages importable in the active venv or conda environment
    #[command(after_help = "Example:\n  stack link horovod +tensorflow --external python=.venv")]
    Link(Specs),
    /// Take linked packages out of the active venv or conda environment
    #[command(after_help = "Example:\n  stack unlink horovod")]
    Unlink(link::UnlinkArguments),
    /// Start a project in this folder
    #[command(after_help = "Example:\n  stack init ucx gloo +shared")]
    Init(editing::InitArguments),
    /// Add specs, sources or externals to stack.toml
    #[command(after_help = "Example:\n  stack add --lane cuda ucx +cuda")]
    Add(Specs),
    /// Take packages out of stack.toml
    #[command(after_help = "Example:\n  stack remove gloo")]
    Remove(editing::Names),
    /// Bring stack.lock in line with stack.toml, moving nothing that still fits
    #[command(after_help = "Example:\n  stack lock")]
    Lock,
    /// Lock the newest versions and commits, of all packages or the named ones
    #[command(after_help = "Example:\n  stack update ucx")]
    Update(editing::UpdateArguments),
    /// Copy every locked source of every lane, for a machine with no network
    #[command(after_help = "Example:\n  stack mirror sources")]
    Mirror(mirror::Arguments),
    /// Print the JSON schema of stack.toml, of recipes or of the settings
    #[command(after_help = "Example:\n  stack schema manifest > stack.schema.json")]
    Schema(schema::Arguments),
    /// List the installed prefixes
    #[command(after_help = "Example:\n  stack list ucx +cuda")]
    List(Specs),
    /// Describe a recipe, or list them all
    #[command(after_help = "Example:\n  stack info kokkos")]
    Info(info::Arguments),
    /// Print the log of a build, whether it worked or not
    #[command(after_help = "Example:\n  stack log ucx")]
    Log(Specs),
    /// Remove installed prefixes
    #[command(after_help = "Example:\n  stack uninstall ucx@1.13 --dependents")]
    Uninstall(installed::UninstallArguments),
    /// Show what this machine has, and how to mend what it lacks
    #[command(after_help = "Example:\n  stack doctor")]
    Doctor,
    /// Write and check recipes
    #[command(subcommand, after_help = "Example:\n  stack recipe check")]
    Recipe(recipe::Command),
    /// The compilers on this machine
    #[command(subcommand, after_help = "Example:\n  stack toolchain list")]
    Toolchain(doctor::ToolchainCommand),
    /// Say why packages would be built again, or how two builds or two lanes differ
    #[command(
        after_help = "Example:\n  stack why ucc@master\n  stack why /3f9a /77c1\n  stack why --lanes default cuda"
    )]
    Why(why::Arguments),
    /// Draw the graph: as a tree, for Graphviz or Mermaid, or as a web page
    #[command(after_help = "Example:\n  stack graph -o graph.html")]
    Graph(graph::Arguments),
    /// Find the first upstream commit at which a command fails
    #[command(
        after_help = "Example:\n  stack bisect ucx -- ./run-tests\n  stack bisect ucx ucc --good v1.15.0 --bad master -- ucc_info -v"
    )]
    Bisect(bisect::Arguments),
    /// Write the graph in the format of another tool
    #[command(subcommand, after_help = "Example:\n  stack export sbom -o sbom.cdx.json")]
    Export(export::Command),
    /// The local cache and its remotes
    #[command(subcommand, after_help = "Example:\n  stack cache dir")]
    Cache(cache::Command),
    /// What a job of `--slurm` runs
    #[command(hide = true)]
    SlurmJob(Specs),
}

pub fn main() -> ExitCode {
    if std::env::args_os().nth(1).is_some_and(|argument| argument == process::SUPERVISOR_ARGUMENT) {
        return ExitCode::from(u8::from(process::supervise().is_err()));
    }
    let arguments = Arguments::parse();
    let environ = Environ::capture();
    let ui = Arc::new(Ui::new(environ.as_ref().unwrap_or(&Environ::default())));
    let result = interrupt::watch(&ui)
        .and_then(|()| run(arguments.command, &Session::new(arguments.options, environ?, Arc::clone(&ui))?));
    interrupt::wait_if_interrupted();
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            ui.error(&error);
            ExitCode::from(error.kind as u8)
        }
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
        Command::Schema(arguments) => schema::schema(session, &arguments),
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
    }
}
