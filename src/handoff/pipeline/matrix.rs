//! Sorts the build jobs into stages, and reads and writes them as JSON.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use serde::{Deserialize, Serialize};

use super::{CiHost, StackCommand};
use crate::{
    base::{
        digest::Digest,
        error::{Error, Result},
        text::Text,
    },
    plan::{Package, Plan, pending_dependencies},
    spec::Name,
    store::Key,
};

const FORMAT: u32 = 1;

/// Builds one package and pushes it.
#[derive(Clone, Serialize, Deserialize)]
pub struct CiJob {
    #[serde(flatten)]
    pub key: Key,
    /// The lanes that need this package. The job builds it with the settings of the first one.
    pub lanes: Vec<Name>,
    /// The hashes of the jobs that must succeed first.
    pub needs: Vec<Digest>,
    #[serde(flatten)]
    pub host: CiHost,
    /// A command line for a POSIX shell.
    pub command: String,
}

#[derive(Deserialize)]
pub struct Matrix {
    /// A job needs only jobs of earlier stages. No stage is empty.
    pub stages: Vec<Vec<CiJob>>,
}

/// The packages to build, with dependencies first. A build-only dependency counts only if its dependent must be built.
pub fn missing_from_remote<'a>(plan: &'a Plan, on_remote: &HashSet<Digest>) -> Vec<&'a Arc<Package>> {
    let mut needed: HashSet<&Digest> = plan.roots.iter().map(|root| &root.key.hash).collect();
    let mut missing = Vec::new();
    for package in plan.packages.iter().rev() {
        if needed.contains(&package.key.hash) {
            let is_missing = package.build().is_some() && !on_remote.contains(&package.key.hash);
            let dependencies = package
                .dependencies
                .iter()
                .filter(|dependency| is_missing || !dependency.build_only);
            needed.extend(dependencies.map(|dependency| &dependency.package.key.hash));
            if is_missing {
                missing.push(package);
            }
        }
    }
    missing.reverse();
    missing
}

impl CiJob {
    /// The jobs for the `packages` of one lane. Dependencies must come before their dependents.
    pub fn all(packages: &[&Arc<Package>], lane: Option<&Name>, host: &CiHost, invocation: &StackCommand) -> Vec<Self> {
        let hashes: HashSet<&Digest> = packages.iter().map(|package| &package.key.hash).collect();
        let lane_flag = lane.map(|lane| format!("--lane={lane}")).unwrap_or_default();
        let job = |package: &&Arc<Package>| {
            let (key, needs) = (
                package.key.clone(),
                pending_dependencies(package, |dependency| hashes.contains(&dependency.key.hash)),
            );
            Self {
                lanes: lane.into_iter().cloned().collect(),
                needs: needs
                    .into_iter()
                    .map(|dependency| dependency.key.hash.clone())
                    .collect(),
                host: host.clone(),
                command: invocation.line(
                    "cache warm",
                    &format!("{lane_flag} --only={}/{}", key.name, key.hash.short()),
                ),
                key,
            }
        };
        packages.iter().map(job).collect()
    }
}

impl Matrix {
    /// Puts each job into the earliest stage that it can run in. Jobs with the same hash are merged into the first.
    pub fn new(jobs: impl IntoIterator<Item = CiJob>) -> Result<Self> {
        let (mut stages, mut positions) = (Vec::<Vec<CiJob>>::new(), HashMap::<Digest, (usize, usize)>::new());
        for job in jobs {
            if let Some((stage, index)) = positions.get(&job.key.hash) {
                let lanes = &mut stages[*stage][*index].lanes;
                for lane in job.lanes {
                    if !lanes.contains(&lane) {
                        lanes.push(lane);
                    }
                }
                continue;
            }
            let unknown = |hash: &Digest| {
                Error::usage(format!(
                    "the job for {} needs {}, which no earlier job builds",
                    job.key.label(),
                    hash.short()
                ))
                .help("give `--with` only whole files, as `stack export matrix` wrote them")
            };
            let mut stage = 0;
            for hash in &job.needs {
                let (earlier, _) = positions.get(hash).ok_or_else(|| unknown(hash))?;
                stage = stage.max(earlier + 1);
            }
            stages.resize_with(stages.len().max(stage + 1), Vec::new);
            positions.insert(job.key.hash.clone(), (stage, stages[stage].len()));
            stages[stage].push(job);
        }
        Ok(Self { stages })
    }

    pub fn parse(text: &Text) -> Result<Self> {
        #[derive(Deserialize)]
        struct Header {
            format: u32,
        }
        let file = text.origin.as_deref().unwrap_or_default();
        let unreadable = |cause| {
            Error::usage(format!("{file} is not a matrix: {cause}")).help("`stack export matrix -o FILE` writes one")
        };
        let Header { format } = serde_json::from_str(&text.content).map_err(unreadable)?;
        if format > FORMAT {
            return Err(Error::newer_format(file, format, FORMAT));
        }
        serde_json::from_str(&text.content).map_err(unreadable)
    }

    /// Writes each job on its own line, so that the file is easy to read and to compare.
    pub fn to_json(&self, directory: &str) -> String {
        let job = |job: &CiJob| format!("  {}", serde_json::to_string(job).expect("a job is plain data"));
        let stage = |jobs: &Vec<CiJob>| format!("\n [\n{}\n ]", jobs.iter().map(job).collect::<Vec<_>>().join(",\n"));
        let stages = self.stages.iter().map(stage).collect::<Vec<_>>().join(",");
        format!(
            "{{\"format\": {FORMAT}, \"directory\": {}, \"stages\": [{stages}]}}\n",
            serde_json::json!(directory)
        )
    }
}
