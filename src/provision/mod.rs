//! Decides which packages of the channel a graph needs, and finds versions of them that fit together.
//!
//! `demands` reads what the recipes of a graph ask of compilers and tools, `needs` turns that into groups to download,
//! and `solver` gives each group its files. Nothing here looks at the machine or downloads a package.

mod answers;
mod demands;

mod needs;
mod request;
mod solver;
mod toolchain;

use std::{path::PathBuf, sync::Arc};

use answers::AnswerCache;
pub use demands::{Demands, SystemTools};
pub use needs::{Needs, ToolchainOptions, prebuilt_packages, runtime_group};
pub use request::Bound;
pub use solver::IndexUse;

use crate::channel::{Channel, PackageFile};

/// Finds the files of groups, from earlier answers where it can and otherwise from the channel.
pub struct Provisioner {
    pub channel: Arc<Channel>,
    answers: AnswerCache,
}

impl Provisioner {
    /// `answers` is the directory in which the channel's answers are remembered.
    pub fn new(channel: Arc<Channel>, answers: PathBuf) -> Self {
        Self {
            channel,
            answers: AnswerCache::new(answers),
        }
    }

    /// Whether the channel was ever asked with this cache.
    pub fn has_answers(&self) -> bool {
        self.answers.exists()
    }

    /// Forgets each solution with a file that the channel no longer serves, so that the next run solves again.
    pub fn forget(&self, file: &PackageFile) {
        self.answers.forget_containing(file.sha256.as_str());
    }
}
