//! Repairs what builds often leave in a prefix, and what would not work outside the build.

use std::{
    io::Read,
    path::{Path, PathBuf},
};

use walkdir::WalkDir;

use crate::base::{cmake, error::Result, files};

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

/// Makes each file in `lib64` appear in `lib` too, which is where RUNPATHs lead and where every CMake looks.
pub fn link_into_lib(prefix: &Path) -> Result<()> {
    let lib = prefix.join("lib");
    let is_real_directory = |path: &Path| path.symlink_metadata().is_ok_and(|found| found.is_dir());
    if lib.is_symlink() {
        return Ok(());
    }
    let multiarch = format!("lib/{}-linux-gnu", std::env::consts::ARCH);
    for other in [Path::new("lib64"), Path::new(&multiarch)] {
        let top = prefix.join(other);
        if !is_real_directory(&top) {
            continue;
        }
        let mut entries = WalkDir::new(&top).sort_by_file_name().into_iter();
        while let Some(entry) = entries.next().transpose()? {
            let inside = entry.path().strip_prefix(&top).unwrap_or(entry.path());
            let (link, target) = (
                lib.join(inside),
                Path::new(&"../".repeat(entry.depth())).join(other).join(inside),
            );
            let is_taken = link.symlink_metadata().is_ok();
            if entry.file_type().is_dir() {
                if is_taken && !is_real_directory(&link) {
                    entries.skip_current_dir();
                } else {
                    fs_err::create_dir_all(&link)?;
                }
            } else if is_taken {
                continue;
            } else if other.starts_with("lib") && inside.extension().is_some_and(|extension| extension == "cmake") {
                // A CMake file finds its prefix by counting directories, and a multiarch directory is one level deeper.
                files::write_atomically(
                    &link,
                    format!("include({})\n", cmake::quoted(&entry.path().to_string_lossy())),
                )?;
            } else {
                fs_err::os::unix::fs::symlink(target, link)?;
            }
        }
    }
    Ok(())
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
