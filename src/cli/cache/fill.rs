//! `cache push` and `cache warm`.

use std::time::Instant;

use clap::Args;

use crate::{
    base::error::{Error, ErrorKind, Result},
    cli::{
        Session, Specs, install,
        remotes::{Opener, Purpose},
        selection::{self, Selection},
        slurm, summary,
    },
    install::Installed,
    plan::Plan,
    remote::{Pushed, Remotes},
    spec::Name,
    store::Key,
    ui::packages,
};

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    specs: Specs,
    /// Also push prefixes that link host libraries which no recipe declares
    #[arg(long)]
    allow_undeclared: bool,
}

#[derive(Args)]
pub struct WarmArguments {
    #[command(flatten)]
    shared: Arguments,
    /// Warm this package of the graph and what it needs; with a hash, or the start of one, fail if it has another
    #[arg(long, value_name = "NAME[/HASH]")]
    only: Option<String>,
    #[command(flatten)]
    slurm: slurm::Flag,
}

pub fn push(session: &Session, arguments: &Arguments) -> Result<()> {
    let started = Instant::now();
    let remotes = Opener::new(session).open(Purpose::Push { allow_undeclared: arguments.allow_undeclared })?;
    let selection = selection::select(session, &arguments.specs.specs)?;
    let installed = session.installer(&selection.sources).push(&remotes, &selection.plans());
    finish(session, &remotes, &selection, &installed, started)
}

pub fn warm(session: &Session, WarmArguments { shared: arguments, only, slurm }: &WarmArguments) -> Result<()> {
    let started = Instant::now();
    let remotes = Opener::new(session).open(Purpose::Warm { allow_undeclared: arguments.allow_undeclared })?;
    let mut selection = selection::select(session, &arguments.specs.specs)?;
    if let Some(only) = only {
        narrow(&mut selection.plans, only)?;
    }
    let installer = slurm.installer(session, &selection, &arguments.specs)?;
    finish(session, &remotes, &selection, &installer.warm(&remotes, &selection.plans())?, started)?;
    selection.save_lock(session)
}

/// Leaves of each plan the package that `--only` names, and what is below it.
fn narrow(plans: &mut [Plan], only: &str) -> Result<()> {
    let (name, hash) = only.split_once('/').unwrap_or((only, ""));
    let (name, hash): (Name, _) = (name.parse()?, hash.trim().to_ascii_lowercase());
    let keys = || plans.iter().flat_map(|plan| &plan.packages).map(|package| &package.key);
    let Some(named) = keys().find(|key| key.name == name) else {
        return Err(Error::usage(format!("`--only` names `{name}`, which is not in the graph"))
            .suggest(name.as_str(), keys().map(|key| &key.name))
            .help("`stack resolve` shows the graph"));
    };
    let fits = |key: &Key| key.name == name && key.hash.as_str().starts_with(&hash);
    if !keys().any(fits) {
        return Err(Error::new(
            ErrorKind::NoSolution,
            format!("{name} has the hash {} here, and not {hash}", named.hash),
        )
        .help("plan the work on the same system and with the same compilers as build it, from a committed stack.lock")
        .help("in a pipeline, give the lane's image by its digest, and run all jobs again"));
    }
    plans.iter_mut().for_each(|plan| plan.narrow(fits));
    Ok(())
}

fn finish(
    session: &Session,
    remotes: &Remotes,
    selection: &Selection,
    installed: &Installed,
    started: Instant,
) -> Result<()> {
    let is_sent = installed.outcomes.iter().any(|outcome| matches!(outcome.pushed, Some(Ok(Pushed::Sent(_)))));
    if is_sent && remotes.target()?.is_network() && session.environ.get("STACK_SIGNING_KEY").is_none() {
        let warning = Error::other("what was pushed has no signature, so only `--allow-unsigned` restores it");
        session.progress.warn(warning.help("set STACK_SIGNING_KEY, and push again"));
    }

    session.progress.status("Finished", packages::summary(&installed.outcomes, started.elapsed()));
    summary::write(session, &installed.outcomes, started);
    if session.options.json {
        session.ui.print_json(&selection.json(&installed.outcomes))?;
    }
    // A dead remote fails every push in the same words, which are shown once.
    let mut failures: Vec<&Error> =
        installed.outcomes.iter().filter_map(|outcome| outcome.pushed.as_ref()?.as_ref().err()).collect();
    failures.sort_by_key(|error| &error.message);
    failures.dedup_by_key(|error| error.message.clone());
    let result = install::check(installed).and_then(|()| failures.pop().map_or(Ok(()), |last| Err(last.clone())));
    failures.into_iter().for_each(|error| session.ui.error(error));
    result
}
