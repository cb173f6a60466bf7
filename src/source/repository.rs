//! Creates and opens git repositories on disk. The user's git templates and settings are not used.

use std::path::{Path, PathBuf};

use git2::{Odb, Repository};

use super::unavailable;
use crate::base::{
    error::{Error, Result},
    files,
};

/// Creates a bare repository at `path`, unless there is one already.
pub fn create(path: &Path) -> Result<()> {
    // git needs these directories even when they are empty, and some tools drop empty directories when they copy a cache.
    for directory in ["objects/info", "objects/pack", "refs"] {
        fs_err::create_dir_all(path.join(directory))?;
    }
    if !path.join("HEAD").exists() {
        files::write_atomically(
            &path.join("config"),
            "[core]\n\trepositoryformatversion = 0\n\tbare = true\n",
        )?;
        files::write_atomically(&path.join("HEAD"), "ref: refs/heads/main\n")?;
    }
    Ok(())
}

/// Opens only the objects of the bare repository `path`. This also works if another user owns it.
pub fn objects(path: &Path) -> Result<Repository> {
    let open = || {
        let odb = Odb::new()?;
        odb.add_disk_alternate(&path.join("objects").to_string_lossy())?;
        Repository::from_odb(odb)
    };
    open().map_err(unreadable(path))
}

/// The git directory of the checkout at `directory`. In a submodule or a linked worktree, `.git` is a file that names it.
pub fn git_dir(directory: &Path) -> Option<PathBuf> {
    let dot_git = directory.join(".git");
    let found = match std::fs::read_to_string(&dot_git) {
        Ok(text) => directory.join(text.strip_prefix("gitdir:")?.trim()),
        Err(_) => dot_git,
    };
    found.join("HEAD").is_file().then_some(found)
}

/// The git directory that all worktrees of a repository share.
pub fn common_dir(git_dir: &Path) -> PathBuf {
    git_dir.join(
        std::fs::read_to_string(git_dir.join("commondir"))
            .unwrap_or_default()
            .trim(),
    )
}

/// Removes the lock files and partial packs that a killed git leaves behind. The caller must have the repository's lock,
/// so that no git is running in it.
pub fn remove_stale_files(path: &Path) -> Result<()> {
    for entry in walkdir::WalkDir::new(path) {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy();
        let is_partial = name.starts_with("tmp_") && entry.path().starts_with(path.join("objects"));
        if entry.file_type().is_file() && (name.ends_with(".lock") || is_partial) {
            fs_err::remove_file(entry.path())?;
        }
    }
    Ok(())
}

pub fn unreadable(path: &Path) -> impl Fn(git2::Error) -> Error {
    move |cause| {
        unavailable(format!(
            "the repository {} cannot be read: {}",
            path.display(),
            cause.message()
        ))
    }
}

/// Like [`unreadable`], but for a repository in the cache, which the user can simply remove.
pub fn damaged(path: &Path) -> impl Fn(git2::Error) -> Error {
    move |cause| unreadable(path)(cause).help("remove that directory, and it is fetched again")
}
