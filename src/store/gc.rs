//! Shrinks the local cache.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    time::SystemTime,
};

use walkdir::WalkDir;

use super::{Collected, Entry, GcLimits, Item, Key, Removed, Root, Store, list};
use crate::base::{error::Result, files};

/// The directories of `sources` whose entries can each be fetched again.
const SOURCES: [&str; 4] = ["commits", "archives", "history", "drafts"];

type Items = Vec<Item<GcUnit>>;

/// Files that go together.
struct GcUnit {
    kind: &'static str,
    /// The prefix whose lock guards them.
    directory: Option<String>,
    /// It goes first, since it is what publishes.
    link: Option<PathBuf>,
    paths: Vec<PathBuf>,
}

impl Store {
    /// Removes what killed commands left, then the least recently used things until the rest fits the budget.
    pub fn collect(&self, budget: GcLimits, dry_run: bool) -> Result<Collected> {
        // Without its marker this may be any directory, whose `logs` and `sources` are someone's own.
        if !self.cache.join("format").exists() {
            return Ok(Collected::default());
        }
        let (frozen, in_use) = self.freeze()?;
        let mut pinned = self.needed_by_projects()?;
        pinned.extend(in_use.iter().cloned());
        let (items, leftovers) = self.survey(&pinned, &in_use)?;
        let (evicted, kept_size) = budget.evict(items);
        let mut collected = Collected { removed: Vec::new(), kept_size };
        let trash = self.cache.join("trash");
        for item in leftovers.into_iter().chain(evicted) {
            let lock = item.what.directory.as_ref().map(|directory| self.cache.join("locks").join(directory));
            let held = lock.map(|path| self.locks.try_exclusive(&path)).transpose()?;
            if matches!(held, Some(None)) {
                collected.kept_size += item.size;
                continue;
            }
            if !dry_run {
                item.what.link.iter().chain(&item.what.paths).try_for_each(|path| discard(path, &trash))?;
            }
            let name = item.what.directory.unwrap_or(item.name);
            collected.removed.push(Removed { kind: item.what.kind, name, bytes: item.size });
        }
        // The slow part comes after other commands may start again.
        drop(frozen);
        if !dry_run && trash.exists() {
            let _emptying = self.locks.exclusive(&self.cache.join("locks/trash"), |_| {})?;
            let mut discarded = list(&trash)?.into_iter().filter(|path| files::is_like_random_name(&name_of(path)));
            discarded.try_for_each(|path| files::remove(&path))?;
        }
        Ok(collected)
    }

    /// What the budget decides on, and what is of no use to anyone.
    fn survey(&self, pinned: &BTreeSet<String>, in_use: &BTreeSet<String>) -> Result<(Items, Items)> {
        let (mut items, mut leftovers) = (Vec::new(), Vec::new());
        for (directory, mut paths) in self.paths_by_directory()? {
            let link = self.cache.join("store").join(&directory);
            let entry_path = paths.iter().find(|path| path.starts_with(self.cache.join("entries"))).cloned();
            let entry = entry_path.as_ref().and_then(|path| files::read_json::<Entry>(path).ok());
            let prefix = self.root.path().join("opt").join(&directory);
            let is_whole = std::fs::read_link(&link).is_ok_and(|target| target == prefix && prefix.is_dir())
                || entry.as_ref().is_some_and(|entry| self.stranded(&entry.key).is_some());
            let pile = |kind, link, paths| GcUnit { kind, directory: Some(directory.clone()), link, paths };
            if is_whole {
                let mut item = item(directory.clone(), pile("prefix", Some(link), paths), pinned.contains(&directory));
                item.used = entry_path.as_deref().map_or(item.used, modified);
                item.needs = entry.iter().flat_map(|entry| &entry.needs).map(|key| key.directory_name()).collect();
                items.push(item);
                continue;
            }
            // Someone may still want to read why a build failed.
            let is_evidence =
                |path: &mut PathBuf| path.parent().is_some_and(|in_| in_.ends_with("logs") || in_.ends_with("build"));
            let evidence: Vec<PathBuf> = paths.extract_if(.., is_evidence).collect();
            let is_busy = in_use.contains(&directory);
            if !evidence.is_empty() {
                items.push(item(format!("log of {directory}"), pile("log", None, evidence), is_busy));
            }
            if !is_busy && (!paths.is_empty() || link.is_symlink()) {
                leftovers.push(item(directory.clone(), pile("unfinished", Some(link), paths), false));
            }
        }
        for kind in SOURCES {
            let is_being_fetched = |path: &Path| {
                let lock = self.cache.join("sources/locks").join(name_of(path));
                lock.exists() && !matches!(self.locks.try_exclusive(&lock), Ok(Some(_)))
            };
            for path in list(&self.cache.join("sources").join(kind))? {
                // Leases do not list sources, so any running command keeps them all.
                let is_busy = !in_use.is_empty() || is_being_fetched(&path);
                let name = format!("{kind}/{}", name_of(&path));
                let item =
                    item(name, GcUnit { kind: "source", directory: None, link: None, paths: vec![path] }, is_busy);
                if kind == "drafts" && !is_busy { &mut leftovers } else { &mut items }.push(item);
            }
        }
        for path in list(&self.cache.join("ccache"))? {
            // ccache notes each use in a file below.
            let used = WalkDir::new(&path).max_depth(3).into_iter().flatten().map(|entry| modified(entry.path())).max();
            let item = item(
                name_of(&path),
                GcUnit { kind: "ccache", directory: None, link: None, paths: vec![path] },
                !in_use.is_empty(),
            );
            items.push(Item { used: used.unwrap_or(item.used), ..item });
        }
        Ok((items, leftovers))
    }

    /// All that is kept under the name of a prefix, but for its link. A moved cache has more than one padded root.
    fn paths_by_directory(&self) -> Result<BTreeMap<String, Vec<PathBuf>>> {
        let mut parents = vec![(self.cache.join("manifests"), ".json"), (self.cache.join("logs"), ".log")];
        parents.push((self.cache.join("logs"), ".sh"));
        parents.extend(
            list(&self.cache.join("entries"))?.into_iter().filter(|path| path.is_dir()).map(|path| (path, ".json")),
        );
        for root in list(&self.cache)?.into_iter().filter(|path| Root::is_padding(&name_of(path))) {
            parents.extend([(root.join("opt"), ""), (root.join("build"), "")]);
        }
        let links = list(&self.cache.join("store"))?.into_iter().filter(|path| path.is_symlink());
        let mut found: BTreeMap<_, Vec<_>> = links.map(|link| (name_of(&link), Vec::new())).collect();
        for (parent, ending) in parents {
            for path in list(&parent)? {
                if let Some(directory) = name_of(&path).strip_suffix(ending) {
                    found.entry(directory.to_owned()).or_default().push(path);
                }
            }
        }
        // The cache directory may hold files of its owner too.
        found.retain(|directory, _| Key::is_directory_name(directory));
        Ok(found)
    }
}

fn item(name: String, what: GcUnit, pinned: bool) -> Item<GcUnit> {
    let files = what.paths.iter().flat_map(WalkDir::new).flatten().filter(|entry| entry.file_type().is_file());
    let size = files.filter_map(|entry| entry.metadata().ok()).map(|found| found.len()).sum();
    let used = what.paths.iter().map(|path| modified(path)).max().unwrap_or(SystemTime::UNIX_EPOCH);
    Item { name, size, used, needs: Vec::new(), pinned, what }
}

/// A directory is renamed away first, so that a kill leaves no half of it under its own name.
fn discard(path: &Path, trash: &Path) -> Result<()> {
    if path.is_dir() && !path.is_symlink() {
        let aside = trash.join(files::random_name()?);
        // A full disk may have no room for the trash directory, and the removal below needs none.
        let _ = std::fs::create_dir_all(trash).and_then(|()| std::fs::rename(path, aside));
    }
    files::remove(path)
}

fn modified(path: &Path) -> SystemTime {
    path.symlink_metadata().and_then(|found| found.modified()).unwrap_or(SystemTime::UNIX_EPOCH)
}

fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}
