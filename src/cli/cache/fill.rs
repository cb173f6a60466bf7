//! `cache push` and `cache warm`.

use std::time::Instant;

use clap::Args;

use crate::{
    base::error::{Error, Result},
    cli::{
        Session, Specs, install,
        remotes::{Opener, Purpose},
        selection, summary,
    },
    install::Installed,
    remote::Pushed,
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

pub fn push(session: &Session, arguments: &Arguments) -> Result<()> {
    let started = Instant::now();
    let remotes = Opener::new(session).open(Purpose::Push { allow_undeclared: arguments.allow_undeclared })?;
    let selection = selection::select(session, &arguments.specs.specs)?;
    let installed = session.installer(&selection.sources).push(&remotes, &selection.plans());
    let is_sent = installed.outcomes.iter().any(|outcome| matches!(outcome.pushed, Some(Ok(Pushed::Sent(_)))));
    if is_sent && remotes.target()?.is_network() && session.environ.get("STACK_SIGNING_KEY").is_none() {
        let warning = Error::other("what was pushed has no signature, so only `--allow-unsigned` restores it");
        session.progress.warn(warning.help("set STACK_SIGNING_KEY, and push again"));
    }
    finish(session, &installed, started)
}

pub fn warm(session: &Session, arguments: &Arguments) -> Result<()> {
    let started = Instant::now();
    let remotes = Opener::new(session).open(Purpose::Warm { allow_undeclared: arguments.allow_undeclared })?;
    let selection = selection::select(session, &arguments.specs.specs)?;
    finish(session, &session.installer(&selection.sources).warm(&remotes, &selection.plans())?, started)?;
    selection.save_lock(session)
}

fn finish(session: &Session, installed: &Installed, started: Instant) -> Result<()> {
    session.progress.status("Finished", packages::summary(&installed.outcomes, started.elapsed()));
    summary::write(session, &installed.outcomes, started.elapsed())?;
    if session.options.json {
        session.ui.print_json(&packages::json(&installed.outcomes))?;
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
