//! What a downloaded toolchain adds to one build, and whether the host is hidden from that build.

use std::sync::Arc;

use super::{Dependency, HostInfo, Package, runtime_closure};
use crate::{
    base::{error::Result, system_directory::is_system_directory},
    build_spec::{Arg, SystemId},
    spec::ToolSpec,
    store::{Download, PROGRAMS_DIR},
    toolchain::External,
};

/// The downloads that one build uses. Only these are in its hash.
pub(super) struct BuildDownloads {
    pub downloads: Vec<Arc<Download>>,
    pub system: SystemId,
    /// The externals of the machine that the build sees.
    pub externals: ExternalUse,
}

/// How a downloaded compiler must reach out of its sysroot.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum ExternalUse {
    None,
    /// An external has a prefix of its own.
    InOwnPrefix,
    /// An external is in the system's directories.
    InSystem,
}

impl ExternalUse {
    pub fn of<'a>(packages: impl IntoIterator<Item = &'a Arc<Package>>) -> Self {
        let externals = packages.into_iter().filter_map(|package| package.of_machine());
        let kind = |found: &External| {
            if is_system_directory(&found.prefix) {
                Self::InSystem
            } else {
                Self::InOwnPrefix
            }
        };
        externals.map(kind).max().unwrap_or(Self::None)
    }

    /// The system's headers come after the sysroot's, so that the C library stays the sysroot's.
    pub fn preprocessor_flags(self) -> String {
        if self != Self::InSystem {
            return String::new();
        }
        format!(
            "-idirafter /usr/include -idirafter /usr/include/{}-linux-gnu",
            std::env::consts::ARCH
        )
    }

    /// An external was linked with the machine's libraries, which the sysroot has in older versions or not at all. The
    /// loader finds them when the program starts.
    pub fn linker_flags(self) -> String {
        let multiarch = format!("/usr/lib/{}-linux-gnu", std::env::consts::ARCH);
        match self {
            Self::None => String::new(),
            Self::InOwnPrefix => "-Wl,--allow-shlib-undefined".to_owned(),
            // A plain `-L` would come before the sysroot, and the linker would take the machine's C library.
            Self::InSystem => format!("-Wl,--allow-shlib-undefined -Wl,-L{multiarch} -Wl,-L/usr/lib64"),
        }
    }
}

impl BuildDownloads {
    /// `tools` are those of the recipe and of its build system. `uses_compiler` says whether the build may compile.
    pub fn new(
        host: &HostInfo<'_>,
        tools: &[ToolSpec],
        uses_compiler: bool,
        dependencies: &[Dependency],
    ) -> Result<Self> {
        let available = &host.downloads;
        let compiler = available.compiler.iter().filter(|_| uses_compiler);
        let mut downloads: Vec<_> = compiler.map(|compiler| Arc::clone(&compiler.download)).collect();
        let mut externals = ExternalUse::None;
        if available.compiler.is_some() && !host.externals.is_empty() {
            externals = ExternalUse::of(runtime_closure(
                dependencies.iter().map(|dependency| &dependency.package),
            ));
        }
        let mut shell = None;
        if host.options.portable {
            let data = host.machine.families.downloads();
            let used: Vec<_> = tools.iter().filter_map(|tool| data.group_of(&tool.name)).collect();
            let is_always_used = |name| data.groups.get(name).is_some_and(|group| group.always);
            let groups = available
                .tools
                .iter()
                .filter(|(name, _)| used.contains(name) || is_always_used(*name));
            downloads.extend(groups.map(|(_, download)| Arc::clone(download)));
            shell = data.group_of("sh").filter(|_| externals == ExternalUse::None);
        }
        let system = match (shell, &available.compiler) {
            (Some(shell), Some(compiler)) => SystemId::Portable {
                glibc: compiler.download.glibc.clone(),
                shell,
            },
            _ => {
                let system = host.system()?;
                SystemId::Host {
                    os_release: system.release.clone(),
                    libc: system.libc.clone(),
                }
            }
        };
        Ok(Self {
            downloads,
            system,
            externals,
        })
    }

    pub fn hides_host(&self) -> bool {
        matches!(self.system, SystemId::Portable { .. })
    }

    pub fn locked_shell(&self) -> Option<Arg> {
        match &self.system {
            SystemId::Portable { shell, .. } => {
                Some(Arg::Download(shell.clone()).subpath(&format!("{PROGRAMS_DIR}/sh")))
            }
            SystemId::Host { .. } => None,
        }
    }

    /// The directory of each download's programs.
    pub fn program_dirs(&self) -> Vec<Arg> {
        let directory = |download: &Arc<Download>| Arg::Download(download.key.name.clone()).subpath(PROGRAMS_DIR);
        self.downloads.iter().map(directory).collect()
    }
}
