//! What is written after an install: the summary line, the timings, and the reports for CI systems.

use std::io::Write;

use super::{Ui, ci, packages, timings::Timings};
use crate::{
    base::{error::Error, event::Reporter, files},
    install::{InstallStatus, PackageOutcome},
    ops::{ReportFiles, install::InstallRun},
};

/// A report that cannot be written is only a warning, so that the result and the exit code are still those of the install.
pub fn write(ui: &Ui, run: &InstallRun<'_>, to: &ReportFiles) {
    let InstallRun {
        outcomes,
        started,
        quiet,
    } = *run;
    let took = started.elapsed();
    if let Some(path) = &to.timings {
        let timings = Timings::new(outcomes, started);
        ui.print_stderr(&timings.text());
        match files::write_named(path, timings.page()) {
            Ok(()) => ui.status("Timeline", path.display().to_string()),
            Err(error) => ui.warn(error.help("name another place with `--timings=FILE`")),
        }
    }
    // If nothing changed, there is no table. Otherwise each `stack run` of a job would add the same one again.
    if let Some(path) = &to.github_summary
        && outcomes.iter().any(is_change)
    {
        let file = fs_err::File::options().append(true).create(true).open(path);
        if let Err(cause) = file.and_then(|mut file| file.write_all(ci::markdown(outcomes, took).as_bytes())) {
            ui.warn(Error::other(format!("GITHUB_STEP_SUMMARY cannot be written: {cause}")));
        }
    }
    if let Some(path) = &to.junit
        && let Err(error) = files::write_named(path, ci::junit(outcomes, took))
    {
        ui.warn(error.help("name another place with `--junit FILE`"));
    }
    if !quiet {
        ui.status("Finished", packages::summary(outcomes, took));
    }
}

fn is_change(outcome: &PackageOutcome) -> bool {
    outcome.pushed.is_some()
        || !matches!(
            outcome.status,
            InstallStatus::Present | InstallStatus::External | InstallStatus::Skipped
        )
}
