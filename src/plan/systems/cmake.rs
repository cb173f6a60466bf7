//! CMake.

use super::{BuildSystem, BuildSystemInput, Env};
use crate::{
    base::error::Result,
    build_spec::{Arg, CcacheMethod, Command, Phase, SearchPathKind, Step},
};

/// CMake 4 refuses projects that ask for an older version than this, as many old releases do.
pub(super) const OLDEST_POLICY_VERSION: &str = "3.5";

const FIND_MODES: [&str; 4] = [
    "CMAKE_FIND_ROOT_PATH_MODE_INCLUDE",
    "CMAKE_FIND_ROOT_PATH_MODE_LIBRARY",
    "CMAKE_FIND_ROOT_PATH_MODE_PACKAGE",
    "CMAKE_FIND_ROOT_PATH_MODE_PROGRAM",
];

pub struct Cmake;

/// The variables that keep CMake's searches inside what the build may use.
pub(super) fn search_limits(config: &BuildSystemInput) -> Vec<(&'static str, Arg)> {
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

    fn build_steps(&self, config: &BuildSystemInput, _env: &Env) -> Result<Vec<Step>> {
        let mut definitions = vec![
            ("CMAKE_INSTALL_PREFIX", config.prefix()),
            // Without the type, CMake would make the relative path absolute.
            ("CMAKE_INSTALL_LIBDIR:PATH", "lib".into()),
            ("CMAKE_BUILD_TYPE", config.build_type.as_str().into()),
            ("CMAKE_POSITION_INDEPENDENT_CODE", "ON".into()),
            ("CMAKE_PREFIX_PATH", Arg::join(";", [SearchPathKind::Prefixes.into()])),
            ("CMAKE_INSTALL_RPATH", Arg::join(";", [config.runpath()])),
            ("CMAKE_FIND_USE_PACKAGE_REGISTRY", "OFF".into()),
            ("CMAKE_POLICY_VERSION_MINIMUM", OLDEST_POLICY_VERSION.into()),
        ];
        definitions.extend(search_limits(config));
        if let Some(year) = &config.cxxstd {
            definitions.push(("CMAKE_CXX_STANDARD", year.as_str().into()));
        }
        definitions.extend(
            config
                .inherited_cmake
                .iter()
                .map(|(name, value)| (name.as_str(), value.clone())),
        );
        let definitions = definitions
            .into_iter()
            .map(|(name, value)| Arg::flag(format!("-D{name}="), value));

        let source = config.relative_start_dir();
        // CMake generates makefiles, because every version of make can use the jobserver.
        let configure = [
            "cmake",
            "-S",
            &source,
            "-B",
            "build",
            "-G",
            "Unix Makefiles",
            "--no-warn-unused-cli",
        ];
        let top = &Arg::BuildDir;
        Ok(vec![
            Command::new(top, configure)
                .args(definitions)
                .args(config.args.clone())
                .in_phase(Phase::Configure),
            Command::new(top, ["cmake", "--build", "build"])
                .with_jobserver()
                .in_phase(Phase::Build),
            Command::new(top, ["cmake", "--install", "build"]).in_phase(Phase::Install),
        ])
    }
}
