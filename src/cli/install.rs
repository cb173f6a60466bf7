//! `install` and `resolve`.

use std::time::Instant;

use super::{
    Session, Specs,
    selection::{self, Selection},
};
use crate::{
    base::error::{Error, Result},
    install::{self, Installed, Outcome, Status},
    ui::packages,
};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    specs: Specs,
    #[command(flatten)]
    slurm: super::slurm::Flag,
}

pub fn resolve(session: &Session, specs: &Specs) -> Result<()> {
    let selection = selection::select(session, &specs.specs)?;
    selection.save_lock(session)?;
    if session.options.json {
        let packages = install::merged(&selection.plans());
        let outcomes: Vec<Outcome> = packages.iter().map(|package| Outcome::before(package, &session.store)).collect();
        return session.ui.print_json(&selection.json(&outcomes));
    }
    let trees = selection.plans.iter().enumerate().map(|(index, plan)| {
        let heading =
            selection.lanes.get(index).filter(|_| session.options.all_lanes).map(|lane| format!("[{lane}]\n"));
        heading.unwrap_or_default() + &packages::tree(plan, &session.store)
    });
    session.ui.print(trees.collect::<Vec<_>>().join("\n"))
}

pub fn install(session: &Session, Arguments { specs, slurm }: &Arguments) -> Result<()> {
    let started = Instant::now();
    let selection = selection::select(session, &specs.specs)?;
    selection.check_variables(session)?;
    let installed = slurm.installer(session, &selection, specs)?.install(&selection.plans())?;
    super::summary::write(session, &installed.outcomes, started);
    session.progress.status("Finished", packages::summary(&installed.outcomes, started.elapsed()));
    if session.options.json {
        session.ui.print_json(&selection.json(&installed.outcomes))?;
    } else {
        session.ui.print(packages::prefixes(&installed.outcomes))?;
    }
    check(&installed)?;
    selection.record(session)
}

/// Installs what is missing, for a command whose result is something else. It is silent when nothing is.
pub fn ensure(session: &Session, selection: &Selection) -> Result<Installed> {
    let started = Instant::now();
    selection.check_variables(session)?;
    let installed = session.installer(&selection.sources).install(&selection.plans())?;
    super::summary::write(session, &installed.outcomes, started);
    if installed.outcomes.iter().any(|outcome| matches!(outcome.status, Status::Built | Status::Restored)) {
        session.progress.status("Finished", packages::summary(&installed.outcomes, started.elapsed()));
    }
    check(&installed)?;
    selection.record(session).map(|()| installed)
}

/// Each failure has been shown as it happened. This ends the command with the first one's exit code.
pub fn check(installed: &Installed) -> Result<()> {
    let failures: Vec<_> = installed
        .outcomes
        .iter()
        .filter_map(|outcome| Some((outcome.package.key.label(), outcome.failure.as_ref()?)))
        .collect();
    let Some((_, first)) = failures.first() else { return installed.refusal.clone().map_or(Ok(()), Err) };
    let names: Vec<&str> = failures.iter().map(|(name, _)| name.as_str()).collect();
    Err(Error::new(first.kind, format!("could not install {}", names.join(", "))))
}
