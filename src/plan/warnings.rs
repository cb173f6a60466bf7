//! The warnings about a plan. Most are about places where a program could get another copy of a library than the graph's.
//!
//! These checks read directories, so they are no part of planning. They run when something is installed or started.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{Package, Plan, SearchPaths, external::in_any_library_directory, wrappers};
use crate::{
    base::{
        error::{Error, ErrorKind, Result},
        pattern,
        system_directory::is_system_directory,
    },
    recipe::{ConcretePackage, condition_holds, satisfies, version_satisfies},
    spec::Spec,
    toolchain::{External, Machine},
};

/// A warning about shadowed libraries lists at most this many.
const MOST_LISTED: usize = 5;

/// One message for each external of the machine that does not go with another of `packages`.
fn external_conflicts(packages: &[&Arc<Package>]) -> Vec<Error> {
    let (mut conflicts, mut searched) = (Vec::new(), BTreeSet::new());
    for external in packages {
        let Some(found) = external.of_machine() else { continue };
        conflicts.extend(unmet_requirements(external, packages));
        // A build is never pointed at the system's directories or at a Python environment.
        if found.python.is_none() && !is_system_directory(&found.prefix) && searched.insert(&found.prefix) {
            conflicts.extend(packages.iter().filter_map(|built| second_copy(external, found, built)));
        }
    }
    conflicts
}

impl Package {
    /// Fails if this is a strict build that sees both sides of one of the [`external_conflicts`].
    ///
    /// Release 1 built the built-in recipes beside such externals, and that must go on working. They get the warning, and
    /// fail only if their build really takes the other copy.
    pub fn check_externals(&self) -> Result<()> {
        if self.recipe.is_built_in || !self.build().is_some_and(|build| build.spec.is_strict) {
            return Ok(());
        }
        match external_conflicts(&self.build_closure()).into_iter().next() {
            Some(conflict) => Err(conflict
                .context(format_args!("{} cannot be built", self.key.label()))
                .with_kind(ErrorKind::NoSolution)
                .note("its build sees both, and it is strict: it has format 2 or is portable")),
            None => Ok(()),
        }
    }
}

/// The resolver gives an external no dependencies, so nothing has yet compared its recipe's `depends` with the graph.
fn unmet_requirements(external: &Package, packages: &[&Arc<Package>]) -> Vec<Error> {
    let no_providers = BTreeMap::new();
    let rules =
        external.recipe.rules.iter().filter(|rule| {
            rule.condition.settings.is_empty() && condition_holds(&rule.condition, external, &no_providers)
        });
    let mut unmet = BTreeMap::new();
    for spec in rules.flat_map(|rule| &rule.depends) {
        let Some(other) = packages.iter().find(|other| other.key.name == spec.name) else {
            continue;
        };
        if meets(other, spec) {
            continue;
        }
        let (name, label) = (&spec.name, external.key.label());
        let error = Error::other(format!(
            "the external {label} needs `{spec}`, and the graph's {} is not that",
            other.key.label()
        ))
        .note(format!("{label} is in {}", external.prefix.display()))
        .note(format!("{} is in {}", other.key.label(), other.prefix.display()))
        .help(format!(
            "ask for `{spec}`, or name the {name} that it was built with: `--external {name}=DIR`"
        ));
        // A later rule usually has the narrower bound.
        unmet.insert(name, error);
    }
    unmet.into_values().collect()
}

/// What is not known of an external is not held against it.
fn meets(package: &Package, spec: &Spec) -> bool {
    match (package.build(), package.version()) {
        (Some(_), version) => satisfies(&spec.constraint, version, &package.variants),
        (None, None) => true,
        (None, version) => version_satisfies(&spec.constraint, version),
    }
}

/// Looks in an external's prefix for the headers and libraries that the recipe of `built` promises.
fn second_copy(external: &Package, found: &External, built: &Package) -> Option<Error> {
    let name = &built.key.name;
    let promised = built.build()?.spec.checks.iter().map(|check| check.glob.clone());
    let copy = promised
        .chain([format!("lib/lib{name}.so")])
        .filter(|glob| identifies_package(glob))
        .find_map(|glob| {
            let files = pattern::find(&found.prefix, &in_any_library_directory(&glob));
            files.ok()?.into_iter().next()
        })?;
    let message = format!(
        "the external {} has its own copy of {name}, and the graph builds {}",
        external.key.name,
        built.key.label()
    );
    Some(
        Error::other(message)
            .note(format!("the external's copy has {}", copy.display()))
            .note(format!("the graph's copy is in {}", built.prefix.display()))
            .help(format!(
                "take both from one place with `--external {name}={}`, or name a {} that has a prefix of its own",
                found.prefix.display(),
                external.key.name
            )),
    )
}

/// A glob such as `lib/*.so` or `share/LICENSE` would match the files of any package.
fn identifies_package(glob: &str) -> bool {
    let file = glob.rsplit('/').next().unwrap_or(glob);
    (glob.starts_with("lib/") || glob.starts_with("include/"))
        && !file.starts_with('*')
        && !file.starts_with("lib*")
        && file.contains('.')
}

impl Plan {
    /// What the user should know about the compilers, the externals and the downloads of this plan.
    pub fn all_warnings(&self, machine: &Machine) -> Vec<Error> {
        let mut warnings = machine.take_skipped();
        warnings.append(&mut self.warnings());
        warnings.append(&mut external_conflicts(&self.packages.iter().collect::<Vec<_>>()));
        warnings.append(&mut wrappers::mismatches(self, machine));
        warnings
    }

    /// A warning if the loader would take one of the graph's libraries from `library_path`, which is the value of
    /// `LD_LIBRARY_PATH`. It searches there before it reads a RUNPATH. The plan must be installed.
    pub fn shadowed_libraries(&self, library_path: &[PathBuf]) -> Option<Error> {
        let mut packages = self.runtime_packages();
        packages.retain(|package| package.of_machine().is_none());
        let mut directories = SearchPaths::for_users(&packages).lib;
        let runtime = self.downloads.compiler.as_ref().map(|compiler| &compiler.runtime.key);
        directories.extend(runtime.map(|key| self.store.link(key).join("lib")));

        let mut shadowed = Vec::new();
        for own in directories.iter().flat_map(|directory| loadable_libraries(directory)) {
            let mut candidates = library_path
                .iter()
                .filter_map(|first| Some(first.join(own.file_name()?)));
            if let Some(other) = candidates.find(|other| other.is_file())
                && other.canonicalize().ok() != own.canonicalize().ok()
            {
                shadowed.push(format!("{} is loaded in place of {}", other.display(), own.display()));
            }
        }
        if shadowed.is_empty() {
            return None;
        }
        let more = shadowed.split_off(shadowed.len().min(MOST_LISTED)).len();
        shadowed.extend((more > 0).then(|| format!("and {more} more")));
        let warning = Error::other("LD_LIBRARY_PATH has other copies of the graph's libraries, and they come first");
        let help = "take those directories out of LD_LIBRARY_PATH, or unload the module that added them";
        Some(shadowed.into_iter().fold(warning, Error::note).help(help))
    }
}

/// The shared libraries in `directory`. If there is a `libz.so.1`, only the linker asks for `libz.so`.
fn loadable_libraries(directory: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(directory).into_iter().flatten().flatten();
    let names: BTreeSet<String> = entries
        .filter_map(|entry| entry.file_name().into_string().ok())
        .collect();
    let is_loadable = |name: &&String| {
        let versioned = format!("{name}.");
        name.contains(".so.") || name.ends_with(".so") && !names.iter().any(|other| other.starts_with(&versioned))
    };
    let loadable = names.iter().filter(is_loadable);
    loadable.map(|name| directory.join(name)).collect()
}
