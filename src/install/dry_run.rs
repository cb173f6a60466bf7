//! What an install would do, and how long that took before. It changes nothing.

use std::{collections::HashMap, sync::Arc, time::Duration};

use serde::Serialize;

use super::{Installer, Outcome, Status, merged, rounds, supply::InstallSource};
use crate::{
    base::{digest::Digest, parallel},
    plan::{Package, Plan},
    remote::Remotes,
    store::Entry,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    /// It is present or external, or only a build that is not needed would use it.
    None,
    Restore,
    Build,
}

pub struct PlannedAction {
    pub package: Arc<Package>,
    pub status: Status,
    pub action: Action,
    /// Why a build of this very hash does not serve, if there was one.
    pub obstacle: Option<String>,
    /// The recorded build that is most like it, which is its own if there was one.
    pub nearest: Option<Entry>,
}

pub struct DryRun {
    /// Dependencies first.
    pub actions: Vec<PlannedAction>,
}

impl PlannedAction {
    pub fn build_time(&self) -> Option<Duration> {
        self.nearest.as_ref().map(|entry| entry.build_time)
    }
}

impl Installer {
    pub fn dry_run(&self, remotes: &Remotes, plans: &[&Plan]) -> DryRun {
        let outcomes: Vec<_> = merged(plans).iter().map(|package| Outcome::before(package, &self.store)).collect();
        let supplies = self.supplies(remotes, &outcomes);
        let roots: Vec<_> = plans.iter().flat_map(|plan| &plan.roots).map(|root| &root.key.hash).collect();
        let wanted = rounds::wanted(&roots, &outcomes, |index| supplies[index].is_build());
        let planned = |(index, (Outcome { package, status, .. }, supply)): (usize, (Outcome, InstallSource))| {
            let (action, obstacle, nearest) = match supply {
                _ if status != Status::Missing => (Action::None, None, self.store.entry(&package.key).ok()),
                InstallSource::Adopt(entry) => (Action::Restore, None, Some(*entry)),
                InstallSource::Restore(hit) => (Action::Restore, None, Some(hit.entry().clone())),
                InstallSource::Build(miss) => {
                    let nearest = self.nearest_build(remotes, &package);
                    (Action::Build, self.obstacle(&package, &miss, nearest.as_ref()), nearest)
                }
            };
            let action = if wanted.contains(&index) { action } else { Action::None };
            PlannedAction { package, status, action, obstacle, nearest }
        };
        DryRun { actions: parallel::map(outcomes.into_iter().zip(supplies).enumerate(), planned) }
    }
}

impl DryRun {
    /// The chain of packages whose builds took longest, dependencies first. No number of jobs builds the graph quicker.
    pub fn critical_path(&self) -> Vec<&PlannedAction> {
        // For each package, the time at which it would be done, and the one that it would wait for last.
        let mut ends: HashMap<&Digest, (Duration, usize)> = HashMap::new();
        let mut waits_for = Vec::new();
        for (index, planned) in self.actions.iter().enumerate() {
            let below = planned.package.depends.iter().map(|dependency| ends[&dependency.package.key.hash]);
            let last = below.max().filter(|(end, _)| !end.is_zero());
            let end = last.unwrap_or_default().0.saturating_add(planned.build_time().unwrap_or_default());
            ends.insert(&planned.package.key.hash, (end, index));
            waits_for.push(last.map(|(_, index)| index));
        }
        let last = ends.values().max().filter(|(end, _)| !end.is_zero()).map(|(_, index)| *index);
        let chain = std::iter::successors(last, |index| waits_for[*index]).map(|index| &self.actions[index]);
        let mut chain: Vec<_> = chain.collect();
        chain.reverse();
        chain
    }
}

/// The sum of the build times that are known.
pub fn total_time<'a>(actions: impl IntoIterator<Item = &'a PlannedAction>) -> Duration {
    actions.into_iter().filter_map(PlannedAction::build_time).fold(Duration::ZERO, Duration::saturating_add)
}
