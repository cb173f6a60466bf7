//! The commands of each build system. A change in what they make needs a new rules number in `plan::inputs`.

use std::path::{Path, PathBuf};

use super::{
    environment::{Environment, joined},
    step::Step,
    workspace::Workspace,
};
use crate::{
    base::{
        error::{Error, Result},
        files,
        shell::shell_word,
    },
    plan::{Build, Package, Places},
    recipe::BuildSystem,
};

const AUTOGEN: &str = "autogen";

/// The programs that a build system itself runs.
pub fn own_tools(system: BuildSystem) -> &'static [&'static str] {
    match system {
        BuildSystem::Cmake => &["cmake", "make"],
        BuildSystem::Autotools | BuildSystem::Make => &["make"],
        BuildSystem::Meson => &["meson", "ninja"],
        BuildSystem::B2 | BuildSystem::Pip | BuildSystem::Script => &[],
    }
}

/// The host programs that a build is known to need before its source is here.
pub fn tools_of(build: &Build) -> Vec<String> {
    let patch = (!build.patches.is_empty()).then_some(&"patch");
    own_tools(build.system)
        .iter()
        .chain(patch)
        .map(|name| (*name).to_owned())
        .chain(build.tools.iter().cloned())
        .collect()
}

/// The tools whose versions are recorded.
pub(super) fn versioned_tools(build: &Build) -> impl Iterator<Item = &str> {
    let declared =
        build.tools.iter().map(String::as_str).filter(|name| ["ninja", "autoconf", "automake"].contains(name));
    own_tools(build.system).iter().copied().chain(declared)
}

/// The host programs that `steps` need beyond [`tools_of`].
pub(super) fn programs_of(steps: &[Step]) -> Vec<&'static str> {
    if steps.iter().any(|step| step.phase == AUTOGEN) { vec!["autoconf"] } else { Vec::new() }
}

pub(super) fn step<S: Into<String>>(phase: &'static str, directory: &Path, argv: impl IntoIterator<Item = S>) -> Step {
    Step {
        phase,
        directory: directory.to_owned(),
        argv: argv.into_iter().map(Into::into).collect(),
        parallel: false,
        waits_for_slots: false,
    }
}

impl Step {
    pub(super) fn with(mut self, arguments: &[String]) -> Self {
        self.argv.extend_from_slice(arguments);
        self
    }

    pub(super) fn in_parallel(self) -> Self {
        Self { parallel: true, ..self }
    }
}

pub(super) fn patch_steps(build: &Build, workspace: &Workspace) -> Result<Vec<Step>> {
    let steps = build.patches.iter().enumerate().map(|(index, (name, content))| {
        let name = Path::new(name).file_name().unwrap_or_default().to_string_lossy();
        let file = workspace.top.join("patches").join(format!("{}-{name}", index + 1));
        files::write_whole(&file, content)?;
        let argv = ["patch", "-p1", "--batch", "--forward", "--no-backup-if-mismatch", "-i", &file.to_string_lossy()]
            .map(str::to_owned);
        Ok(step("patch", &workspace.source, argv))
    });
    steps.collect()
}

/// A recipe's own commands.
pub(super) fn own_steps(phase: &'static str, commands: &[Vec<String>], start: &Path) -> Vec<Step> {
    commands.iter().map(|argv| step(phase, start, argv).in_parallel()).collect()
}

pub(super) fn steps(
    package: &Package,
    build: &Build,
    workspace: &Workspace,
    environment: &Environment,
    start: &Path,
) -> Result<Vec<Step>> {
    let prefix = package.padded_prefix.to_string_lossy();
    let mut steps = match build.system {
        BuildSystem::Cmake => cmake(&prefix, build, environment, start, workspace.top.join("build")),
        BuildSystem::Autotools => autotools(&prefix, build, start),
        BuildSystem::Make => {
            let arguments = [&[format!("PREFIX={prefix}")], build.args.as_slice()].concat();
            vec![
                step("build", start, ["make"]).with(&arguments).in_parallel(),
                step("install", start, ["make", "install"]).with(&arguments),
            ]
        }
        BuildSystem::B2 => b2(&prefix, build, workspace, environment, start)?,
        BuildSystem::Meson => super::meson::steps(&prefix, build, workspace, start),
        BuildSystem::Pip => super::pip::steps(&prefix, build, start),
        BuildSystem::Script => Vec::new(),
    };
    steps.extend(own_steps(if steps.is_empty() { "build" } else { "finish" }, &build.steps, start));
    Ok(steps)
}

fn cmake(prefix: &str, build: &Build, environment: &Environment, start: &Path, objects: PathBuf) -> Vec<Step> {
    let mut definitions = vec![
        ("CMAKE_INSTALL_PREFIX", prefix.to_owned()),
        // Typed, or CMake would make the relative path absolute.
        ("CMAKE_INSTALL_LIBDIR:PATH", "lib".to_owned()),
        ("CMAKE_BUILD_TYPE", build.build_type.clone()),
        ("CMAKE_POSITION_INDEPENDENT_CODE", "ON".to_owned()),
        ("CMAKE_PREFIX_PATH", joined(&environment.paths.prefixes, ";")),
        ("CMAKE_INSTALL_RPATH", joined(&environment.runpath, ";")),
        // CMake searches the prefix that it is installed in, and whatever is above a directory on PATH.
        ("CMAKE_SYSTEM_IGNORE_PREFIX_PATH", joined(&environment.foreign_prefixes, ";")),
        ("CMAKE_FIND_USE_PACKAGE_REGISTRY", "OFF".to_owned()),
        // CMake 4 refuses projects that ask for less, as old tags do.
        ("CMAKE_POLICY_VERSION_MINIMUM", "3.5".to_owned()),
        ("CMAKE_CXX_STANDARD", build.cxxstd.clone().unwrap_or_default()),
    ];
    definitions.retain(|(_, value)| !value.is_empty());
    definitions.extend(build.inherited.cmake.iter().map(|(name, value)| (name.as_str(), value.clone())));
    let definitions: Vec<String> = definitions.iter().map(|(name, value)| format!("-D{name}={value}")).collect();
    let top = objects.parent().unwrap_or(start);
    let source = start.strip_prefix(top).unwrap_or(start).to_string_lossy();
    // Makefiles, because every make takes part in the job pool.
    let configure = ["cmake", "-S", &source, "-B", "build", "-G", "Unix Makefiles", "--no-warn-unused-cli"];
    vec![
        step("configure", top, configure).with(&definitions).with(&build.args),
        step("build", top, ["cmake", "--build", "build"]).in_parallel(),
        step("install", top, ["cmake", "--install", "build"]),
    ]
}

fn autotools(prefix: &str, build: &Build, start: &Path) -> Vec<Step> {
    let autogen = match (start.join("configure").exists(), start.join("autogen.sh").exists()) {
        (true, _) => None,
        // Many of these scripts go on to configure unless they are told not to.
        (false, true) => Some(step(AUTOGEN, start, ["env", "NOCONFIGURE=1"]).with(&script(start, "autogen.sh"))),
        (false, false) => Some(step(AUTOGEN, start, ["autoreconf", "-fi"])),
    };
    let directories = [format!("--prefix={prefix}"), format!("--libdir={prefix}/lib")];
    let configure = step("configure", start, script(start, "configure")).with(&directories).with(&build.args);
    let rest = [configure, step("build", start, ["make"]).in_parallel(), step("install", start, ["make", "install"])];
    autogen.into_iter().chain(rest).collect()
}

/// Archives and some repositories lose a script's executable bit.
fn script(directory: &Path, name: &str) -> Vec<String> {
    let path = directory.join(name);
    let shell = (path.exists() && !crate::base::environ::is_program(&path)).then(|| "sh".to_owned());
    shell.into_iter().chain([format!("./{name}")]).collect()
}

fn b2(
    prefix: &str,
    build: &Build,
    workspace: &Workspace,
    environment: &Environment,
    start: &Path,
) -> Result<Vec<Step>> {
    let toolset = build.family.as_ref().and_then(|family| family.b2_toolset.as_deref()).ok_or_else(|| {
        Error::usage("b2 needs the name of the compiler's toolset").help("add `b2-toolset` to the compiler's family")
    })?;
    // b2 reads no compiler or flags from the environment.
    let words = |variable: &str, feature: &str| -> Result<String> {
        let words = shlex::split(&environment.places.fill(environment.get(variable))?).unwrap_or_default();
        let jam_word = |word: &String| shell_word(word).replace('\\', "\\\\").replace('"', "\\\"");
        Ok(words.iter().map(|word| format!("{feature}\"{}\" ", jam_word(word))).collect())
    };
    let includes: String = environment
        .paths
        .include
        .iter()
        .map(|directory| format!("<compileflags>\"-I{}\" ", directory.display()))
        .collect();
    let flags =
        [includes, words("CFLAGS", "<cflags>")?, words("CXXFLAGS", "<cxxflags>")?, words("LDFLAGS", "<linkflags>")?]
            .concat();
    let configuration = workspace.top.join("user-config.jam");
    // b2 knows no jobserver, so each call of the compiler takes a slot for itself.
    let in_slot = workspace.top.join("in-slot.sh");
    files::write_whole(&in_slot, include_str!("in-slot.sh"))?;
    let compiler = format!("/bin/sh \"{}\" {}", in_slot.display(), words("CXX", "")?);
    files::write_whole(&configuration, format!("using {toolset} : : {compiler}: {flags};\n"))?;
    let variant: &[&str] = match build.build_type.as_str() {
        "Debug" => &["variant=debug"],
        "RelWithDebInfo" => &["variant=release", "debug-symbols=on"],
        "MinSizeRel" => &["variant=release", "optimization=space"],
        _ => &["variant=release"],
    };
    let mut arguments = vec![
        format!("-j{}", Places::jobs()),
        format!("--prefix={prefix}"),
        format!("--libdir={prefix}/lib"),
        format!("--user-config={}", configuration.display()),
        format!("toolset={toolset}"),
    ];
    arguments.extend(
        variant.iter().map(|word| (*word).to_owned()).chain(build.cxxstd.iter().map(|year| format!("cxxstd={year}"))),
    );
    // The engine is only a tool: it is built with the system's flags, and the project's own configuration is ignored.
    let bootstrap = ["env", "-u", "CXX", "-u", "CXXFLAGS"];
    let install = step("build", start, ["./b2", "install", "-q", "--ignore-site-config", "--project-config=/dev/null"]);
    Ok(vec![
        step("bootstrap", start, bootstrap).with(&script(start, "bootstrap.sh")),
        Step { waits_for_slots: true, ..install.with(&arguments).with(&build.args).in_parallel() },
    ])
}
