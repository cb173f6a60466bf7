//! Remembers what each project last installed, so that `gc` keeps it for as long as the project is there.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use super::{Key, Store, list};
use crate::base::{digest::Digest, error::Result, files};

#[derive(PartialEq, Serialize, Deserialize)]
struct Known {
    /// The project's `stack.toml`.
    file: PathBuf,
    directories: BTreeSet<String>,
}

impl Store {
    /// Replaces what is known of one lane. A cache that cannot be written cannot be collected either, so that is no error.
    pub fn note_project<'a>(&self, file: &Path, lane: &str, keys: impl IntoIterator<Item = &'a Key>) {
        let known = Known { file: file.to_owned(), directories: keys.into_iter().map(Key::directory_name).collect() };
        let name = format!("{}-{lane}.json", Digest::of(file.as_os_str().as_encoded_bytes()).short());
        let path = self.cache.join("projects").join(name);
        if files::read_json::<Known>(&path).ok().as_ref() != Some(&known) {
            let _ = files::write_json(&path, &known);
        }
    }

    /// The directory names that known projects need. A project that this user may not look at counts as there.
    pub fn needed_by_projects(&self) -> Result<BTreeSet<String>> {
        let known = list(&self.cache.join("projects"))?.into_iter().filter_map(|path| files::read_json(&path).ok());
        let is_there = |known: &Known| known.file.try_exists().unwrap_or(true);
        Ok(known.filter(is_there).flat_map(|known| known.directories).collect())
    }
}
