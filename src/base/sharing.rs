//! Lets a Unix group share a cache. The user asks for that by making the cache directory setgid and group-writable.

use std::{
    fs::Permissions,
    os::unix::fs::{MetadataExt, PermissionsExt},
    path::Path,
    sync::OnceLock,
};

use rustix::{fs::Mode, process::umask};

const SETGID_AND_WRITABLE: u32 = 0o2020;

/// The user's original umask, after this process has changed its own. It is global because the umask is.
static ORIGINAL_UMASK: OnceLock<Mode> = OnceLock::new();

/// Whether `directory` is shared, or would be shared if it were created.
pub fn is_shared(directory: &Path) -> bool {
    let nearest = directory.ancestors().find_map(|directory| directory.metadata().ok());
    nearest.is_some_and(|metadata| metadata.mode() & SETGID_AND_WRITABLE == SETGID_AND_WRITABLE)
}

/// Changes the umask, so that the group can write everything that this process and its children create.
pub fn share_with_group() {
    umask(*ORIGINAL_UMASK.get_or_init(|| umask(Mode::RWXO)) - Mode::RWXG);
}

/// Restores the user's umask, for a program that replaces this process.
pub fn restore_umask() {
    if let Some(original) = ORIGINAL_UMASK.get() {
        umask(*original);
    }
}

/// The mode for a new file in `directory`. Outside shared directories, the user's original umask still applies.
pub fn mode_in(directory: &Path, mode: u32) -> u32 {
    ORIGINAL_UMASK
        .get()
        .filter(|_| !is_shared(directory))
        .map_or(mode, |original| mode & !original.as_raw_mode())
}

/// Lets the group read and remove a tree, whatever modes a build gave it.
pub fn open_to_group(top: &Path) {
    let Some(group) = top
        .parent()
        .and_then(|parent| parent.metadata().ok())
        .map(|metadata| metadata.gid())
    else {
        return;
    };
    let mut pending = vec![top.to_owned()];
    while let Some(path) = pending.pop() {
        let Some(metadata) = path.symlink_metadata().ok().filter(|metadata| !metadata.is_symlink()) else {
            continue;
        };
        let mode = metadata.mode() & 0o7777;
        let wanted = mode | if metadata.is_dir() { 0o2770 } else { (mode & 0o500) >> 3 };
        // Errors are ignored here. A later command that cannot read or remove the file will name it.
        if metadata.gid() != group {
            let _ = std::os::unix::fs::lchown(&path, None, Some(group));
        }
        if wanted != mode {
            let _ = std::fs::set_permissions(&path, Permissions::from_mode(wanted));
        }
        if metadata.is_dir() {
            pending.extend(
                std::fs::read_dir(&path)
                    .into_iter()
                    .flatten()
                    .flatten()
                    .map(|entry| entry.path()),
            );
        }
    }
}
