//! The commands. Their comments and examples are the help, the man pages and `docs/reference.md`.

use clap::{CommandFactory, Parser, Subcommand};

use super::{
    Options, Specs, bisect, cache, completions, doctor, editing, export, graph, handoff, info, install, installed,
    link, man, mirror, recipe, schema, why,
};
use crate::base::environ::USUAL_NAME;

/// Builds libraries from git into a content-addressed prefix cache, for your CMake project to use.
#[derive(Parser)]
#[command(name = USUAL_NAME, version, after_help = "Example:\n  stack install ucc@master +cuda")]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub options: Options,
}

#[derive(Subcommand)]
pub enum Command {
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
    /// Start a project in this directory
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
    #[command(after_help = "Example:\n  stack schema project > stack.schema.json")]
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
    /// Print the script that completes commands, flags, packages, variants and lanes in a shell
    #[command(after_help = "Example:\n  stack completions bash > stack.bash")]
    Completions(completions::Arguments),
    /// Write a man page for each command
    #[command(after_help = "Example:\n  stack man ~/.local/share/man/man1")]
    Man(man::Arguments),
    /// What a job of `--slurm` runs
    #[command(hide = true)]
    SlurmJob(Specs),
}

/// The command line of a program that is called `program`. `--version` keeps the usual name, by which scripts tell this
/// program from Haskell's tool.
pub fn command_line(program: &str) -> clap::Command {
    let usual = Arguments::command();
    if program == USUAL_NAME { usual } else { with_examples_for(program, usual) }
}

fn with_examples_for(program: &str, command: clap::Command) -> clap::Command {
    let examples = command.get_after_help().map(ToString::to_string).unwrap_or_default();
    let renamed = ["\n  ", "$("]
        .iter()
        .fold(examples, |text, lead| text.replace(&format!("{lead}{USUAL_NAME} "), &format!("{lead}{program} ")));
    command.after_help(renamed).mut_subcommands(|below| with_examples_for(program, below))
}
