//! The repository that is really asked for a package, once the mirror has had its say.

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

/// It shows itself without credentials.
#[derive(Clone, PartialEq, Eq)]
pub struct Upstream {
    pub url: String,
    /// Set if it is on this machine, where it is read in place and also offline.
    pub path: Option<PathBuf>,
    /// False if a server named it, as a submodule. git then allows fewer protocols.
    pub from_user: bool,
    pub in_mirror: bool,
}

impl Sources {
    pub(super) fn upstream(&self, name: &Name, url: &str) -> Upstream {
        self.in_mirror(name.as_str()).unwrap_or_else(|| self.upstream_at(url))
    }

    pub(super) fn in_mirror(&self, name: &str) -> Option<Upstream> {
        let url = url::join(self.options.mirror.as_ref()?, &format!("{name}.git"));
        Some(Upstream { in_mirror: true, ..self.upstream_at(&url) })
    }

    pub(super) fn upstream_at(&self, url: &str) -> Upstream {
        let path = url::local_path(url).map(|path| self.environ.absolute(path));
        let url = path.as_ref().map_or_else(|| url.to_owned(), |path| path.to_string_lossy().into_owned());
        Upstream { url, path, from_user: true, in_mirror: false }
    }

    /// Refuses to go to the network for `what` when offline.
    pub(super) fn check_reach(&self, upstream: &Upstream, what: impl fmt::Display) -> Result<()> {
        if self.options.offline && upstream.path.is_none() {
            return Err(unavailable(format!("{what} of {upstream} is not in the cache, and `--offline` is set")).help(
                "run once without `--offline`, or name a directory that `stack mirror` made with `--git-mirror`",
            ));
        }
        Ok(())
    }
}

impl Upstream {
    pub fn explaining_the_mirror(&self, error: Error) -> Error {
        if !self.in_mirror {
            return error;
        }
        error.note("the git mirror is read in place of every URL, a fork's too").help(
            "fill it with `stack mirror DIR`, `git clone --mirror` or `git fetch`; or go without `--git-mirror` and STACK_GIT_MIRROR",
        )
    }

    /// Its name in the cache.
    pub fn key(&self) -> String {
        Digest::of(self.to_string()).as_str()[..32].to_owned()
    }

    /// None for what only the `git` program can read: a server, a bundle, or a newer kind of repository.
    pub fn open(&self) -> Result<Option<Repository>> {
        let Some(path) = self.path.as_ref().filter(|path| !path.is_file()) else {
            return Ok(None);
        };
        let suffixed = PathBuf::from(format!("{}.git", path.display()));
        let bare = [path.clone(), suffixed].into_iter().find(|directory| directory.join("HEAD").is_file());
        match repository::git_dir(path).or(bare) {
            // Unlike `open`, this does not mind who owns it. Only refs and objects are read, and nothing of it is run.
            Some(directory) => Ok(Repository::open_bare(directory).ok()),
            None if self.in_mirror => {
                Err(self.explaining_the_mirror(unavailable(format!("the git mirror has no repository {self}"))))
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
