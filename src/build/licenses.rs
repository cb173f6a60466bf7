//! Keeps the licence and notice files of a source in its prefix, so that they go wherever the prefix goes.

use std::{os::unix::fs::MetadataExt, path::Path};

use walkdir::{DirEntry, WalkDir};

use super::RunningBuild;
use crate::{
    base::{error::Result, files},
    build_spec::resource_dir,
    source::SOURCE_SECONDS,
    store::LICENSE_DIR,
};

/// A file is kept if its name has one of these words, or if it is in a directory whose name is one.
const WORDS: [&str; 9] = [
    "copying",
    "copyright",
    "licence",
    "licences",
    "license",
    "licenses",
    "notice",
    "patents",
    "unlicense",
];
/// With one of these ends, the file is code that deals with licences.
const CODE: [&str; 14] = [
    "am", "c", "cc", "cmake", "cpp", "h", "hpp", "in", "js", "m4", "pl", "py", "sh", "yml",
];
/// What is in these directories is not shipped.
const SKIPPED_DIRECTORIES: [&str; 5] = ["example", "examples", "test", "testing", "tests"];
/// This reaches vendored code, as in `src/third_party/NAME/LICENSE`.
const DEEPEST: usize = 4;
const LARGEST_FILE: u64 = 1 << 20;

pub fn keep(build: &RunningBuild<'_>) -> Result<()> {
    let (request, dirs) = (build.request, &build.dirs);
    // A build that has installed nothing must still fail its check.
    if fs_err::read_dir(&dirs.prefix)?.next().is_none() {
        return Ok(());
    }
    let kept = dirs.prefix.join(LICENSE_DIR).join(request.key.name.as_str());
    copy_from(&dirs.source, &kept, request.spec.source.checkout().is_some())?;
    for (name, _) in &request.resources {
        let directory = resource_dir(name);
        copy_from(&dirs.build_dir.join(&directory), &kept.join(&directory), false)?;
    }
    Ok(())
}

fn copy_from(source: &Path, kept: &Path, may_be_edited: bool) -> Result<()> {
    let walk = WalkDir::new(source).min_depth(1).max_depth(DEEPEST);
    for entry in walk.into_iter().filter_entry(is_shipped).flatten() {
        let relative = entry.path().strip_prefix(source).unwrap_or(entry.path());
        if !entry.file_type().is_file() || !is_license(relative) {
            continue;
        }
        let (metadata, copy) = (fs_err::metadata(entry.path())?, kept.join(relative));
        // automake adds the GPL to a source that has no `COPYING`. Only unpacked files have the source's time.
        let is_of_source = may_be_edited || metadata.mtime() == SOURCE_SECONDS;
        // A script such as `update-copyright` has no ending that shows what it is.
        if is_of_source && metadata.len() <= LARGEST_FILE && is_free(&copy) && !files::is_script(entry.path())? {
            files::copy_atomically(entry.path(), &copy)?;
        }
    }
    Ok(())
}

/// The build may have installed its own licences there, or a file or a link in place of a directory above.
fn is_free(copy: &Path) -> bool {
    let nearest = copy
        .ancestors()
        .find_map(|path| Some((path, path.symlink_metadata().ok()?)));
    nearest.is_some_and(|(path, found)| {
        path != copy && found.is_dir() && path.canonicalize().is_ok_and(|real| real == path)
    })
}

fn is_shipped(entry: &DirEntry) -> bool {
    let name = entry.file_name().to_str().map(str::to_ascii_lowercase);
    name.is_some_and(|name| !name.starts_with('.') && !SKIPPED_DIRECTORIES.contains(&name.as_str()))
}

fn is_license(path: &Path) -> bool {
    let path = path.to_string_lossy().to_ascii_lowercase();
    let mut names = path.rsplit('/');
    let (name, directory) = (names.next().unwrap_or_default(), names.next().unwrap_or_default());
    let has_word = name
        .split(|letter: char| !letter.is_ascii_alphabetic())
        .any(|word| WORDS.contains(&word));
    let is_code = name.rsplit_once('.').is_some_and(|(_, end)| CODE.contains(&end));
    (has_word || WORDS.contains(&directory)) && !is_code
}
