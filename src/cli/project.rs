//! The project that a command works on: its stack.toml, and the lock that fits it.

use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

use super::Session;
use crate::{
    base::{
        error::{Error, ErrorKind, Result},
        lock,
    },
    locking::{LockChange, LockMode, Locker},
    project::{DEFAULT_LANE, Directory, LockRecovery, Lockfile, ProjectManifest},
    source::Sources,
    spec::Name,
    ui::packages,
};

pub struct Project {
    pub manifest: ProjectManifest,
    pub sources: Arc<Sources>,
    pub lock: Lockfile,
    /// The lock as it was read, and its text if there was a file.
    read: (Lockfile, Option<String>),
}

pub fn find(session: &Session) -> Result<Directory> {
    Directory::find(&session.environ.working_dir).ok_or_else(|| Directory::missing(&session.environ.working_dir))
}

/// The stack.toml at or above the working directory, if there is one.
pub fn around(session: &Session) -> Result<Option<ProjectManifest>> {
    Directory::find(&session.environ.working_dir)
        .map(|directory| ProjectManifest::load(directory, &session.environ))
        .transpose()
}

pub fn hold(session: &Session, directory: &Directory) -> Result<lock::Lock> {
    let waiting =
        |holder: &str| session.progress.status("Waiting", format!("for {holder}, which changes this project"));
    directory.hold(session.store.locks, waiting)
}

/// The lane that the flag or the environment names.
pub fn named_lane(session: &Session) -> Result<Name> {
    let of_environment = || session.environ.get("STACK_LANE").unwrap_or(DEFAULT_LANE).parse();
    session.options.lane.clone().map_or_else(of_environment, Ok)
}

impl Project {
    /// The nearest project, with its lock as it stands.
    pub fn load(session: &Session) -> Result<Self> {
        Self::new(session, ProjectManifest::load(find(session)?, &session.environ)?, LockRecovery::None)
    }

    pub fn new(session: &Session, manifest: ProjectManifest, recovery: LockRecovery) -> Result<Self> {
        let text = Lockfile::text(&manifest.directory.lock())?;
        let recovery = if session.options.locked { LockRecovery::None } else { recovery };
        let lock = text.as_ref().map(|text| Lockfile::parse(text, recovery)).transpose()?.unwrap_or_default();
        let read = (lock.clone(), text.map(|text| text.content.clone()));
        Ok(Self { sources: session.sources(manifest.git_mirror.as_deref())?, manifest, lock, read })
    }

    pub fn locker<'a>(&'a self, session: &'a Session) -> Locker<'a> {
        let recipes = [session.named_recipes(), session.config.recipes.clone()];
        Locker { manifest: &self.manifest, environ: &session.environ, sources: &self.sources, recipes }
    }

    /// The lanes that the command is about.
    pub fn lanes(&self, session: &Session) -> Result<Vec<Name>> {
        let named = if session.options.all_lanes { Vec::new() } else { vec![named_lane(session)?] };
        self.lanes_among(&named)
    }

    /// The `named` lanes, each of which must name a package; or with none, all that do.
    pub fn lanes_among(&self, named: &[Name]) -> Result<Vec<Name>> {
        let filled = self.manifest.lanes.iter().filter(|(_, lane)| !lane.request.roots.is_empty());
        let filled: Vec<Name> = filled.map(|(name, _)| name.clone()).collect();
        let file = self.manifest.directory.manifest();
        if filled.is_empty() {
            return Err(Error::usage(format!("{} names no package", file.display())).help("`stack add SPEC` adds one"));
        }
        for lane in named {
            if self.manifest.lane(lane)?.request.roots.is_empty() {
                let names = filled.iter().map(Name::as_str).collect::<Vec<_>>().join(", ");
                return Err(Error::usage(format!("the lane `{lane}` of {} names no package", file.display()))
                    .help(format!("choose one with `--lane NAME`: {names}")));
            }
        }
        Ok(if named.is_empty() { filled } else { named.to_vec() })
    }

    /// Makes the lock fit stack.toml, in memory. If `needed` names lanes, a fault in another that is locked is a warning.
    pub fn relock(&mut self, session: &Session, lock_mode: LockMode, needed: Option<&[Name]>) -> Result<()> {
        if session.options.locked && self.read.1.is_none() {
            return Err(Error::new(
                ErrorKind::Refused,
                "there is no stack.lock, and `--locked` keeps one from being written",
            )
            .help("run `stack lock`, and commit stack.lock"));
        }
        let excused = |lane: &Name, error: &Error| {
            let excused = needed.is_some_and(|needed| !needed.contains(lane));
            if excused {
                session.progress.warn(error.clone().context(format_args!("the lane `{lane}` stays as it is locked")));
            }
            excused
        };
        let lock_mode = if session.options.locked { LockMode::None } else { lock_mode };
        self.lock = self.locker(session).lock(&self.lock, &lock_mode, excused)?;
        Ok(())
    }

    /// Relocks for a command that uses `lanes`, and says whether it did. Flags that hold for one run leave the lock alone.
    pub fn relock_for_use(&mut self, session: &Session, lanes: &[Name]) -> Result<bool> {
        let relocks = session.options.locked || session.overrides.is_empty();
        relocks.then(|| self.relock(session, LockMode::Needed, Some(lanes))).transpose().map(|_| relocks)
    }

    /// The graph of each locked lane.
    pub fn lanes_json(&self, session: &Session) -> Result<BTreeMap<&Name, serde_json::Value>> {
        let locker = self.locker(session);
        let graph =
            |name| Ok((name, packages::graph_json(&locker.graph(name, self.manifest.lane(name)?, &self.lock)?)));
        self.lock.lanes.keys().map(graph).collect()
    }

    pub fn moves(&self) -> Vec<LockChange> {
        LockChange::between(&self.read.0, &self.lock)
    }

    /// The lock's path and new text, unless the file says the same already.
    pub fn lock_change(&self) -> Option<(PathBuf, String)> {
        let written = self.read.1.as_ref().map(|text| crate::base::text::Text::typed(text.as_str()));
        let is_current =
            written.is_some_and(|text| Lockfile::parse(&text, LockRecovery::None).is_ok_and(|lock| lock == self.lock));
        (!is_current).then(|| (self.manifest.directory.lock(), self.lock.to_string()))
    }

    /// For a command that has not held the project. What another has written meanwhile is newer, and stays.
    pub fn save_lock(&self, session: &Session) -> Result<()> {
        if self.lock == self.read.0 {
            return Ok(());
        }
        let _held = hold(session, &self.manifest.directory)?;
        if Lockfile::text(&self.manifest.directory.lock())?.map(|text| text.content.clone()) == self.read.1 {
            Directory::replace(self.lock_change().as_slice())?;
            self.moves().iter().for_each(|change| session.progress.status("Locked", change.to_string()));
        }
        Ok(())
    }
}
