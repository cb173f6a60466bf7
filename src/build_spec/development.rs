//! What makes a build incremental, for `stack develop`.
//!
//! The hash of a developed package has the path of its checkout in place of the content. So its prefix and its build
//! directory stay where they are from edit to edit, and so do those of every package above it. A *revision* says which
//! content such a prefix was last built from.

use serde::{Deserialize, Serialize};

use crate::{base::digest::Digest, store::Key};

#[derive(Clone, Serialize, Deserialize)]
pub struct Development {
    /// The digest of the content of each checkout at or below this package.
    pub revision: Digest,
    /// The incremental prefixes that the build sees.
    pub dependencies: Vec<Key>,
    /// It is `None` if the build system cannot go on in a directory that it has used before.
    pub rules: Option<IncrementalRules>,
}

/// What a build system notices by itself. Any other change starts the build afresh.
#[derive(Clone, Serialize, Deserialize)]
pub struct IncrementalRules {
    /// The ends of the names of the files that decide what is built, and with which flags.
    pub build_files: Vec<String>,
    pub tracking: Tracking,
    /// If the build can be configured again in place, this file of the build directory has the old answers.
    pub configure_cache: Option<String>,
    /// The recipe prepares the source with a command that may read any file of it, such as a code generator.
    pub is_prepared: bool,
}

/// Which of the files that go into an object or a program the build system knows.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Tracking {
    /// Only the file that is compiled. A makefile need not list any header.
    Sources,
    /// Also the headers, if the makefiles come from automake.
    HeadersWithAutomake,
    /// The headers and the static libraries.
    Everything,
}

impl IncrementalRules {
    pub fn new(tracking: Tracking, build_files: &[&str]) -> Self {
        Self {
            build_files: build_files.iter().map(|end| (*end).to_owned()).collect(),
            tracking,
            configure_cache: None,
            is_prepared: false,
        }
    }
}
