//! The text of `resolve`, `install` and `list`.

use std::{
    collections::{HashMap, HashSet},
    time::Duration,
};

use super::{Show, Ui, duration};
use crate::{
    base::{digest::Digest, display::table, error::Result, event::Reporter},
    install::{Outcome, Status},
    ops::{
        install::{Installation, Resolution},
        installed::{InstalledPrefix, Listing},
    },
    plan::Plan,
    recipe::show_variants,
    remote::Pushed,
};

/// A deeper tree is not indented further.
pub const MAX_INDENT: usize = 20;

/// The word for a status, which is the same as in JSON.
pub fn status_word(status: Status) -> String {
    format!("{status:?}").to_lowercase()
}

impl Show for Resolution {
    fn print_text(&self, ui: &Ui) -> Result<()> {
        let statuses = self.packages.iter().map(|package| (&package.info.hash, package.info.status)).collect();
        let mut trees = Vec::new();
        for (index, plan) in self.plans.iter().enumerate() {
            let heading = self.lanes.get(index).map(|lane| format!("[{lane}]\n")).unwrap_or_default();
            trees.push(heading + &tree(plan, &statuses));
        }
        ui.print(trees.join("\n"))
    }
}

/// Each root with its dependencies under it. A package is shown only the first time that it occurs.
fn tree(plan: &Plan, statuses: &HashMap<&Digest, Status>) -> String {
    let mut rows = Vec::new();
    let mut seen = HashSet::new();
    let mut pending: Vec<_> = plan.roots.iter().rev().map(|root| (root, 0_usize, false)).collect();
    while let Some((package, depth, build_only)) = pending.pop() {
        if !seen.insert(&package.key.hash) {
            continue;
        }
        let indent = if depth == 0 { String::new() } else { format!("{}^", "  ".repeat(depth.min(MAX_INDENT))) };
        let spec = format!("{} {}", package.key.label(), show_variants(&package.variants));
        let role = if build_only { " (to build)" } else { "" };
        let source = match (package.commit(), package.external()) {
            (Some(commit), _) => format!("commit {}", &commit[..12]),
            (_, Some(external)) => external.prefix.display().to_string(),
            _ => String::new(),
        };
        let status = status_word(statuses[&package.key.hash]);
        rows.push([status, package.key.hash.handle(), format!("{indent}{}{role}", spec.trim_end()), source]);
        for dependency in package.depends.iter().rev() {
            pending.push((&dependency.package, depth + 1, dependency.build_only));
        }
    }
    table(rows)
}

impl Show for Installation {
    fn print_text(&self, ui: &Ui) -> Result<()> {
        let usable = self.packages.iter().map(|package| &package.info).filter(|info| info.status.is_usable());
        ui.print(table(usable.map(|info| [info.label(), info.prefix.display().to_string()])))
    }
}

impl Show for Listing {
    fn print_text(&self, ui: &Ui) -> Result<()> {
        if self.packages.is_empty() {
            ui.status("Found", format!("no prefix in {}", self.cache.display()));
        }
        ui.print(InstalledPrefix::table(&self.packages))
    }
}

/// `2 built, 3 already there in 1m 05s`.
pub fn summary(outcomes: &[Outcome], took: Duration) -> String {
    let kinds = [
        (Status::Built, "built"),
        (Status::Restored, "restored"),
        (Status::Present, "already there"),
        (Status::External, "external"),
        (Status::Failed, "failed"),
        (Status::Skipped, "skipped"),
    ];
    let mut counts = Vec::new();
    for (status, words) in kinds {
        let count = outcomes.iter().filter(|outcome| outcome.status == status).count();
        if count > 0 || matches!(status, Status::Built | Status::Present) {
            counts.push(format!("{count} {words}"));
        }
    }
    if outcomes.iter().any(|outcome| outcome.pushed.is_some()) {
        let pushes = || outcomes.iter().filter_map(|outcome| outcome.pushed.as_ref()?.as_ref().ok());
        let sent = pushes().filter(|pushed| matches!(pushed, Pushed::Sent(_))).count();
        let already_there = pushes().filter(|pushed| matches!(pushed, Pushed::AlreadyThere)).count();
        counts.push(format!("{sent} pushed, {already_there} on the remote already"));
    }
    let mut line = format!("{} in {}", counts.join(", "), duration(took));
    if outcomes.iter().any(|outcome| outcome.status == Status::Restored) {
        line += &format!("; restoring saved {}", duration(outcomes.iter().map(|outcome| outcome.saved).sum()));
    }
    line
}
