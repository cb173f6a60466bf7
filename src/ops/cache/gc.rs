//! `cache gc`.

use std::time::Duration;

use serde::Serialize;

use crate::{
    base::error::{Error, Result},
    ops::{Session, remotes::Purpose},
    store::{GcLimits, Removed},
};

/// The age limit if the user gives no limit at all.
const DEFAULT_AGE: Duration = Duration::from_secs(30 * 24 * 60 * 60);

pub struct GcOptions {
    pub max_bytes: Option<u64>,
    pub max_age: Option<Duration>,
    pub dry_run: bool,
}

#[derive(Serialize)]
pub struct GcReport {
    pub removed: Vec<Removed>,
    pub freed_bytes: u64,
    pub kept_bytes: u64,
    pub dry_run: bool,
    /// Whether the prefixes that must be kept are larger than the size limit.
    #[serde(skip)]
    pub is_over_limit: bool,
}

pub fn gc(session: &Session, options: &GcOptions) -> Result<GcReport> {
    let GcOptions {
        max_bytes,
        max_age,
        dry_run,
    } = *options;
    let limits = match (max_bytes, max_age) {
        (None, None) => GcLimits {
            size: None,
            age: Some(DEFAULT_AGE),
        },
        (size, age) => GcLimits { size, age },
    };
    // Only the flag selects a remote. One that is configured for restores must not be emptied by a local `gc`.
    let collected = match session.flags().remotes.len() {
        0 => session.store.collect(limits, dry_run)?,
        1 => session
            .remotes(Purpose::Gc)?
            .collect(limits, &session.store.needed_by_projects()?, dry_run)?,
        _ => return Err(Error::usage("`stack cache gc` takes one `--remote`").help("run it once for each")),
    };
    Ok(GcReport {
        freed_bytes: collected.removed.iter().map(|removed| removed.bytes).sum(),
        kept_bytes: collected.kept_size,
        is_over_limit: max_bytes.is_some_and(|limit| collected.kept_size > limit),
        removed: collected.removed,
        dry_run,
    })
}
