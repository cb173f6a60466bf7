//! Turns a resolved graph, the pinned sources and what the machine has into concrete packages. Each package that is
//! built gets a [`BuildSpec`](crate::build_spec::BuildSpec), and that value's digest as its hash.

mod build;
mod compilers;
mod config;
mod difference;
mod environment;
mod external;
mod host;
mod host_files;
mod native;
mod package;
mod planner;
mod prefix_links;
mod refingerprint;
mod request;
mod rules;
mod settings;
mod systems;
#[cfg(test)]
mod tests;
pub mod wheel;

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
};

pub use difference::{InputChange, causes, changes, nearest, summarize_changes};
pub use host::HostInfo;
pub use package::{Dependency, Exports, Package, PackageKind, PlannedBuild, pending_dependencies, runtime_closure};
pub use prefix_links::PrefixLinks;
pub use refingerprint::refingerprint;
pub use rules::{RenderedRecipe, applications, possible_submodules};
pub use systems::build_system;

pub use crate::build_spec::SearchPaths;
use crate::{
    base::error::Result,
    recipe::{Instructions, Language, TemplateContext, condition_holds},
    resolve::Graph,
    source::Pin,
    spec::{BuildSettings, Name, Spec},
    store::{Key, Store},
    toolchain::{Target, Toolchain},
};

pub struct Plan {
    /// Each package comes after its dependencies.
    pub packages: Vec<Arc<Package>>,
    pub roots: Vec<Arc<Package>>,
    pub providers: BTreeMap<Name, Name>,
    /// It is `None` if the machine has no compiler.
    pub toolchain: Option<Toolchain>,
    pub settings: BuildSettings,
    pub target: Target,
}

impl Plan {
    /// `pins` has an entry for each package that is not external. `additions` are the project's `[packages.NAME]`.
    pub fn new(
        graph: &Graph,
        host: HostInfo<'_>,
        pins: &BTreeMap<Name, Pin>,
        additions: &BTreeMap<Name, Vec<Instructions>>,
        store: &Store,
    ) -> Result<Self> {
        let mut planner = planner::PackagePlanner::new(&host, &graph.providers, store);
        let mut by_name: HashMap<&Name, Arc<Package>> = HashMap::new();
        let mut packages = Vec::new();
        for node in &graph.nodes {
            let dependencies = node.dependencies.iter().map(|edge| Dependency {
                package: Arc::clone(&by_name[&edge.name]),
                build_only: edge.build_only,
            });
            let added = additions.get(node.name()).map_or(&[][..], Vec::as_slice);
            let package = Arc::new(planner.plan_package(node, dependencies.collect(), pins.get(node.name()), added)?);
            by_name.insert(node.name(), Arc::clone(&package));
            packages.push(package);
        }
        let roots = graph.roots.iter().map(|name| Arc::clone(&by_name[name])).collect();
        let HostInfo {
            toolchain,
            settings,
            target,
            ..
        } = host;
        Ok(Self {
            packages,
            roots,
            providers: graph.providers.clone(),
            toolchain,
            settings,
            target,
        })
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
        let places = PrefixLinks::for_users(&self.packages);
        let mut exports = Exports::default();
        for package in used.iter().rev() {
            exports.add(&package.exports);
        }
        Ok(Exports {
            env: places.fill_all(&exports.env)?,
            cmake: places.fill_all(&exports.cmake)?,
        })
    }

    /// What the project's own templates see: `deps`, `compilers` and the settings.
    pub fn context(&self) -> TemplateContext {
        let shown = |package: &Package| package.prefix.to_string_lossy().into_owned();
        host::context(self.toolchain.as_ref(), &self.settings, &self.target).with(
            "deps",
            planner::dependency_names(self.packages.iter(), &self.providers, shown),
        )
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
        let mut languages: Vec<Language> = builds
            .flat_map(|build| &build.compilers)
            .map(|compiler| compiler.language)
            .collect();
        languages.sort();
        languages.dedup();
        languages
    }
}
