//! Decides which other prefixes a prefix needs. `gc` keeps them, and a push and a restore bring them along.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use super::StandardTools;
use crate::{
    build_spec::BuildRequest,
    store::{Download, Key},
};

/// The prefixes that the build sees and that are not declared as run-time dependencies. An installed file may still
/// name one of them, as a script does that calls a generator by its path.
pub fn candidates(request: &BuildRequest, tools: &StandardTools) -> Vec<Key> {
    let built = request
        .dependencies
        .iter()
        .filter(|dependency| dependency.external().is_none());
    let built = built
        .filter(|dependency| !dependency.at_run_time)
        .map(|dependency| &dependency.key);
    let keys: BTreeSet<&Key> = built
        .chain(
            request
                .downloads()
                .chain(&tools.downloads)
                .map(|download| &download.key),
        )
        .collect();
    keys.into_iter().cloned().collect()
}

/// The compiler's runtime, the prebuilt run-time dependencies, and any other download that the prefix refers to.
pub fn needed_downloads(request: &BuildRequest, tools: &StandardTools, referenced: &[Key]) -> Vec<Arc<Download>> {
    let runtime = request
        .spec
        .downloads
        .iter()
        .filter_map(|download| download.runtime.as_ref());
    let prebuilt = request
        .runtime_dependencies()
        .filter_map(|dependency| dependency.download());
    let others = request
        .downloads()
        .chain(&tools.downloads)
        .filter(|download| referenced.contains(&download.key));
    let needed: BTreeMap<_, _> = runtime
        .chain(prebuilt)
        .chain(others)
        .map(|download| (&download.key, download))
        .collect();
    needed.into_values().cloned().collect()
}

/// The direct run-time dependencies, and then those [`candidates`] that the prefix refers to.
pub fn needed_prefixes(request: &BuildRequest, referenced: Vec<Key>) -> Vec<Key> {
    let mut needed = Vec::new();
    for direct in request.spec.dependencies.iter().filter(|direct| !direct.build_only) {
        let installed = request
            .dependencies
            .iter()
            .find(|installed| installed.key.hash == direct.hash);
        if let Some(installed) = installed.filter(|installed| installed.external().is_none()) {
            needed.push(installed.key.clone());
        }
    }
    let is_built = |key: &Key| request.dependencies.iter().any(|dependency| dependency.key == *key);
    needed.extend(referenced.into_iter().filter(is_built));
    needed
}
