//! The scripts that a link puts into an environment's `bin`. Each starts one of the prefix's programs.

use std::{
    fs::Permissions,
    io::{Read, Write},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use crate::{
    base::{
        environ::{SYSTEM_PATH, is_program},
        error::{Error, Result},
        files, pattern,
        shell::in_quotes,
    },
    handoff::listable,
    plan::wheel,
    spec::Name,
    store::{Entry, Store},
    toolchain::{Python, is_system_directory},
};

fn header(package: &Name) -> String {
    format!("#!/bin/sh\n# Made by `stack link` for {package}.\n")
}

fn starts_with(path: &Path, text: &str) -> bool {
    let mut start = vec![0; text.len()];
    path.is_file()
        && std::fs::File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && start == text.as_bytes()
}

/// Those that a link of `package` made, and that nothing has replaced since.
pub fn linked(python: &Python, package: &Name) -> Result<Vec<PathBuf>> {
    let header = header(package);
    Ok(pattern::find(&python.prefix, "bin/*")?.into_iter().filter(|path| starts_with(path, &header)).collect())
}

pub fn of_prefix(store: &Store, entry: &Entry, needs: &[Entry], python: &Python) -> Result<Vec<(PathBuf, String)>> {
    let (name, bin) = (&entry.key.name, python.prefix.join("bin"));
    // A launcher must find the MPI that it was built with, and the processes that it starts this environment's Python.
    let mut directories = program_directories(store, needs);
    directories.retain(|directory| *directory != bin);
    directories.push(bin.clone());
    let path = in_quotes(&listable(&directories)?.join(":"));
    let word = |path: &Path| in_quotes(&path.to_string_lossy());
    let mut scripts = Vec::new();
    for program in pattern::find(&store.link(&entry.key), "bin/*")?.into_iter().filter(|path| is_program(path)) {
        let span = bin.join(program.file_name().unwrap_or_default());
        if span.symlink_metadata().is_ok() && !starts_with(&span, &header(name)) {
            return Err(Error::other(format!("{} exists, and is not from a link of {name}", span.display()))
                .help("remove the package that it belongs to from the environment"));
        }
        let interpreter = starts_with(&program, wheel::SHEBANG).then(|| word(&python.executable) + " ");
        let text = format!(
            "{}export PATH={path}\":${{PATH:-{}}}\"\nexec {}{} \"$@\"\n",
            header(name),
            SYSTEM_PATH.join(":"),
            interpreter.unwrap_or_default(),
            word(&program)
        );
        scripts.push((span, text));
    }
    Ok(scripts)
}

/// The `bin` of each prefix and external that is needed at run time. Those of wheels are linked themselves.
fn program_directories(store: &Store, needs: &[Entry]) -> Vec<PathBuf> {
    let built = needs.iter().filter(|entry| !wheel::is_wheel(entry)).map(|entry| store.link(&entry.key));
    let externals = needs.iter().flat_map(|entry| {
        let needed = entry.inputs.iter().filter_map(|input| input.label.strip_prefix("dependency "));
        needed.filter_map(|name| {
            let label = format!("external {name} prefix");
            entry.inputs.iter().find(|input| input.label == label).map(|input| PathBuf::from(&input.value))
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

/// Replaces a script in one step. Says whether it wrote.
pub fn write(path: &Path, text: &str) -> Result<bool> {
    if is_program(path) && std::fs::read(path).is_ok_and(|old| old == text.as_bytes()) {
        return Ok(false);
    }
    let write = || {
        let mut draft = files::draft_in(path.parent().unwrap_or(path))?;
        draft.write_all(text.as_bytes())?;
        // Whoever may read it may run it.
        let mode = draft.as_file().metadata()?.permissions().mode();
        draft.as_file().set_permissions(Permissions::from_mode(mode | (mode & 0o444) >> 2))?;
        draft.into_temp_path().persist(path).map_err(std::io::Error::from)
    };
    write().map(|()| true).map_err(files::failed("write", path))
}
