//! Explains a cache miss: why a package must be built, or cannot be installed at all.

use super::{
    Installer,
    graph::{InstallGraph, InstallNode, NodeId},
    lookup::InstallMethod,
};
use crate::{
    base::{
        error::{Error, ErrorKind},
        parallel,
    },
    plan::{Package, nearest, summarize_changes},
    remote::{Miss, Remotes},
    store::Entry,
};

/// A miss is compared with so many of the latest builds, so that a long history costs nothing.
const MAX_COMPARED_BUILDS: usize = 32;
const ON_NO_REMOTE: &str = "no remote has it";

impl Installer {
    /// Records in each of these nodes why no cache provides it.
    pub(super) fn explain_misses(&self, remotes: &Remotes, graph: &mut InstallGraph, ids: &[NodeId]) {
        let reasons = parallel::map(ids, |id| self.miss_reason(remotes, &graph[*id]));
        for (id, reason) in ids.iter().zip(reasons) {
            graph[*id].miss = reason;
        }
    }

    /// Returns `None` if there is no remote and no earlier build.
    fn miss_reason(&self, remotes: &Remotes, node: &InstallNode) -> Option<String> {
        let Some(InstallMethod::Build(miss)) = &node.method else {
            return None;
        };
        // Such a build says itself which files have changed.
        if node.is_incremental() && self.store.build_dir(&node.key).exists() {
            return None;
        }
        let mut reasons = miss.reasons.clone();
        if let Some(package) = &node.package
            && !miss.is_known
            && let Some(nearest) = self.nearest_build(remotes, package)
        {
            if let Some(reason) = self.why_unusable(package, miss, Some(&nearest)) {
                return Some(reason);
            }
            if let Some(change) = summarize_changes(&nearest.inputs, &package.inputs()) {
                reasons.push(change);
            }
        }
        if !reasons.is_empty() {
            Some(reasons.join("; "))
        } else if remotes.is_empty() {
            None
        } else {
            Some(ON_NO_REMOTE.to_owned())
        }
    }

    pub(super) fn report_miss(&self, label: &str, reason: Option<&str>) {
        if let Some(reason) = reason {
            let verb = if reason == ON_NO_REMOTE {
                "Building"
            } else {
                "Rebuilding"
            };
            self.progress.status(verb, format!("{label}: {reason}"));
        }
    }

    /// Says why an earlier build with the same hash cannot be used, if there was one.
    pub(super) fn why_unusable(&self, package: &Package, miss: &Miss, nearest: Option<&Entry>) -> Option<String> {
        let mut reasons = miss.reasons.clone();
        if !miss.is_known {
            let same_hash = nearest.filter(|entry| entry.key == package.key)?;
            if !self.store.accepts(same_hash) {
                let remotes = Vec::from_iter(same_hash.unsigned_from.iter().map(String::as_str)).join(", ");
                reasons.push(format!(
                    "the copy in the cache rests on unsigned files from {remotes}, which this command does not name"
                ));
            } else if package.revision.is_some() && same_hash.root == self.store.root {
                reasons.push("it has not been built from the checkout as that is now".to_owned());
            } else if same_hash.root == self.store.root {
                reasons.push("its prefix is gone".to_owned());
            } else {
                reasons.push(format!("the cache was moved from {}", same_hash.root.cache()));
            }
        }
        Some(reasons.join("; "))
    }

    /// Finds the earlier build that is most like `package`, among the local builds and the latest of each remote.
    pub(super) fn nearest_build(&self, remotes: &Remotes, package: &Package) -> Option<Entry> {
        if let Ok(same_hash) = self.store.entry(&package.key) {
            return Some(same_hash);
        }
        let history = self.store.recent_builds(&package.key.name, MAX_COMPARED_BUILDS);
        let latest = remotes.latest(&package.key.name, &package.inputs());
        nearest(
            &package.inputs(),
            latest.iter().filter(|entry| entry.key != package.key).chain(&history),
        )
        .cloned()
    }

    /// The error for packages that are in no cache and cannot be built, because of `--cache-only` or because they have
    /// no recipe.
    pub(super) fn unavailable_error(&self, remotes: &Remotes, graph: &mut InstallGraph, ids: &[NodeId]) -> Error {
        self.explain_misses(remotes, graph, ids);
        let mut error = if ids.iter().any(|id| graph[*id].package.is_some()) {
            Error::new(ErrorKind::Refused, "`--cache-only` builds nothing, and some packages are in no cache")
                .help("leave the flag out, or repair what is named above; `stack cache warm` builds what is missing from a remote")
        } else {
            Error::new(
                ErrorKind::Refused,
                "some of the prefixes that are needed are in no cache",
            )
            .help("add the remote that has them with `--remote`, or push them from a machine that has them")
        };
        for id in ids {
            let InstallNode { key, package, miss, .. } = &mut graph[*id];
            let reason = miss.get_or_insert_with(|| "it is not installed, and no remote is named".to_owned());
            let label = if package.is_some() {
                key.label()
            } else {
                key.full_label()
            };
            error = error.note(format!("{label}: {reason}"));
        }
        error
    }
}
