//! One package as it is settled: nothing about it is left to decide but where it is built.

use std::{
    collections::{BTreeMap, HashSet},
    path::PathBuf,
    sync::Arc,
};

use crate::{
    base::{error::Result, pattern, text::Span},
    recipe::{BuildSystem, Recipe, Variants},
    source::{Pin, Submodules},
    store::{Input, Key},
    toolchain::{Compiler, External, HostFamily},
};

pub struct Package {
    pub key: Key,
    pub recipe: Arc<Recipe>,
    pub variants: Variants,
    /// As people see it: the link in the store, or an external's own.
    pub prefix: PathBuf,
    /// As builds see it.
    pub padded_prefix: PathBuf,
    /// Direct dependencies, by name.
    pub depends: Vec<Dependency>,
    /// Its own and those of all that it needs at run time, with placeholders.
    pub exports: Exports,
    /// What the hash is made of.
    pub inputs: Vec<Input>,
    /// It, or something below it, is built from a working tree.
    pub from_working_tree: bool,
    pub form: Form,
}

pub struct Dependency {
    pub package: Arc<Package>,
    pub build_only: bool,
}

pub enum Form {
    External {
        found: Box<External>,
        /// Where its stub libraries get the names that the linker looks for, if it has any.
        stub_links: Option<PathBuf>,
    },
    Built(Box<Build>),
}

#[derive(Clone, Debug, Default)]
pub struct Exports {
    pub env: BTreeMap<String, String>,
    pub cmake: BTreeMap<String, String>,
}

/// How a package is built. Its strings hold placeholders.
pub struct Build {
    pub pin: Pin,
    pub submodules: Submodules,
    /// Each patch's name and content.
    pub patches: Vec<(String, Vec<u8>)>,
    pub system: BuildSystem,
    pub tools: Vec<String>,
    pub family: Option<Arc<HostFamily>>,
    pub compilers: Vec<Arc<Compiler>>,
    /// The user's flags for its languages, by the setting's name.
    pub flags: BTreeMap<&'static str, String>,
    pub target_flags: String,
    pub build_type: String,
    pub cxxstd: Option<String>,
    /// What its dependencies and their device compilers hand to it.
    pub inherited: Exports,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub prepare: Vec<Vec<String>>,
    pub steps: Vec<Vec<String>>,
    pub subdir: Option<String>,
    pub checks: Vec<InstallCheck>,
    pub memory_per_job: Option<u64>,
    pub cpus: Option<usize>,
    pub ccache: Option<bool>,
    pub may_name_build_dir: Vec<String>,
}

/// An entry of `installs`.
#[derive(Clone)]
pub struct InstallCheck {
    pub glob: String,
    pub contains: Option<String>,
    /// The condition that promises it, such as `+cuda`; empty if it is always promised.
    pub promised_by: String,
    pub span: Span,
}

impl Package {
    pub fn build(&self) -> Option<&Build> {
        match &self.form {
            Form::Built(build) => Some(build),
            Form::External { .. } => None,
        }
    }

    pub fn external(&self) -> Option<&External> {
        match &self.form {
            Form::External { found, .. } => Some(found),
            Form::Built(_) => None,
        }
    }

    pub fn commit(&self) -> Option<&str> {
        match &self.build()?.pin {
            Pin::Commit { commit, .. } => Some(commit.as_str()),
            _ => None,
        }
    }

    /// The direct dependencies that it needs at run time.
    pub fn needs(&self) -> impl DoubleEndedIterator<Item = &Arc<Self>> {
        self.depends.iter().filter(|dependency| !dependency.build_only).map(|dependency| &dependency.package)
    }

    /// All that its build sees, dependents first.
    pub fn below(&self) -> Vec<&Arc<Self>> {
        closure(self.depends.iter().map(|dependency| &dependency.package))
    }
}

/// Of the packages that the build of `package` sees, those that `is_awaited` picks, without any that is below another.
pub fn awaited(package: &Package, is_awaited: impl Fn(&Package) -> bool) -> Vec<&Arc<Package>> {
    let (mut covered, mut nearest) = (HashSet::new(), Vec::new());
    for below in package.below() {
        let is_covered = covered.contains(&below.key.hash);
        if is_covered || is_awaited(below) {
            covered.extend(below.needs().map(|needed| &needed.key.hash));
            nearest.extend((!is_covered).then_some(below));
        }
    }
    nearest
}

/// `tops` and all that they need at run time, each before what it needs.
pub fn closure<'a>(tops: impl IntoIterator<Item = &'a Arc<Package>>) -> Vec<&'a Arc<Package>> {
    let mut pending: Vec<_> = tops.into_iter().map(|top| (top, false)).collect();
    let (mut seen, mut order) = (HashSet::new(), Vec::new());
    while let Some((package, expanded)) = pending.pop() {
        if expanded {
            order.push(package);
        } else if seen.insert(&package.key.hash) {
            pending.push((package, true));
            pending.extend(package.needs().map(|needed| (needed, false)));
        }
    }
    order.reverse();
    order
}

impl Exports {
    /// `other` wins in a clash.
    pub fn add(&mut self, other: &Self) {
        self.env.extend(other.env.clone());
        self.cmake.extend(other.cmake.clone());
    }
}

impl InstallCheck {
    /// The files under `prefix` that show it; none if it does not hold.
    pub fn witnesses(&self, prefix: &std::path::Path) -> Result<Vec<PathBuf>> {
        let mut files = pattern::find(prefix, &self.glob).map_err(|error| error.at(&self.span))?;
        if let Some(text) = &self.contains {
            files.retain(|file| {
                std::fs::read(file).is_ok_and(|bytes| memchr::memmem::find(&bytes, text.as_bytes()).is_some())
            });
        }
        Ok(files)
    }
}

impl std::fmt::Display for InstallCheck {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.glob)?;
        self.contains.iter().try_for_each(|text| write!(f, " with the text `{}`", text.trim()))
    }
}
