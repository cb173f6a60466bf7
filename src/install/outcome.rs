//! What became of a package.

use std::{sync::Arc, time::Duration};

use serde::Serialize;

use crate::{
    base::{
        error::{Error, Result},
        phases::Phases,
    },
    plan::Package,
    remote::Pushed,
    store::Store,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Present,
    External,
    Missing,
    Built,
    Restored,
    Failed,
    /// Not tried: something failed first, or only a build that was not needed would have used it.
    Skipped,
}

impl Status {
    pub fn is_usable(self) -> bool {
        matches!(self, Self::Present | Self::External | Self::Built | Self::Restored)
    }
}

#[derive(Clone)]
pub struct Outcome {
    pub package: Arc<Package>,
    pub status: Status,
    pub took: Duration,
    pub phases: Phases,
    pub failure: Option<Error>,
    /// Why no earlier build serves.
    pub miss: Option<String>,
    /// How much longer its build took than its restore.
    pub saved: Duration,
    pub pushed: Option<Result<Pushed>>,
}

impl Outcome {
    /// How the package stands before anything is done.
    pub fn before(package: &Arc<Package>, store: &Store) -> Self {
        let status = match package.build() {
            None => Status::External,
            Some(_) if store.has(&package.key) => Status::Present,
            Some(_) => Status::Missing,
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
