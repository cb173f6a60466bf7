//! File operations that a kill, a full disk or a second process must not leave half done.

use std::{
    fs::{DirBuilder, Permissions},
    io::{self, Read, Write},
    os::unix::fs::{DirBuilderExt, PermissionsExt},
    path::Path,
};

use rustix::fs::{AtFlags, CWD, Timespec, Timestamps, UTIME_NOW};
use serde::{Serialize, de::DeserializeOwned};
use walkdir::WalkDir;

use super::{
    error::{Error, Result},
    sharing,
};

/// Adds the action and the path to an error, for calls whose own error does not name the path.
pub fn failed<E: Into<io::Error>>(action: &str, path: &Path) -> impl FnOnce(E) -> Error {
    move |cause| Error::from(cause.into()).context(format_args!("failed to {action} `{}`", path.display()))
}

/// Creates `directory` and a temporary file in it, to be renamed when it is complete. It has an ordinary file's mode.
pub fn temp_file_in(directory: &Path) -> io::Result<tempfile::NamedTempFile> {
    make_directory(directory)?;
    tempfile::Builder::new()
        .permissions(Permissions::from_mode(sharing::mode_in(directory, 0o666)))
        .tempfile_in(directory)
}

/// Creates a directory and its parents. Outside a shared cache, the user's original umask applies.
pub fn make_directory(directory: &Path) -> io::Result<()> {
    DirBuilder::new()
        .recursive(true)
        .mode(sharing::mode_in(directory, 0o777))
        .create(directory)
}

/// Replaces a file atomically, and creates its directory if needed. A reader sees the old content or the new.
pub fn write_atomically(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    let directory = path.parent().unwrap_or(Path::new("."));
    let write = || {
        let mut draft = temp_file_in(directory)?;
        draft.as_file_mut().write_all(content.as_ref())?;
        draft.persist(path).map(drop).map_err(io::Error::from)
    };
    write().map_err(failed("write", path))
}

/// As [`write_atomically`], with the content of the file `from`.
pub fn copy_atomically(from: &Path, to: &Path) -> Result<()> {
    let mut original = fs_err::File::open(from)?;
    let mut copy = || {
        let mut draft = temp_file_in(to.parent().unwrap_or(to))?;
        io::copy(&mut original, &mut draft)?;
        draft.persist(to).map(drop).map_err(io::Error::from)
    };
    copy().map_err(failed("write", to))
}

/// Writes to a path that the user named. A link or a device, such as `/dev/stdout`, is written through and not replaced.
pub fn write_named(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    if path.symlink_metadata().is_ok_and(|metadata| !metadata.is_file()) {
        return Ok(fs_err::write(path, content)?);
    }
    write_atomically(path, content)
}

/// Sets a file's times to now, and ignores errors. Only the owner may set a chosen time, but any writer may set "now".
pub fn touch(path: &Path) {
    let now = Timespec {
        tv_sec: 0,
        tv_nsec: UTIME_NOW,
    };
    let _ = rustix::fs::utimensat(
        CWD,
        path,
        &Timestamps {
            last_access: now,
            last_modification: now,
        },
        AtFlags::empty(),
    );
}

/// Returns 16 random hexadecimal digits.
pub fn random_name() -> io::Result<String> {
    Ok(format!("{:016x}", getrandom::u64().map_err(io::Error::other)?))
}

pub fn is_like_random_name(text: &str) -> bool {
    text.len() == 16 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

pub fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    write_atomically(path, serde_json::to_vec(value).map_err(failed("write", path))?)
}

pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    serde_json::from_slice(&fs_err::read(path)?).map_err(failed("read", path))
}

/// Removes a file or a tree, even one with read-only directories. A missing path is no error.
pub fn remove(path: &Path) -> Result<()> {
    let Ok(metadata) = path.symlink_metadata() else {
        return Ok(());
    };
    if !metadata.is_dir() {
        return Ok(fs_err::remove_file(path)?);
    }
    if std::fs::remove_dir_all(path).is_ok() {
        return Ok(());
    }
    for entry in WalkDir::new(path)
        .into_iter()
        .flatten()
        .filter(|entry| entry.file_type().is_dir())
    {
        // If this fails, the removal below reports the directory.
        let _ = std::fs::set_permissions(entry.path(), Permissions::from_mode(0o700));
    }
    Ok(fs_err::remove_dir_all(path)?)
}

/// Replaces the content of a file and keeps its mode, which may be read-only. A hard link to it keeps the old content.
pub fn rewrite(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    let permissions = fs_err::metadata(path)?.permissions();
    write_atomically(path, content)?;
    Ok(fs_err::set_permissions(path, permissions)?)
}

/// As in git, only the owner's bit counts.
pub fn is_executable(metadata: &std::fs::Metadata) -> bool {
    metadata.permissions().mode() & 0o100 != 0
}

/// Tells whether the file starts with `#!`.
pub fn is_script(path: &Path) -> Result<bool> {
    let mut start = Vec::new();
    fs_err::File::open(path)?.take(2).read_to_end(&mut start)?;
    Ok(start == b"#!")
}

/// Makes `path` an empty directory.
pub fn create_empty_dir(path: &Path) -> Result<()> {
    remove(path)?;
    Ok(fs_err::create_dir_all(path)?)
}
