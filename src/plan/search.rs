//! The directories in which builds and the user's project look for a set of packages.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{Form, Package, wheel};
use crate::{recipe::BuildSystem, toolchain::is_system_directory};

/// In each list the graph's own prefixes come before externals, which may hold other copies of them. The system's
/// directories are left out. Only directories that exist are listed, so make this after the packages are installed.
#[derive(Debug, Default)]
pub struct SearchPaths {
    pub prefixes: Vec<PathBuf>,
    /// Of the graph's own packages.
    pub bin: Vec<PathBuf>,
    pub external_bin: Vec<PathBuf>,
    pub include: Vec<PathBuf>,
    /// To link against, and for RUNPATHs.
    pub lib: Vec<PathBuf>,
    pub pkg_config: Vec<PathBuf>,
    /// Where the graph's own wheels are imported from.
    pub python: Vec<PathBuf>,
    /// Never for a RUNPATH: a stub would hide the real driver.
    pub stubs: Vec<PathBuf>,
    /// For `-rpath-link`, so that a library which needs the driver can be linked without one.
    pub stub_links: Vec<PathBuf>,
}

impl SearchPaths {
    pub fn for_users(packages: &[&Arc<Package>]) -> Self {
        Self::new(packages, |package| &package.prefix)
    }

    pub fn for_builds(packages: &[&Arc<Package>]) -> Self {
        Self::new(packages, |package| &package.padded_prefix)
    }

    fn new(packages: &[&Arc<Package>], prefix_of: fn(&Package) -> &Path) -> Self {
        let mut paths = Self::default();
        let mut packages = packages.to_vec();
        packages.sort_by_key(|package| package.external().is_some());
        for package in packages {
            let prefix = prefix_of(package);
            // A conda environment holds much else, which must not be found by way of its Python.
            if let Some(found) = package.external().and_then(|found| found.python.as_ref()) {
                add(&mut paths.external_bin, [found.environment.prefix.join("bin")]);
                continue;
            }
            if package.build().is_some_and(|build| build.system == BuildSystem::Pip) {
                add(&mut paths.python, wheel::sites(prefix));
            }
            add(&mut paths.prefixes, [prefix.to_owned()]);
            let lib = match &package.form {
                Form::Built(_) => {
                    add(&mut paths.bin, [prefix.join("bin")]);
                    add(&mut paths.include, [prefix.join("include")]);
                    vec![prefix.join("lib"), prefix.join("lib64")]
                }
                Form::External { found, stub_links } => {
                    add(&mut paths.external_bin, [prefix.join("bin")]);
                    add(&mut paths.include, found.directories("include"));
                    add(&mut paths.stubs, found.stubs.clone());
                    add(&mut paths.stub_links, stub_links.clone());
                    found.directories("lib")
                }
            };
            add(
                &mut paths.pkg_config,
                lib.iter().chain([&prefix.join("share")]).map(|directory| directory.join("pkgconfig")),
            );
            add(&mut paths.lib, lib);
        }
        paths
    }
}

fn add(list: &mut Vec<PathBuf>, directories: impl IntoIterator<Item = PathBuf>) {
    for directory in directories {
        if !is_system_directory(&directory) && !list.contains(&directory) && directory.is_dir() {
            list.push(directory);
        }
    }
}
