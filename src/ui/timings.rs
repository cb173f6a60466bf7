//! `--timings`: each package's phases and the critical path, as text and as a timeline page.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use super::{duration, markup::escape};
use crate::{
    base::{display::table, phases::PhaseTiming},
    install::PackageOutcome,
};

const PAGE: &str = include_str!("timings.html");
/// The phases that have a colour of their own on the page, in the order of its legend.
const COLOURED: [&str; 8] = [
    "fetch",
    "unpack",
    "autogen",
    "configure",
    "build",
    "install",
    "check",
    "restore",
];
const TICK_SECONDS: [f64; 16] = [
    0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1., 2., 5., 10., 30., 60., 120., 300., 900., 1800.,
];

pub struct Timings {
    started: Instant,
    took: Duration,
    /// These are sorted by their start. Fetches do not count, because they all start early.
    rows: Vec<Row>,
    /// The critical path. It ends with the package that ended last, and each package before that is the dependency
    /// that the next one waited for longest.
    critical: Vec<String>,
}

struct Row {
    label: String,
    /// There is at least one.
    phases: Vec<PhaseTiming>,
    is_critical: bool,
}

impl Row {
    fn busy_time(&self) -> Duration {
        self.phases.iter().map(|phase| phase.end - phase.start).sum()
    }
}

impl Timings {
    pub fn new(outcomes: &[PackageOutcome], started: Instant) -> Self {
        let end_of = |outcome: &PackageOutcome| Some(outcome.phases.ended().last()?.end);
        let timed: Vec<_> = outcomes.iter().filter(|outcome| end_of(outcome).is_some()).collect();
        let by_hash: HashMap<_, _> = timed
            .iter()
            .map(|outcome| (&outcome.package.key.hash, *outcome))
            .collect();
        let last = timed.iter().copied().max_by_key(|outcome| end_of(outcome));
        let path: Vec<_> = std::iter::successors(last, |outcome| {
            let dependencies = outcome.package.build_closure().into_iter();
            let timed = dependencies.filter_map(|dependency| by_hash.get(&dependency.key.hash).copied());
            timed.max_by_key(|dependency| end_of(dependency))
        })
        .map(|outcome| &outcome.package.key)
        .collect();
        let row = |outcome: &&PackageOutcome| Row {
            label: outcome.package.key.label(),
            phases: outcome.phases.ended(),
            is_critical: path.contains(&&outcome.package.key),
        };
        let mut rows: Vec<_> = timed.iter().map(row).collect();
        rows.sort_by_key(|row| {
            row.phases
                .iter()
                .find(|phase| phase.name != "fetch")
                .map(|phase| phase.start)
        });
        Self {
            started,
            took: started.elapsed(),
            rows,
            critical: path.iter().rev().map(|key| key.label()).collect(),
        }
    }

    fn critical_path(&self) -> String {
        if self.rows.is_empty() {
            return format!("Nothing was built or restored, in {}", duration(self.took));
        }
        // Fetches and restores run in parallel, so the time in which phases overlap is counted only once.
        let mut phases: Vec<_> = self
            .rows
            .iter()
            .filter(|row| row.is_critical)
            .flat_map(|row| &row.phases)
            .collect();
        phases.sort_by_key(|phase| phase.start);
        let (mut busy, mut counted_until) = (Duration::ZERO, self.started);
        for phase in phases {
            busy += phase.end - phase.start.max(counted_until);
            counted_until = counted_until.max(phase.end);
        }
        format!(
            "Critical path: {}, at work for {} of {}",
            self.critical.join(" → "),
            duration(busy),
            duration(self.took)
        )
    }

    pub fn text(&self) -> String {
        let row = |row: &Row| {
            let phases: Vec<_> = row.phases.iter().map(phase_text).collect();
            [row.label.clone(), duration(row.busy_time()), phases.join(", ")]
        };
        table(self.rows.iter().map(row)) + &self.critical_path()
    }

    pub fn page(&self) -> String {
        let total = self.took.as_secs_f64();
        let percent = |time: Duration| 100. * time.as_secs_f64() / total;
        let bar = |phase: &PhaseTiming| {
            let (left, width) = (percent(phase.start - self.started), percent(phase.end - phase.start));
            let (name, title) = (escape(&phase.name, ""), escape(&phase_text(phase), ""));
            format!(r#"<span class="{name}" style="left:{left:.3}%;width:{width:.3}%" title="{title}">{title}</span>"#)
        };
        let row = |row: &Row| {
            let (class, label) = (if row.is_critical { "critical" } else { "" }, escape(&row.label, ""));
            let (busy, bars) = (
                duration(row.busy_time()),
                row.phases.iter().map(bar).collect::<String>(),
            );
            format!("<tr class=\"{class}\"><th>{label}</th><td>{busy}</td><td class=\"line\">{bars}</td></tr>\n")
        };
        let step = TICK_SECONDS
            .into_iter()
            .find(|step| total / step <= 10.)
            .unwrap_or(total / 10.);
        let ticks = (0..)
            .map(|index| step * f64::from(index))
            .take_while(|time| *time < total * 0.95);
        let tick = |time| format!(r#"<i style="left:{:.3}%">{}</i>"#, percent(time), duration(time));
        let is_used = |name: &&str| {
            self.rows
                .iter()
                .flat_map(|row| &row.phases)
                .any(|phase| phase.name == *name)
        };
        let key = |name| format!(r#"<li><b class="{name}"></b>{name}</li>"#);
        PAGE.replace("/*step*/", &format!("{:.3}%", 100. * step / total))
            .replace(
                "<!--legend-->",
                &COLOURED.into_iter().filter(is_used).map(key).collect::<String>(),
            )
            .replace(
                "<!--ticks-->",
                &ticks.map(Duration::from_secs_f64).map(tick).collect::<String>(),
            )
            .replace("<!--path-->", &escape(&self.critical_path(), ""))
            .replace("<!--rows-->", &self.rows.iter().map(row).collect::<String>())
    }
}

fn phase_text(phase: &PhaseTiming) -> String {
    format!("{} {}", phase.name, duration(phase.end - phase.start))
}
