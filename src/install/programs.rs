//! Decides what else is on the `PATH` of one build, apart from its hashed programs and the standard tools that it lists.

use std::{collections::BTreeMap, path::PathBuf};

use super::Installer;
use crate::{
    base::environ::{SYSTEM_PATH, is_program},
    build::RefusedCompilers,
    build_spec::{BuildRequest, SearchPaths, Shim, StepKind},
    recipe::Language,
    store::PROGRAMS_DIR,
    toolchain::usual_names,
};

impl Installer {
    /// The programs that belong with the standard tools of a build, such as the `aclocal` of its `automake`.
    pub(super) fn companion_tools(&self, request: &BuildRequest) -> BTreeMap<String, PathBuf> {
        if has_locked_tools(request) {
            return BTreeMap::new();
        }
        let optional = request.spec.steps.iter().filter_map(|step| match &step.action {
            StepKind::Run(command) => command.needs_tool.as_deref(),
            _ => None,
        });
        let listed = request.host_tools.iter().map(|tool| tool.name.as_str());
        let mut programs = self.machine.suite_programs(&listed.chain(optional).collect::<Vec<_>>());
        programs.retain(|name, _| !request.spec.programs.contains_key(name));
        programs
    }

    /// How a build starts each of its standard tools.
    pub(super) fn tool_shims(&self, tools: &BTreeMap<String, PathBuf>) -> BTreeMap<String, Shim> {
        let shim = |(name, path): (&String, &PathBuf)| {
            let shim = Shim {
                libraries: self.machine.tool_libraries(path),
                search_paths: self.machine.families.suites().search_paths(name, tools),
                ..Shim::of_program(path)
            };
            (name.clone(), shim)
        };
        tools.iter().map(shim).collect()
    }

    /// The usual names are refused on every machine. The others are refused where they exist, and are missing elsewhere.
    /// Both make a call fail, so the hash need not know which it is.
    pub(super) fn refused_compilers(&self, request: &BuildRequest) -> RefusedCompilers {
        let (spec, mut refused) = (&request.spec, RefusedCompilers::default());
        if !spec.is_strict {
            return refused;
        }
        let programs_of = |is_compiler: bool| {
            let downloads = spec.downloads.iter();
            downloads
                .filter(move |download| download.is_compiler() == is_compiler)
                .map(|download| self.store.prefix(&download.key).join(PROGRAMS_DIR))
        };
        let mut directories: Vec<PathBuf> = programs_of(true).collect();
        let is_downloaded = !directories.is_empty();
        if !spec.hides_host() {
            directories.extend(SYSTEM_PATH.map(PathBuf::from));
        }
        let mut names = self.machine.families.compilers_in(&directories);
        // A tool or an external may bring a compiler of its own, as ROCm does. That one is hashed with it.
        let declared: Vec<PathBuf> = programs_of(false)
            .chain(SearchPaths::new(&request.dependencies).external_bin)
            .collect();
        names.retain(|name, _| !declared.iter().any(|directory| is_program(&directory.join(name))));
        for language in Language::ALL {
            let is_listed = spec.compilers.iter().any(|compiler| compiler.language == language)
                || is_downloaded && spec.env.contains_key(language.variable());
            if is_listed {
                refused.listed.push(language.name());
                continue;
            }
            // The last name is GCC's. libtool goes on without a C++ compiler that fails only if it is called `g++`.
            let variable = usual_names(language).last().map(|name| (language.variable(), *name));
            refused.variables.extend(variable);
            let found = names.iter().filter(|(_, own)| **own == language);
            let usual = usual_names(language).iter().copied();
            for name in usual.chain(found.map(|(name, _)| name.as_str())) {
                if !spec.programs.contains_key(name) {
                    refused.names.insert(name.to_owned(), language.name());
                }
            }
        }
        refused
    }
}

/// This is so in a portable project, also where an external keeps the host from being hidden.
pub(super) fn has_locked_tools(request: &BuildRequest) -> bool {
    request.spec.downloads.iter().any(|download| !download.is_compiler())
}
