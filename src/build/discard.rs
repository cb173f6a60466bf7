//! Removes a build directory or an old prefix without holding up the result.

use std::{
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use walkdir::WalkDir;

use crate::base::{error::Result, files};

/// Removing fewer files takes less time than starting a program would save.
const MANY_FILES: usize = 1000;

/// Moves `directory` beside `build_dir`, and returns its new path. `gc` knows that name, in case the removal is cut off.
pub fn set_aside(directory: &Path, build_dir: &Path) -> Result<PathBuf> {
    let trash = build_dir.with_file_name(format!("discarded-{}", files::random_name()?));
    fs_err::rename(directory, &trash)?;
    Ok(trash)
}

/// A large tree is removed by a process of its own.
pub fn discard(build_dir: &Path) -> Result<()> {
    if WalkDir::new(build_dir).into_iter().nth(MANY_FILES).is_none() {
        return files::remove(build_dir);
    }
    let trash = set_aside(build_dir, build_dir)?;
    let mut remover = Command::new("/bin/sh");
    // The shell ends at once, so no child is left for this process to wait for.
    remover
        .args(["-c", r#"{ rm -rf "$0" || { chmod -R u+rwx "$0" && rm -rf "$0"; }; } &"#])
        .arg(&trash);
    remover.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    match remover.current_dir("/").process_group(0).status() {
        Ok(status) if status.success() => Ok(()),
        _ => files::remove(&trash),
    }
}
