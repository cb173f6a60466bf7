//! Builds one package on this machine.

use super::{InstallStatus, Installer, tasks::lock_prefix};
use crate::{
    base::{cancel::CancellationToken, error::Result, event::Event, phases::Phases},
    build::{Builder, Jobserver, StandardTools},
    build_spec::{BuildRequest, StepKind},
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
        let Self {
            store,
            sources,
            progress,
            ..
        } = self;
        let result = token.scope(|| {
            let lock = lock_prefix(self, &request.key, token)?;
            if store.has(&request.key) {
                return Ok(InstallStatus::Present);
            }
            self.report_miss(&request.key.label(), miss);
            let (temporary, compiler_caches) = (self.temporary.clone(), self.compiler_caches.clone());
            let builder = Builder {
                store,
                sources,
                jobserver,
                progress,
                phases,
                temporary,
                compiler_caches,
            };
            let entry = builder.build(request, &self.standard_tools(request), &lock, priority)?;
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

    fn standard_tools(&self, request: &BuildRequest) -> StandardTools {
        let machine = &self.machine;
        let mut tools = StandardTools::default();
        for name in &request.standard_tools {
            let Some(path) = machine.tool(name) else { continue };
            if RECORDED_TOOLS.contains(&name.as_str()) {
                tools.versions.push(ToolVersion {
                    name: name.clone(),
                    version: machine.tool_version(&path),
                });
            }
            tools.paths.insert(name.clone(), path);
        }
        for step in &request.spec.steps {
            if let StepKind::Run(command) = &step.action
                && let Some(name) = command.needs_tool.as_ref().filter(|name| machine.tool(name).is_none())
            {
                tools.missing.insert(name.clone(), machine.install_command(&[name]));
            }
        }
        if request.ccache.is_some() && !machine.environ.is_on("CCACHE_DISABLE") {
            tools.ccache = machine.tool("ccache");
        }
        tools
    }
}
