//! Builds a wheel with pip and installs it unpacked. A change in the result needs a new rules number in `plan::inputs`.
//!
//! The hash does not hold the path of the user's environment, so the prefix must not need it. The build directory is
//! made a venv of its own, which sees the environment's packages through links.

use std::{
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use super::{
    environment::{Environment, joined},
    finish,
    step::Step,
    systems::step,
    workspace::Workspace,
};
use crate::{
    base::{
        cmake::quoted,
        error::{Error, ErrorKind, Result},
        files, pattern,
    },
    plan::{Build, Package, Places, wheel},
    recipe::BuildSystem,
    store::elf,
    toolchain::{Python, is_system_directory},
};

fn python_of<'a>(package: &'a Package, build: &Build) -> Option<&'a Python> {
    wheel::interpreter(&package.depends).filter(|_| build.system == BuildSystem::Pip)
}

/// Makes the venv and adds pip's variables. It does nothing for another build system.
pub(super) fn prepare(
    package: &Package,
    build: &Build,
    workspace: &Workspace,
    environment: &mut Environment,
) -> Result<()> {
    let Some(python) = python_of(package, build) else { return Ok(()) };
    if !python.sites.iter().any(|site| site.join("pip").is_dir()) {
        return Err(Error::other(format!("the Python environment {} has no pip", python.prefix.display()))
            .help("install pip there, with the package's build backend, such as setuptools and wheel"));
    }
    make_venv(python, workspace)?;
    let toolchain_file = workspace.top.join("toolchain.cmake");
    files::write_whole(&toolchain_file, cmake_settings(build, environment)?)?;

    let linker = |compiler: &str| Some(format!("{} -shared", environment.variables.get(compiler)?));
    // Python's own link command would add a RUNPATH to its installation.
    let linkers = [("LDSHARED", linker("CC")), ("LDCXXSHARED", linker("CXX"))];
    let usual = [
        // This also turns off the system's and the environment's configuration files.
        ("PIP_CONFIG_FILE", "/dev/null".to_owned()),
        ("PIP_NO_INDEX", "1".to_owned()),
        ("PIP_NO_CACHE_DIR", "1".to_owned()),
        ("PIP_DISABLE_PIP_VERSION_CHECK", "1".to_owned()),
        // pip closes the job pool's descriptors, so each backend is told a count.
        ("MAKEFLAGS", format!("-j{}", Places::jobs())),
        ("MAX_JOBS", Places::jobs().to_owned()),
        ("CMAKE_BUILD_PARALLEL_LEVEL", Places::jobs().to_owned()),
        ("CMAKE_TOOLCHAIN_FILE", toolchain_file.to_string_lossy().into_owned()),
        ("CMAKE_POLICY_VERSION_MINIMUM", "3.5".to_owned()),
    ];
    for (name, value) in usual.into_iter().chain(linkers.into_iter().filter_map(|(name, line)| Some((name, line?)))) {
        environment.variables.entry(name.to_owned()).or_insert(value);
    }
    // The environment's other programs are not in the hash, unless an external such as conda's MPI lives there too.
    if !environment.paths.prefixes.contains(&python.prefix) && !is_system_directory(&python.prefix) {
        let own = python.prefix.join("bin");
        let directories: Vec<PathBuf> =
            std::env::split_paths(environment.get("PATH")).filter(|bin| *bin != own).collect();
        environment.variables.insert("PATH".to_owned(), joined(&directories, ":"));
    }
    Ok(())
}

fn make_venv(python: &Python, workspace: &Workspace) -> Result<()> {
    let configuration = format!("home = {}\ninclude-system-site-packages = false\n", python.home.display());
    files::write_whole(&workspace.top.join("pyvenv.cfg"), configuration)?;
    let link = |target: &Path, name: &Path| symlink(target, name).map_err(files::failed("make the link", name));
    for name in ["python", "python3"] {
        files::remove(&workspace.bin.join(name))?;
        link(&fs_err::canonicalize(&python.executable)?, &workspace.bin.join(name))?;
    }
    let mut lines = String::new();
    for (index, site) in python.sites.iter().filter(|site| site.is_dir()).enumerate() {
        let view = workspace.top.join(format!("site-{index}"));
        link(site, &view)?;
        lines += &format!("{}\n", view.display());
        // setuptools needs its own, and an earlier `stack link` must not change a build.
        for file in pattern::find(site, "*.pth")? {
            let name = file.file_name().unwrap_or_default().to_string_lossy();
            if wheel::linked_package(&file).is_none() {
                let [view, name] = [view.to_string_lossy(), name].map(|text| serde_json::json!(text));
                lines += &format!("import site; site.addpackage({view}, {name}, None)\n");
            }
        }
    }
    files::write_whole(&workspace.top.join(&python.venv_site).join("environment.pth"), lines)
}

/// What a `cmake` build gets as arguments, for the many wheels whose setup.py runs CMake.
fn cmake_settings(build: &Build, environment: &Environment) -> Result<String> {
    let mut settings = environment.places.fill_all(&build.inherited.cmake)?;
    settings.insert("CMAKE_SYSTEM_IGNORE_PREFIX_PATH".to_owned(), joined(&environment.foreign_prefixes, ";"));
    Ok(settings
        .iter()
        .map(|(name, value)| format!("set({} {} CACHE STRING \"\")\n", quoted(name), quoted(value)))
        .collect())
}

pub(super) fn steps(prefix: &str, build: &Build, start: &Path) -> Vec<Step> {
    let install =
        ["python", "-I", "-m", "pip", "install", "--verbose", "--prefix", prefix, "--no-warn-script-location"];
    let alone = ["--use-pep517", "--no-build-isolation", "--no-deps", "--ignore-installed", "."].map(str::to_owned);
    vec![step("build", start, install).with(&alone).with(&build.args).in_parallel()]
}

/// Takes the build's venv out of the prefix, and refuses one that loads from the user's environment.
pub(super) fn finish(package: &Package, build: &Build, workspace: &Workspace, environment: &Environment) -> Result<()> {
    let Some(python) = python_of(package, build) else { return Ok(()) };
    let prefix = &package.padded_prefix;
    for script in pattern::find(prefix, "bin/*")?.iter().filter(|path| path.is_file() && !path.is_symlink()) {
        let text = finish::read_text(script)?.unwrap_or_default();
        if let Some(body) = script_body(&text, &workspace.bin.join("python").to_string_lossy()) {
            fs_err::write(script, format!("{}\n{body}", wheel::SHEBANG))?;
        }
    }
    // `pip freeze` would show the build directory as the package's source.
    for site in wheel::sites(prefix) {
        pattern::find(&site, "*.dist-info/direct_url.json")?.iter().try_for_each(|path| files::remove(path))?;
    }
    let is_hashed = |directory: &&PathBuf| {
        is_system_directory(directory)
            || environment.runpath.iter().any(|known| known.starts_with(directory))
            || package.inputs.iter().any(|input| input.value.contains(&*directory.to_string_lossy()))
    };
    let unhashed: Vec<_> = [&python.prefix, &python.base_prefix].into_iter().filter(|at| !is_hashed(at)).collect();
    let is_tie = |directory: &&String| {
        let directory = Path::new(directory);
        unhashed.iter().any(|at| directory.starts_with(at)) && !directory.starts_with(&workspace.top)
    };
    for file in finish::regular_files(prefix)? {
        let runpath = elf::linkage(&file)?.map(|linkage| linkage.runpath).unwrap_or_default();
        if let Some(directory) = runpath.iter().find(is_tie) {
            let (task, shown) = (package.key.label(), file.strip_prefix(prefix).unwrap_or(&file).display());
            return Err(Error::new(
                ErrorKind::Build,
                format!("{task} has {directory} in the RUNPATH of `{shown}`, so nothing was published"),
            )
            .note("a wheel is shared between all Python environments with the same contents")
            .help("keep the build from adding it, or tie the wheel to this environment: put `{{ deps.python.prefix }}` in the recipe's `env`"));
        }
    }
    Ok(())
}

/// What follows the lines that start `interpreter`. For a long path, pip writes three that go through the shell.
fn script_body<'a>(text: &'a str, interpreter: &str) -> Option<&'a str> {
    let (head, body) = match text.strip_prefix("#!/bin/sh\n'''exec'") {
        Some(rest) => rest.split_once("\n' '''")?,
        None => text.strip_prefix("#!")?.split_once('\n')?,
    };
    head.contains(interpreter).then(|| body.strip_prefix('\n').unwrap_or(body))
}
