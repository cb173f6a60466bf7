//! The scripts that a link puts into an environment's `bin`. Each starts one of the prefix's programs.

use std::{
    fs::Permissions,
    io::{Read, Write},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use crate::{
    base::system_directory::is_system_directory,
    base::{
        environ::{SYSTEM_PATH, is_program},
        error::{Error, Result},
        files, pattern,
        shell::in_quotes,
    },
    build_spec::wheel::SHEBANG,
    handoff::for_search_path,
    plan::wheel::is_wheel,
    spec::Name,
    store::{Entry, ExternalPart, InputKind, Store},
    toolchain::Python,
};

fn header(package: &Name) -> String {
    format!("#!/bin/sh\n# Made by `stack link` for {package}.\n")
}

fn starts_with(path: &Path, text: &str) -> bool {
    let mut start = vec![0; text.len()];
    path.is_file()
        && std::fs::File::open(path)
            .and_then(|mut file| file.read_exact(&mut start))
            .is_ok()
        && start == text.as_bytes()
}

/// The scripts that a link of `package` created and that nothing has replaced since.
pub fn linked(python: &Python, package: &Name) -> Result<Vec<PathBuf>> {
    let header = header(package);
    Ok(pattern::find(&python.prefix, "bin/*")?
        .into_iter()
        .filter(|path| starts_with(path, &header))
        .collect())
}

/// The path and the text of a script for each program in the prefix.
pub fn of_prefix(store: &Store, entry: &Entry, closure: &[Entry], python: &Python) -> Result<Vec<(PathBuf, String)>> {
    let (name, bin) = (&entry.key.name, python.prefix.join("bin"));
    // A launcher must find the MPI that it was built with. The processes that it starts must find this environment's Python.
    let mut directories = program_directories(store, closure);
    directories.retain(|directory| *directory != bin);
    directories.push(bin.clone());
    let path = in_quotes(&for_search_path(&directories)?.join(":"));
    let word = |path: &Path| in_quotes(&path.to_string_lossy());
    let mut scripts = Vec::new();
    for program in pattern::find(&store.link(&entry.key), "bin/*")?
        .into_iter()
        .filter(|path| is_program(path))
    {
        let script = bin.join(program.file_name().unwrap_or_default());
        if script.symlink_metadata().is_ok() && !starts_with(&script, &header(name)) {
            return Err(
                Error::other(format!("{} exists, and is not from a link of {name}", script.display()))
                    .help("remove the package that it belongs to from the environment"),
            );
        }
        let interpreter = starts_with(&program, SHEBANG).then(|| word(&python.executable) + " ");
        let text = format!(
            "{}export PATH={path}\":${{PATH:-{}}}\"\nexec {}{} \"$@\"\n",
            header(name),
            SYSTEM_PATH.join(":"),
            interpreter.unwrap_or_default(),
            word(&program)
        );
        scripts.push((script, text));
    }
    Ok(scripts)
}

/// The `bin` directories of the run-time dependencies. Wheels are skipped, because their programs get their own scripts.
fn program_directories(store: &Store, closure: &[Entry]) -> Vec<PathBuf> {
    let built = closure
        .iter()
        .filter(|entry| !is_wheel(entry))
        .map(|entry| store.link(&entry.key));
    let externals = closure.iter().flat_map(|entry| {
        entry.inputs.iter().filter_map(|input| {
            let InputKind::Dependency(name) = &input.kind else {
                return None;
            };
            entry
                .input(&InputKind::External(name.clone(), ExternalPart::Prefix))
                .map(PathBuf::from)
        })
    });
    let mut directories = Vec::new();
    for directory in built.chain(externals).map(|prefix| prefix.join("bin")) {
        if directory.is_dir() && !is_system_directory(&directory) && !directories.contains(&directory) {
            directories.push(directory);
        }
    }
    directories
}

/// Replaces a script atomically. Returns whether it wrote.
pub fn write(path: &Path, text: &str) -> Result<bool> {
    if is_program(path) && std::fs::read(path).is_ok_and(|old| old == text.as_bytes()) {
        return Ok(false);
    }
    let write = || {
        let mut draft = files::temp_file_in(path.parent().unwrap_or(path))?;
        draft.write_all(text.as_bytes())?;
        // Everyone who may read the script may also run it.
        let mode = draft.as_file().metadata()?.permissions().mode();
        draft
            .as_file()
            .set_permissions(Permissions::from_mode(mode | (mode & 0o444) >> 2))?;
        draft.into_temp_path().persist(path).map_err(std::io::Error::from)
    };
    write().map(|()| true).map_err(files::failed("write", path))
}
