//! Shrinks the local cache. `layout.rs` says when each path is removed.

mod inventory;
mod room;

use std::{collections::BTreeSet, path::Path};

use inventory::{GcUnit, Inventory};

use super::{Collected, GcItem, GcLimits, Key, Removed, Store, file_name, lease::InUse, list, shared::ContentIndex};
use crate::base::{error::Result, files};

impl Store {
    /// The room that the cache takes on disk. A file that several prefixes share counts once.
    pub fn room(&self) -> Result<u64> {
        if !self.layout.format_marker().exists() {
            return Ok(0);
        }
        let Inventory {
            mut items,
            mut leftovers,
            ..
        } = Inventory::take(self, &InUse::default())?;
        items.append(&mut leftovers);
        Ok(GcLimits { size: None, age: None }.evict(items).1)
    }

    /// Removes what killed commands left, and then the least recently used items until the rest is within the limits.
    pub fn collect(&self, limits: GcLimits, dry_run: bool) -> Result<Collected> {
        // Without the marker this may be any directory, whose `logs` and `sources` are the user's own.
        if !self.layout.format_marker().exists() {
            return Ok(Collected::default());
        }
        let (no_new_leases, in_use) = self.block_leases()?;
        let Inventory {
            items,
            leftovers,
            toolchain_files,
            prefixes,
            ..
        } = Inventory::take(self, &in_use)?;
        let (evicted, kept_size) = limits.evict(items);
        let mut collected = Collected {
            removed: Vec::new(),
            kept_size,
        };
        let mut kept_prefixes = prefixes;
        // An item that turns out to be in use keeps its dependencies, which come after it.
        let mut still_needed = BTreeSet::new();
        for item in leftovers.into_iter().chain(evicted) {
            let (size, dependencies) = (item.size, item.dependencies.clone());
            let removed = if still_needed.contains(&item.name) {
                None
            } else {
                self.remove_item(item, dry_run)?
            };
            match removed {
                Some(removed) => {
                    if removed.kind == "prefix" {
                        kept_prefixes.remove(&removed.name);
                    }
                    collected.removed.push(removed);
                }
                None => {
                    collected.kept_size += size;
                    still_needed.extend(dependencies);
                }
            }
        }
        for file in toolchain_files {
            if file
                .prefixes
                .iter()
                .any(|name| !kept_prefixes.contains(name) && !in_use.directories.contains(name))
            {
                if !dry_run {
                    files::remove(&file.path)?;
                }
                collected.kept_size = collected.kept_size.saturating_sub(file.size);
                collected.removed.push(Removed {
                    kind: "cmake",
                    name: file_name(&file.path),
                    bytes: file.size,
                });
            }
        }
        if !dry_run {
            self.remove_unused_project_records()?;
            kept_prefixes.extend(in_use.directories.iter().cloned());
            self.remove_unused_locks(&kept_prefixes, &in_use)?;
            // Emptying the trash is the slow part, so other commands may start before it.
            drop(no_new_leases);
            self.empty_trash()?;
            ContentIndex::of(self).keep_only(&kept_prefixes);
        }
        Ok(collected)
    }

    /// Returns `None` if the item stays, because another process is writing it or has just used it.
    fn remove_item(&self, item: GcItem<GcUnit>, dry_run: bool) -> Result<Option<Removed>> {
        let unit = item.payload;
        let lock_file = unit
            .directory
            .as_ref()
            .map(|directory| self.layout.lock(directory))
            .or(unit.source_lock.clone());
        let mut _lock = None;
        if let Some(path) = &lock_file {
            match self.unless_disk_is_full(path, self.locks.try_exclusive(path))? {
                Some(None) => return Ok(None),
                locked => _lock = locked,
            }
        }
        if matches!(unit.kind, "source" | "archive") && unit.last_used() > item.last_used {
            return Ok(None);
        }
        let GcUnit {
            kind,
            directory,
            link,
            paths,
            ..
        } = unit;
        if !dry_run {
            for path in link.iter().chain(&paths) {
                move_to_trash(path, &self.layout.trash())?;
            }
        }
        Ok(Some(Removed {
            kind,
            name: directory.unwrap_or(item.name),
            bytes: item.size,
        }))
    }

    fn remove_unused_locks(&self, kept_prefixes: &BTreeSet<String>, in_use: &InUse) -> Result<()> {
        let mut paths = list(&self.layout.locks())?;
        paths.retain(|path| {
            let name = file_name(path);
            Key::is_directory_name(&name) && !kept_prefixes.contains(&name)
        });
        if in_use.busy_since.is_none() {
            paths.extend(list(&self.layout.sources().join(inventory::SOURCE_LOCKS))?);
        }
        for path in paths {
            if let Ok(Some(_lock)) = self.locks.try_exclusive(&path) {
                files::remove(&path)?;
            }
        }
        Ok(())
    }

    fn empty_trash(&self) -> Result<()> {
        let trash = self.layout.trash();
        if !trash.exists() {
            return Ok(());
        }
        let lock_file = self.layout.lock("trash");
        let _lock = self.unless_disk_is_full(&lock_file, self.locks.exclusive(&lock_file, |_| {}))?;
        for path in list(&trash)? {
            if files::is_like_random_name(&file_name(&path)) {
                files::remove(&path)?;
            }
        }
        Ok(())
    }
}

/// Renames a directory away, so that a kill does not leave half of it under its own name. A file is removed at once.
fn move_to_trash(path: &Path, trash: &Path) -> Result<()> {
    if path.is_dir() && !path.is_symlink() {
        let in_trash = trash.join(files::random_name()?);
        // A full disk may have no room for the trash directory. The removal below needs no room.
        let _ = std::fs::create_dir_all(trash).and_then(|()| std::fs::rename(path, in_trash));
    }
    files::remove(path)
}
