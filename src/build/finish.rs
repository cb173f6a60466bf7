//! Mends what builds commonly leave in a prefix that would not work outside the build.

use std::{
    fs::Permissions,
    io::Read,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use walkdir::WalkDir;

use super::workspace::Workspace;
use crate::base::{error::Result, files, shell::shell_word};

/// Kernels before 5.1 cut a `#!` line here.
const LONGEST_SHEBANG: usize = 127;
/// Larger files are data, not scripts or configuration.
const LARGEST_TEXT: u64 = 4 << 20;

pub fn tidy(prefix: &Path, workspace: &Workspace) -> Result<()> {
    // Listed first, since mending a script adds a file.
    for path in regular_files(prefix)? {
        if path.extension().is_some_and(|extension| extension == "la") {
            fs_err::remove_file(&path)?;
        } else if let Some(text) = read_text(&path)? {
            mend_text(&path, &text, workspace)?;
        }
    }
    Ok(())
}

pub fn regular_files(prefix: &Path) -> Result<Vec<PathBuf>> {
    let entries = WalkDir::new(prefix).sort_by_file_name().into_iter().collect::<Result<Vec<_>, _>>()?;
    Ok(entries.into_iter().filter(|entry| entry.file_type().is_file()).map(walkdir::DirEntry::into_path).collect())
}

pub fn read_text(path: &Path) -> Result<Option<String>> {
    let mut bytes = Vec::new();
    let size = fs_err::File::open(path)?.take(LARGEST_TEXT).read_to_end(&mut bytes)?;
    Ok(String::from_utf8(bytes).ok().filter(|text| (size as u64) < LARGEST_TEXT && !text.contains('\0')))
}

fn mend_text(path: &Path, original: &str, workspace: &Workspace) -> Result<()> {
    let shim_directory = format!("{}/", workspace.bin.display());
    let mut text = original.to_owned();
    if text.contains(&shim_directory) {
        // In reverse order, so that `cc` is not replaced inside `ccache`.
        for (name, program) in workspace.shims.iter().rev() {
            text = text.replace(&format!("{shim_directory}{name}"), &program.to_string_lossy());
        }
    }
    let long_shebang =
        text.lines().next().and_then(|line| line.strip_prefix("#!")).filter(|line| line.len() + 2 > LONGEST_SHEBANG);
    if text == original && long_shebang.is_none() {
        return Ok(());
    }
    let mode = fs_err::metadata(path)?.permissions();
    if let Some(line) = long_shebang.filter(|_| mode.mode() & 0o100 != 0) {
        // As the kernel reads it: the interpreter, and all the rest as one argument.
        let words: Vec<&str> = line.trim().splitn(2, [' ', '\t']).map(str::trim).collect();
        let body = text.split_once('\n').map_or("", |(_, body)| body);
        text = if words[0].rsplit('/').next().is_some_and(|name| name.starts_with("python")) {
            // A command to the shell and a string to Python, so the file can still be imported.
            format!("#!/bin/sh\n\"exec\" \"{}\" \"$0\" \"$@\"\n{body}", words.join("\" \""))
        } else {
            let moved =
                path.with_file_name(format!(".{}.script", path.file_name().unwrap_or_default().to_string_lossy()));
            files::write_whole(&moved, &text)?;
            let command: Vec<String> =
                words.into_iter().chain([moved.to_string_lossy().as_ref()]).map(shell_word).collect();
            format!("#!/bin/sh\nexec {} \"$@\"\n", command.join(" "))
        };
    }
    files::write_whole(path, text)?;
    Ok(fs_err::set_permissions(path, Permissions::from_mode(mode.mode()))?)
}
