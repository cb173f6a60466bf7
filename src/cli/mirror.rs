//! `mirror`: every locked source of every lane, for a machine with no network.

use std::{collections::BTreeMap, path::PathBuf};

use clap::Args;

use super::{Session, project::Project};
use crate::{
    base::{error::Result, files, parallel},
    locking::LockMode,
    plan,
};

#[derive(Args)]
pub struct Arguments {
    /// The directory to add to
    dir: PathBuf,
}

pub fn mirror(session: &Session, arguments: &Arguments) -> Result<()> {
    let mut project = Project::load(session)?;
    project.relock(session, LockMode::Needed, None)?;
    let (locker, dir) = (project.locker(session), session.environ.absolute(&arguments.dir));
    let mut wanted = Vec::new();
    for name in project.lock.lanes.keys() {
        let lane = project.manifest.lane(name)?;
        let graph = locker.graph(name, lane, &project.lock)?;
        for (package, pin) in locker.pins(&graph, lane, &project.lock, &BTreeMap::new())? {
            let node = graph.nodes.iter().find(|node| *node.name() == package);
            let source = (node.map(plan::possible_submodules).unwrap_or_default(), package, pin);
            if !wanted.contains(&source) {
                wanted.push(source);
            }
        }
    }
    files::make_directory(&dir).map_err(files::failed("create", &dir))?;
    let sources = &project.sources;
    parallel::try_map(&wanted, |(submodules, package, pin)| sources.mirror(package, pin, submodules, &dir))?;
    project.save_lock(session)?;
    let use_it = format!("`--git-mirror {} --offline` takes them from there", arguments.dir.display());
    session.progress.status("Mirrored", format!("{} sources; {use_it}", wanted.len()));
    match session.options.json {
        true => session.ui.print_json(&serde_json::json!({ "dir": dir })),
        false => Ok(()),
    }
}
