//! What a bundle still needs of the machine, and what in it cannot move.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use super::{HOME, Paths, movable::Finding};
use crate::{
    base::error::Error,
    handoff::merge::{Merged, without_dots},
    plan::Plan,
    spec::Version,
    store::Key,
};

pub struct Report {
    pub packages: usize,
    pub files: usize,
    /// The oldest glibc that it runs on, and a file that needs this version.
    pub glibc: Option<(Version, String)>,
    /// The externals, drivers and other libraries that the machine must bring.
    pub needs: Vec<String>,
    /// One line for each package whose files name a fixed directory.
    pub fixed_paths: Vec<String>,
    pub warnings: Vec<Error>,
}

impl Report {
    pub(super) fn new(plan: &Plan, merged: Merged, findings: &[Finding]) -> Self {
        let (mut libraries, mut fixed) = (BTreeMap::new(), BTreeMap::<Option<&Key>, Vec<&Path>>::new());
        for finding in findings {
            for library in &finding.missing_libraries {
                libraries.entry(library).or_insert(&finding.file);
            }
            let owner = merged.owners.get(&finding.file);
            let is_moved = || finding.is_compiled && owner.is_some_and(|key| is_moved_by_variables(plan, key));
            if finding.has_fixed_path && !is_moved() {
                fixed.entry(owner).or_default().push(&finding.file);
            }
        }
        // The files themselves say which libraries are missing, also those that the builds have reported.
        let mut needs = merged.needs;
        needs.retain(|need| !need.contains(" (needed by "));
        needs.extend(
            libraries
                .iter()
                .map(|(library, file)| format!("{library} (needed by {})", file.display())),
        );
        let mut warnings = merged.warnings;
        warnings.extend(findings.iter().find_map(stale_warning));
        if let Some((library, file)) = libraries.iter().find(|(library, _)| library.contains('/')) {
            let warning = Error::other(format!(
                "{} names a library by its path, so it cannot move",
                file.display()
            ));
            warnings.push(
                warning
                    .note(*library)
                    .help("link it with `-L` and `-l`, or give the library a soname"),
            );
        }
        let versions = findings
            .iter()
            .filter_map(|finding| Some((finding.glibc.clone()?, finding.file.display().to_string())));
        Self {
            packages: merged.packages,
            files: findings.len(),
            glibc: versions.max(),
            needs,
            fixed_paths: fixed
                .iter()
                .map(|(owner, files)| describe_fixed(*owner, files))
                .collect(),
            warnings,
        }
    }
}

/// Whether a variable stands for the whole prefix, and not for only one directory in it.
fn is_moved_by_variables(plan: &Plan, key: &Key) -> bool {
    let packages = plan.packages.iter().filter(|package| package.stored_key() == key);
    let mut paths = packages.flat_map(|package| package.recipe.bundle.variables.values());
    paths.any(|path| path.as_os_str().is_empty())
}

/// One line for each link that leads out of the bundle, or to nothing.
pub(super) fn outside_links(top: &Path, paths: &Paths) -> Vec<String> {
    let describe = |link: &PathBuf| {
        let target = std::fs::read_link(top.join(link)).ok()?;
        let stays_inside = without_dots(&Path::new("top").join(link).with_file_name(&target)).starts_with("top");
        let is_whole = stays_inside && top.join(link).exists();
        (!is_whole).then(|| format!("{} ({} links to it)", target.display(), link.display()))
    };
    paths.iter().filter_map(describe).collect()
}

fn describe_fixed(owner: Option<&Key>, files: &[&Path]) -> String {
    let first = files[0].display();
    let subject = match files.len() - 1 {
        0 => format!("{first} names"),
        others => format!("{first} and {others} more name"),
    };
    match owner {
        Some(key) => format!("{}: {subject} {HOME}", key.label()),
        None => format!("your own tree: {subject} a fixed directory: the cache, {HOME} or its own prefix"),
    }
}

fn stale_warning(finding: &Finding) -> Option<Error> {
    let directory = finding.stale_directories.first()?;
    let message = format!(
        "{} was linked with a prefix that the graph does not have",
        finding.file.display()
    );
    Some(
        Error::other(message)
            .note(directory)
            .help("build and install it again, and then export"),
    )
}
