//! The packages of one run, and the dependencies between them.
//!
//! The graph starts with the packages of the plans. Stored entries add to it: an entry lists every prefix that its files
//! refer to, and each of these references becomes a run-time dependency, even if the recipe says build-only. A
//! reference that no plan has becomes a node without a [`Package`], which can be restored but not built.

use std::{
    collections::HashMap,
    ops::{Index, IndexMut},
    sync::Arc,
    time::Duration,
};

use super::{InstallStatus, PackageOutcome, lookup::InstallMethod};
use crate::{
    base::{
        error::{Error, Result},
        phases::Phases,
    },
    plan::{Package, Plan},
    remote::PushResult,
    store::{Key, Lease, Store},
};

/// The position of a node in its graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct NodeId(pub(super) usize);

/// One package, and what has happened to it so far.
pub(super) struct InstallNode {
    pub key: Key,
    /// It is `None` if only a hash or a stored entry names this node.
    pub package: Option<Arc<Package>>,
    pub runtime_dependencies: Vec<NodeId>,
    build_dependencies: Vec<NodeId>,
    /// It is `None` until a missing package has been looked up.
    pub method: Option<InstallMethod>,

    // These are the fields of [`PackageOutcome`].
    pub status: InstallStatus,
    pub took: Duration,
    pub phases: Phases,
    pub failure: Option<Error>,
    pub miss: Option<String>,
    pub saved: Duration,
    pub pushed: Option<Result<PushResult>>,
}

pub(super) struct InstallGraph {
    store: Store,
    /// The planned packages come first, in the order of their outcomes.
    nodes: Vec<InstallNode>,
    ids: HashMap<Key, NodeId>,
    /// This protects the nodes that no plan has. The caller has a lease on the others.
    unplanned_lease: Option<Lease>,
}

impl InstallNode {
    fn new(key: Key, package: Option<Arc<Package>>, status: InstallStatus) -> Self {
        Self {
            key,
            package,
            runtime_dependencies: Vec::new(),
            build_dependencies: Vec::new(),
            method: None,
            status,
            took: Duration::ZERO,
            phases: Phases::default(),
            failure: None,
            miss: None,
            saved: Duration::ZERO,
            pushed: None,
        }
    }

    /// The direct dependencies of both kinds. A build needs them all.
    pub fn all_dependencies(&self) -> impl DoubleEndedIterator<Item = NodeId> {
        self.runtime_dependencies
            .iter()
            .chain(&self.build_dependencies)
            .copied()
    }

    /// Whether it is built again under the same key after an edit. No cache has such a prefix.
    pub fn is_incremental(&self) -> bool {
        self.package.as_ref().is_some_and(|package| package.revision.is_some())
    }

    /// Whether it is missing, and no cache can provide it.
    pub fn needs_build(&self) -> bool {
        self.status == InstallStatus::Missing && matches!(self.method, Some(InstallMethod::Build(_)))
    }
}

impl InstallGraph {
    /// `outcomes` has the planned packages, dependencies first.
    pub fn new(store: &Store, outcomes: &[PackageOutcome]) -> Self {
        let mut graph = Self {
            store: store.clone(),
            nodes: Vec::new(),
            ids: HashMap::new(),
            unplanned_lease: None,
        };
        for PackageOutcome { package, status, .. } in outcomes {
            // A prebuilt package is downloaded before the tasks that need it start, and is on no remote.
            let status = if package.prebuilt().is_some() {
                InstallStatus::External
            } else {
                *status
            };
            let mut node = InstallNode::new(package.key.clone(), Some(Arc::clone(package)), status);
            for dependency in &package.dependencies {
                let id = graph.ids[&dependency.package.key];
                if dependency.build_only {
                    node.build_dependencies.push(id);
                } else {
                    node.runtime_dependencies.push(id);
                }
            }
            graph.insert(node);
        }
        // A build can refer only to packages of its plan. So if they are all present, no entry has to be read.
        if outcomes.iter().any(|outcome| outcome.status == InstallStatus::Missing) {
            for id in graph.ids() {
                if graph[id].status == InstallStatus::Present {
                    graph.add_stored_references(id);
                }
            }
        }
        graph
    }

    pub fn ids(&self) -> impl Iterator<Item = NodeId> + use<> {
        (0..self.nodes.len()).map(NodeId)
    }

    pub fn nodes(&self) -> &[InstallNode] {
        &self.nodes
    }

    pub fn roots_of(&self, plans: &[&Plan]) -> Vec<NodeId> {
        plans
            .iter()
            .flat_map(|plan| &plan.roots)
            .map(|root| self.ids[&root.key])
            .collect()
    }

    /// Adds packages that no plan has, and returns the nodes of all `keys`.
    pub fn add_roots(&mut self, keys: &[Key]) -> Vec<NodeId> {
        for id in self.insert_unplanned(keys) {
            if self[id].status == InstallStatus::Present {
                self.add_stored_references(id);
            }
        }
        keys.iter().map(|key| self.ids[key]).collect()
    }

    pub fn set_method(&mut self, id: NodeId, method: InstallMethod) {
        if let Some(entry) = method.entry() {
            self.add_references(id, entry.runtime_dependencies.clone());
        }
        self[id].method = Some(method);
    }

    /// Adds the references that the package's entry in the local store lists.
    pub fn add_stored_references(&mut self, id: NodeId) {
        self.add_references(id, self.stored_references(id));
    }

    /// Makes `references` run-time dependencies of the node `id`.
    pub fn add_references(&mut self, id: NodeId, references: Vec<Key>) {
        let mut pending = vec![(id, references)];
        while let Some((referrer, references)) = pending.pop() {
            for new in self.insert_unplanned(&references) {
                if self[new].status == InstallStatus::Present {
                    pending.push((new, self.stored_references(new)));
                }
            }
            for key in &references {
                let target = self.ids[key];
                if self[referrer].runtime_dependencies.contains(&target) {
                    continue;
                }
                // Only a wrong record can describe a cycle, and the packages in one would wait for each other for ever.
                if !self.closure(&[target], |_| true).contains(&referrer) {
                    self[referrer].runtime_dependencies.push(target);
                }
            }
        }
    }

    /// A damaged entry has no references. `stack cache verify` reports it.
    fn stored_references(&self, id: NodeId) -> Vec<Key> {
        self.store.runtime_dependencies(&self[id].key).unwrap_or_default()
    }

    /// Adds a node for each key that has none, and returns the new nodes.
    fn insert_unplanned(&mut self, keys: &[Key]) -> Vec<NodeId> {
        let mut new = Vec::new();
        for key in keys {
            if !self.ids.contains_key(key) {
                new.push(self.insert(InstallNode::new(key.clone(), None, InstallStatus::Missing)));
            }
        }
        if !new.is_empty() {
            // The lease comes first, so that `gc` cannot remove a prefix after it was found present.
            let unplanned = self.nodes.iter().filter(|node| node.package.is_none());
            self.unplanned_lease = self.store.lease(unplanned.map(|node| &node.key));
        }
        for &id in &new {
            if self.store.has(&self[id].key) {
                self[id].status = InstallStatus::Present;
            }
        }
        new
    }

    fn insert(&mut self, node: InstallNode) -> NodeId {
        let id = NodeId(self.nodes.len());
        self.ids.insert(node.key.clone(), id);
        self.nodes.push(node);
        id
    }

    /// Returns `roots` and all that they need, dependencies first. Build-only dependencies count only for the nodes
    /// for which `is_built` is true.
    pub fn closure(&self, roots: &[NodeId], is_built: impl Fn(&InstallNode) -> bool) -> Vec<NodeId> {
        let mut pending: Vec<_> = roots.iter().rev().map(|root| (*root, false)).collect();
        let mut is_visited = vec![false; self.nodes.len()];
        let mut order = Vec::new();
        while let Some((id, are_dependencies_done)) = pending.pop() {
            if are_dependencies_done {
                order.push(id);
            } else if !is_visited[id.0] {
                is_visited[id.0] = true;
                pending.push((id, true));
                let node = &self[id];
                if is_built(node) {
                    pending.extend(
                        node.build_dependencies
                            .iter()
                            .rev()
                            .map(|dependency| (*dependency, false)),
                    );
                }
                pending.extend(
                    node.runtime_dependencies
                        .iter()
                        .rev()
                        .map(|dependency| (*dependency, false)),
                );
            }
        }
        order
    }

    /// The missing packages of [`Self::closure`].
    pub fn missing(&self, roots: &[NodeId], is_built: impl Fn(&InstallNode) -> bool) -> Vec<NodeId> {
        let mut needed = self.closure(roots, is_built);
        needed.retain(|id| self[*id].status == InstallStatus::Missing);
        needed
    }

    /// The outcomes of the planned packages.
    pub fn into_outcomes(self) -> Vec<PackageOutcome> {
        let outcome = |InstallNode {
                           package,
                           status,
                           took,
                           phases,
                           failure,
                           miss,
                           saved,
                           pushed,
                           ..
                       }| {
            Some(PackageOutcome {
                package: package?,
                status,
                took,
                phases,
                failure,
                miss,
                saved,
                pushed,
            })
        };
        self.nodes.into_iter().filter_map(outcome).collect()
    }
}

impl Index<NodeId> for InstallGraph {
    type Output = InstallNode;

    fn index(&self, id: NodeId) -> &InstallNode {
        &self.nodes[id.0]
    }
}

impl IndexMut<NodeId> for InstallGraph {
    fn index_mut(&mut self, id: NodeId) -> &mut InstallNode {
        &mut self.nodes[id.0]
    }
}
