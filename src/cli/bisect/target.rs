//! The package that is bisected, in the graph that stays the same around it.

use crate::{
    base::{
        error::{Error, ErrorKind, Result},
        shell::shell_word,
        url::redact,
    },
    cli::{
        Session,
        selection::{self, Selection},
    },
    plan::Plan,
    project::{DEFAULT_LANE, Directory},
    resolve::Node,
    source::{End, Freshness, Pin},
    spec::{CommitId, Name, Reference, Request, Version},
};

pub struct Target {
    pub selection: Selection,
    pub name: Name,
    pub url: String,
    /// What every commit counts as.
    version: Version,
    /// The package's source in the graph as it stands.
    pin: Pin,
    /// The branches of its recipe, unless it comes from a fork.
    branches: Vec<Version>,
}

impl Target {
    pub fn new(session: &Session, specs: &[String]) -> Result<Self> {
        if session.options.all_lanes {
            return Err(Error::usage("a bisection tests one lane").help("choose it with `--lane NAME`"));
        }
        let request = Request::from_arguments(specs)?;
        let Some(first) = request.roots.first() else {
            return Err(Error::usage("no package is named").help("give one, such as `stack bisect ucx`"));
        };
        let is_bare = request.specs().count() == 1 && first.constraint.is_empty() && request.settings.is_empty();
        let selection = match is_bare && Directory::find(&session.environ.working_dir).is_some() {
            true => selection::select(session, &[])?,
            false => of_specs(session, specs, &first.name)?,
        };
        selection.check_variables(session)?;
        let pinned_graph = &selection.pinned_graphs[0];
        let name = pinned_graph.graph.providers.get(&first.name).unwrap_or(&first.name).clone();
        let Some(node) = pinned_graph.graph.nodes.iter().find(|node| *node.name() == name) else {
            return Err(Error::usage(format!("this lane of the project has no `{name}`"))
                .suggest(name.as_str(), pinned_graph.graph.nodes.iter().map(Node::name))
                .help("`--lane NAME` chooses another, and a spec such as `NAME@BRANCH` leaves the project aside"));
        };
        let no_commits = |why: &str| {
            Error::usage(format!("{name} {why}, so it has no commits to bisect"))
                .help(format!("name a repository with `--source {name}=URL#BRANCH`"))
        };
        let (Some(version), Some(pin)) = (node.version().cloned(), pinned_graph.pins.get(&name).cloned()) else {
            return Err(no_commits("is an external"));
        };
        let source = node.recipe.source.as_ref();
        let upstream = source.and_then(|source| source.git.as_ref());
        let url = match &pin {
            Pin::Commit { url, .. } => url.clone(),
            Pin::Archive { .. } => upstream.ok_or_else(|| no_commits("comes from an archive"))?.clone(),
            Pin::Tree { .. } => return Err(no_commits("comes from a working tree")),
        };
        let branches = source.filter(|_| upstream == Some(&url)).map(|source| source.branches.clone());
        Ok(Self { selection, name, url, version, pin, branches: branches.unwrap_or_default() })
    }

    pub fn locked(&self) -> Result<End> {
        match &self.pin {
            Pin::Commit { commit, locked: true, .. } => Ok(Reference::Commit(commit.to_string()).into()),
            _ => Err(Error::usage(format!("no commit of {} is locked, so there is no good end", self.name))
                .help("name one with `--good REF`")),
        }
    }

    /// The head of the branch that the package follows. One that is held at a tag or a commit takes its recipe's.
    pub fn head(&self) -> End {
        if let Pin::Commit { reference, .. } = &self.pin
            && self.selection.sources.is_branch(&self.name, &self.url, reference)
        {
            return reference.clone().into();
        }
        let branch = self.branches.iter().find(|branch| **branch == self.version).or(self.branches.first());
        branch.map_or(Reference::Head, |branch| Reference::Branch(branch.to_string())).into()
    }

    pub fn plan_at(&self, session: &Session, commit: &CommitId) -> Result<Plan> {
        let reference = Reference::Commit(commit.to_string());
        let pin = Pin::Commit { url: self.url.clone(), reference, commit: commit.clone(), locked: false };
        self.selection.pinned_graphs[0].plan_with(session, &self.name, pin)
    }

    /// The command that keeps a project at `commit`; outside one, the arguments that do.
    pub fn pinning(&self, program: &str, commit: &CommitId) -> String {
        let Self { name, version, .. } = self;
        let word = |text: String| shell_word(&text);
        let spec = word(format!("{name}@git.{commit}={version}"));
        let source = format!("--source {}", word(format!("{name}={}#{commit}={version}", redact(&self.url))));
        let node = self.selection.pinned_graphs[0].graph.nodes.iter().find(|node| node.name() == name);
        let is_fork = node.and_then(|node| node.recipe.source.as_ref()?.git.as_ref()) != Some(&self.url);
        let Some(lane) = self.selection.lanes.first() else { return if is_fork { source } else { spec } };
        let flag = if lane.as_str() == DEFAULT_LANE { String::new() } else { format!("--lane {lane} ") };
        // A spec's own `@git.REF` would win over a source, and only a spec replaces it.
        let mut asked = self.selection.pinned_graphs[0].request.specs();
        let names_ref = asked.any(|asked| asked.name == *name && asked.constraint.git.is_some());
        let is_root = self.selection.pinned_graphs[0].request.roots.iter().any(|root| root.name == *name);
        match names_ref {
            true => format!("{program} add {flag}{}{spec}", if is_root { "" } else { "^" }),
            false => format!("{program} add {flag}{source}"),
        }
    }
}

/// With no version asked for, commits count as the recipe's first branch, as `@git.REF` does, where the graph allows it.
fn of_specs(session: &Session, specs: &[String], name: &Name) -> Result<Selection> {
    let mut request = Request::from_arguments(specs)?;
    let is_open = request
        .specs()
        .all(|spec| spec.name != *name || spec.constraint.version.is_none() && spec.constraint.git.is_none());
    let recipe = selection::catalog(session)?.find(name)?;
    let branch = recipe.as_ref().and_then(|recipe| recipe.source.as_ref()?.branches.first());
    let is_alone = session.options.lane.is_none() && !session.overrides.sources.contains_key(name);
    if let Some(branch) = branch.filter(|_| is_open && is_alone) {
        request.join(Request::from_arguments(&[format!("{name}@{branch}")])?)?;
        match selection::of_request(session, request, Freshness::Usual) {
            Err(error) if matches!(error.kind, ErrorKind::NoSolution | ErrorKind::Source) => {}
            settled => return settled,
        }
    }
    selection::select(session, specs)
}
