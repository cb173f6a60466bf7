//! A handoff as a CMake toolchain file, and as arguments. `toolchain.cmake` beside this file holds the logic.

use std::path::{Path, PathBuf};

use super::{Change, Handoff, write_if_changed};
use crate::base::{cmake::quoted, digest::Digest, environ::USUAL_NAME, error::Result};

/// By the start of this line, both CMake files tell a toolchain file of stack's from one of the user's.
const HEADER: &str = "# Written by stack, which writes it again when the graph changes. Its values are at the end.\n\n";

/// The file that a project commits and includes before `project()`. Others in the team may have the usual name.
pub fn include_file(program: &str) -> String {
    let names = if program == USUAL_NAME { program.to_owned() } else { format!("{program} {USUAL_NAME}") };
    include_str!("stack.cmake").replace("@NAMES@", &names)
}

impl Handoff {
    pub fn toolchain_file(&self) -> String {
        let list = |name: &str, items: Vec<String>| {
            format!("set({name}{})\n", items.iter().map(|item| format!("\n  {}", quoted(item))).collect::<String>())
        };
        let mut file = format!("{HEADER}{}\n", include_str!("toolchain.cmake"));
        file += &list("_stack_names", self.built.keys().map(ToString::to_string).collect());
        file += &list("_stack_built", self.built.values().cloned().collect());
        file += &list("_stack_prefixes", self.prefixes.clone());
        file += &list("_stack_library_dirs", self.library_dirs.clone());
        file += &list("_stack_stubs", self.stubs.clone());
        file += "_stack_use_prefixes()\n\n";
        for (name, flags) in &self.flags {
            file += &format!("_stack_flags({name} {})\n", quoted(flags));
        }
        for (name, value) in &self.cmake {
            file += &match compiler_language(name) {
                Some(language) => format!("_stack_compiler({language} {})\n", quoted(value)),
                None => format!("_stack_variable({name} {})\n", quoted(value)),
            };
        }
        file += "_stack_drop_old_variables()\n\n";
        // CMake would take a compiler's flags from `CC` a second time, and has the prefixes already.
        let needed = |name: &str| !["CC", "CXX", "FC", "CMAKE_PREFIX_PATH"].contains(&name);
        for (name, change) in self.env.iter().filter(|(name, _)| needed(name)) {
            file += &match change {
                Change::Set(value) => format!("set(ENV{{{name}}} {})\n", quoted(value)),
                Change::Prepend(directories) => {
                    format!("_stack_prepend_env({name} {})\n", quoted(&directories.join(":")))
                }
                Change::Around(before, after) => {
                    format!("_stack_surround_env({name} {} {})\n", quoted(before), quoted(after))
                }
            };
        }
        file
    }

    /// Writes the toolchain file into the cache, named by its content, for a build that has no project to hold it.
    pub fn toolchain_file_in(&self, cache: &Path) -> Result<PathBuf> {
        let content = self.toolchain_file();
        let path = cache.join("cmake").join(format!("{}.cmake", Digest::of(&content).short()));
        write_if_changed(&path, &content).map(|_| path)
    }

    /// Each `KEY` and `VALUE` for a `-D`. The toolchain file carries all the rest.
    pub fn cmake_arguments(&self, toolchain_file: &Path) -> Vec<(&str, String)> {
        let named = self.project_names.iter().map(|name| (name.as_str(), self.cmake[name].clone()));
        [("CMAKE_TOOLCHAIN_FILE", toolchain_file.to_string_lossy().into_owned())].into_iter().chain(named).collect()
    }
}

/// Whether a value stays whole when a script splits its line and a shell reads it.
pub fn is_plain(value: &str) -> bool {
    value.chars().all(|letter| letter.is_alphanumeric() || "/._-+,:=@%~^".contains(letter))
}

fn compiler_language(variable: &str) -> Option<&str> {
    variable.strip_prefix("CMAKE_")?.strip_suffix("_COMPILER").filter(|language| !language.contains('_'))
}
