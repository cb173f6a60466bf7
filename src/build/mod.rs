//! Runs a [`BuildRequest`]: builds one package into its prefix, checks the result and publishes it.
//!
//! This module decides nothing about a build. It sees no recipe, and reads the machine only to check the result. So it
//! cannot do anything that the hash does not describe.

mod capacity;
mod ccache;
mod changes;
mod checks;
mod cmake_downloads;
mod command;
mod debug_sources;
mod dirs;
mod discard;
mod expand;
mod failure;
mod fix_up;
mod isolation;
mod jobs;
mod kept;
mod libraries;
mod licenses;
mod line_ends;
mod other_copies;
mod output;
mod references;
mod refused;
mod sandbox_hints;
mod shebang;
mod sources;
mod tool_paths;
mod undeclared;
mod venv;

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
    sync::Arc,
    time::{Instant, SystemTime},
};

pub use capacity::{DEFAULT_JOB_MEMORY, ResourceLimits};
use ccache::Ccache;
use changes::Restart;
use command::CommandRunner;
use dirs::BuildDirs;
use expand::Substitutions;
use isolation::HostAccess;
pub use jobs::Jobserver;
use kept::KeptBuild;
#[cfg(feature = "fuzz")]
pub use line_ends::fit_patch;
pub use refused::RefusedCompilers;

use crate::{
    base::{
        error::{Error, ErrorKind, Result},
        event::Progress,
        files,
        lock::Lock,
        parallel,
        phases::Phases,
    },
    build_spec::{BuildRequest, Development, Phase, PostInstallFix, SOURCE_DIR, Shim, SourceId, StepKind},
    process::PrivateTmp,
    source::{Sources, reset_mtimes, unblock_links},
    store::{self, Download, Entry, Key, Manifest, Store, ToolVersion},
};

/// The file in a build directory that says that [`Builder::prepare_source`] has ended there.
const PREPARED_MARK: &str = "is-prepared";

/// The result of an earlier [`Builder::prepare_source`].
pub fn find_prepared_source(store: &Store, key: &Key) -> Option<PathBuf> {
    let directory = store.build_dir(key);
    // `gc` goes by the time of the directory.
    files::touch(&directory);
    directory
        .join(PREPARED_MARK)
        .exists()
        .then(|| directory.join(SOURCE_DIR))
}

/// What all builds of one run share.
pub struct Builder<'a> {
    pub store: &'a Store,
    pub sources: &'a Sources,
    pub jobserver: &'a Jobserver,
    pub progress: &'a Progress,
    pub phases: &'a Phases,
    /// The user's temporary directory.
    pub temporary: PathBuf,
    /// The directories of the user's own compiler caches, which a build may write to.
    pub compiler_caches: Vec<PathBuf>,
    /// Gets one of the [`StandardTools::missing`], and returns the path of each program that comes with it.
    pub install_tool: &'a dyn Fn(&str) -> Result<BTreeMap<String, PathBuf>>,
}

/// Where this machine has the standard tools of one build. They are not hashed.
#[derive(Default)]
pub struct StandardTools {
    pub paths: BTreeMap<String, PathBuf>,
    /// How each of `paths` is started.
    pub shims: BTreeMap<String, Shim>,
    pub refused: RefusedCompilers,
    /// The downloads that stand in for tools which this machine lacks.
    pub downloads: Vec<Arc<Download>>,
    /// These are recorded in the entry.
    pub versions: Vec<ToolVersion>,
    /// The tools that only some sources need and that are missing here.
    pub missing: BTreeSet<String>,
    pub ccache: Option<PathBuf>,
    /// For a portable build, the files of the host's C library.
    pub c_library: Vec<PathBuf>,
    /// For a portable build, the host's `/bin/sh` and its kin, with the libraries that they load.
    pub script_interpreters: Vec<PathBuf>,
}

/// One build while it runs.
struct RunningBuild<'a> {
    request: &'a BuildRequest,
    tools: &'a StandardTools,
    dirs: BuildDirs,
    substitutions: Substitutions<'a>,
    ccache: Option<Ccache>,
    host_access: HostAccess,
    private_tmp: PrivateTmp,
}

impl Builder<'_> {
    /// Builds and publishes a package whose source is fetched and whose dependencies are installed. Of the builds that
    /// wait for a job slot, the one with the highest `priority` starts first.
    pub fn build(&self, request: &BuildRequest, tools: &StandardTools, lock: &Lock, priority: u64) -> Result<Entry> {
        let published = match &request.development {
            Some(development) => self.build_revision(request, development, tools, lock, priority),
            None => self.build_once(request, tools, lock, priority),
        };
        if published.is_err() {
            // The build's own failure is the one to report. The next attempt clears whatever stays.
            drop(self.store.abort(&request.key, lock));
        }
        published
    }

    fn build_once(&self, request: &BuildRequest, tools: &StandardTools, lock: &Lock, priority: u64) -> Result<Entry> {
        self.store.begin(&request.key, lock)?;
        let (entry, manifest) = self.fill_prefix(request, tools, lock, priority, None)?;
        self.phases.leave();
        // A file of the prefix may be a hard link to one in there, and removing that changes its change time. If the
        // directory cannot be removed, as on NFS while a file in it is open, `gc` removes it later.
        let _ = discard::discard(&self.store.build_dir(&request.key));
        self.store.publish(&entry, &manifest, lock)?;
        Ok(entry)
    }

    fn build_revision(
        &self,
        request: &BuildRequest,
        development: &Development,
        tools: &StandardTools,
        lock: &Lock,
        priority: u64,
    ) -> Result<Entry> {
        self.store.withdraw_revision(&request.key, lock)?;
        let prefix = self.store.prefix(&request.key);
        // The old files are removed while the compiler runs. If they cannot be moved, they are removed at once.
        let old_prefix = discard::set_aside(&prefix, &self.store.build_dir(&request.key)).ok();
        files::create_empty_dir(&prefix)?;
        let mut kept = KeptBuild::open(self.store, request, development);
        let (_, filled) = parallel::join(
            || old_prefix.as_deref().map(files::remove),
            || self.fill_prefix(request, tools, lock, priority, Some(&mut kept)),
        );
        // If the record cannot be written, it still says that the build never ended.
        let (entry, manifest) = filled.inspect_err(|error| drop(kept.fail(error)))?;
        kept.finish(&manifest)?;
        self.store
            .publish_revision(&entry, &manifest, &development.revision, lock)?;
        Ok(entry)
    }

    /// Runs only the steps that change the source, and returns its directory. Its files are then read-only.
    pub fn prepare_source(&self, request: &BuildRequest, tools: &StandardTools, lock: &Lock) -> Result<PathBuf> {
        let (key, slot) = (&request.key, self.jobserver.acquire(0)?);
        files::create_empty_dir(&self.store.prefix(key))?;
        files::create_empty_dir(&self.store.build_dir(key))?;
        let build = self.set_up(request, tools, Restart::Afresh)?;
        let mut runner = CommandRunner::new(self, &build, lock, &slot)?;
        for step in request.spec.steps.iter().filter(|step| step.phase <= Phase::Prepare) {
            self.run_step(&step.action, step.phase, &build, &mut runner, &mut Vec::new())?;
        }
        store::make_read_only(&build.dirs.source)?;
        // The log would otherwise count as that of the package's last build.
        for path in [self.store.prefix(key), self.store.log(key)] {
            files::remove(&path)?;
        }
        files::write_atomically(&build.dirs.build_dir.join(PREPARED_MARK), "")?;
        Ok(build.dirs.source.clone())
    }

    /// With [`Restart::Afresh`], the build directory must have no source yet.
    fn set_up<'r>(
        &'r self,
        request: &'r BuildRequest,
        tools: &'r StandardTools,
        restart: Restart,
    ) -> Result<RunningBuild<'r>> {
        let mut dirs = BuildDirs::create(self.store, &self.temporary, request, tools)?;
        if restart == Restart::Afresh {
            sources::unpack_all(self.sources, request, &dirs)?;
        }
        let substitutions = Substitutions::new(request, &dirs, tools, self.store);
        let host_access = HostAccess::new(request, tools, &dirs, self.store)?;
        let private_tmp = isolation::private_tmp(request, tools, &dirs, self.store, &self.compiler_caches)?;
        let ccache = Ccache::set_up(self.store, request, tools, &mut dirs, &substitutions)?;
        Ok(RunningBuild {
            request,
            tools,
            dirs,
            substitutions,
            ccache,
            host_access,
            private_tmp,
        })
    }

    fn fill_prefix(
        &self,
        request: &BuildRequest,
        tools: &StandardTools,
        lock: &Lock,
        priority: u64,
        mut kept: Option<&mut KeptBuild<'_>>,
    ) -> Result<(Entry, Manifest)> {
        let slot = self.jobserver.acquire(priority)?;
        let started = Instant::now();
        self.announce(request, Phase::Unpack);
        checks::check_dependencies(request, self.store)?;
        let restart = match &mut kept {
            Some(kept) => kept.update(self, request)?,
            None => files::create_empty_dir(&self.store.build_dir(&request.key)).map(|()| Restart::Afresh)?,
        };
        let build = self.set_up(request, tools, restart)?;

        let mut runner = CommandRunner::new(self, &build, lock, &slot)?;
        let mut undeclared_programs = Vec::new();
        let steps = request.spec.steps.iter();
        for step in steps.filter(|step| step.phase >= restart.first_phase()) {
            let mut phase = step.phase;
            if let Some(kept) = &mut kept {
                let Some(this_time) = kept.phase_of(step) else { continue };
                phase = this_time;
                kept.enter(phase)?;
            }
            self.run_step(&step.action, phase, &build, &mut runner, &mut undeclared_programs)?;
        }

        let (prefix, root, candidates) = (
            &build.dirs.prefix,
            &self.store.root,
            references::candidates(request, tools),
        );
        let (scan, undeclared) = parallel::join(
            || Manifest::scan_prefix(prefix, root, &candidates),
            || {
                checks::check_prefix(&build).map_err(|error| runner.point_to_log(error))?;
                checks::check_host_files(request)?;
                self.check_undeclared(&build, undeclared_programs)
                    .map_err(|error| runner.point_to_log(error))
            },
        );
        let (undeclared, scan) = (undeclared?, scan?);
        let entry = Entry {
            key: request.key.clone(),
            variants: request.spec.variants.clone(),
            commit: match &request.spec.source {
                SourceId::Commit(commit) => Some(commit.to_string()),
                SourceId::Archive(_) | SourceId::WorkingTree(_) | SourceId::Checkout(_) => None,
            },
            inputs: request.spec.inputs(),
            downloads: references::needed_downloads(request, tools, &scan.references),
            runtime_dependencies: references::needed_prefixes(request, scan.references),
            downloaded: None,
            root: self.store.root.clone(),
            immovable: scan.immovable,
            from_working_tree: request.from_working_tree,
            undeclared_libraries: undeclared,
            unsigned_from: self.store.unsigned_sources(request.visible_prefixes())?,
            tools: tools.versions.clone(),
            built_at: SystemTime::now(),
            build_time: started.elapsed(),
        };
        Ok((entry, scan.manifest))
    }

    fn run_step(
        &self,
        action: &StepKind,
        phase: Phase,
        build: &RunningBuild<'_>,
        runner: &mut CommandRunner<'_>,
        undeclared_programs: &mut Vec<String>,
    ) -> Result<()> {
        let RunningBuild {
            request,
            dirs,
            substitutions,
            ..
        } = build;
        // A command announces its phase itself, since it may be skipped.
        if !matches!(action, StepKind::Run(_)) {
            self.announce(request, phase);
        }
        match action {
            StepKind::Run(command) => runner.run(command, phase),
            StepKind::WriteFile { path, content } => {
                files::write_atomically(substitutions.text(path)?.as_ref(), substitutions.text(content)?)
            }
            StepKind::CreateDirectory(path) => Ok(fs_err::create_dir_all(substitutions.text(path)?)?),
            StepKind::WriteScript { path, body } => {
                let path = PathBuf::from(substitutions.text(path)?);
                fs_err::create_dir_all(path.parent().unwrap_or(&path))?;
                dirs::write_script(&path, body)
            }
            StepKind::AddGitDirectory { resource, tag } => sources::add_git_directory(
                self.sources,
                request,
                dirs,
                resource.as_ref().map(AsRef::as_ref),
                tag.as_deref(),
            ),
            StepKind::MatchLineEnds(index) => line_ends::match_source(&dirs.patch_files[*index], &dirs.source),
            StepKind::ResetSourceTimes => reset_mtimes(&dirs.source),
            StepKind::RequireSubdir(subdir) if dirs.source.join(subdir).is_dir() => Ok(()),
            StepKind::RequireSubdir(subdir) => Err(Error::new(
                ErrorKind::Build,
                format!("the source has no directory `{subdir}`"),
            )
            .help("correct `subdir` in the recipe")),
            StepKind::CreateVenv => venv::create(request, dirs),
            StepKind::PostInstallFix(PostInstallFix::DetachWheel) => {
                venv::detach_wheel(build).map_err(|error| runner.point_to_log(error))
            }
            StepKind::PostInstallFix(PostInstallFix::RemoveLibtoolArchives) => {
                fix_up::remove_libtool_archives(&dirs.prefix)
            }
            StepKind::PostInstallFix(PostInstallFix::KeepDebugSources) => debug_sources::keep(build),
            StepKind::PostInstallFix(PostInstallFix::KeepLicenses) => licenses::keep(build),
            StepKind::PostInstallFix(PostInstallFix::LinkIntoLib) => fix_up::link_into_lib(&dirs.prefix),
            StepKind::PostInstallFix(PostInstallFix::UnblockLinks) => unblock_links(&dirs.prefix),
            StepKind::PostInstallFix(PostInstallFix::ReplaceToolPaths) => {
                tool_paths::replace(build, undeclared_programs)
            }
            StepKind::PostInstallFix(PostInstallFix::ShortenShebangs(limit)) => {
                shebang::shorten_all(&dirs.prefix, *limit)
            }
        }
    }

    fn announce(&self, request: &BuildRequest, phase: Phase) {
        self.phases.announce(self.progress, &request.key.label(), phase.name());
    }
}
