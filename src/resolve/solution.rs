//! Reads a solution as a [`Graph`], or finds the cycles that keep it from being one.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque},
    sync::Arc,
};

use petgraph::{
    Direction::{Incoming, Outgoing},
    algo::kosaraju_scc,
    graph::{DiGraph, NodeIndex},
    visit::EdgeRef,
};

use super::{
    Choice, Edge, Graph, Node, VersionConstraint,
    encode::Encoding,
    fact::CycleStep,
    package_set::PackageId,
    requirement::{RequiredBy, RequirementId},
    solver::Assignment,
};
use crate::base::{
    error::{Error, Result},
    limits,
};

pub struct Solution<'a> {
    encoding: &'a Encoding<'a>,
    solution: &'a Assignment,
    /// A node for each entry of the scope, used or not.
    links: DiGraph<(), CycleStep, PackageId>,
}

impl<'a> Solution<'a> {
    pub fn new(encoding: &'a Encoding<'a>, solution: &'a Assignment) -> Self {
        let mut answer = Self { encoding, solution, links: DiGraph::default() };
        let nodes: Vec<_> = encoding.vars.iter().map(|_| answer.links.add_node(())).collect();
        for (id, node) in nodes.iter().enumerate() {
            let dependencies =
                answer.dependencies(id).map(|(requirement, target)| (target, CycleStep::Dependency(requirement)));
            let provider = answer.provider(id).map(|provider| (provider, CycleStep::Provider(id, provider)));
            for (target, link) in dependencies.chain(provider).collect::<Vec<_>>() {
                answer.links.add_edge(*node, nodes[target], link);
            }
        }
        answer
    }

    fn option(&self, id: PackageId) -> Option<usize> {
        self.solution.option(self.encoding.vars[id].choice)
    }

    fn provider(&self, id: PackageId) -> Option<PackageId> {
        self.encoding.scope.providers(id).nth(self.option(id)?)
    }

    fn in_force(&self, requirement: &&RequirementId) -> bool {
        self.solution.holds(&self.encoding.in_force(**requirement))
    }

    fn dependencies(&self, id: PackageId) -> impl Iterator<Item = (RequirementId, PackageId)> {
        let requirements = self.encoding.requirements;
        requirements.by[id]
            .iter()
            .filter(|requirement| self.in_force(requirement))
            .filter_map(|requirement| Some((*requirement, requirements.all[*requirement].target?)))
    }

    /// One short cycle from each knot of the graph.
    pub fn cycles(&self) -> Vec<Vec<CycleStep>> {
        kosaraju_scc(&self.links).into_iter().filter_map(|knot| self.cycle_in(knot.into_iter().collect())).collect()
    }

    fn cycle_in(&self, knot: HashSet<NodeIndex<PackageId>>) -> Option<Vec<CycleStep>> {
        let start = *knot.iter().min()?;
        let (mut came_by, mut queue) = (HashMap::new(), VecDeque::from([start]));
        while let Some(node) = queue.pop_front() {
            for edge in self.links.edges(node).filter(|edge| knot.contains(&edge.target())) {
                came_by.entry(edge.target()).or_insert_with(|| {
                    queue.push_back(edge.target());
                    (node, *edge.weight())
                });
            }
        }
        let back = |(node, _): &(NodeIndex<PackageId>, CycleStep)| (*node != start).then(|| came_by[node]);
        let mut cycle: Vec<CycleStep> =
            std::iter::successors(Some(*came_by.get(&start)?), back).map(|step| step.1).collect();
        cycle.reverse();
        Some(cycle)
    }

    /// The solution must have no cycle.
    pub fn graph(&self) -> Result<Graph> {
        let Encoding { scope, requirements, .. } = self.encoding;
        let name = |id: PackageId| &scope.entries[id].name;
        let mut graph = Graph::default();
        let mut waiting: Vec<usize> = self.links.node_indices().map(|node| self.links.edges(node).count()).collect();
        let mut depths = vec![0; waiting.len()];
        // A virtual goes first, so that it holds up no package.
        let key = |id: PackageId| (scope.entries[id].recipe.is_some(), name(id), id);
        let used = (0..waiting.len()).filter(|id| self.option(*id).is_some());
        let mut ready: BTreeSet<_> = used.filter(|id| waiting[*id] == 0).map(key).collect();
        while let Some((is_package, _, id)) = ready.pop_first() {
            let below = self.links.neighbors_directed(id.into(), Outgoing).map(|below| depths[below.index()]);
            depths[id] = below.max().unwrap_or(0) + usize::from(is_package);
            if depths[id] > limits::GRAPH_DEPTH {
                let (name, limit) = (name(id), limits::GRAPH_DEPTH);
                return Err(Error::usage(format!(
                    "the chain of dependencies from `{name}` is longer than the limit of {limit} packages"
                ))
                .help(format!("check `depends` in the recipes below `{name}`")));
            }
            graph.nodes.extend(self.node(id));
            graph.providers.extend(self.provider(id).map(|provider| (name(id).clone(), name(provider).clone())));
            for above in self.links.neighbors_directed(id.into(), Incoming).map(NodeIndex::index) {
                waiting[above] -= 1;
                ready.extend((waiting[above] == 0).then(|| key(above)));
            }
        }
        let roots = requirements
            .requested()
            .filter(|requirement| requirement.by == RequiredBy::Root)
            .filter_map(|requirement| requirement.target);
        let roots: BTreeSet<_> = roots.map(|id| name(self.provider(id).unwrap_or(id)).clone()).collect();
        graph.roots.extend(roots);
        Ok(graph)
    }

    fn node(&self, id: PackageId) -> Option<Node> {
        let Encoding { scope, requirements, vars, .. } = self.encoding;
        let (entry, vars) = (&scope.entries[id], &vars[id]);
        let recipe = Arc::clone(entry.recipe.as_ref()?);
        let mut choice = vars.candidates.list[self.option(id)?].choice.clone();
        if let Choice::External(demands) = &mut choice {
            demands.extend(requirements.of[id].iter().filter(|requirement| self.in_force(requirement)).filter_map(
                |requirement| {
                    let requirement = &requirements.all[*requirement];
                    Some(VersionConstraint {
                        versions: requirement.spec.constraint.version.clone()?,
                        by: requirement.by.show(scope),
                    })
                },
            ));
        }
        let values = vars.variants.iter();
        let variants =
            values.filter_map(|(name, vars)| Some((name.clone(), vars.value(self.solution, entry.external)?)));
        let mut edges = BTreeMap::new();
        for (requirement, target) in self.dependencies(id) {
            let name = &scope.entries[self.provider(target).unwrap_or(target)].name;
            *edges.entry(name.clone()).or_insert(true) &= requirements.all[requirement].build_only;
        }
        let edges = edges.into_iter().map(|(name, build_only)| Edge { name, build_only }).collect();
        Some(Node { recipe, choice, variants: variants.collect(), edges })
    }
}
