//! The plans that a command works on: one for the specs on the command line, or else one for each selected lane.

use std::{collections::BTreeSet, sync::Arc};

use super::{
    Session,
    planning::{self, PinnedGraph},
    project::{self, Project},
    project_files,
};
use crate::{
    base::error::{Error, ErrorKind, Result},
    handoff::{Handoff, ProjectInputs},
    install,
    plan::{Package, Plan},
    resolve::{git_ref_warnings, requested_systems},
    source::{RefreshPolicy, Sources},
    spec::{Name, Request, names_os_release},
    store::Key,
    toolchain::Python,
};

pub struct Selection {
    pub plans: Vec<Plan>,
    /// What each plan was made from.
    pub pinned_graphs: Vec<PinnedGraph>,
    pub sources: Arc<Sources>,
    /// This is `None` for specs on the command line.
    pub project: Option<Project>,
    /// The lane of each plan. It is empty for specs on the command line.
    pub lanes: Vec<Name>,
    /// The project's files that each lane was planned from.
    pub inputs: Vec<ProjectInputs>,
}

impl Selection {
    /// Plans `specs`. If there are none, it plans the lanes that the settings select.
    pub fn new(session: &Session, specs: &[String]) -> Result<Self> {
        let flags = session.flags();
        let selection = if !Self::is_request(session, specs)? {
            project::find(session).map_err(|error| error.help("or give a spec, such as `stack install ucx`"))?;
            let mut project = Project::load(session)?;
            let lanes = project.selected_lanes(session)?;
            let selected = lanes.iter().filter_map(|name| project.manifest.lanes.get(name));
            report_warnings(session, selected.flat_map(|lane| &lane.request.warnings));
            project.relock_for_use(session, &lanes)?;
            let selection = Self::of_project(session, project, lanes)?;
            if flags.locked {
                selection.warn_of_checkouts(session);
            }
            selection
        } else if flags.lane.is_some() || flags.all_lanes {
            return Err(Error::usage(
                "a lane belongs to a project, and specs on the command line stand in place of one",
            )
            .help("leave out the specs, or the lane"));
        } else if flags.locked {
            return Err(
                Error::usage("`--locked` is about stack.lock, which specs on the command line do not use")
                    .help("leave out the specs, or the flag"),
            );
        } else {
            let selection = Self::of_request(session, Request::from_arguments(specs)?, RefreshPolicy::Branches)?;
            selection.warn_of_unused_checkouts(session);
            selection
        };
        selection.warn_of_unused_overrides(session);
        Ok(selection)
    }

    /// Whether the command line stands in place of a project. `--prebuilt` alone does, where there is no project.
    pub fn is_request(session: &Session, specs: &[String]) -> Result<bool> {
        Ok(!specs.is_empty() || !session.flags().prebuilt.is_empty() && session.settings.manifest()?.is_none())
    }

    /// Plans `lanes` with the project's lock as it is.
    pub fn of_project(session: &Session, project: Project, lanes: Vec<Name>) -> Result<Self> {
        let (mut plans, mut pinned_graphs) = (Vec::new(), Vec::new());
        for name in &lanes {
            let (plan, pinned_graph) = planning::plan_lane(session, &project, name).map_err(|error| {
                if lanes.len() > 1 {
                    error.context(format_args!("lane `{name}`"))
                } else {
                    error
                }
            })?;
            plans.push(plan);
            pinned_graphs.push(pinned_graph);
        }
        review_specs(session, &pinned_graphs)?;
        Ok(Self {
            inputs: plans
                .iter()
                .map(|plan| project_files::inputs_of(&project, plan))
                .collect(),
            plans,
            pinned_graphs,
            sources: Arc::clone(&project.sources),
            project: Some(project),
            lanes,
        })
    }

    pub fn of_request(session: &Session, request: Request, refresh_policy: RefreshPolicy) -> Result<Self> {
        if request.roots.is_empty() && session.flags().prebuilt.is_empty() {
            return Err(Error::usage("no package is named").help("give a spec, such as `stack install ucx`"));
        }
        request.refuse_dependency_hashes()?;
        report_warnings(session, &request.warnings);
        let sources = session.sources()?;
        let (plan, pinned_graph) = planning::plan_request(session, request, &sources, refresh_policy)?;
        let pinned_graphs = vec![pinned_graph];
        review_specs(session, &pinned_graphs)?;
        Ok(Self {
            plans: vec![plan],
            pinned_graphs,
            sources,
            project: None,
            lanes: Vec::new(),
            inputs: Vec::new(),
        })
    }

    /// Plans a request with one root. In a project, a name with no constraint means the project's own package, if it has one.
    pub fn of_one_package(session: &Session, request: Request) -> Result<Self> {
        if let Some(name) = plain_name(&request)
            && package_in_project(session, name)?.is_some()
        {
            return Self::new(session, &[]);
        }
        Self::of_request(session, request, RefreshPolicy::Never)
    }

    pub fn plans(&self) -> Vec<&Plan> {
        self.plans.iter().collect()
    }

    /// The packages of all plans, each hash once, with dependencies first.
    pub fn packages(&self) -> Vec<Arc<Package>> {
        install::merge_plans(&self.plans())
    }

    fn warn_of_checkouts(&self, session: &Session) {
        for package in self.packages() {
            if let Some(checkout) = package.checkout() {
                let name = &package.key.name;
                let message = format!(
                    "{name} is built from {}, and not from its locked source",
                    checkout.display()
                );
                let help = format!("`stack develop --off {name}` ends that");
                session.progress.warn(Error::usage(message).help(help));
            }
        }
    }

    fn warn_of_unused_checkouts(&self, session: &Session) {
        let checkouts = project::find(session).and_then(|project| project.read_checkouts());
        for name in checkouts.unwrap_or_default().keys() {
            if self.packages().iter().any(|package| package.key.name == *name) {
                let message = format!("specs on the command line do not use the project's checkout of {name}");
                session
                    .progress
                    .warn(Error::usage(message).help("leave out the specs to use it"));
            }
        }
    }

    fn warn_of_unused_overrides(&self, session: &Session) {
        let overrides = &session.settings.overrides;
        let sources = overrides.sources.keys().map(|name| ("source", name));
        // `--external python` also says where Python modules are found, so it has an effect without the package.
        let externals = overrides
            .externals
            .keys()
            .filter(|name| name.as_str() != Python::PACKAGE);
        for (flag, name) in sources.chain(externals.map(|name| ("external", name))) {
            if !self
                .plans
                .iter()
                .flat_map(|plan| &plan.packages)
                .any(|package| package.key.name == *name)
            {
                let message = format!("the graph has no `{name}`, so `--{flag} {name}` has no effect");
                session.progress.warn(Error::usage(message));
            }
        }
    }

    /// A title for exported documents: the name of the project's directory, or the requested packages.
    pub fn title(&self) -> String {
        match self
            .project
            .as_ref()
            .and_then(|project| project.manifest.directory.path().file_name())
        {
            Some(name) => name.to_string_lossy().into_owned(),
            None => self.plans[0]
                .roots
                .iter()
                .map(|root| root.key.name.as_str())
                .collect::<Vec<_>>()
                .join(", "),
        }
    }

    /// The variables and CMake settings with which a project uses the plan at `index`. The plan must be installed.
    pub fn handoff(&self, session: &Session, index: usize) -> Result<Handoff> {
        self.handoff_of(session, index, &self.plans[index])
    }

    /// Like [`Self::handoff`], but `plan` replaces the plan at `index`.
    pub fn handoff_of(&self, session: &Session, index: usize, plan: &Plan) -> Result<Handoff> {
        let tools = session.downloader()?.project_tools(plan)?;
        self.add_lane_variables(session, index, plan, Handoff::new(plan, &tools)?)
    }

    /// Like [`Self::handoff`], for a copy of the packages that must not need the cache's tools.
    pub fn handoff_without_tools(&self, session: &Session, index: usize) -> Result<Handoff> {
        let plan = &self.plans[index];
        self.add_lane_variables(session, index, plan, Handoff::new(plan, &[])?)
    }

    fn add_lane_variables(
        &self,
        session: &Session,
        index: usize,
        plan: &Plan,
        mut handoff: Handoff,
    ) -> Result<Handoff> {
        let Some(Project { manifest, .. }) = &self.project else {
            return Ok(handoff);
        };
        let lane = &self.lanes[index];
        let variables = manifest.lane(lane)?;
        if variables.release_builds == Some(true) {
            handoff.default_to_build_type(plan);
        }
        if variables.fetchcontent == Some(true) {
            handoff.provide_to_fetchcontent(plan);
        }
        if variables.cmake.is_empty() && variables.env.is_empty() {
            return Ok(handoff);
        }
        let context = plan
            .context()?
            .with("lane", lane)
            .with("project", manifest.directory.path().to_string_lossy());
        handoff.with_lane(variables, &context, session.environ())
    }

    /// Expands `[cmake]` and `[env]` once and applies `[licenses]`, so that their errors come before the builds start.
    pub fn check_before_install(&self, session: &Session) -> Result<()> {
        for (index, plan) in self.plans.iter().enumerate() {
            self.add_lane_variables(session, index, plan, Handoff::default())?;
        }
        self.check_licenses()
    }

    pub fn check_licenses(&self) -> Result<()> {
        let Some(project) = &self.project else {
            return Ok(());
        };
        for (lane, plan) in self.lanes.iter().zip(&self.plans) {
            super::licenses::check(plan, &project.manifest.lane(lane)?.licenses)?;
        }
        Ok(())
    }

    /// Writes the lock, unless `--source`, `--external` or `--prebuilt` changed the graph for this run.
    pub fn save_lock(&self, session: &Session) -> Result<()> {
        match &self.project {
            Some(project) if session.settings.overrides.is_empty() => project.save_lock(session),
            _ => Ok(()),
        }
    }
}

/// Reports each warning once, though several lanes may have the spec that causes it.
pub(super) fn report_warnings<'a>(session: &Session, warnings: impl IntoIterator<Item = &'a Error>) {
    let mut seen = BTreeSet::new();
    for warning in warnings {
        if seen.insert(&warning.message) {
            session.progress.warn(warning.clone());
        }
    }
}

/// Checks the parts of the specs that need the graph or the machine: what a git ref counts as, and `os=`.
fn review_specs(session: &Session, pinned_graphs: &[PinnedGraph]) -> Result<()> {
    let mut warnings = Vec::new();
    for PinnedGraph { request, graph, .. } in pinned_graphs {
        warnings.extend(git_ref_warnings(request, graph));
        for os in requested_systems(request.specs(), graph) {
            let (wanted, release) = (
                os.wanted.as_text().unwrap_or_default(),
                session.machine.system()?.release,
            );
            if !names_os_release(&wanted, &release) {
                let message = format!("stack builds for this machine's system, {release}, and not for `{wanted}`");
                return Err(Error::new(ErrorKind::NoSolution, message)
                    .at(&os.span)
                    .help("keep only `target=CPU`; `--portable` makes builds that also run on other systems"));
            }
        }
    }
    report_warnings(session, &warnings);
    Ok(())
}

/// Plans a request with one root, for `prefix` and `log`. In a project, a name with no constraint means the project's
/// own package, if it has one.
pub fn planned_package(session: &Session, request: Request) -> Result<Arc<Package>> {
    if let Some(name) = plain_name(&request)
        && let Some(package) = package_in_project(session, name)?
    {
        return Ok(package);
    }
    Ok(Arc::clone(
        &Selection::of_request(session, request, RefreshPolicy::Never)?.plans[0].roots[0],
    ))
}

/// The name, if the request is one name and nothing else.
fn plain_name(request: &Request) -> Option<&Name> {
    let [root] = request.roots.as_slice() else {
        return None;
    };
    let is_plain = root.constraint.is_empty() && request.constraints.is_empty() && request.settings.is_empty();
    (is_plain && request.dependency_hashes.is_empty()).then_some(&root.name)
}

/// The project's locked compiler or tool, if the request is only its name.
pub fn tool_in_project(session: &Session, request: &Request) -> Result<Option<Key>> {
    let (Some(name), Some(_)) = (plain_name(request), session.settings.lane()?) else {
        return Ok(None);
    };
    let (project, lane) = (Project::load(session)?, session.settings.lane_name()?);
    let mut platforms = project
        .lock
        .lanes
        .get(&lane)
        .into_iter()
        .flat_map(|locked| locked.downloads.values());
    if !platforms.any(|groups| groups.contains_key(name)) {
        return Ok(None);
    }
    let (plan, _) = planning::plan_lane(session, &project, &lane)?;
    let mut keys = plan.downloads.toolchain().map(|download| &download.key);
    Ok(keys.find(|key| key.name == *name).cloned())
}

fn package_in_project(session: &Session, name: &Name) -> Result<Option<Arc<Package>>> {
    if session.settings.lane()?.is_none() {
        return Ok(None);
    }
    let (project, lane) = (Project::load(session)?, session.settings.lane_name()?);
    let Some(locked) = project.lock.lanes.get(&lane) else {
        return Ok(None);
    };
    let is_locked = locked.has_package(name) || locked.providers.contains_key(name);
    // The providers of `config.toml` are in the plan, but never in the lock.
    let is_configured = session
        .settings
        .config
        .providers
        .values()
        .any(|providers| providers.contains(name));
    if !is_locked && !is_configured {
        return Ok(None);
    }
    let (plan, _) = planning::plan_lane(session, &project, &lane)?;
    let name = plan.providers.get(name).unwrap_or(name);
    Ok(plan.packages.iter().find(|package| package.key.name == *name).cloned())
}
