//! The steps from a request to a plan: resolve the graph, inspect the machine, pin the sources, and compute the hashes.
//!
//! Specs on the command line and the lanes of a project take the same steps. They differ only in the resolver's input
//! and in where the commits come from.

use std::{collections::BTreeMap, path::PathBuf};

use super::{Session, project::Project, settings::ProjectLane};
use crate::{
    base::error::Result,
    locking,
    plan::{HostInfo, Plan},
    recipe::{Catalog, Instructions},
    resolve::{Graph, ResolverInput, resolve},
    source::{self, Pin, RefreshPolicy, Sources},
    spec::{Name, Request},
};

type Pins = BTreeMap<Name, Pin>;

/// Everything that a plan is made from, except the machine.
pub struct PinnedGraph {
    pub request: Request,
    pub graph: Graph,
    pub pins: Pins,
    externals: BTreeMap<Name, Option<PathBuf>>,
    /// What the project's `[packages.NAME]` adds to each recipe.
    additions: BTreeMap<Name, Vec<Instructions>>,
}

/// Plans specs from the command line. A project around the working directory gives only its recipes and its git mirror.
pub fn plan_request(
    session: &Session,
    request: Request,
    sources: &Sources,
    refresh_policy: RefreshPolicy,
) -> Result<(Plan, PinnedGraph)> {
    let input = ResolverInput {
        request,
        ..ResolverInput::default()
    };
    plan(session, input, &session.catalog()?, sources, None, |graph| {
        let origins = source::origins(graph, &session.settings.overrides.origins())?;
        Ok(sources.pin_all(origins, refresh_policy)?.into_iter().collect())
    })
}

/// Plans one lane of a project, with the commits of its lock.
pub fn plan_lane(session: &Session, project: &Project, name: &Name) -> Result<(Plan, PinnedGraph)> {
    let locker = project.locker(session);
    let lane = project.manifest.lane(name)?;
    let input = locking::input(name, lane, &project.lock);
    let in_project = ProjectLane {
        manifest: &project.manifest,
        lane,
    };
    plan(
        session,
        input,
        &locker.catalog(lane)?,
        &project.sources,
        Some(in_project),
        |graph| locker.pins(graph, lane, &project.lock, &session.settings.overrides.origins()),
    )
}

fn plan(
    session: &Session,
    mut input: ResolverInput,
    catalog: &Catalog,
    sources: &Sources,
    lane: Option<ProjectLane<'_>>,
    pin_sources: impl FnOnce(&Graph) -> Result<Pins>,
) -> Result<(Plan, PinnedGraph)> {
    let settings = &session.settings;
    let configured = settings.externals(lane);
    settings.overrides.check_names(catalog)?;
    settings.overrides.replace_sources(&mut input, catalog)?;
    input.externals = configured.keys().cloned().collect();
    locking::prefer_configured_providers(&mut input, &settings.config.providers);
    let graph = resolve(&input, catalog, sources)?;

    let mut externals = BTreeMap::new();
    for (name, prefix) in configured {
        let is_in_graph = graph.nodes.iter().any(|node| *node.name() == name);
        if is_in_graph || prefix.is_ok() {
            externals.insert(name, prefix?);
        }
    }
    // The machine is checked first, because a missing compiler or external should fail before any network request.
    let host = HostInfo::new(&session.machine, &graph, &input.request.settings, &externals)?;
    let pins = pin_sources(&graph)?;
    let additions = lane
        .map(|in_project| in_project.lane.additions.clone())
        .unwrap_or_default();
    let plan = Plan::new(&graph, host, &pins, &additions, &session.store)?;
    for package in &plan.packages {
        tracing::debug!("planned {}", package.key.full_label());
    }
    Ok((
        plan,
        PinnedGraph {
            request: input.request,
            graph,
            pins,
            externals,
            additions,
        },
    ))
}

impl PinnedGraph {
    /// Plans the same graph with another source for one package.
    pub fn plan_with(&self, session: &Session, name: &Name, pin: Pin) -> Result<Plan> {
        let host = HostInfo::new(&session.machine, &self.graph, &self.request.settings, &self.externals)?;
        let mut pins = self.pins.clone();
        pins.insert(name.clone(), pin);
        Plan::new(&self.graph, host, &pins, &self.additions, &session.store)
    }
}
