//! One function for each operation. It takes a [`Session`] and plain arguments, and returns a value for `ui` to show.
//!
//! Nothing here prints or parses a command line. Progress and warnings are events. A result's `Serialize` form is the
//! output of `--json`, so its field names are a public interface; a field that only the text needs is `serde(skip)`.
//!
//! | Shared by the operations | Job |
//! |---|---|
//! | `flags`, `overrides`, `settings` | What the user asked for, and which of several places wins |
//! | `session`, `remotes` | Open the store, the sources and the remotes |
//! | `project`, `selection`, `pipeline` | From specs or lanes to plans |
//! | `project_files` | What an install leaves in a project |
//! | `query` | From specs or hashes to installed prefixes |
//! | `packages` | The description of a package that several results contain |

pub mod bisect;
pub mod cache;
pub mod completion;
pub mod develop;
mod differences;
pub mod doctor;
pub mod editing;
pub mod export;
mod flags;
pub mod graph;
pub mod handoff;
pub mod import;
pub mod info;
pub mod install;
pub mod installed;
mod library;
mod licenses;
pub mod link;
pub mod lock;
pub mod mirror;
pub mod outdated;
mod overrides;
pub mod packages;
mod planning;
pub mod preview;
mod project;
mod project_files;
mod query;
pub mod recipe;
pub mod refresh;
mod remotes;
pub mod schema;
mod selection;
mod session;
mod settings;
pub mod slurm;
pub mod testing;
pub mod uninstall;
pub mod why;

pub use flags::Flags;
pub use session::{Frontend, Session};
pub use settings::{ReportFiles, Settings};

use crate::base::error::Result;

/// A result that is shown even if the operation failed, such as the packages of an install in which one build failed.
#[must_use]
pub struct WithStatus<T> {
    pub result: T,
    /// How the command ends after the result is shown.
    pub status: Result<()>,
}
