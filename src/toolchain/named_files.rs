//! Finds the host's files that a flag, a variable, an argument or a script names, so that they can be hashed.
//!
//! One rule serves all of them: every piece of the text that is the absolute path of a file counts. A text file that is
//! found is searched in the same way, since a response file, a header or a script can name more files.

use std::{
    collections::BTreeSet,
    fmt,
    io::Read,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use super::{Machine, file_name, path_scan, probe, real};
use crate::base::{
    environ::is_program,
    error::{Error, Result},
    files, limits,
    system_directory::{is_in_system_directory, is_system_directory},
};

/// What is read from these is no content that could be hashed.
const VIRTUAL_FILE_SYSTEMS: [&str; 2] = ["/proc", "/sys"];
/// What a compiler looks for in a directory that `-B` names.
const COMPILER_PROGRAMS: [&str; 14] = [
    "as",
    "cc1",
    "cc1plus",
    "collect2",
    "crt1.o",
    "f951",
    "ld",
    "ld.bfd",
    "ld.gold",
    "ld.lld",
    "ld.mold",
    "lto-wrapper",
    "lto1",
    "specs",
];

/// A file outside the store, as a hash takes it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct HostFile {
    /// The path as it was named, with no link resolved.
    pub path: PathBuf,
    /// Its real path and its BLAKE3 digest.
    pub fingerprint: String,
}

impl HostFile {
    /// `digest_of` is not called if there is no such file.
    fn new(path: &Path, digest_of: impl FnOnce(&Path) -> Result<String>) -> Result<Self> {
        if !path.is_file() {
            return Ok(Self::missing(path));
        }
        Ok(Self {
            path: path.to_owned(),
            fingerprint: format!("{} {}", real(path).display(), digest_of(path)?),
        })
    }

    pub(super) fn missing(path: &Path) -> Self {
        Self {
            path: path.to_owned(),
            fingerprint: "missing".to_owned(),
        }
    }

    /// Reads the file again.
    pub fn has_changed(&self) -> bool {
        !Self::new(&self.path, content_digest).is_ok_and(|now| now == *self)
    }
}

/// The compilers of three languages have 100 MB, and a new CI runner reads them all. BLAKE3 does that ten times as fast as
/// SHA-256 on a processor without SHA instructions.
fn content_digest(path: &Path) -> Result<String> {
    let mut hasher = blake3::Hasher::new();
    hasher.update_reader(fs_err::File::open(path)?)?;
    Ok(hasher.finalize().to_string())
}

impl fmt::Display for HostFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.fingerprint)
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct NamedFiles {
    pub files: BTreeSet<HostFile>,
    pub native_flags: NativeFlags,
}

/// The words in some files that may ask for this machine's processor, such as `-march=native`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct NativeFlags {
    /// A script may only test for such a flag, so these are less certain.
    pub in_scripts: BTreeSet<String>,
    pub in_other_files: BTreeSet<String>,
}

impl NamedFiles {
    pub fn merge(&mut self, other: Self) {
        self.files.extend(other.files);
        self.native_flags.merge(&other.native_flags);
    }
}

impl NativeFlags {
    pub fn merge(&mut self, other: &Self) {
        self.in_scripts.extend(other.in_scripts.iter().cloned());
        self.in_other_files.extend(other.in_other_files.iter().cloned());
    }
}

/// The result of following some files to all that they name.
#[derive(Default)]
pub(super) struct FileSearch {
    pub found: BTreeSet<PathBuf>,
    /// Paths that were named and do not exist. The result changes if one of them appears.
    pub missing: BTreeSet<PathBuf>,
    /// The words of the scripts that are no paths. Some of them are commands.
    pub bare_words: BTreeSet<String>,
    pub native_flags: NativeFlags,
}

impl FileSearch {
    pub fn watched(&self) -> impl Iterator<Item = PathBuf> {
        self.found.iter().chain(&self.missing).cloned()
    }
}

impl Machine {
    /// The files that `text` names directly.
    pub fn files_named_in(&self, text: &str) -> BTreeSet<PathBuf> {
        named_paths(text)
            .into_iter()
            .filter(|path| self.is_host_file(path))
            .collect()
    }

    /// Fingerprints `file` and all that it names.
    pub fn named_files(&self, file: &Path) -> Result<NamedFiles> {
        self.probe_cache.recall(("named files", file), |watched| {
            let search = self.follow([file.to_owned()], &BTreeSet::new())?;
            watched.extend(search.watched());
            let files = search
                .found
                .iter()
                .map(|path| self.host_file(path))
                .collect::<Result<_>>()?;
            Ok(NamedFiles {
                files,
                native_flags: search.native_flags,
            })
        })
    }

    pub fn host_file(&self, path: &Path) -> Result<HostFile> {
        HostFile::new(path, |path| {
            let real_path = real(path);
            self.probe_cache.recall(("content", &real_path), |watched| {
                watched.push(real_path.clone());
                content_digest(&real_path)
            })
        })
    }

    /// Whether `path` is a file that a build can read and that nothing else in the hash stands for.
    fn is_host_file(&self, path: &Path) -> bool {
        let is_standard_tool = || self.is_standard_tool(file_name(path)) && is_in_system_directory(path);
        // `/dev/stdout` may lead to a file, and `/etc/mtab` leads into `/proc`.
        let is_virtual = || {
            path.starts_with("/dev") && !path.starts_with("/dev/shm")
                || VIRTUAL_FILE_SYSTEMS
                    .iter()
                    .any(|top| path.starts_with(top) || real(path).starts_with(top))
        };
        path.is_file()
            && !is_virtual()
            && rustix::fs::access(path, rustix::fs::Access::READ_OK).is_ok()
            && !is_standard_tool()
            && !self.is_in_cache(path)
    }

    /// Follows `start` to all files that they name, apart from those in `ignored`.
    pub(super) fn follow(
        &self,
        start: impl IntoIterator<Item = PathBuf>,
        ignored: &BTreeSet<PathBuf>,
    ) -> Result<FileSearch> {
        let mut search = FileSearch::default();
        // A file that a script reads is taken as a script too, since a sourced file has no `#!` line.
        let mut pending: Vec<(PathBuf, bool)> = start.into_iter().map(|file| (file, false)).collect();
        search.found.extend(pending.iter().map(|(file, _)| file.clone()));
        while let Some((file, named_by_script)) = pending.pop() {
            let Some(text) = read_text(&file) else { continue };
            let is_script = named_by_script || text.starts_with("#!");
            for line in path_scan::lines_that_are_read(&text, is_script) {
                for path in search.paths_in_line(line, &file, is_script) {
                    if ignored.contains(&path) {
                        continue;
                    }
                    if !path.exists() {
                        search.missing.insert(path);
                    } else if self.is_host_file(&path) && search.found.insert(path.clone()) {
                        // What the system's own programs name in turn belongs to the system.
                        if !(is_in_system_directory(&path) && is_program(&path)) {
                            pending.push((path, is_script));
                        }
                    }
                }
            }
            if search.found.len() > limits::NAMED_FILES {
                let message = format!(
                    "{} leads to more files than the limit of {}",
                    file.display(),
                    limits::NAMED_FILES
                );
                return Err(Error::usage(message)
                    .note(
                        "each file that a flag, a variable or a script names is hashed, and so are the files it names",
                    )
                    .help("put these files into a package, and depend on it"));
            }
        }
        Ok(search)
    }
}

impl FileSearch {
    /// The paths that one line of `file` may name. It also notes the line's commands and native flags.
    fn paths_in_line(&mut self, line: &str, file: &Path, is_script: bool) -> Vec<PathBuf> {
        let flags = if is_script {
            &mut self.native_flags.in_scripts
        } else {
            &mut self.native_flags.in_other_files
        };
        flags.extend(path_scan::native_flags(line));

        let mut paths = named_paths(line);
        paths.extend(
            path_scan::linker_names(line)
                .iter()
                .filter_map(|name| probe::find_program(file, name)),
        );
        // If the file is a link, a compiler looks beside the link, and a script often looks beside its target.
        let real_file = real(file);
        for directory in [file, &real_file].into_iter().filter_map(Path::parent) {
            paths.extend(
                path_scan::relative_paths(line, is_script)
                    .into_iter()
                    .map(|path| directory.join(path)),
            );
        }
        for word in path_scan::words(line).filter(|word| is_script && !word.contains('/')) {
            if self.bare_words.insert(word.to_owned()) {
                // The system's programs are the same for every build, and the compiler behind a wrapper is asked for.
                let command = probe::find_program(file, word);
                paths.extend(command.filter(|program| !is_in_system_directory(program) || is_script_file(program)));
            }
        }
        paths
    }
}

/// The absolute paths in `text`, and the programs that a compiler would take from each directory after `-B`.
fn named_paths(text: &str) -> Vec<PathBuf> {
    let mut paths = path_scan::absolute_paths(text);
    for directory in path_scan::program_directories(text) {
        if directory.is_dir() && !is_system_directory(&directory) {
            paths.extend(COMPILER_PROGRAMS.map(|name| directory.join(name)));
        }
    }
    paths
}

/// Returns `None` for a binary file, and for one that is too large to be a script or a list of flags.
fn read_text(path: &Path) -> Option<String> {
    let file = std::fs::File::open(path).ok()?;
    if file.metadata().ok()?.len() > limits::FILE_BYTES {
        return None;
    }
    let mut bytes = Vec::new();
    file.take(limits::FILE_BYTES).read_to_end(&mut bytes).ok()?;
    (!bytes.contains(&0)).then(|| String::from_utf8_lossy(&bytes).into_owned())
}

pub(super) fn is_script_file(path: &Path) -> bool {
    files::is_script(path).unwrap_or(false)
}
