//! `lock` and `update`, and the report of every command that changes the lock.

use std::{collections::BTreeMap, sync::Arc};

use serde::{Serialize, Serializer};

use super::{
    Session,
    project::{self, Project},
};
use crate::{
    base::error::{Error, ErrorKind, Result},
    locking::{LockChange, LockMode},
    project::{LockRecovery, LockedLane, ProjectDir, ProjectManifest, name_of_repository},
    recipe::Variants,
    resolve::Graph,
    spec::{Name, Version},
};

#[derive(Serialize)]
pub struct LockReport {
    #[serde(rename = "moves")]
    pub changes: Vec<ChangedPackage>,
    lanes: BTreeMap<Name, LockedGraph>,
}

#[derive(Serialize)]
pub struct UpdateReport {
    #[serde(flatten)]
    pub lock: LockReport,
    /// A mirror can be behind upstream, so the text names it when nothing changed.
    #[serde(skip)]
    pub git_mirror: Option<String>,
}

/// The JSON form of a [`LockChange`].
pub struct ChangedPackage(pub LockChange);

impl Serialize for ChangedPackage {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.json().serialize(serializer)
    }
}

/// The graph of a lane. It does not depend on the machine, so an external has no version, and only the variants that
/// other packages require of it.
#[derive(Serialize)]
pub(super) struct LockedGraph {
    packages: Vec<LockedPackage>,
    providers: BTreeMap<Name, Name>,
}

#[derive(Serialize)]
struct LockedPackage {
    name: Name,
    version: Option<Version>,
    variants: Variants,
    #[serde(rename = "depends")]
    dependencies: Vec<Name>,
    /// Whether it is not built. It then comes from the machine, unless it is `prebuilt`.
    external: bool,
    prebuilt: bool,
}

/// Makes `stack.lock` match `stack.toml`, and keeps every version and commit that still fits.
pub fn lock(session: &Session) -> Result<LockReport> {
    let directory = project::find(session)?;
    let _guard = project::guard(session, &directory)?;
    let mut project = read(session, directory, LockRecovery::Conflicts)?;
    project.relock(session, LockMode::Needed)?;
    ProjectDir::replace(project.lock_to_write().as_slice())?;
    LockReport::announced(session, &project)
}

/// Locks the newest versions and commits of `names`, or of all packages if there is no name.
pub fn update(session: &Session, names: &[Name]) -> Result<UpdateReport> {
    let directory = find_for_update(session)?;
    let _guard = project::guard(session, &directory)?;
    let project = update_in_memory(session, directory, names)?;
    let mut changes = project.lock_changes();
    for change in &mut changes {
        change.commits = project.locker(session)?.count_commits(change);
    }
    ProjectDir::replace(project.lock_to_write().as_slice())?;
    Ok(UpdateReport {
        lock: LockReport::new(session, &project, changes)?,
        git_mirror: project.sources.git_mirror().map(|mirror| mirror.to_string()),
    })
}

pub(super) fn find_for_update(session: &Session) -> Result<ProjectDir> {
    if session.flags().locked {
        return Err(Error::new(ErrorKind::Refused, "`--locked` keeps stack.lock from changing").help("leave it out"));
    }
    project::find(session)
}

pub(super) fn update_in_memory(session: &Session, directory: ProjectDir, names: &[Name]) -> Result<Project> {
    // An update of all packages keeps nothing of the old lock, so it also works if that cannot be parsed.
    let recovery = if names.is_empty() {
        LockRecovery::Anything
    } else {
        LockRecovery::Conflicts
    };
    let mut project = read(session, directory, recovery)?;
    project.relock(session, LockMode::Update(names.iter().cloned().collect()))?;
    let repositories: Vec<Name> = project
        .lock
        .repositories
        .keys()
        .map(|(url, _)| name_of_repository(url))
        .collect();
    let known = || {
        project
            .lock
            .lanes
            .values()
            .flat_map(LockedLane::names)
            .chain(&repositories)
    };
    if let Some(name) = names.iter().find(|name| !known().any(|known| known == *name)) {
        return Err(Error::usage(format!("no lane of this project has `{name}`")).suggest(name.as_str(), known()));
    }
    super::outdated::mention_newer(session, &project, names);
    Ok(project)
}

/// Reads `stack.toml` now. Another command may have changed it while this one waited for the guard.
fn read(session: &Session, directory: ProjectDir, recovery: LockRecovery) -> Result<Project> {
    Project::new(
        session,
        Arc::new(ProjectManifest::load(directory, session.environ())?),
        recovery,
    )
}

impl LockReport {
    pub(super) fn new(session: &Session, project: &Project, changes: Vec<LockChange>) -> Result<Self> {
        warn_of_unused_tables(session, project);
        Ok(Self {
            changes: changes.into_iter().map(ChangedPackage).collect(),
            lanes: locked_graphs(session, project)?,
        })
    }

    /// The report of a command for which a changed lock is a side effect. Without `--json`, its changes are events.
    pub(super) fn announced(session: &Session, project: &Project) -> Result<Self> {
        let report = Self::new(session, project, project.lock_changes())?;
        if !session.flags().json {
            if report.changes.is_empty() {
                session.progress.status("Locked", "no change".to_owned());
            }
            for ChangedPackage(change) in &report.changes {
                session.progress.status("Locked", change.to_string());
            }
        }
        Ok(report)
    }
}

/// Warns of each `[sources]`, `[packages]` or `[externals]` entry whose package is in no lane.
fn warn_of_unused_tables(session: &Session, project: &Project) {
    let mentions = project.manifest.lanes.values().flat_map(|lane| &lane.mentions);
    let mentions: BTreeMap<_, _> = mentions.map(|(name, span)| (name, span)).collect();
    for (name, span) in mentions {
        if !project.lock.lanes.values().any(|lane| lane.has_package(name)) {
            session
                .progress
                .warn(Error::usage(format!("no lane needs `{name}`, so this has no effect")).at(span));
        }
    }
}

/// The graph of each locked lane. Each costs a run of the resolver and only JSON shows them, so text gets none.
pub(super) fn locked_graphs(session: &Session, project: &Project) -> Result<BTreeMap<Name, LockedGraph>> {
    let mut graphs = BTreeMap::new();
    if session.flags().json {
        let locker = project.locker(session)?;
        for (name, locked) in &project.lock.lanes {
            let graph = locker.graph(name, project.manifest.lane(name)?, &project.lock)?;
            graphs.insert(name.clone(), LockedGraph::new(graph, locked));
        }
    }
    Ok(graphs)
}

impl LockedGraph {
    fn new(graph: Graph, locked: &LockedLane) -> Self {
        let packages = graph.nodes.iter().map(|node| LockedPackage {
            name: node.name().clone(),
            version: node.version().cloned(),
            variants: node.variants.clone(),
            dependencies: node.dependencies.iter().map(|edge| edge.name.clone()).collect(),
            external: node.version().is_none(),
            prebuilt: locked.prebuilt.contains_key(node.name()),
        });
        Self {
            packages: packages.collect(),
            providers: graph.providers,
        }
    }
}
