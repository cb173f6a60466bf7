//! Packages as text and as JSON.

use std::{collections::HashSet, time::Duration};

use serde_json::{Value, json};

use super::{duration, table::table};
use crate::{
    install::{Outcome, Status},
    plan::{Package, Plan},
    recipe::show_variants,
    remote::Pushed,
    resolve::Graph,
    spec::Name,
    store::Store,
};

/// `ucx@1.13.1 +cuda ~mt`.
fn spec(package: &Package) -> String {
    format!("{} {}", package.key.label(), show_variants(&package.variants)).trim_end().to_owned()
}

pub(super) fn word(status: Status) -> String {
    format!("{status:?}").to_lowercase()
}

pub(super) fn package_json(package: &Package, status: Status) -> Value {
    json!({
        "name": package.key.name,
        "version": package.key.version,
        "variants": package.variants,
        "commit": package.commit(),
        "hash": package.key.hash,
        "prefix": package.prefix,
        "depends": package.depends.iter().map(|dependency| &dependency.package.key.name).collect::<Vec<_>>(),
        "status": status,
    })
}

/// `lanes` is empty for specs.
pub fn json(outcomes: &[Outcome], lanes: &[(&Name, &Plan)]) -> Value {
    let packages = outcomes.iter().map(|Outcome { package, status, failure, miss, pushed, .. }| {
        let mut value = package_json(package, *status);
        if !lanes.is_empty() {
            let with_it = lanes.iter().filter(|(_, plan)| plan.packages.iter().any(|other| other.key == package.key));
            value["lanes"] = with_it.map(|(lane, _)| lane.as_str()).collect();
        }
        if let Some(failure) = failure {
            value["error"] = json!(failure.message);
        }
        if let Some(miss) = miss {
            value["reason"] = json!(miss);
        }
        if let Some(pushed) = pushed {
            let (remote, reason) = match pushed {
                Ok(Pushed::Sent(_)) => ("pushed", None),
                Ok(Pushed::AlreadyThere) => ("present", None),
                Ok(Pushed::Withheld(why)) => ("withheld", Some(why)),
                Err(error) => ("failed", Some(&error.message)),
            };
            (value["remote"], value["remote_reason"]) = (json!(remote), json!(reason));
        }
        value
    });
    json!({ "packages": packages.collect::<Vec<_>>() })
}

/// A graph before it meets a machine, so an external has no version, and only the variants that are demanded of it.
pub fn graph_json(graph: &Graph) -> Value {
    let packages = graph.nodes.iter().map(|node| {
        json!({
            "name": node.name(),
            "version": node.version(),
            "variants": node.variants,
            "depends": node.edges.iter().map(|edge| &edge.name).collect::<Vec<_>>(),
            "external": node.version().is_none(),
        })
    });
    json!({ "packages": packages.collect::<Vec<_>>(), "providers": graph.providers })
}

/// Each root with its dependencies below it. A package is shown once, where it is first met.
pub fn tree(plan: &Plan, store: &Store) -> String {
    let (mut rows, mut seen) = (Vec::new(), HashSet::new());
    let mut pending: Vec<_> = plan.roots.iter().rev().map(|root| (root, 0_usize, false)).collect();
    while let Some((package, depth, build_only)) = pending.pop() {
        if !seen.insert(&package.key.hash) {
            continue;
        }
        let lead = if depth == 0 { String::new() } else { format!("{}^", "  ".repeat(depth.min(20))) };
        let source = match (package.commit(), package.external()) {
            (Some(commit), _) => format!("commit {}", &commit[..12]),
            (_, Some(found)) => found.prefix.display().to_string(),
            _ => String::new(),
        };
        let role = if build_only { " (to build)" } else { "" };
        let status = word(Outcome::before(package, store).status);
        rows.push([status, package.key.hash.handle(), format!("{lead}{}{role}", spec(package)), source]);
        pending.extend(
            package.depends.iter().rev().map(|dependency| (&dependency.package, depth + 1, dependency.build_only)),
        );
    }
    table(rows)
}

/// The prefixes that can be used.
pub fn prefixes(outcomes: &[Outcome]) -> String {
    let usable = outcomes.iter().filter(|outcome| outcome.status.is_usable());
    table(usable.map(|outcome| [outcome.package.key.label(), outcome.package.prefix.display().to_string()]))
}

/// `2 built, 3 already there in 1m 05s`.
pub fn summary(outcomes: &[Outcome], took: Duration) -> String {
    let kinds = [
        (Status::Built, "built", true),
        (Status::Restored, "restored", false),
        (Status::Present, "already there", true),
        (Status::External, "external", false),
        (Status::Failed, "failed", false),
        (Status::Skipped, "skipped", false),
    ];
    let counts = kinds.into_iter().filter_map(|(status, words, always)| {
        let count = outcomes.iter().filter(|outcome| outcome.status == status).count();
        (always || count > 0).then(|| format!("{count} {words}"))
    });
    let mut counts: Vec<String> = counts.collect();
    if outcomes.iter().any(|outcome| outcome.pushed.is_some()) {
        let count = |is: fn(&Pushed) -> bool| {
            outcomes.iter().flat_map(|outcome| &outcome.pushed).flatten().filter(|pushed| is(pushed)).count()
        };
        counts.push(format!("{} pushed", count(|pushed| matches!(pushed, Pushed::Sent(_)))));
        counts.push(format!("{} on the remote already", count(|pushed| *pushed == Pushed::AlreadyThere)));
    }
    let mut line = format!("{} in {}", counts.join(", "), duration(took));
    if outcomes.iter().any(|outcome| outcome.status == Status::Restored) {
        line += &format!("; restoring saved {}", duration(outcomes.iter().map(|outcome| outcome.saved).sum()));
    }
    line
}
