//! The summary of an install in the formats that CI systems show.

use std::{fmt::Write, time::Duration};

use super::{duration, markup::escape, packages};
use crate::{
    install::{InstallStatus, PackageOutcome},
    remote::PushResult,
};

/// The table for a step summary of GitHub Actions.
pub fn markdown(outcomes: &[PackageOutcome], took: Duration) -> String {
    let mut text = format!("### stack\n\n{}\n\n", packages::summary(outcomes, took));
    text.push_str("| Package | Result | Time | Reason |\n|---|---|---|---|\n");
    for outcome in outcomes
        .iter()
        .filter(|outcome| outcome.status != InstallStatus::External)
    {
        let reason = [failure(outcome), remark(outcome)]
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join("; ");
        let time = if outcome.took.is_zero() {
            String::new()
        } else {
            duration(outcome.took)
        };
        let (name, reason) = (escape(&name(outcome), "|*_`[]\\~$\n"), escape(&reason, "|*_`[]\\~$\n"));
        let _ = writeln!(text, "| {name} | {} | {time} | {reason} |", result(outcome));
    }
    text + "\n"
}

/// A JUnit report with one test case for each package.
pub fn junit(outcomes: &[PackageOutcome], took: Duration) -> String {
    let outcomes: Vec<_> = outcomes
        .iter()
        .filter(|outcome| outcome.status != InstallStatus::External)
        .collect();
    let (mut cases, mut failures, mut skipped) = (String::new(), 0, 0);
    for outcome in &outcomes {
        let (name, time) = (escape(&name(outcome), ""), outcome.took.as_secs_f64());
        let _ = writeln!(
            cases,
            r#"    <testcase classname="stack" name="{name}" time="{time:.3}">"#
        );
        if let Some(message) = failure(outcome) {
            let notes = outcome
                .failure
                .as_ref()
                .map(|error| error.notes.join("\n"))
                .unwrap_or_default();
            let _ = writeln!(
                cases,
                r#"      <failure message="{}">{}</failure>"#,
                escape(&message, "\n"),
                escape(&notes, "")
            );
            failures += 1;
        } else if outcome.status == InstallStatus::Skipped && outcome.pushed.is_none() {
            cases.push_str("      <skipped/>\n");
            skipped += 1;
        }
        let output = remark(outcome).map_or_else(|| result(outcome), |remark| format!("{}: {remark}", result(outcome)));
        let _ = writeln!(
            cases,
            "      <system-out>{}</system-out>\n    </testcase>",
            escape(&output, "")
        );
    }
    let (tests, time) = (outcomes.len(), took.as_secs_f64());
    format!(
        r#"<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="stack" tests="{tests}" failures="{failures}" errors="0" skipped="{skipped}" time="{time:.3}">
{cases}  </testsuite>
</testsuites>
"#
    )
}

/// The name includes the hash, because two lanes can build the same version.
fn name(outcome: &PackageOutcome) -> String {
    outcome.package.key.full_label()
}

fn result(outcome: &PackageOutcome) -> String {
    let word = packages::status_word(outcome.status);
    match (&outcome.pushed, outcome.status) {
        (Some(Ok(PushResult::AlreadyThere)), InstallStatus::Skipped) => "on the remote".to_owned(),
        (Some(Ok(PushResult::Sent(_))), _) => format!("{word}, pushed"),
        _ => word,
    }
}

fn failure(outcome: &PackageOutcome) -> Option<String> {
    let error = outcome
        .failure
        .as_ref()
        .or_else(|| outcome.pushed.as_ref()?.as_ref().err());
    error
        .map(ToString::to_string)
        .or_else(|| (outcome.status == InstallStatus::Missing).then(|| "it is in no cache".to_owned()))
}

fn remark(outcome: &PackageOutcome) -> Option<String> {
    match &outcome.pushed {
        Some(Ok(PushResult::Withheld(why))) => Some(format!("not pushed: {why}")),
        _ => outcome.miss.clone(),
    }
}
