//! The layout of a prefix that contains an unpacked wheel, and of the links to it. Builds and `stack link` share it.

use std::{
    io::{BufRead, BufReader},
    path::{Path, PathBuf},
};

use crate::{base::pattern, spec::Name};

/// The first line of the wheel's Python scripts. It names no environment.
pub const SHEBANG: &str = "#!/usr/bin/env python3";
/// The start of the `.pth` file of a link. The number of its format follows.
pub const LINK_HEADER: &str = "# Made by `stack link`, format ";
/// Fedora's Python installs compiled packages into `lib64`.
pub(super) const SITES: &str = "{lib,lib64}/*/site-packages";

/// The directories of an installed prefix that Python imports from.
pub fn sites(prefix: &Path) -> Vec<PathBuf> {
    pattern::find(prefix, SITES).expect("the glob is valid")
}

pub fn link_file(site: &Path, package: &Name) -> PathBuf {
    site.join(format!("stack-{package}.pth"))
}

/// The package that a `.pth` file links, and the file's format. It is `None` if `stack link` did not make the file.
pub fn linked_package(file: &Path) -> Option<(Name, u32)> {
    let name = file
        .file_name()?
        .to_str()?
        .strip_prefix("stack-")?
        .strip_suffix(".pth")?
        .parse()
        .ok()?;
    let first = BufReader::new(std::fs::File::open(file).ok()?).lines().next()?.ok()?;
    Some((name, first.strip_prefix(LINK_HEADER)?.trim().parse().ok()?))
}
