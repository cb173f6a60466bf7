//! Projects: `stack.toml` with its lanes, `stack.lock`, and the user's own settings.

mod config;
pub mod edit;
mod file;
mod folder;
mod lane;
mod lock;
mod manifest;
mod schedulers;

pub use config::{Config, ConfigFile};
pub use file::ManifestFile;
pub use folder::Folder;
pub use lane::{External, GitRef, Lane, Location};
pub use lock::{Lock, Locked, LockedLane, LockedSource, Mending};
pub use manifest::Manifest;
pub use schedulers::{CiSettings, SlurmSettings};

/// The lane that is taken when none is named.
pub const DEFAULT_LANE: &str = "default";

/// A mirror or a remote as it is written in a file in `folder`: a URL stays, and a directory becomes absolute.
pub fn url_or_path(written: &str, folder: &std::path::Path, environ: &crate::base::environ::Environ) -> String {
    let written = written.trim();
    // `host:path` is git's short form of an ssh URL.
    if written.split('/').next().is_some_and(|first| first.contains(':')) {
        return written.to_owned();
    }
    environ.absolute_from(folder, written).to_string_lossy().into_owned()
}
