//! Decides which other prefixes a prefix needs. `gc` keeps them, and a push and a restore bring them along.

use crate::{build_spec::BuildRequest, store::Key};

/// The prefixes that the build sees and that are not declared as run-time dependencies. An installed file may still
/// name one of them, as a script does that calls a generator by its path.
pub fn candidates(request: &BuildRequest) -> Vec<Key> {
    let built = request
        .dependencies
        .iter()
        .filter(|dependency| dependency.external().is_none());
    built
        .filter(|dependency| !dependency.at_run_time)
        .map(|dependency| dependency.key.clone())
        .collect()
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
    needed.extend(referenced);
    needed
}
