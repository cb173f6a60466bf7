//! `mirror`: copies the locked sources and downloads of every lane, for a machine with no network.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use serde::Serialize;

use super::{Session, planning, project::Project};
use crate::{
    base::{
        display::counted,
        error::{ErrorKind, Result},
        files, parallel,
    },
    channel::{CHANNEL_NAME, ChannelMirror, Groups, PackageFile},
    locking::{LockMode, pin_resources},
    plan,
    source::{Submodules, resource_origins},
    spec::Name,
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
        for (repository, pin) in locker.repository_pins(lane, &project.lock)? {
            let source = (repository, pin, Submodules::none());
            if !sources.contains(&source) {
                sources.push(source);
            }
        }
        let graph = locker.graph(name, lane, &project.lock)?;
        let mut pins = locker.pins(&graph, lane, &project.lock, &BTreeMap::new())?;
        let resource_pins = pin_resources(&graph, Some(&project.lock), &project.sources)?;
        for node in &graph.nodes {
            let own = pins.remove(node.name());
            let mut of_node =
                Vec::from_iter(own.map(|pin| (node.name().clone(), pin, plan::possible_submodules(node))));
            for (name, origin) in resource_origins(node)? {
                of_node.push((
                    name,
                    resource_pins[&(node.name().clone(), origin)].clone(),
                    Submodules::default(),
                ));
            }
            for source in of_node {
                if !sources.contains(&source) {
                    sources.push(source);
                }
            }
        }
    }
    let dir = session.environ().absolute(typed_dir);
    files::make_directory(&dir).map_err(files::failed("create", &dir))?;
    parallel::try_map(&sources, |(package, pin, submodules)| {
        project.sources.mirror(package, pin, submodules, &dir)
    })?;
    project.save_lock(session)?;
    let mut copied = counted(sources.len(), "source");
    let downloads = channel_files(session, &project)?;
    if !downloads.is_empty() {
        let channel = &session.downloader()?.provisioner.channel;
        ChannelMirror::new(channel, &dir, &session.progress).add(&downloads, session.store.locks)?;
        copied += &format!(" and {} of {CHANNEL_NAME}", counted(downloads.len(), "file"));
    }
    let hint = format!("`--git-mirror {} --offline` takes them from there", typed_dir.display());
    session.progress.status("Mirrored", format!("{copied}; {hint}"));
    Ok(Mirrored { dir })
}

/// The locked files of every platform, and the files that are downloaded without a lock.
fn channel_files(session: &Session, project: &Project) -> Result<BTreeSet<PackageFile>> {
    let mut files = BTreeSet::new();
    for (name, locked) in &project.lock.lanes {
        let groups = locked.downloads.values().flat_map(Groups::values);
        files.extend(groups.flat_map(|group| &group.files).cloned());
        if !session.settings.may_download() {
            continue;
        }
        match unlocked_files(session, project, name) {
            Ok(unlocked) => files.extend(unlocked),
            Err(error) if error.kind == ErrorKind::Interrupted => return Err(error),
            // A lane may be meant for another machine, which has its externals.
            Err(error) => session
                .progress
                .warn(error.context(format_args!("the mirror has only what is locked for the lane `{name}`"))),
        }
    }
    Ok(files)
}

fn unlocked_files(session: &Session, project: &Project, lane: &Name) -> Result<Vec<PackageFile>> {
    let is_portable = project.manifest.lane(lane)?.toolchain.portable == Some(true);
    let mut downloads = Vec::new();
    if !is_portable {
        let (plan, _) = planning::plan_lane(session, project, lane)?;
        downloads = session.installer(&project.sources)?.downloads_of(&plan)?;
    }
    // No lock has the git that reads the mirror, and a portable lane must install on a machine without one.
    if is_portable || session.machine.tool("git").is_none() {
        match session.downloader()?.for_tool("git", "fetching a source") {
            Err(error) if error.kind == ErrorKind::NoSolution => {}
            git => downloads.append(&mut git?),
        }
    }
    let all = downloads.iter().flat_map(|download| download.with_runtime());
    Ok(all.flat_map(|download| &download.files).cloned().collect())
}
