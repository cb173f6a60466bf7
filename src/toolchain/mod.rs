//! Finds and fingerprints what the machine has: compilers, tools, externals and the system itself.

mod choose;
mod compiler;
mod device;
mod discover;
mod downloads;
mod external;
mod family;
mod named_files;
mod path_scan;
mod probe;
mod probe_cache;
mod python;
mod system;
mod target;
mod tools;

use std::path::{Path, PathBuf};

pub use compiler::{Compiler, Invocation, usual_names};
pub use discover::Toolchain;
pub use downloads::TextEdit;
pub use external::External;
pub use family::{DeviceFamily, Families, HostFamily};
pub use named_files::{HostFile, NamedFiles, NativeFlags};
use probe_cache::ProbeCache;
pub use python::{InPython, Python};
pub use system::System;
pub use target::{Target, host_cpu};

use crate::base::{
    environ::{Environ, SYSTEM_PATH, is_program},
    error::Result,
};

pub struct Machine {
    pub families: Families,
    pub environ: Environ,
    /// Compilers, or directories of them, that the user's configuration names.
    configured: Vec<PathBuf>,
    cache: PathBuf,
    probe_cache: ProbeCache,
}

impl Machine {
    pub fn new(
        environ: Environ,
        cache: &Path,
        fingerprints: PathBuf,
        family_directories: &[PathBuf],
        configured: Vec<PathBuf>,
    ) -> Result<Self> {
        let (families, probe_cache) = (Families::load(family_directories)?, ProbeCache::new(fingerprints));
        Ok(Self {
            families,
            environ,
            configured,
            cache: cache.to_owned(),
            probe_cache,
        })
    }

    /// Every program of this name on `PATH`, and then in the system's directories. The cache is left out, because
    /// installing a package must never change a hash.
    fn all_on_path(&self, program: &str) -> impl Iterator<Item = PathBuf> {
        let directories = self.environ.path().into_iter().chain(SYSTEM_PATH.map(PathBuf::from));
        let candidates = directories.map(move |directory| directory.join(program));
        candidates.filter(|path| is_program(path) && !self.is_in_cache(path))
    }

    fn is_in_cache(&self, path: &Path) -> bool {
        real(path).starts_with(&self.cache)
    }
}

/// `path` with links resolved, or as it is if it does not exist.
fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

fn file_name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}
