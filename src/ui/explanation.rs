//! Why packages would be built, and what an update would bring, as text and as JSON.

use serde_json::{Value, json};

use super::{duration, one_line, table::table};
use crate::{
    explain::{Difference, Explanation},
    install::{Action, PlannedAction, total_time},
    locking::LockChange,
    source::Log,
    store::Key,
};

/// The commits of one move that are listed as text. JSON has all.
const SHOWN_COMMITS: usize = 30;

pub fn text(explanation: &Explanation) -> String {
    let labels = |keys: &[&Key]| keys.iter().map(|key| key.label()).collect::<Vec<_>>().join(", ");
    let causes = explanation.root_causes().into_iter().map(|(cause, keys)| format!("{}: {cause}", labels(&keys)));
    let followers = explanation.followers().map(|Difference { new, follows, .. }| {
        let changed: Vec<_> = follows.iter().map(|key| format!("dependency {} changed", key.name)).collect();
        format!("{}: {}", new.label(), changed.join("; "))
    });
    let remarks = explanation.remarks.iter().map(|(key, remark)| format!("{}: {remark}", key.label()));
    [section("Root causes", causes), section("Following from them", followers), section("Not compared", remarks)]
        .concat()
}

fn section(heading: &str, lines: impl Iterator<Item = String>) -> String {
    let lines: String = lines.map(|line| format!("  {}\n", one_line(&line))).collect();
    if lines.is_empty() { lines } else { format!("{heading}\n{lines}") }
}

pub fn json(explanation: &Explanation) -> Value {
    let causes = explanation.root_causes().into_iter().map(|(cause, keys)| {
        let packages: Vec<_> = keys.iter().map(|key| &key.name).collect();
        json!({ "input": cause.label, "old": cause.old, "new": cause.new, "text": cause.to_string(), "packages": packages })
    });
    let compared = explanation.differences.iter().map(|Difference { old, new, causes, follows }| {
        json!({
            "name": new.name,
            "version": new.version,
            "hash": new.hash,
            "compared_with": old.hash,
            "inputs": causes.iter().map(|cause| &cause.label).collect::<Vec<_>>(),
            "follows": follows.iter().map(|key| &key.name).collect::<Vec<_>>(),
        })
    });
    let remarks = explanation
        .remarks
        .iter()
        .map(|(key, remark)| json!({ "name": key.name, "version": key.version, "hash": key.hash, "reason": remark }));
    json!({ "causes": causes.collect::<Value>(), "packages": compared.chain(remarks).collect::<Value>() })
}

/// A move with the commits that it adds, the newest first.
pub fn move_text(change: &LockChange, log: Option<&Log>) -> String {
    let mut lines = vec![change.to_string()];
    if let Some(Log { added, dropped }) = log {
        let listed = added.iter().take(SHOWN_COMMITS);
        lines.extend(listed.map(|commit| format!("  {} {}", commit.id.short(), one_line(&commit.subject))));
        if added.len() > SHOWN_COMMITS {
            lines.push(format!("  … and {} more; `--json` lists all", added.len() - SHOWN_COMMITS));
        }
        if *dropped > 0 {
            lines.push(format!("  It drops {dropped} of the locked commits: it is not ahead of the lock."));
        }
    }
    lines.join("\n") + "\n"
}

/// The packages that an install would bring, and how long their builds took before.
pub fn work_text(work: &[&PlannedAction]) -> String {
    let with = |action| work.iter().copied().filter(move |planned| planned.action == action);
    let rows = table(with(Action::Build).map(|planned| {
        [planned.package.key.label(), planned.build_time().map_or("not built before".to_owned(), duration)]
    }));
    let heading = match with(Action::Build).filter(|planned| planned.build_time().is_some()).count() {
        0 => "Would build".to_owned(),
        known => {
            let about = if known < with(Action::Build).count() { "more than" } else { "about" };
            format!("Would build, which took {about} {} last time", duration(total_time(with(Action::Build))))
        }
    };
    section(&heading, rows.lines().map(str::to_owned))
        + &section("Would restore", with(Action::Restore).map(|planned| planned.package.key.label()))
}

pub fn work_json(work: &[&PlannedAction]) -> Value {
    let package = |planned: &&PlannedAction| {
        let key = &planned.package.key;
        let seconds = planned.build_time().map(|time| time.as_secs_f64());
        json!({ "name": key.name, "version": key.version, "hash": key.hash, "action": planned.action, "build_seconds": seconds })
    };
    work.iter().map(package).collect()
}
