//! `update --dry-run`: what an update would move, and what an install would then have to do.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::{
    Session,
    project::Project,
    remotes::{Opener, Purpose},
    selection,
};
use crate::{
    base::{error::Result, parallel},
    install::{Action, DryRun, PlannedAction},
    locking::LockChange,
    plan::Plan,
    source::Log,
    ui::explanation,
};

/// `project` holds the new lock in memory.
pub fn show(session: &Session, project: &Project) -> Result<()> {
    let (mut moves, locker) = (project.moves(), project.locker(session));
    let logs = parallel::map(moves.iter_mut(), |change| {
        let log = locker.log(change)?.map_err(|error| {
            session.progress.warn(error.context(format_args!("the commits of {} cannot be listed", change.package)))
        });
        change.commits = log.as_ref().ok().filter(|log| log.dropped == 0).map(|log| log.added.len());
        log.ok()
    });
    let plans = if moves.is_empty() { Vec::new() } else { plans(session, project) };
    let remotes = Opener::new(session).open(Purpose::Restore)?;
    let dry_run = session.installer(&project.sources).dry_run(&remotes, &plans.iter().collect::<Vec<_>>());
    let work = work(&dry_run, &moves);

    let moves = moves.iter().zip(logs.iter().map(Option::as_ref));
    if session.options.json {
        let moves: Value = moves.map(|(change, log)| with_log(change, log)).collect();
        let (lanes, packages) = (project.lanes_json(session)?, explanation::work_json(&work));
        return session.ui.print_json(&json!({ "moves": moves, "lanes": lanes, "packages": packages }));
    }
    let moves: String = moves.map(|(change, log)| explanation::move_text(change, log)).collect();
    let verdict = if moves.is_empty() { "nothing would move" } else { "stack.lock is as it was" };
    session.ui.print(moves + &explanation::work_text(&work))?;
    session.progress.status("Dry run", verdict.to_owned());
    Ok(())
}

/// An update moves every lane, and a laptop cannot plan the one that needs a toolkit.
fn plans(session: &Session, project: &Project) -> Vec<Plan> {
    let plan = |lane| match selection::plan_lane(session, project, lane) {
        Ok((plan, _)) => Some(plan),
        Err(error) => {
            session.progress.warn(error.context(format_args!("the builds of the lane `{lane}` are left out")));
            None
        }
    };
    project.lock.lanes.keys().filter_map(plan).collect()
}

/// What is to be done for the packages that move, and for those above them.
fn work<'a>(dry_run: &'a DryRun, moves: &[LockChange]) -> Vec<&'a PlannedAction> {
    let mut touched = HashSet::new();
    let is_touched = |planned: &&'a PlannedAction| {
        let package = &planned.package;
        let is_touched = moves.iter().any(|change| change.package == package.key.name)
            || package.depends.iter().any(|dependency| touched.contains(&dependency.package.key));
        is_touched && touched.insert(&package.key) && planned.action != Action::None
    };
    dry_run.actions.iter().filter(is_touched).collect()
}

fn with_log(change: &LockChange, log: Option<&Log>) -> Value {
    let mut value = change.json();
    value["log"] = json!(log.map(|log| &log.added));
    value["dropped"] = json!(log.map(|log| log.dropped));
    value
}
