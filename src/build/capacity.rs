//! Finds the CPUs and the memory that this process may really use, which decide the default number of job slots.
//!
//! A container or a Slurm job sees all of its machine but may use only a part. The CPUs come from the affinity mask and
//! the cgroup's quota. The memory is the lowest cgroup limit, or else the installed memory. Without `-j` there is one
//! slot for each CPU, but no more than one for each GiB, because the kernel kills compilers when memory runs out.

use std::path::{Path, PathBuf};

/// The memory that one compile job is assumed to need, if its recipe has no `memory-per-job`.
pub const DEFAULT_JOB_MEMORY: u64 = 1 << 30;

#[derive(Clone, Copy, Debug)]
pub struct ResourceLimits {
    pub cpus: usize,
    /// In bytes.
    pub memory: u64,
}

impl ResourceLimits {
    pub fn of_this_process() -> Self {
        // The standard library follows both the affinity mask and the cgroup's CPU quota.
        let cpus = std::thread::available_parallelism().map_or(1, usize::from);
        let info = rustix::system::sysinfo();
        #[allow(clippy::useless_conversion, reason = "it is narrower on 32-bit systems")]
        let installed = u64::from(info.totalram) * u64::from(info.mem_unit);
        let groups = std::fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
        Self {
            cpus,
            memory: cgroup_memory(Path::new("/sys/fs/cgroup"), &groups).map_or(installed, |limit| limit.min(installed)),
        }
    }

    pub fn default_jobs(self) -> usize {
        self.cpus.min(self.jobs_that_fit(DEFAULT_JOB_MEMORY))
    }

    /// Returns how many jobs of this size fit into memory, but at least one.
    pub fn jobs_that_fit(self, job_memory: u64) -> usize {
        usize::try_from(self.memory / job_memory).unwrap_or(usize::MAX).max(1)
    }
}

/// Returns the lowest memory limit of the process's cgroup and its ancestors, for cgroup v1 and v2.
///
/// `groups` is the content of `/proc/self/cgroup`, whose lines are `ID:CONTROLLERS:PATH`.
fn cgroup_memory(mount: &Path, groups: &str) -> Option<u64> {
    let limit_files = |line: &str| -> Option<Vec<PathBuf>> {
        let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
        let (top, file) = match controllers {
            "" => (mount.to_owned(), "memory.max"),
            _ if controllers.split(',').any(|name| name == "memory") => (mount.join("memory"), "memory.limit_in_bytes"),
            _ => return None,
        };
        Some(
            Path::new(path.trim_start_matches('/'))
                .ancestors()
                .map(|group| top.join(group).join(file))
                .collect(),
        )
    };
    groups
        .lines()
        .filter_map(limit_files)
        .flatten()
        .filter_map(|file| std::fs::read_to_string(file).ok()?.trim().parse().ok())
        .min()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::files::write_atomically;

    #[test]
    fn the_lowest_limit_above_a_cgroup_counts() {
        let mount = tempfile::tempdir().unwrap();
        let limits = [
            ("ci/memory.max", "3000\n"),
            ("ci/job/memory.max", "max\n"),
            ("memory/old/memory.limit_in_bytes", "2000\n"),
        ];
        for (file, limit) in limits {
            write_atomically(&mount.path().join(file), limit).unwrap();
        }
        assert_eq!(cgroup_memory(mount.path(), "0::/ci/job\n"), Some(3000));
        assert_eq!(cgroup_memory(mount.path(), "5:cpu:/ci\n4:memory:/old\n"), Some(2000));
        assert_eq!(cgroup_memory(mount.path(), "0::/\n"), None);
    }

    #[test]
    fn many_cores_and_little_memory_give_few_jobs() {
        assert_eq!(
            ResourceLimits {
                cpus: 64,
                memory: 4 << 30
            }
            .default_jobs(),
            4
        );
        assert_eq!(
            ResourceLimits {
                cpus: 2,
                memory: 64 << 30
            }
            .default_jobs(),
            2
        );
        assert_eq!(
            ResourceLimits {
                cpus: 8,
                memory: 1 << 20
            }
            .default_jobs(),
            1
        );
    }
}
