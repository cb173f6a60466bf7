//! The result of an install for one package.

use std::{sync::Arc, time::Duration};

use serde::Serialize;

use crate::{
    base::{
        error::{Error, Result},
        phases::Phases,
    },
    plan::Package,
    remote::PushResult,
    store::Store,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum InstallStatus {
    Present,
    External,
    Missing,
    Built,
    Restored,
    /// It is prebuilt, and this run has downloaded it.
    Downloaded,
    Failed,
    /// It was not installed, because something else failed first, or because no build needed this build-only dependency.
    Skipped,
}

impl InstallStatus {
    pub fn is_usable(self) -> bool {
        matches!(
            self,
            Self::Present | Self::External | Self::Built | Self::Restored | Self::Downloaded
        )
    }
}

#[derive(Clone)]
pub struct PackageOutcome {
    pub package: Arc<Package>,
    pub status: InstallStatus,
    pub took: Duration,
    pub phases: Phases,
    pub failure: Option<Error>,
    /// Why no cache could provide it.
    pub miss: Option<String>,
    /// The time that a restore saved, compared with the recorded build time.
    pub saved: Duration,
    pub pushed: Option<Result<PushResult>>,
}

impl PackageOutcome {
    /// The outcome before anything is installed: the package is external, present or missing.
    pub fn before(package: &Arc<Package>, store: &Store) -> Self {
        let key = package.stored_key();
        let status = if package.of_machine().is_some() {
            InstallStatus::External
        } else if store.has_revision(key, package.revision.as_ref()) {
            InstallStatus::Present
        } else {
            InstallStatus::Missing
        };
        Self {
            package: Arc::clone(package),
            status,
            took: Duration::ZERO,
            phases: Phases::default(),
            failure: None,
            miss: None,
            saved: Duration::ZERO,
            pushed: None,
        }
    }
}
