//! What is saved beside a prefix: what it is, and all that went into its hash.

use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::Root;
use crate::{
    base::{digest::Digest, files},
    recipe::Variants,
    spec::{Name, Version},
};

/// Names one build of a package.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Key {
    pub name: Name,
    pub version: Version,
    pub hash: Digest,
}

impl Key {
    /// `NAME-VERSION-HASH16`.
    pub fn directory_name(&self) -> String {
        format!("{}-{}-{}", self.name, self.version.as_str().replace('/', "_"), self.hash.short())
    }

    /// `NAME@VERSION`.
    pub fn label(&self) -> String {
        format!("{}@{}", self.name, self.version)
    }

    /// `NAME@VERSION /HASH8`, which tells two builds of one version apart.
    pub fn full_label(&self) -> String {
        format!("{} {}", self.label(), self.hash.handle())
    }

    /// Whether a name is one that [`Self::directory_name`] gives.
    pub(super) fn is_directory_name(name: &str) -> bool {
        name.rsplit_once('-').is_some_and(|(_, hash)| files::is_like_random_name(hash))
    }
}

/// One of the things that a hash is made of.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Input {
    pub label: String,
    pub value: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    #[serde(flatten)]
    pub key: Key,
    pub variants: Variants,
    pub commit: Option<String>,
    pub inputs: Vec<Input>,
    /// The prefixes that it needs at run time, directly. Externals are not among them.
    pub needs: Vec<Key>,
    /// The root that its files name.
    pub root: Root,
    /// Why it works under that root only, if so.
    pub immovable: Option<String>,
    /// It, or something below it, was built from a working tree, so it is never pushed.
    pub from_working_tree: bool,
    /// Host libraries that it links and no recipe declares.
    pub undeclared_libraries: Vec<String>,
    /// The programs that built it, and their versions. They are not hashed.
    pub tools: Vec<Input>,
    pub built_at: SystemTime,
    pub build_time: Duration,
}
