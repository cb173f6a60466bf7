//! Finds what a compiler or a tool needs of the user's `LD_LIBRARY_PATH`, as those of a cluster's modules often do.
//!
//! A build never gets that variable. The program that needs it gets only the libraries that it loads.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use super::{Invocation, Machine, named_files::is_script_file, probe, real};
use crate::{
    base::{
        environ::Environ,
        system_directory::{is_in_system_directory, is_system_directory},
    },
    recipe::Language,
};

pub const LIBRARY_PATH: &str = "LD_LIBRARY_PATH";

/// The directories in a `value` of `LD_LIBRARY_PATH`, each once. An empty entry, which a shell's `DIR:$OLD` often
/// leaves, is dropped.
pub fn library_directories(value: Option<&str>, environ: &Environ) -> Vec<PathBuf> {
    let entries = value.into_iter().flat_map(|value| value.split([':', ';']));
    let mut directories = Vec::new();
    for directory in entries
        .filter(|entry| !entry.is_empty())
        .map(|entry| environ.absolute(entry))
    {
        if !directories.contains(&directory) {
            directories.push(directory);
        }
    }
    directories
}

impl Machine {
    /// The directories of `LD_LIBRARY_PATH` that `program` might need. The system's programs need none, and what
    /// `stack` has installed must never change a hash.
    fn offered_directories(&self, program: &Path) -> Vec<PathBuf> {
        let mut directories = library_directories(self.environ.get(LIBRARY_PATH), &self.environ);
        if directories.is_empty() || is_in_system_directory(program) || self.is_in_cache(program) {
            return Vec::new();
        }
        directories.retain(|directory| !is_system_directory(directory) && !self.is_in_cache(directory));
        directories
    }

    /// How to start a compiler, with the directories that it cannot do without.
    pub(super) fn invocation(&self, program: PathBuf, flags: Vec<String>, language: Language) -> Invocation {
        let mut invocation = Invocation {
            flags,
            ..Invocation::without_flags(program)
        };
        let offered = self.offered_directories(&invocation.program);
        if offered.is_empty() {
            return invocation;
        }
        // It is often the back end that needs a library, so the compiler has to compile something.
        let name = if language == Language::Fortran {
            "f95"
        } else {
            language.name()
        };
        let works = |directories: &[PathBuf]| {
            let trial = Invocation {
                library_path: directories.to_vec(),
                ..invocation.clone()
            };
            trial.output(&["-x", name, "-c", "/dev/null", "-o", "trial.o"]).is_ok()
        };
        let question = ("library path", &invocation, language, &offered);
        let needed = self.probe_cache.recall(question, |watched| {
            watched.extend(self.follow([invocation.program.clone()], &BTreeSet::new())?.watched());
            watched.extend(offered.iter().cloned());
            Ok(fewest(&offered, works))
        });
        invocation.library_path = needed.unwrap_or_default();
        invocation
    }

    /// The libraries that a tool must be given, since it does not find them all without `LD_LIBRARY_PATH`. For a script,
    /// they are those of the programs that it names.
    pub fn tool_libraries(&self, program: &Path) -> Vec<PathBuf> {
        let offered = self.offered_directories(program);
        if offered.is_empty() {
            return Vec::new();
        }
        let libraries = self
            .probe_cache
            .recall(("tool libraries", program, &offered), |watched| {
                let named = self.follow([program.to_owned()], &BTreeSet::new())?;
                watched.extend(named.watched().chain(offered.iter().cloned()));
                let mut libraries = Vec::new();
                for file in named.found.iter().filter(|file| !is_script_file(file)) {
                    let needed = fewest(&offered, |directories| missing_libraries(file, directories).is_empty());
                    libraries.extend(libraries_from([file], &needed));
                }
                Ok(libraries)
            });
        libraries.unwrap_or_default()
    }

    /// Says which libraries keep a tool from starting, even with the user's `LD_LIBRARY_PATH`.
    pub fn why_tool_cannot_start(&self, program: &Path) -> Option<String> {
        if is_in_system_directory(program) {
            return None;
        }
        let missing = missing_libraries(program, &self.offered_directories(program));
        (!missing.is_empty()).then(|| missing.join("; "))
    }
}

/// The libraries outside the system's directories that `programs` load with this `library_path`. A library may look for
/// another beside itself, so these also include those that are found without the path.
pub(super) fn libraries_from<'a>(
    programs: impl IntoIterator<Item = &'a PathBuf>,
    library_path: &[PathBuf],
) -> BTreeSet<PathBuf> {
    if library_path.is_empty() {
        return BTreeSet::new();
    }
    let listings = programs
        .into_iter()
        .map(|program| probe::library_listing(&real(program), library_path));
    let libraries = listings.flat_map(|listing| probe::listed_libraries(&listing));
    libraries.filter(|library| !is_in_system_directory(library)).collect()
}

/// The lines in which the loader misses a library, or a version in one.
fn missing_libraries(program: &Path, library_path: &[PathBuf]) -> Vec<String> {
    let listing = probe::library_listing(&real(program), library_path);
    let lines = listing
        .lines()
        .filter(|line| line.contains("not found") || line.contains("cannot open"));
    lines.map(|line| line.trim().to_owned()).collect()
}

/// Drops each directory without which a program still works. The last is tried first, so that the libraries stay those
/// that the user's shell gives it. If even all of them do not help, none is returned.
fn fewest(offered: &[PathBuf], works: impl Fn(&[PathBuf]) -> bool) -> Vec<PathBuf> {
    if works(&[]) || !works(offered) {
        return Vec::new();
    }
    let mut kept = offered.to_vec();
    for index in (0..kept.len()).rev() {
        let directory = kept.remove(index);
        if !works(&kept) {
            kept.insert(index, directory);
        }
    }
    kept
}
