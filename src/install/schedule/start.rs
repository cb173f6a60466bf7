//! Decides which tasks are ready, and starts them.

use std::{
    cmp::Reverse,
    collections::HashSet,
    sync::{Arc, mpsc},
    time::{Duration, Instant},
};

use super::{Executor, NodeState, ScheduledBuild, Scheduler, TaskMessage};
use crate::{
    base::{error::Result, process_limits},
    build::Jobserver,
    install::Installer,
    install::{
        InstallStatus,
        graph::{InstallNode, NodeId},
        lookup::InstallMethod,
        tasks::{BuildTask, FetchTask, PushTask, RestoreTask},
    },
    plan::Package,
    plan::build_system,
};

const MAX_DOWNLOADS: usize = 8;
/// This also counts the restores that wait for their dependencies. Each of them keeps a thread and a lock file open.
const MAX_RESTORES: usize = 64;
const MAX_FETCHES: usize = 4;
const MAX_PUSHES: usize = 4;
/// More builds start than there are job slots, because some of them may only wait for another process.
const BUILDS_PER_JOB_SLOT: usize = 2;

const DEFAULT_BUILD_TIME: Duration = Duration::from_secs(60);
/// `autogen.sh` and `configure` use one core for a long time, so they should start while other builds can use the rest.
const DEFAULT_AUTOTOOLS_BUILD_TIME: Duration = Duration::from_secs(180);

impl Scheduler<'_, '_> {
    pub(super) fn start_ready_tasks(&mut self) -> Result<()> {
        let (restores, new_builds) = self.queue_missing_packages();
        if self.first_downloads.is_some() || !new_builds.is_empty() {
            self.download_for(&restores, &new_builds)?;
        }
        self.start_restores(&restores)?;
        if !new_builds.is_empty() {
            self.schedule_builds(&new_builds)?;
        }
        self.start_fetches()?;
        match &self.executor {
            Some(Executor::Local(jobserver)) => self.start_local_builds(&Arc::clone(jobserver)),
            Some(Executor::Slurm(_)) => self.submit_slurm_jobs(),
            None => Ok(()),
        }
    }

    /// Queues the missing packages that the roots need now. Returns all queued restores and the newly queued builds,
    /// both with dependencies first.
    fn queue_missing_packages(&mut self) -> (Vec<NodeId>, Vec<NodeId>) {
        let cache_only = self.installer.cache_only;
        let is_built = |node: &InstallNode| node.needs_build() && node.package.is_some() && !cache_only;
        let needed = self.graph.missing(self.roots, is_built);
        if needed.iter().any(|id| self.graph[*id].method.is_none()) {
            self.installer.find_methods(self.remotes, self.graph);
            self.add_new_nodes();
            return self.queue_missing_packages();
        }
        let mut new_builds = Vec::new();
        for id in needed {
            if !matches!(self.states[id.0], NodeState::Idle) {
                continue;
            }
            self.states[id.0] = if is_built(&self.graph[id]) {
                new_builds.push(id);
                NodeState::FetchQueued
            } else if self.graph[id].needs_build() {
                NodeState::Unavailable
            } else {
                NodeState::RestoreQueued
            };
        }
        let mut restores = self.dependencies_first();
        restores.retain(|id| matches!(self.states[id.0], NodeState::RestoreQueued));
        (restores, new_builds)
    }

    fn download_for(&mut self, restores: &[NodeId], builds: &[NodeId]) -> Result<()> {
        let builds: Vec<_> = builds.iter().map(|id| self.package(*id)).collect();
        let mut downloads = self.installer.downloads_for_builds(&builds)?;
        let entries = restores
            .iter()
            .filter_map(|id| self.graph[*id].method.as_ref()?.entry());
        downloads.extend(entries.flat_map(|entry| entry.downloads.iter().cloned()));
        let in_any_case = self.first_downloads.take().unwrap_or_default();
        // With only restores to do, the rest is downloaded after them, so that they do not wait for the compiler.
        if !builds.is_empty() {
            downloads.extend_from_slice(in_any_case);
        }
        self.installer.downloader.install(&downloads)?;
        self.installer
            .set_up_externals(self.graph.nodes().iter().filter_map(|node| node.package.as_ref()))
    }

    fn dependencies_first(&self) -> Vec<NodeId> {
        self.graph.closure(&Vec::from_iter(self.graph.ids()), |_| true)
    }

    /// Prepares the executor for these builds, and sorts all builds by priority again.
    fn schedule_builds(&mut self, new_builds: &[NodeId]) -> Result<()> {
        self.installer.explain_misses(self.remotes, self.graph, new_builds);
        let Installer {
            machine,
            downloader,
            progress,
            ..
        } = self.installer;
        for id in new_builds {
            let all = self.graph.nodes().iter().filter_map(|node| node.package.as_ref());
            if let Some(hint) = self.package(*id).long_build_hint(all, machine, downloader.is_allowed) {
                progress.status("Hint", hint);
            }
        }
        if self.executor.is_none() {
            self.executor = Some(Executor::new(self.installer)?);
        }
        for &id in new_builds {
            let expected_time = self.expected_build_time(&self.package(id));
            self.builds.push(ScheduledBuild {
                id,
                expected_time,
                priority: 0,
            });
        }

        let mut own_times = vec![Duration::ZERO; self.states.len()];
        for build in &self.builds {
            own_times[build.id.0] = build.expected_time;
        }
        let mut remaining_paths = vec![Duration::ZERO; self.states.len()];
        for id in self.dependencies_first().into_iter().rev() {
            remaining_paths[id.0] = remaining_paths[id.0].saturating_add(own_times[id.0]);
            for dependency in self.graph[id].all_dependencies() {
                remaining_paths[dependency.0] = remaining_paths[dependency.0].max(remaining_paths[id.0]);
            }
        }
        for build in &mut self.builds {
            build.priority = u64::try_from(remaining_paths[build.id.0].as_millis()).unwrap_or(u64::MAX);
        }
        self.builds.sort_by_key(|build| (Reverse(build.priority), build.id));
        Ok(())
    }

    fn expected_build_time(&self, package: &Package) -> Duration {
        if let Some(latest) = self.installer.store.recent_builds(&package.key.name, 1).last() {
            latest.build_time
        } else if package
            .build()
            .is_some_and(|build| build_system(build.system).starts_slowly())
        {
            DEFAULT_AUTOTOOLS_BUILD_TIME
        } else {
            DEFAULT_BUILD_TIME
        }
    }

    fn start_restores(&mut self, queued: &[NodeId]) -> Result<()> {
        for &id in queued {
            if self.count(|state| matches!(state, NodeState::Restoring)) >= MAX_DOWNLOADS
                || self.count(is_being_restored) >= MAX_RESTORES
            {
                break;
            }
            let node = &self.graph[id];
            let (Some(method), Some(pending_dependencies)) = (&node.method, self.awaited_restores(id)) else {
                continue;
            };
            // A prefix of a moved cache is relocated and published in one step, so it starts after its dependencies.
            if matches!(method, InstallMethod::MovedCache(_)) && !pending_dependencies.is_empty() {
                continue;
            }
            let task = RestoreTask {
                key: node.key.clone(),
                method: method.clone(),
                phases: node.phases.clone(),
            };
            let (installer, remotes, token) = (self.installer, self.remotes, self.token.clone());
            let sender = self.sender.clone();
            let wait_for_dependencies = move |references| {
                let (publish, decision) = mpsc::channel();
                sender
                    .send(TaskMessage::Staged {
                        id,
                        references,
                        publish,
                    })
                    .is_ok()
                    && decision.recv().is_ok()
            };
            self.spawn(move || {
                TaskMessage::RestoreEnded(id, task.run(installer, remotes, &token, wait_for_dependencies))
            })?;
            self.states[id.0] = NodeState::Restoring;
        }
        Ok(())
    }

    /// Publishes each staged prefix whose dependencies are installed.
    ///
    /// If a dependency has failed or must now be built, the prefix is discarded and queued again. Otherwise its task
    /// would keep the lock, and a place among the restores, for the whole build.
    pub(super) fn release_staged_prefixes(&mut self) {
        for id in self.graph.ids() {
            let NodeState::Staged(publish) = &self.states[id.0] else {
                continue;
            };
            match self.awaited_restores(id) {
                Some(pending_dependencies) if !pending_dependencies.is_empty() => continue,
                // If the task has panicked, its own message says so.
                Some(_) => _ = publish.send(()),
                None => {}
            }
            self.states[id.0] = NodeState::Restoring;
        }
    }

    fn start_fetches(&mut self) -> Result<()> {
        let free = MAX_FETCHES.saturating_sub(self.count(|state| matches!(state, NodeState::Fetching)));
        for ScheduledBuild { id, .. } in self
            .builds_in(|state| matches!(state, NodeState::FetchQueued))
            .take(free)
        {
            let task = FetchTask {
                package: self.package(id),
                phases: self.graph[id].phases.clone(),
            };
            let (installer, token) = (self.installer, self.token.clone());
            self.spawn(move || TaskMessage::FetchEnded(id, task.run(installer, &token)))?;
            self.states[id.0] = NodeState::Fetching;
        }
        Ok(())
    }

    fn start_local_builds(&mut self, jobserver: &Arc<Jobserver>) -> Result<()> {
        let mut running = self.count(|state| matches!(state, NodeState::Building));
        let max_builds = (BUILDS_PER_JOB_SLOT * jobserver.jobs).min(process_limits::max_builds());
        for build in self.builds_in(|state| matches!(state, NodeState::BuildQueued)) {
            if running >= max_builds {
                break;
            }
            let id = build.id;
            if self
                .pending_dependencies(self.graph[id].all_dependencies(), |_| false)
                .is_none()
            {
                continue;
            }
            let task = self.build_task(build);
            let (installer, jobserver, token) = (self.installer, Arc::clone(jobserver), self.token.clone());
            self.spawn(move || {
                let started = Instant::now();
                let result = task.run(installer, &jobserver, &token);
                TaskMessage::BuildEnded(id, result, started.elapsed())
            })?;
            self.states[id.0] = NodeState::Building;
            running += 1;
        }
        Ok(())
    }

    /// A job is submitted before its dependencies are built, so that it waits in Slurm's queue and survives `stack`.
    fn submit_slurm_jobs(&mut self) -> Result<()> {
        for build in self.builds_in(|state| matches!(state, NodeState::BuildQueued)) {
            let id = build.id;
            let is_job = |state: &NodeState| matches!(state, NodeState::Submitted);
            let Some(after) = self.pending_dependencies(self.graph[id].all_dependencies(), is_job) else {
                continue;
            };
            let (task, label) = (self.build_task(build), self.unique_label(id));
            if let Some(Executor::Slurm(slurm)) = &mut self.executor {
                slurm.submit(id, task, label, after)?;
                self.states[id.0] = NodeState::Submitted;
            }
        }
        Ok(())
    }

    pub(super) fn start_pushes(&mut self) {
        let Some(verify_level) = self.push else { return };
        while self.running_pushes < MAX_PUSHES
            && let Some(id) = self.push_queue.pop_front()
        {
            let task = PushTask {
                key: self.graph[id].key.clone(),
                verify_level,
            };
            let (installer, remotes) = (self.installer, self.remotes);
            match self.spawn(move || TaskMessage::PushEnded(id, task.run(installer, remotes))) {
                Ok(()) => self.running_pushes += 1,
                Err(error) => self.graph[id].pushed = Some(Err(error)),
            }
        }
    }

    fn awaited_restores(&self, id: NodeId) -> Option<Vec<NodeId>> {
        self.pending_dependencies(self.graph[id].runtime_dependencies.iter().copied(), is_being_restored)
    }

    /// Among `dependencies` and all that they need at run time, finds those that are still in progress.
    ///
    /// Returns `None` if one of them is neither installed nor in progress.
    fn pending_dependencies(
        &self,
        dependencies: impl Iterator<Item = NodeId>,
        is_in_progress: impl Fn(&NodeState) -> bool,
    ) -> Option<Vec<NodeId>> {
        let mut pending: Vec<_> = dependencies.collect();
        let (mut visited, mut pending_dependencies) = (HashSet::new(), Vec::new());
        while let Some(id) = pending.pop() {
            if !visited.insert(id) {
                continue;
            }
            if self.graph[id].status.is_usable() {
                pending.extend(&self.graph[id].runtime_dependencies);
            } else if is_in_progress(&self.states[id.0]) {
                // Its task waits for its own dependencies.
                pending_dependencies.push(id);
            } else {
                return None;
            }
        }
        Some(pending_dependencies)
    }

    /// The builds whose state matches, highest priority first.
    fn builds_in(&self, matches: fn(&NodeState) -> bool) -> std::vec::IntoIter<ScheduledBuild> {
        Vec::from_iter(
            self.builds
                .iter()
                .copied()
                .filter(|build| matches(&self.states[build.id.0])),
        )
        .into_iter()
    }

    fn build_task(&self, ScheduledBuild { id, priority, .. }: ScheduledBuild) -> BuildTask {
        let node = &self.graph[id];
        debug_assert_eq!(node.status, InstallStatus::Missing);
        BuildTask {
            package: self.package(id),
            phases: node.phases.clone(),
            miss: node.miss.clone(),
            priority,
        }
    }

    fn package(&self, id: NodeId) -> Arc<Package> {
        self.graph[id].package.clone().expect("only a planned package is built")
    }

    /// The label includes the hash if two lanes have different builds of one version.
    fn unique_label(&self, id: NodeId) -> String {
        let key = &self.graph[id].key;
        let same_version = |other: &&InstallNode| other.key.name == key.name && other.key.version == key.version;
        if self.graph.nodes().iter().filter(same_version).count() > 1 {
            key.full_label()
        } else {
            key.label()
        }
    }
}

fn is_being_restored(state: &NodeState) -> bool {
    matches!(state, NodeState::Restoring | NodeState::Staged(_))
}
