//! What plans, builds and links agree on about a prefix that holds an unpacked wheel.

use std::{
    io::{BufRead, BufReader},
    path::{Path, PathBuf},
};

use super::Dependency;
use crate::{
    base::pattern,
    recipe::{BuildSystem, PythonPart},
    spec::Name,
    store::Entry,
    toolchain::Python,
};

/// The first line of its Python scripts. It names no environment.
pub const SHEBANG: &str = "#!/usr/bin/env python3";
/// How the `.pth` file of a link starts. The number of its format follows.
pub const LINK_HEADER: &str = "# Made by `stack link`, format ";

/// The environment of the interpreter among `depends`.
pub fn interpreter(depends: &[Dependency]) -> Option<&Python> {
    let mut parts = depends.iter().filter_map(|dependency| dependency.package.external()?.python.as_ref());
    parts.find(|found| found.part == PythonPart::Interpreter).map(|found| &*found.environment)
}

/// The directories of an installed prefix that Python imports from. Fedora's puts compiled packages in `lib64`.
pub fn sites(prefix: &Path) -> Vec<PathBuf> {
    pattern::find(prefix, "{lib,lib64}/*/site-packages").expect("the glob is valid")
}

pub fn link_file(site: &Path, package: &Name) -> PathBuf {
    site.join(format!("stack-{package}.pth"))
}

/// The package that a `.pth` file links, and the file's format; none for a file that `stack link` did not make.
pub fn linked_package(file: &Path) -> Option<(Name, u32)> {
    let name = file.file_name()?.to_str()?.strip_prefix("stack-")?.strip_suffix(".pth")?.parse().ok()?;
    let first = BufReader::new(std::fs::File::open(file).ok()?).lines().next()?.ok()?;
    Some((name, first.strip_prefix(LINK_HEADER)?.trim().parse().ok()?))
}

pub fn is_wheel(entry: &Entry) -> bool {
    let is_pip = |system: &str| system.split(' ').next() == Some(BuildSystem::Pip.name());
    entry.inputs.iter().any(|input| input.label == "build system" && is_pip(&input.value))
}
