//! Projects: `stack.toml` with its lanes, `stack.lock`, and the user's own settings.

mod config;
mod directory;
pub mod edit;
mod file;
mod lane;
mod lock;
mod manifest;
mod schedulers;
mod sources;

pub use config::{Config, ConfigFile};
pub use directory::Directory;
pub use file::ProjectManifestFile;
pub use lane::Lane;
pub use lock::{LockRecovery, Locked, LockedLane, LockedSource, Lockfile};
pub use manifest::ProjectManifest;
pub use schedulers::{CiSettings, SlurmSettings};
pub use sources::{ExternalChoice, Location};

/// The lane that is taken when none is named.
pub const DEFAULT_LANE: &str = "default";

/// A mirror or a remote as it is written in a file in `directory`: a URL stays, and a directory becomes absolute.
pub fn url_or_path(written: &str, directory: &std::path::Path, environ: &crate::base::environ::Environ) -> String {
    let written = written.trim();
    if crate::base::url::has_host(written) {
        return written.to_owned();
    }
    environ.absolute_from(directory, written).to_string_lossy().into_owned()
}
