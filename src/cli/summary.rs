//! Hands the summary of a run to the CI system, and its timings to whoever asked.

use std::{io::Write, time::Instant};

use super::Session;
use crate::{
    base::{error::Error, files},
    install::{Outcome, Status},
    ui::{ci, timings::Timings},
};

/// A report that cannot be written is a warning, so that it hides neither the result nor the exit code.
pub fn write(session: &Session, outcomes: &[Outcome], started: Instant) {
    let took = started.elapsed();
    if let Some(named) = &session.options.timings {
        let timings = Timings::new(outcomes, started);
        session.ui.say(&timings.text());
        let path =
            named.as_ref().map_or(session.store.cache.join("timings.html"), |path| session.environ.absolute(path));
        match files::write_named(&path, timings.page()) {
            Ok(()) => session.progress.status("Timeline", path.display().to_string()),
            Err(error) => session.progress.warn(error.help("name another place with `--timings=FILE`")),
        }
    }
    // Each `stack run` of a job would add the same table otherwise.
    let is_news = |outcome: &Outcome| {
        outcome.pushed.is_some() || !matches!(outcome.status, Status::Present | Status::External | Status::Skipped)
    };
    if let Some(path) = session.environ.get("GITHUB_STEP_SUMMARY").filter(|_| outcomes.iter().any(is_news)) {
        let file = fs_err::File::options().append(true).create(true).open(path);
        if let Err(cause) = file.and_then(|mut file| file.write_all(ci::markdown(outcomes, took).as_bytes())) {
            session.progress.warn(Error::other(format!("GITHUB_STEP_SUMMARY cannot be written: {cause}")));
        }
    }
    if let Some(path) = &session.options.junit
        && let Err(error) = files::write_named(&session.environ.absolute(path), ci::junit(outcomes, took))
    {
        session.progress.warn(error.help("name another place with `--junit FILE`"));
    }
}
