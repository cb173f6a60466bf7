//! Lets a debugger find the sources of a prefix with no setting, also after a restore on another machine.
//!
//! Debug information names files in the build directory, which is removed. So the files that it names are copied into the
//! prefix, and the build directory's path is replaced by that place. The two paths have the same length. No compiler flag is
//! needed, so this works for every compiler and build system, and no such flag gets into an installed file.

use std::{
    collections::HashSet,
    ffi::OsStr,
    io::Read,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use memchr::memmem;
use walkdir::WalkDir;

use super::{RunningBuild, fix_up::regular_files};
use crate::{
    base::{error::Result, files::rewrite},
    build_spec::{DEBUG_SOURCE_DIR, OBJECT_DIR, SOURCE_DIR},
    source::reset_mtimes,
    store::elf::{ARCHIVE_MAGIC, ELF_MAGIC},
};

/// What the binaries of a prefix say about their sources.
#[derive(Default)]
struct Mentions {
    /// Debug information has a file's name apart from its directory, so the name alone decides what is kept.
    file_names: HashSet<Vec<u8>>,
    /// Paths below the build directory.
    paths: HashSet<PathBuf>,
}

pub fn keep(build: &RunningBuild<'_>) -> Result<()> {
    let (build_dir, kept) = (&build.dirs.build_dir, build.dirs.prefix.join(DEBUG_SOURCE_DIR));
    if kept.symlink_metadata().is_ok() {
        return Ok(());
    }
    let mut mentions = Mentions::default();
    for path in regular_files(&build.dirs.prefix)? {
        if is_binary(&path)? {
            redirect(&path, build_dir, &kept, &mut mentions)?;
        }
    }
    if mentions.paths.is_empty() {
        return Ok(());
    }
    let checkout = build.request.spec.source.checkout();
    fs_err::create_dir(&kept)?;
    for top in [SOURCE_DIR, OBJECT_DIR, "resources"] {
        match checkout.filter(|_| top == SOURCE_DIR) {
            // The debugger then opens the file that the user edits.
            Some(checkout) => fs_err::os::unix::fs::symlink(checkout, kept.join(top))?,
            None => copy_mentioned(build_dir, top, &kept, &mentions)?,
        }
    }
    // A debugger warns of a source that is newer than the program.
    reset_mtimes(&kept)
}

fn is_binary(path: &Path) -> Result<bool> {
    let mut start = Vec::new();
    fs_err::File::open(path)?.take(8).read_to_end(&mut start)?;
    Ok(start.starts_with(ELF_MAGIC) || start == ARCHIVE_MAGIC)
}

fn redirect(binary: &Path, build_dir: &Path, kept: &Path, mentions: &mut Mentions) -> Result<()> {
    let (old, new) = (build_dir.as_os_str().as_bytes(), kept.as_os_str().as_bytes());
    let mut content = fs_err::read(binary)?;
    let places: Vec<usize> = memmem::find_iter(&content, old).collect();
    if places.is_empty() {
        return Ok(());
    }
    for place in places {
        let rest = content[place + old.len()..].split(|byte| *byte == 0).next();
        let relative = rest.unwrap_or_default().strip_prefix(b"/").unwrap_or_default();
        mentions.paths.insert(OsStr::from_bytes(relative).into());
        content[place..place + old.len()].copy_from_slice(new);
    }
    for text in content.split(|byte| *byte == 0).filter(|text| text.len() > 2) {
        // In a line table of DWARF 4, a few small numbers can stand right before a name.
        let name = text.rsplit(|byte| *byte == b'/' || byte.is_ascii_control()).next();
        if let Some(name) = name.filter(|name| name.contains(&b'.') && !mentions.file_names.contains(*name)) {
            mentions.file_names.insert(name.to_owned());
        }
    }
    rewrite(binary, content)
}

fn copy_mentioned(build_dir: &Path, top: &str, kept: &Path, mentions: &Mentions) -> Result<()> {
    // A path such as `build/src/../../source/a.c` leads through directories that have no file to keep.
    let passed: HashSet<&Path> = mentions.paths.iter().flat_map(|path| path.ancestors()).collect();
    for entry in WalkDir::new(build_dir.join(top)).into_iter().flatten() {
        let relative = entry.path().strip_prefix(build_dir).unwrap_or(entry.path());
        let copy = kept.join(relative);
        if entry.file_type().is_dir() {
            if passed.contains(relative) {
                fs_err::create_dir_all(copy)?;
            }
        } else if mentions.file_names.contains(entry.file_name().as_bytes()) && is_source(entry.path())? {
            fs_err::create_dir_all(copy.parent().unwrap_or(kept))?;
            fs_err::write(copy, fs_err::read(entry.path())?)?;
        }
    }
    Ok(())
}

/// Binaries also name objects and libraries. A copy of a package file could be found in place of the installed one.
fn is_source(path: &Path) -> Result<bool> {
    let is_package_file = path.extension().is_some_and(|end| end == "cmake" || end == "pc");
    Ok(path.is_file() && !is_package_file && !is_binary(path)?)
}
