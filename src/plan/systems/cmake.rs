//! CMake.

use super::{BuildSystem, BuildSystemInput, Env};
use crate::{
    base::error::Result,
    build_spec::{
        Arg, CcacheMethod, Command, IncrementalRules, OBJECT_DIR, Phase, SearchPathKind, Step, StepKind, Tracking,
        resource_dir,
    },
    spec::BuildSetting,
};

const FIND_MODES: [&str; 4] = [
    "CMAKE_FIND_ROOT_PATH_MODE_INCLUDE",
    "CMAKE_FIND_ROOT_PATH_MODE_LIBRARY",
    "CMAKE_FIND_ROOT_PATH_MODE_PACKAGE",
    "CMAKE_FIND_ROOT_PATH_MODE_PROGRAM",
];

pub struct Cmake;

/// The variables that every CMake of a build gets, also one that a wheel's `setup.py` starts.
pub(super) fn common_definitions(config: &BuildSystemInput) -> Vec<(String, Arg)> {
    let limits = search_limits(config).into_iter();
    let mut definitions: Vec<_> = limits.map(|(name, value)| (name.to_owned(), value)).collect();
    if config.downloaded_compiler.is_some() {
        // A linker with a sysroot puts it before each absolute RUNPATH, and would miss the build's own libraries.
        definitions.push(("CMAKE_BUILD_RPATH_USE_ORIGIN".to_owned(), "ON".into()));
    }
    for (name, written) in &config.resources {
        let directory = Arg::BuildDir.subpath(&resource_dir(name));
        definitions.push((
            format!("FETCHCONTENT_SOURCE_DIR_{}", written.to_uppercase()),
            directory.clone(),
        ));
        definitions.push((format!("CPM_{written}_SOURCE"), directory));
    }
    definitions.extend(config.inherited_cmake.clone());
    definitions
}

/// CMake puts the build type's flags after those of the user. This repeats the user's flags that contradict them, as
/// compile options, which come later. It is empty if there are none.
fn flags_after_build_type(config: &BuildSystemInput) -> String {
    let mut lines = String::new();
    for (language, settings) in [
        ("C", &[BuildSetting::Cppflags, BuildSetting::Cflags][..]),
        ("CXX", &[BuildSetting::Cppflags, BuildSetting::Cxxflags]),
        ("Fortran", &[BuildSetting::Fflags]),
    ] {
        for flags in settings.iter().filter_map(|setting| config.flags.get(setting)) {
            let flags = flags.to_string().replace("-U NDEBUG", "-UNDEBUG");
            let flags: Vec<&str> = flags
                .split_whitespace()
                .filter(|flag| is_set_by_build_type(flag))
                .collect();
            if !flags.is_empty() {
                lines += &format!(
                    "add_compile_options(\"$<$<COMPILE_LANGUAGE:{language}>:SHELL:{}>\")\n",
                    flags.join(" ")
                );
            }
        }
    }
    lines
}

fn is_set_by_build_type(flag: &str) -> bool {
    let level = flag
        .strip_prefix("-O")
        .or_else(|| flag.strip_prefix("-g").filter(|level| level.parse::<u8>().is_ok()));
    flag == "-UNDEBUG" || level.is_some_and(|level| level.chars().all(|letter| letter.is_ascii_alphanumeric()))
}

/// The variables that keep CMake's searches inside what the build may use.
fn search_limits(config: &BuildSystemInput) -> Vec<(&'static str, Arg)> {
    // CMake searches the prefix that it is installed in, and the parent of each directory on `PATH`.
    let tool_prefixes = Arg::join(";", [SearchPathKind::ToolPrefixes.into()]);
    let mut definitions = vec![("CMAKE_SYSTEM_IGNORE_PREFIX_PATH", tool_prefixes)];
    let sysroot = config
        .downloaded_compiler
        .as_ref()
        .map(|compiler| compiler.sysroot.clone());
    if config.hides_host() {
        // Under Landlock, CMake would find a file of the host, and the build would then fail to read it.
        let own = [SearchPathKind::Prefixes.into(), config.prefix(), Arg::BuildDir];
        let roots = own.into_iter().chain(config.program_dirs.clone()).chain(sysroot);
        definitions.push(("CMAKE_FIND_ROOT_PATH", Arg::join(";", roots)));
        definitions.extend(FIND_MODES.map(|mode| (mode, "ONLY".into())));
    } else if let Some(sysroot) = sysroot {
        // Parts of the C library, such as librt, must be those that the compiler links with.
        definitions.push(("CMAKE_FIND_ROOT_PATH", sysroot));
    }
    definitions
}

impl BuildSystem for Cmake {
    fn tools(&self) -> &'static [&'static str] {
        &["cmake", "make"]
    }

    fn chooses_flags(&self) -> bool {
        true
    }

    fn ccache_method(&self) -> Option<CcacheMethod> {
        Some(CcacheMethod::CmakeLauncher)
    }

    fn incremental_rules(&self) -> Option<IncrementalRules> {
        Some(IncrementalRules {
            configure_cache: Some(format!("{OBJECT_DIR}/CMakeCache.txt")),
            ..IncrementalRules::new(Tracking::Everything, &["CMakeLists.txt", ".cmake", ".pc"])
        })
    }

    fn build_steps(&self, config: &BuildSystemInput, _env: &Env) -> Result<Vec<Step>> {
        let mut definitions = vec![
            ("CMAKE_INSTALL_PREFIX", config.prefix()),
            // Without the type, CMake would make the relative path absolute.
            ("CMAKE_INSTALL_LIBDIR:PATH", "lib".into()),
            ("CMAKE_BUILD_TYPE", config.build_type.clone().into()),
            ("CMAKE_POSITION_INDEPENDENT_CODE", "ON".into()),
            ("CMAKE_PREFIX_PATH", Arg::join(";", [SearchPathKind::Prefixes.into()])),
            ("CMAKE_INSTALL_RPATH", Arg::join(";", [config.runpath()])),
            ("CMAKE_FIND_USE_PACKAGE_REGISTRY", "OFF".into()),
        ];
        let mut steps = Vec::new();
        let late_flags = flags_after_build_type(config);
        if !late_flags.is_empty() {
            let path = Arg::BuildDir.subpath("user-flags.cmake");
            definitions.push(("CMAKE_PROJECT_INCLUDE", path.clone()));
            steps.push(
                StepKind::WriteFile {
                    path,
                    content: late_flags.into(),
                }
                .in_phase(Phase::Configure),
            );
        }
        if let Some(year) = &config.cxxstd {
            definitions.push(("CMAKE_CXX_STANDARD", year.clone().into()));
        }
        if config.is_incremental {
            // make would start CMake once for each target, only to say that it is built.
            definitions.push(("CMAKE_TARGET_MESSAGES", "OFF".into()));
        }
        let common = common_definitions(config);
        definitions.extend(common.iter().map(|(name, value)| (name.as_str(), value.clone())));
        let definitions = definitions
            .into_iter()
            .map(|(name, value)| Arg::flag(["-D", name, "="].concat(), value));

        // CMake generates makefiles, because every version of make can use the jobserver.
        let configure = ["cmake".into(), "-S".into(), Arg::from(config.relative_start_dir())];
        let generator = ["-B", OBJECT_DIR, "-G", "Unix Makefiles", "--no-warn-unused-cli"];
        let top = &Arg::BuildDir;
        steps.extend([
            Command::new(top, configure)
                .args(generator)
                .args(definitions)
                .args(config.args.clone())
                .in_phase(Phase::Configure),
            Command::new(top, ["cmake", "--build", OBJECT_DIR])
                .with_jobserver()
                .in_phase(Phase::Build),
            Command::new(top, ["cmake", "--install", OBJECT_DIR]).in_phase(Phase::Install),
        ]);
        Ok(steps)
    }
}
