//! Decides which files of a working tree git ignores.

use std::{
    collections::BTreeSet,
    ffi::OsStr,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    rc::Rc,
};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::{Sources, repository};
use crate::base::error::Result;

/// What git knows about one directory of a checkout. All paths are absolute.
#[derive(Clone)]
pub struct Checkout {
    tracked: Rc<BTreeSet<PathBuf>>,
    /// The rules of the outermost directory come first.
    rules: Vec<Rc<Gitignore>>,
    /// Whether the directory itself is ignored.
    is_ignored: bool,
}

impl Sources {
    /// The checkout that contains the directory `top`. A checkout that tracks no file in `top` does not count, because
    /// it may be unrelated, such as a repository of the home directory.
    pub(super) fn enclosing_checkout(&self, top: &Path) -> Result<Option<Checkout>> {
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
    pub(super) fn checkout_at(&self, root: &Path) -> Result<Option<Checkout>> {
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
        let mut checkout = Checkout {
            tracked: Rc::new(tracked),
            rules: Vec::new(),
            is_ignored: false,
        };
        checkout.add_rules(root, &repository::common_dir(&git_dir).join("info/exclude"));
        Ok(Some(checkout))
    }
}

impl Checkout {
    pub fn read_gitignore(&mut self, directory: &Path) {
        self.add_rules(directory, &directory.join(".gitignore"));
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
        if !file.is_file() {
            return;
        }
        let mut builder = GitignoreBuilder::new(directory);
        // As in git, a line that is not a valid pattern matches nothing.
        let _ = builder.add(file);
        if let Ok(rules) = builder.build() {
            self.rules.push(Rc::new(rules));
        }
    }

    /// Whether `path` or any file inside it is tracked.
    fn tracks(&self, path: &Path) -> bool {
        self.tracked
            .range(path.to_owned()..)
            .next()
            .is_some_and(|first| first.starts_with(path))
    }

    /// The innermost ignore file with a matching rule decides.
    fn ignores(&self, path: &Path, is_directory: bool) -> bool {
        let mut matches = self.rules.iter().rev().map(|rules| rules.matched(path, is_directory));
        self.is_ignored
            || matches
                .find(|found| !found.is_none())
                .is_some_and(|found| found.is_ignore())
    }
}
