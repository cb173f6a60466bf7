//! Asks a program about itself, in an environment that is as empty as a build's.

use std::path::{Path, PathBuf};

use crate::{
    base::{
        environ::{SYSTEM_PATH, is_program},
        error::{Error, Result},
    },
    process::ProcessSpec,
};

/// The `PATH` for `program`. The system comes first, so that a wrapper that is named `gcc` and runs `gcc` does not
/// find itself.
fn path_for(program: &Path) -> Vec<PathBuf> {
    SYSTEM_PATH
        .iter()
        .map(Path::new)
        .chain(program.parent())
        .map(Path::to_owned)
        .collect()
}

/// Finds the command `name` as `program` would find it.
pub(super) fn find_program(program: &Path, name: &str) -> Option<PathBuf> {
    path_for(program)
        .into_iter()
        .map(|directory| directory.join(name))
        .find(|path| is_program(path))
}

/// Runs the program, and returns its standard output followed by its standard error.
pub(super) fn output<S: AsRef<str>>(program: &Path, arguments: impl IntoIterator<Item = S>) -> Result<String> {
    let mut argv = vec![program.to_string_lossy().into_owned()];
    argv.extend(arguments.into_iter().map(|argument| argument.as_ref().to_owned()));
    let path = path_for(program)
        .iter()
        .map(|directory| directory.to_string_lossy())
        .collect::<Vec<_>>()
        .join(":");
    let home = tempfile::tempdir()?;
    let env = [
        ("PATH", path),
        ("LC_ALL", "C".to_owned()),
        ("HOME", home.path().to_string_lossy().into_owned()),
    ];
    let env = env.map(|(name, value)| (name.to_owned(), value)).into();
    let output = ProcessSpec {
        argv: argv.clone(),
        directory: home.path().to_owned(),
        env,
        ..ProcessSpec::default()
    }
    .output()?;
    if output.status.is_success() {
        return Ok(output.stdout + &output.stderr);
    }
    let error = Error::other(format!("`{}` {}", argv.join(" "), output.status));
    Err(output.stderr.lines().take(5).fold(error, Error::note))
}

pub(super) fn loaded_libraries(program: &Path) -> Vec<PathBuf> {
    let listing = find_program(program, "ldd")
        .and_then(|ldd| output(&ldd, [program.to_string_lossy()]).ok())
        .unwrap_or_default();
    listing
        .split_whitespace()
        .filter(|word| word.starts_with('/'))
        .map(PathBuf::from)
        .collect()
}
