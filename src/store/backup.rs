//! Keeps the old copy of a prefix while a new one is made, so that a failure, a full disk or a kill loses nothing.
//!
//! The link, the manifest, the prefix and the entry are renamed into `backups/DIRECTORY`, which needs no free space. The
//! link moves out first and comes back last. So if both a backup and a link exist, the backup is no longer needed.
//! Every step can be repeated, and the next process that writes the prefix finishes what a killed one left.

use std::{io, path::PathBuf};

use super::{Entry, Key, Layout, Store};
use crate::base::{error::Result, files};

const LINK: &str = "link";
const MANIFEST: &str = "manifest.json";
const PREFIX: &str = "prefix";
pub(super) const ENTRY: &str = "entry.json";

/// The place of one prefix's backup, which usually does not exist.
pub(super) struct Backup {
    layout: Layout,
    key: Key,
    directory: PathBuf,
    link: PathBuf,
    new_prefix: PathBuf,
}

impl Backup {
    pub fn of(store: &Store, key: &Key) -> Self {
        Self {
            layout: store.layout.clone(),
            key: key.clone(),
            directory: store.layout.backups().join(key.directory_name()),
            link: store.link(key),
            new_prefix: store.prefix(key),
        }
    }

    /// The entry of the old copy, if there is a backup.
    pub fn entry(&self) -> Option<Entry> {
        if !self.directory.exists() {
            return None;
        }
        let read = files::read_json::<Entry>;
        read(&self.directory.join(ENTRY))
            .or_else(|_| read(&self.layout.entry(&self.key)))
            .ok()
    }

    pub fn manifest_path(&self) -> PathBuf {
        self.directory.join(MANIFEST)
    }

    /// The files of the old copy. They were moved only if they were where the new copy goes.
    pub fn prefix(&self, entry: &Entry) -> PathBuf {
        let moved = self.directory.join(PREFIX);
        if moved.exists() {
            moved
        } else {
            self.original_prefix(entry)
        }
    }

    fn original_prefix(&self, entry: &Entry) -> PathBuf {
        self.layout.prefix_made_under(&entry.root, &self.key)
    }

    /// Unpublishes the copy that `entry` describes, unless another running command uses it.
    pub fn create(&self, store: &Store, entry: &Entry) -> Result<()> {
        let moved = self.move_out(store, entry);
        if moved.is_err() {
            self.recover()?;
        }
        moved
    }

    fn move_out(&self, store: &Store, entry: &Entry) -> Result<()> {
        fs_err::create_dir_all(&self.directory)?;
        store.unpublish_with(&self.link, |link| fs_err::rename(link, self.directory.join(LINK)))?;
        rename_if_exists(self.layout.manifest(&self.key), self.manifest_path())?;
        // Two cache directories of the same length have the same padding.
        if self.original_prefix(entry) == self.new_prefix {
            match fs_err::rename(&self.new_prefix, self.directory.join(PREFIX)) {
                // A directory of a container's image cannot be renamed, so a damaged one is repaired without a backup.
                Err(cause) if cause.kind() == io::ErrorKind::CrossesDevices && entry.root == store.root => {
                    return files::remove(&self.directory);
                }
                result => result?,
            }
        }
        Ok(fs_err::rename(
            self.layout.entry(&self.key),
            self.directory.join(ENTRY),
        )?)
    }

    /// Puts the old copy back and removes the new one, unless the new one is already published.
    pub fn recover(&self) -> Result<()> {
        let Some(entry) = self.entry().filter(|_| !self.link.is_symlink()) else {
            return self.discard();
        };
        let original = self.original_prefix(&entry);
        if original != self.new_prefix {
            files::remove(&self.new_prefix)?;
        }
        rename_if_exists(self.directory.join(ENTRY), self.layout.entry(&self.key))?;
        if self.directory.join(PREFIX).exists() {
            files::remove(&original)?;
            fs_err::rename(self.directory.join(PREFIX), &original)?;
        }
        rename_if_exists(self.manifest_path(), self.layout.manifest(&self.key))?;
        rename_if_exists(self.directory.join(LINK), self.link.clone())?;
        files::remove(&self.directory)
    }

    /// Removes the old copy after a new one was published.
    pub fn discard(&self) -> Result<()> {
        if let Ok(old) = files::read_json::<Entry>(&self.directory.join(ENTRY))
            && let Ok(new) = files::read_json::<Entry>(&self.layout.entry(&self.key))
            && self.original_prefix(&old) != self.original_prefix(&new)
        {
            files::remove(&self.original_prefix(&old))?;
        }
        files::remove(&self.directory)
    }
}

fn rename_if_exists(from: PathBuf, to: PathBuf) -> io::Result<()> {
    if from.symlink_metadata().is_ok() {
        fs_err::rename(from, to)
    } else {
        Ok(())
    }
}
