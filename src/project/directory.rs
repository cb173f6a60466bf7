//! A project's directory, and the files that stack keeps in it.

use std::{
    io::Write,
    path::{Path, PathBuf},
};

use crate::{
    base::{
        error::{Error, Result},
        files,
        lock::{Lock, Locks},
    },
    spec::Name,
};

#[derive(Clone, Debug)]
pub struct ProjectDir(PathBuf);

impl ProjectDir {
    pub fn new(path: PathBuf) -> Self {
        Self(path)
    }

    /// Finds the nearest project at or above `start`.
    pub fn find(start: &Path) -> Option<Self> {
        // A dangling link still marks a project. Otherwise a project in a parent directory would be used by mistake.
        start
            .ancestors()
            .map(|path| Self(path.to_owned()))
            .find(|directory| directory.manifest().symlink_metadata().is_ok())
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn manifest(&self) -> PathBuf {
        self.0.join("stack.toml")
    }

    pub fn lock(&self) -> PathBuf {
        self.0.join("stack.lock")
    }

    /// Creates `.stack`, the directory of the files that are generated for this machine. Git ignores it.
    pub fn generated(&self) -> Result<PathBuf> {
        let directory = self.0.join(".stack");
        if !directory.join(".gitignore").exists() {
            files::write_atomically(&directory.join(".gitignore"), "*\n")?;
        }
        Ok(directory)
    }

    pub fn toolchain_file(&self, lane: &Name) -> PathBuf {
        self.0.join(".stack").join(lane.as_str()).join("toolchain.cmake")
    }

    /// Takes the file lock that stops other commands from changing `stack.toml` and `stack.lock`.
    pub fn lock_for_editing(&self, locks: Locks, on_wait: impl FnOnce(&str)) -> Result<Lock> {
        locks.exclusive(&self.generated()?.join(".editing"), on_wait)
    }

    /// Replaces files that users keep in version control. All are written before any is renamed, so a full disk changes none.
    /// Each file keeps its permissions, its line endings and its byte order mark. A link stays a link.
    pub fn replace(changes: &[(PathBuf, String)]) -> Result<()> {
        let mut drafts = Vec::new();
        for (path, content) in changes {
            let path = path.canonicalize().unwrap_or_else(|_| path.clone());
            let draft = || {
                let mut draft = files::temp_file_in(path.parent().unwrap_or(&path))?;
                if let Ok(old) = path.metadata() {
                    draft.as_file().set_permissions(old.permissions())?;
                }
                draft.write_all(with_encoding_of(&std::fs::read(&path).unwrap_or_default(), content).as_bytes())?;
                draft.as_file().sync_all().map(|()| draft)
            };
            drafts.push((draft().map_err(files::failed("write", &path))?, path));
        }
        for (draft, path) in drafts {
            draft.persist(&path).map_err(files::failed("write", &path))?;
        }
        Ok(())
    }

    pub fn missing(start: &Path) -> Error {
        Error::usage(format!("there is no stack.toml in {} or above it", start.display()))
            .help("`stack init` starts a project here")
    }
}

/// Gives `content` the byte order mark and the line endings of `old`.
fn with_encoding_of(old: &[u8], content: &str) -> String {
    let mark = if old.starts_with("\u{feff}".as_bytes()) {
        "\u{feff}"
    } else {
        ""
    };
    let first_line = old.split_inclusive(|byte| *byte == b'\n').next().unwrap_or_default();
    mark.to_owned() + &content.replace('\n', if first_line.ends_with(b"\r\n") { "\r\n" } else { "\n" })
}
