//! Builds one package into its prefix, and checks the result.

mod budget;
mod checks;
mod compiler_cache;
mod environment;
mod failure;
mod finish;
mod jobs;
mod libraries;
mod meson;
mod output;
mod pip;
mod step;
mod systems;
mod workspace;

use std::{
    collections::BTreeMap,
    path::PathBuf,
    time::{Instant, SystemTime},
};

pub use budget::{ResourceLimits, USUAL_JOB_MEMORY};
pub use jobs::JobPool;
pub use systems::{own_tools, tools_of};

use crate::{
    base::{error::Result, event::Progress, files, lock::Lock, phases::Phases},
    plan::{Build, Package},
    source::{Sources, level_times},
    store::{Entry, Manifest, Store},
    toolchain::Machine,
};

/// What all builds of one run share.
pub struct Builder<'a> {
    pub store: &'a Store,
    pub sources: &'a Sources,
    pub machine: &'a Machine,
    pub pool: &'a JobPool,
    pub progress: &'a Progress,
    pub phases: &'a Phases,
    /// The user's temporary directory.
    pub temporary: PathBuf,
    /// Where the user's compiler cache keeps its files, which a build may write.
    pub compiler_caches: Vec<PathBuf>,
}

impl Builder<'_> {
    /// Builds and publishes a package whose source is fetched and whose dependencies are installed. Of the builds that
    /// wait for a job slot, the one with the highest `priority` goes first.
    pub fn build(&self, package: &Package, build: &Build, lock: &Lock, priority: u64) -> Result<Entry> {
        self.store.begin(&package.key, lock)?;
        let published = self.fill(package, build, lock, priority).and_then(|(entry, manifest)| {
            // First, or publishing would write all of it to disk.
            files::remove(&self.store.build_dir(&package.key))?;
            self.store.publish(&entry, &manifest, lock)?;
            Ok(entry)
        });
        if published.is_err() {
            // The build's own failure is the one to report, and the next attempt clears what stays.
            drop(self.store.remove(&package.key, lock));
        }
        published
    }

    fn fill(&self, package: &Package, build: &Build, lock: &Lock, priority: u64) -> Result<(Entry, Manifest)> {
        let task = package.key.label();
        let slot = self.pool.take(priority)?;
        let started = Instant::now();
        self.phases.announce(self.progress, &task, "unpack");
        let tools: BTreeMap<String, PathBuf> =
            tools_of(build).into_iter().filter_map(|name| Some((name.clone(), self.machine.tool(&name)?))).collect();
        let mut workspace =
            workspace::Workspace::create(self.store.build_dir(&package.key), &self.temporary, build, &tools)?;
        self.sources.unpack(&package.key.name, &build.pin, &build.submodules, &workspace.source)?;

        let mut environment = environment::Environment::new(package, build, &workspace, &tools)?;
        let ccache = compiler_cache::CompilerCache::open(self, package, build, &mut workspace, &mut environment)?;
        pip::prepare(package, build, &workspace, &mut environment)?;
        let mut runner = step::Runner::new(self, package, &workspace, &environment, lock, &slot)?;
        systems::patch_steps(build, &workspace)?.iter().try_for_each(|step| runner.run(step))?;
        if !build.patches.is_empty() {
            level_times(&workspace.source)?;
        }
        let start = workspace.start(build)?;
        systems::own_steps("prepare", &build.prepare, &start).iter().try_for_each(|step| runner.run(step))?;
        let steps = systems::steps(package, build, &workspace, &environment, &start)?;
        self.require(systems::programs_of(&steps))?;
        for step in steps {
            match &ccache {
                Some(ccache) => ccache.run(step, |step| runner.run(step))?,
                None => runner.run(&step)?,
            }
        }

        self.phases.announce(self.progress, &task, "check");
        let prefix = &package.padded_prefix;
        pip::finish(package, build, &workspace, &environment).map_err(|error| runner.pointing_to_log(error))?;
        finish::tidy(prefix, &workspace)?;
        checks::check(package, build, &workspace, &environment).map_err(|error| runner.pointing_to_log(error))?;
        let undeclared_libraries = libraries::undeclared(package, build)?;
        if !undeclared_libraries.is_empty() {
            self.progress.warn(libraries::warning(package, &undeclared_libraries));
        }
        let (manifest, immovable) = Manifest::scan(prefix, &self.store.root)?;
        let recorded = systems::versioned_tools(build).filter_map(|name| Some((name, tools.get(name)?)));
        let entry = Entry {
            key: package.key.clone(),
            variants: package.variants.clone(),
            commit: package.commit().map(str::to_owned),
            inputs: package.inputs.clone(),
            needs: package.needs().filter(|needed| needed.build().is_some()).map(|needed| needed.key.clone()).collect(),
            root: self.store.root.clone(),
            immovable,
            from_working_tree: package.from_working_tree,
            undeclared_libraries,
            tools: recorded
                .map(|(name, path)| crate::store::Input {
                    label: name.to_owned(),
                    value: self.machine.tool_version(path),
                })
                .collect(),
            built_at: SystemTime::now(),
            build_time: started.elapsed(),
        };
        Ok((entry, manifest))
    }

    /// Which programs regenerate `configure` is known only once the source is here.
    fn require(&self, programs: Vec<&str>) -> Result<()> {
        let missing: Vec<&str> = programs.into_iter().filter(|name| self.machine.tool(name).is_none()).collect();
        if missing.is_empty() {
            return Ok(());
        }
        Err(crate::base::error::Error::other(format!(
            "the source has no `configure`, and making one needs {}",
            missing.join(", ")
        ))
        .help(self.machine.install_command(&missing)))
    }
}
