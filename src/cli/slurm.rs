//! `--slurm`, and the hidden command that its jobs run.

use std::{collections::HashMap, sync::Arc};

use clap::Args;

use super::{
    Session, Specs,
    selection::{self, Selection},
};
use crate::{
    base::{
        error::{Error, ErrorKind, Result},
        event::{Event, Reporter},
        url::redact,
    },
    install::{Cluster, Installer, Message, Order, Placement},
    plan::Plan,
    project::DEFAULT_LANE,
    spec::Name,
    ui::Ui,
};

#[derive(Args)]
pub struct Flag {
    /// Build each missing package as a Slurm job, in a cache that the nodes share
    #[arg(long)]
    slurm: bool,
}

impl Flag {
    pub fn installer(&self, session: &Session, selection: &Selection, specs: &Specs) -> Result<Installer> {
        let mut installer = session.installer(&selection.sources);
        if !self.slurm {
            return Ok(installer);
        }
        // What lanes share is submitted as the default lane says, or else as the first that has it.
        let mut order: Vec<_> = (0..selection.plans.len()).map(|index| (index, selection.lanes.get(index))).collect();
        order.sort_by_key(|(_, lane)| lane.is_some_and(|lane| lane.as_str() != DEFAULT_LANE));
        let mut placements = HashMap::new();
        for (index, lane) in order {
            let (plan, mut settings) = (&selection.plans[index], session.config.slurm.clone());
            if let Some((project, lane)) = selection.project.as_ref().zip(lane) {
                settings.overlay(project.manifest.lane(lane)?.slurm.clone());
            }
            let placement = Arc::new(Placement { settings, command: command(session, plan, lane, specs)? });
            for package in &plan.packages {
                placements.entry(package.key.hash.clone()).or_insert_with(|| Arc::clone(&placement));
            }
        }
        installer.cluster = Some(Arc::new(Cluster { placements }));
        Ok(installer)
    }
}

/// The cache knows a repository by its URL without credentials, so a job needs none.
fn command(session: &Session, plan: &Plan, lane: Option<&Name>, specs: &Specs) -> Result<Vec<String>> {
    let options = &session.options;
    let mut command = vec![std::env::current_exe()?.to_string_lossy().into_owned(), "slurm-job".to_owned()];
    command.extend(["--offline".to_owned(), format!("--cache-dir={}", session.store.cache.display())]);
    command.extend(lane.map(|lane| format!("--lane={lane}")));
    command.extend(options.recipes.iter().map(|directory| format!("--recipes={}", directory.display())));
    command.extend(options.git_mirror.iter().map(|mirror| format!("--git-mirror={}", redact(mirror))));
    command.extend(options.source.iter().map(|source| format!("--source={}", redact(source))));
    command.extend(options.external.iter().map(|external| format!("--external={external}")));
    let commits = plan.packages.iter().filter_map(|package| Some((&package.key.name, package.commit()?)));
    command.extend(commits.map(|(name, commit)| format!("--planned-commit={name}={commit}")));
    command.push("--".to_owned());
    command.extend(specs.specs.iter().cloned());
    Ok(command)
}

/// Prints events for the command that submitted the job.
struct Relay(Arc<Ui>);

impl Relay {
    fn send(&self, message: &Message) {
        // The prefix is the result, and it shows without this.
        let _ = self.0.print(message.to_line());
    }
}

impl Reporter for Relay {
    fn report(&self, event: Event) {
        Message::of(event).iter().for_each(|message| self.send(message));
    }
}

/// Builds the package that the order on standard input names.
pub fn job(session: &Session, specs: &Specs) -> Result<()> {
    let relay = Arc::new(Relay(Arc::clone(&session.ui)));
    let node = session.environ.get("SLURMD_NODENAME").unwrap_or("this node");
    relay.send(&Message::Started { node: node.to_owned() });
    let build = || {
        let order = Order::read(std::io::stdin().lock())?;
        let mut selection = selection::select(session, &specs.specs).map_err(|error| error.context(node))?;
        let mut installer = session.installer(&selection.sources);
        installer.progress = Arc::clone(&relay) as _;
        // Without cgroups or affinity, a job sees all CPUs of its node.
        installer.jobs = session.environ.get("SLURM_CPUS_PER_TASK").and_then(|cpus| cpus.parse().ok());
        order.carry_out(&installer, selection.plans.swap_remove(0), node)
    };
    let outcome = build().inspect_err(|error| relay.report(Event::Failure(error.clone())))?;
    if outcome.status.is_usable() {
        return Ok(());
    }
    let kind = outcome.failure.map_or(ErrorKind::Build, |error| error.kind);
    Err(Error::new(kind, format!("could not install {}", outcome.package.key.label())))
}
