//! Parses the output of `squeue`. Its manual lists the states under "JOB STATE CODES".

use super::JobId;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JobState {
    Queued,
    Running,
    /// The job is between two states, or in a state that a later Slurm has added.
    Changing,
    Ended(JobEnd),
}

/// How a job has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JobEnd {
    Completed,
    /// Its script's exit code was not zero.
    Failed,
    Cancelled,
    Preempted,
    TimedOut,
    OutOfMemory,
    NodeFailed,
    /// The controller no longer knows it.
    Forgotten,
}

/// One line of `squeue`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct JobStatus {
    pub state: JobState,
    pub host: String,
    /// Why it is queued.
    reason: String,
}

impl JobStatus {
    pub const FORGOTTEN: Self = Self {
        state: JobState::Ended(JobEnd::Forgotten),
        host: String::new(),
        reason: String::new(),
    };

    pub(super) fn parse(line: &str) -> Option<(JobId, Self)> {
        let [id, state, host, reason] = line.splitn(4, '|').map(str::trim).collect::<Vec<_>>()[..] else {
            return None;
        };
        let state = match state {
            "PENDING" | "REQUEUED" | "REQUEUE_FED" | "REQUEUE_HOLD" | "RESV_DEL_HOLD" | "SPECIAL_EXIT" => {
                JobState::Queued
            }
            "RUNNING" => JobState::Running,
            "COMPLETED" => JobState::Ended(JobEnd::Completed),
            "FAILED" => JobState::Ended(JobEnd::Failed),
            "CANCELLED" => JobState::Ended(JobEnd::Cancelled),
            "PREEMPTED" => JobState::Ended(JobEnd::Preempted),
            "TIMEOUT" | "DEADLINE" => JobState::Ended(JobEnd::TimedOut),
            "OUT_OF_MEMORY" => JobState::Ended(JobEnd::OutOfMemory),
            "NODE_FAIL" | "BOOT_FAIL" => JobState::Ended(JobEnd::NodeFailed),
            _ => JobState::Changing,
        };
        Some((
            id.parse().ok()?,
            Self {
                state,
                host: host.to_owned(),
                reason: reason.to_owned(),
            },
        ))
    }

    /// Returns why the job is queued, unless it only waits for its turn. With some of these reasons it never starts.
    pub fn unusual_reason(&self) -> Option<&str> {
        let is_usual = ["", "None", "Dependency", "Priority", "Resources"].contains(&self.reason.as_str());
        if self.state == JobState::Queued && !is_usual {
            Some(&self.reason)
        } else {
            None
        }
    }
}

impl JobEnd {
    /// Looks in the job's output for the reason that Slurm wrote there.
    ///
    /// The output still exists after the controller has forgotten the job. On a cluster without cgroups, it is also the
    /// only sign that the job ran out of memory.
    pub fn refine_with_output(self, output: &[String]) -> Self {
        let signs = [
            ("exceeded memory limit", Self::OutOfMemory),
            ("oom-kill", Self::OutOfMemory),
            ("oom_kill", Self::OutOfMemory),
            ("DUE TO TIME LIMIT", Self::TimedOut),
            ("DUE TO PREEMPTION", Self::Preempted),
            ("DUE TO NODE FAILURE", Self::NodeFailed),
            (" CANCELLED AT ", Self::Cancelled),
        ];
        if !matches!(self, Self::Failed | Self::Cancelled | Self::Forgotten) {
            return self;
        }
        let found = signs
            .into_iter()
            .find(|(sign, _)| output.iter().any(|line| line.contains(sign)));
        found.map_or(self, |(_, end)| end)
    }
}
