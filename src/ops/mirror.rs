//! `mirror`: copies the locked sources of every lane, for a machine with no network.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use serde::Serialize;

use super::{Session, project::Project};
use crate::{
    base::{error::Result, files, parallel},
    locking::LockMode,
    plan,
};

#[derive(Serialize)]
pub struct Mirrored {
    dir: PathBuf,
}

pub fn mirror(session: &Session, typed_dir: &Path) -> Result<Mirrored> {
    let mut project = Project::load(session)?;
    project.relock(session, LockMode::Needed)?;
    let locker = project.locker(session)?;
    let mut sources = Vec::new();
    for name in project.lock.lanes.keys() {
        let lane = project.manifest.lane(name)?;
        let graph = locker.graph(name, lane, &project.lock)?;
        for (package, pin) in locker.pins(&graph, lane, &project.lock, &BTreeMap::new())? {
            let node = graph.nodes.iter().find(|node| *node.name() == package);
            let submodules = node.map(plan::possible_submodules).unwrap_or_default();
            let source = (package, pin, submodules);
            if !sources.contains(&source) {
                sources.push(source);
            }
        }
    }
    let dir = session.environ().absolute(typed_dir);
    files::make_directory(&dir).map_err(files::failed("create", &dir))?;
    parallel::try_map(&sources, |(package, pin, submodules)| {
        project.sources.mirror(package, pin, submodules, &dir)
    })?;
    project.save_lock(session)?;
    let hint = format!("`--git-mirror {} --offline` takes them from there", typed_dir.display());
    session
        .progress
        .status("Mirrored", format!("{} sources; {hint}", sources.len()));
    Ok(Mirrored { dir })
}
