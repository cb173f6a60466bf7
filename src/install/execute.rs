//! Builds one package on this machine, or only prepares its source.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{
    InstallStatus, Installer,
    programs::has_locked_tools,
    tasks::{FetchTask, lock_prefix},
};
use crate::{
    base::{cancel::CancellationToken, digest::Digest, error::Result, event::Event, phases::Phases},
    build::{self, Builder, Jobserver, StandardTools},
    build_spec::{BuildRequest, SCRIPT_INTERPRETERS, StepKind},
    plan::Package,
    store::ToolVersion,
};

/// The tools whose versions are recorded, since they most often explain why two builds differ.
const RECORDED_TOOLS: [&str; 6] = ["autoconf", "automake", "cmake", "make", "meson", "ninja"];

impl Installer {
    /// Builds and publishes a package whose source is fetched and whose dependencies are installed. `miss` says why no
    /// cache has it. The result is [`InstallStatus::Present`] if another process installed the package first.
    pub(super) fn build_unless_present(
        &self,
        request: &BuildRequest,
        jobserver: &Jobserver,
        phases: &Phases,
        miss: Option<&str>,
        priority: u64,
        token: &CancellationToken,
    ) -> Result<InstallStatus> {
        let Self { store, progress, .. } = self;
        let result = token.scope(|| {
            let lock = lock_prefix(store, progress, &request.key, token)?;
            let revision = request.development.as_ref().map(|development| &development.revision);
            if store.has_revision(&request.key, revision) {
                return Ok(InstallStatus::Present);
            }
            self.report_miss(&request.key.label(), miss);
            let tools = self.standard_tools(request)?;
            let entry = self.with_builder(request, jobserver, phases, |builder| {
                builder.build(request, &tools, &lock, priority)
            })?;
            progress.report(Event::Done {
                task: request.key.label(),
                verb: "Built",
                took: entry.build_time,
            });
            Ok(InstallStatus::Built)
        });
        phases.leave();
        if result.is_err() {
            progress.report(Event::Cleared {
                task: request.key.label(),
            });
        }
        result
    }

    /// Returns a directory with the package's source as its build saw it, after the patches and `prepare`. The package must
    /// be installed.
    pub fn prepared_source(&self, package: &Arc<Package>) -> Result<PathBuf> {
        let mut request = package.build_request(self.offline).expect("only a build has a source");
        // With a key of its own, a `prepare` that writes into the prefix cannot change the installed one.
        request.key.hash = Digest::of(format!("the source of {}", package.key.hash));
        (request.development, request.ccache) = (None, None);
        let (token, phases) = (CancellationToken::current(), Phases::default());
        let lock = lock_prefix(&self.store, &self.progress, &request.key, &token)?;
        if let Some(directory) = build::find_prepared_source(&self.store, &request.key) {
            return Ok(directory);
        }
        let fetch = FetchTask {
            package: Arc::clone(package),
            phases: phases.clone(),
        };
        fetch.run(self, &token)?;
        self.downloader
            .install(&self.downloads_for_builds(std::slice::from_ref(package))?)?;
        let (tools, jobserver) = (self.standard_tools(&request)?, Jobserver::new(self.jobs)?);
        let prepared = self.with_builder(&request, &jobserver, &phases, |builder| {
            builder.prepare_source(&request, &tools, &lock)
        });
        self.progress.report(Event::Cleared {
            task: request.key.label(),
        });
        prepared
    }

    fn with_builder<T>(
        &self,
        request: &BuildRequest,
        jobserver: &Jobserver,
        phases: &Phases,
        work: impl FnOnce(&Builder<'_>) -> T,
    ) -> T {
        work(&Builder {
            store: &self.store,
            sources: &self.sources,
            jobserver,
            progress: &self.progress,
            phases,
            temporary: self.temporary.clone(),
            compiler_caches: self.compiler_caches.clone(),
            install_tool: &|name| self.downloader.install_tool(name, request.key.name.as_str()),
        })
    }

    fn standard_tools(&self, request: &BuildRequest) -> Result<StandardTools> {
        let machine = &self.machine;
        let mut tools = StandardTools::default();
        if request.spec.hides_host() {
            tools.c_library = machine.c_library();
            for program in SCRIPT_INTERPRETERS.map(Path::new) {
                tools.script_interpreters.push(program.to_owned());
                tools.script_interpreters.extend(machine.loaded_libraries(program));
            }
        }
        let standard = request
            .host_tools
            .iter()
            .filter(|tool| machine.is_standard_tool(&tool.name));
        let names: Vec<&String> = standard.map(|tool| &tool.name).collect();
        tools.paths.extend(
            names
                .iter()
                .filter_map(|name| Some(((*name).clone(), machine.tool(name)?))),
        );
        tools.paths.append(&mut self.companion_tools(request));
        let downloads = self.missing_tools([(&*request.spec, &*request.host_tools)])?;
        self.downloader.install(&downloads)?;
        for download in &downloads {
            tools.paths.append(&mut self.downloader.programs_of(download)?);
        }
        tools.downloads = downloads;
        tools.shims = self.tool_shims(&tools.paths);
        tools.refused = self.refused_compilers(request);
        for (name, path) in tools
            .paths
            .iter()
            .filter(|(name, _)| RECORDED_TOOLS.contains(&name.as_str()) && names.contains(name))
        {
            tools.versions.push(ToolVersion {
                name: name.clone(),
                version: machine.tool_version(path),
            });
        }
        for step in request.spec.steps.iter().filter(|_| !has_locked_tools(request)) {
            if let StepKind::Run(command) = &step.action
                && let Some(name) = &command.needs_tool
                && !tools.paths.contains_key(name)
                && !request.spec.programs.contains_key(name)
                && machine.tool(name).is_none()
            {
                tools.missing.insert(name.clone());
            }
        }
        if request.ccache.is_some() && !machine.environ.is_on("CCACHE_DISABLE") {
            tools.ccache = machine.tool("ccache");
        }
        Ok(tools)
    }
}
