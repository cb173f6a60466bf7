//! Adds a prefix to the store, and removes one. The caller has the prefix's lock throughout.
//!
//! A build or a restore calls [`Store::begin`], fills the directory, and ends with [`Store::publish`]. If it fails, it
//! calls [`Store::abort`]. It must not remove the directory itself, because an older copy may be there.

use std::{path::PathBuf, sync::Arc, time::Duration};

use super::{Download, Entry, Key, Manifest, Store, backup::Backup, bytecode, stamp::Snapshot};
use crate::base::{error::Result, files, lock::Lock};

/// A prefix that is whole and on disk, but not yet visible.
pub struct Staged<'a> {
    prefix: PathBuf,
    link: PathBuf,
    backup: Backup,
    pub build_time: Duration,
    pub runtime_dependencies: Vec<Key>,
    pub downloads: Vec<Arc<Download>>,
    _lock: &'a Lock,
}

impl Staged<'_> {
    pub fn publish(&self) -> Result<()> {
        fs_err::os::unix::fs::symlink(&self.prefix, &self.link)?;
        // An old copy that cannot be removed now only takes room, and `gc` removes it with the prefix.
        let _ = self.backup.discard();
        Ok(())
    }
}

impl Store {
    /// Returns the empty directory to fill. It fails if another running command uses an existing copy of the prefix.
    ///
    /// Such a copy is damaged, or belongs to another path of this cache. It is kept until the new one is published.
    pub fn begin(&self, key: &Key, _lock: &Lock) -> Result<PathBuf> {
        self.write_format_marker()?;
        let backup = Backup::of(self, key);
        backup.recover()?;
        match self.whole_copy(key) {
            Some(entry) => backup.create(self, &entry)?,
            None => self.unpublish(&self.link(key))?,
        }
        let prefix = self.prefix(key);
        if let Err(error) = files::create_empty_dir(&prefix) {
            backup.recover()?;
            return Err(error);
        }
        Ok(prefix)
    }

    /// Undoes [`Self::begin`]: removes the unfinished prefix, and puts an older copy back. It never removes a whole
    /// copy, so it is also safe when `begin` failed or was not called.
    pub fn abort(&self, key: &Key, _lock: &Lock) -> Result<()> {
        Backup::of(self, key).recover()?;
        if self.link(key).is_symlink() || self.whole_copy(key).is_some() {
            return Ok(());
        }
        self.remove_files(key)
    }

    /// Makes a filled and checked prefix read-only and visible.
    pub fn publish(&self, entry: &Entry, manifest: &Manifest, lock: &Lock) -> Result<()> {
        let stamp = self.layout.stamp(&entry.key);
        Snapshot::after_making_read_only(&self.prefix(&entry.key))?.save(&stamp)?;
        self.stage(entry, manifest, lock)?.publish()
    }

    /// Prepares a restored prefix for its link. Its files were created read-only. It gets its stamp only when something
    /// is built on it, since most restored prefixes are only used.
    pub fn stage<'a>(&self, entry: &Entry, manifest: &Manifest, lock: &'a Lock) -> Result<Staged<'a>> {
        let key = &entry.key;
        let prefix = self.prefix(key);
        let manifest = bytecode::fix_string_types(&prefix, manifest, &self.root)?;
        files::write_json(&self.layout.manifest(key), &manifest)?;
        files::write_json(&self.layout.entry(key), entry)?;
        fs_err::create_dir_all(self.layout.links())?;
        // After a power cut, the link must not exist without the files. A download is not worth waiting for a gigabyte to
        // reach the disk: no build starts on a damaged one, and `stack cache verify --repair` gets it again.
        if entry.downloaded.is_none() {
            rustix::fs::syncfs(fs_err::File::open(&prefix)?.file()).map_err(files::failed("write", &prefix))?;
        }
        let backup = Backup::of(self, key);
        Ok(Staged {
            prefix,
            link: self.link(key),
            backup,
            build_time: entry.build_time,
            runtime_dependencies: entry.runtime_dependencies.clone(),
            downloads: entry.downloads.clone(),
            _lock: lock,
        })
    }

    /// Removes a prefix and the files that describe it. The log and the build directory stay.
    ///
    /// It fails if another running command uses the prefix. A copy that belongs to another path of this cache stays.
    pub fn remove(&self, key: &Key, _lock: &Lock) -> Result<()> {
        Backup::of(self, key).recover()?;
        if self.moved_entry(key).is_some() {
            return Ok(());
        }
        self.unpublish(&self.link(key))?;
        self.remove_files(key)
    }

    fn remove_files(&self, key: &Key) -> Result<()> {
        for path in [
            self.prefix(key),
            self.layout.stamp(key),
            self.layout.manifest(key),
            self.layout.entry(key),
        ] {
            files::remove(&path)?;
        }
        Ok(())
    }

    /// The entry of a copy that is published, under this root or another one.
    fn whole_copy(&self, key: &Key) -> Option<Entry> {
        if self.has(key) {
            self.entry(key).ok()
        } else {
            self.moved_entry(key)
        }
    }
}
