//! Puts unpacked packages into one prefix, as conda does. No script of a package is run.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use rattler::install::{InstallOptions, PythonInfo, link_package_sync};
use rattler_conda_types::prefix::Prefix;

use super::{PackageFile, Platform, solve::local_failure};
use crate::{
    base::{
        digest::Digest,
        error::{Error, Result},
        files,
    },
    net::root_cause,
};

/// What rattler adds to a prefix for conda's own tools. With `conda-meta`, they would offer to change the prefix.
const CONDA_FILES: [&str; 3] = ["conda-meta", "__clobbers__", "CACHEDIR.TAG"];

pub struct LinkedPackage {
    pub name: String,
    /// Each path in the prefix, with the digest of its content if the package states it.
    pub files: BTreeMap<PathBuf, Option<Digest>>,
}

/// Each package is given with the directory that it is unpacked in. If two have the same path, the first one wins.
pub fn link(packages: &[(&PackageFile, &Path)], prefix: &Path, platform: Platform) -> Result<Vec<LinkedPackage>> {
    let target = Prefix::create(prefix)?;
    // A package of pure Python is installed into the directory of the prefix's own interpreter.
    let python = packages.iter().find(|(file, _)| file.name() == "python");
    let python_info = python.and_then(|(file, _)| {
        PythonInfo::from_version(&file.conda_version().parse().ok()?, None, platform.subdir()).ok()
    });
    let taken_paths = Arc::default();
    let mut linked = Vec::new();
    for (file, directory) in packages {
        let options = InstallOptions {
            platform: Some(platform.subdir()),
            python_info: python_info.clone(),
            ..InstallOptions::default()
        };
        let (paths, _) = link_package_sync(directory, &target, Arc::clone(&taken_paths), options).map_err(|cause| {
            local_failure(&cause)
                .unwrap_or_else(|| Error::other(format!("{cause}: {}", root_cause(&cause))))
                .context(format_args!("cannot install {}", file.file_name()))
        })?;
        let files = paths.into_iter().map(|entry| {
            let sha256 = entry.sha256_in_prefix.or(entry.sha256);
            (
                entry.relative_path,
                sha256.and_then(|bytes| hex::encode(bytes).try_into().ok()),
            )
        });
        linked.push(LinkedPackage {
            name: file.name().to_owned(),
            files: files.collect(),
        });
    }
    for name in CONDA_FILES {
        files::remove(&prefix.join(name))?;
    }
    Ok(linked)
}
