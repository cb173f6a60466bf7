//! What one job asks of Slurm: the build's needs, cut to fit a node, and the user's settings.

use crate::{base::environ::Environ, project::SlurmSettings};

const MEBIBYTE: u64 = 1 << 20;

#[derive(Clone, Copy)]
pub struct Needs {
    pub cpus: usize,
    pub memory_per_cpu: u64,
}

/// One line of `sinfo`.
pub struct Node {
    partition: String,
    in_default_partition: bool,
    cpus: usize,
    /// In MiB. None where the cluster does not count memory, which Slurm shows as 1.
    memory: Option<u64>,
}

impl Node {
    pub(super) fn parse(line: &str) -> Option<Self> {
        let [partition, cpus, memory] = line.split_whitespace().collect::<Vec<_>>()[..] else { return None };
        Some(Self {
            partition: partition.trim_end_matches('*').to_owned(),
            in_default_partition: partition.ends_with('*'),
            cpus: cpus.trim_end_matches('+').parse().ok()?,
            memory: Some(memory.trim_end_matches('+').parse().ok()?).filter(|memory| *memory > 1),
        })
    }

    /// The CPUs and the MiB that this node can give.
    fn share(&self, cpus: usize, per_cpu: u64) -> (usize, Option<u64>) {
        let fitting = self.memory.map_or(usize::MAX, |memory| usize::try_from(memory / per_cpu).unwrap_or(usize::MAX));
        let cpus = cpus.min(self.cpus).min(fitting).max(1);
        (cpus, self.memory.map(|memory| memory.min(per_cpu * cpus as u64)))
    }
}

/// Options of `sbatch`.
pub struct Request(pub(super) Vec<String>);

impl Request {
    pub fn new(name: &str, needs: Needs, settings: &SlurmSettings, nodes: &[Node], environ: &Environ) -> Self {
        // The environment beats the files, as it does for every setting.
        let settle = |variable, written: Option<&String>| environ.get(variable).map(str::to_owned).or(written.cloned());
        let partition = settle("SBATCH_PARTITION", settings.partition.as_ref().map(|name| &name.0));
        let account = settle("SBATCH_ACCOUNT", settings.account.as_ref().map(|name| &name.0));
        let time = settle("SBATCH_TIMELIMIT", settings.time.as_ref().map(|limit| &limit.0));
        let extra = || settings.args.iter().map(|option| option.0.as_str());

        let named = extra().rev().find_map(|option| option.strip_prefix("--partition=")).or(partition.as_deref());
        let is_candidate = |node: &&Node| {
            named.map_or(node.in_default_partition, |names| names.split(',').any(|name| name == node.partition))
        };
        let cpus = settings.max_cpus.map_or(needs.cpus, |most| needs.cpus.min(most.get()));
        let per_cpu = needs.memory_per_cpu.div_ceil(MEBIBYTE).max(1);
        let best = nodes.iter().filter(is_candidate).map(|node| node.share(cpus, per_cpu)).max();
        let (cpus, memory) = best.unwrap_or((cpus, Some(per_cpu.saturating_mul(cpus as u64))));
        // Slurm refuses two ways of asking for memory.
        let asks_for_memory = extra().any(|option| option.starts_with("--mem=") || option.starts_with("--mem-per-"))
            || environ.variables().any(|(name, _)| name.starts_with("SBATCH_MEM_PER_"));
        let memory = memory.filter(|_| !asks_for_memory).map(|mebibytes| format!("{mebibytes}M"));

        let mut options = vec![format!("--job-name={name}"), format!("--cpus-per-task={cpus}")];
        // A job that is queued again starts over in silence; one that ends can be named.
        options.extend(["--nodes=1", "--ntasks=1", "--no-requeue"].map(String::from));
        let valued = [("mem", memory), ("partition", partition), ("account", account), ("time", time)];
        options.extend(valued.into_iter().filter_map(|(option, value)| Some(format!("--{option}={}", value?))));
        options.extend(extra().map(str::to_owned));
        Self(options)
    }
}
