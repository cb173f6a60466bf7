//! Brings the packages of one or more plans into the store: each is present, or it is built.

mod outcome;
mod prepare;
mod schedule;

use std::{collections::HashSet, path::PathBuf, sync::Arc};

pub use outcome::{Outcome, Status};

use crate::{
    base::{error::Result, event::Progress},
    plan::{Package, Plan},
    source::Sources,
    store::{Lease, Store},
    toolchain::Machine,
};

#[derive(Clone)]
pub struct Installer {
    pub store: Store,
    pub sources: Arc<Sources>,
    pub machine: Arc<Machine>,
    pub progress: Progress,
    pub jobs: Option<usize>,
    pub keep_going: bool,
    /// The user's temporary directory.
    pub temporary: PathBuf,
    /// Folders of compiler caches, which builds may write.
    pub compiler_caches: Vec<PathBuf>,
}

pub struct Installed {
    /// One for each package of the plans, dependencies first.
    pub outcomes: Vec<Outcome>,
    /// Keeps the prefixes from being removed while it is held.
    pub lease: Option<Lease>,
}

/// The packages of all `plans`, each hash once, dependencies first.
pub fn merged(plans: &[&Plan]) -> Vec<Arc<Package>> {
    let mut seen = HashSet::new();
    plans.iter().flat_map(|plan| &plan.packages).filter(|package| seen.insert(&package.key.hash)).cloned().collect()
}

impl Installer {
    /// A package that fails is reported and shows in its outcome. An error means that nothing was started.
    pub fn install(&self, plans: &[&Plan]) -> Result<Installed> {
        let packages = merged(plans);
        let lease = self.store.lease(packages.iter().map(|package| &package.key));
        let mut outcomes: Vec<Outcome> = packages.iter().map(|package| Outcome::before(package, &self.store)).collect();
        let wanted = prepare::wanted(plans, &outcomes);
        outcomes
            .iter()
            .filter(|outcome| outcome.status == Status::Present)
            .for_each(|outcome| self.store.mark_used(&outcome.package.key));
        if !wanted.is_empty() {
            self.check_tools(wanted.iter().map(|index| &*packages[*index]))?;
        }
        packages.iter().for_each(|package| self.link_stubs(package));
        if !wanted.is_empty() {
            schedule::run(self, &mut outcomes, &wanted)?;
        }
        outcomes
            .iter_mut()
            .filter(|outcome| outcome.status == Status::Missing)
            .for_each(|outcome| outcome.status = Status::Skipped);
        Ok(Installed { outcomes, lease })
    }
}
