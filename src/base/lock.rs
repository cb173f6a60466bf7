//! File locks. The kernel releases a lock when its process ends, so a lock is never stale.
//!
//! The process that has a lock may remove the file. So after taking a lock, a process checks that the path still names
//! the file that it has locked, and starts again if not.

use std::{
    fs::{File, TryLockError},
    io::{self, Write},
    os::{
        fd::{AsFd, BorrowedFd},
        unix::fs::{MetadataExt, OpenOptionsExt},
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
    /// Waits for the lock. If another process has it, `on_wait` is first called with a description of that process.
    pub fn exclusive(self, path: &Path, on_wait: impl FnOnce(&str)) -> Result<Lock> {
        let lock = self.take(path, File::try_lock, File::lock, on_wait)?;
        lock.record_owner();
        Ok(lock)
    }

    pub fn shared(self, path: &Path, on_wait: impl FnOnce(&str)) -> Result<Lock> {
        self.take(path, File::try_lock_shared, File::lock_shared, on_wait)
    }

    /// Takes the lock without waiting. Returns `None` if another process has it.
    pub fn try_exclusive(self, path: &Path) -> Result<Option<Lock>> {
        loop {
            let file = open(path)?;
            if self == Self::Off {
                return Ok(Some(Lock(file)));
            }
            match file.try_lock() {
                Ok(()) if was_removed(&file, path) => {}
                Ok(()) => return Ok(Some(Lock(file))),
                Err(TryLockError::WouldBlock) => return Ok(None),
                Err(TryLockError::Error(cause)) => return Err(lock_error(path, cause)),
            }
        }
    }

    /// Whether a process has an exclusive lock on the file. `None` means that this cannot be found out.
    pub fn is_locked(self, path: &Path) -> Option<bool> {
        if self == Self::Off {
            return None;
        }
        match File::open(path).ok()?.try_lock_shared() {
            Ok(()) => Some(false),
            Err(TryLockError::WouldBlock) => Some(true),
            Err(TryLockError::Error(_)) => None,
        }
    }

    fn take(
        self,
        path: &Path,
        attempt: fn(&File) -> Result<(), TryLockError>,
        wait: fn(&File) -> io::Result<()>,
        on_wait: impl FnOnce(&str),
    ) -> Result<Lock> {
        let mut on_wait = Some(on_wait);
        loop {
            let file = open(path)?;
            if self == Self::Off {
                return Ok(Lock(file));
            }
            match attempt(&file) {
                Ok(()) => {}
                Err(TryLockError::WouldBlock) => {
                    let owner = std::fs::read_to_string(path).ok().filter(|owner| !owner.is_empty());
                    // The user need not know that one thread of this process waits for another.
                    if let Some(on_wait) = on_wait.take_if(|_| owner != Some(this_process())) {
                        on_wait(owner.as_deref().unwrap_or("another process"));
                    }
                    wait(&file).map_err(|cause| lock_error(path, cause))?;
                }
                Err(TryLockError::Error(cause)) => return Err(lock_error(path, cause)),
            }
            if !was_removed(&file, path) {
                return Ok(Lock(file));
            }
        }
    }
}

fn this_process() -> String {
    let host = rustix::system::uname();
    format!(
        "process {} on {}",
        std::process::id(),
        host.nodename().to_string_lossy()
    )
}

fn was_removed(file: &File, path: &Path) -> bool {
    match path.metadata() {
        Ok(at_path) => file.metadata().is_ok_and(|opened| opened.ino() != at_path.ino()),
        Err(cause) => cause.kind() == io::ErrorKind::NotFound,
    }
}

impl Lock {
    /// Writes which process has the lock. Only a waiting process's message needs this, so a full disk is no error.
    pub fn record_owner(&self) {
        let holder = this_process();
        let _ = self.0.set_len(0).and_then(|()| (&self.0).write_all(holder.as_bytes()));
    }

    /// Appends to the locked file. Writing it by its path would truncate it, which makes ext4 flush it to disk at once.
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
    options
        .read(true)
        .write(true)
        .create(true)
        .truncate(false)
        .mode(sharing::mode_in(directory, 0o666));
    let opened = files::make_directory(directory).and_then(|()| options.open(path));
    opened.map_err(|cause| {
        // Every write to the cache starts with a lock, so this is where a read-only cache is noticed.
        let is_read_only = matches!(
            cause.kind(),
            io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem
        );
        let error = files::failed("lock", path)(cause);
        if !is_read_only {
            return error;
        }
        error
            .help("this cache is read-only for you: ask its owner, or choose your own with `--cache-dir DIR`")
            .help("a group can share a cache whose directory is setgid and group-writable (`chmod g+rwxs`)")
    })
}

fn lock_error(path: &Path, cause: io::Error) -> Error {
    // This code of the kernel's own is not meant to reach programs, but Cray's DVS passes it on.
    const ENOTSUPP: i32 = 524;
    let unsupported = cause.raw_os_error() == Some(ENOTSUPP)
        || matches!(
            Errno::from_io_error(&cause),
            Some(Errno::NOSYS | Errno::NOLCK | Errno::OPNOTSUPP)
        );
    let error = files::failed("lock", path)(cause);
    if !unsupported {
        return error;
    }
    error
        .help("this file system has no locks; choose another with `--cache-dir DIR`")
        .help("or set STACK_NO_LOCKS=1, and make sure that only one `stack` writes to this cache at a time")
}
