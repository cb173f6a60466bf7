//! Hands a downloaded compiler and downloaded tools to the user's own build.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{EnvChange, Handoff, path_text};
use crate::{
    plan::{ExternalUse, Plan},
    store::Download,
};

impl Handoff {
    /// Returns the directories that go on `PATH`.
    pub(super) fn add_downloads(&mut self, plan: &Plan, tools: &[Arc<Download>]) -> Vec<PathBuf> {
        let store = &plan.store;
        if !tools.is_empty() {
            // CMake would find the libraries that it is linked with itself, such as zlib and curl.
            let prefixes = tools
                .iter()
                .flat_map(|tool| [store.link(&tool.key), store.prefix(&tool.key)]);
            let prefixes: Vec<String> = prefixes.map(|prefix| path_text(&prefix)).collect();
            self.cmake
                .insert("CMAKE_SYSTEM_IGNORE_PREFIX_PATH".to_owned(), prefixes.join(";"));
        }
        let compiler = plan.downloads.compiler.as_ref();
        if let Some(compiler) = compiler {
            let externals = ExternalUse::of(plan.runtime_packages());
            // A linker with a sysroot looks for a library's own dependencies only there, whatever the RUNPATH says.
            let mut for_linker: Vec<String> = self
                .library_dirs
                .iter()
                .map(|directory| format!("-Wl,-rpath-link,{directory}"))
                .collect();
            for_linker.push(externals.linker_flags());
            self.add_flags("_LINKER_FLAGS", "LDFLAGS", for_linker.join(" ").trim());
            self.add_flags("_C_FLAGS", "CFLAGS", &externals.preprocessor_flags());
            self.add_flags("_CXX_FLAGS", "CXXFLAGS", &externals.preprocessor_flags());
            // It does follow a relative RUNPATH, and so finds the libraries of the user's own build.
            self.cmake
                .entry("CMAKE_BUILD_RPATH_USE_ORIGIN".to_owned())
                .or_insert_with(|| "ON".to_owned());
            self.sysroot = Some(path_text(&store.link(&compiler.download.key).join(&compiler.sysroot)));
        }
        let with_programs = || compiler.map(|compiler| &compiler.download).into_iter().chain(tools);
        let all = plan.runtime_downloads().into_iter().chain(with_programs());
        self.downloads = all.map(|download| path_text(&store.link(&download.key))).collect();
        let directories: Vec<PathBuf> = with_programs().map(|download| store.programs(download)).collect();
        self.program_dirs = directories.iter().map(|directory| path_text(directory)).collect();
        directories
    }

    pub(super) fn downloaded_program(&self, name: &str) -> Option<String> {
        let mut paths = self.program_dirs.iter().map(|directory| format!("{directory}/{name}"));
        paths.find(|path| Path::new(path).exists())
    }

    /// Appends `flags` to each CMake variable whose name ends in `cmake_suffix`, and to one environment variable.
    fn add_flags(&mut self, cmake_suffix: &str, variable: &str, flags: &str) {
        if flags.is_empty() {
            return;
        }
        for (_, known) in self.flags.iter_mut().filter(|(name, _)| name.ends_with(cmake_suffix)) {
            *known = format!("{known} {flags}").trim_start().to_owned();
        }
        let change = self
            .env
            .entry(variable.to_owned())
            .or_insert(EnvChange::Surround(String::new(), String::new()));
        if let EnvChange::Surround(_, after) = change {
            *after = format!("{after} {flags}");
        }
    }
}
