//! Builds one package on this machine.

use super::Installer;
use crate::{
    base::{error::Result, lock::Lock, phases::Phases},
    build::{Builder, JobPool, StandardTools},
    build_spec::{Action, BuildTask},
    plan::Package,
    store::{Entry, Input},
};

/// The tools whose versions are recorded, since they most often explain why two builds differ.
const RECORDED_TOOLS: [&str; 6] = ["autoconf", "automake", "cmake", "make", "meson", "ninja"];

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
        let task = package.build_task().expect("an external is never missing");
        let Self { store, sources, progress, temporary, compiler_caches, .. } = self;
        let builder = Builder {
            store,
            sources,
            pool,
            progress,
            phases,
            temporary: temporary.clone(),
            compiler_caches: compiler_caches.clone(),
        };
        builder.build(&task, &self.standard_tools(&task), lock, priority)
    }

    fn standard_tools(&self, task: &BuildTask) -> StandardTools {
        let machine = &self.machine;
        let mut tools = StandardTools::default();
        for name in &task.standard_tools {
            let Some(path) = machine.tool(name) else { continue };
            if RECORDED_TOOLS.contains(&name.as_str()) {
                tools.versions.push(Input { label: name.clone(), value: machine.tool_version(&path) });
            }
            tools.paths.insert(name.clone(), path);
        }
        for step in &task.spec.steps {
            if let Action::Run(command) = &step.action
                && let Some(name) = command.needs_tool.as_ref().filter(|name| machine.tool(name).is_none())
            {
                tools.missing.insert(name.clone(), machine.install_command(&[name]));
            }
        }
        if task.ccache.is_some() && !machine.environ.is_on("CCACHE_DISABLE") {
            tools.ccache = machine.tool("ccache");
        }
        tools
    }
}
