//! File locks. The kernel ends one with its holder, so none is ever stale.

use std::{
    fs::{File, TryLockError},
    io::{self, Write},
    os::{
        fd::{AsFd, BorrowedFd},
        unix::fs::OpenOptionsExt,
    },
    path::Path,
};

use rustix::io::Errno;

use super::{
    error::{Error, Result},
    files, sharing,
};

/// Whether locks are taken. Some network file systems have none.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Locks {
    On,
    Off,
}

#[derive(Debug)]
pub struct Lock(File);

impl Locks {
    /// Waits for the lock. If another process has it, `on_wait` is first told which.
    pub fn exclusive(self, path: &Path, on_wait: impl FnOnce(&str)) -> Result<Lock> {
        let lock = self.take(path, File::try_lock, File::lock, on_wait)?;
        lock.sign();
        Ok(lock)
    }

    pub fn shared(self, path: &Path, on_wait: impl FnOnce(&str)) -> Result<Lock> {
        self.take(path, File::try_lock_shared, File::lock_shared, on_wait)
    }

    /// The lock, unless another process has it.
    pub fn try_exclusive(self, path: &Path) -> Result<Option<Lock>> {
        let file = open(path)?;
        match if self == Self::On { file.try_lock() } else { Ok(()) } {
            Ok(()) => Ok(Some(Lock(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(cause)) => Err(explain(path, cause)),
        }
    }

    fn take(
        self,
        path: &Path,
        attempt: fn(&File) -> Result<(), TryLockError>,
        wait: fn(&File) -> io::Result<()>,
        on_wait: impl FnOnce(&str),
    ) -> Result<Lock> {
        let file = open(path)?;
        match if self == Self::On { attempt(&file) } else { Ok(()) } {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => {
                let holder = std::fs::read_to_string(path).ok().filter(|holder| !holder.is_empty());
                on_wait(holder.as_deref().unwrap_or("another process"));
                wait(&file).map_err(|cause| explain(path, cause))?;
            }
            Err(TryLockError::Error(cause)) => return Err(explain(path, cause)),
        }
        Ok(Lock(file))
    }
}

impl Lock {
    /// Says who holds the lock. Only a waiter's message needs it, so a full disk does not stop the holder.
    fn sign(&self) {
        let host = rustix::system::uname();
        let holder = format!("process {} on {}", std::process::id(), host.nodename().to_string_lossy());
        let _ = self.0.set_len(0).and_then(|()| (&self.0).write_all(holder.as_bytes()));
    }

    /// Adds to the locked file. Opening it anew would truncate it, which makes ext4 write it to disk at once.
    pub fn append(&self, text: &str) -> io::Result<()> {
        (&self.0).write_all(text.as_bytes())
    }

    /// Lets a program that replaces this process keep the lock.
    pub fn keep_across_exec(&self) -> Result<()> {
        Ok(rustix::io::fcntl_setfd(&self.0, rustix::io::FdFlags::empty()).map_err(io::Error::from)?)
    }
}

impl AsFd for Lock {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

fn open(path: &Path) -> Result<File> {
    let directory = path.parent().unwrap_or(path);
    let mut options = File::options();
    options.read(true).write(true).create(true).truncate(false).mode(sharing::mode_in(directory, 0o666));
    let opened = files::make_directory(directory).and_then(|()| options.open(path));
    opened.map_err(|cause| {
        // A lock comes before every write, so this is where a cache that is someone else's shows.
        let is_closed = matches!(cause.kind(), io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem);
        let error = files::failed("lock", path)(cause);
        if !is_closed {
            return error;
        }
        error
            .help("this cache is read-only for you: ask its owner, or choose your own with `--cache-dir DIR`")
            .help("a group can share a cache whose directory is setgid and group-writable (`chmod g+rwxs`)")
    })
}

fn explain(path: &Path, cause: io::Error) -> Error {
    let unsupported = matches!(Errno::from_io_error(&cause), Some(Errno::NOSYS | Errno::NOLCK | Errno::OPNOTSUPP));
    let error = files::failed("lock", path)(cause);
    if !unsupported {
        return error;
    }
    error
        .help("this file system has no locks; choose another with `--cache-dir DIR`")
        .help("or set STACK_NO_LOCKS=1, and make sure that only one `stack` writes to this cache at a time")
}
