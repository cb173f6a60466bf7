//! `--slurm`: the command line of each job, and what the job does on its node.

use std::{collections::HashMap, io::StdinLock, sync::Arc};

use super::{Session, selection::Selection};
use crate::{
    base::{
        error::{Error, Result},
        event::{Event, Progress},
    },
    install::{SlurmJobSpec, SlurmOptions},
    project::DEFAULT_LANE,
};

/// Decides how each package is submitted. A package that several lanes share uses the settings of the default lane, or
/// else those of the first lane that contains it.
pub(super) fn cluster(session: &Session, selection: &Selection) -> Result<SlurmOptions> {
    let mut plans: Vec<_> = selection
        .plans
        .iter()
        .enumerate()
        .map(|(index, plan)| (plan, selection.lanes.get(index)))
        .collect();
    plans.sort_by_key(|(_, lane)| lane.is_some_and(|lane| lane.as_str() != DEFAULT_LANE));
    let mut settings = HashMap::new();
    for (plan, lane_name) in plans {
        let lane = match (&selection.project, lane_name) {
            (Some(project), Some(name)) => Some(project.manifest.lane(name)?),
            _ => None,
        };
        let of_lane = Arc::new(session.settings.slurm(lane));
        for package in &plan.packages {
            settings
                .entry(package.key.hash.clone())
                .or_insert_with(|| Arc::clone(&of_lane));
        }
    }
    let mut command = vec![
        std::env::current_exe()?.to_string_lossy().into_owned(),
        "slurm-job".to_owned(),
        "--offline".to_owned(),
        format!("--cache-dir={}", session.store.cache.display()),
    ];
    // This machine downloads what the builds need. A node that lacks another tool can still take it from a directory.
    if !session.settings.may_download() {
        command.push("--no-download".to_owned());
    } else if let Some(directory) = session.downloader()?.provisioner.channel.directory() {
        command.push(format!("--channel={}", directory.display()));
    }
    Ok(SlurmOptions { settings, command })
}

pub fn node_name(session: &Session) -> &str {
    session.environ().get("SLURMD_NODENAME").unwrap_or("this node")
}

/// Runs the build that `input` describes. `relay` passes events on to the command that submitted the job.
pub fn run_job(session: &Session, input: StdinLock<'_>, relay: &Progress) -> Result<()> {
    build(session, input, relay).inspect_err(|error: &Error| relay.report(Event::Failure(error.clone())))
}

fn build(session: &Session, input: StdinLock<'_>, relay: &Progress) -> Result<()> {
    let job = SlurmJobSpec::read(input)?;
    let mut installer = session.installer(&session.sources_for(None)?)?;
    installer.progress = Arc::clone(relay);
    // Without cgroups or CPU affinity, a job sees all CPUs of its node, and not only those that Slurm gave it.
    installer.jobs = session
        .environ()
        .get("SLURM_CPUS_PER_TASK")
        .and_then(|cpus| cpus.parse().ok());
    job.run(&installer, node_name(session))
}
