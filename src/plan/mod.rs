//! Turns a resolved graph, the pinned sources and what the machine has into concrete packages. Each package that is
//! built gets a [`BuildSpec`](crate::build_spec::BuildSpec), and that value's digest as its hash.

mod build;
mod compilers;
mod config;
mod difference;
mod download_changes;
mod downloads;
mod environment;
mod external;
mod graph_tools;
mod host;
mod host_files;
mod long_builds;
mod native;
mod package;
mod planner;
mod portable;
mod prebuilt;
mod prefix_links;
mod refingerprint;
mod request;
mod rules;
mod settings;
mod supply;
mod systems;
#[cfg(test)]
mod tests;
mod warnings;
pub mod wheel;
mod wrappers;

use std::{
    cell::LazyCell,
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    sync::Arc,
};

pub use difference::{InputChange, causes, changes, nearest, summarize_changes};
pub use downloads::{DownloadedCompiler, Downloads};
pub use host::HostInfo;
pub use package::{Dependency, Exports, Package, PackageKind, PlannedBuild, pending_dependencies, runtime_closure};
pub use portable::ExternalUse;
pub use prebuilt::prebuilt_path;
pub use prefix_links::PrefixLinks;
pub use refingerprint::refingerprint;
pub use rules::{RenderedRecipe, applications, possible_submodules};
pub use supply::{SupplyRequest, glibc_for};
pub use systems::{all_tools, build_system};

pub use crate::build_spec::SearchPaths;
use crate::{
    base::error::{Error, Result},
    provision::ToolchainOptions,
    recipe::{Language, TemplateContext, condition_holds},
    resolve::Graph,
    source::{Origin, Pin},
    spec::{BuildSettings, Name, Spec},
    store::{Download, Key, Store},
    toolchain::{Target, Toolchain},
};

pub struct Plan {
    /// Each package comes after its dependencies.
    pub packages: Vec<Arc<Package>>,
    pub roots: Vec<Arc<Package>>,
    pub providers: BTreeMap<Name, Name>,
    /// It has the paths that people see. It is `None` if the machine has no compiler and the graph needs none.
    pub toolchain: Option<Toolchain>,
    pub downloads: Downloads,
    pub options: ToolchainOptions,
    pub store: Store,
    pub settings: BuildSettings,
    pub target: Target,
}

/// What the packages of a graph are built from, beside their recipes.
pub struct PlanSources<'a> {
    /// It has an entry for each package that is not external.
    pub pins: &'a BTreeMap<Name, Pin>,
    /// The pins of the resources, by their package and their origin.
    pub resource_pins: &'a BTreeMap<(Name, Origin), Pin>,
    /// The packages whose source is not the recipe's.
    pub forks: &'a BTreeSet<Name>,
    /// The packages whose pin is the checkout of `stack develop`.
    pub developed: &'a BTreeSet<Name>,
}

impl Plan {
    pub fn new(graph: &Graph, host: HostInfo<'_>, sources: &PlanSources<'_>, store: &Store) -> Result<Self> {
        let mut planner = planner::PackagePlanner::new(&host, sources, &graph.providers, store);
        let mut by_name: HashMap<&Name, Arc<Package>> = HashMap::new();
        let mut packages = Vec::new();
        for node in &graph.nodes {
            let dependencies = node.dependencies.iter().map(|edge| Dependency {
                package: Arc::clone(&by_name[&edge.name]),
                build_only: edge.build_only,
            });
            let package = Arc::new(planner.plan_package(node, dependencies.collect())?);
            by_name.insert(node.name(), Arc::clone(&package));
            packages.push(package);
        }
        let roots = graph.roots.iter().map(|name| Arc::clone(&by_name[name])).collect();
        let HostInfo {
            toolchain,
            downloads,
            options,
            settings,
            target,
            ..
        } = host;
        let downloaded = downloads.compiler.as_ref();
        Ok(Self {
            packages,
            roots,
            providers: graph.providers.clone(),
            toolchain: downloaded
                .map(|compiler| compiler.toolchain(store.link(&compiler.download.key)))
                .or(toolchain),
            downloads,
            options,
            store: store.clone(),
            settings,
            target,
        })
    }

    /// The downloads that the roots need at run time: prebuilt packages, and the compiler's runtime.
    pub fn runtime_downloads(&self) -> Vec<&Arc<Download>> {
        if self.downloads.all().next().is_none() {
            return Vec::new();
        }
        let mut downloads = Vec::new();
        for package in self.runtime_packages() {
            downloads.extend(package.prebuilt().map(|prebuilt| &prebuilt.download));
            let of_build = package.build().into_iter().flat_map(|build| &build.spec.downloads);
            downloads.extend(of_build.filter_map(|download| download.runtime.as_ref()));
        }
        downloads
    }

    /// What the user should know about a graph that mixes downloads with other packages.
    pub fn warnings(&self) -> Vec<Error> {
        let mut warnings = prebuilt::clashes(&self.packages);
        let mut externals: Vec<_> = self
            .packages
            .iter()
            .filter(|package| package.of_machine().is_some())
            .collect();
        if !self.options.portable {
            return warnings;
        }
        let mut above: Vec<&str> = Vec::new();
        for package in &self.packages {
            let is_above = |dependency: &Dependency| above.contains(&dependency.package.key.name.as_str());
            if package.build().is_some_and(|build| !build.spec.hides_host())
                || package.dependencies.iter().any(is_above)
            {
                above.push(package.key.name.as_str());
            }
        }
        if !externals.is_empty() && !above.is_empty() {
            let names = |packages: &[&Arc<Package>]| {
                packages
                    .iter()
                    .map(|package| package.key.name.as_str())
                    .collect::<Vec<_>>()
                    .join(", ")
            };
            let message = format!(
                "{} comes from this machine, so what is built on it is not portable: {}",
                names(&externals),
                above.join(", ")
            );
            let mut warning = Error::other(message)
                .note("those hashes have this machine's system in them, and only a machine like it can restore them");
            externals.retain(|package| package.recipe.prebuilt.is_some());
            warning = warning.help(if externals.is_empty() {
                "a package in `prebuilt` is shared with every machine, if its recipe has a `[prebuilt]` table"
                    .to_owned()
            } else {
                format!(
                    "to share them with every machine, move {} from the externals to `prebuilt`",
                    names(&externals)
                )
            });
            warnings.push(warning);
        }
        warnings
    }

    /// Makes the packages that `is_root` picks the roots, and drops those that the new roots do not depend on.
    pub fn narrow(&mut self, is_root: impl Fn(&Key) -> bool) {
        self.roots = self
            .packages
            .iter()
            .filter(|package| is_root(&package.key))
            .cloned()
            .collect();
        let mut kept: HashSet<Key> = self.roots.iter().map(|root| root.key.clone()).collect();
        for package in self.packages.iter().rev() {
            if kept.contains(&package.key) {
                kept.extend(
                    package
                        .dependencies
                        .iter()
                        .map(|dependency| dependency.package.key.clone()),
                );
            }
        }
        self.packages.retain(|package| kept.contains(&package.key));
    }

    /// What the user's project uses: the roots and their run-time dependencies, each before its own dependencies.
    pub fn runtime_packages(&self) -> Vec<&Arc<Package>> {
        runtime_closure(&self.roots)
    }

    /// The exports of what the project uses, with the prefixes that people see.
    pub fn exports(&self) -> Result<Exports> {
        let used = self.runtime_packages();
        let mut exports = Exports::default();
        for package in used.iter().rev() {
            exports.add(&package.exports);
        }
        let places = LazyCell::new(|| PrefixLinks::for_users(self));
        let variables = exports.env.values_mut().chain(exports.cmake.values_mut());
        for text in variables.chain(exports.paths.values_mut().flatten()) {
            *text = places.fill(text)?;
        }
        Ok(exports)
    }

    /// What the project's own templates see: `deps`, `compilers` and the settings.
    pub fn context(&self) -> Result<TemplateContext> {
        let shown = |package: &Package| package.prefix.to_string_lossy().into_owned();
        let mut deps = planner::dependency_names(self.packages.iter(), &self.providers, shown);
        let places = PrefixLinks::for_users(self);
        for text in deps.values_mut().flat_map(BTreeMap::values_mut) {
            *text = places.fill(text)?;
        }
        Ok(host::context(self.toolchain.as_ref(), &self.settings, &self.target).with("deps", deps))
    }

    /// The specs with which the recipe of `package` asks for its direct dependency `dependency`.
    pub fn requirements_on<'a>(&'a self, package: &'a Package, dependency: &'a Name) -> Vec<&'a Spec> {
        let rules = package.recipe.rules.iter();
        let rules = rules.filter(|rule| condition_holds(&rule.condition, package, &self.providers));
        let specs = rules.flat_map(|rule| rule.depends.iter().chain(&rule.build_depends));
        specs
            .filter(|spec| self.providers.get(&spec.name).unwrap_or(&spec.name) == dependency)
            .collect()
    }

    /// The languages that the graph is compiled in.
    pub fn languages(&self) -> Vec<Language> {
        let builds = self.packages.iter().filter_map(|package| package.build());
        let mut languages: Vec<Language> = builds.flat_map(|build| build.languages.iter().copied()).collect();
        languages.sort();
        languages.dedup();
        languages
    }
}
