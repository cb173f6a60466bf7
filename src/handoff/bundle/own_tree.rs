//! Adds the user's own installed tree to a bundle.

use std::{
    fs::Permissions,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use super::{HOME, contents::Contents, list, path_between};
use crate::{
    base::{
        cancel::CancellationToken,
        digest::Digest,
        error::{Error, Result},
        files,
    },
    handoff::merge::{Merged, PathRewriter, must_keep_time, with_lines},
};

pub fn copy(tree: &Path, top: &Path, contents: &Contents<'_>, merged: &Merged) -> Result<()> {
    let (mut clashes, mut clashing_directories) = (Vec::new(), Vec::<PathBuf>::new());
    for path in list(tree)?.into_iter().filter(|path| contents.has_own(path)) {
        CancellationToken::current().check()?;
        let (from, to) = (tree.join(&path), top.join(&path));
        let kind = fs_err::symlink_metadata(&from)?.file_type();
        if clashing_directories.iter().any(|directory| path.starts_with(directory)) {
            continue;
        }
        if to.symlink_metadata().is_ok() {
            let original = merged.owners.get(&path);
            if !is_same(&from, &to, top)? {
                let owner = original.map_or_else(|| "the bundle".to_owned(), |key| key.label());
                clashes.push(format!("{}: {owner} has it too", path.display()));
                clashing_directories.push(path);
            }
        } else if kind.is_symlink() {
            files::make_directory(to.parent().unwrap_or(top))?;
            fs_err::os::unix::fs::symlink(link_target(tree, &path, &merged.rewriter)?, &to)?;
        } else if kind.is_file() {
            copy_file(&from, &to, &merged.rewriter)?;
        } else if !kind.is_dir() {
            let message = format!("{} is not a file, a link or a directory", from.display());
            return Err(Error::usage(message).help("remove it from the tree"));
        } else if fs_err::read_dir(&from)?.next().is_none() {
            files::make_directory(&to)?;
        }
    }
    if clashes.is_empty() {
        return Ok(());
    }
    let message = format!("{} has other files at paths that are taken", tree.display());
    Err(with_lines(&message, &clashes).help(
        "install yours under other names, or leave them out; a link cannot stand for a directory that the bundle has",
    ))
}

/// A link to a directory counts as that directory only if it stays in the bundle, since files are written through it.
fn is_same(own: &Path, taken: &Path, top: &Path) -> Result<bool> {
    if own.is_symlink() && taken.is_dir() {
        return Ok(std::fs::read_link(own).ok() == std::fs::read_link(taken).ok());
    }
    if own.is_dir() || taken.is_dir() {
        let is_inside =
            fs_err::canonicalize(taken).is_ok_and(|real| top.canonicalize().is_ok_and(|top| real.starts_with(top)));
        return Ok(own.is_dir() && taken.is_dir() && is_inside);
    }
    Ok(own.is_file() && taken.is_file() && Digest::of_file(own)? == Digest::of_file(taken)?)
}

/// A link into the tree itself or into a prefix becomes relative.
fn link_target(tree: &Path, link: &Path, rewriter: &PathRewriter) -> Result<PathBuf> {
    let written = fs_err::read_link(tree.join(link))?;
    let moved = PathBuf::from(rewriter.for_users(&rewriter.path(&written).to_string_lossy()));
    let inside = written.strip_prefix(tree).or(moved.strip_prefix(HOME));
    Ok(match inside {
        Ok(inside) => Path::new(".").join(path_between(link.parent().unwrap_or(link), inside)),
        Err(_) => written.clone(),
    })
}

/// Copies a file that no manifest lists, with [`HOME`] in place of each prefix.
pub fn copy_file(from: &Path, to: &Path, rewriter: &PathRewriter) -> Result<()> {
    let roots = rewriter.find_roots(fs_err::File::open(from)?)?;
    if roots.is_empty() {
        files::copy_atomically(from, to)?;
    } else {
        files::write_atomically(to, rewriter.file(&fs_err::read(from)?, &roots).0)?;
    }
    let metadata = fs_err::metadata(from)?;
    if files::is_executable(&metadata) {
        // A new file has the user's umask, so those who may read it get the right to run it.
        let mode = fs_err::metadata(to)?.permissions().mode();
        fs_err::set_permissions(to, Permissions::from_mode(mode | (mode & 0o444) >> 2))?;
    }
    if must_keep_time(from) {
        fs_err::File::open(to)?.set_modified(metadata.modified()?)?;
    }
    Ok(())
}
