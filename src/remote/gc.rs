//! Collects garbage on a directory or S3 remote, while others may be pushing to it.
//!
//! A record is removed before its archive. Every push uploads a new archive, so an archive without a record is either
//! part of a running push or garbage.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::{Duration, SystemTime},
};

use super::{
    Remotes,
    backend::{Listable, ListedFile, RemoteError, RemoteResult},
    layout::{self, RecordPath},
    record::{FORMAT, Record, RecordError, SignedRecord},
};
use crate::{
    base::{
        error::{Error, Result},
        parallel,
    },
    store::{Collected, GcItem, GcLimits, Removed},
};

/// An archive without a record is kept for this long. No push takes longer from the archive's first byte to the record.
const GRACE_PERIOD: Duration = Duration::from_secs(24 * 60 * 60);

/// Files that are removed together, in order.
struct FileGroup {
    paths: Vec<String>,
    /// The files whose times show a use, each with its time in the listing. If one has been written since, the group stays.
    use_marks: Vec<(String, Option<SystemTime>)>,
}

impl Remotes {
    /// Collects the first remote. `pinned` has the directory names of the prefixes that must stay.
    pub fn collect(&self, limits: GcLimits, pinned: &BTreeSet<String>, dry_run: bool) -> Result<Collected> {
        let address = self.target()?;
        let mut files = BTreeMap::new();
        for directory in [layout::ARCHIVES, layout::USED, layout::LATEST, layout::RECORDS] {
            for file in self.with_listable(|remote| remote.list(directory))? {
                files.insert(file.path.clone(), file);
            }
        }
        let (mut garbage, kept_size) = limits.evict(self.take_prefixes(&mut files, pinned)?);
        for file in files.into_values() {
            if layout::is_data_file(&file.path) && file.modified.elapsed().is_ok_and(|age| age > GRACE_PERIOD) {
                garbage.push(item(file.path.clone(), vec![file]));
            }
        }

        let mut collected = Collected {
            removed: Vec::new(),
            kept_size,
        };
        let mut still_needed = BTreeSet::new();
        for item in garbage {
            let first_path = &item.payload.paths[0];
            if still_needed.contains(&item.name) || self.was_used_again(&item.payload)? {
                still_needed.extend(item.dependencies);
                collected.kept_size += item.size;
                continue;
            }
            if !dry_run {
                for path in &item.payload.paths {
                    self.with_listable(|remote| remote.delete(path))
                        .map_err(|error| error.note(format!("while removing {address}/{path}")))?;
                }
            }
            let kind = if first_path.starts_with(layout::RECORDS) {
                "prefix"
            } else {
                "unfinished"
            };
            collected.removed.push(Removed {
                kind,
                name: item.name,
                bytes: item.size,
            });
        }
        Ok(collected)
    }

    fn was_used_again(&self, group: &FileGroup) -> Result<bool> {
        for (path, listed) in &group.use_marks {
            let modified = self.with_listable(|remote| remote.modified(path))?;
            // A listing and a request for one file may round the time differently.
            if modified.is_some_and(|time| listed.is_none_or(|listed| time >= listed + Duration::from_secs(1))) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Makes one item for each record, and moves the files that belong to it out of `files`.
    fn take_prefixes(
        &self,
        files: &mut BTreeMap<String, ListedFile>,
        pinned: &BTreeSet<String>,
    ) -> Result<Vec<GcItem<FileGroup>>> {
        let paths: Vec<RecordPath> = files.keys().filter_map(|path| RecordPath::from_path(path)).collect();
        let records = parallel::map(&paths, |path| self.record_at(path));
        let mut prefixes = Vec::new();
        let mut latest_by_archive: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (path, record) in paths.iter().zip(records) {
            let record = record?;
            if path.hash().is_some() {
                prefixes.push((path, record));
            } else if let Some(record) = record {
                latest_by_archive
                    .entry(record.archive.digest)
                    .or_default()
                    .push(path.path());
            }
        }

        let mut items = Vec::new();
        for (path, record) in prefixes {
            let mut own_paths = vec![path.path(), path.last_use_path()];
            let mut name = path.path();
            let mut dependencies = Vec::new();
            if let Some(Record { archive, entry, .. }) = record {
                own_paths.extend(latest_by_archive.remove(&archive.digest).unwrap_or_default());
                own_paths.push(layout::archive_path(&archive));
                name = entry.key.directory_name();
                dependencies = entry
                    .runtime_dependencies
                    .iter()
                    .map(|key| key.directory_name())
                    .collect();
            }
            let last_use = (
                path.last_use_path(),
                files.get(&path.last_use_path()).map(|file| file.modified),
            );
            let mut group = Vec::new();
            for path in own_paths {
                if let Some(file) = files.remove(&path) {
                    group.push(file);
                }
            }
            let mut prefix = GcItem {
                dependencies,
                pinned: pinned.contains(&name),
                ..item(name, group)
            };
            prefix.payload.use_marks.push(last_use);
            items.push(prefix);
        }
        Ok(items)
    }

    /// Returns `None` for a record that is damaged or gone.
    fn record_at(&self, record_path: &RecordPath) -> Result<Option<Record>> {
        let bytes = self
            .writable()?
            .read(|backend| backend.read(record_path))
            .map_err(|error| self.gc_error(&error))?;
        match SignedRecord::parse(&bytes.unwrap_or_default()) {
            Ok(signed) => Ok(Some(signed.record)),
            Err(RecordError::Damaged | RecordError::TooLarge) => Ok(None),
            Err(RecordError::NewerFormat(format)) => Err(Error::newer_format(record_path.path(), format, FORMAT)),
        }
    }

    fn with_listable<T>(&self, request: impl Fn(&dyn Listable) -> RemoteResult<T>) -> Result<T> {
        let connection = self.writable()?;
        let outcome = connection.read(|backend| backend.as_listable().map(&request).transpose());
        outcome.map_err(|error| self.gc_error(&error))?.ok_or_else(|| {
            Error::usage(format!(
                "`gc` takes a directory or an S3 remote, and {} is neither",
                connection.address
            ))
            .help("run it on the web server's directory, or use the registry's own retention rules")
        })
    }

    fn gc_error(&self, error: &RemoteError) -> Error {
        Error::other(format!("cannot collect {}: {error}", self.connections[0].address))
    }
}

fn item(name: String, group: Vec<ListedFile>) -> GcItem<FileGroup> {
    let size = group.iter().map(|file| file.size).sum();
    let used = group
        .iter()
        .map(|file| file.modified)
        .max()
        .unwrap_or(SystemTime::UNIX_EPOCH);
    let what = FileGroup {
        use_marks: vec![(group[0].path.clone(), Some(group[0].modified))],
        paths: group.into_iter().map(|file| file.path).collect(),
    };
    GcItem {
        name,
        size,
        shared_files: Vec::new(),
        last_used: used,
        dependencies: Vec::new(),
        pinned: false,
        payload: what,
    }
}
