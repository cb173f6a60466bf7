//! Shrinks a directory or S3 remote, while others may push to it.
//!
//! A record goes before its archive. No push uses an archive that is already there, so one without a record is either
//! being pushed just now or of no use.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::{Duration, SystemTime},
};

use super::{
    Remotes,
    backend::{Collectable, Fault, Listed, Outcome, Slot, archive_path},
    record::{FORMAT, Record, Signed, Unreadable},
};
use crate::{
    base::{
        digest::Digest,
        error::{Error, Result},
        parallel,
    },
    store::{Collected, GcLimits, Item, Removed},
};

/// Longer than any push takes from its archive's first byte to its record.
const GRACE: Duration = Duration::from_secs(24 * 60 * 60);

/// Files that go together. They stay if the first was written since `seen`.
struct Pile {
    paths: Vec<String>,
    seen: SystemTime,
}

impl Remotes {
    /// Collects the remote that is written to. `pinned` are the directory names of prefixes that stay.
    pub fn collect(&self, budget: GcLimits, pinned: &BTreeSet<String>, dry_run: bool) -> Result<Collected> {
        let address = self.target()?;
        let mut files = BTreeMap::new();
        for directory in ["archives", "used", "latest", "records"] {
            files.extend(
                self.on_files(|files| files.list(directory))?.into_iter().map(|file| (file.path.clone(), file)),
            );
        }
        let slots: Vec<Slot> = files.keys().filter_map(|path| Slot::at(path)).collect();
        let records = parallel::map(&slots, |slot| self.record_in(slot)).into_iter().collect::<Result<Vec<_>>>()?;
        let (slots, pointers): (Vec<_>, Vec<_>) = slots.iter().zip(records).partition(|(slot, _)| slot.is_record());
        let mut pointers_to: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (slot, record) in pointers.into_iter().filter_map(|(slot, record)| Some((slot, record?))) {
            pointers_to.entry(record.archive.digest).or_default().push(slot.path());
        }

        let mut items = Vec::new();
        for (slot, record) in slots {
            let archive = record.as_ref().map(|record| &record.archive);
            let pointers = archive.and_then(|archive| pointers_to.remove(&archive.digest)).unwrap_or_default();
            let paths = [slot.path(), slot.use_path()].into_iter().chain(pointers).chain(archive.map(archive_path));
            let pile: Vec<Listed> = paths.filter_map(|path| files.remove(&path)).collect();
            let entry = record.map(|record| record.entry);
            let name = entry.as_ref().map_or_else(|| slot.path(), |entry| entry.key.directory_name());
            let needs = entry.iter().flat_map(|entry| &entry.needs).map(|key| key.directory_name()).collect();
            items.push(Item { needs, pinned: pinned.contains(&name), ..item(name, pile) });
        }
        let (evicted, kept_size) = budget.evict(items);
        let mut collected = Collected { removed: Vec::new(), kept_size };
        let is_leftover = |file: &Listed| is_ours(&file.path) && file.modified.elapsed().is_ok_and(|age| age > GRACE);
        let leftovers = files.into_values().filter(is_leftover).map(|file| item(file.path.clone(), vec![file]));

        let mut spared = BTreeSet::new();
        for item in evicted.into_iter().chain(leftovers) {
            let modified = self.on_files(|files| files.modified(&item.what.paths[0]))?;
            // A listing and a single answer may round the time differently.
            let is_renewed = modified.is_some_and(|time| time >= item.what.seen + Duration::from_secs(1));
            if is_renewed || spared.contains(&item.name) {
                spared.extend(item.needs);
                collected.kept_size += item.size;
                continue;
            }
            for path in item.what.paths.iter().filter(|_| !dry_run) {
                self.on_files(|files| files.delete(path))
                    .map_err(|error| error.note(format!("while removing {address}/{path}")))?;
            }
            let kind = if item.what.paths[0].starts_with("records/") { "prefix" } else { "unfinished" };
            collected.removed.push(Removed { kind, name: item.name, bytes: item.size });
        }
        Ok(collected)
    }

    /// None for one that is damaged or gone.
    fn record_in(&self, slot: &Slot) -> Result<Option<Record>> {
        let bytes = self.writable()?.read(|backend| backend.read(slot)).map_err(|fault| self.uncollectable(&fault))?;
        match Signed::parse(&bytes.unwrap_or_default()) {
            Ok(signed) => Ok(Some(signed.record)),
            Err(Unreadable::Garbage | Unreadable::TooLarge) => Ok(None),
            Err(Unreadable::Newer(format)) => Err(Error::newer_format(slot.path(), format, FORMAT)),
        }
    }

    fn on_files<T>(&self, request: impl Fn(&dyn Collectable) -> Outcome<T>) -> Result<T> {
        let connection = self.writable()?;
        let outcome = connection.read(|backend| backend.collectable().map(&request).transpose());
        outcome.map_err(|fault| self.uncollectable(&fault))?.ok_or_else(|| {
            Error::usage(format!("`gc` takes a directory or an S3 remote, and {} is neither", connection.address))
                .help("run it on the web server's directory, or use the registry's own retention rules")
        })
    }

    fn uncollectable(&self, fault: &Fault) -> Error {
        Error::other(format!("cannot collect {}: {fault}", self.connections[0].address))
    }
}

fn item(name: String, pile: Vec<Listed>) -> Item<Pile> {
    let size = pile.iter().map(|file| file.size).sum();
    let used = pile.iter().map(|file| file.modified).max().unwrap_or(SystemTime::UNIX_EPOCH);
    let what = Pile { seen: pile[0].modified, paths: pile.into_iter().map(|file| file.path).collect() };
    Item { name, size, used, needs: Vec::new(), pinned: false, what }
}

/// Whether a push or a restore wrote this file, and not someone who shares the directory.
fn is_ours(path: &str) -> bool {
    let name = path.split_once('/').map_or(path, |(_, name)| name);
    let is_digest = name.get(..64).is_some_and(|start| Digest::try_from(start.to_owned()).is_ok());
    name.starts_with(".tmp") || (is_digest && (name.ends_with(".tar.zst") || path.starts_with("used/")))
}
