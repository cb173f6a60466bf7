//! Chooses the repository that a package is fetched from: the one in the git mirror, or else the one at its URL.

use std::{fmt, path::PathBuf};

use git2::Repository;

use super::{Sources, repository, unavailable};
use crate::{
    base::{
        digest::Digest,
        error::{Error, Result},
        url,
    },
    spec::Name,
};

/// A repository or an archive to fetch from. Its `Display` form has no credentials.
#[derive(Clone, PartialEq, Eq)]
pub struct Upstream {
    pub url: String,
    /// This is set if it is on this machine. It is then read directly, even with `--offline`.
    pub path: Option<PathBuf>,
    /// This is false for a submodule that a server named. git then allows fewer protocols.
    pub from_user: bool,
    pub in_mirror: bool,
}

impl Sources {
    pub(super) fn upstream(&self, name: &Name, url: &str) -> Upstream {
        self.in_mirror(name.as_str()).unwrap_or_else(|| self.upstream_at(url))
    }

    pub(super) fn in_mirror(&self, name: &str) -> Option<Upstream> {
        let url = url::join(self.options.mirror.as_ref()?, &format!("{name}.git"));
        Some(Upstream {
            in_mirror: true,
            ..self.upstream_at(&url)
        })
    }

    pub(super) fn upstream_at(&self, url: &str) -> Upstream {
        let path = url::local_path(url).map(|path| self.environ.absolute(path));
        let url = path
            .as_ref()
            .map_or_else(|| url.to_owned(), |path| path.to_string_lossy().into_owned());
        Upstream {
            url,
            path,
            from_user: true,
            in_mirror: false,
        }
    }

    /// Fails if `--offline` is set and `upstream` is on the network. `what` names the thing that is needed from it.
    pub(super) fn check_online(&self, upstream: &Upstream, what: impl fmt::Display) -> Result<()> {
        if self.options.offline && upstream.path.is_none() {
            return Err(unavailable(format!(
                "{what} of {upstream} is not in the cache, and `--offline` is set"
            ))
            .help("run once without `--offline`, or name a directory that `stack mirror` made with `--git-mirror`"));
        }
        Ok(())
    }
}

impl Upstream {
    pub fn with_mirror_note(&self, error: Error) -> Error {
        if !self.in_mirror {
            return error;
        }
        error.note("the git mirror is read in place of every URL, a fork's too").help(
            "fill it with `stack mirror DIR`, `git clone --mirror` or `git fetch`; or go without `--git-mirror` and STACK_GIT_MIRROR",
        )
    }

    /// The name of its directories in the cache.
    pub fn key(&self) -> String {
        Digest::of(self.to_string()).as_str()[..32].to_owned()
    }

    /// Opens a local repository with git2. Returns `None` if only the `git` program can read it: it is on a server, or
    /// is a bundle, or has a newer format.
    pub fn open(&self) -> Result<Option<Repository>> {
        let Some(path) = self.path.as_ref().filter(|path| !path.is_file()) else {
            return Ok(None);
        };
        let suffixed = PathBuf::from(format!("{}.git", path.display()));
        let bare = [path.clone(), suffixed]
            .into_iter()
            .find(|directory| directory.join("HEAD").is_file());
        match repository::git_dir(path).or(bare) {
            // Unlike `open`, this accepts another user's repository. That is safe, because only refs and objects are read.
            Some(directory) => Ok(Repository::open_bare(directory).ok()),
            None if self.in_mirror => {
                Err(self.with_mirror_note(unavailable(format!("the git mirror has no repository {self}"))))
            }
            None => Err(unavailable(format!("there is no git repository at {self}")).help("check the path")),
        }
    }
}

impl fmt::Display for Upstream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&url::redact(&self.url))
    }
}
