//! Finds out what an install would do, and how long that took before. It installs nothing.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use serde::Serialize;

use super::{
    InstallStatus, Installer, PackageOutcome,
    graph::{InstallGraph, InstallNode, NodeId},
    lookup::InstallMethod,
    merge_plans,
};
use crate::{
    base::{digest::Digest, parallel},
    plan::{Package, Plan},
    remote::Remotes,
    store::Entry,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum InstallAction {
    /// The package is present or external, or it is a build-only dependency that no build needs.
    None,
    Restore,
    Build,
}

pub struct DryRunEntry {
    pub package: Arc<Package>,
    pub status: InstallStatus,
    pub action: InstallAction,
    /// Why an earlier build with the same hash cannot be used, if there was one.
    pub why_unusable: Option<String>,
    /// The recorded build with the same hash, or else the one that is most like it.
    pub nearest: Option<Entry>,
}

pub struct DryRun {
    /// There is one action for each package, dependencies first.
    pub actions: Vec<DryRunEntry>,
}

impl DryRunEntry {
    pub fn build_time(&self) -> Option<Duration> {
        self.nearest.as_ref().map(|entry| entry.build_time)
    }
}

impl Installer {
    pub fn dry_run(&self, remotes: &Remotes, plans: &[&Plan]) -> DryRun {
        let outcomes: Vec<_> = merge_plans(plans)
            .iter()
            .map(|package| PackageOutcome::before(package, &self.store))
            .collect();
        let mut graph = InstallGraph::new(&self.store, &outcomes);
        self.find_methods(remotes, &mut graph);
        let needed: HashSet<_> = graph
            .missing(&graph.roots_of(plans), InstallNode::needs_build)
            .into_iter()
            .collect();
        let plan_action = |(id, PackageOutcome { package, status, .. }): (NodeId, PackageOutcome)| {
            let (action, obstacle, nearest) = match &graph[id].method {
                None => (InstallAction::None, None, self.store.entry(&package.key).ok()),
                Some(InstallMethod::Build(miss)) => {
                    let nearest = self.nearest_build(remotes, &package);
                    (
                        InstallAction::Build,
                        self.why_unusable(&package, miss, nearest.as_ref()),
                        nearest,
                    )
                }
                Some(method) => (InstallAction::Restore, None, method.entry().cloned()),
            };
            let action = if needed.contains(&id) {
                action
            } else {
                InstallAction::None
            };
            DryRunEntry {
                package,
                status,
                action,
                why_unusable: obstacle,
                nearest,
            }
        };
        DryRun {
            actions: parallel::map(graph.ids().zip(outcomes), plan_action),
        }
    }
}

impl DryRun {
    /// Returns the chain of builds that took longest, dependencies first. No number of jobs builds the graph faster.
    pub fn critical_path(&self) -> Vec<&DryRunEntry> {
        // This has the time at which each package would be finished, and its index.
        let mut finishes: HashMap<&Digest, (Duration, usize)> = HashMap::new();
        // This has the dependency that each package would wait for longest.
        let mut predecessors = Vec::new();
        for (index, planned) in self.actions.iter().enumerate() {
            let dependencies = planned
                .package
                .dependencies
                .iter()
                .map(|dependency| finishes[&dependency.package.key.hash]);
            let last = dependencies.max().filter(|(finish, _)| !finish.is_zero());
            let finish = last
                .unwrap_or_default()
                .0
                .saturating_add(planned.build_time().unwrap_or_default());
            finishes.insert(&planned.package.key.hash, (finish, index));
            predecessors.push(last.map(|(_, index)| index));
        }
        let mut next = finishes
            .values()
            .max()
            .filter(|(finish, _)| !finish.is_zero())
            .map(|(_, index)| *index);
        let mut path = Vec::new();
        while let Some(index) = next {
            path.push(&self.actions[index]);
            next = predecessors[index];
        }
        path.reverse();
        path
    }
}
