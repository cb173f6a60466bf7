//! Builds one package on this machine.

use super::Installer;
use crate::{
    base::{error::Result, lock::Lock, phases::Phases},
    build::{Builder, JobPool},
    plan::Package,
    store::Entry,
};

impl Installer {
    /// Builds and publishes a package whose source is fetched and whose dependencies are installed.
    pub(super) fn execute(
        &self,
        package: &Package,
        pool: &JobPool,
        phases: &Phases,
        lock: &Lock,
        priority: u64,
    ) -> Result<Entry> {
        let Self { store, sources, machine, progress, temporary, compiler_caches, .. } = self;
        let builder = Builder {
            store,
            sources,
            machine,
            pool,
            progress,
            phases,
            temporary: temporary.clone(),
            compiler_caches: compiler_caches.clone(),
        };
        builder.build(package, package.build().expect("an external is never missing"), lock, priority)
    }
}
