//! The text of `why` and of `update --dry-run`.

use std::time::Duration;

use super::{Show, Ui, duration, total};
use crate::{
    base::{
        display::{one_line, table},
        error::Result,
        event::Reporter,
    },
    explain::Difference,
    install::InstallAction,
    ops::{
        preview::{ChangeWithLog, PendingPackage, UpdatePreview},
        why::WhyReport,
    },
    store::Key,
};

/// The text lists at most this many commits of one package. JSON lists all.
const SHOWN_COMMITS: usize = 30;

impl Show for WhyReport {
    fn print_text(&self, ui: &Ui) -> Result<()> {
        let explanation = &self.explanation;
        let labels = |keys: &[&Key]| keys.iter().map(|key| key.label()).collect::<Vec<_>>().join(", ");
        let causes = explanation
            .root_causes()
            .into_iter()
            .map(|(cause, keys)| format!("{}: {cause}", labels(&keys)));
        let dependents = explanation.followers().map(|Difference { new, follows, .. }| {
            let changed: Vec<_> = follows
                .iter()
                .map(|key| format!("dependency {} changed", key.name))
                .collect();
            format!("{}: {}", new.label(), changed.join("; "))
        });
        let remarks = explanation
            .remarks
            .iter()
            .map(|(key, remark)| format!("{}: {remark}", key.label()));
        ui.print(
            section("Root causes", causes)
                + &section("Following from them", dependents)
                + &section("Not compared", remarks),
        )
    }
}

/// A heading with indented lines. Without lines, the heading is left out too.
fn section(heading: &str, lines: impl Iterator<Item = String>) -> String {
    let lines: String = lines.map(|line| format!("  {}\n", one_line(&line))).collect();
    if lines.is_empty() {
        lines
    } else {
        format!("{heading}\n{lines}")
    }
}

impl Show for UpdatePreview {
    fn print_text(&self, ui: &Ui) -> Result<()> {
        let changes: String = self.changes.iter().map(change_text).collect();
        let downloads = section("Would download", self.downloads.iter().map(Key::label));
        ui.print(changes + &downloads + &pending_text(&self.packages))?;
        let message = if self.changes.is_empty() {
            "nothing would move"
        } else {
            "stack.lock is as it was"
        };
        ui.status("Dry run", message.to_owned());
        Ok(())
    }
}

fn change_text(ChangeWithLog { change, log, dropped }: &ChangeWithLog) -> String {
    let mut text = format!("{}\n", change.0);
    let added = log.as_deref().unwrap_or_default();
    for commit in added.iter().take(SHOWN_COMMITS) {
        text += &format!("  {} {}\n", commit.id.short(), one_line(&commit.subject));
    }
    if added.len() > SHOWN_COMMITS {
        text += &format!("  … and {} more; `--json` lists all\n", added.len() - SHOWN_COMMITS);
    }
    if let Some(dropped @ 1..) = dropped {
        text += &format!("  It drops {dropped} of the locked commits: it is not ahead of the lock.\n");
    }
    text
}

/// The packages that an install would build or restore, and how long their builds took before.
fn pending_text(packages: &[PendingPackage]) -> String {
    let (builds, restores): (Vec<_>, Vec<_>) = packages
        .iter()
        .partition(|package| package.action == InstallAction::Build);
    let rows = table(builds.iter().map(|package| {
        [
            package.key.label(),
            package.build_time.map_or("not built before".into(), duration),
        ]
    }));
    let known_times: Vec<Duration> = builds.iter().filter_map(|package| package.build_time).collect();
    let mut heading = "Would build".to_owned();
    if !known_times.is_empty() {
        let about = if known_times.len() < builds.len() {
            "more than"
        } else {
            "about"
        };
        heading += &format!(", which took {about} {} last time", duration(total(known_times)));
    }
    section(&heading, rows.lines().map(str::to_owned))
        + &section("Would restore", restores.iter().map(|package| package.key.label()))
}
