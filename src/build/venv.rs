//! The venv in which a wheel is built.
//!
//! The hash does not contain the path of the user's Python environment, so the prefix must not depend on that path. The
//! build directory is made a venv of its own, which sees the environment's packages through links.

use std::{os::unix::fs::symlink, path::Path};

use super::{
    RunningBuild,
    checks::refusal,
    dirs::BuildDirs,
    fix_up::{read_text, regular_files},
};
use crate::{
    base::{
        error::{Error, Result},
        files, pattern,
        system_directory::is_system_directory,
    },
    build_spec::{BuildRequest, Python, wheel},
    store::elf,
};

fn python_of(request: &BuildRequest) -> Result<&Python> {
    request.python().ok_or_else(|| {
        Error::other(format!(
            "{} needs a venv, and depends on no Python",
            request.key.label()
        ))
    })
}

pub fn create(request: &BuildRequest, dirs: &BuildDirs) -> Result<()> {
    let python = python_of(request)?;
    if !python.sites.iter().any(|site| site.join("pip").is_dir()) {
        return Err(
            Error::other(format!("the Python environment {} has no pip", python.prefix.display()))
                .help("install pip there, with the package's build backend, such as setuptools and wheel"),
        );
    }
    let configuration = format!(
        "home = {}\ninclude-system-site-packages = false\n",
        python.home.display()
    );
    files::write_atomically(&dirs.build_dir.join("pyvenv.cfg"), configuration)?;
    let link = |target: &Path, name: &Path| symlink(target, name).map_err(files::failed("make the link", name));
    for name in ["python", "python3"] {
        files::remove(&dirs.bin.join(name))?;
        link(&fs_err::canonicalize(&python.executable)?, &dirs.bin.join(name))?;
    }
    let mut lines = String::new();
    for (index, site) in python.sites.iter().filter(|site| site.is_dir()).enumerate() {
        let view = dirs.build_dir.join(format!("site-{index}"));
        link(site, &view)?;
        lines += &format!("{}\n", view.display());
        // setuptools needs its `.pth` file. Those of `stack link` are left out, since they must not change a build.
        for file in pattern::find(site, "*.pth")? {
            let name = file.file_name().unwrap_or_default().to_string_lossy();
            if wheel::linked_package(&file).is_none() {
                let [view, name] = [view.to_string_lossy(), name].map(|text| serde_json::json!(text));
                lines += &format!("import site; site.addpackage({view}, {name}, None)\n");
            }
        }
    }
    files::write_atomically(&dirs.build_dir.join(&python.venv_site).join("environment.pth"), lines)
}

/// Removes the build's venv from the installed files, and refuses a wheel that loads from the user's environment.
pub fn detach_wheel(build: &RunningBuild<'_>) -> Result<()> {
    let BuildDirs { prefix, bin, .. } = &build.dirs;
    for script in pattern::find(prefix, "bin/*")?
        .iter()
        .filter(|path| path.is_file() && !path.is_symlink())
    {
        let text = read_text(script)?.unwrap_or_default();
        if let Some(body) = script_body(&text, &bin.join("python").to_string_lossy()) {
            fs_err::write(script, format!("{}\n{body}", wheel::SHEBANG))?;
        }
    }
    // `pip freeze` would show the build directory as the package's source.
    for site in wheel::sites(prefix) {
        for path in pattern::find(&site, "*.dist-info/direct_url.json")? {
            files::remove(&path)?;
        }
    }
    check_runpaths(build)
}

fn check_runpaths(build: &RunningBuild<'_>) -> Result<()> {
    let (request, dirs) = (build.request, &build.dirs);
    let (python, inputs) = (python_of(request)?, request.spec.inputs());
    let is_hashed = |directory: &Path| {
        is_system_directory(directory)
            || dirs.prefix.starts_with(directory)
            || build
                .substitutions
                .runtime_lib
                .iter()
                .any(|known| known.starts_with(directory))
            || inputs
                .iter()
                .any(|input| input.value.contains(&*directory.to_string_lossy()))
    };
    let unhashed: Vec<_> = [&python.prefix, &python.base_prefix]
        .into_iter()
        .filter(|path| !is_hashed(path))
        .collect();
    for file in regular_files(&dirs.prefix)? {
        for directory in elf::linkage(&file)?.map(|linkage| linkage.runpath).unwrap_or_default() {
            let path = Path::new(&directory);
            if path.starts_with(&dirs.build_dir) || !unhashed.iter().any(|prefix| path.starts_with(prefix)) {
                continue;
            }
            let file = file.strip_prefix(&dirs.prefix).unwrap_or(&file).display();
            return Err(refusal(request, &format!("has {directory} in the RUNPATH of `{file}`"))
                .note("a wheel is shared between all Python environments with the same contents")
                .help(
                    "keep the build from adding it, or tie the wheel to this environment: put \
                     `{{ deps.python.prefix }}` in the recipe's `env`",
                ));
        }
    }
    Ok(())
}

/// The text of a script after the lines that start `interpreter`. For a long path, pip writes three such lines, which
/// go through the shell.
fn script_body<'a>(text: &'a str, interpreter: &str) -> Option<&'a str> {
    let (head, body) = match text.strip_prefix("#!/bin/sh\n'''exec'") {
        Some(rest) => rest.split_once("\n' '''")?,
        None => text.strip_prefix("#!")?.split_once('\n')?,
    };
    head.contains(interpreter)
        .then(|| body.strip_prefix('\n').unwrap_or(body))
}
