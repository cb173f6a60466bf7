//! `graph`: the planned packages, who requires each one, and how long each took to build.

use std::{collections::HashMap, sync::Arc, time::Duration};

use serde::Serialize;

use super::{
    Session,
    packages::{PackageInfo, ToolchainItem},
    preview::as_seconds,
    remotes::Purpose,
    selection::Selection,
};
use crate::{
    base::error::Result,
    install::{DryRunEntry, InstallAction},
    plan::Package,
    spec::Name,
    store::Key,
};

/// Packages refer to each other by their index in `nodes`.
#[derive(Serialize)]
pub struct PackageGraph {
    #[serde(skip)]
    pub title: String,
    /// Dependencies come first.
    #[serde(rename = "packages")]
    pub nodes: Vec<GraphNode>,
    /// For each plan, where its request came from, and its roots.
    #[serde(skip)]
    pub roots: Vec<(String, Vec<usize>)>,
    /// The chain of builds that takes longest. Dependencies come first.
    #[serde(skip)]
    pub critical_path: Vec<usize>,
    #[serde(rename = "critical_path")]
    critical_names: Vec<Name>,
    toolchain: Vec<ToolchainItem>,
}

#[derive(Serialize)]
pub struct GraphNode {
    #[serde(flatten)]
    pub info: PackageInfo,
    #[serde(skip)]
    pub package: Arc<Package>,
    pub action: InstallAction,
    #[serde(rename = "build_seconds", serialize_with = "as_seconds")]
    pub build_time: Option<Duration>,
    /// Whether `build_time` comes from another build of the package.
    #[serde(skip)]
    pub time_is_estimate: bool,
    /// The subject of its commit, if the commit is in the cache.
    pub subject: Option<String>,
    #[serde(rename = "asked_by")]
    pub required_by: Vec<RequiredBy>,
    critical: bool,
    /// Its direct dependencies, and whether each is a build dependency only.
    #[serde(skip)]
    pub dependencies: Vec<(usize, bool)>,
}

#[derive(PartialEq, Serialize)]
pub struct RequiredBy {
    pub by: String,
    pub spec: String,
    /// The dependent. It is `None` for the user's own request.
    #[serde(skip)]
    pub node: Option<usize>,
}

pub fn graph(session: &Session, specs: &[String]) -> Result<PackageGraph> {
    let selection = Selection::new(session, specs)?;
    selection.save_lock(session)?;
    let remotes = session.remotes(Purpose::Restore)?;
    let dry_run = session
        .installer(&selection.sources)?
        .dry_run(&remotes, &selection.plans());
    let index: HashMap<&Key, usize> = dry_run
        .actions
        .iter()
        .map(|planned| &planned.package.key)
        .zip(0..)
        .collect();
    let mut nodes: Vec<GraphNode> = dry_run
        .actions
        .iter()
        .map(|planned| GraphNode::new(planned, &selection, &index))
        .collect();

    let mut roots = Vec::new();
    for (position, (plan, pinned_graph)) in selection.plans.iter().zip(&selection.pinned_graphs).enumerate() {
        let origin = match selection.lanes.get(position) {
            Some(lane) => format!("lane {lane}"),
            None => "the command line".to_owned(),
        };
        let request = &pinned_graph.request;
        let specs = request.roots.iter().map(|spec| (spec, ""));
        for (spec, sigil) in specs.chain(request.constraints.iter().map(|spec| (spec, "^"))) {
            let name = plan.providers.get(&spec.name).unwrap_or(&spec.name);
            if let Some(package) = plan.packages.iter().find(|package| package.key.name == *name) {
                let required_by = RequiredBy {
                    by: origin.clone(),
                    spec: format!("{sigil}{spec}"),
                    node: None,
                };
                nodes[index[&package.key]].add_required_by(required_by);
            }
        }
        for package in &plan.packages {
            for dependency in &package.dependencies {
                let key = &dependency.package.key;
                let specs: Vec<_> = plan
                    .requirements_on(package, &key.name)
                    .iter()
                    .map(ToString::to_string)
                    .collect();
                nodes[index[key]].add_required_by(RequiredBy {
                    by: package.key.name.to_string(),
                    spec: specs.join(", "),
                    node: Some(index[&package.key]),
                });
            }
        }
        roots.push((origin, plan.roots.iter().map(|root| index[&root.key]).collect()));
    }

    let critical_path: Vec<usize> = dry_run
        .critical_path()
        .iter()
        .map(|planned| index[&planned.package.key])
        .collect();
    for (position, node) in nodes.iter_mut().enumerate() {
        node.critical = critical_path.contains(&position);
        node.required_by
            .sort_by_key(|required_by| (required_by.node.is_some(), required_by.by.clone()));
    }
    let critical_names = critical_path
        .iter()
        .map(|position| nodes[*position].info.name.clone())
        .collect();
    Ok(PackageGraph {
        title: selection.title(),
        nodes,
        roots,
        critical_path,
        critical_names,
        toolchain: ToolchainItem::all(session, &selection)?,
    })
}

impl GraphNode {
    fn new(planned: &DryRunEntry, selection: &Selection, index: &HashMap<&Key, usize>) -> Self {
        let package = &planned.package;
        let commit = package
            .build()
            .and_then(|build| selection.sources.local_commit(&package.key.name, &build.pin));
        let dependencies = package.dependencies.iter();
        Self {
            info: PackageInfo::of_package(package, planned.status),
            package: Arc::clone(package),
            action: planned.action,
            build_time: planned.build_time(),
            time_is_estimate: planned.nearest.as_ref().is_some_and(|entry| entry.key != package.key),
            subject: commit.map(|commit| commit.subject),
            required_by: Vec::new(),
            critical: false,
            dependencies: dependencies
                .map(|dependency| (index[&dependency.package.key], dependency.build_only))
                .collect(),
        }
    }

    fn add_required_by(&mut self, required_by: RequiredBy) {
        if !self.required_by.contains(&required_by) {
            self.required_by.push(required_by);
        }
    }
}
