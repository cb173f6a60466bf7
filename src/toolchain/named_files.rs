//! Finds the host's files that a flag, a variable, an argument or a script names, so that they can be hashed.
//!
//! One rule serves all of them: every piece of the text that is the absolute path of a file counts. A text file that is
//! found is searched in the same way, since a response file, a header or a script can name more files. The search
//! understands no language, so it may find too much, which only costs a rebuild.

use std::{
    collections::BTreeSet,
    fmt,
    io::Read,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use super::{Machine, file_name, probe, real};
use crate::base::{
    digest::Digest,
    error::{Error, Result},
    limits,
    system_directory::is_system_directory,
};

/// A path may contain a character that usually ends one. This many such characters are tried.
const MOST_SEPARATORS_IN_PATH: usize = 8;
/// What is read from these is no content that could be hashed.
const VIRTUAL_FILE_SYSTEMS: [&str; 3] = ["/dev", "/proc", "/sys"];

/// A file outside the store, as a hash takes it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct HostFile {
    /// The path as it was named, with no link resolved.
    pub path: PathBuf,
    /// Its real path and its digest.
    pub fingerprint: String,
}

impl HostFile {
    /// `digest_of` is not called if there is no such file.
    fn new(path: &Path, digest_of: impl FnOnce(&Path) -> Result<Digest>) -> Result<Self> {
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
        !Self::new(&self.path, Digest::of_file).is_ok_and(|now| now == *self)
    }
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
        absolute_paths(text)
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
        HostFile::new(path, |path| self.probe_cache.digest(path))
    }

    /// Whether `path` is a file that a build can read and that nothing else in the hash stands for.
    fn is_host_file(&self, path: &Path) -> bool {
        let is_standard_tool = || self.is_standard_tool(file_name(path)) && is_in_system_directory(path);
        !VIRTUAL_FILE_SYSTEMS.iter().any(|top| path.starts_with(top))
            && path.is_file()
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
            for line in lines_that_are_read(&text, is_script) {
                for path in search.paths_in_line(line, &file, is_script) {
                    if !ignored.contains(&path) && self.is_host_file(&path) && search.found.insert(path.clone()) {
                        pending.push((path, is_script));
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
    /// The paths that one line of `file` may name. It also notes the line's missing files, commands and native flags.
    fn paths_in_line(&mut self, line: &str, file: &Path, is_script: bool) -> Vec<PathBuf> {
        let mut paths = absolute_paths(line);
        let could_appear = |path: &&PathBuf| !path.exists() && path.parent().is_some_and(Path::is_dir);
        self.missing.extend(paths.iter().filter(could_appear).cloned());

        let flags = if is_script {
            &mut self.native_flags.in_scripts
        } else {
            &mut self.native_flags.in_other_files
        };
        flags.extend(
            line.split_whitespace()
                .filter(|word| may_be_native_flag(word))
                .map(str::to_owned),
        );

        let directory = real(file).parent().map(Path::to_owned).unwrap_or_default();
        for word in line.split(is_word_separator).filter(|word| !word.is_empty()) {
            // In `$here/inner` and `$(dirname "$0")/inner`, the part before the slash is taken to be the directory.
            if let Some((_, rest)) = word.split_once('/') {
                paths.push(directory.join(rest));
                paths.push(directory.join(word));
            } else if !is_script {
                paths.push(directory.join(word));
            } else if self.bare_words.insert(word.to_owned()) {
                // The system's programs are the same for every build, and the compiler behind a wrapper is asked for.
                let command = probe::find_program(file, word);
                paths.extend(command.filter(|program| !is_in_system_directory(program) || is_script_file(program)));
            }
        }
        paths
    }
}

/// Each piece of `text` that could be an absolute path, such as the three in `-I/a @/b -Wl,-T,/c`.
fn absolute_paths(text: &str) -> Vec<PathBuf> {
    if !text.contains('/') {
        return Vec::new();
    }
    let unescaped = if text.contains('\\') {
        shlex::split(text).unwrap_or_default()
    } else {
        Vec::new()
    };
    let mut paths = Vec::new();
    for line in text.lines().chain(unescaped.iter().map(String::as_str)) {
        for (start, _) in line
            .match_indices('/')
            .filter(|(start, _)| may_start_path(&line[..*start]))
        {
            let rest = &line[start..];
            let ends = rest.match_indices(|letter| is_path_separator(letter) || ")}>".contains(letter));
            let ends = ends
                .map(|(end, _)| end)
                .chain([rest.len()])
                .take(MOST_SEPARATORS_IN_PATH + 1);
            paths.extend(ends.map(|end| PathBuf::from(&rest[..end])));
        }
    }
    paths
}

/// Whether a slash after `before` starts a path. It does after a separator, and after a flag such as `-include`.
fn may_start_path(before: &str) -> bool {
    let word = before.rsplit(is_path_separator).next().unwrap_or_default();
    word.is_empty() || word.starts_with('-') && word.chars().all(|letter| letter == '-' || letter.is_ascii_alphabetic())
}

fn is_path_separator(letter: char) -> bool {
    letter.is_whitespace() || "=,:;@\"'`(<|&".contains(letter)
}

fn is_word_separator(letter: char) -> bool {
    letter.is_whitespace() || "\"'`;()<=|&{}@".contains(letter)
}

fn may_be_native_flag(word: &str) -> bool {
    let word = word.to_ascii_lowercase();
    word.contains("-xhost") || word.contains("native") && word.contains('=')
}

/// The lines of a file without its comments. In a script, what names a file that is only written is cut too.
fn lines_that_are_read(text: &str, is_script: bool) -> Vec<&str> {
    let mut lines = Vec::new();
    for line in text.lines().map(str::trim_start) {
        match line
            .strip_prefix('#')
            .map(|rest| rest.strip_prefix('!').or(rest.trim_start().strip_prefix("include")))
        {
            Some(Some(named)) => lines.push(named),
            Some(None) => {}
            None if is_script => lines.extend(without_output_files(line, text)),
            None => lines.push(line),
        }
    }
    lines
}

/// The parts of a script's line that are left without `> FILE`, `tee FILE`, and `NAME=FILE` where `$NAME` is written.
fn without_output_files<'a>(line: &'a str, script: &str) -> Vec<&'a str> {
    let commands = line.split([';', '|', '&']).map(str::trim_start);
    let is_output = |command: &str| {
        let assigned = command
            .trim_start_matches("export ")
            .split_once('=')
            .map(|(name, _)| name);
        command.starts_with("tee ") || assigned.is_some_and(|name| is_output_variable(name, script))
    };
    let mut parts = Vec::new();
    for command in commands.filter(|command| !is_output(command)) {
        let mut pieces = command.split('>');
        parts.extend(pieces.next());
        parts.extend(pieces.filter_map(|piece| Some(piece.trim_start().split_once(char::is_whitespace)?.1)));
    }
    parts
}

fn is_output_variable(name: &str, script: &str) -> bool {
    let targets = script
        .split('>')
        .skip(1)
        .filter_map(|after| after.split_whitespace().next());
    targets
        .map(|target| target.trim_end_matches(';').trim_matches(['"', '$', '{', '}']))
        .any(|target| target == name)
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
    let mut start = [0; 2];
    std::fs::File::open(path)
        .and_then(|mut file| file.read_exact(&mut start))
        .is_ok()
        && start == *b"#!"
}

fn is_in_system_directory(path: &Path) -> bool {
    path.parent().is_some_and(is_system_directory)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_found_however_it_is_joined_to_a_flag() {
        for (text, path) in [
            ("-include /a/b.h -O2", "/a/b.h"),
            ("-include/a/b.h", "/a/b.h"),
            ("@/home/me@example.org/flags", "/home/me@example.org/flags"),
            ("-Wl,-T,/a,b/link.ld,--gc-sections", "/a,b/link.ld"),
            ("-DFILES=/a/one;/a/two", "/a/two"),
            ("-DCMAKE_C_FLAGS=-specs=/my dir/specs -g", "/my dir/specs"),
            (r"-include /my\ dir/b.h", "/my dir/b.h"),
            ("include(/a/b.cmake)", "/a/b.cmake"),
        ] {
            assert!(absolute_paths(text).contains(&PathBuf::from(path)), "{text}");
        }
    }

    #[test]
    fn the_rest_of_a_relative_path_is_no_absolute_path() {
        for text in [
            "src/etc/passwd",
            "$PREFIX/etc/passwd",
            "${PREFIX}/etc/passwd",
            "⟨zlib prefix⟩/etc/passwd",
        ] {
            assert_eq!(absolute_paths(text), Vec::<PathBuf>::new(), "{text}");
        }
    }

    #[test]
    fn a_file_that_a_script_only_writes_is_cut() {
        let script = "LOG=/log/one\necho \"$@\" >>\"$LOG\"\necho x >> /log/two /in/one; date | tee -a /log/three\n\
                      cc @/in/two 2>/log/four\n";
        let read = lines_that_are_read(script, true).join(" ");
        assert!(
            !read.contains("/log/") && read.contains("/in/one") && read.contains("/in/two"),
            "{read}"
        );
    }
}
