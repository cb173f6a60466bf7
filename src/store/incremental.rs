//! The prefixes of `stack develop`, which are built again under the same key after each edit.
//!
//! Such a prefix is whole or absent, as any other is. But it is replaced while other commands use it, since a shell or the
//! project's own build is what asks for the new one. It shares no file, because its files keep their own times.

use std::path::PathBuf;

use super::{
    Entry, Key, Manifest, Store,
    stamp::{self, NewStamp, Snapshot},
};
use crate::base::{digest::Digest, error::Result, files, lock::Lock};

/// The file in the kept build directory that says from which content the prefix was built.
const REVISION_FILE: &str = "revision";

/// The file in a kept build directory in which the builder records its state.
pub const KEPT_BUILD_RECORD: &str = "kept.json";

impl Store {
    /// As [`Self::has`]. If a `revision` is given, the prefix must also have been built from that.
    pub fn has_revision(&self, key: &Key, revision: Option<&Digest>) -> bool {
        let is_built_from = |wanted: &Digest| {
            std::fs::read_to_string(self.revision_file(key)).is_ok_and(|found| found == wanted.as_str())
        };
        self.has(key) && revision.is_none_or(is_built_from)
    }

    /// Takes the old revision away, so that nothing is built against it. Its files stay in the prefix.
    pub fn withdraw_revision(&self, key: &Key, _lock: &Lock) -> Result<()> {
        self.write_format_marker()?;
        for path in [self.revision_file(key), self.link(key), self.layout.manifest(key)] {
            files::remove(&path)?;
        }
        Ok(())
    }

    pub fn publish_revision(&self, entry: &Entry, manifest: &Manifest, revision: &Digest, _lock: &Lock) -> Result<()> {
        let (key, prefix) = (&entry.key, self.prefix(&entry.key));
        stamp::make_read_only(&prefix)?;
        let new_stamp = NewStamp::start(&self.layout.stamps())?;
        self.write_records(entry, manifest)?;
        new_stamp.save(&Snapshot::take(&prefix)?, &self.layout.stamp(key))?;
        files::write_atomically(&self.revision_file(key), revision.as_str())?;
        Ok(fs_err::os::unix::fs::symlink(prefix, self.link(key))?)
    }

    fn revision_file(&self, key: &Key) -> PathBuf {
        self.build_dir(key).join(REVISION_FILE)
    }
}
