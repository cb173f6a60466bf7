//! Installs downloads into the store: compilers, tools, toolkits and prebuilt packages.
//!
//! All groups that are missing are installed together, so that a file which several of them have is downloaded and
//! unpacked once. Each group is published like any other prefix, so it is whole or absent.

mod prefix;
mod tools;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard, PoisonError, atomic::AtomicU64},
    time::Instant,
};

use bytesize::ByteSize;

use super::{InstallStatus, tasks::lock_prefix};
use crate::{
    base::{
        cancel::CancellationToken,
        error::{Error, ErrorKind, Result},
        event::{Event, Progress},
        files,
        lock::Lock,
        parallel,
    },
    channel::PackageFile,
    provision::Provisioner,
    store::{Download, Key, Lease, Store},
    toolchain::Machine,
};

/// The name of the progress line.
const TASK: &str = "conda packages";

pub struct Downloader {
    store: Store,
    machine: Arc<Machine>,
    pub provisioner: Provisioner,
    progress: Progress,
    /// It is false with `--no-download`. What is in the store is then still used by a portable plan.
    pub is_allowed: bool,
    state: Mutex<State>,
    /// Several tasks may need one download at once. They wait for each other here, where that needs no message.
    installing: Mutex<()>,
}

#[derive(Default)]
struct State {
    /// Every download that this command has asked for, and whether this command installed it.
    used: BTreeMap<Key, (Arc<Download>, bool)>,
    lease: Option<Lease>,
}

impl Downloader {
    pub fn new(
        store: Store,
        machine: Arc<Machine>,
        provisioner: Provisioner,
        progress: Progress,
        is_allowed: bool,
    ) -> Self {
        Self {
            store,
            machine,
            provisioner,
            progress,
            is_allowed,
            state: Mutex::default(),
            installing: Mutex::default(),
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Whether this command has installed the download or it was there before. `None` if the store lacks it.
    pub fn status(&self, key: &Key) -> Option<InstallStatus> {
        if self.state().used.get(key).is_some_and(|(_, is_new)| *is_new) {
            return Some(InstallStatus::Downloaded);
        }
        self.store.has(key).then_some(InstallStatus::Present)
    }

    /// Every download that this command has asked for.
    pub fn used(&self) -> Vec<Arc<Download>> {
        self.state()
            .used
            .values()
            .map(|(download, _)| Arc::clone(download))
            .collect()
    }

    /// Installs those of `downloads` that are missing, and keeps them all from being removed until the command ends.
    pub fn install<'a>(&self, downloads: impl IntoIterator<Item = &'a Arc<Download>>) -> Result<()> {
        let all = downloads.into_iter().flat_map(Download::with_runtime);
        let mut wanted: BTreeMap<&Key, &Arc<Download>> = all.map(|download| (&download.key, download)).collect();
        self.lease(&wanted);
        wanted.retain(|key, _| !self.store.has(key));
        if wanted.is_empty() {
            return Ok(());
        }
        self.check_can_install(&wanted)?;
        let _installing = self.installing.lock().unwrap_or_else(PoisonError::into_inner);
        self.store.mark_as_cache()?;
        // Every process takes these locks in the same order, and has no other lock that their owner could wait for.
        let mut missing = Vec::new();
        for (key, download) in wanted {
            let lock = lock_prefix(&self.store, &self.progress, key, &CancellationToken::current())?;
            if !self.store.has(key) {
                missing.push((download, lock));
            }
        }
        self.install_locked(&missing)
    }

    /// Installs a download again. If that fails, the damaged copy stays.
    pub fn repair(&self, download: &Arc<Download>) -> Result<()> {
        let key = &download.key;
        self.check_can_install(&BTreeMap::from([(key, download)]))?;
        let lock = lock_prefix(&self.store, &self.progress, key, &CancellationToken::current())?;
        self.install_locked(&[(download, lock)])
    }

    fn install_locked(&self, missing: &[(&Arc<Download>, Lock)]) -> Result<()> {
        let Some((first, _)) = missing.first() else {
            return Ok(());
        };
        // The next attempt empties this directory, and `gc` removes it if there is none.
        let scratch = self.store.build_dir(&first.key);
        let result = files::create_empty_dir(&scratch).and_then(|()| self.install_missing(missing, &scratch));
        self.progress.report(Event::Cleared { task: TASK.to_owned() });
        if result.is_err() {
            // The first failure is the one to report.
            let _ = files::remove(&scratch);
            for (download, lock) in missing {
                let _ = self.store.abort(&download.key, lock);
            }
        }
        result
    }

    fn lease(&self, downloads: &BTreeMap<&Key, &Arc<Download>>) {
        let mut state = self.state();
        let known = state.used.len();
        for (key, download) in downloads {
            state
                .used
                .entry((*key).clone())
                .or_insert_with(|| (Arc::clone(download), false));
        }
        if state.used.len() > known {
            state.lease = self.store.lease(state.used.keys());
            downloads.keys().for_each(|key| self.store.mark_used(key));
        }
    }

    fn check_can_install(&self, missing: &BTreeMap<&Key, &Arc<Download>>) -> Result<()> {
        if !self.is_allowed {
            let message = format!(
                "`--no-download` is given, and these are not in the cache: {}",
                labels(missing.keys().copied())
            );
            return Err(Error::new(ErrorKind::Refused, message).help("leave out that flag and STACK_NO_DOWNLOAD"));
        }
        let own = self.machine.system()?.glibc_version();
        for (key, download) in missing {
            if !download.matches_key() {
                return Err(Error::other(format!(
                    "the record of the download {} does not match its hash",
                    key.full_label()
                ))
                .help("push the package that needs it again"));
            }
            if own.as_ref().is_none_or(|own| *own < download.glibc) {
                let here = own.map_or_else(|| "another C library".to_owned(), |own| format!("glibc {own}"));
                let message = format!(
                    "{} is for glibc {} or later, and this machine has {here}",
                    key.label(),
                    download.glibc
                );
                return Err(Error::new(ErrorKind::NoSolution, message).help(
                    "set `glibc` under `[toolchain]` to that of the oldest machine, or use the machine's own tools",
                ));
            }
        }
        Ok(())
    }

    fn install_missing(&self, missing: &[(&Arc<Download>, Lock)], scratch: &Path) -> Result<()> {
        let started = Instant::now();
        let downloads = || missing.iter().map(|(download, _)| &***download);
        let unpacked = self.unpack_all(downloads().collect(), scratch)?;
        self.progress.phase(TASK, "install");
        let mut filled = parallel::try_map(missing, |(download, lock)| {
            let prefix = self.store.begin(&download.key, lock)?;
            Ok((download, prefix::fill(&self.store, download, &unpacked, &prefix)?, lock))
        })?;
        // Removing a hard link changes the file's change time, which publishing records. `gc` removes what stays.
        let _ = files::remove(scratch);
        // A compiler is published after its runtime.
        filled.sort_by_key(|(download, ..)| download.is_compiler());
        for (download, manifest, lock) in filled {
            self.store.publish(
                &prefix::entry(&self.store, download, started.elapsed()),
                &manifest,
                lock,
            )?;
            self.state()
                .used
                .insert(download.key.clone(), (Arc::clone(download), true));
        }
        self.progress.report(Event::Done {
            task: labels(downloads().map(|download| &download.key)),
            verb: "Downloaded",
            took: started.elapsed(),
        });
        Ok(())
    }

    /// Returns the directory that each file is unpacked in.
    fn unpack_all<'a>(
        &self,
        downloads: Vec<&'a Download>,
        scratch: &Path,
    ) -> Result<BTreeMap<&'a PackageFile, PathBuf>> {
        let channel = &self.provisioner.channel;
        let mut files: Vec<&PackageFile> = downloads.iter().flat_map(|download| &download.files).collect();
        // The largest file takes longest, so it starts first.
        files.sort_by_key(|file| (std::cmp::Reverse(file.size), &file.sha256));
        files.dedup_by_key(|file| &file.sha256);
        let total: u64 = files
            .iter()
            .filter(|file| !channel.has_archive(file))
            .map(|file| file.size)
            .sum();
        let names = labels(downloads.iter().map(|download| &download.key));
        if total == 0 {
            self.progress
                .status("Unpacking", format!("{names} from files in the cache"));
        } else if channel.is_reachable() {
            let size = ByteSize(total).display().si();
            self.progress
                .status("Downloading", format!("{names} from {} ({size})", channel.label()));
        }
        for download in &downloads {
            for url in &download.license_urls {
                self.progress
                    .status("Licence", format!("by using {} you accept {url}", download.key.label()));
            }
        }
        self.progress.phase(TASK, "download");
        let received = AtomicU64::new(0);
        let on_bytes = |count| self.progress.bytes_received(TASK, &received, count, total);
        let directories = parallel::try_map(&files, |file| {
            channel.unpack(file, scratch, &on_bytes).map_err(|failure| {
                if failure.is_gone {
                    self.provisioner.forget(file);
                }
                failure.error
            })
        })?;
        let by_digest: BTreeMap<_, _> = files.iter().map(|file| &file.sha256).zip(directories).collect();
        let all = downloads.iter().flat_map(|download| &download.files);
        Ok(all.map(|file| (file, by_digest[&file.sha256].clone())).collect())
    }
}

fn labels<'a>(keys: impl Iterator<Item = &'a Key>) -> String {
    keys.map(Key::label).collect::<Vec<_>>().join(", ")
}
