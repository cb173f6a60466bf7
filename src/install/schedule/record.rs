//! Records the results of tasks in the graph.

use super::{Executor, NodeState, Scheduler, TaskMessage};
use crate::{
    base::error::Error,
    install::{InstallStatus, cluster::SlurmJobResult, graph::NodeId, tasks::RestoreTaskResult},
};

impl Scheduler<'_, '_> {
    pub(super) fn record(&mut self, message: TaskMessage) {
        if !matches!(message, TaskMessage::Staged { .. }) {
            self.running_tasks -= 1;
        }
        match message {
            TaskMessage::Staged {
                id,
                references,
                publish,
            } => {
                self.graph.add_references(id, references);
                self.states[id.0] = NodeState::Staged(publish);
            }
            TaskMessage::RestoreEnded(id, Ok(result)) => self.record_restore(id, result),
            TaskMessage::FetchEnded(id, Ok(())) => self.states[id.0] = NodeState::BuildQueued,
            TaskMessage::RestoreEnded(id, Err(error)) | TaskMessage::FetchEnded(id, Err(error)) => {
                self.record_task_error(id, error);
            }
            TaskMessage::BuildEnded(id, result, took) => {
                self.graph[id].took = took;
                match result {
                    Ok(status) => self.record_installed(id, status),
                    Err(error) => self.record_task_error(id, error),
                }
            }
            TaskMessage::PushEnded(id, result) => {
                self.running_pushes -= 1;
                self.graph[id].pushed = Some(result);
            }
            TaskMessage::Panicked(panic) => {
                self.cancel();
                std::panic::resume_unwind(panic);
            }
        }
        self.add_new_nodes();
    }

    fn record_restore(&mut self, id: NodeId, result: RestoreTaskResult) {
        match result {
            RestoreTaskResult::Restored { took, build_time } => {
                self.graph[id].took = took;
                self.graph[id].saved = build_time.saturating_sub(took);
                self.record_installed(id, InstallStatus::Restored);
            }
            RestoreTaskResult::AlreadyPresent => self.record_installed(id, InstallStatus::Present),
            RestoreTaskResult::Discarded => self.states[id.0] = NodeState::RestoreQueued,
            RestoreTaskResult::FallBack(method) => {
                self.graph.set_method(id, method);
                self.states[id.0] = NodeState::Idle;
            }
        }
    }

    /// A failed job does not cancel the run. The other jobs have waited for their turn in the queue, so they finish.
    pub(super) fn poll_slurm(&mut self) {
        let Some(Executor::Slurm(slurm)) = &mut self.executor else {
            return;
        };
        let polled = slurm.poll();
        for (id, result) in slurm.take_results() {
            match result {
                SlurmJobResult::Installed { status, took } => {
                    self.graph[id].took = took;
                    self.record_installed(id, status);
                }
                SlurmJobResult::Failed(error) => {
                    let error = self.installer.report_failure(error);
                    self.record_failure(id, error);
                }
                SlurmJobResult::RejectedAgain(error) => self.record_failure(id, error),
                SlurmJobResult::Cancelled => self.record_end(id, InstallStatus::Skipped),
            }
        }
        self.add_new_nodes();
        if let Err(error) = polled {
            self.abort(error);
        }
    }

    fn record_installed(&mut self, id: NodeId, status: InstallStatus) {
        self.record_end(id, status);
        // A restore has added them before it published the prefix.
        if status != InstallStatus::Restored {
            self.graph.add_stored_references(id);
        }
        if self.push.is_some() {
            self.push_queue.push_back(id);
        }
    }

    fn record_task_error(&mut self, id: NodeId, error: Error) {
        // After a cancellation, a task's error is a consequence and not another failure.
        if self.token.is_cancelled() {
            self.record_end(id, InstallStatus::Skipped);
            return;
        }
        let error = self.installer.report_failure(error);
        self.record_failure(id, error);
        if !self.installer.keep_going {
            self.cancel();
        }
    }

    fn record_failure(&mut self, id: NodeId, error: Error) {
        self.graph[id].failure = Some(error);
        self.record_end(id, InstallStatus::Failed);
    }

    fn record_end(&mut self, id: NodeId, status: InstallStatus) {
        self.graph[id].status = status;
        self.states[id.0] = NodeState::Idle;
    }
}
