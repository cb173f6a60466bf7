//! A [`BuildSpec`] together with what is needed to run it and is not hashed.

use std::{path::PathBuf, sync::Arc};

use serde::{Deserialize, Serialize};

use super::{BuildSpec, Development, External, Python};
use crate::{
    base::{digest::Digest, text::Span},
    recipe::PythonPart,
    source::Pin,
    spec::{Name, ToolSpec},
    store::{Download, Key},
};

/// Nothing here may change what the build produces, except `spec` and the revision of `development`. `offline` can only take
/// away a download that a recipe of format 1 has not declared.
#[derive(Serialize, Deserialize)]
pub struct BuildRequest {
    pub key: Key,
    pub spec: Arc<BuildSpec>,
    /// Where the source is.
    pub pin: Pin,
    pub resources: Vec<(Name, Pin)>,
    /// The name and the content of each patch.
    pub patches: Vec<(String, Vec<u8>)>,
    /// Every package that the build sees. Each comes before its own dependencies.
    pub dependencies: Vec<InstalledDependency>,
    /// The tools that are found on the machine that builds. A standard tool that it lacks is downloaded.
    pub host_tools: Vec<ToolSpec>,
    /// There is one for each of the spec's checks.
    pub check_origins: Vec<CheckOrigin>,
    /// `None` means that ccache is not used.
    pub ccache: Option<CcacheOptions>,
    pub memory_per_job: Option<u64>,
    /// The package or one of its dependencies is built from a working tree.
    pub from_working_tree: bool,
    /// It is set if the package or one of its dependencies is developed.
    pub development: Option<Development>,
    /// `--offline` takes the network also from a build that is not strict.
    pub offline: bool,
}

#[derive(Serialize, Deserialize)]
pub struct InstalledDependency {
    pub key: Key,
    pub prefix: PathBuf,
    /// Whether the built package needs it at run time, directly or through another dependency.
    pub at_run_time: bool,
    pub kind: DependencyOrigin,
}

#[derive(Serialize, Deserialize)]
pub enum DependencyOrigin {
    Built {
        is_wheel: bool,
    },
    External {
        installation: Arc<External>,
        /// The digest of its files when the plan was made.
        files: Digest,
        /// The directory in which its stub libraries have the names that the linker looks for.
        stub_links: Option<PathBuf>,
        /// If it is prebuilt, this is the download that contains it.
        download: Option<Arc<Download>>,
    },
}

/// Where an install check comes from, for the error if it fails.
#[derive(Clone, Serialize, Deserialize)]
pub struct CheckOrigin {
    /// The condition under which the recipe has the check, such as `+cuda`. It is empty if there is none.
    pub promised_by: String,
    pub span: Span,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct CcacheOptions {
    pub method: CcacheMethod,
    /// For each compiler that goes through ccache, its variable and its language as CMake names it.
    pub compilers: Vec<(String, String)>,
}

/// How ccache is put in front of the compilers. No method lets a configure step see it, since that could write its name
/// into an installed file.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum CcacheMethod {
    /// `CMAKE_<LANG>_COMPILER_LAUNCHER` is added to the configure command.
    CmakeLauncher,
    /// The compilers are replaced in the makefiles that the configure command wrote.
    EditMakefiles,
    /// `CC` and `CXX` are replaced in the environment.
    Variables,
}

impl BuildRequest {
    pub fn is_offline(&self) -> bool {
        self.offline || self.spec.is_strict
    }

    /// The Python environment whose interpreter is among the dependencies.
    pub fn python(&self) -> Option<&Python> {
        let mut parts = self
            .dependencies
            .iter()
            .filter_map(|dependency| dependency.external()?.python.as_ref());
        parts
            .find(|found| found.part == PythonPart::Interpreter)
            .map(|found| &*found.environment)
    }

    /// Every download that the build sees: its compiler with the runtime, its tools, and the prebuilt packages.
    pub fn downloads(&self) -> impl Iterator<Item = &Arc<Download>> {
        let toolchain = self.spec.downloads.iter().flat_map(Download::with_runtime);
        toolchain.chain(self.dependencies.iter().filter_map(InstalledDependency::download))
    }

    /// The keys of all prefixes in the store that the build sees. A download may be listed more than once.
    pub fn visible_prefixes(&self) -> impl Iterator<Item = &Key> {
        let built = self
            .dependencies
            .iter()
            .filter(|dependency| dependency.external().is_none());
        built
            .map(|dependency| &dependency.key)
            .chain(self.downloads().map(|download| &download.key))
    }

    pub fn runtime_dependencies(&self) -> impl Iterator<Item = &InstalledDependency> {
        self.dependencies.iter().filter(|dependency| dependency.at_run_time)
    }
}

impl InstalledDependency {
    pub fn download(&self) -> Option<&Arc<Download>> {
        match &self.kind {
            DependencyOrigin::External { download, .. } => download.as_ref(),
            DependencyOrigin::Built { .. } => None,
        }
    }

    pub fn external(&self) -> Option<&External> {
        match &self.kind {
            DependencyOrigin::External { installation, .. } => Some(installation),
            DependencyOrigin::Built { .. } => None,
        }
    }
}
