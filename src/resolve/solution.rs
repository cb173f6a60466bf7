//! Turns the solver's assignment into a [`Graph`], or finds the cycles that prevent this.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque, hash_map},
    sync::Arc,
};

use petgraph::{
    Direction::{Incoming, Outgoing},
    algo::kosaraju_scc,
    graph::{DiGraph, NodeIndex},
    visit::EdgeRef,
};

use super::{
    DependencyEdge, Graph, Node, VersionChoice, VersionConstraint,
    encode::Encoding,
    fact::CycleStep,
    id::{Id, IdVec},
    package_set::PackageId,
    requirement::{RequiredBy, RequirementId},
    solver::Assignment,
};
use crate::{
    base::{
        error::{Error, Result},
        limits,
    },
    recipe::Variants,
    spec::Name,
};

pub struct Solution<'a> {
    encoding: &'a Encoding<'a>,
    assignment: &'a Assignment,
    /// Has a node for each loaded package and virtual, even an unused one. A node's index is its [`PackageId`].
    steps: DiGraph<(), CycleStep, usize>,
}

fn node_index(id: PackageId) -> NodeIndex<usize> {
    NodeIndex::new(id.index())
}

fn package_id(node: NodeIndex<usize>) -> PackageId {
    PackageId::from_index(node.index())
}

impl<'a> Solution<'a> {
    pub fn new(encoding: &'a Encoding<'a>, assignment: &'a Assignment) -> Self {
        let mut solution = Self {
            encoding,
            assignment,
            steps: DiGraph::default(),
        };
        for _ in encoding.packages.ids() {
            solution.steps.add_node(());
        }
        for id in encoding.packages.ids() {
            for (requirement, target) in solution.dependencies(id) {
                solution
                    .steps
                    .add_edge(node_index(id), node_index(target), CycleStep::Dependency(requirement));
            }
            if let Some(provider) = solution.provider(id) {
                let step = CycleStep::Provider {
                    virtual_id: id,
                    provider,
                };
                solution.steps.add_edge(node_index(id), node_index(provider), step);
            }
        }
        solution
    }

    fn name(&self, id: PackageId) -> &'a Name {
        &self.encoding.packages[id].name
    }

    /// The index of the chosen version or provider. It is `None` if the graph does not use `id`.
    fn chosen_option(&self, id: PackageId) -> Option<usize> {
        self.assignment.option(self.encoding.vars[id].choice)
    }

    /// The chosen provider, if `id` is a virtual that the graph uses.
    fn provider(&self, id: PackageId) -> Option<PackageId> {
        self.encoding.packages.providers(id).nth(self.chosen_option(id)?)
    }

    /// The name of the package `id`, or of its provider if it is a virtual.
    fn package_name(&self, id: PackageId) -> &'a Name {
        self.name(self.provider(id).unwrap_or(id))
    }

    fn is_active(&self, requirement: RequirementId) -> bool {
        self.assignment.satisfies(&self.encoding.is_active(requirement))
    }

    /// The active requirements of the package `id`, each with its target.
    fn dependencies(&self, id: PackageId) -> Vec<(RequirementId, PackageId)> {
        let requirements = self.encoding.requirements;
        let active = requirements
            .dependencies_of(id)
            .iter()
            .filter(|requirement| self.is_active(**requirement));
        active
            .filter_map(|requirement| Some((*requirement, requirements[*requirement].target?)))
            .collect()
    }

    /// Returns one short cycle from each strongly connected component that has any.
    pub fn cycles(&self) -> Vec<Vec<CycleStep>> {
        let components = kosaraju_scc(&self.steps).into_iter();
        components
            .filter_map(|component| self.cycle_in(&component.into_iter().collect()))
            .collect()
    }

    /// Finds the shortest cycle through the component's first node, by breadth-first search.
    fn cycle_in(&self, component: &HashSet<NodeIndex<usize>>) -> Option<Vec<CycleStep>> {
        let start = *component.iter().min()?;
        let mut predecessors = HashMap::new();
        let mut queue = VecDeque::from([start]);
        while let Some(node) = queue.pop_front() {
            for edge in self.steps.edges(node) {
                if component.contains(&edge.target())
                    && let hash_map::Entry::Vacant(unvisited) = predecessors.entry(edge.target())
                {
                    unvisited.insert((node, *edge.weight()));
                    queue.push_back(edge.target());
                }
            }
        }
        let mut cycle = Vec::new();
        let mut node = start;
        while cycle.is_empty() || node != start {
            let (previous, step) = *predecessors.get(&node)?;
            cycle.push(step);
            node = previous;
        }
        cycle.reverse();
        Some(cycle)
    }

    /// Builds the graph, with dependencies before their dependents. The solution must have no cycle.
    pub fn graph(&self) -> Result<Graph> {
        let packages = self.encoding.packages;
        let mut graph = Graph::default();
        let mut unplaced_dependencies: IdVec<PackageId, usize> = packages
            .ids()
            .map(|id| self.steps.edges(node_index(id)).count())
            .collect();
        let mut depths: IdVec<PackageId, usize> = packages.ids().map(|_| 0).collect();
        // Virtuals sort first, so that they do not disturb the order of the packages, which is by name.
        let sort_key = |id: PackageId| (!packages[id].is_virtual(), self.name(id), id);
        let used = packages.ids().filter(|id| self.chosen_option(*id).is_some());
        let mut ready: BTreeSet<_> = used
            .filter(|id| unplaced_dependencies[*id] == 0)
            .map(sort_key)
            .collect();
        while let Some((is_package, name, id)) = ready.pop_first() {
            let dependencies = self.steps.neighbors_directed(node_index(id), Outgoing).map(package_id);
            let deepest = dependencies.map(|dependency| depths[dependency]).max().unwrap_or(0);
            depths[id] = deepest + usize::from(is_package);
            if depths[id] > limits::GRAPH_DEPTH {
                return Err(too_deep(name));
            }
            if let Some(node) = self.node(id) {
                graph.nodes.push(node);
            }
            if let Some(provider) = self.provider(id) {
                graph.providers.insert(name.clone(), self.name(provider).clone());
            }
            for dependent in self.steps.neighbors_directed(node_index(id), Incoming).map(package_id) {
                unplaced_dependencies[dependent] -= 1;
                if unplaced_dependencies[dependent] == 0 {
                    ready.insert(sort_key(dependent));
                }
            }
        }
        graph.roots = self.roots();
        Ok(graph)
    }

    fn roots(&self) -> Vec<Name> {
        let mut roots = BTreeSet::new();
        for requirement in self.encoding.requirements.requested() {
            if let (RequiredBy::Root, Some(target)) = (requirement.required_by, requirement.target) {
                roots.insert(self.package_name(target).clone());
            }
        }
        roots.into_iter().collect()
    }

    /// Returns `None` for a virtual.
    fn node(&self, id: PackageId) -> Option<Node> {
        let package = &self.encoding.packages[id];
        let vars = &self.encoding.vars[id];
        let recipe = Arc::clone(package.recipe.as_ref()?);
        let choice = match &vars.candidates.list[self.chosen_option(id)?].choice {
            VersionChoice::External(_) => VersionChoice::External(self.version_constraints(id)),
            choice => choice.clone(),
        };
        let mut variants = Variants::new();
        for (name, variant) in &vars.variants {
            if let Some(value) = variant.value(self.assignment, package.external) {
                variants.insert(name.clone(), value);
            }
        }
        // Several rules may name one dependency. It is build-only if all of them say so.
        let mut build_only = BTreeMap::new();
        for (requirement, target) in self.dependencies(id) {
            *build_only.entry(self.package_name(target).clone()).or_insert(true) &=
                self.encoding.requirements[requirement].build_only;
        }
        let edges = build_only
            .into_iter()
            .map(|(name, build_only)| DependencyEdge { name, build_only })
            .collect();
        Some(Node {
            recipe,
            choice,
            variants,
            dependencies: edges,
        })
    }

    /// The version ranges that the external `id` must satisfy, once a later stage has found it on the machine.
    fn version_constraints(&self, id: PackageId) -> Vec<VersionConstraint> {
        let Encoding {
            packages, requirements, ..
        } = *self.encoding;
        let mut constraints = Vec::new();
        for &requirement in requirements.on(id) {
            if let Some(versions) = &requirements[requirement].spec.constraint.version
                && self.is_active(requirement)
            {
                let by = requirements[requirement].required_by.describe(packages);
                constraints.push(VersionConstraint {
                    versions: versions.clone(),
                    by,
                });
            }
        }
        constraints
    }
}

fn too_deep(name: &Name) -> Error {
    let limit = limits::GRAPH_DEPTH;
    Error::usage(format!(
        "the chain of dependencies from `{name}` is longer than the limit of {limit} packages"
    ))
    .help(format!("check `depends` in the recipes below `{name}`"))
}
