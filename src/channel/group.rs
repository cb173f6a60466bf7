//! A set of packages that is installed as one prefix.

use std::collections::BTreeMap;

use super::PackageFile;
use crate::spec::{Name, Version};

/// The groups of one lane on one platform, by their names.
pub type Groups = BTreeMap<Name, Group>;

/// Some packages and all that they need: a compiler, its runtime, one tool, a toolkit, or the prebuilt libraries.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Group {
    /// The oldest C library that its programs must run on.
    pub glibc: Version,
    /// The packages that were asked for. Each has a file, and the first one gives the group's version.
    pub packages: Vec<String>,
    /// They are sorted by their paths.
    pub files: Vec<PackageFile>,
}

impl Group {
    pub fn file_of(&self, package: &str) -> Option<&PackageFile> {
        self.files.iter().find(|file| file.name() == package)
    }

    pub fn version(&self) -> Version {
        self.file_of(&self.packages[0])
            .expect("each package of a group has a file")
            .version()
    }
}
