//! Gets the source of a package. *Pinning* turns a ref into a commit, *fetching* brings that commit or an archive into the
//! cache, and *unpacking* writes its files for a build.
//!
//! | In the source cache | Content |
//! |---|---|
//! | `commits/COMMIT` | One commit without its history, as a bare repository. It is never changed |
//! | `archives/SHA256` | A downloaded archive whose digest was checked |
//! | `refs/URL/REF` | The commit that a ref pointed to when it was last looked up |
//! | `recipes/COMMIT` | The files of a repository of recipes |
//! | `recent/NAME` | The latest commits of repositories with one name, whose packs the next one may share |
//! | `history/URL` | A whole repository, for bisections, short commit ids and servers that cannot send one commit |
//! | `drafts/`, `locks/` | Running transfers. A draft is renamed into place when it is complete |

mod archive;
mod bisection;
mod choice;
mod commits;
mod download;
mod error;
mod export;
mod git;
mod git_directory;
mod git_failure;
mod history;
mod ignore;
mod links;
mod macos;
mod mirror;
mod origin;
mod packs;
mod partial_clone;
mod ref_cache;
mod refs;
mod repository;
mod selection;
mod submodule;
mod tree;
mod upstream;
mod writer;

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

#[cfg(feature = "fuzz")]
pub use archive::SparseFile;
pub use bisection::{BisectEnd, Bisection, Verdict};
pub use choice::{origins, release_tag, resource_origin, resource_origins};
pub use error::fetch_timeout;
pub use history::{Commit, CommitLog};
pub use links::unblock_links;
pub use origin::{Origin, Pin, RefreshPolicy};
pub use refs::MovedRef;
pub use selection::Submodules;
pub use tree::{HashedTree, TreeEntry};
pub use writer::{SOURCE_SECONDS, reset_mtimes};

use crate::{
    base::{
        environ::Environ,
        error::{Error, ErrorKind, Result},
        event::Progress,
        files,
        lock::{Lock, Locks},
        parallel,
        url::redact,
    },
    spec::Name,
};

#[derive(Clone)]
pub struct SourceOptions {
    /// The source cache, `CACHE/sources`. It need not exist, and may be read-only.
    pub dir: PathBuf,
    /// The git mirror, as an absolute path or a URL.
    pub mirror: Option<String>,
    pub offline: bool,
    pub locks: Locks,
    /// Downloads git and returns its path. It is called if git is needed and is not on `PATH`.
    pub install_git: Option<GitInstaller>,
}

pub type GitInstaller = Arc<dyn Fn() -> Result<PathBuf> + Send + Sync>;

/// Every method blocks, and may be called from several threads and processes at once.
pub struct Sources {
    options: SourceOptions,
    environ: Environ,
    progress: Progress,
    /// Each working tree as it was last pinned, by its path.
    trees: Mutex<BTreeMap<PathBuf, Arc<HashedTree>>>,
}

impl Sources {
    pub fn new(options: SourceOptions, environ: Environ, progress: Progress) -> Self {
        Self {
            options,
            environ,
            progress,
            trees: Mutex::default(),
        }
    }

    /// Pins several origins in parallel. If all refs are cached, no thread is started.
    pub fn pin_all(
        &self,
        origins: impl IntoIterator<Item = (Name, Origin)>,
        refresh_policy: RefreshPolicy,
    ) -> Result<Vec<(Name, Pin)>> {
        let (mut pins, mut uncached) = (Vec::new(), Vec::new());
        for (name, origin) in origins {
            if let Origin::Git { url, reference } = &origin
                && let Some(commit) = self.cached_commit(&self.upstream(&name, url), reference, refresh_policy)
            {
                pins.push((
                    name,
                    Pin::Commit {
                        url: url.clone(),
                        reference: reference.clone(),
                        commit,
                        locked: false,
                    },
                ));
            } else {
                uncached.push((name, origin));
            }
        }
        pins.extend(parallel::try_map(uncached, |(name, origin)| {
            self.pin(&name, &origin, refresh_policy).map(|pin| (name, pin))
        })?);
        Ok(pins)
    }

    /// Finds the exact commit, archive or content that `origin` means now.
    pub fn pin(&self, name: &Name, origin: &Origin, refresh_policy: RefreshPolicy) -> Result<Pin> {
        Ok(match origin {
            Origin::Git { url, reference } => {
                let commit = self
                    .commit_of(&self.upstream(name, url), reference, refresh_policy)
                    .map_err(for_package(name))?;
                Pin::Commit {
                    url: url.clone(),
                    reference: reference.clone(),
                    commit,
                    locked: false,
                }
            }
            Origin::Archive { url, sha256 } => Pin::Archive {
                url: url.clone(),
                sha256: sha256.clone(),
            },
            Origin::Tree(path) => Pin::Tree {
                path: path.clone(),
                digest: self.pin_tree(path).map_err(for_package(name))?.digest.clone(),
            },
        })
    }

    /// Fetches a source and its selected submodules into the cache.
    pub fn fetch(&self, name: &Name, pin: &Pin, submodules: &Submodules) -> Result<()> {
        self.fetch_pin(name, pin, submodules).map_err(for_package(name))
    }

    fn fetch_pin(&self, name: &Name, pin: &Pin, submodules: &Submodules) -> Result<()> {
        match pin {
            Pin::Commit {
                url,
                reference,
                commit,
                locked,
            } => {
                let upstream = self.upstream(name, url);
                if !self.fetch_commit(&upstream, commit, Some(reference))? {
                    return Err(commits::commit_not_found(name, &upstream, reference, commit, *locked));
                }
                self.fetch_selected(&upstream, commit, submodules)
            }
            Pin::Archive { url, sha256 } => self.fetch_archive(url, sha256),
            Pin::Tree { .. } => Ok(()),
        }
    }

    /// Writes a fetched source into the empty directory `into`. All files get the same modification time, and links to
    /// unhashed files are blocked, as [`links`] describes.
    pub fn unpack(&self, name: &Name, pin: &Pin, submodules: &Submodules, into: &Path) -> Result<()> {
        let mut writer = writer::Writer::new(into)?;
        let link_targets = self
            .write_files(pin, submodules, &mut writer)
            .map_err(for_package(name))?;
        if writer.has_links() {
            let blocked = links::block_links(into, &link_targets)?;
            if !blocked.is_empty() {
                self.progress.warn(links::warning(name, &blocked));
            }
        }
        reset_mtimes(into)
    }

    /// Returns the paths outside the written files whose content is also in the pin's digest.
    fn write_files(
        &self,
        pin: &Pin,
        submodules: &Submodules,
        writer: &mut writer::Writer,
    ) -> Result<BTreeSet<PathBuf>> {
        match pin {
            Pin::Commit { commit, .. } => {
                let paths = self.selected_paths(commit, submodules)?;
                self.export(commit, paths.as_deref(), Path::new(""), writer, 0)?;
                Ok(BTreeSet::new())
            }
            Pin::Archive { sha256, .. } => {
                archive::unpack(&self.archive_path(sha256), sha256, writer)?;
                Ok(BTreeSet::new())
            }
            Pin::Tree { path, digest } => {
                let copied = self.read_tree(path, Some(writer))?;
                if copied.digest != *digest {
                    return Err(tree::changed_after_hashing(path));
                }
                Ok(copied.link_targets)
            }
        }
    }

    /// Returns a directory in the cache with the files of a commit, without its submodules.
    pub fn check_out(&self, name: &Name, pin: &Pin) -> Result<PathBuf> {
        let Pin::Commit { commit, .. } = pin else {
            unreachable!("a repository of recipes is pinned to a commit")
        };
        let path = self.path("recipes", commit.as_str());
        if self.mark_used(&path) {
            return Ok(path);
        }
        let none = Submodules::none();
        self.fetch(name, pin, &none)?;
        let _lock = self.lock(commit.as_str(), name.as_str())?;
        if !path.exists() {
            let draft = self.path("drafts", commit.as_str());
            files::create_empty_dir(&draft)?;
            self.unpack(name, pin, &none, &draft)?;
            fs_err::create_dir_all(self.options.dir.join("recipes"))?;
            fs_err::rename(draft, &path)?;
            files::touch(&path);
        }
        Ok(path)
    }

    /// The git mirror without its credentials, if one is set.
    pub fn git_mirror(&self) -> Option<String> {
        self.options.mirror.as_deref().map(redact)
    }

    /// Adds a source to the mirror `dir`.
    pub fn mirror(&self, name: &Name, pin: &Pin, submodules: &Submodules, dir: &Path) -> Result<()> {
        self.fetch(name, pin, submodules)?;
        match pin {
            Pin::Commit {
                url, reference, commit, ..
            } => self
                .mirror_package(name, url, reference, commit, dir)
                .and_then(|()| self.selected_paths(commit, submodules))
                .and_then(|paths| self.mirror_submodules(commit, paths.as_deref(), dir)),
            Pin::Archive { sha256, .. } => self.mirror_archive(sha256, dir),
            Pin::Tree { path, .. } => {
                self.progress.warn(
                    Error::other(format!(
                        "{name} comes from a working tree, which a mirror cannot contain"
                    ))
                    .help(format!("copy {} along with the project", path.display())),
                );
                Ok(())
            }
        }
        .map_err(for_package(name))
    }

    fn path(&self, directory: &str, key: &str) -> PathBuf {
        self.options.dir.join(directory).join(key)
    }

    /// Returns whether a source is in the cache, and records its use. `gc` then keeps it until this command has installed.
    fn mark_used(&self, cached: &Path) -> bool {
        let Some(key) = cached.file_name().filter(|_| cached.exists()) else {
            return false;
        };
        // `gc` has this lock while it removes the source. A read-only cache has no locks, and no `gc`.
        let _lock = self
            .options
            .locks
            .shared(&self.options.dir.join("locks").join(key), |_| {});
        files::touch(cached);
        cached.exists()
    }

    /// Takes the lock of the draft `key`. `what` names the source in the message about waiting.
    fn lock(&self, key: &str, what: &str) -> Result<Lock> {
        let waiting = |holder: &str| {
            self.progress
                .status("Waiting", format!("for {holder}, which fetches {what}"))
        };
        self.options.locks.exclusive(&self.path("locks", key), waiting)
    }
}

fn unavailable(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Source, message)
}

fn for_package(name: &Name) -> impl FnOnce(Error) -> Error {
    move |error| error.context(format_args!("cannot get the source of {name}"))
}
