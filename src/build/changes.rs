//! Decides how much of a kept build must run again after some files have changed.
//!
//! A build system goes on only from changes that it is known to notice. Any other change starts afresh, which is slow
//! and never wrong.

use std::collections::{BTreeMap, HashSet};

use serde::{Deserialize, Serialize};

use crate::build_spec::{IncrementalRules, Phase, Tracking};

/// The ends of the names of the files that are compiled by themselves. Every makefile follows those.
const COMPILED_FILES: [&str; 13] = [
    ".c", ".cc", ".cpp", ".cxx", ".c++", ".cu", ".hip", ".f", ".f90", ".f95", ".f03", ".f08", ".s",
];

const HEADERS: [&str; 9] = [".h", ".hh", ".hpp", ".hxx", ".cuh", ".inc", ".inl", ".ipp", ".tcc"];

/// Each file's path, and a text that changes with its content.
pub type Files = BTreeMap<String, String>;

/// Where a build starts again. A later variant does more.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Restart {
    Build,
    Configure,
    #[default]
    Afresh,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ChangeKind {
    Added,
    Edited,
    Deleted,
}

pub struct Change<'a> {
    pub path: &'a str,
    pub kind: ChangeKind,
    pub restart: Restart,
}

/// Whose files are compared.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Owner {
    Source,
    /// The paths start with the dependency's name.
    Dependency,
}

impl Restart {
    pub fn first_phase(self) -> Phase {
        match self {
            Self::Build => Phase::Build,
            Self::Configure => Phase::Configure,
            Self::Afresh => Phase::Unpack,
        }
    }
}

impl Change<'_> {
    pub fn describe(&self) -> String {
        let verb = match self.kind {
            ChangeKind::Added => "is new",
            ChangeKind::Edited => "has changed",
            ChangeKind::Deleted => "is gone",
        };
        format!("{} {verb}", self.path)
    }
}

/// `rules.tracking` must be what this source really has.
pub fn between<'a>(old: &'a Files, new: &'a Files, owner: Owner, rules: &IncrementalRules) -> Vec<Change<'a>> {
    let mut changes = Vec::new();
    // What was made from a deleted file may be anywhere in the build directory.
    for path in old.keys().filter(|path| !new.contains_key(*path)) {
        changes.push(Change {
            path,
            kind: ChangeKind::Deleted,
            restart: Restart::Afresh,
        });
    }
    let old_names: HashSet<&str> = old.keys().map(|path| file_name(path)).collect();
    for (path, content) in new {
        let (kind, restart) = match old.get(path) {
            Some(known) if known == content => continue,
            Some(_) => (ChangeKind::Edited, after_edit(path, owner, rules)),
            None => (ChangeKind::Added, after_addition(path, &old_names, rules)),
        };
        let name = file_name(path);
        let may_be_input_of_prepare =
            rules.is_prepared && owner == Owner::Source && !is_compiled(name) && !is_header(name);
        let restart = if may_be_input_of_prepare {
            Restart::Afresh
        } else {
            restart
        };
        changes.push(Change { path, kind, restart });
    }
    changes
}

/// Whether automake's `make install` does all that `make` would, and no slower. Each of them visits every directory, so
/// leaving `make` out saves a large part of a small build.
///
/// `make install` runs one job at a time, so this is for one compiled file. A makefile that was written by hand may install
/// without building.
pub fn suits_make_install(changes: &[Change<'_>], source: &Files) -> bool {
    let is_written_by_hand = |path: &String| {
        let stem = path.strip_suffix(".in").unwrap_or(path);
        let is_makefile = ["Makefile", "makefile", "GNUmakefile"].contains(&file_name(stem));
        is_makefile && !source.contains_key(&format!("{stem}.am"))
    };
    matches!(changes, [one] if one.kind == ChangeKind::Edited && is_compiled(one.path) && source.contains_key(one.path))
        && source.contains_key("Makefile.am")
        && !source.keys().any(is_written_by_hand)
}

fn after_edit(path: &str, owner: Owner, rules: &IncrementalRules) -> Restart {
    let name = file_name(path);
    let in_dependency = path.split_once('/').filter(|_| owner == Owner::Dependency);
    let is_followed = if is_build_file(name, rules) {
        return configure_or(Restart::Afresh, rules);
    } else if in_dependency.is_some_and(|(_, inside)| inside.starts_with("bin/")) {
        // The build may have generated code with that program.
        false
    } else if owner == Owner::Dependency && (name.ends_with(".so") || name.contains(".so.")) {
        true
    } else if name.ends_with(".a") {
        rules.tracking == Tracking::Everything
    } else if owner == Owner::Source && rules.configure_cache.is_some() && !is_compiled(name) && !is_header(name) {
        // CMake may have read it, as it often does a file with the version.
        return Restart::Configure;
    } else {
        rules.tracking != Tracking::Sources || owner == Owner::Source && is_compiled(name)
    };
    if is_followed { Restart::Build } else { Restart::Afresh }
}

fn after_addition(path: &str, old_names: &HashSet<&str>, rules: &IncrementalRules) -> Restart {
    let name = file_name(path);
    if is_build_file(name, rules) {
        configure_or(Restart::Afresh, rules)
    } else if old_names.contains(name) && !is_compiled(name) {
        // It may hide a header of the same name, and no list of dependencies has a file that did not exist.
        Restart::Afresh
    } else if rules.tracking != Tracking::Everything && is_makefile(name) {
        // It may set flags, and make does not notice those.
        Restart::Afresh
    } else {
        // CMake finds files by a pattern only when it configures.
        configure_or(Restart::Build, rules)
    }
}

fn configure_or(otherwise: Restart, rules: &IncrementalRules) -> Restart {
    match rules.configure_cache {
        Some(_) => Restart::Configure,
        None => otherwise,
    }
}

fn is_build_file(name: &str, rules: &IncrementalRules) -> bool {
    rules.build_files.iter().any(|end| name.ends_with(end))
}

/// Also a part that a makefile includes, such as `config.mk` or `Makefile.inc`.
fn is_makefile(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    name.ends_with(".mk") || name.starts_with("make.") || name.contains("makefile")
}

fn is_compiled(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    COMPILED_FILES.iter().any(|end| name.ends_with(end))
}

fn is_header(name: &str) -> bool {
    HEADERS.iter().any(|end| name.ends_with(end))
}

fn file_name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}
