//! Repairs what builds often leave in a prefix, and what would not work outside the build.

use std::{
    io::Read,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use walkdir::WalkDir;

use crate::base::{error::Result, files, shell::shell_word};

/// A larger file is data, and no script or configuration.
const LARGEST_TEXT: u64 = 4 << 20;

pub fn remove_libtool_archives(prefix: &Path) -> Result<()> {
    for path in regular_files(prefix)? {
        if path.extension().is_some_and(|extension| extension == "la") {
            fs_err::remove_file(&path)?;
        }
    }
    Ok(())
}

/// Makes each script whose `#!` line is longer than `limit` start through `/bin/sh`.
pub fn shorten_shebangs(prefix: &Path, limit: usize) -> Result<()> {
    for path in regular_files(prefix)? {
        if fs_err::metadata(&path)?.permissions().mode() & 0o100 == 0 {
            continue;
        }
        let Some(text) = read_text(&path)? else { continue };
        let (first_line, body) = text.split_once('\n').unwrap_or((&text, ""));
        let Some(command) = first_line.strip_prefix("#!").filter(|_| first_line.len() > limit) else {
            continue;
        };
        // The kernel reads the interpreter, and then all the rest as one argument.
        let words: Vec<&str> = command.trim().splitn(2, [' ', '\t']).map(str::trim).collect();
        if words[0]
            .rsplit('/')
            .next()
            .is_some_and(|name| name.starts_with("python"))
        {
            // The second line is a command to the shell and a string to Python, so the file can still be imported.
            rewrite(
                &path,
                format!("#!/bin/sh\n\"exec\" \"{}\" \"$0\" \"$@\"\n{body}", words.join("\" \"")),
            )?;
            continue;
        }
        let moved = path.with_file_name(format!(
            ".{}.script",
            path.file_name().unwrap_or_default().to_string_lossy()
        ));
        files::write_atomically(&moved, &text)?;
        let command: Vec<String> = words
            .into_iter()
            .chain([&*moved.to_string_lossy()])
            .map(shell_word)
            .collect();
        rewrite(&path, format!("#!/bin/sh\nexec {} \"$@\"\n", command.join(" ")))?;
    }
    Ok(())
}

/// Replaces the content of an installed file and keeps its mode, which may be read-only.
pub fn rewrite(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    let permissions = fs_err::metadata(path)?.permissions();
    files::write_atomically(path, content)?;
    Ok(fs_err::set_permissions(path, permissions)?)
}

pub fn regular_files(prefix: &Path) -> Result<Vec<PathBuf>> {
    let entries = WalkDir::new(prefix)
        .sort_by_file_name()
        .into_iter()
        .collect::<Result<Vec<_>, _>>()?;
    Ok(entries
        .into_iter()
        .filter(|entry| entry.file_type().is_file())
        .map(walkdir::DirEntry::into_path)
        .collect())
}

/// Returns `None` for a file that is binary or very large.
pub fn read_text(path: &Path) -> Result<Option<String>> {
    let mut bytes = Vec::new();
    let size = fs_err::File::open(path)?.take(LARGEST_TEXT).read_to_end(&mut bytes)?;
    Ok(String::from_utf8(bytes)
        .ok()
        .filter(|text| (size as u64) < LARGEST_TEXT && !text.contains('\0')))
}
