//! Chooses where builds run.

use std::sync::Arc;

use crate::{
    base::error::Result,
    build::Jobserver,
    install::{Installer, cluster::SlurmExecutor},
};

pub(super) enum Executor<'a> {
    /// Builds run on this machine, and share these job slots.
    Local(Arc<Jobserver>),
    /// Each build is a Slurm job.
    Slurm(Box<SlurmExecutor<'a>>),
}

impl<'a> Executor<'a> {
    pub fn new(installer: &'a Installer) -> Result<Self> {
        Ok(match &installer.cluster {
            Some(cluster) => Self::Slurm(Box::new(SlurmExecutor::new(installer, cluster)?)),
            None => Self::Local(Arc::new(Jobserver::new(installer.jobs)?)),
        })
    }
}
