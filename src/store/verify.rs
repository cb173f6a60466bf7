//! Holds a prefix against its manifest.

use std::collections::BTreeMap;

use super::{Key, Manifest, Store};

impl Store {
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
