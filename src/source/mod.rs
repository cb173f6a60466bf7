//! Refs to commits, commits to trees.
//!
//! | In the source cache | Holds |
//! |---|---|
//! | `commits/COMMIT` | One commit without its history, as a bare repository. It never changes once it is there |
//! | `archives/SHA256` | A downloaded archive whose digest was checked |
//! | `refs/URL/REF` | What a ref was last seen to be |
//! | `history/URL` | A whole repository, for bisections, short commit ids and servers that cannot send one commit |
//! | `drafts/`, `locks/` | Transfers under way. A draft is renamed into place when it is whole |

mod archive;
mod bisection;
mod choice;
mod commits;
mod download;
mod export;
mod git;
mod history;
mod memory;
mod mirror;
mod origin;
mod refs;
mod repository;
mod retry;
mod selection;
mod submodule;
mod tree;
mod upstream;

mod writer;

use std::path::{Path, PathBuf};

pub use bisection::{Bisection, End, Verdict};
pub use choice::origins;
pub use history::{Commit, Log};
pub use origin::{Freshness, Origin, Pin};
pub use selection::Submodules;
pub use writer::level_times;

use crate::{
    base::{
        environ::Environ,
        error::{Error, ErrorKind, Result},
        event::Progress,
        lock::{Lock, Locks},
        parallel,
        url::redact,
    },
    spec::Name,
};

#[derive(Clone)]
pub struct Options {
    /// `CACHE/sources`. It need not exist, and may be read-only.
    pub dir: PathBuf,
    /// An absolute directory or a URL.
    pub mirror: Option<String>,
    pub offline: bool,
    pub locks: Locks,
}

/// Every method blocks, and may be called from several threads and processes at once.
pub struct Sources {
    options: Options,
    environ: Environ,
    progress: Progress,
}

impl Sources {
    pub fn new(options: Options, environ: Environ, progress: Progress) -> Self {
        Self { options, environ, progress }
    }

    /// Asks the repositories side by side. With nothing to ask, it starts no thread.
    pub fn pin_all(
        &self,
        origins: impl IntoIterator<Item = (Name, Origin)>,
        freshness: Freshness,
    ) -> Result<Vec<(Name, Pin)>> {
        let (mut pins, mut open) = (Vec::new(), Vec::new());
        for (name, origin) in origins {
            if let Origin::Git { url, reference } = &origin
                && let Some(commit) = self.known_commit(&self.upstream(&name, url), reference, freshness)
            {
                pins.push((
                    name,
                    Pin::Commit { url: url.clone(), reference: reference.clone(), commit, locked: false },
                ));
            } else {
                open.push((name, origin));
            }
        }
        pins.extend(parallel::try_map(open, |(name, origin)| {
            self.pin(&name, &origin, freshness).map(|pin| (name, pin))
        })?);
        Ok(pins)
    }

    /// Settles what `origin` stands for now.
    pub fn pin(&self, name: &Name, origin: &Origin, freshness: Freshness) -> Result<Pin> {
        Ok(match origin {
            Origin::Git { url, reference } => {
                let commit = self.commit_of(&self.upstream(name, url), reference, freshness).map_err(about(name))?;
                Pin::Commit { url: url.clone(), reference: reference.clone(), commit, locked: false }
            }
            Origin::Archive { url, sha256 } => Pin::Archive { url: url.clone(), sha256: sha256.clone() },
            Origin::Tree(path) => {
                Pin::Tree { path: path.clone(), digest: self.read_tree(path, None).map_err(about(name))? }
            }
        })
    }

    /// Brings a source into the cache, with the submodules that are chosen.
    pub fn fetch(&self, name: &Name, pin: &Pin, submodules: &Submodules) -> Result<()> {
        match pin {
            Pin::Commit { url, reference, commit, locked } => {
                let upstream = self.upstream(name, url);
                self.fetch_commit(&upstream, commit, Some(reference)).and_then(|found| {
                    if !found {
                        return Err(commits::gone(name, &upstream, reference, commit, *locked));
                    }
                    self.fetch_chosen(&upstream, commit, submodules)
                })
            }
            Pin::Archive { url, sha256 } => self.fetch_archive(url, sha256),
            Pin::Tree { .. } => Ok(()),
        }
        .map_err(about(name))
    }

    /// Writes a fetched source into the empty directory `into`, as plain files that all have the same time.
    pub fn unpack(&self, name: &Name, pin: &Pin, submodules: &Submodules, into: &Path) -> Result<()> {
        let mut writer = writer::Writer::new(into)?;
        match pin {
            Pin::Commit { commit, .. } => self
                .chosen_paths(commit, submodules)
                .and_then(|paths| self.export(commit, paths.as_deref(), Path::new(""), &mut writer, 0)),
            Pin::Archive { sha256, .. } => archive::unpack(&self.archive_path(sha256), sha256, &mut writer),
            Pin::Tree { path, digest } => self.read_tree(path, Some(&mut writer)).and_then(|copied| {
                if copied == *digest {
                    return Ok(());
                }
                Err(unavailable(format!("the working tree {} changed after it was hashed", path.display()))
                    .help("run the same command again"))
            }),
        }
        .map_err(about(name))?;
        level_times(into)
    }

    /// Where every ref is looked up, if not at its own URL.
    pub fn git_mirror(&self) -> Option<String> {
        self.options.mirror.as_deref().map(redact)
    }

    /// Adds a source to the mirror `dir`.
    pub fn mirror(&self, name: &Name, pin: &Pin, submodules: &Submodules, dir: &Path) -> Result<()> {
        self.fetch(name, pin, submodules)?;
        match pin {
            Pin::Commit { url, reference, commit, .. } => self
                .mirror_package(name, url, reference, commit, dir)
                .and_then(|()| self.chosen_paths(commit, submodules))
                .and_then(|paths| self.mirror_submodules(commit, paths.as_deref(), dir)),
            Pin::Archive { sha256, .. } => self.mirror_archive(sha256, dir),
            Pin::Tree { path, .. } => {
                self.progress.warn(
                    Error::other(format!("{name} comes from a working tree, which a mirror does not hold"))
                        .help(format!("copy {} along with the project", path.display())),
                );
                Ok(())
            }
        }
        .map_err(about(name))
    }

    fn path(&self, directory: &str, key: &str) -> PathBuf {
        self.options.dir.join(directory).join(key)
    }

    /// Takes the lock for the draft `key`, which brings in `what`.
    fn lock(&self, key: &str, what: &str) -> Result<Lock> {
        let waiting = |holder: &str| self.progress.status("Waiting", format!("for {holder}, which fetches {what}"));
        self.options.locks.exclusive(&self.path("locks", key), waiting)
    }
}

fn unavailable(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Source, message)
}

fn about(name: &Name) -> impl FnOnce(Error) -> Error {
    move |error| error.context(format_args!("cannot get the source of {name}"))
}
