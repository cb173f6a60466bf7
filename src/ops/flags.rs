//! The flags that all commands share, as the user typed them.

use std::path::PathBuf;

use crate::spec::Name;

/// `cli/options.rs` describes each flag. Paths stay as typed, because Slurm jobs and CI pipelines get them again.
#[derive(Clone, Debug, Default)]
pub struct Flags {
    pub cache_dir: Option<PathBuf>,
    pub recipes: Vec<PathBuf>,
    pub git_mirror: Option<String>,
    pub sources: Vec<String>,
    pub externals: Vec<String>,
    /// `--portable` or `--no-portable`.
    pub portable: Option<bool>,
    pub prebuilt: Vec<String>,
    pub channel: Option<String>,
    pub no_download: bool,
    pub lane: Option<Name>,
    pub all_lanes: bool,
    pub locked: bool,
    pub jobs: Option<usize>,
    pub keep_going: bool,
    /// The inner `None` means that `--timings` was given without a file.
    pub timings: Option<Option<PathBuf>>,
    pub junit: Option<PathBuf>,
    pub offline: bool,
    pub json: bool,
    pub remotes: Vec<String>,
    pub allow_unsigned: bool,
    pub accept_keys: bool,
    pub cache_only: bool,
}
