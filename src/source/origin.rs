//! Where a source comes from, as asked for and as settled.

use std::path::PathBuf;

use crate::{
    base::digest::Digest,
    spec::{CommitId, Reference},
};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    Git { url: String, reference: Reference },
    Archive { url: String, sha256: Digest },
    Tree(PathBuf),
}

/// A source whose every byte is settled.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Pin {
    Commit {
        url: String,
        reference: Reference,
        commit: CommitId,
        /// Whether the commit came from a lock.
        locked: bool,
    },
    Archive {
        url: String,
        sha256: Digest,
    },
    Tree {
        path: PathBuf,
        digest: Digest,
    },
}

/// When a ref that was seen before is asked for again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Freshness {
    /// Branches and pull requests are, tags are not.
    Usual,
    /// All are.
    Refresh,
    /// None is.
    Remembered,
}
