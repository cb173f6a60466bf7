//! Brings missing packages in without a build: from a remote, or from where a moved cache left them.

use std::{collections::HashMap, sync::OnceLock, time::Instant};

use super::{Installer, Outcome, Status};
use crate::{
    base::{error::Result, event::Event, parallel},
    plan::{Package, change_in_brief, closure, nearest},
    remote::{Hit, Miss, Remotes},
    store::{Broken, Entry},
};

const ON_NO_REMOTE: &str = "no remote has it";

/// How a missing package is to be had.
pub(super) enum InstallSource {
    Adopt(Box<Entry>),
    Restore(Box<Hit>),
    Build(Miss),
}

impl InstallSource {
    pub(super) fn is_build(&self) -> bool {
        matches!(self, Self::Build(_))
    }
}

impl Installer {
    /// One supply for each outcome. All lookups run side by side.
    pub(super) fn supplies(&self, remotes: &Remotes, outcomes: &[Outcome]) -> Vec<InstallSource> {
        let supply = |Outcome { package, status, .. }: &Outcome| {
            if *status != Status::Missing {
                return InstallSource::Build(Miss::default());
            }
            let Some(entry) = self.store.stranded(&package.key) else {
                return look_up(remotes, package, None);
            };
            match entry.tie_elsewhere(&self.store.root) {
                None => InstallSource::Adopt(Box::new(entry)),
                Some(why) => look_up(remotes, package, Some(format!("the cache was moved, and {why}"))),
            }
        };
        if remotes.is_empty() { outcomes.iter().map(supply).collect() } else { parallel::map(outcomes, supply) }
    }

    /// Restores the packages `ready`, which are in the order of their dependencies, side by side. Each is published only
    /// after all that it needs. One that does not come gets the next supply.
    pub(super) fn restore(
        &self,
        remotes: &Remotes,
        outcomes: &mut [Outcome],
        supplies: &mut [InstallSource],
        ready: &[usize],
    ) {
        let came: HashMap<_, _> = ready.iter().map(|index| (&outcomes[*index].package.key, OnceLock::new())).collect();
        let results = parallel::map(ready, |&index| {
            let mut outcome = outcomes[index].clone();
            let package = &outcomes[index].package;
            // Whoever holds a package's lock waits only for packages below it, so no two wait for each other.
            let needs_came =
                || closure(package.needs()).iter().filter_map(|below| came.get(&below.key)).all(|came| *came.wait());
            let next = self.restore_one(remotes, &mut outcome, &supplies[index], &needs_came).unwrap_or_else(|error| {
                self.fail(&mut outcome, error);
                None
            });
            outcome.phases.leave();
            let task = package.key.label();
            self.progress.report(match outcome.status {
                Status::Restored => Event::Done { task, verb: "Restored", took: outcome.took },
                _ => Event::Gone { task },
            });
            came[&package.key].get_or_init(|| outcome.status.is_usable());
            (outcome, next)
        });
        for (&index, (outcome, next)) in ready.iter().zip(results) {
            outcomes[index] = outcome;
            next.into_iter().for_each(|next| supplies[index] = next);
        }
    }

    /// Gives another supply if this one is of no use.
    fn restore_one(
        &self,
        remotes: &Remotes,
        outcome: &mut Outcome,
        supply: &InstallSource,
        needs_came: &dyn Fn() -> bool,
    ) -> Result<Option<InstallSource>> {
        let (key, task) = (&outcome.package.key, outcome.package.key.label());
        let waiting =
            |holder: &str| self.progress.status("Waiting", format!("for {holder}, which is installing {task}"));
        let held = self.store.lock(key, waiting)?;
        if self.store.has(key) {
            outcome.status = Status::Present;
            return Ok(None);
        }
        let started = Instant::now();
        outcome.phases.announce(&self.progress, &task, "restore");
        let build_time = match supply {
            InstallSource::Restore(hit) => match remotes.restore(hit, &held)? {
                Ok(staged) if needs_came() => staged.publish().map(|()| staged.build_time)?,
                Ok(_) => return self.store.remove(key, &held).map(|()| None),
                Err(miss) => return Ok(Some(InstallSource::Build(miss))),
            },
            InstallSource::Adopt(_) if !needs_came() => return Ok(None),
            InstallSource::Adopt(entry) => match self.store.adopt(entry, &held) {
                Ok(()) => entry.build_time,
                Err(Broken::Target(error)) => return Err(error),
                Err(Broken::Source(cause)) => {
                    let why = format!("the cache was moved from {}, and {cause}", entry.root.cache());
                    return Ok(Some(look_up(remotes, &outcome.package, Some(why))));
                }
            },
            InstallSource::Build(_) => unreachable!("what is to be built is not restored"),
        };
        (outcome.status, outcome.took) = (Status::Restored, started.elapsed());
        outcome.saved = build_time.saturating_sub(outcome.took);
        Ok(None)
    }

    /// Why nothing that was built before serves. None if there is no remote and no earlier build.
    pub(super) fn reason_to_build(&self, remotes: &Remotes, package: &Package, miss: &Miss) -> Option<String> {
        let nearest = if miss.is_known { None } else { self.nearest_build(remotes, package) };
        self.obstacle(package, miss, nearest.as_ref()).or_else(|| {
            let mut reasons = miss.reasons.clone();
            reasons.extend(nearest.and_then(|entry| change_in_brief(&entry.inputs, &package.inputs)));
            if reasons.is_empty() && !remotes.is_empty() {
                reasons.push(ON_NO_REMOTE.to_owned());
            }
            (!reasons.is_empty()).then(|| reasons.join("; "))
        })
    }

    pub(super) fn say_why_built(&self, task: &str, reason: Option<&str>) {
        if let Some(reason) = reason {
            self.progress
                .status(if reason == ON_NO_REMOTE { "Building" } else { "Rebuilding" }, format!("{task}: {reason}"));
        }
    }

    /// Why a build of this very hash does not serve, if there was one.
    pub(super) fn obstacle(&self, package: &Package, miss: &Miss, nearest: Option<&Entry>) -> Option<String> {
        let mut reasons = miss.reasons.clone();
        if !miss.is_known {
            let own = nearest.filter(|entry| entry.key == package.key)?;
            reasons.push(match own.root == self.store.root {
                true => "its prefix is gone".to_owned(),
                false => format!("the cache was moved from {}", own.root.cache()),
            });
        }
        Some(reasons.join("; "))
    }

    /// Of the builds that are recorded here and the latest on each remote, the one that is most like `package`.
    pub(super) fn nearest_build(&self, remotes: &Remotes, package: &Package) -> Option<Entry> {
        let history = self.store.history(&package.key.name).unwrap_or_default();
        if let Some(own) = history.iter().find(|entry| entry.key == package.key) {
            return Some(own.clone());
        }
        let latest = remotes.latest(&package.key.name, &package.inputs);
        nearest(&package.inputs, latest.iter().filter(|entry| entry.key != package.key).chain(&history)).cloned()
    }
}

/// `local` says why the copy that is here does not serve.
fn look_up(remotes: &Remotes, package: &Package, local: Option<String>) -> InstallSource {
    match remotes.find(&package.key) {
        Ok(hit) => InstallSource::Restore(Box::new(hit)),
        Err(mut miss) => {
            miss.is_known |= local.is_some();
            miss.reasons.extend(local);
            InstallSource::Build(miss)
        }
    }
}
