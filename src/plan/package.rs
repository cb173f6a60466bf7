//! One concrete package of a plan, with its hash.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{
    prebuilt::{self, PlannedPrebuilt},
    rules::UNKNOWN_VERSION,
};
use crate::{
    base::digest::Digest,
    build_spec::{BuildSpec, CcacheOptions, CheckOrigin},
    recipe::{BuildSystemName, ConcretePackage, Language, Recipe, Variants},
    source::Pin,
    spec::{Name, ToolSpec, Version},
    store::{Input, Key},
    toolchain::{Compiler, External},
};

pub struct Package {
    pub key: Key,
    pub recipe: Arc<Recipe>,
    pub variants: Variants,
    /// The prefix as people see it: the link in the store, or an external's own directory.
    pub prefix: PathBuf,
    /// The prefix as builds see it.
    pub padded_prefix: PathBuf,
    /// The direct dependencies, sorted by name.
    pub dependencies: Vec<Dependency>,
    /// Its own exports and those of its run-time dependencies. They contain placeholders.
    pub exports: Exports,
    /// What dependents see as `deps.NAME.KEY`. The values contain placeholders.
    pub properties: BTreeMap<String, String>,
    /// The package or one of its dependencies is built from a working tree.
    pub from_working_tree: bool,
    /// If it or one of its dependencies is developed, this is the [revision](crate::build_spec::Development) to build.
    pub revision: Option<Digest>,
    pub kind: PackageKind,
}

pub struct Dependency {
    pub package: Arc<Package>,
    pub build_only: bool,
}

/// Whether a package is built, or is used as the machine or the channel has it.
pub enum PackageKind {
    External {
        found: Arc<External>,
        /// The digest of its files.
        files: Digest,
        /// If it has stub libraries, they get the names that the linker looks for in this directory.
        stub_links: Option<PathBuf>,
        /// It is `None` if the installation is the machine's.
        prebuilt: Option<Box<PlannedPrebuilt>>,
    },
    Built(Box<PlannedBuild>),
}

/// The variables that a package sets for its dependents and for the user's project.
#[derive(Clone, Debug, Default)]
pub struct Exports {
    pub env: BTreeMap<String, String>,
    pub cmake: BTreeMap<String, String>,
    /// The directories that go in front of each search variable.
    pub paths: BTreeMap<String, Vec<String>>,
}

/// How a package is built. Only `spec` is hashed.
pub struct PlannedBuild {
    pub spec: Arc<BuildSpec>,
    pub pin: Pin,
    /// The user has chosen its source, or a git ref of it.
    pub is_fork: bool,
    pub resources: Vec<(Name, Pin)>,
    /// The name and the content of each patch.
    pub patches: Vec<(String, Vec<u8>)>,
    pub system: BuildSystemName,
    pub languages: BTreeSet<Language>,
    /// The host's compilers for those languages.
    pub compilers: Vec<Arc<Compiler>>,
    pub host_tools: Vec<ToolSpec>,
    pub check_origins: Vec<CheckOrigin>,
    pub ccache: Option<CcacheOptions>,
    pub memory_per_job: Option<u64>,
    /// The number of CPUs that its Slurm job asks for.
    pub cpus: Option<usize>,
}

impl Package {
    pub fn build(&self) -> Option<&PlannedBuild> {
        match &self.kind {
            PackageKind::Built(build) => Some(build),
            PackageKind::External { .. } => None,
        }
    }

    pub fn external(&self) -> Option<&External> {
        match &self.kind {
            PackageKind::External { found, .. } => Some(found),
            PackageKind::Built(_) => None,
        }
    }

    pub fn prebuilt(&self) -> Option<&PlannedPrebuilt> {
        match &self.kind {
            PackageKind::External { prebuilt, .. } => prebuilt.as_deref(),
            PackageKind::Built(_) => None,
        }
    }

    /// The installation, if it is an external that is not prebuilt.
    pub fn of_machine(&self) -> Option<&External> {
        self.external().filter(|_| self.prebuilt().is_none())
    }

    /// What the hash is the digest of.
    pub fn inputs(&self) -> Vec<Input> {
        match &self.kind {
            PackageKind::Built(build) => build.spec.inputs(),
            PackageKind::External {
                found,
                prebuilt: Some(planned),
                ..
            } => prebuilt::inputs(&self.key.name, found, &planned.download),
            PackageKind::External { found, files, .. } => {
                super::external::inputs(&self.key.name, &self.key.version, found, files)
            }
        }
    }

    pub fn commit(&self) -> Option<&str> {
        match &self.build()?.pin {
            Pin::Commit { commit, .. } => Some(commit.as_str()),
            _ => None,
        }
    }

    /// The key under which the store has its files. A prebuilt package is in the prefix of its download.
    pub fn stored_key(&self) -> &Key {
        self.prebuilt().map_or(&self.key, |prebuilt| &prebuilt.download.key)
    }

    /// The checkout that it is developed in.
    pub fn checkout(&self) -> Option<&Path> {
        self.build()?.spec.source.checkout()
    }

    pub fn is_wheel(&self) -> bool {
        self.build()
            .is_some_and(|build| super::build_system(build.system).installs_wheel())
    }

    /// The direct dependencies that it needs at run time.
    pub fn runtime_dependencies(&self) -> impl DoubleEndedIterator<Item = &Arc<Self>> {
        self.dependencies
            .iter()
            .filter(|dependency| !dependency.build_only)
            .map(|dependency| &dependency.package)
    }

    /// Every package that its build sees. Each comes before its own dependencies.
    pub fn build_closure(&self) -> Vec<&Arc<Self>> {
        runtime_closure(self.dependencies.iter().map(|dependency| &dependency.package))
    }
}

impl ConcretePackage for Package {
    fn recipe(&self) -> &Recipe {
        &self.recipe
    }

    fn version(&self) -> Option<&Version> {
        Some(&self.key.version).filter(|version| version.as_str() != UNKNOWN_VERSION)
    }

    fn variants(&self) -> &Variants {
        &self.variants
    }

    fn dependencies(&self) -> Vec<&dyn ConcretePackage> {
        self.dependencies
            .iter()
            .map(|dependency| &*dependency.package as _)
            .collect()
    }
}

/// The packages that the build of `package` must wait for, among those that `is_pending` picks. A package is left out
/// if another one in the result already waits for it.
pub fn pending_dependencies(package: &Package, is_pending: impl Fn(&Package) -> bool) -> Vec<&Arc<Package>> {
    let (mut covered, mut nearest) = (HashSet::new(), Vec::new());
    for dependency in package.build_closure() {
        if !covered.contains(&dependency.key.hash) {
            if !is_pending(dependency) {
                continue;
            }
            nearest.push(dependency);
        }
        covered.extend(dependency.runtime_dependencies().map(|needed| &needed.key.hash));
    }
    nearest
}

/// `roots` and all their run-time dependencies. Each package comes before its own dependencies.
pub fn runtime_closure<'a>(roots: impl IntoIterator<Item = &'a Arc<Package>>) -> Vec<&'a Arc<Package>> {
    let mut pending: Vec<_> = roots.into_iter().map(|root| (root, false)).collect();
    let (mut seen, mut order) = (HashSet::new(), Vec::new());
    while let Some((package, is_expanded)) = pending.pop() {
        if is_expanded {
            order.push(package);
        } else if seen.insert(&package.key.hash) {
            pending.push((package, true));
            pending.extend(package.runtime_dependencies().map(|needed| (needed, false)));
        }
    }
    order.reverse();
    order
}

impl Exports {
    /// A variable of `other` replaces one of the same name, and its directories go in front.
    pub fn add(&mut self, other: &Self) {
        self.env.extend(other.env.clone());
        self.cmake.extend(other.cmake.clone());
        for (name, directories) in &other.paths {
            self.prepend(name, directories.clone());
        }
    }

    pub(super) fn prepend(&mut self, name: &str, mut directories: Vec<String>) {
        let mut earlier = self.paths.remove(name).unwrap_or_default();
        earlier.retain(|directory| !directories.contains(directory));
        directories.append(&mut earlier);
        self.paths.insert(name.to_owned(), directories);
    }
}
