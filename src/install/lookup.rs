//! Finds out where each missing package can come from: a moved cache, a remote, or a build.

use super::{
    InstallStatus, Installer,
    graph::{InstallGraph, InstallNode},
};
use crate::{
    base::parallel,
    remote::{Hit, Miss, Remotes},
    store::{Entry, Key},
};

/// Where a missing package will come from.
#[derive(Clone)]
pub(super) enum InstallMethod {
    /// The cache directory was moved, and the prefix in it can be relocated.
    MovedCache(Box<Entry>),
    Remote(Box<Hit>),
    /// No cache can provide it, for these reasons.
    Build(Miss),
}

impl InstallMethod {
    /// The stored entry of the prefix that will be restored.
    pub(super) fn entry(&self) -> Option<&Entry> {
        match self {
            Self::MovedCache(entry) => Some(entry),
            Self::Remote(hit) => Some(hit.entry()),
            Self::Build(_) => None,
        }
    }
}

impl Installer {
    /// Gives every missing node a source. The lookups run in parallel.
    pub(super) fn find_methods(&self, remotes: &Remotes, graph: &mut InstallGraph) {
        // An entry that is found can add nodes, which the next pass looks up.
        loop {
            let ids: Vec<_> = graph
                .ids()
                .filter(|id| graph[*id].status == InstallStatus::Missing && graph[*id].method.is_none())
                .collect();
            if ids.is_empty() {
                return;
            }
            let nodes = ids.iter().map(|id| &graph[*id]);
            let find = |node: &InstallNode| {
                if node.is_incremental() {
                    return InstallMethod::Build(Miss::default());
                }
                self.find_source(remotes, &node.key)
            };
            let sources = if remotes.is_empty() {
                nodes.map(find).collect()
            } else {
                parallel::map(nodes, find)
            };
            for (id, method) in ids.into_iter().zip(sources) {
                graph.set_method(id, method);
            }
        }
    }

    fn find_source(&self, remotes: &Remotes, key: &Key) -> InstallMethod {
        let Some(entry) = self.store.moved_entry(key).filter(|entry| self.store.accepts(entry)) else {
            return find_on_remotes(remotes, key, None);
        };
        match entry.relocation_obstacle(&self.store.root) {
            None => InstallMethod::MovedCache(Box::new(entry)),
            Some(why) => find_on_remotes(remotes, key, Some(format!("the cache was moved, and {why}"))),
        }
    }
}

/// `local_problem` says why the copy in the local cache cannot be used, if there is one.
pub(super) fn find_on_remotes(remotes: &Remotes, key: &Key, local_problem: Option<String>) -> InstallMethod {
    match remotes.find(key) {
        Ok(hit) => InstallMethod::Remote(Box::new(hit)),
        Err(mut miss) => {
            if let Some(problem) = local_problem {
                miss.is_known = true;
                miss.reasons.push(problem);
            }
            InstallMethod::Build(miss)
        }
    }
}
