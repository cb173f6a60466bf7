//! The flags and arguments that several commands share.

use std::{num::NonZeroUsize, path::PathBuf};

use clap::{ArgAction, Args};

use super::App;
use crate::{
    base::error::Result,
    ops::{Flags, install::BuildOn},
    spec::Name,
};

#[derive(Args)]
pub struct Specs {
    /// Specs, such as `ucc@master +cuda ^ucx@1.15:`
    #[arg(value_name = "SPEC")]
    pub specs: Vec<String>,
}

#[derive(Args)]
#[command(next_help_heading = "Common options")]
pub struct Options {
    /// The local cache [env: STACK_CACHE_DIR] [default: $XDG_CACHE_HOME/stack]
    #[arg(long, global = true, value_name = "DIR")]
    cache_dir: Option<PathBuf>,
    /// Recipes that add to or replace the built-in ones; if repeated, the first wins [env: STACK_RECIPES]
    #[arg(long, global = true, value_name = "DIR")]
    recipes: Vec<PathBuf>,
    /// Fetch each package NAME from NAME.git in this mirror, instead of any other URL [env: STACK_GIT_MIRROR]
    #[arg(long, global = true, value_name = "DIR|URL")]
    git_mirror: Option<String>,
    /// Use another source: NAME=URL[#REF[=VERSION]], or NAME=PATH for a working tree
    #[arg(long, global = true, value_name = "NAME=SOURCE")]
    source: Vec<String>,
    /// Use an existing installation instead of building the package
    #[arg(long, global = true, value_name = "NAME[=PREFIX]")]
    external: Vec<String>,
    /// Download and lock the compilers and tools, so that every Linux machine has the same hashes [env: STACK_PORTABLE]
    #[arg(long, global = true, overrides_with = "no_portable")]
    portable: bool,
    /// Use the machine's compilers and tools, whatever stack.toml says
    #[arg(long, global = true, overrides_with = "portable")]
    no_portable: bool,
    /// Take a package as a binary from conda-forge: a recipe such as `openmpi@5`, or `conda:NAME`
    #[arg(long, global = true, value_name = "SPEC")]
    prebuilt: Vec<String>,
    /// A mirror of conda-forge [env: STACK_CHANNEL]
    #[arg(long, global = true, value_name = "URL|DIR")]
    channel: Option<String>,
    /// Do not download the compilers, tools and toolkits that the machine lacks [env: STACK_NO_DOWNLOAD]
    #[arg(long, global = true)]
    no_download: bool,
    /// The lane of the project [env: STACK_LANE]
    #[arg(long, global = true, value_name = "NAME")]
    lane: Option<Name>,
    /// Every lane of the project, as one graph
    #[arg(long, global = true, conflicts_with = "lane")]
    all_lanes: bool,
    /// Fail if stack.lock is missing or would change
    #[arg(long, global = true)]
    locked: bool,
    /// The number of compile jobs of all builds together [default: by CPUs and memory]
    #[arg(short, long, global = true, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// After a failure, build every package that does not depend on it
    #[arg(long, global = true)]
    keep_going: bool,
    /// Show each package's phases and the critical path, and write a timeline page [default: timings.html in the cache]
    #[arg(long, global = true, value_name = "FILE", require_equals = true)]
    timings: Option<Option<PathBuf>>,
    /// Write the result of each package as JUnit XML
    #[arg(long, global = true, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Use no network
    #[arg(long, global = true)]
    offline: bool,
    /// Print the result as JSON
    #[arg(long, global = true)]
    pub json: bool,
    /// Show each command that is run and each request that is made; -vv adds details
    #[arg(short, long, global = true, action = ArgAction::Count)]
    pub verbose: u8,
    /// A shared binary cache; if repeated, they are tried in order, and the first is written to [env: STACK_REMOTE]
    #[arg(long, global = true, value_name = "URL|DIR")]
    remote: Vec<String>,
    /// Restore from network remotes even if no trusted key is set
    #[arg(long, global = true)]
    allow_unsigned: bool,
    /// Trust the project's `trusted-keys` for this run, without asking
    #[arg(long, global = true)]
    accept_keys: bool,
    /// Restore, and never build
    #[arg(long, global = true)]
    cache_only: bool,
}

impl From<Options> for Flags {
    fn from(options: Options) -> Self {
        Self {
            cache_dir: options.cache_dir,
            recipes: options.recipes,
            git_mirror: options.git_mirror,
            sources: options.source,
            externals: options.external,
            portable: (options.portable || options.no_portable).then_some(options.portable),
            prebuilt: options.prebuilt,
            channel: options.channel,
            no_download: options.no_download,
            lane: options.lane,
            all_lanes: options.all_lanes,
            locked: options.locked,
            jobs: options.jobs.map(NonZeroUsize::get),
            keep_going: options.keep_going,
            timings: options.timings,
            junit: options.junit,
            offline: options.offline,
            json: options.json,
            remotes: options.remote,
            allow_unsigned: options.allow_unsigned,
            accept_keys: options.accept_keys,
            cache_only: options.cache_only,
        }
    }
}

#[derive(Args)]
pub struct SlurmFlag {
    /// Build each missing package as a Slurm job, in a cache that the nodes share
    #[arg(long)]
    slurm: bool,
}

impl SlurmFlag {
    pub fn build_on(&self) -> BuildOn {
        if self.slurm {
            BuildOn::Slurm
        } else {
            BuildOn::ThisMachine
        }
    }
}

#[derive(Args)]
pub struct Output {
    /// Write to this path instead of stdout
    #[arg(short, long, value_name = "PATH")]
    output: Option<PathBuf>,
}

impl Output {
    /// `None` means stdout.
    pub(super) fn path(&self, app: &App) -> Option<PathBuf> {
        self.output
            .as_ref()
            .filter(|path| path.as_os_str() != "-")
            .map(|path| app.environ.absolute(path))
    }

    pub(super) fn write(&self, app: &App, document: &str) -> Result<()> {
        app.ui.write_document(self.path(app).as_deref(), document)
    }
}
