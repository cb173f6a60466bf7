//! The settled options of one command. A flag beats the environment, which beats `stack.toml`, which beats the user's
//! configuration.

use std::{path::PathBuf, sync::Arc};

use super::{
    Options,
    overrides::Overrides,
    remotes::{Opener, Purpose},
};
use crate::{
    base::{
        environ::Environ,
        error::{Error, Result},
        event::Progress,
        lock::Locks,
        sharing,
    },
    install::Installer,
    project::{Config, url_or_path},
    recipe::Catalog,
    source::{self, Sources},
    store::Store,
    toolchain::Machine,
    ui::Ui,
};

pub struct Session {
    pub options: Options,
    pub overrides: Overrides,
    pub environ: Environ,
    pub config: Config,
    pub ui: Arc<Ui>,
    pub progress: Progress,
    pub store: Store,
    pub machine: Arc<Machine>,
}

impl Session {
    pub fn new(options: Options, environ: Environ, ui: Arc<Ui>) -> Result<Self> {
        let config = Config::load(&environ)?;
        let named = options.cache_dir.clone().or_else(|| environ.get("STACK_CACHE_DIR").map(PathBuf::from));
        let cache = (named.map(|path| environ.absolute(path)).or_else(|| config.cache_dir.clone()))
            .or_else(|| environ.xdg_dir("XDG_CACHE_HOME", ".cache"))
            .ok_or_else(|| {
                Error::usage("HOME is not set, so there is no default cache directory")
                    .help("name one with `--cache-dir DIR`")
            })?;
        let locks = if environ.is_on("STACK_NO_LOCKS") || config.no_locks { Locks::Off } else { Locks::On };
        let store = Store::open(&cache, locks)?;
        if sharing::is_shared(&store.cache) {
            sharing::admit_group();
        }
        let machine =
            Arc::new(Machine::new(environ.clone(), &store.cache, &config.toolchains, config.compilers.clone())?);
        let overrides = Overrides::new(&options, &environ)?;
        Ok(Self { options, overrides, environ, config, progress: Arc::clone(&ui) as Progress, ui, store, machine })
    }

    /// `of_project` are the recipe directories that `stack.toml` names, the one that wins first.
    pub fn catalog(&self, of_project: &[PathBuf]) -> Result<Catalog> {
        Catalog::new([&self.named_recipes(), of_project, &self.config.recipes].concat())
    }

    /// The recipe directories of the flags and the environment, the one that wins first.
    pub fn named_recipes(&self) -> Vec<PathBuf> {
        let of_environment =
            self.environ.get("STACK_RECIPES").unwrap_or_default().split(':').filter(|path| !path.is_empty());
        let named = self.options.recipes.iter().cloned().chain(of_environment.map(PathBuf::from));
        named.map(|path| self.environ.absolute(path)).collect()
    }

    /// `of_project` is the git mirror that `stack.toml` names.
    pub fn sources(&self, of_project: Option<&str>) -> Result<Arc<Sources>> {
        self.store.claim_if_writable()?;
        let named = self.options.git_mirror.as_deref().or_else(|| self.environ.get("STACK_GIT_MIRROR"));
        let named = named.map(|mirror| url_or_path(mirror, &self.environ.working_dir, &self.environ));
        let mirror = named.or_else(|| of_project.map(str::to_owned)).or_else(|| self.config.git_mirror.clone());
        let options = source::Options {
            dir: self.store.cache.join("sources"),
            mirror,
            offline: self.options.offline,
            locks: self.store.locks,
        };
        Ok(Arc::new(Sources::new(options, self.environ.clone(), Arc::clone(&self.progress))))
    }

    pub fn installer(&self, sources: &Arc<Sources>) -> Installer {
        let user_cache = self.environ.xdg_dir("XDG_CACHE_HOME", ".cache").map(|own| own.with_file_name("ccache"));
        let named =
            ["CCACHE_DIR", "SCCACHE_DIR"].into_iter().filter_map(|name| self.environ.get(name)).map(PathBuf::from);
        let opener = Opener::new(self);
        Installer {
            store: self.store.clone(),
            sources: Arc::clone(sources),
            machine: Arc::clone(&self.machine),
            progress: Arc::clone(&self.progress),
            jobs: self.options.jobs.map(usize::from).or(self.config.jobs),
            keep_going: self.options.keep_going,
            cache_only: self.options.remotes.cache_only,
            remotes: Arc::new(move || opener.open(Purpose::Restore)),
            temporary: self.environ.absolute(self.environ.get("TMPDIR").unwrap_or("/tmp")),
            compiler_caches: named.chain(user_cache).collect(),
            cluster: None,
        }
    }
}
