//! Holds a prefix against its manifest.

use std::{
    collections::{BTreeMap, HashSet},
    path::PathBuf,
};

use super::{Key, Manifest, Store, list};
use crate::base::error::Result;

impl Store {
    /// The links of published prefixes whose entries are lost, so that no other command lists them.
    pub fn unlisted(&self) -> Result<Vec<PathBuf>> {
        // The links first: an entry is written before its link.
        let mut links = list(&self.cache.join("store"))?;
        let listed: HashSet<PathBuf> = self.entries()?.iter().map(|entry| self.link(&entry.key)).collect();
        let is_published =
            |link: &PathBuf| link.read_link().is_ok_and(|to| to.starts_with(self.root.path()) && to.is_dir());
        links.retain(|link| !listed.contains(link) && is_published(link));
        Ok(links)
    }

    /// How a published prefix differs from what was installed, one line for each file.
    pub fn damage(&self, key: &Key) -> Vec<String> {
        let (listed, found) = match (self.manifest(key), Manifest::scan(&self.prefix(key), &self.root)) {
            (Ok(listed), Ok((found, _))) => (listed, found),
            (Err(error), _) | (_, Err(error)) => return vec![error.to_string()],
        };
        let mut found: BTreeMap<_, _> = found.files.into_iter().map(|file| (file.path, file.content)).collect();
        let mut damage = Vec::new();
        for file in listed.files {
            match found.remove(&file.path) {
                None => damage.push(format!("{} is missing", file.path)),
                Some(content) if content != file.content => damage.push(format!("{} was changed", file.path)),
                Some(_) => {}
            }
        }
        // Python writes these by itself, beside any module that it imports.
        let added = found.keys().filter(|path| !path.split('/').any(|part| part == "__pycache__"));
        damage.extend(added.map(|path| format!("{path} was added")));
        damage
    }
}
