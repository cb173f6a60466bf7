//! Decides which files of a working tree git ignores.

use std::{
    collections::BTreeSet,
    ffi::OsStr,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    rc::Rc,
};

use gix_ignore::glob::{Pattern, pattern::Case, wildmatch::Mode};

use super::{Sources, repository};
use crate::base::error::Result;

/// What git knows about one directory of a checkout. All paths are absolute.
#[derive(Clone)]
pub struct IgnoreState {
    tracked: Rc<BTreeSet<PathBuf>>,
    /// The rules of the outermost directory come first.
    rules: Vec<Rc<IgnoreFile>>,
    /// Whether the directory itself is ignored.
    is_ignored: bool,
}

/// The patterns of a `.gitignore` or of `info/exclude`, which count from `directory`.
struct IgnoreFile {
    directory: PathBuf,
    patterns: Vec<Pattern>,
}

impl Sources {
    /// The checkout that contains the directory `top`. A checkout that tracks no file in `top` does not count, because
    /// it may be unrelated, such as a repository of the home directory.
    pub(super) fn enclosing_checkout(&self, top: &Path) -> Result<Option<IgnoreState>> {
        let root = top
            .ancestors()
            .find(|directory| repository::git_dir(directory).is_some());
        let Some(root) = root.filter(|root| *root != top) else {
            return Ok(None);
        };
        let Some(mut checkout) = self.checkout_at(root)?.filter(|checkout| checkout.tracks(top)) else {
            return Ok(None);
        };
        let parents: Vec<_> = top
            .ancestors()
            .skip(1)
            .take_while(|directory| directory.starts_with(root))
            .collect();
        for directory in parents.into_iter().rev() {
            checkout.read_gitignore(directory);
        }
        Ok(Some(checkout))
    }

    /// The checkout whose top is exactly `root`, if there is one.
    pub(super) fn checkout_at(&self, root: &Path) -> Result<Option<IgnoreState>> {
        let Some(git_dir) = repository::git_dir(root) else {
            return Ok(None);
        };
        let tracked = match git2::Index::open(&git_dir.join("index")) {
            Ok(index) => index
                .iter()
                .map(|entry| root.join(OsStr::from_bytes(&entry.path)))
                .collect(),
            // git2 cannot read a split or a sparse index.
            Err(_) => {
                let listed = self.git(&git_dir, None, &["-C", &root.to_string_lossy(), "ls-files", "-z"])?;
                listed.split_terminator('\0').map(|path| root.join(path)).collect()
            }
        };
        let mut checkout = IgnoreState {
            tracked: Rc::new(tracked),
            rules: Vec::new(),
            is_ignored: false,
        };
        checkout.add_rules(root, &repository::common_dir(&git_dir).join("info/exclude"));
        Ok(Some(checkout))
    }
}

impl IgnoreState {
    pub fn read_gitignore(&mut self, directory: &Path) {
        let file = directory.join(".gitignore");
        // git does not follow a link here.
        if !file.is_symlink() {
            self.add_rules(directory, &file);
        }
    }

    /// Whether `path` is left out of the source. An ignore rule does not apply to a tracked file.
    pub fn excludes(&self, path: &Path, is_directory: bool) -> bool {
        self.ignores(path, is_directory) && !self.tracks(path)
    }

    /// The state for a subdirectory, before its own `.gitignore` is read.
    pub fn enter(&self, directory: &Path) -> Self {
        Self {
            is_ignored: self.ignores(directory, true),
            ..self.clone()
        }
    }

    fn add_rules(&mut self, directory: &Path, file: &Path) {
        // As in git, a file that cannot be read has no rules.
        if let Some(text) = file.is_file().then(|| std::fs::read(file).ok()).flatten() {
            self.rules.push(Rc::new(IgnoreFile {
                directory: directory.to_owned(),
                patterns: gix_ignore::parse(&text, false).map(|(pattern, ..)| pattern).collect(),
            }));
        }
    }

    /// Whether `path` or any file inside it is tracked.
    pub fn tracks(&self, path: &Path) -> bool {
        self.tracked
            .range(path.to_owned()..)
            .next()
            .is_some_and(|first| first.starts_with(path))
    }

    /// The innermost ignore file with a matching rule decides.
    fn ignores(&self, path: &Path, is_directory: bool) -> bool {
        let mut verdicts = self
            .rules
            .iter()
            .rev()
            .filter_map(|file| file.ignores(path, is_directory));
        self.is_ignored || verdicts.next() == Some(true)
    }
}

impl IgnoreFile {
    /// The last pattern that matches decides. Returns `None` if none does.
    fn ignores(&self, path: &Path, is_directory: bool) -> Option<bool> {
        let relative = path.strip_prefix(&self.directory).ok()?.as_os_str().as_bytes();
        let name_start = memchr::memrchr(b'/', relative).map(|slash| slash + 1);
        let last = self.patterns.iter().rfind(|pattern| {
            pattern.matches_repo_relative_path(
                relative.into(),
                name_start,
                Some(is_directory),
                Case::Sensitive,
                Mode::NO_MATCH_SLASH_LITERAL,
            )
        });
        last.map(|pattern| !pattern.is_negative())
    }
}
