//! Makes a prefix's files read-only, and notices later edits from their metadata alone.
//!
//! A stamp is a digest of every path, inode, size and change time in a prefix, taken when the content was known to be
//! right. Every edit sets a file's change time, and no program can set that time back. A stamp that differs proves
//! nothing, because copying the cache changes it too. The caller then compares the content.

use std::{
    collections::HashSet,
    fs::{Metadata, Permissions},
    os::unix::fs::{MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
};

use walkdir::WalkDir;

use super::bytecode;
use crate::base::{
    digest::{Digest, Hasher},
    error::Result,
    files,
};

const WRITE_BITS: u32 = 0o222;

/// The metadata of a prefix at one moment.
pub(super) struct Snapshot {
    pub stamp: Digest,
    /// Each file and link, with its change time in seconds and nanoseconds.
    change_times: Vec<(PathBuf, (i64, i64))>,
}

impl Snapshot {
    pub fn take(prefix: &Path) -> Result<Self> {
        Self::walk(prefix, |path| Ok(fs_err::symlink_metadata(path)?))
    }

    /// Directories stay writable, so that `rm -rf` and the other members of a group can still remove the prefix.
    pub fn after_making_read_only(prefix: &Path) -> Result<Self> {
        Self::walk(prefix, |path| {
            let metadata = fs_err::symlink_metadata(path)?;
            if !metadata.is_file() || metadata.mode() & WRITE_BITS == 0 {
                return Ok(metadata);
            }
            // Some file systems have no modes. An edit is noticed there too.
            let _ = std::fs::set_permissions(path, Permissions::from_mode(metadata.mode() & !WRITE_BITS));
            Ok(fs_err::symlink_metadata(path)?)
        })
    }

    fn walk(prefix: &Path, metadata_of: impl Fn(&Path) -> Result<Metadata>) -> Result<Self> {
        let (mut hasher, mut change_times) = (Hasher::default(), Vec::new());
        for entry in WalkDir::new(prefix).min_depth(1).sort_by_file_name() {
            let entry = entry?;
            let metadata = metadata_of(entry.path())?;
            let path = entry.path().strip_prefix(prefix).unwrap_or(entry.path());
            if bytecode::is_in_cache_directory(path) {
                continue;
            }
            hasher.field(path.as_os_str().as_encoded_bytes());
            if metadata.is_dir() {
                hasher.field("directory");
            } else {
                let changed = (metadata.ctime(), metadata.ctime_nsec());
                hasher.field(format!(
                    "{} {} {}.{}",
                    metadata.ino(),
                    metadata.size(),
                    changed.0,
                    changed.1
                ));
                change_times.push((path.to_owned(), changed));
            }
        }
        Ok(Self {
            stamp: hasher.finish(),
            change_times,
        })
    }

    pub fn save(&self, path: &Path) -> Result<()> {
        files::write_atomically(path, self.stamp.as_str())
    }

    /// The files whose content must still be compared. `None` means all of them, because the saved stamp differs.
    ///
    /// A file system's clock advances in steps. A file that was last changed in the step in which the stamp was saved
    /// could have been changed again with the same change time, so the stamp does not cover it.
    pub fn not_covered_by(&self, saved: &Path) -> Option<HashSet<&Path>> {
        let metadata = saved.metadata().ok()?;
        if std::fs::read_to_string(saved).ok()? != self.stamp.as_str() {
            return None;
        }
        let saved_at = (metadata.mtime(), metadata.mtime_nsec());
        let recent = self.change_times.iter().filter(|(_, changed)| *changed >= saved_at);
        Some(recent.map(|(path, _)| path.as_path()).collect())
    }
}
