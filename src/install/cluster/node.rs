//! What a Slurm job is given, and what it does with that on its node.
//!
//! The job does not plan. It gets the whole build as a value, checks that its node has the system and the files that
//! were hashed, and runs it. So a recipe, a lock or a branch may change while the job is queued.

use std::{io::Read, path::Path, sync::Arc};

use serde::{Deserialize, Serialize};

use super::wait_until_visible;
use crate::{
    base::{
        cancel::CancellationToken,
        error::{Error, ErrorKind, Result},
        files, format,
        phases::Phases,
    },
    build::Jobserver,
    build_spec::{BuildRequest, DependencyOrigin},
    install::Installer,
    plan::{refingerprint, summarize_changes},
};

const FORMAT: u32 = 3;

#[derive(Serialize, Deserialize)]
pub struct SlurmJobSpec {
    format: u32,
    build: BuildRequest,
}

impl SlurmJobSpec {
    pub(super) fn new(build: BuildRequest) -> Self {
        Self { format: FORMAT, build }
    }

    /// Writes itself into `directory`, and returns a batch script that hands it to `command`. It is not put into the
    /// script, because Slurm limits a script's size and a build contains its patches.
    pub(super) fn save(&self, directory: &Path, command: &[String]) -> Result<String> {
        let path = directory.join(format!("{}.json", self.build.key.directory_name()));
        files::write_json(&path, self)?;
        let unquotable = |_| Error::usage("an argument contains a NUL, which no job can be given");
        let command = shlex::try_join(command.iter().map(String::as_str)).map_err(unquotable)?;
        let path = shlex::try_join([&*path.to_string_lossy()]).map_err(unquotable)?;
        Ok(format!("#!/bin/sh\nexec {command} <{path}\n"))
    }

    pub fn read(mut source: impl Read) -> Result<Self> {
        let mut bytes = Vec::new();
        source.read_to_end(&mut bytes)?;
        format::refuse_newer("the job's description", &bytes, FORMAT)?;
        serde_json::from_slice(&bytes).map_err(|cause| {
            Error::usage(format!("the job's description cannot be read: {cause}"))
                .help("if stack was upgraded while the job was queued, run the same command again")
        })
    }

    /// Builds the package, unless it is already installed.
    pub fn run(&self, installer: &Installer, node: &str) -> Result<()> {
        let (build, store) = (&self.build, &installer.store);
        if let Some(difference) = self.difference_on_node(installer)? {
            let label = build.key.label();
            let message = format!("{label} was not built, since {node} differs from the plan: {difference}");
            return Err(Error::new(ErrorKind::NoSolution, message).help(
                "the plan is made where `--slurm` is run: run it on a node like that one, or choose other nodes under \
                 `[slurm]`",
            ));
        }
        let _lease = store.lease(build.visible_prefixes().chain([&build.key]));
        for key in build.visible_prefixes() {
            if !wait_until_visible(store, key) {
                return Err(
                    Error::other(format!("{} is not in the cache as {node} sees it", key.label()))
                        .help("the cache directory must be on a file system that all nodes share"),
                );
            }
        }
        installer
            .missing_tools([(&*build.spec, &*build.host_tools)])
            .map_err(|error| error.context(node))?;
        let jobserver = Jobserver::new(installer.jobs)?;
        installer.build_unless_present(
            build,
            &jobserver,
            &Phases::default(),
            None,
            0,
            &CancellationToken::current(),
        )?;
        Ok(())
    }

    fn difference_on_node(&self, installer: &Installer) -> Result<Option<String>> {
        let (build, machine) = (&self.build, &installer.machine);
        let on_node = refingerprint(Arc::unwrap_or_clone(Arc::clone(&build.spec)), machine)?;
        if let Some(change) = summarize_changes(&build.spec.inputs(), &on_node.inputs()) {
            return Ok(Some(change));
        }
        for dependency in &build.dependencies {
            if let DependencyOrigin::External {
                installation,
                files,
                download: None,
                ..
            } = &dependency.kind
                && !machine.has_same_external(installation, files)
            {
                let (name, prefix) = (&dependency.key.name, installation.prefix.display());
                return Ok(Some(format!(
                    "the external {name} in {prefix} is missing or has other files"
                )));
            }
        }
        Ok(None)
    }
}
