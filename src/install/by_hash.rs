//! Restores prefixes by their hashes. It needs no recipe and no source, so it works for what any release has pushed.

use std::{path::PathBuf, time::Duration};

use super::{InstallStatus, Installer, graph::InstallGraph, lookup::InstallMethod, skip_unneeded};
use crate::{
    base::{
        error::{Error, Result},
        parallel,
    },
    remote::{Hit, Remotes},
    store::{Entry, Key},
};

/// The result of [`Installer::restore_hashes`].
pub struct RestoreReport {
    /// There is one outcome for each hash and for each prefix that they need, dependencies first.
    pub outcomes: Vec<RestoreOutcome>,
    /// The command must fail with this error, after it has shown the outcomes.
    pub error: Option<Error>,
}

/// The result of a restore for one prefix.
pub struct RestoreOutcome {
    pub key: Key,
    /// It is `None` if no cache has a usable copy.
    pub entry: Option<Entry>,
    /// The prefix's link in the store.
    pub prefix: PathBuf,
    pub status: InstallStatus,
    /// The time that the restore saved, compared with the recorded build time.
    pub saved: Duration,
    pub failure: Option<Error>,
    /// Why no cache could provide it.
    pub miss: Option<String>,
}

impl Installer {
    /// Restores the prefixes that have these hashes, and all that they need. Each hash is as the user typed it.
    ///
    /// No remote is asked for a prefix that is installed. If a hash is found nowhere, nothing is restored.
    pub fn restore_hashes(&self, remotes: &Remotes, hashes: &[String]) -> Result<RestoreReport> {
        let mut installed = self.store.entries()?;
        installed.retain(|entry| self.store.accepts(entry));
        let find = |typed: &String| -> Result<(Key, Option<Hit>)> {
            if let Some(entry) = find_installed(&installed, typed) {
                return Ok((entry.key.clone(), None));
            }
            let hit = remotes.find_by_hash(typed)?;
            Ok((hit.entry().key.clone(), Some(hit)))
        };
        let (keys, hits): (Vec<_>, Vec<_>) = parallel::try_map(hashes, find)?.into_iter().unzip();

        self.store.mark_as_cache()?;
        let mut graph = InstallGraph::new(&self.store, &[]);
        let roots = graph.add_roots(&keys);
        for (&id, hit) in roots.iter().zip(hits) {
            if let Some(hit) = hit {
                graph.set_method(id, InstallMethod::Remote(Box::new(hit)));
            }
        }
        let mut error = self.run_scheduler(remotes, &mut graph, (&roots, &[]), None)?;
        skip_unneeded(&mut graph, error.is_some());
        if let Some(failure) = graph.nodes().iter().find_map(|node| node.failure.as_ref()) {
            let failed = graph.nodes().iter().filter(|node| node.failure.is_some());
            let labels: Vec<_> = failed.map(|node| node.key.label()).collect();
            error = Some(Error::new(
                failure.kind,
                format!("could not restore {}", labels.join(", ")),
            ));
        }

        let mut outcomes = Vec::new();
        for id in graph.closure(&roots, |_| false) {
            let node = &graph[id];
            if node.status == InstallStatus::Present {
                self.store.mark_used(&node.key);
            }
            let entry = if node.status.is_usable() {
                self.store.entry(&node.key).ok()
            } else {
                node.method.as_ref().and_then(InstallMethod::entry).cloned()
            };
            outcomes.push(RestoreOutcome {
                key: node.key.clone(),
                entry,
                prefix: self.store.link(&node.key),
                status: node.status,
                saved: node.saved,
                failure: node.failure.clone(),
                miss: node.miss.clone(),
            });
        }
        Ok(RestoreReport { outcomes, error })
    }
}

/// Finds the only installed prefix with this hash. The remotes explain what is wrong with a hash that is too short.
fn find_installed<'a>(installed: &'a [Entry], typed: &str) -> Option<&'a Entry> {
    let digits = typed.strip_prefix('/').unwrap_or(typed).to_ascii_lowercase();
    let mut matching = installed
        .iter()
        .filter(|entry| digits.starts_with(entry.key.hash.short()) && entry.key.hash.as_str().starts_with(&digits));
    let first = matching.next()?;
    if matching.next().is_none() { Some(first) } else { None }
}
