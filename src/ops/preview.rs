//! `update --dry-run`: what an update would change, and what the next install would then do.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    time::Duration,
};

use serde::{Serialize, Serializer};

use super::{
    Session,
    lock::{self, ChangedPackage, LockedGraph},
    planning,
    project::Project,
    remotes::Purpose,
};
use crate::{
    base::{error::Result, parallel},
    install::{DryRun, InstallAction},
    locking::{LockChange, Locker},
    plan::Plan,
    source::Commit,
    spec::Name,
    store::{Download, Key},
};

#[derive(Serialize)]
pub struct UpdatePreview {
    #[serde(rename = "moves")]
    pub changes: Vec<ChangeWithLog>,
    lanes: BTreeMap<Name, LockedGraph>,
    pub packages: Vec<PendingPackage>,
    /// What the changes make the next install download.
    pub downloads: Vec<Key>,
}

#[derive(Serialize)]
pub struct ChangeWithLog {
    #[serde(flatten)]
    pub change: ChangedPackage,
    /// The commits that the change adds, newest first. It is `None` if they cannot be listed.
    pub log: Option<Vec<Commit>>,
    /// How many locked commits the new one does not contain.
    pub dropped: Option<usize>,
}

/// A package that the next install would build or restore.
#[derive(Serialize)]
pub struct PendingPackage {
    #[serde(flatten)]
    pub key: Key,
    pub action: InstallAction,
    /// How long its most similar build took.
    #[serde(rename = "build_seconds", serialize_with = "as_seconds")]
    pub build_time: Option<Duration>,
}

pub(super) fn as_seconds<S: Serializer>(time: &Option<Duration>, serializer: S) -> Result<S::Ok, S::Error> {
    time.map(|time| time.as_secs_f64()).serialize(serializer)
}

pub fn preview_update(session: &Session, names: &[Name]) -> Result<UpdatePreview> {
    let project = lock::update_in_memory(session, lock::find_for_update(session)?, names)?;
    let locker = project.locker(session)?;
    let changes = parallel::map(project.lock_changes(), |change| with_log(session, &locker, change));
    let plans = if changes.is_empty() {
        Vec::new()
    } else {
        plan_lanes(session, &project)
    };
    let remotes = session.remotes(Purpose::Restore)?;
    let dry_run = session
        .installer(&project.sources)?
        .dry_run(&remotes, &plans.iter().collect::<Vec<_>>());
    let packages = pending_packages(&dry_run, &changes);
    Ok(UpdatePreview {
        downloads: pending_downloads(session, &plans, &changes),
        changes,
        lanes: lock::locked_graphs(session, &project)?,
        packages,
    })
}

fn with_log(session: &Session, locker: &Locker<'_>, mut change: LockChange) -> ChangeWithLog {
    let log = match locker.log(&change) {
        Some(Ok(log)) => Some(log),
        Some(Err(error)) => {
            session
                .progress
                .warn(error.context(format_args!("the commits of {} cannot be listed", change.package)));
            None
        }
        None => None,
    };
    change.commits = log.as_ref().filter(|log| log.dropped == 0).map(|log| log.added.len());
    let dropped = log.as_ref().map(|log| log.dropped);
    ChangeWithLog {
        change: ChangedPackage(change),
        log: log.map(|log| log.added),
        dropped,
    }
}

/// An update covers every lane, but this machine may not be able to plan all: a laptop has no GPU toolkit, for example.
fn plan_lanes(session: &Session, project: &Project) -> Vec<Plan> {
    let mut plans = Vec::new();
    for lane in project.lock.lanes.keys() {
        match planning::plan_lane(session, project, lane) {
            Ok((plan, _)) => plans.push(plan),
            Err(error) => {
                session
                    .progress
                    .warn(error.context(format_args!("the builds of the lane `{lane}` are left out")));
            }
        }
    }
    plans
}

/// The work for the changed packages and their dependents. Packages that are missing for other reasons are left out.
fn pending_packages(dry_run: &DryRun, changes: &[ChangeWithLog]) -> Vec<PendingPackage> {
    let mut affected = HashSet::new();
    let mut pending = Vec::new();
    for planned in &dry_run.actions {
        let package = &planned.package;
        let of_build = package.build().into_iter().flat_map(|build| &build.spec.downloads);
        let mut downloads = of_build.flat_map(Download::with_runtime);
        if !is_changed(changes, &package.key.name)
            && !downloads.any(|download| is_changed(changes, &download.key.name))
            && !package
                .dependencies
                .iter()
                .any(|dependency| affected.contains(&dependency.package.key))
        {
            continue;
        }
        affected.insert(&package.key);
        if planned.action != InstallAction::None {
            let key = package.key.clone();
            pending.push(PendingPackage {
                key,
                action: planned.action,
                build_time: planned.build_time(),
            });
        }
    }
    pending
}

fn is_changed(changes: &[ChangeWithLog], name: &Name) -> bool {
    changes.iter().any(|changed| changed.change.0.package == *name)
}

fn pending_downloads(session: &Session, plans: &[Plan], changes: &[ChangeWithLog]) -> Vec<Key> {
    let mut keys = BTreeSet::new();
    for Plan { downloads, .. } in plans {
        let tools = downloads.toolchain().map(|download| (&download.key.name, download));
        let packages = downloads
            .packages
            .iter()
            .map(|(name, package)| (name, &package.download));
        let changed = tools.chain(packages).filter(|(name, _)| is_changed(changes, name));
        keys.extend(changed.map(|(_, download)| &download.key));
    }
    keys.into_iter()
        .filter(|key| !session.store.has(key))
        .cloned()
        .collect()
}
