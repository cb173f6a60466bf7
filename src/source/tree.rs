//! Hashes and copies a user's working tree. The same walk does both, so the build gets exactly what was hashed.

use std::{
    collections::BTreeSet,
    ffi::{OsStr, OsString},
    io,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{Sources, ignore::IgnoreState, macos, unavailable, writer::Writer};
use crate::base::{
    digest::{Digest, DigestStream, Hasher},
    error::{Error, Result},
    files::is_executable,
    parallel,
};

/// One thread reads this many files at a time. So a small tree starts no thread.
const FILES_PER_TASK: usize = 256;

/// These are git's own files, and the files that `stack` writes into a project while it runs.
const SKIPPED_NAMES: [&str; 5] = [
    ".git",
    ".stack",
    ".stack-develop",
    "stack.lock",
    "CMakeUserPresets.json",
];

pub struct HashedTree {
    pub digest: Digest,
    /// The real paths behind the tree's absolute links. Their content is in the digest, so a build may read them.
    pub link_targets: BTreeSet<PathBuf>,
    pub entries: Vec<TreeEntry>,
}

/// One of the things that a tree's digest is made of.
pub struct TreeEntry {
    /// It counts from the top of the tree.
    pub path: PathBuf,
    pub kind: &'static str,
    /// A file's digest, or a link's target.
    pub content: OsString,
}

impl TreeEntry {
    /// Copies this file of `tree` into `copy`. It fails if the file has changed since it was listed.
    pub fn copy(&self, tree: &Path, copy: &Path) -> Result<()> {
        let file = fs_err::File::open(tree.join(&self.path))?;
        let (size, mut content) = (file.metadata()?.len(), DigestStream::new(file));
        Writer::new(copy)?.file(&self.path, self.kind == "program", size, &mut content)?;
        if self.content != content.finish().0.as_str() {
            return Err(changed_after_hashing(tree));
        }
        Ok(())
    }

    /// Reads this file of `tree` for its kind and its digest, and writes it to `copy` on the way.
    fn read(&mut self, tree: &Path, copy: Option<&mut Writer>) -> Result<()> {
        let file = fs_err::File::open(tree.join(&self.path))?;
        let metadata = file.metadata()?;
        let is_executable = is_executable(&metadata);
        let mut content = DigestStream::new(file);
        match copy {
            Some(writer) => writer.file(&self.path, is_executable, metadata.len(), &mut content)?,
            None => drop(io::copy(&mut content, &mut io::sink())?),
        }
        self.kind = if is_executable { "program" } else { "file" };
        self.content = content.finish().0.as_str().into();
        Ok(())
    }

    fn is_unread(&self) -> bool {
        self.content.is_empty() && self.kind == "file"
    }
}

pub(super) fn changed_after_hashing(tree: &Path) -> Error {
    unavailable(format!(
        "the working tree {} changed after it was hashed",
        tree.display()
    ))
    .help("run the same command again")
}

struct TreeWalk<'a, 'w> {
    sources: &'a Sources,
    top: PathBuf,
    /// The directories that `stack` writes to. They are skipped if they are inside the tree.
    stack_directories: Vec<PathBuf>,
    link_targets: BTreeSet<PathBuf>,
    entries: Vec<TreeEntry>,
    copy: Option<&'w mut Writer>,
}

impl Sources {
    /// The tree at `path` as it was when this command pinned it. It is read only if it was not pinned.
    pub fn pinned_tree(&self, path: &Path) -> Result<Arc<HashedTree>> {
        let known = self.trees.lock().expect("no user of the map panics").get(path).cloned();
        known.map_or_else(|| self.pin_tree(path), Ok)
    }

    /// As [`Self::pinned_tree`], for a tree that must have this digest.
    pub fn tree_with_digest(&self, path: &Path, digest: &Digest) -> Result<Arc<HashedTree>> {
        let tree = self.pinned_tree(path)?;
        if tree.digest != *digest {
            return Err(changed_after_hashing(path));
        }
        Ok(tree)
    }

    pub(super) fn pin_tree(&self, path: &Path) -> Result<Arc<HashedTree>> {
        let tree = Arc::new(self.read_tree(path, None)?);
        let mut trees = self.trees.lock().expect("no user of the map panics");
        trees.insert(path.to_owned(), Arc::clone(&tree));
        Ok(tree)
    }

    /// With `copy`, the tree is also written there.
    pub(super) fn read_tree(&self, path: &Path, copy: Option<&mut Writer>) -> Result<HashedTree> {
        let top = self
            .environ
            .absolute(path)
            .canonicalize()
            .ok()
            .filter(|top| top.is_dir())
            .ok_or_else(|| {
                unavailable(format!("there is no directory at {}", path.display()))
                    .help("check the path of the working tree")
            })?;
        let written = [self.options.dir.parent(), copy.as_ref().map(|writer| writer.top())];
        let stack_directories = written
            .into_iter()
            .flatten()
            .filter_map(|path| path.canonicalize().ok())
            .collect();
        let mut walk = TreeWalk {
            sources: self,
            top: top.clone(),
            stack_directories,
            link_targets: BTreeSet::new(),
            entries: Vec::new(),
            copy,
        };
        walk.directory(&top, self.enclosing_checkout(&top)?)?;
        parallel::try_map(walk.entries.chunks_mut(FILES_PER_TASK), |entries| {
            let mut unread = entries.iter_mut().filter(|entry| entry.is_unread());
            unread.try_for_each(|entry| entry.read(&top, None))
        })?;
        let mut hasher = Hasher::default();
        for TreeEntry { path, kind, content } in &walk.entries {
            for field in [path.as_os_str().as_bytes(), kind.as_bytes(), content.as_bytes()] {
                hasher.field(field);
            }
        }
        Ok(HashedTree {
            digest: hasher.finish(),
            link_targets: walk.link_targets,
            entries: walk.entries,
        })
    }
}

impl TreeWalk<'_, '_> {
    fn directory(&mut self, directory: &Path, enclosing: Option<IgnoreState>) -> Result<()> {
        let mut checkout = self.sources.checkout_at(directory)?.or(enclosing);
        if let Some(checkout) = &mut checkout {
            checkout.read_gitignore(directory);
        }
        for entry in self.entries(directory)? {
            let (path, kind) = (entry.path(), entry.file_type()?);
            if checkout
                .as_ref()
                .is_some_and(|checkout| checkout.excludes(&path, kind.is_dir()))
            {
                continue;
            }
            let is_tracked = || checkout.as_ref().is_some_and(|checkout| checkout.tracks(&path));
            if !kind.is_dir() && is_of_editor(&entry.file_name().to_string_lossy()) && !is_tracked() {
                continue;
            }
            if kind.is_dir() {
                self.directory(&path, checkout.as_ref().map(|checkout| checkout.enter(&path)))?;
            } else if kind.is_symlink() {
                self.link(&path)?;
            } else if kind.is_file() && !is_stray_metadata(&path, checkout.as_ref())? {
                self.file(&path)?;
            }
        }
        Ok(())
    }

    /// The entries of a directory, sorted by name, without those that are always skipped.
    fn entries(&self, directory: &Path) -> Result<Vec<fs_err::DirEntry>> {
        let mut entries = fs_err::read_dir(directory)?.collect::<io::Result<Vec<_>>>()?;
        entries.retain(|entry| {
            !SKIPPED_NAMES.iter().any(|name| entry.file_name() == *name)
                && !self.stack_directories.contains(&entry.path())
        });
        entries.sort_by_key(fs_err::DirEntry::file_name);
        Ok(entries)
    }

    fn link(&mut self, path: &Path) -> Result<()> {
        let target = fs_err::read_link(path)?;
        // A relative link is resolved in the copy, which has only hashed files. An absolute link still leads to the
        // original, even if that is an ignored file of this tree.
        if target.is_absolute() {
            self.hash_original(path)?;
        }
        self.record(path, "link", &target);
        match &mut self.copy {
            Some(writer) => writer.link(path.strip_prefix(&self.top).unwrap_or(path), &target),
            None => Ok(()),
        }
    }

    /// Hashes all that a build can read at `path` in the original tree. Links are followed, and no ignore rule applies.
    fn hash_original(&mut self, path: &Path) -> Result<()> {
        let Ok(real) = path.canonicalize() else {
            return Ok(());
        };
        if real.is_file() {
            let is_executable = is_executable(&fs_err::metadata(&real)?);
            let kind = if is_executable { "linked program" } else { "linked file" };
            self.record(path, kind, Digest::of_file(&real)?.as_str());
            self.link_targets.insert(real);
        } else if real.is_dir() {
            // Such a directory can be as large as `/usr`, and it would be read on every command.
            if !real.starts_with(&self.top) {
                return Err(unavailable(format!(
                    "{} links to a directory outside the working tree",
                    path.display()
                ))
                .note("a change there would not be noticed")
                .help("copy the directory in, or add the link to .gitignore"));
            }
            let inside = real.strip_prefix(&self.top).unwrap_or(&real).to_owned();
            self.record(path, "linked directory", inside);
            // Each directory is read only once, because links can form a loop.
            if self.link_targets.insert(real.clone()) {
                for entry in self.entries(&real)? {
                    self.hash_original(&entry.path())?;
                }
            }
        }
        Ok(())
    }

    /// A file that is not copied stays unread for now, so that many can be read in parallel.
    fn file(&mut self, path: &Path) -> Result<()> {
        self.record(path, "file", "");
        match (&mut self.copy, self.entries.last_mut()) {
            (Some(writer), Some(entry)) => entry.read(&self.top, Some(writer)),
            _ => Ok(()),
        }
    }

    /// The entry's path counts from the top, so that a tree keeps its digest when it is moved.
    fn record(&mut self, path: &Path, kind: &'static str, content: impl AsRef<OsStr>) {
        self.entries.push(TreeEntry {
            path: path.strip_prefix(&self.top).unwrap_or(path).to_owned(),
            kind,
            content: content.as_ref().to_owned(),
        });
    }
}

/// Whether macOS left this file, and nobody committed it.
fn is_stray_metadata(path: &Path, checkout: Option<&IgnoreState>) -> Result<bool> {
    Ok(macos::has_metadata_name(path)
        && !checkout.is_some_and(|checkout| checkout.tracks(path))
        && macos::unless_metadata(path, fs_err::File::open(path)?)?.is_none())
}

/// Editors make and delete such files all the time, and no build means to read them.
fn is_of_editor(name: &str) -> bool {
    let is_swap_file = name.starts_with('.') && [".swp", ".swo", ".swx"].iter().any(|end| name.ends_with(end));
    is_swap_file || name.ends_with('~') || name.starts_with(".#") || name.starts_with('#') && name.ends_with('#')
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::{
        base::{
            environ::Environ,
            event::{Event, Reporter},
            lock::Locks,
        },
        source::{Origin, RefreshPolicy, SourceOptions},
    };

    struct Silent;

    impl Reporter for Silent {
        fn report(&self, _: Event) {}
    }

    #[test]
    fn a_tree_that_changed_since_it_was_hashed_is_refused() {
        let root = tempfile::tempdir().unwrap();
        let path = |name: &str| root.path().join(name);
        let options = SourceOptions {
            install_git: None,
            dir: path("cache/sources"),
            mirror: None,
            offline: true,
            locks: Locks::On,
        };
        let sources = Sources::new(options, Environ::default(), Arc::new(Silent));
        let name = "lib".parse().unwrap();
        fs_err::create_dir(path("tree")).unwrap();
        fs_err::write(path("tree/file"), "one").unwrap();
        let pin = sources
            .pin(&name, &Origin::Tree(path("tree")), RefreshPolicy::Branches)
            .unwrap();
        sources
            .unpack(&name, &pin, &Default::default(), &path("first"))
            .unwrap();
        fs_err::write(path("tree/file"), "two").unwrap();
        let error = sources
            .unpack(&name, &pin, &Default::default(), &path("second"))
            .unwrap_err();
        assert!(error.message.contains("changed after it was hashed"), "{error}");
    }
}
