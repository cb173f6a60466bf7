//! Fills a remote, either with what is installed or by building what the remote is missing.

use super::{
    InstallReport, InstallStatus, Installer,
    graph::{InstallGraph, NodeId},
    skip_unneeded,
};
use crate::{
    base::{
        error::{Error, Result},
        parallel,
    },
    plan::Plan,
    remote::{PushResult, Remotes, VerifyLevel},
};

impl Installer {
    /// Builds or restores only what the first remote is missing, and pushes each prefix as soon as it is installed.
    pub fn warm(&self, remotes: &Remotes, plans: &[&Plan]) -> Result<InstallReport> {
        let mut installed = self.begin(plans);
        let mut graph = InstallGraph::new(&self.store, &installed.outcomes);
        let is_on_remote = parallel::map(graph.nodes(), |node| {
            node.status != InstallStatus::External && remotes.has(&node.key)
        });
        for (id, is_on_remote) in graph.ids().zip(is_on_remote) {
            if is_on_remote {
                graph[id].pushed = Some(Ok(PushResult::AlreadyThere));
            }
        }
        let roots = missing_on_remote(remotes, &mut graph, plans);
        if roots.iter().any(|id| graph[*id].status == InstallStatus::Missing) {
            self.warn_about(plans);
        }
        installed.error = self.run_scheduler(remotes, &mut graph, (&roots, &[]), Some(VerifyLevel::Size))?;
        skip_unneeded(&mut graph, installed.error.is_some());
        let mut installed = installed.with_outcomes_of(graph);
        self.settle_prebuilt(&mut installed.outcomes);
        Ok(installed)
    }

    /// Pushes every installed package of the plans. If the remote already has a package, its archive is verified.
    pub fn push(&self, remotes: &Remotes, plans: &[&Plan]) -> InstallReport {
        let mut installed = self.begin(plans);
        let mut graph = InstallGraph::new(&self.store, &installed.outcomes);
        // With no roots, the scheduler installs nothing.
        installed.error = self
            .run_scheduler(remotes, &mut graph, (&[], &[]), Some(VerifyLevel::Digest))
            .unwrap_or_else(Some);
        let mut missing = graph.missing(&graph.roots_of(plans), |_| false);
        if !missing.is_empty() {
            missing.sort();
            let labels: Vec<_> = missing.into_iter().map(|id| graph[id].key.label()).collect();
            let error = Error::other(format!("not installed, and so not pushed: {}", labels.join(", ")))
                .help("run `stack install` first, or `stack cache warm`, which builds and pushes");
            installed.error = Some(error);
        }
        let mut installed = installed.with_outcomes_of(graph);
        self.settle_prebuilt(&mut installed.outcomes);
        installed
    }
}

/// Returns the packages that a restore of the plans would need and the remote does not have.
fn missing_on_remote(remotes: &Remotes, graph: &mut InstallGraph, plans: &[&Plan]) -> Vec<NodeId> {
    let roots = graph.roots_of(plans);
    let runtime_closure = graph.closure(&roots, |_| false);
    let is_absent = |id: NodeId| graph[id].pushed.is_none() && graph[id].status != InstallStatus::External;
    // A prefix on the remote may refer to a build-only dependency. Its record is read only if one of those is absent.
    if graph.ids().any(|id| is_absent(id) && !runtime_closure.contains(&id)) {
        let on_remote: Vec<_> = graph.ids().filter(|id| graph[*id].pushed.is_some()).collect();
        let entries = parallel::map(&on_remote, |id| remotes.entry(&graph[*id].key.hash));
        for (id, entry) in on_remote.into_iter().zip(entries) {
            if let Some(entry) = entry {
                graph.add_references(id, entry.runtime_dependencies);
            }
        }
    }
    let mut needed = graph.closure(&roots, |_| false);
    needed.retain(|id| graph[*id].pushed.is_none());
    needed
}
