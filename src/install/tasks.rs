//! The four kinds of task that the scheduler runs on this machine: fetch, restore, build and push.
//!
//! Each task handles one package, blocks its thread, and knows nothing of the graph.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use super::{
    InstallStatus, Installer,
    lookup::{InstallMethod, find_on_remotes},
};
use crate::{
    base::{
        cancel::CancellationToken,
        error::{Error, Result},
        event::{Event, Progress},
        lock::Lock,
        phases::Phases,
    },
    build::Jobserver,
    plan::Package,
    remote::{PushResult, Remotes, VerifyLevel},
    source::Submodules,
    store::{FillError, Key, Store},
};

pub(super) struct FetchTask {
    pub package: Arc<Package>,
    pub phases: Phases,
}

pub(super) struct RestoreTask {
    pub key: Key,
    pub method: InstallMethod,
    pub phases: Phases,
}

pub(super) struct BuildTask {
    pub package: Arc<Package>,
    pub phases: Phases,
    /// Why no cache provides the package.
    pub miss: Option<String>,
    /// Among the builds that wait for a job slot, the highest priority goes first.
    pub priority: u64,
}

pub(super) struct PushTask {
    pub key: Key,
    pub verify_level: VerifyLevel,
}

pub(super) enum RestoreTaskResult {
    Restored {
        took: Duration,
        build_time: Duration,
    },
    /// Another process installed the package first.
    AlreadyPresent,
    /// The prefix was unpacked and removed again, because one of its dependencies could not be restored.
    Discarded,
    /// The source was unusable, and this is the next one to try.
    FallBack(InstallMethod),
}

impl FetchTask {
    pub fn run(self, installer: &Installer, token: &CancellationToken) -> Result<()> {
        let Self { package, phases } = self;
        let task = package.key.label();
        phases.announce(&installer.progress, &task, "fetch");
        let sources = Arc::clone(&installer.sources);
        // A fetch can wait for a slow server, or for another process that fetches the same source.
        let result = token.run_until_cancelled(move || {
            let build = package.build().expect("an external is never missing");
            sources.fetch(&package.key.name, &build.pin, &build.spec.submodules)?;
            for (name, pin) in &build.resources {
                sources
                    .fetch(name, pin, &Submodules::default())
                    .map_err(|error| error.note(format!("it is a resource of {}", package.key.name)))?;
            }
            Ok(())
        });
        phases.leave();
        installer.progress.report(Event::Cleared { task });
        result
    }
}

impl RestoreTask {
    /// After an archive is unpacked, `wait_for_dependencies` gets the references of the prefix. It returns whether they
    /// are all installed, and only then is the prefix published.
    pub fn run(
        self,
        installer: &Installer,
        remotes: &Remotes,
        token: &CancellationToken,
        wait_for_dependencies: impl FnOnce(Vec<Key>) -> bool,
    ) -> Result<RestoreTaskResult> {
        let result = self.restore(installer, remotes, token, wait_for_dependencies);
        self.phases.leave();
        let task = self.key.label();
        installer.progress.report(match result {
            Ok(RestoreTaskResult::Restored { took, .. }) => Event::Done {
                task,
                verb: "Restored",
                took,
            },
            _ => Event::Cleared { task },
        });
        result
    }

    fn restore(
        &self,
        installer: &Installer,
        remotes: &Remotes,
        token: &CancellationToken,
        wait_for_dependencies: impl FnOnce(Vec<Key>) -> bool,
    ) -> Result<RestoreTaskResult> {
        let (key, store) = (&self.key, &installer.store);
        let lock = lock_prefix(store, &installer.progress, key, token)?;
        if store.has(key) {
            return Ok(RestoreTaskResult::AlreadyPresent);
        }
        let started = Instant::now();
        self.phases.announce(&installer.progress, &key.label(), "restore");
        let build_time = match &self.method {
            InstallMethod::Remote(hit) => {
                let staged = match remotes.restore(hit, &lock)? {
                    Ok(staged) => staged,
                    Err(miss) => return Ok(RestoreTaskResult::FallBack(InstallMethod::Build(miss))),
                };
                // The archive may have come from a later remote than the hit, with other references.
                if !wait_for_dependencies(staged.runtime_dependencies.clone()) {
                    store.abort(key, &lock)?;
                    return Ok(RestoreTaskResult::Discarded);
                }
                if let Err(error) = token.scope(|| installer.downloader.install(&staged.downloads)) {
                    store.abort(key, &lock)?;
                    return Err(error);
                }
                staged.publish()?;
                staged.build_time
            }
            InstallMethod::MovedCache(entry) => match store.relocate_moved(entry, &lock) {
                Ok(()) => entry.build_time,
                Err(FillError::Target(error)) => return Err(error),
                Err(FillError::Source(cause)) => {
                    let why = format!("the cache was moved from {}, and {cause}", entry.root.cache());
                    return Ok(RestoreTaskResult::FallBack(find_on_remotes(remotes, key, Some(why))));
                }
            },
            InstallMethod::Build(_) => return Ok(RestoreTaskResult::FallBack(self.method.clone())),
        };
        Ok(RestoreTaskResult::Restored {
            took: started.elapsed(),
            build_time,
        })
    }
}

impl BuildTask {
    /// Returns [`InstallStatus::Present`] if another process installed the package first.
    pub fn run(self, installer: &Installer, jobserver: &Jobserver, token: &CancellationToken) -> Result<InstallStatus> {
        let build = self
            .package
            .build_request(installer.offline)
            .expect("an external is never missing");
        installer.build_unless_present(
            &build,
            jobserver,
            &self.phases,
            self.miss.as_deref(),
            self.priority,
            token,
        )
    }
}

impl PushTask {
    pub fn run(self, installer: &Installer, remotes: &Remotes) -> Result<PushResult> {
        let (started, label) = (Instant::now(), self.key.label());
        let pushed = remotes.push(&self.key, self.verify_level)?;
        match &pushed {
            PushResult::Sent(size) => {
                let task = format!("{label} ({})", bytesize::ByteSize(*size));
                installer.progress.report(Event::Done {
                    task,
                    verb: "Pushed",
                    took: started.elapsed(),
                });
            }
            PushResult::Withheld(why) => installer
                .progress
                .warn(Error::other(format!("{label} is not pushed: {why}"))),
            PushResult::AlreadyThere => {}
        }
        Ok(pushed)
    }
}

/// Takes the lock of a prefix. Another process may keep it for a whole build, so a cancellation ends the wait.
pub(super) fn lock_prefix(store: &Store, progress: &Progress, key: &Key, token: &CancellationToken) -> Result<Lock> {
    token.check()?;
    if let Some(lock) = store.try_lock(key)? {
        return Ok(lock);
    }
    let (store, progress, key) = (store.clone(), Arc::clone(progress), key.clone());
    token.run_until_cancelled(move || {
        store.lock(&key, |holder| {
            progress.status("Waiting", format!("for {holder}, which is installing {}", key.label()))
        })
    })
}
