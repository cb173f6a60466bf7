//! Hands the summary of a run to the CI system.

use std::{io::Write, time::Duration};

use super::Session;
use crate::{
    base::{
        error::{Error, Result},
        files,
    },
    install::{Outcome, Status},
    ui::ci,
};

pub fn write(session: &Session, outcomes: &[Outcome], took: Duration) -> Result<()> {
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
    let Some(path) = &session.options.remotes.junit else { return Ok(()) };
    let path = session.environ.absolute(path);
    // A link or a device, such as `/dev/stdout`, is written through and not replaced.
    if path.symlink_metadata().is_ok_and(|found| !found.is_file()) {
        return Ok(fs_err::write(path, ci::junit(outcomes, took))?);
    }
    files::write_whole(&path, ci::junit(outcomes, took))
}
