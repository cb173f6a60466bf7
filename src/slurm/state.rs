//! The states of a job, as "JOB STATE CODES" in the manual of `squeue` lists them.

use super::JobId;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Queued,
    Running,
    /// On its way from one state to another, or in one that a later Slurm has added.
    Changing,
    Ended(End),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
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
pub struct Seen {
    pub state: State,
    pub node: String,
    /// Why it is queued.
    reason: String,
}

impl Seen {
    pub const FORGOTTEN: Self =
        Self { state: State::Ended(End::Forgotten), node: String::new(), reason: String::new() };

    pub(super) fn parse(line: &str) -> Option<(JobId, Self)> {
        let [id, state, node, reason] = line.splitn(4, '|').map(str::trim).collect::<Vec<_>>()[..] else { return None };
        let state = match state {
            "PENDING" | "REQUEUED" | "REQUEUE_FED" | "REQUEUE_HOLD" | "RESV_DEL_HOLD" | "SPECIAL_EXIT" => State::Queued,
            "RUNNING" => State::Running,
            "COMPLETED" => State::Ended(End::Completed),
            "FAILED" => State::Ended(End::Failed),
            "CANCELLED" => State::Ended(End::Cancelled),
            "PREEMPTED" => State::Ended(End::Preempted),
            "TIMEOUT" | "DEADLINE" => State::Ended(End::TimedOut),
            "OUT_OF_MEMORY" => State::Ended(End::OutOfMemory),
            "NODE_FAIL" | "BOOT_FAIL" => State::Ended(End::NodeFailed),
            _ => State::Changing,
        };
        Some((id.parse().ok()?, Self { state, node: node.to_owned(), reason: reason.to_owned() }))
    }

    /// Why it is queued, if that is more than waiting for its turn. Some of these reasons never pass.
    pub fn obstacle(&self) -> Option<&str> {
        let is_usual = ["", "None", "Dependency", "Priority", "Resources"].contains(&self.reason.as_str());
        (self.state == State::Queued && !is_usual).then_some(&self.reason)
    }
}

impl End {
    /// Slurm also writes into a job's output why it ends it. That outlasts the controller's memory, and without cgroups
    /// it is the only sign of a lack of memory.
    pub fn refined(self, output: &[String]) -> Self {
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
        let said = signs.into_iter().find(|(sign, _)| output.iter().any(|line| line.contains(sign)));
        said.map_or(self, |(_, end)| end)
    }
}
