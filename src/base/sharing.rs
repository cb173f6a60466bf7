//! Directories that a group shares. Making the cache directory setgid and group-writable asks for that.

use std::{
    fs::Permissions,
    os::unix::fs::{MetadataExt, PermissionsExt},
    path::Path,
    sync::OnceLock,
};

use rustix::{fs::Mode, process::umask};

const SETGID_AND_WRITABLE: u32 = 0o2020;

/// The umask as the user set it, once it has been changed. Like the umask, it belongs to the process.
static OWN_UMASK: OnceLock<Mode> = OnceLock::new();

/// Whether `directory` is shared, or would be if it were made.
pub fn is_shared(directory: &Path) -> bool {
    let nearest = directory.ancestors().find_map(|directory| directory.metadata().ok());
    nearest.is_some_and(|found| found.mode() & SETGID_AND_WRITABLE == SETGID_AND_WRITABLE)
}

/// Lets the group write all that this process and its children make from now on.
pub fn admit_group() {
    umask(*OWN_UMASK.get_or_init(|| umask(Mode::RWXO)) - Mode::RWXG);
}

/// Gives the user's umask back, for a program that replaces this process.
pub fn restore_umask() {
    if let Some(own) = OWN_UMASK.get() {
        umask(*own);
    }
}

/// The mode to make something with in `directory`. Outside shared directories, the user's own umask still holds.
pub fn mode_in(directory: &Path, mode: u32) -> u32 {
    OWN_UMASK.get().filter(|_| !is_shared(directory)).map_or(mode, |own| mode & !own.as_raw_mode())
}

/// Lets the group read and remove a tree, whatever modes a build gave it.
pub fn open_to_group(top: &Path) {
    let Some(group) = top.parent().and_then(|parent| parent.metadata().ok()).map(|found| found.gid()) else { return };
    let mut pending = vec![top.to_owned()];
    while let Some(path) = pending.pop() {
        let Some(found) = path.symlink_metadata().ok().filter(|found| !found.is_symlink()) else { continue };
        let mode = found.mode() & 0o7777;
        let wanted = mode | if found.is_dir() { 0o2770 } else { (mode & 0o500) >> 3 };
        // What cannot be changed is named by whoever fails to read or remove it.
        if found.gid() != group {
            let _ = std::os::unix::fs::lchown(&path, None, Some(group));
        }
        if wanted != mode {
            let _ = std::fs::set_permissions(&path, Permissions::from_mode(wanted));
        }
        if found.is_dir() {
            pending.extend(std::fs::read_dir(&path).into_iter().flatten().flatten().map(|entry| entry.path()));
        }
    }
}
