//! The project that a command works on: its `stack.toml`, and the lock that matches it.

use std::{path::PathBuf, sync::Arc};

use super::Session;
use crate::{
    base::{
        error::{Error, ErrorKind, Result},
        lock::Lock,
        text::Text,
    },
    channel::Platform,
    handoff::ProjectInputs,
    locking::{LockChange, LockMode, Locker},
    plan,
    project::{Checkouts, LockRecovery, LockedLane, Lockfile, ProjectDir, ProjectManifest},
    recipe::ParsedRecipes,
    source::Sources,
    spec::Name,
};

pub struct Project {
    pub manifest: Arc<ProjectManifest>,
    pub sources: Arc<Sources>,
    pub lock: Lockfile,
    /// What `stack develop` has chosen for this copy of the project.
    pub checkouts: Checkouts,
    /// The files above as they were when the command started, so that a pull during a long install is noticed.
    pub inputs: ProjectInputs,
    /// The lock as it was read.
    old_lock: Lockfile,
    /// The text of `stack.lock` as it was read. It is `None` if there was no file.
    old_text: Option<String>,
    parsed_recipes: ParsedRecipes,
}

/// The directory of the nearest project. It is an error if there is none.
pub fn find(session: &Session) -> Result<ProjectDir> {
    let start = &session.environ().working_dir;
    ProjectDir::find(start).ok_or_else(|| ProjectDir::missing(start))
}

/// Takes the file lock that stops other commands from changing `stack.toml` and `stack.lock`.
pub fn guard(session: &Session, directory: &ProjectDir) -> Result<Lock> {
    directory.lock_for_editing(session.store.locks, |holder| {
        session
            .progress
            .status("Waiting", format!("for {holder}, which changes this project"));
    })
}

impl Project {
    /// Reads the nearest project and its lock.
    pub fn load(session: &Session) -> Result<Self> {
        let manifest = session
            .settings
            .manifest()?
            .ok_or_else(|| ProjectDir::missing(&session.environ().working_dir))?;
        Self::new(session, Arc::clone(manifest), LockRecovery::None)
    }

    pub fn new(session: &Session, manifest: Arc<ProjectManifest>, recovery: LockRecovery) -> Result<Self> {
        let inputs = ProjectInputs::read(&manifest.directory);
        let text = Lockfile::text(&manifest.directory.lock())?;
        let recovery = if session.flags().locked {
            LockRecovery::None
        } else {
            recovery
        };
        let lock = match &text {
            Some(text) => Lockfile::parse(text, recovery)?,
            None => Lockfile::default(),
        };
        Ok(Self {
            inputs,
            checkouts: manifest.directory.read_checkouts()?,
            sources: session.sources_for(Some(&manifest))?,
            manifest,
            parsed_recipes: ParsedRecipes::default(),
            old_lock: lock.clone(),
            old_text: text.map(|text| text.content.clone()),
            lock,
        })
    }

    pub fn locker<'a>(&'a self, session: &'a Session) -> Result<Locker<'a>> {
        Ok(Locker {
            provisioner: &session.downloader()?.provisioner,
            families: &session.machine.families,
            parsed_recipes: &self.parsed_recipes,
            system_tools: plan::all_tools,
            manifest: &self.manifest,
            environ: session.environ(),
            sources: &self.sources,
            recipes: session.settings.recipe_dirs_around_lane(),
        })
    }

    /// The lanes that `--lane`, `--all-lanes` or the environment select.
    pub fn selected_lanes(&self, session: &Session) -> Result<Vec<Name>> {
        if session.flags().all_lanes {
            return self.lanes_or_all(&[]);
        }
        self.lanes_or_all(&[session.settings.lane_name()?])
    }

    /// Checks that each `named` lane has a package. If `named` is empty, it returns all lanes that have one.
    pub fn lanes_or_all(&self, named: &[Name]) -> Result<Vec<Name>> {
        let usable = self
            .manifest
            .lanes
            .iter()
            .filter(|(_, lane)| !lane.request.roots.is_empty());
        let usable: Vec<Name> = usable.map(|(name, _)| name.clone()).collect();
        let file = self.manifest.directory.manifest();
        if usable.is_empty() {
            return Err(Error::usage(format!("{} names no package", file.display())).help("`stack add SPEC` adds one"));
        }
        for lane in named {
            if self.manifest.lane(lane)?.request.roots.is_empty() {
                let names = usable.iter().map(Name::as_str).collect::<Vec<_>>().join(", ");
                return Err(
                    Error::usage(format!("the lane `{lane}` of {} names no package", file.display()))
                        .help(format!("choose one with `--lane NAME`: {names}")),
                );
            }
        }
        Ok(if named.is_empty() { usable } else { named.to_vec() })
    }

    /// Updates the lock in memory to match `stack.toml`. Every lane must resolve.
    pub fn relock(&mut self, session: &Session, mode: LockMode) -> Result<()> {
        self.relock_with(session, mode, |_, _| false)
    }

    /// Updates the lock in memory for a command that uses only `lanes`. If another lane that is already locked does not
    /// resolve, that is a warning.
    ///
    /// It returns whether the lock was checked. `--source` and `--external` apply to one run, so they skip this.
    pub fn relock_for_use(&mut self, session: &Session, lanes: &[Name]) -> Result<bool> {
        if !session.flags().locked && !session.settings.overrides.is_empty() {
            return Ok(false);
        }
        self.relock_with(session, LockMode::Needed, |lane, error| {
            if lanes.contains(lane) {
                return false;
            }
            session.progress.warn(
                error
                    .clone()
                    .context(format_args!("the lane `{lane}` stays as it is locked")),
            );
            true
        })?;
        Ok(true)
    }

    fn relock_with(
        &mut self,
        session: &Session,
        mode: LockMode,
        may_keep_lane: impl Fn(&Name, &Error) -> bool,
    ) -> Result<()> {
        let locked = session.flags().locked;
        if locked && self.old_text.is_none() {
            let message = "there is no stack.lock, and `--locked` keeps one from being written";
            return Err(Error::new(ErrorKind::Refused, message).help("run `stack lock`, and commit stack.lock"));
        }
        let mode = if locked { LockMode::None } else { mode };
        let lock = self.locker(session)?.lock(&self.lock, &mode, may_keep_lane)?;
        report_missing_platforms(session, &self.lock, &lock);
        self.lock = lock;
        Ok(())
    }

    pub fn has_new_lock(&self) -> bool {
        self.lock != self.old_lock
    }

    /// How the lock in memory differs from the one that was read.
    pub fn lock_changes(&self) -> Vec<LockChange> {
        LockChange::between(&self.old_lock, &self.lock)
    }

    /// The path and the new text of `stack.lock`. It is `None` if the file is up to date.
    pub fn lock_to_write(&self) -> Option<(PathBuf, String)> {
        // `old_lock` may have been recovered from a file with merge conflicts, so the text is parsed again strictly.
        if let Some(text) = &self.old_text
            && Lockfile::parse(&Text::typed(text.as_str()), LockRecovery::None).is_ok_and(|lock| lock == self.lock)
        {
            return None;
        }
        Some((self.manifest.directory.lock(), self.lock.to_string()))
    }

    /// Whether `stack.lock` is now the new lock of this command, and not one that a pull has brought meanwhile.
    pub fn has_saved_new_lock(&self) -> bool {
        self.has_new_lock()
            && std::fs::read_to_string(self.manifest.directory.lock()).is_ok_and(|text| text == self.lock.to_string())
    }

    /// Writes the lock for a command that did not take the [`guard`] at its start. If another command has written the
    /// file since, that file is newer and stays.
    pub fn save_lock(&self, session: &Session) -> Result<()> {
        if !self.has_new_lock() {
            return Ok(());
        }
        let _guard = guard(session, &self.manifest.directory)?;
        if Lockfile::text(&self.manifest.directory.lock())?.map(|text| text.content.clone()) == self.old_text {
            ProjectDir::replace(self.lock_to_write().as_slice())?;
            for change in self.lock_changes() {
                session.progress.status("Locked", change.to_string());
            }
        }
        Ok(())
    }
}

/// Says for which platforms the channel had no solution, if downloads were locked just now.
fn report_missing_platforms(session: &Session, old: &Lockfile, new: &Lockfile) {
    for platform in Platform::ALL {
        let is_newly_without = |(name, lane): (&Name, &LockedLane)| {
            let has_changed = old.lanes.get(name).is_none_or(|old| old.downloads != lane.downloads);
            has_changed && !lane.downloads.is_empty() && !lane.downloads.contains_key(&platform)
        };
        if new.lanes.iter().any(is_newly_without) {
            session.progress.status(
                "Skipped",
                format!("{platform}, for which the channel does not have all the downloads"),
            );
        }
    }
}
