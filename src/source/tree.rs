//! A user's working tree. One walk both hashes and copies it, so what is built is what was hashed.

use std::{
    collections::BTreeSet,
    ffi::OsStr,
    io,
    os::unix::{ffi::OsStrExt, fs::PermissionsExt},
    path::{Path, PathBuf},
    rc::Rc,
};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::{Sources, repository, unavailable, writer::Writer};
use crate::base::{
    digest::{Digest, Hasher, Measured},
    error::Result,
};

/// git's own, and what `stack` writes into a project while it works.
const LEFT_OUT: [&str; 4] = [".git", ".stack", "stack.lock", "CMakeUserPresets.json"];

/// What git knows of the directory that is being walked.
#[derive(Clone)]
struct Checkout {
    /// Whole paths. An ignore rule does not hide a tracked file.
    tracked: Rc<BTreeSet<PathBuf>>,
    /// The outermost first.
    rules: Vec<Rc<Gitignore>>,
    /// Whether the directory itself is ignored.
    ignored: bool,
}

struct Walk<'a> {
    sources: &'a Sources,
    top: &'a Path,
    /// Directories that `stack` writes to, which may lie inside the tree.
    own: Vec<PathBuf>,
    hasher: Hasher,
    copy: Option<&'a mut Writer>,
}

impl Sources {
    /// The digest of the tree at `path`, which is also written to `copy`.
    pub(super) fn read_tree(&self, path: &Path, copy: Option<&mut Writer>) -> Result<Digest> {
        let top = self.environ.absolute(path).canonicalize().ok().filter(|top| top.is_dir()).ok_or_else(|| {
            unavailable(format!("there is no directory at {}", path.display()))
                .help("check the path of the working tree")
        })?;
        let own = [self.options.dir.parent(), copy.as_ref().map(|writer| writer.top())];
        let own = own.into_iter().flatten().filter_map(|directory| directory.canonicalize().ok()).collect();
        let mut walk = Walk { sources: self, top: &top, own, hasher: Hasher::default(), copy };
        walk.directory(&top, self.checkout_around(&top)?)?;
        Ok(walk.hasher.finish())
    }

    /// The checkout that `top` is a part of. One that tracks nothing of it merely happens to be around it.
    fn checkout_around(&self, top: &Path) -> Result<Option<Checkout>> {
        let Some(root) =
            top.ancestors().find(|directory| repository::git_dir(directory).is_some()).filter(|root| *root != top)
        else {
            return Ok(None);
        };
        let mut checkout = self.checkout_at(root)?.filter(|checkout| checkout.tracks(top));
        let between: Vec<_> = top.ancestors().skip(1).take_while(|directory| directory.starts_with(root)).collect();
        if let Some(checkout) = &mut checkout {
            between
                .into_iter()
                .rev()
                .for_each(|directory| checkout.add_rules(directory, &directory.join(".gitignore")));
        }
        Ok(checkout)
    }

    fn checkout_at(&self, root: &Path) -> Result<Option<Checkout>> {
        let Some(git_dir) = repository::git_dir(root) else {
            return Ok(None);
        };
        let tracked = match git2::Index::open(&git_dir.join("index")) {
            Ok(index) => index.iter().map(|entry| root.join(OsStr::from_bytes(&entry.path))).collect(),
            // Only git reads a split or a sparse index.
            Err(_) => {
                let listed = self.git(&git_dir, None, &["-C", &root.to_string_lossy(), "ls-files", "-z"])?;
                listed.split_terminator('\0').map(|path| root.join(path)).collect()
            }
        };
        let mut checkout = Checkout { tracked: Rc::new(tracked), rules: Vec::new(), ignored: false };
        checkout.add_rules(root, &repository::common_dir(&git_dir).join("info/exclude"));
        Ok(Some(checkout))
    }
}

impl Checkout {
    fn add_rules(&mut self, directory: &Path, file: &Path) {
        if file.is_file() {
            let mut builder = GitignoreBuilder::new(directory);
            // As in git, a line that is no pattern matches nothing.
            let _ = builder.add(file);
            self.rules.extend(builder.build().ok().map(Rc::new));
        }
    }

    /// Whether `path`, or anything below it, is tracked.
    fn tracks(&self, path: &Path) -> bool {
        self.tracked.range(path.to_owned()..).next().is_some_and(|first| first.starts_with(path))
    }

    fn ignores(&self, path: &Path, is_directory: bool) -> bool {
        let mut verdicts = self.rules.iter().rev().map(|rules| rules.matched(path, is_directory));
        self.ignored || verdicts.find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore())
    }
}

impl Walk<'_> {
    fn directory(&mut self, directory: &Path, around: Option<Checkout>) -> Result<()> {
        let mut checkout = self.sources.checkout_at(directory)?.or(around);
        if let Some(checkout) = &mut checkout {
            checkout.add_rules(directory, &directory.join(".gitignore"));
        }
        let mut entries = fs_err::read_dir(directory)?.collect::<io::Result<Vec<_>>>()?;
        entries.sort_by_key(fs_err::DirEntry::file_name);
        for entry in entries {
            let (path, kind) = (entry.path(), entry.file_type()?);
            if LEFT_OUT.iter().any(|name| entry.file_name() == *name) || self.own.contains(&path) {
                continue;
            }
            let ignored = checkout.as_ref().is_some_and(|checkout| checkout.ignores(&path, kind.is_dir()));
            if ignored && checkout.as_ref().is_some_and(|checkout| !checkout.tracks(&path)) {
                continue;
            }
            if kind.is_dir() {
                self.directory(&path, checkout.clone().map(|checkout| Checkout { ignored, ..checkout }))?;
            } else if kind.is_symlink() {
                self.link(&path)?;
            } else if kind.is_file() {
                self.file(&path)?;
            }
        }
        Ok(())
    }

    fn link(&mut self, path: &Path) -> Result<()> {
        let target = fs_err::read_link(path)?;
        // The build reads what is behind such a link, and not a copy of it.
        let outside = target.canonicalize().ok().filter(|real| target.is_absolute() && !real.starts_with(self.top));
        if outside.as_ref().is_some_and(|real| real.is_dir()) {
            return Err(unavailable(format!("{} links to a directory outside the working tree", path.display()))
                .note("a change there would not be noticed")
                .help("copy the directory in, or have git ignore the link"));
        }
        let path = path.strip_prefix(self.top).unwrap_or(path);
        if let Some(file) = outside.filter(|real| real.is_file()) {
            self.record(path, "linked file", Digest::of_file(&file)?.as_str().as_bytes());
        }
        self.record(path, "link", target.as_os_str().as_bytes());
        self.copy.as_mut().map_or(Ok(()), |writer| writer.link(path, &target))
    }

    fn file(&mut self, path: &Path) -> Result<()> {
        let file = fs_err::File::open(path)?;
        let found = file.metadata()?;
        let executable = found.permissions().mode() & 0o100 != 0;
        let path = path.strip_prefix(self.top).unwrap_or(path);
        let mut content = Measured::new(file);
        match &mut self.copy {
            Some(writer) => writer.file(path, executable, found.len(), &mut content)?,
            None => drop(io::copy(&mut content, &mut io::sink())?),
        }
        self.record(path, if executable { "program" } else { "file" }, content.finish().0.as_str().as_bytes());
        Ok(())
    }

    fn record(&mut self, path: &Path, kind: &str, content: &[u8]) {
        for field in [path.as_os_str().as_bytes(), kind.as_bytes(), content] {
            self.hasher.field(field);
        }
    }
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
        source::{Freshness, Options, Origin},
    };

    struct Silent;

    impl Reporter for Silent {
        fn report(&self, _: Event) {}
    }

    #[test]
    fn a_tree_that_changed_since_it_was_hashed_is_refused() {
        let root = tempfile::tempdir().unwrap();
        let path = |name: &str| root.path().join(name);
        let options = Options { dir: path("cache/sources"), mirror: None, offline: true, locks: Locks::On };
        let sources = Sources::new(options, Environ::default(), Arc::new(Silent));
        let name = "lib".parse().unwrap();
        fs_err::create_dir(path("tree")).unwrap();
        fs_err::write(path("tree/file"), "one").unwrap();
        let pin = sources.pin(&name, &Origin::Tree(path("tree")), Freshness::Usual).unwrap();
        sources.unpack(&name, &pin, &Default::default(), &path("first")).unwrap();
        fs_err::write(path("tree/file"), "two").unwrap();
        let error = sources.unpack(&name, &pin, &Default::default(), &path("second")).unwrap_err();
        assert!(error.message.contains("changed after it was hashed"), "{error}");
    }
}
