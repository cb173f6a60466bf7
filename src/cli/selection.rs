//! From what the user asked for to plans: specs, or else the lanes of the project.

use std::{collections::BTreeMap, sync::Arc};

use super::{
    Session,
    overrides::as_planned,
    pinned_graph::PinnedGraph,
    project::{self, Project},
};
use crate::{
    base::error::{Error, Result},
    handoff::{self, Handoff},
    install::Outcome,
    locking,
    plan::{HostInfo, Package, Plan},
    project::{Directory, ProjectManifest},
    recipe::Catalog,
    resolve::{ResolverInput, resolve},
    source::{self, Freshness, Sources},
    spec::{Name, Request},
    toolchain::Python,
    ui::packages,
};

pub struct Selection {
    pub plans: Vec<Plan>,
    /// What each plan was made from.
    pub pinned_graphs: Vec<PinnedGraph>,
    pub sources: Arc<Sources>,
    /// None for specs.
    pub project: Option<Project>,
    /// In a project, the lane of each plan.
    pub lanes: Vec<Name>,
}

impl Selection {
    pub fn plans(&self) -> Vec<&Plan> {
        self.plans.iter().collect()
    }

    pub fn json(&self, outcomes: &[Outcome]) -> serde_json::Value {
        packages::json(outcomes, &self.lanes.iter().zip(&self.plans).collect::<Vec<_>>())
    }

    /// Warns of each flag whose package is in no plan.
    fn noting_idle_flags(self, session: &Session) -> Self {
        let is_planned =
            |name: &Name| self.plans.iter().flat_map(|plan| &plan.packages).any(|package| package.key.name == *name);
        let sources = session.overrides.sources.keys().map(|name| ("source", name));
        // The Python environment is also that of its modules.
        let externals = session.overrides.externals.keys().filter(|name| name.as_str() != Python::PACKAGE);
        for (flag, name) in
            sources.chain(externals.map(|name| ("external", name))).filter(|(_, name)| !is_planned(name))
        {
            session
                .progress
                .warn(Error::usage(format!("the graph has no `{name}`, so `--{flag} {name}` has no effect")));
        }
        self
    }

    /// What a document about it is called: the project's directory, or the packages that were asked for.
    pub fn title(&self) -> String {
        match self.project.as_ref().and_then(|project| project.manifest.directory.path().file_name()) {
            Some(name) => name.to_string_lossy().into_owned(),
            None => self.plans[0].roots.iter().map(|root| root.key.name.as_str()).collect::<Vec<_>>().join(", "),
        }
    }

    /// What the user of one plan is told, once that is installed.
    pub fn handoff(&self, session: &Session, index: usize) -> Result<Handoff> {
        self.handoff_of(session, index, &self.plans[index])
    }

    /// The same, with `plan` in the place of that one.
    pub fn handoff_of(&self, session: &Session, index: usize, plan: &Plan) -> Result<Handoff> {
        self.with_lane(session, index, plan, Handoff::new(plan)?)
    }

    fn with_lane(&self, session: &Session, index: usize, plan: &Plan, handoff: Handoff) -> Result<Handoff> {
        let Some(Project { manifest, .. }) = &self.project else { return Ok(handoff) };
        let lane = &self.lanes[index];
        let context = plan.context().with("lane", lane).with("project", manifest.directory.path().to_string_lossy());
        handoff.with_lane(manifest.lane(lane)?, &context, &session.environ)
    }

    /// Finds a slip in `[cmake]` or `[env]` before the builds, and not after them.
    pub fn check_variables(&self, session: &Session) -> Result<()> {
        let mut plans = self.plans.iter().enumerate();
        plans.try_for_each(|(index, plan)| self.with_lane(session, index, plan, Handoff::default()).map(drop))
    }

    pub fn save_lock(&self, session: &Session) -> Result<()> {
        match &self.project {
            Some(project) if session.overrides.is_empty() => project.save_lock(session),
            _ => Ok(()),
        }
    }

    /// After an install that worked: writes the project's files for CMake, tells the cache what it uses, and saves the lock.
    pub fn record(&self, session: &Session) -> Result<()> {
        let Some(Project { manifest, .. }) = &self.project else { return Ok(()) };
        manifest.directory.generated()?;
        for (index, (lane, plan)) in self.lanes.iter().zip(&self.plans).enumerate() {
            handoff::write_if_changed(
                &manifest.directory.toolchain_file(lane),
                &self.handoff(session, index)?.toolchain_file(),
            )?;
            let keys = plan.packages.iter().map(|package| &package.key);
            session.store.note_project(&manifest.directory.manifest(), lane.as_str(), keys);
        }
        handoff::write_presets(manifest, &*session.progress)?;
        self.save_lock(session)
    }
}

pub fn select(session: &Session, specs: &[String]) -> Result<Selection> {
    if specs.is_empty() {
        project::find(session).map_err(|error| error.help("or give a spec, such as `stack install ucx`"))?;
        let mut project = Project::load(session)?;
        let lanes = project.lanes(session)?;
        project.relock_for_use(session, &lanes)?;
        return Ok(of_project(session, project, lanes)?.noting_idle_flags(session));
    }
    if session.options.lane.is_some() || session.options.all_lanes {
        return Err(Error::usage("a lane belongs to a project, and specs on the command line stand in place of one")
            .help("leave out the specs, or the lane"));
    }
    if session.options.locked {
        return Err(Error::usage("`--locked` is about stack.lock, which specs on the command line do not use")
            .help("leave out the specs, or the flag"));
    }
    Ok(of_request(session, Request::from_arguments(specs)?, Freshness::Usual)?.noting_idle_flags(session))
}

/// These lanes of the project, whichever the flags name. The lock is brought up to date in memory.
pub fn of_lanes(session: &Session, lanes: Vec<Name>) -> Result<Selection> {
    let mut project = Project::load(session)?;
    project.relock_for_use(session, &lanes)?;
    of_project(session, project, lanes)
}

pub fn of_project(session: &Session, project: Project, lanes: Vec<Name>) -> Result<Selection> {
    let in_lane =
        |name: &Name, error: Error| if lanes.len() > 1 { error.context(format_args!("lane `{name}`")) } else { error };
    let planned = lanes.iter().map(|name| plan_lane(session, &project, name).map_err(|error| in_lane(name, error)));
    let (plans, pinned_graphs) = planned.collect::<Result<_>>()?;
    Ok(Selection { plans, pinned_graphs, sources: Arc::clone(&project.sources), project: Some(project), lanes })
}

pub fn plan_lane(session: &Session, project: &Project, name: &Name) -> Result<(Plan, PinnedGraph)> {
    let (overrides, locker) = (&session.overrides, project.locker(session));
    let lane = project.manifest.lane(name)?;
    let (catalog, mut input) = (locker.catalog(lane)?, locking::input(name, lane, &project.lock));
    overrides.apply(session, &mut input, &catalog)?;
    let graph = resolve(&input, &catalog, &*project.sources)?;
    let mut externals = session.config.externals.clone();
    for (name, external) in &lane.externals {
        if graph.nodes.iter().any(|node| node.name() == name)
            && !overrides.externals.contains_key(name)
            && input.externals.contains(name)
        {
            externals.insert(name.clone(), external.prefix(project.manifest.directory.path(), &session.environ)?);
        }
    }
    externals.extend(overrides.prefixes(&session.environ));
    let survey = HostInfo::new(&session.machine, &graph, &input.request.settings, &externals)?;
    let pins = as_planned(session, locker.pins(&graph, lane, &project.lock, &overrides.origins())?)?;
    let plan = Plan::new(&graph, survey, &pins, &lane.additions, &session.store)?;
    Ok((plan, PinnedGraph { request: input.request, graph, externals, pins, additions: lane.additions.clone() }))
}

pub fn of_request(session: &Session, request: Request, freshness: Freshness) -> Result<Selection> {
    if request.roots.is_empty() {
        return Err(Error::usage("no package is named").help("give a spec, such as `stack install ucx`"));
    }
    let (around, overrides) = (project::around(session)?, &session.overrides);
    let catalog = catalog_in(session, around.as_ref())?;
    let sources = session.sources(around.as_ref().and_then(|manifest| manifest.git_mirror.as_deref()))?;
    let mut input = ResolverInput { request, ..ResolverInput::default() };
    overrides.apply(session, &mut input, &catalog)?;
    let graph = resolve(&input, &catalog, &*sources)?;
    let mut externals = session.config.externals.clone();
    externals.extend(overrides.prefixes(&session.environ));
    let survey = HostInfo::new(&session.machine, &graph, &input.request.settings, &externals)?;
    let origins = source::origins(&graph, &overrides.origins())?;
    let pins = sources.pin_all(origins, freshness)?;
    let (pins, additions) = (as_planned(session, pins.into_iter().collect())?, BTreeMap::new());
    let plan = Plan::new(&graph, survey, &pins, &additions, &session.store)?;
    let pinned_graphs = vec![PinnedGraph { request: input.request, graph, externals, pins, additions }];
    Ok(Selection { plans: vec![plan], pinned_graphs, sources, project: None, lanes: Vec::new() })
}

/// The package that a request with one root means, for the commands about installed prefixes. In a project, a bare name
/// means the project's own, if it has one.
pub fn installed_package(session: &Session, request: Request, freshness: Freshness) -> Result<Arc<Package>> {
    let is_bare = request.constraints.is_empty() && request.settings.is_empty();
    if let ([root], true) = (request.roots.as_slice(), is_bare)
        && root.constraint.is_empty()
        && let Some(package) = of_project_named(session, &root.name)?
    {
        return Ok(package);
    }
    Ok(Arc::clone(&of_request(session, request, freshness)?.plans[0].roots[0]))
}

fn of_project_named(session: &Session, name: &Name) -> Result<Option<Arc<Package>>> {
    if Directory::find(&session.environ.working_dir).is_none() {
        return Ok(None);
    }
    let (project, lane) = (Project::load(session)?, project::named_lane(session)?);
    project.manifest.lane(&lane)?;
    let Some(locked) = project.lock.lanes.get(&lane) else { return Ok(None) };
    let name = locked.providers.get(name).unwrap_or(name).clone();
    if !locked.packages.contains_key(&name) {
        return Ok(None);
    }
    Ok(of_project(session, project, vec![lane])?.plans[0]
        .packages
        .iter()
        .find(|package| package.key.name == name)
        .cloned())
}

/// The recipes in reach, with those of the project's lane.
pub fn catalog(session: &Session) -> Result<Catalog> {
    catalog_in(session, project::around(session)?.as_ref())
}

fn catalog_in(session: &Session, manifest: Option<&ProjectManifest>) -> Result<Catalog> {
    let lane = manifest.map(|manifest| manifest.lane(&project::named_lane(session)?)).transpose()?;
    session.catalog(lane.map_or(&[], |lane| &lane.recipes))
}
