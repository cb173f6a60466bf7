//! `--slurm`: the command line of each job, and what the job does on its node.

use std::{collections::HashMap, io::StdinLock, sync::Arc};

use super::{Session, selection::Selection};
use crate::{
    base::{
        error::{Error, ErrorKind, Result},
        event::{Event, Progress},
        url::redact,
    },
    install::{Cluster, Order, Outcome, Placement},
    plan::Plan,
    project::DEFAULT_LANE,
    spec::Name,
};

/// Decides how each package is submitted. A package that several lanes share uses the settings of the default lane, or
/// else those of the first lane that contains it.
pub(super) fn cluster(session: &Session, selection: &Selection, specs: &[String]) -> Result<Cluster> {
    let mut plans: Vec<_> =
        selection.plans.iter().enumerate().map(|(index, plan)| (plan, selection.lanes.get(index))).collect();
    plans.sort_by_key(|(_, lane)| lane.is_some_and(|lane| lane.as_str() != DEFAULT_LANE));
    let mut placements = HashMap::new();
    for (plan, lane_name) in plans {
        let lane = match (&selection.project, lane_name) {
            (Some(project), Some(name)) => Some(project.manifest.lane(name)?),
            _ => None,
        };
        let command = job_command(session, plan, lane_name, specs)?;
        let placement = Arc::new(Placement { settings: session.settings.slurm(lane), command });
        for package in &plan.packages {
            placements.entry(package.key.hash.clone()).or_insert_with(|| Arc::clone(&placement));
        }
    }
    Ok(Cluster { placements })
}

/// URLs are passed without credentials. The job runs offline, and the cache finds a repository by its redacted URL.
fn job_command(session: &Session, plan: &Plan, lane: Option<&Name>, specs: &[String]) -> Result<Vec<String>> {
    let flags = session.flags();
    let mut command = vec![
        std::env::current_exe()?.to_string_lossy().into_owned(),
        "slurm-job".to_owned(),
        "--offline".to_owned(),
        format!("--cache-dir={}", session.store.cache.display()),
    ];
    if let Some(lane) = lane {
        command.push(format!("--lane={lane}"));
    }
    for directory in &flags.recipes {
        command.push(format!("--recipes={}", directory.display()));
    }
    if let Some(mirror) = &flags.git_mirror {
        command.push(format!("--git-mirror={}", redact(mirror)));
    }
    for source in &flags.sources {
        command.push(format!("--source={}", redact(source)));
    }
    for external in &flags.externals {
        command.push(format!("--external={external}"));
    }
    for package in &plan.packages {
        if let Some(commit) = package.commit() {
            command.push(format!("--planned-commit={}={commit}", package.key.name));
        }
    }
    command.push("--".to_owned());
    command.extend_from_slice(specs);
    Ok(command)
}

pub fn node_name(session: &Session) -> &str {
    session.environ().get("SLURMD_NODENAME").unwrap_or("this node")
}

/// Builds the package that `order` names. `relay` passes events on to the command that submitted the job.
pub fn run_job(session: &Session, specs: &[String], order: StdinLock<'_>, relay: &Progress) -> Result<()> {
    let outcome = match build(session, specs, order, relay) {
        Ok(outcome) => outcome,
        Err(error) => {
            relay.report(Event::Failure(error.clone()));
            return Err(error);
        }
    };
    if outcome.status.is_usable() {
        return Ok(());
    }
    let kind = outcome.failure.map_or(ErrorKind::Build, |error| error.kind);
    Err(Error::new(kind, format!("could not install {}", outcome.package.key.label())))
}

fn build(session: &Session, specs: &[String], order: StdinLock<'_>, relay: &Progress) -> Result<Outcome> {
    let order = Order::read(order)?;
    let node = node_name(session);
    let mut selection = Selection::new(session, specs).map_err(|error| error.context(node))?;
    let mut installer = session.installer(&selection.sources);
    installer.progress = Arc::clone(relay);
    // Without cgroups or CPU affinity, a job sees all CPUs of its node, and not only those that Slurm gave it.
    installer.jobs = session.environ().get("SLURM_CPUS_PER_TASK").and_then(|cpus| cpus.parse().ok());
    order.carry_out(&installer, selection.plans.swap_remove(0), node)
}
