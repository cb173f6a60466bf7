//! The flags that all commands share.

use std::{num::NonZeroUsize, path::PathBuf};

use clap::Args;

use crate::spec::Name;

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
    pub cache_dir: Option<PathBuf>,
    /// Recipes that add to or replace the built-in ones; of several, the first wins [env: STACK_RECIPES]
    #[arg(long, global = true, value_name = "DIR")]
    pub recipes: Vec<PathBuf>,
    /// Take package NAME from NAME.git in there, in place of any other URL [env: STACK_GIT_MIRROR]
    #[arg(long, global = true, value_name = "DIR|URL")]
    pub git_mirror: Option<String>,
    /// Another source: NAME=URL[#REF[=VERSION]], or NAME=PATH for a working tree
    #[arg(long, global = true, value_name = "NAME=SOURCE")]
    pub source: Vec<String>,
    /// Use an installation that exists
    #[arg(long, global = true, value_name = "NAME[=PREFIX]")]
    pub external: Vec<String>,
    /// The lane of the project [env: STACK_LANE]
    #[arg(long, global = true, value_name = "NAME")]
    pub lane: Option<Name>,
    /// Every lane of the project, as one graph
    #[arg(long, global = true, conflicts_with = "lane")]
    pub all_lanes: bool,
    /// Fail if stack.lock is missing or would change
    #[arg(long, global = true)]
    pub locked: bool,
    /// Compile jobs over all builds [default: by CPUs and memory]
    #[arg(short, long, global = true, value_name = "N")]
    pub jobs: Option<NonZeroUsize>,
    /// After a failure, build all that does not depend on it
    #[arg(long, global = true)]
    pub keep_going: bool,
    /// Show each package's phases and the critical path, and write a timeline page [default: timings.html in the cache]
    #[arg(long, global = true, value_name = "FILE", require_equals = true)]
    pub timings: Option<Option<PathBuf>>,
    /// Write what became of each package as JUnit XML
    #[arg(long, global = true, value_name = "FILE")]
    pub junit: Option<PathBuf>,
    /// Use no network
    #[arg(long, global = true)]
    pub offline: bool,
    /// Print the result as JSON
    #[arg(long, global = true)]
    pub json: bool,
    /// For a Slurm job: the commit that its package had when the job was submitted
    #[arg(long, global = true, hide = true, value_name = "NAME=COMMIT")]
    pub planned_commit: Vec<String>,
    #[command(flatten)]
    pub remotes: super::remotes::RemoteFlags,
}
