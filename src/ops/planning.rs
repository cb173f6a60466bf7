//! The steps from a request to a plan: resolve the graph, inspect the machine, pin the sources, and compute the hashes.
//!
//! Specs on the command line and the lanes of a project take the same steps. They differ only in the resolver's input
//! and in where the commits come from.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};

use super::{Session, project::Project, settings::ProjectLane};
use crate::{
    base::error::Result,
    channel::{Groups, Platform},
    locking,
    plan::{HostInfo, Plan, PlanSources, SupplyRequest},
    provision::{ToolchainOptions, prebuilt_packages},
    recipe::{Catalog, Recipe, RecipeLayer},
    resolve::{Graph, ResolverInput, resolve},
    source::{self, Origin, Pin, RefreshPolicy, Sources},
    spec::{Name, Request},
};

type Pins = BTreeMap<Name, Pin>;

/// Everything that a plan is made from, except the machine.
#[derive(Clone)]
pub struct PinnedGraph {
    pub request: Request,
    pub graph: Graph,
    pub pins: Pins,
    resource_pins: BTreeMap<(Name, Origin), Pin>,
    /// The packages whose source the project or the command line replaces.
    forks: BTreeSet<Name>,
    /// The packages whose pin is the checkout of `stack develop`.
    developed: BTreeSet<Name>,
    externals: BTreeMap<Name, Option<PathBuf>>,
    options: ToolchainOptions,
    /// The downloads of the lane in the lock.
    locked: BTreeMap<Platform, Groups>,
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
    let catalog = session.recipes()?;
    plan(session, input, catalog, sources, None, |graph| {
        let origins = source::origins(graph, &session.settings.overrides.origins())?;
        Ok(sources.pin_all(origins, refresh_policy)?.into_iter().collect())
    })
}

/// Plans one lane of a project, with the commits of its lock.
pub fn plan_lane(session: &Session, project: &Project, name: &Name) -> Result<(Plan, PinnedGraph)> {
    let locker = project.locker(session)?;
    let lane = project.manifest.lane(name)?;
    let input = locking::input(name, lane, &project.lock);
    let in_project = ProjectLane {
        manifest: &project.manifest,
        lane,
    };
    plan(
        session,
        input,
        locker.catalog(lane, &project.lock)?,
        &project.sources,
        Some((in_project, name, project)),
        |graph| locker.pins(graph, lane, &project.lock, &session.settings.overrides.origins()),
    )
}

fn plan(
    session: &Session,
    mut input: ResolverInput,
    catalog: Catalog,
    sources: &Sources,
    in_project: Option<(ProjectLane<'_>, &Name, &Project)>,
    pin_sources: impl FnOnce(&Graph) -> Result<Pins>,
) -> Result<(Plan, PinnedGraph)> {
    let (settings, lane) = (&session.settings, in_project.map(|(lane, ..)| lane));
    let overrides = &settings.overrides;
    let catalog = &catalog.with_conda_packages(&overrides.prebuilt)?;
    catalog.use_own_names(&mut input.request);
    let mut configured = settings.externals(lane);
    overrides.check_names(catalog)?;
    overrides.replace_sources(&mut input, catalog)?;
    input
        .request
        .roots
        .extend(overrides.prebuilt.iter().map(|prebuilt| prebuilt.spec.clone()));
    locking::prefer_configured_providers(&mut input, &settings.config.providers);
    let prebuilt = prebuilt_packages(&settings.prebuilt(lane), catalog, &input.provider_order)?;
    configured.retain(|name, _| !prebuilt.contains(name));
    input.replaced.retain(|name, _| !prebuilt.contains(name));
    input.externals = configured.keys().chain(&prebuilt).cloned().collect();
    let toolchain = settings.toolchain(lane);
    let options = ToolchainOptions {
        portable: toolchain.portable.unwrap_or_default(),
        glibc: toolchain.glibc,
        tools: toolchain.tools,
        prebuilt,
        externals: configured.keys().cloned().collect(),
    };
    input.read_time_limit(session.environ())?;
    let graph = resolve(&input, catalog, sources)?;

    let mut externals = BTreeMap::new();
    for (name, prefix) in configured {
        let is_in_graph = graph.nodes.iter().any(|node| *node.name() == name);
        if is_in_graph || prefix.is_ok() {
            externals.insert(name, prefix?);
        }
    }
    let locked = in_project.and_then(|(_, name, project)| project.lock.lanes.get(name));
    let mut pinned = PinnedGraph {
        request: input.request,
        graph,
        pins: Pins::new(),
        resource_pins: BTreeMap::new(),
        developed: BTreeSet::new(),
        forks: input.replaced.into_keys().collect(),
        externals,
        options,
        locked: locked.map(|lane| lane.downloads.clone()).unwrap_or_default(),
    };
    // The machine is checked first, because a missing compiler or external should fail before any git server is asked.
    let host = pinned.host(session)?;
    pinned.pins = pin_sources(&pinned.graph)?;
    pinned.resource_pins =
        locking::pin_resources(&pinned.graph, in_project.map(|(.., project)| &project.lock), sources)?;
    if let Some((.., project)) = in_project {
        pinned.use_checkouts(session, project)?;
    }
    let plan = pinned.plan(session, host, &pinned.pins)?;
    for package in &plan.packages {
        tracing::debug!("planned {}", package.key.full_label());
    }
    Ok((plan, pinned))
}

impl PinnedGraph {
    /// A checkout replaces only the pin. So the graph and the versions are those of the lock, which stays as it is.
    fn use_checkouts(&mut self, session: &Session, project: &Project) -> Result<()> {
        for (name, path) in &project.checkouts {
            if let Some(pin) = self
                .pins
                .get_mut(name)
                .filter(|_| !session.settings.overrides.replaces(name))
            {
                let checkout = project
                    .sources
                    .pin(name, &Origin::Tree(path.clone()), RefreshPolicy::Never);
                *pin =
                    checkout.map_err(|error| error.help(format!("`stack develop {name} PATH` names its new place, and `stack develop --off {name}` ends the use of it")))?;
                self.developed.insert(name.clone());
            }
        }
        Ok(())
    }

    fn host<'a>(&self, session: &'a Session) -> Result<HostInfo<'a>> {
        let downloader = session.downloader()?;
        let request = SupplyRequest {
            graph: &self.graph,
            settings: &self.request.settings,
            named: &self.externals,
            options: &self.options,
            locked: &self.locked,
            must_be_locked: session.flags().locked,
            may_download: downloader.is_allowed,
            provisioner: &downloader.provisioner,
        };
        HostInfo::new(&session.machine, &request)
    }

    /// Plans the same graph with another source for one package.
    pub fn plan_with(&self, session: &Session, name: &Name, pin: Pin) -> Result<Plan> {
        let mut pins = self.pins.clone();
        pins.insert(name.clone(), pin);
        self.plan(session, self.host(session)?, &pins)
    }

    /// Plans the same graph with more keys in the recipe of one package. They must add no dependency.
    pub fn plan_with_layer(&self, session: &Session, name: &Name, layer: &RecipeLayer) -> Result<Plan> {
        let mut changed = self.clone();
        for node in changed.graph.nodes.iter_mut().filter(|node| node.name() == name) {
            node.recipe = Recipe::clone(&node.recipe).with_layer(layer)?.into();
        }
        changed.plan(session, changed.host(session)?, &self.pins)
    }

    fn plan(&self, session: &Session, host: HostInfo<'_>, pins: &Pins) -> Result<Plan> {
        let sources = PlanSources {
            pins,
            resource_pins: &self.resource_pins,
            forks: &self.forks,
            developed: &self.developed,
        };
        Plan::new(&self.graph, host, &sources, &session.store)
    }
}
