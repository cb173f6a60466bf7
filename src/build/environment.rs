//! A build's environment. It is made from nothing, so the user's shell cannot change the result.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use super::workspace::Workspace;
use crate::{
    base::{environ::SYSTEM_PATH, error::Result, shell::shell_word},
    plan::{Build, Package, Places, SearchPaths},
    recipe::{BuildSystem, Language},
    toolchain::is_system_directory,
};

pub struct Environment {
    /// With placeholders, which each step fills in.
    pub variables: BTreeMap<String, String>,
    pub places: Places,
    pub paths: SearchPaths,
    pub runpath: Vec<PathBuf>,
    /// The prefixes of declared tools that are no part of the graph, such as the conda environment that holds CMake.
    pub foreign_prefixes: Vec<PathBuf>,
}

pub fn joined<'a>(directories: impl IntoIterator<Item = &'a PathBuf>, separator: &str) -> String {
    directories.into_iter().map(|directory| directory.to_string_lossy()).collect::<Vec<_>>().join(separator)
}

fn each(flag: &str, directories: &[PathBuf]) -> Vec<String> {
    directories.iter().map(|directory| format!("{flag}{}", directory.display())).collect()
}

impl Environment {
    pub fn new(
        package: &Package,
        build: &Build,
        workspace: &Workspace,
        tools: &BTreeMap<String, PathBuf>,
    ) -> Result<Self> {
        let paths = SearchPaths::for_builds(&package.below());
        let prefix = &package.padded_prefix;
        let mut runpath = vec![prefix.join("lib")];
        runpath.extend(SearchPaths::for_builds(&crate::plan::closure(package.needs())).lib);
        for directory in build.compilers.iter().flat_map(|compiler| &compiler.runtime_directories) {
            if !runpath.contains(directory) {
                runpath.push(directory.clone());
            }
        }
        let prefix_of = |tool: &PathBuf| Some(tool.canonicalize().ok()?.parent()?.parent()?.to_owned());
        let is_foreign = |prefix: &PathBuf| !is_system_directory(prefix) && !paths.prefixes.contains(prefix);
        let foreign_prefixes = tools.values().filter_map(prefix_of).filter(is_foreign).collect();

        let text = |path: &Path| path.to_string_lossy().into_owned();
        let system = SYSTEM_PATH.map(PathBuf::from);
        let path = paths.bin.iter().chain([&workspace.bin]).chain(&paths.external_bin).chain(&system);
        let mut variables = BTreeMap::from([
            ("PATH", joined(path, ":")),
            ("HOME", text(&workspace.home)),
            ("TMPDIR", text(workspace.temporary.path())),
            ("LC_ALL", "C".to_owned()),
            ("PREFIX", text(prefix)),
            // Or `git describe` would find a checkout that holds the cache.
            ("GIT_CEILING_DIRECTORIES", text(&workspace.top)),
            ("CMAKE_PREFIX_PATH", joined(&paths.prefixes, ":")),
            ("PKG_CONFIG_PATH", joined(&paths.pkg_config, ":")),
            ("PYTHONPATH", joined(&paths.python, ":")),
            // For a makefile that ignores LDFLAGS.
            ("LD_RUN_PATH", joined(&runpath, ":")),
        ]);
        if tools.get("pkg-config").and_then(prefix_of).is_some_and(|prefix| is_foreign(&prefix)) {
            let triplet = format!("/usr/lib/{}-linux-gnu/pkgconfig", std::env::consts::ARCH);
            variables.insert(
                "PKG_CONFIG_LIBDIR",
                format!("{triplet}:/usr/lib64/pkgconfig:/usr/lib/pkgconfig:/usr/share/pkgconfig"),
            );
        }
        variables.extend(compiler_variables(build, &paths, &runpath));
        variables.retain(|_, value| !value.is_empty());
        let mut variables: BTreeMap<String, String> =
            variables.into_iter().map(|(name, value)| (name.to_owned(), value)).collect();
        variables.extend(build.inherited.env.clone());
        variables.extend(build.env.clone());
        Ok(Self { variables, places: Places::for_build(package, &workspace.source), paths, runpath, foreign_prefixes })
    }

    pub fn get(&self, name: &str) -> &str {
        self.variables.get(name).map_or("", String::as_str)
    }
}

fn compiler_variables(build: &Build, paths: &SearchPaths, runpath: &[PathBuf]) -> BTreeMap<&'static str, String> {
    let line = |parts: &[&str]| parts.iter().filter(|part| !part.is_empty()).copied().collect::<Vec<_>>().join(" ");
    let users = |setting: &str| build.flags.get(setting).map_or("", String::as_str);
    // CMake and b2 turn the build type and the standard into flags themselves, and read no CPPFLAGS.
    let is_plain = !matches!(build.system, BuildSystem::Cmake | BuildSystem::Meson | BuildSystem::B2);
    let optimization = match build.build_type.as_str() {
        _ if !is_plain => "",
        "Debug" => "-O0 -g",
        "RelWithDebInfo" => "-O2 -g",
        "MinSizeRel" => "-Os",
        _ => "-O2",
    };
    let standard = build.cxxstd.as_ref().filter(|_| is_plain).map(|year| format!("-std=c++{year}")).unwrap_or_default();
    let preprocessor = if is_plain { "" } else { users("cppflags") };

    let mut variables = BTreeMap::new();
    for compiler in &build.compilers {
        let program = compiler.invocation.program.to_string_lossy();
        let words = [program.as_ref()].into_iter().chain(compiler.invocation.flags.iter().map(String::as_str));
        variables.insert(compiler.language.variable(), words.map(shell_word).collect::<Vec<_>>().join(" "));
        let (names, standard, own): (&[&str], _, _) = match compiler.language {
            Language::C => (&["CFLAGS"], "", users("cflags")),
            Language::Cxx => (&["CXXFLAGS"], standard.as_str(), users("cxxflags")),
            Language::Fortran => (&["FFLAGS", "FCFLAGS"], "", users("fflags")),
        };
        let flags = line(&[optimization, "-fPIC", &build.target_flags, standard, preprocessor, own]);
        variables.extend(names.iter().map(|name| (*name, flags.clone())));
    }
    variables.insert("CPPFLAGS", line(&[&each("-I", &paths.include).join(" "), users("cppflags")]));
    let link = [
        each("-L", &paths.lib),
        each("-L", &paths.stubs),
        each("-Wl,-rpath,", runpath),
        each("-Wl,-rpath-link,", &paths.stub_links),
    ];
    variables.insert("LDFLAGS", line(&[&link.concat().join(" "), "-Wl,--enable-new-dtags", users("ldflags")]));
    variables
}
