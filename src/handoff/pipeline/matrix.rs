//! The jobs in stages, and their form as JSON.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use serde::{Deserialize, Serialize};

use super::{Host, Invocation};
use crate::{
    base::{
        digest::Digest,
        error::{Error, Result},
        text::Text,
    },
    plan::{Package, Plan, awaited},
    spec::Name,
    store::Key,
};

const FORMAT: u32 = 1;

/// Builds one package and pushes it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Job {
    #[serde(flatten)]
    pub key: Key,
    /// The lanes that lack it. It is built as the first of them says.
    pub lanes: Vec<Name>,
    /// The hashes of the jobs that must have ended well.
    pub needs: Vec<Digest>,
    #[serde(flatten)]
    pub host: Host,
    /// For a POSIX shell.
    pub command: String,
}

#[derive(Deserialize)]
pub struct Matrix {
    /// A job needs only jobs of earlier stages. No stage is empty.
    pub stages: Vec<Vec<Job>>,
}

/// What `plan` uses and the remote lacks, with what those builds need and it lacks too; dependencies first.
pub fn lacking<'a>(plan: &'a Plan, on_remote: &HashSet<Digest>) -> Vec<&'a Arc<Package>> {
    let mut needed: HashSet<&Digest> = plan.roots.iter().map(|root| &root.key.hash).collect();
    let mut lacking = Vec::new();
    for package in plan.packages.iter().rev() {
        if needed.contains(&package.key.hash) {
            let is_lacking = package.build().is_some() && !on_remote.contains(&package.key.hash);
            let depends = package.depends.iter().filter(|dependency| is_lacking || !dependency.build_only);
            needed.extend(depends.map(|dependency| &dependency.package.key.hash));
            lacking.extend(is_lacking.then_some(package));
        }
    }
    lacking.reverse();
    lacking
}

impl Job {
    /// The jobs for the `packages` of one lane, which are in order.
    pub fn all(packages: &[&Arc<Package>], lane: Option<&Name>, host: &Host, invocation: &Invocation) -> Vec<Self> {
        let hashes: HashSet<&Digest> = packages.iter().map(|package| &package.key.hash).collect();
        let lane_flag = lane.map(|lane| format!("--lane={lane}")).unwrap_or_default();
        let job = |package: &&Arc<Package>| {
            let (key, needs) = (package.key.clone(), awaited(package, |below| hashes.contains(&below.key.hash)));
            Self {
                lanes: lane.into_iter().cloned().collect(),
                needs: needs.into_iter().map(|below| below.key.hash.clone()).collect(),
                host: host.clone(),
                command: invocation
                    .line("cache warm", &format!("{lane_flag} --only={}/{}", key.name, key.hash.short())),
                key,
            }
        };
        packages.iter().map(job).collect()
    }
}

impl Matrix {
    /// Puts each job into the earliest stage that it can run in. Of those with one hash, the first is kept.
    pub fn new(jobs: impl IntoIterator<Item = Job>) -> Result<Self> {
        let (mut stages, mut places) = (Vec::<Vec<Job>>::new(), HashMap::<Digest, (usize, usize)>::new());
        for job in jobs {
            if let Some((stage, index)) = places.get(&job.key.hash) {
                let lanes = &mut stages[*stage][*index].lanes;
                lanes.extend(Vec::from_iter(job.lanes.into_iter().filter(|lane| !lanes.contains(lane))));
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
            let after = |hash| places.get(hash).map(|(stage, _)| stage + 1).ok_or_else(|| unknown(hash));
            let stage = job.needs.iter().try_fold(0, |latest, hash| after(hash).map(|stage| latest.max(stage)))?;
            stages.resize_with(stages.len().max(stage + 1), Vec::new);
            places.insert(job.key.hash.clone(), (stage, stages[stage].len()));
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

    /// One line for each job.
    pub fn to_json(&self, directory: &str) -> String {
        let job = |job: &Job| format!("  {}", serde_json::to_string(job).expect("a job is plain data"));
        let stage = |jobs: &Vec<Job>| format!("\n [\n{}\n ]", jobs.iter().map(job).collect::<Vec<_>>().join(",\n"));
        let stages = self.stages.iter().map(stage).collect::<Vec<_>>().join(",");
        format!("{{\"format\": {FORMAT}, \"directory\": {}, \"stages\": [{stages}]}}\n", serde_json::json!(directory))
    }
}
