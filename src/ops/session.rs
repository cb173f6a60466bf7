//! What every operation works with: the settings, the store, the machine and the way to reach the user.

use std::sync::Arc;

use super::{
    Flags, ReportFiles, Settings,
    install::InstallRun,
    remotes::{self, Purpose},
};
use crate::{
    base::{
        environ::Environ,
        error::{Error, Result},
        event::{Progress, Reporter},
        sharing,
    },
    install::Installer,
    project::ProjectManifest,
    recipe::Catalog,
    remote::Remotes,
    source::{self, Sources},
    store::Store,
    toolchain::Machine,
};

/// What operations need from the user interface, beyond events.
pub trait Frontend: Reporter {
    /// Asks a yes-or-no question. The answer is no if nobody can be asked.
    fn confirm(&self, question: &str) -> bool;

    /// Reports an install that has ended, with or without failures.
    fn install_ended(&self, run: &InstallRun<'_>, files: &ReportFiles);
}

/// The fields are private to `ops`, so a command can do nothing with a session but pass it to an operation.
pub struct Session {
    pub(super) settings: Arc<Settings>,
    pub(super) frontend: Arc<dyn Frontend>,
    pub(super) progress: Progress,
    pub(super) store: Store,
    pub(super) machine: Arc<Machine>,
}

impl Session {
    pub fn new(settings: Settings, frontend: Arc<dyn Frontend>) -> Result<Self> {
        let store = Store::open(&settings.cache_dir, settings.locks)?;
        if sharing::is_shared(&store.cache) {
            sharing::share_with_group();
        }
        let config = &settings.config;
        let machine = Machine::new(
            settings.environ.clone(),
            &store.cache,
            store.layout.fingerprints(),
            &config.toolchains,
            config.compilers.clone(),
        )?;
        tracing::debug!("the cache is {}", store.cache.display());
        Ok(Self {
            settings: Arc::new(settings),
            progress: Arc::clone(&frontend) as Progress,
            frontend,
            store,
            machine: Arc::new(machine),
        })
    }

    pub(super) fn flags(&self) -> &Flags {
        &self.settings.flags
    }

    pub(super) fn environ(&self) -> &Environ {
        &self.settings.environ
    }

    /// For commands that cannot work on several lanes. `message` says why.
    pub(super) fn refuse_all_lanes(&self, message: &str) -> Result<()> {
        if self.flags().all_lanes {
            return Err(Error::usage(message).help("choose it with `--lane NAME`"));
        }
        Ok(())
    }

    /// The available recipes, including those of the project's lane.
    pub(super) fn catalog(&self) -> Result<Catalog> {
        Catalog::new(self.settings.recipe_dirs(self.settings.lane()?))
    }

    /// The sources, with the git mirror of the project around the working directory.
    pub(super) fn sources(&self) -> Result<Arc<Sources>> {
        self.sources_for(self.settings.manifest()?.map(Arc::as_ref))
    }

    /// The sources, with the git mirror of `manifest`.
    pub(super) fn sources_for(&self, manifest: Option<&ProjectManifest>) -> Result<Arc<Sources>> {
        self.store.mark_as_cache()?;
        let options = source::SourceOptions {
            dir: self.store.layout.sources(),
            mirror: self.settings.git_mirror(manifest),
            offline: self.flags().offline,
            locks: self.store.locks,
        };
        Ok(Arc::new(Sources::new(
            options,
            self.environ().clone(),
            Arc::clone(&self.progress),
        )))
    }

    pub(super) fn remotes(&self, purpose: Purpose) -> Result<Remotes> {
        remotes::open(&self.settings, &self.store, &self.frontend, purpose)
    }

    pub(super) fn installer(&self, sources: &Arc<Sources>) -> Installer {
        // The installer opens the remotes only when a package is missing, so it needs its own copies.
        let (settings, store, frontend) = (
            Arc::clone(&self.settings),
            self.store.clone(),
            Arc::clone(&self.frontend),
        );
        Installer {
            store: self.store.clone(),
            sources: Arc::clone(sources),
            machine: Arc::clone(&self.machine),
            progress: Arc::clone(&self.progress),
            jobs: self.settings.jobs,
            keep_going: self.flags().keep_going,
            cache_only: self.flags().cache_only,
            remotes: Arc::new(move || remotes::open(&settings, &store, &frontend, Purpose::Restore)),
            temporary: self.environ().absolute(self.environ().get("TMPDIR").unwrap_or("/tmp")),
            compiler_caches: self.settings.compiler_caches(),
            cluster: None,
        }
    }
}
