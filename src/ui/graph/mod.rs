//! A graph as people are shown it, in no format yet.

mod html;
mod layout;
mod text;

use std::{collections::HashMap, time::Duration};

use serde::Serialize;
use serde_json::{Value, json};

use super::{duration, packages};
use crate::{
    install::{Action, DryRun, PlannedAction, total_time},
    plan::{Package, Plan},
    recipe::show_variants,
    source::Sources,
    spec::Request,
};

/// One plan, and who asked for it.
pub struct Asked<'a> {
    pub by: String,
    pub request: &'a Request,
    pub plan: &'a Plan,
}

pub struct Drawing<'a> {
    title: String,
    /// Dependencies first.
    nodes: Vec<Node<'a>>,
    /// For each plan, who asked for it and its roots.
    roots: Vec<(String, Vec<usize>)>,
    /// Dependencies first.
    critical_path: Vec<usize>,
}

struct Node<'a> {
    planned: &'a PlannedAction,
    package: &'a Package,
    /// Its direct dependencies, and whether each is needed only to build.
    edges: Vec<(usize, bool)>,
    askers: Vec<Asker>,
    /// Of its commit.
    subject: Option<String>,
}

#[derive(PartialEq, Serialize)]
struct Asker {
    by: String,
    spec: String,
    /// None for the user.
    #[serde(skip)]
    node: Option<usize>,
}

impl<'a> Drawing<'a> {
    pub fn new(title: String, dry_run: &'a DryRun, asked: &[Asked<'_>], sources: &Sources) -> Self {
        let keys = dry_run.actions.iter().map(|planned| &planned.package.key);
        let index: HashMap<_, _> = keys.zip(0..).collect();
        let node = |planned: &'a PlannedAction| {
            let package = &*planned.package;
            let edges = package.depends.iter().map(|below| (index[&below.package.key], below.build_only)).collect();
            let commit = package.build().and_then(|build| sources.commit_at_hand(&package.key.name, &build.pin));
            Node { planned, package, edges, askers: Vec::new(), subject: commit.map(|commit| commit.subject) }
        };
        let mut nodes: Vec<Node<'a>> = dry_run.actions.iter().map(node).collect();
        let mut note = |package: &Package, asker: Asker| {
            let askers = &mut nodes[index[&package.key]].askers;
            if !askers.contains(&asker) {
                askers.push(asker);
            }
        };
        for Asked { by, request, plan } in asked {
            let roots = request.roots.iter().map(|spec| (spec, ""));
            for (spec, lead) in roots.chain(request.constraints.iter().map(|spec| (spec, "^"))) {
                let name = plan.providers.get(&spec.name).unwrap_or(&spec.name);
                if let Some(package) = plan.packages.iter().find(|package| package.key.name == *name) {
                    note(package, Asker { by: by.clone(), spec: format!("{lead}{spec}"), node: None });
                }
            }
            for package in &plan.packages {
                for below in package.depends.iter().map(|dependency| &dependency.package) {
                    let specs: Vec<_> =
                        plan.demands(package, &below.key.name).iter().map(ToString::to_string).collect();
                    let (by, node) = (package.key.name.to_string(), Some(index[&package.key]));
                    note(below, Asker { by, spec: specs.join(", "), node });
                }
            }
        }
        nodes.iter_mut().for_each(|node| node.askers.sort_by_key(|asker| (asker.node.is_some(), asker.by.clone())));
        let roots_of =
            |asked: &Asked<'_>| (asked.by.clone(), asked.plan.roots.iter().map(|root| index[&root.key]).collect());
        let critical_path = dry_run.critical_path().iter().map(|planned| index[&planned.package.key]).collect();
        Self { title, nodes, roots: asked.iter().map(roots_of).collect(), critical_path }
    }

    pub fn json(&self) -> Value {
        let packages = self.nodes.iter().enumerate().map(|(index, node)| {
            let mut value = packages::package_json(node.package, node.planned.status);
            value["action"] = json!(node.planned.action);
            value["build_seconds"] = json!(node.planned.build_time().map(|time| time.as_secs_f64()));
            value["subject"] = json!(node.subject);
            value["asked_by"] = json!(node.askers);
            value["critical"] = json!(self.critical_path.contains(&index));
            value
        });
        let path: Vec<_> = self.critical_path.iter().map(|index| &self.nodes[*index].package.key.name).collect();
        json!({ "packages": packages.collect::<Value>(), "critical_path": path })
    }

    fn critical_time(&self) -> Duration {
        total_time(self.critical_path.iter().map(|index| self.nodes[*index].planned))
    }

    fn is_critical_edge(&self, from: usize, to: usize) -> bool {
        self.critical_path.windows(2).any(|pair| pair == [to, from])
    }
}

impl Node<'_> {
    fn variants(&self) -> String {
        show_variants(&self.package.variants)
    }

    fn status(&self) -> String {
        match self.planned.action {
            Action::Restore => "restorable".to_owned(),
            _ => packages::word(self.planned.status),
        }
    }

    /// With `≈` if it is the time of another build of the package. Empty if none is known.
    fn time(&self) -> String {
        let shown = |entry: &crate::store::Entry| {
            format!("{}{}", if entry.key == self.package.key { "" } else { "≈" }, duration(entry.build_time))
        };
        self.planned.nearest.as_ref().map(shown).unwrap_or_default()
    }

    /// Its name, its variants if it has any, and how it stands.
    fn lines(&self) -> Vec<String> {
        let standing = format!("{} {}", self.status(), self.time()).trim_end().to_owned();
        [self.package.key.label(), self.variants(), standing].into_iter().filter(|line| !line.is_empty()).collect()
    }
}
