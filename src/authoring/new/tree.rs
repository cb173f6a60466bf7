//! An unpacked source, to be searched.

use std::path::Path;

use regex_lite::Regex;

use crate::base::{limits, text::Text};

pub struct SourceTree<'a> {
    top: &'a Path,
    /// Relative to the top, the shallowest first. Links are left out, since they can lead anywhere.
    pub files: Vec<String>,
}

impl<'a> SourceTree<'a> {
    pub fn new(top: &'a Path) -> Self {
        let entries = walkdir::WalkDir::new(top).sort_by_file_name().into_iter().flatten();
        let paths = entries.filter(|entry| entry.file_type().is_file()).map(walkdir::DirEntry::into_path);
        let mut files: Vec<String> =
            paths.filter_map(|path| Some(path.strip_prefix(top).ok()?.to_str()?.to_owned())).collect();
        files.sort_by_key(|file| file.matches('/').count());
        Self { top, files }
    }

    pub fn has(&self, file: &str) -> bool {
        self.files.iter().any(|other| other == file)
    }

    /// The files whose path holds a match of `pattern`.
    pub fn matching(&self, pattern: &str) -> impl Iterator<Item = &str> {
        let pattern = regex(pattern);
        self.files.iter().map(String::as_str).filter(move |file| pattern.is_match(file))
    }

    /// Empty for a file that is absent, or too large to be written by hand.
    pub fn read(&self, file: &str) -> String {
        let path = self.top.join(file);
        let is_small = self.has(file) && path.metadata().is_ok_and(|found| found.len() <= limits::FILE_BYTES);
        let bytes = is_small.then(|| std::fs::read(path).ok()).flatten().unwrap_or_default();
        Text::new(file, &String::from_utf8_lossy(&bytes)).content.clone()
    }

    /// A build file without the lines that are comments.
    pub fn code(&self, file: &str) -> String {
        let is_code = |line: &&str| !line.trim_start().starts_with('#') && !line.trim_start().starts_with("dnl");
        self.read(file).lines().filter(is_code).collect::<Vec<_>>().join("\n")
    }
}

pub fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is part of the program")
}

/// The first group of each match.
pub fn first_groups(pattern: &str, text: &str) -> Vec<String> {
    regex(pattern).captures_iter(text).map(|groups| groups[1].to_owned()).collect()
}
