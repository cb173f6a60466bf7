//! Brings the packages of one or more plans into the store: each is present, restored or built.

mod cluster;
mod dry_run;
mod execute;
mod outcome;
mod prepare;
mod rounds;
mod schedule;
mod supply;
mod warm;

use std::{collections::HashSet, path::PathBuf, sync::Arc};

pub use cluster::{Cluster, Message, Order, Placement};
pub use dry_run::{Action, DryRun, PlannedAction, total_time};
pub use outcome::{Outcome, Status};

use crate::{
    base::{
        error::{Error, Result},
        event::{Event, Progress},
    },
    plan::{Package, Plan},
    remote::Remotes,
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
    pub cache_only: bool,
    /// Opens the remotes. It is called only when something is missing.
    pub remotes: Arc<dyn Fn() -> Result<Remotes> + Send + Sync>,
    /// The user's temporary directory.
    pub temporary: PathBuf,
    /// Directories of compiler caches, which builds may write.
    pub compiler_caches: Vec<PathBuf>,
    /// If set, builds are Slurm jobs.
    pub cluster: Option<Arc<Cluster>>,
}

pub struct Installed {
    /// One for each package of the plans, dependencies first.
    pub outcomes: Vec<Outcome>,
    /// Keeps the prefixes from being removed while it is held.
    pub lease: Option<Lease>,
    /// Why the command must fail although no package did.
    pub refusal: Option<Error>,
}

/// The packages of all `plans`, each hash once, dependencies first.
pub fn merged(plans: &[&Plan]) -> Vec<Arc<Package>> {
    let mut seen = HashSet::new();
    plans.iter().flat_map(|plan| &plan.packages).filter(|package| seen.insert(&package.key.hash)).cloned().collect()
}

impl Installer {
    /// A package that fails is reported and shows in its outcome. An error means that nothing was started.
    pub fn install(&self, plans: &[&Plan]) -> Result<Installed> {
        let mut installed = self.begin(plans);
        let roots: Vec<_> = plans.iter().flat_map(|plan| &plan.roots).map(|root| &root.key.hash).collect();
        if !rounds::wanted(&roots, &installed.outcomes, |_| true).is_empty() {
            installed.refusal = self.bring(&(self.remotes)()?, &roots, &mut installed.outcomes, &|_| {})?;
        }
        Ok(installed.settled())
    }

    /// How the packages stand before anything is done.
    fn begin(&self, plans: &[&Plan]) -> Installed {
        let packages = merged(plans);
        let lease = self.store.lease(packages.iter().map(|package| &package.key));
        let outcomes: Vec<Outcome> = packages.iter().map(|package| Outcome::before(package, &self.store)).collect();
        let present = outcomes.iter().filter(|outcome| outcome.status == Status::Present);
        present.for_each(|outcome| self.store.mark_used(&outcome.package.key));
        packages.iter().for_each(|package| self.link_stubs(package));
        Installed { outcomes, lease, refusal: None }
    }

    fn fetch(&self, Outcome { package, phases, .. }: &Outcome) -> Result<()> {
        let (build, task) = (package.build().expect("an external is never missing"), package.key.label());
        phases.announce(&self.progress, &task, "fetch");
        let fetched = self.sources.fetch(&package.key.name, &build.pin, &build.submodules);
        phases.leave();
        self.progress.report(Event::Gone { task });
        fetched
    }

    fn fail(&self, outcome: &mut Outcome, error: Error) {
        self.progress.report(Event::Failure(error.clone()));
        (outcome.status, outcome.failure) = (Status::Failed, Some(error));
    }
}

impl Installed {
    /// What is still missing was skipped, unless `--cache-only` refused to build it.
    fn settled(mut self) -> Self {
        for outcome in self.outcomes.iter_mut().filter(|outcome| outcome.status == Status::Missing) {
            if self.refusal.is_none() || outcome.miss.is_none() {
                outcome.status = Status::Skipped;
            }
        }
        self
    }
}
