//! Prefixes on this machine.
//!
//! | In the cache directory | Holds |
//! |---|---|
//! | `store/DIRECTORY` | The link that publishes a prefix; what people and their projects see |
//! | `PADDING/opt/DIRECTORY`, `PADDING/build/DIRECTORY` | The prefix and its build directory, under the padded root |
//! | `entries/NAME/DIRECTORY.json`, `manifests/DIRECTORY.json`, `logs/DIRECTORY.log` | What it is, its files, and how its build went |
//! | `ccache/NAME` | The compiler cache of a package |
//! | `locks/`, `leases/` | Who writes a prefix, and who uses one |
//! | `projects/`, `trash/` | What `gc` keeps for each project, and what it is removing |
//!
//! A prefix is whole or absent: its link is made last and removed first.

pub mod elf;
mod entry;
mod eviction;
mod gc;
mod lease;
mod manifest;
mod parallel_writer;
mod projects;
mod relocate;
mod root;
mod verify;

use std::{
    io,
    path::{Path, PathBuf},
};

pub use entry::{Entry, Input, Key};
pub use eviction::{Collected, GcLimits, Item, Removed};
pub use lease::Lease;
pub use manifest::{Content, FileRecord, Manifest};
pub use relocate::{Broken, Relocated, open_plain};
pub use root::Root;

use crate::{
    base::{
        error::{Error, Result},
        files,
        lock::{Lock, Locks},
    },
    spec::Name,
};

/// The version of the layout, the entries and the manifests.
pub const FORMAT: u32 = 1;
/// The directories in which `gc` cannot tell its own files by their names.
const OPAQUE: [&str; 2] = ["sources", "ccache"];

#[derive(Clone, Debug)]
pub struct Store {
    /// The cache directory's real path.
    pub cache: PathBuf,
    pub root: Root,
    pub locks: Locks,
}

/// A prefix that is whole and on disk, and not yet visible.
pub struct Staged<'a> {
    prefix: PathBuf,
    link: PathBuf,
    pub build_time: std::time::Duration,
    _held: &'a Lock,
}

impl Staged<'_> {
    pub fn publish(&self) -> Result<()> {
        Ok(fs_err::os::unix::fs::symlink(&self.prefix, &self.link)?)
    }
}

impl Store {
    /// Writes nothing, so that a read-only cache opens too.
    pub fn open(cache: &Path, locks: Locks) -> Result<Self> {
        let cache = root::real_path(cache)?;
        let store = Self { root: Root::under(&cache)?, cache, locks };
        let marker = store.cache.join("format");
        if let Ok(text) = std::fs::read_to_string(&marker) {
            let found: u32 = text.trim().parse().map_err(|_| {
                Error::usage(format!("{} does not hold a format number", marker.display()))
                    .help("if this directory is not a cache of stack, choose another with `--cache-dir DIR`")
            })?;
            if found > FORMAT {
                return Err(Error::newer_format(format_args!("the cache {}", store.cache.display()), found, FORMAT));
            }
        } else if let Some(taken) = OPAQUE.iter().find(|name| store.cache.join(name).exists())
            // Another process may have started the cache meanwhile.
            && !marker.exists()
        {
            return Err(Error::usage(format!(
                "{} is not a cache of stack, and has a `{taken}`",
                store.cache.display()
            ))
            .note("`stack cache gc` would take what is in there for its own")
            .help("choose an empty or a new directory with `--cache-dir DIR`"));
        }
        Ok(store)
    }

    /// Marks the directory as a cache. It comes before a source or a prefix is written.
    fn claim(&self) -> Result<()> {
        let marker = self.cache.join("format");
        if marker.exists() { Ok(()) } else { files::write_whole(&marker, format!("{FORMAT}\n")) }
    }

    /// Lets a read-only cache pass. Any other failure counts: a full disk refuses the mark but still takes
    /// directories, which would then look like someone else's.
    pub fn claim_if_writable(&self) -> Result<()> {
        let is_writable = || rustix::fs::access(&self.cache, rustix::fs::Access::WRITE_OK).is_ok();
        self.claim().or_else(|error| if is_writable() { Err(error) } else { Ok(()) })
    }

    /// The prefix as people and their projects see it.
    pub fn link(&self, key: &Key) -> PathBuf {
        self.cache.join("store").join(key.directory_name())
    }

    /// The prefix as builds see it.
    pub fn prefix(&self, key: &Key) -> PathBuf {
        self.root.path().join("opt").join(key.directory_name())
    }

    pub fn build_dir(&self, key: &Key) -> PathBuf {
        self.root.path().join("build").join(key.directory_name())
    }

    /// Where an external's stub libraries get the names that the linker looks for.
    pub fn stub_links(&self, key: &Key) -> PathBuf {
        self.root.path().join("stubs").join(key.directory_name())
    }

    pub fn compiler_cache(&self, name: &Name) -> PathBuf {
        self.cache.join("ccache").join(name.as_str())
    }

    pub fn log(&self, key: &Key) -> PathBuf {
        self.cache.join("logs").join(key.directory_name() + ".log")
    }

    fn entry_path(&self, key: &Key) -> PathBuf {
        self.cache.join("entries").join(key.name.as_str()).join(key.directory_name() + ".json")
    }

    fn manifest_path(&self, key: &Key) -> PathBuf {
        self.cache.join("manifests").join(key.directory_name() + ".json")
    }

    /// The link is absolute, so a cache that was moved or copied shows here: its prefixes still name the old place.
    pub fn has(&self, key: &Key) -> bool {
        let prefix = self.prefix(key);
        std::fs::read_link(self.link(key)).is_ok_and(|target| target == prefix) && prefix.is_dir()
    }

    /// Whoever writes, publishes or removes a prefix holds this.
    pub fn lock(&self, key: &Key, on_wait: impl FnOnce(&str)) -> Result<Lock> {
        self.locks.exclusive(&self.lock_path(key), on_wait)
    }

    fn lock_path(&self, key: &Key) -> PathBuf {
        self.cache.join("locks").join(key.directory_name())
    }

    /// Clears what an earlier attempt left, and gives the empty prefix to fill.
    pub fn begin(&self, key: &Key, _held: &Lock) -> Result<PathBuf> {
        self.claim()?;
        files::remove(&self.link(key))?;
        let prefix = self.prefix(key);
        files::fresh_dir(&prefix)?;
        Ok(prefix)
    }

    /// Makes a filled and checked prefix visible.
    pub fn publish(&self, entry: &Entry, manifest: &Manifest, held: &Lock) -> Result<()> {
        self.stage(entry, manifest, held).and_then(|staged| staged.publish())
    }

    /// All of publishing but its last step.
    pub fn stage<'a>(&self, entry: &Entry, manifest: &Manifest, held: &'a Lock) -> Result<Staged<'a>> {
        let prefix = self.prefix(&entry.key);
        files::write_json(&self.manifest_path(&entry.key), manifest)?;
        files::write_json(&self.entry_path(&entry.key), entry)?;
        fs_err::create_dir_all(self.cache.join("store"))?;
        // After a power cut, the link must not be there without the files.
        rustix::fs::syncfs(fs_err::File::open(&prefix)?.file()).map_err(files::failed("write", &prefix))?;
        Ok(Staged { prefix, link: self.link(&entry.key), build_time: entry.build_time, _held: held })
    }

    /// Removes a prefix, whole or not, and what describes it. The log and the build directory stay.
    pub fn remove(&self, key: &Key, _held: &Lock) -> Result<()> {
        [self.link(key), self.prefix(key), self.manifest_path(key), self.entry_path(key)]
            .iter()
            .try_for_each(|path| files::remove(path))
    }

    pub fn entry(&self, key: &Key) -> Result<Entry> {
        files::read_json(&self.entry_path(key))
    }

    pub fn manifest(&self, key: &Key) -> Result<Manifest> {
        files::read_json(&self.manifest_path(key))
    }

    /// The published prefixes, by name and then oldest first.
    pub fn entries(&self) -> Result<Vec<Entry>> {
        let mut entries = Vec::new();
        for directory in list(&self.cache.join("entries"))? {
            entries.extend(self.entries_in(&directory)?.into_iter().filter(|entry| self.has(&entry.key)));
        }
        Ok(entries)
    }

    /// The entries of `tops` and of all that they need at run time, each of which must be published.
    pub fn with_needs(&self, tops: &[Key]) -> Result<Vec<Entry>> {
        let (mut keys, mut entries) = (tops.to_vec(), Vec::new());
        while let Some(key) = keys.get(entries.len()) {
            if !self.has(key) {
                return Err(Error::other(format!("{} is needed, and is no longer installed", key.full_label()))
                    .help("run `stack install` again"));
            }
            let entry = self.entry(key)?;
            let new: Vec<Key> = entry.needs.iter().filter(|key| !keys.contains(key)).cloned().collect();
            keys.extend(new);
            entries.push(entry);
        }
        Ok(entries)
    }

    /// All that is recorded of one package, oldest first, published or not.
    pub fn history(&self, name: &Name) -> Result<Vec<Entry>> {
        self.entries_in(&self.cache.join("entries").join(name.as_str()))
    }

    fn entries_in(&self, directory: &Path) -> Result<Vec<Entry>> {
        // A file that does not read is a draft, or is being removed.
        let read =
            |path: PathBuf| files::read_json::<Entry>(&path).ok().filter(|entry| self.entry_path(&entry.key) == path);
        let mut entries: Vec<Entry> = list(directory)?.into_iter().filter_map(read).collect();
        entries.sort_by_key(|entry| entry.built_at);
        Ok(entries)
    }

    /// The package that a log is of, as its first line says. A directory's name alone is ambiguous, since names hold
    /// `-`.
    pub fn log_owner(&self, directory: &str) -> Option<Name> {
        let log = std::fs::File::open(self.cache.join("logs").join(format!("{directory}.log"))).ok()?;
        let line = io::BufRead::lines(io::BufReader::new(log)).next()?.ok()?;
        line.strip_prefix("==> ")?.split_once('@')?.0.parse().ok()
    }

    /// The logs of builds that ended well or badly, each with its prefix's directory name.
    pub fn logs(&self) -> Result<Vec<(String, PathBuf)>> {
        let named = |path: PathBuf| Some((path.file_name()?.to_str()?.strip_suffix(".log")?.to_owned(), path));
        Ok(list(&self.cache.join("logs"))?.into_iter().filter_map(named).collect())
    }
}

/// What is in a directory that need not exist, in order.
fn list(directory: &Path) -> Result<Vec<PathBuf>> {
    let mut paths = match fs_err::read_dir(directory) {
        Ok(entries) => entries.map(|entry| entry.map(|entry| entry.path())).collect::<io::Result<Vec<_>>>()?,
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Vec::new(),
        Err(cause) => return Err(cause.into()),
    };
    paths.sort();
    Ok(paths)
}
