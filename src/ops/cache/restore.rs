//! `cache restore`: restores prefixes by their hashes, with no recipe and no source.

use std::time::{Duration, Instant};

use serde::Serialize;

use crate::{
    base::error::Result,
    ops::{Session, WithStatus, packages::PackageResult, remotes::Purpose},
};

#[derive(Serialize)]
pub struct Restoration {
    pub packages: Vec<PackageResult>,
    #[serde(skip)]
    pub took: Duration,
    /// How much longer the recorded builds took than the restores.
    #[serde(skip)]
    pub saved: Duration,
}

/// Restores the prefixes with these hashes, and their run-time dependencies.
pub fn restore(session: &Session, hashes: &[String]) -> Result<WithStatus<Restoration>> {
    let started = Instant::now();
    let remotes = session.remotes(Purpose::Restore)?;
    let report = session
        .installer(&session.sources()?)?
        .restore_hashes(&remotes, hashes)?;
    let saved = report
        .outcomes
        .iter()
        .map(|outcome| outcome.saved)
        .fold(Duration::ZERO, Duration::saturating_add);
    let packages = report
        .outcomes
        .into_iter()
        .map(|outcome| PackageResult::of_restore(outcome, &session.store));
    Ok(WithStatus {
        result: Restoration {
            packages: packages.collect(),
            took: started.elapsed(),
            saved,
        },
        status: report.error.map_or(Ok(()), Err),
    })
}
