//! The commands. Their comments and examples are the help, the man pages and `docs/reference.md`.

use clap::{ArgMatches, Args, CommandFactory, Parser, Subcommand};

use super::{
    bisect, cache, completions, export, graph, handoff, man,
    options::{Options, Specs},
    packages, project, recipe, schema, spack, tasks,
};
use crate::base::{environ::DEFAULT_NAME, error::Result};

/// Builds libraries from git once, keeps them in a cache, and hands them to your CMake project.
#[derive(Parser)]
#[command(name = DEFAULT_NAME, version, after_help = "Example:\n  stack install ucc@master +cuda")]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub options: Options,
}

// A command's arguments are set up only if it is run, to save time. Call `build` before reading them.
#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Restore or build libraries, and show where they are
    #[command(after_help = "Example:\n  stack install ucx@1.13 +cuda")]
    Install(packages::InstallArguments),
    /// Show the graph with its commits and hashes; build nothing
    #[command(
        visible_alias = "spec",
        after_help = "Example:\n  stack resolve ucc@master +cuda ^ucx@master"
    )]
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
    /// Remove linked packages from the active venv or conda environment
    #[command(after_help = "Example:\n  stack unlink horovod")]
    Unlink(handoff::UnlinkArguments),
    /// Start a project in this directory
    #[command(after_help = "Example:\n  stack init --portable ucx gloo +shared")]
    Init(project::InitArguments),
    /// Add specs, libraries by URL, sources, externals, prebuilt packages or `portable` to stack.toml
    #[command(after_help = "Example:\n  stack add --lane cuda ucx +cuda")]
    Add(project::AddArguments),
    /// Add the dependencies of a CMake project, or of a file for Spack, vcpkg or Conan
    #[command(after_help = "Example:\n  stack import CMakeLists.txt")]
    Import(project::ImportArguments),
    /// Remove packages from stack.toml
    #[command(after_help = "Example:\n  stack remove gloo")]
    Remove(project::Names),
    /// Make stack.lock match stack.toml, and keep every locked version that still fits
    #[command(alias = "concretize", after_help = "Example:\n  stack lock")]
    Lock,
    /// Lock the newest versions and commits, of all packages or the named ones; outside a project, ask again for their tags
    #[command(after_help = "Example:\n  stack update ucx")]
    Update(project::UpdateArguments),
    /// Show each package's locked version, the newest that its recipe lists, and upstream's newest
    #[command(after_help = "Example:\n  stack outdated")]
    Outdated,
    /// Build a dependency from a checkout, incrementally, for this copy of the project only
    #[command(after_help = "Example:\n  stack develop kokkos ../kokkos\n  stack develop --off kokkos")]
    Develop(project::DevelopArguments),
    /// Print a directory with the exact source that a package was built from
    #[command(after_help = "Example:\n  grep -r ucp_init \"$(stack source ucx)\"")]
    Source(Specs),
    /// Copy every locked source and download of every lane, for a machine with no network
    #[command(after_help = "Example:\n  stack mirror sources")]
    Mirror(project::MirrorArguments),
    /// Print the JSON schema of stack.toml, of recipes or of config.toml
    #[command(after_help = "Example:\n  stack schema project > stack.schema.json")]
    Schema(schema::Arguments),
    /// List the installed prefixes
    #[command(alias = "find", after_help = "Example:\n  stack list ucx +cuda")]
    List(Specs),
    /// Describe a recipe, or list them all
    #[command(after_help = "Example:\n  stack info kokkos")]
    Info(recipe::InfoArguments),
    /// Find recipes by a name, a virtual, a word of the description, or a variant
    #[command(after_help = "Example:\n  stack search sparse solver")]
    Search(recipe::SearchArguments),
    /// Print the log of a build, whether it succeeded or failed
    #[command(after_help = "Example:\n  stack log ucx")]
    Log(Specs),
    /// Remove installed prefixes
    #[command(after_help = "Example:\n  stack uninstall ucx@1.13 --dependents")]
    Uninstall(packages::UninstallArguments),
    /// Show what this machine has, and how to get what is missing
    #[command(after_help = "Example:\n  stack doctor")]
    Doctor,
    /// Write and check recipes
    #[command(subcommand, after_help = "Example:\n  stack recipe check")]
    Recipe(recipe::Command),
    /// Show the compilers on this machine and in the cache
    #[command(subcommand, after_help = "Example:\n  stack toolchain list")]
    Toolchain(ToolchainCommand),
    /// Say why packages would be built again, or how two builds or two lanes differ
    #[command(
        after_help = "Example:\n  stack why ucc@master\n  stack why /3f9a /77c1\n  stack why --lanes default cuda"
    )]
    Why(packages::WhyArguments),
    /// Draw the graph: as a tree, for Graphviz or Mermaid, or as a web page
    #[command(after_help = "Example:\n  stack graph -o graph.html")]
    Graph(graph::Arguments),
    /// Find the first upstream commit at which a command fails
    #[command(
        after_help = "Example:\n  stack bisect ucx -- ./run-tests\n  stack bisect ucx ucc --good v1.15.0 --bad master -- ucc_info -v"
    )]
    Bisect(bisect::Arguments),
    /// Make a bundle, an image, a bill of materials, CI jobs or files for another tool
    #[command(subcommand, after_help = "Example:\n  stack export sbom -o sbom.cdx.json")]
    Export(export::Command),
    /// Manage the local cache and its remotes
    #[command(subcommand, after_help = "Example:\n  stack cache dir")]
    Cache(cache::Command),
    /// Print the script that completes commands, flags, packages, variants and lanes in a shell
    #[command(after_help = "Example:\n  stack completions bash > stack.bash")]
    Completions(completions::Arguments),
    /// Write a man page for each command
    #[command(after_help = "Example:\n  stack man ~/.local/share/man/man1")]
    Man(man::Arguments),
    /// Build one package inside a job of `--slurm`
    #[command(hide = true)]
    SlurmJob {
        // A job that release 1 queued has further arguments. They are accepted, so that it fails with a clear message.
        #[arg(hide = true, trailing_var_arg = true, allow_hyphen_values = true)]
        ignored: Vec<String>,
    },
}

#[derive(Subcommand)]
#[command(defer = true)]
pub enum ToolchainCommand {
    /// List the host toolchains and the device compilers, installed or downloaded
    #[command(after_help = "Example:\n  stack toolchain list")]
    List,
}

/// The command line, with examples that use the name `program`. `--version` always prints the usual name, because
/// scripts use it to tell this program from Haskell's `stack`.
pub fn command_line(program: &str) -> clap::Command {
    let command = tasks::with_grouped_help(Arguments::command());
    if program == DEFAULT_NAME {
        command
    } else {
        with_examples_for(program, command)
    }
}

/// Parses this process's arguments, or prints the help or clap's error and exits.
///
/// clap copies every global option into every command, which takes a tenth of a run that has nothing to do. So the first
/// try knows only the commands whose names were typed. Help and errors come from the whole command line.
pub fn parse(program: &str) -> Result<ArgMatches> {
    let arguments: Vec<_> = std::env::args_os().collect();
    let all = Command::augment_subcommands(clap::Command::new(DEFAULT_NAME));
    let is_typed = |command: &&clap::Command| arguments.iter().any(|word| word == command.get_name());
    let typed = clap::Command::new(DEFAULT_NAME).subcommands(all.get_subcommands().filter(is_typed).cloned());
    let refusal = match Options::augment_args(typed.subcommand_required(true))
        .try_get_matches_from(&arguments)
        .or_else(|_| command_line(program).try_get_matches_from(&arguments))
    {
        Ok(matches) => return Ok(matches),
        Err(refusal) => refusal,
    };
    if let Some(matches) = spack::parse_with_variants(command_line(program), &arguments) {
        return Ok(matches);
    }
    match spack::command_error(&command_line(program), &arguments) {
        Some(error) if refusal.use_stderr() => Err(error),
        _ => refusal.exit(),
    }
}

fn with_examples_for(program: &str, command: clap::Command) -> clap::Command {
    let mut examples = command.get_after_help().map(ToString::to_string).unwrap_or_default();
    for before in ["\n  ", "$("] {
        examples = examples.replace(&format!("{before}{DEFAULT_NAME} "), &format!("{before}{program} "));
    }
    command
        .after_help(examples)
        .mut_subcommands(|subcommand| with_examples_for(program, subcommand))
}
