//! Fills the prefix of one download from its unpacked packages.

use std::{
    collections::BTreeMap,
    fs::Permissions,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, SystemTime},
};

use walkdir::WalkDir;

use crate::{
    base::{digest::Digest, environ::is_program, error::Result, files, pattern, shell::shell_word},
    channel::{self, LinkedPackage, PackageFile, Platform},
    recipe::Variants,
    store::{Download, Entry, Manifest, PROGRAMS_DIR, Store, conda_license_dir},
};

/// `unpacked` has the directory of each of the download's files.
pub(super) fn fill(
    store: &Store,
    download: &Download,
    unpacked: &BTreeMap<&PackageFile, PathBuf>,
    prefix: &Path,
) -> Result<Manifest> {
    let platform = Platform::of_this_machine()?;
    let packages: Vec<_> = download
        .files
        .iter()
        .map(|file| (file, unpacked[file].as_path()))
        .collect();
    let linked = channel::link(&packages, prefix, platform)?;
    if !download.setup.exposed.is_empty() {
        expose_programs(download, &linked, prefix, platform)?;
    }
    for (file, directory) in &packages {
        keep_licenses(&directory.join("info/licenses"), &prefix.join(conda_license_dir(file)))?;
    }
    let stated = linked.into_iter().flat_map(|package| package.files);
    let mut digests: BTreeMap<PathBuf, Digest> = stated
        .filter_map(|(path, digest)| Some((prefix.join(path), digest?)))
        .collect();
    for path in edit(store, download, prefix)? {
        digests.remove(&path);
    }
    Manifest::of_known_files(prefix, &digests)
}

/// A package has its licences apart from the files that conda installs.
fn keep_licenses(licenses: &Path, kept: &Path) -> Result<()> {
    let entries = WalkDir::new(licenses).into_iter().flatten();
    for entry in entries.filter(|entry| entry.file_type().is_file()) {
        let relative = entry.path().strip_prefix(licenses).unwrap_or(entry.path());
        files::copy_atomically(entry.path(), &kept.join(relative))?;
    }
    Ok(())
}

/// Returns the files that were changed.
fn edit(store: &Store, download: &Download, prefix: &Path) -> Result<Vec<PathBuf>> {
    let runtime = download
        .runtime
        .as_ref()
        .map_or_else(|| prefix.to_owned(), |runtime| store.prefix(&runtime.key));
    let with_paths = |text: &str| {
        text.replace("{prefix}", &prefix.to_string_lossy())
            .replace("{runtime}", &runtime.to_string_lossy())
    };
    let mut changed = Vec::new();
    for edit in &download.setup.edits {
        for path in pattern::find(prefix, &edit.files)? {
            let real_path = fs_err::canonicalize(&path)?;
            if real_path != path || !path.starts_with(prefix) {
                continue;
            }
            let text = fs_err::read_to_string(&path)?;
            files::rewrite(&path, text.replace(&with_paths(&edit.from), &with_paths(&edit.to)))?;
            changed.push(path);
        }
    }
    Ok(changed)
}

/// Conda's compilers have only names such as `x86_64-conda-linux-gnu-ar`, and builds call them by their plain names.
fn expose_programs(download: &Download, linked: &[LinkedPackage], prefix: &Path, platform: Platform) -> Result<()> {
    let exposed = linked
        .iter()
        .filter(|package| download.setup.exposed.contains(&package.name));
    let in_bin = exposed
        .flat_map(|package| package.files.keys())
        .filter(|path| path.parent() == Some(Path::new("bin")));
    let names: Vec<&str> = in_bin
        .filter(|path| is_program(&prefix.join(path)))
        .filter_map(|path| path.file_name()?.to_str())
        .collect();
    let triplet = format!("{}-", platform.triplet());
    let plain = names
        .iter()
        .filter_map(|name| Some((name.strip_prefix(&triplet)?, *name)));
    let mut programs: BTreeMap<&str, &str> = plain.chain(names.iter().map(|name| (*name, *name))).collect();
    for (alias, name) in download.setup.aliases.iter().filter(|(alias, _)| !alias.contains('/')) {
        if let Some(&target) = programs.get(name.as_str()) {
            programs.insert(alias, target);
        }
    }
    let directory = prefix.join(PROGRAMS_DIR);
    fs_err::create_dir(&directory)?;
    for (name, target) in programs {
        let (path, program) = (directory.join(name), prefix.join("bin").join(target));
        if files::is_script(&program)? {
            // A script may look for its other parts beside `$0`, as pkg-config does, so a link would break it.
            fs_err::write(
                &path,
                format!("#!/bin/sh\nexec {} \"$@\"\n", shell_word(&program.to_string_lossy())),
            )?;
            fs_err::set_permissions(&path, Permissions::from_mode(0o755))?;
        } else {
            fs_err::os::unix::fs::symlink(Path::new("../bin").join(target), &path)?;
        }
    }
    Ok(())
}

pub(super) fn entry(store: &Store, download: &Arc<Download>, took: Duration) -> Entry {
    Entry {
        key: download.key.clone(),
        variants: Variants::new(),
        commit: None,
        inputs: Vec::new(),
        runtime_dependencies: Vec::new(),
        downloads: download.runtime.iter().cloned().collect(),
        downloaded: Some(Arc::clone(download)),
        root: store.root.clone(),
        immovable: Some("a download is unpacked again".to_owned()),
        from_working_tree: false,
        undeclared_libraries: Vec::new(),
        unsigned_from: Default::default(),
        tools: Vec::new(),
        built_at: SystemTime::now(),
        build_time: took,
    }
}
