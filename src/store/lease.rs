//! Says which prefixes a running command uses, so that nothing removes them meanwhile.
//!
//! A lease is one locked file that lists directory names. Leases are taken under a shared lock, and whoever removes
//! prefixes holds that lock alone while it reads the leases and takes the links away.

use std::{collections::BTreeSet, path::PathBuf};

use super::{Key, Store, list};
use crate::base::{
    error::Result,
    files,
    lock::{Lock, Locks},
};

pub struct Lease {
    path: PathBuf,
    pub lock: Lock,
}

impl Drop for Lease {
    fn drop(&mut self) {
        // One that stays behind is unlocked, and so counts for nothing.
        let _ = std::fs::remove_file(&self.path);
    }
}

impl Store {
    /// Take it before looking at what is present. A cache that is read-only, full or without locks gives none: reading
    /// must work there, and a command that goes on to write will meet the cause itself.
    pub fn lease<'a>(&self, keys: impl IntoIterator<Item = &'a Key>) -> Option<Lease> {
        let _guard = self.locks.shared(&self.cache.join("locks/removal"), |_| {}).ok()?;
        let name = format!("{}-{}", std::process::id(), files::random_name().ok()?);
        let path = self.cache.join("leases").join(name);
        let lease = Lease { lock: self.locks.try_exclusive(&path).ok()??, path };
        let directories: String = keys.into_iter().map(|key| key.directory_name() + "\n").collect();
        lease.lock.append(&directories).ok().map(|()| lease)
    }

    /// Keeps new leases out for as long as the lock is held, and gives the directory names that running commands use.
    pub fn freeze(&self) -> Result<(Lock, BTreeSet<String>)> {
        let guard = self.locks.exclusive(&self.cache.join("locks/removal"), |_| {})?;
        let mut in_use = BTreeSet::new();
        let is_lease =
            |path: &PathBuf| path.to_string_lossy().rsplit('-').next().is_some_and(files::is_like_random_name);
        for path in list(&self.cache.join("leases"))?.into_iter().filter(is_lease) {
            if self.locks == Locks::On && self.locks.try_exclusive(&path)?.is_some() {
                files::remove(&path)?;
            } else if let Ok(directories) = std::fs::read_to_string(&path) {
                in_use.extend(directories.lines().map(str::to_owned));
            }
        }
        Ok((guard, in_use))
    }

    /// Notes the time of use on the entry's file, where the cache can be written.
    pub fn mark_used(&self, key: &Key) {
        files::touch(&self.entry_path(key));
    }
}
