//! The submodules that a commit needs, and where each may be had.

use std::{collections::BTreeMap, io::Write, os::fd::AsRawFd, path::Path};

use rustix::fs::MemfdFlags;

use super::{Sources, repository, unavailable, upstream::Upstream};
use crate::{
    base::{
        error::{ErrorKind, Result},
        limits, parallel, url,
    },
    spec::CommitId,
};

pub struct Submodule {
    pub name: String,
    pub path: String,
    pub url: String,
    pub commit: CommitId,
    /// Those of its own submodules that are needed; none stands for all.
    pub wanted: Option<Vec<String>>,
}

impl Submodule {
    /// Its NAME in a mirror.
    pub fn mirror_name(&self) -> &str {
        Some(url::repository_name(&self.url)).filter(|name| !name.is_empty()).unwrap_or("submodules")
    }
}

impl Sources {
    /// The wanted submodules of a commit in the cache, which is `depth` levels below the package.
    pub(super) fn submodules(
        &self,
        commit: &CommitId,
        wanted: Option<&[String]>,
        depth: usize,
    ) -> Result<Vec<Submodule>> {
        if depth > limits::SUBMODULE_DEPTH {
            let limit = limits::SUBMODULE_DEPTH;
            return Err(unavailable(format!("submodules are nested deeper than the limit of {limit} levels"))
                .help("name those that are needed with `submodules` in the recipe"));
        }
        let kept = self.commit_path(commit);
        let objects = repository::objects(&kept)?;
        let tree =
            objects.find_commit(commit.oid()).and_then(|found| found.tree()).map_err(repository::damaged(&kept))?;
        let Some(entry) = tree.get_name(".gitmodules").filter(|_| wanted != Some(&[])) else {
            return Ok(Vec::new());
        };
        let text = objects.find_blob(entry.id()).map_err(repository::damaged(&kept))?;
        let mut found = Vec::new();
        for (name, mut keys) in parse(text.content())? {
            let (Some(path), Some(url)) = (keys.remove("path"), keys.remove("url")) else { continue };
            let path = path.trim_end_matches('/').to_owned();
            let is_link = |entry: &git2::TreeEntry<'_>| entry.kind() == Some(git2::ObjectType::Commit);
            let Some(link) = tree.get_path(Path::new(&path)).ok().filter(is_link) else { continue };
            let wanted = match wanted {
                None if keys.get("update").is_some_and(|update| update == "none") => continue,
                None => None,
                Some(wanted) if wanted.iter().any(|one| *one == name || Path::new(&path).starts_with(one)) => None,
                Some(wanted) => {
                    let inside = wanted.iter().filter_map(|one| one.strip_prefix(&path)?.strip_prefix('/'));
                    Some(inside.map(str::to_owned).collect::<Vec<_>>())
                }
            };
            if wanted.as_ref().is_none_or(|inside| !inside.is_empty())
                && found.iter().all(|other: &Submodule| other.path != path)
            {
                found.push(Submodule { name, path, url, commit: link.id().into(), wanted });
            }
        }
        Ok(found)
    }

    pub(super) fn fetch_submodules(
        &self,
        parent: &Upstream,
        commit: &CommitId,
        wanted: Option<&[String]>,
        depth: usize,
    ) -> Result<()> {
        let fetch = |submodule: &Submodule| {
            self.fetch_submodule(parent, submodule)
                .map_err(|error| error.context(format_args!("submodule `{}`", submodule.path)))
                .and_then(|from| {
                    self.fetch_submodules(&from, &submodule.commit, submodule.wanted.as_deref(), depth + 1)
                })
        };
        let all = self.submodules(commit, wanted, depth)?;
        // Deeper levels stay in their thread.
        if depth == 0 { parallel::try_map(&all, fetch).map(drop) } else { all.iter().try_for_each(fetch) }
    }

    /// Returns the repository that it came from.
    fn fetch_submodule(&self, parent: &Upstream, submodule: &Submodule) -> Result<Upstream> {
        let mut failures = Vec::new();
        for upstream in self.places(parent, submodule) {
            match self.fetch_commit(&upstream, &submodule.commit, None) {
                Ok(true) => return Ok(upstream),
                Ok(false) => failures.push(
                    unavailable(format!("{upstream} has no commit {}", submodule.commit))
                        .help("check that the submodule's commit was pushed"),
                ),
                Err(error) if error.kind == ErrorKind::Source => failures.push(error),
                Err(error) => return Err(error),
            }
        }
        let last = failures.pop().expect("a submodule's own URL is always tried");
        Err(failures.iter().fold(last, |error, earlier| error.note(format!("before that, {earlier}"))))
    }

    /// The mirror comes before a URL that leads out of it.
    fn places(&self, parent: &Upstream, submodule: &Submodule) -> Vec<Upstream> {
        let mirrored = [submodule.mirror_name(), &submodule.name].into_iter().filter(|name| !name.contains(".."));
        let mut places: Vec<_> = mirrored.filter_map(|name| self.in_mirror(name)).collect();
        if url::is_relative(&submodule.url) {
            let url = url::join(&parent.url, &submodule.url);
            let path = parent.path.as_ref().map(|_| url.clone().into());
            places.insert(0, Upstream { url, path, ..parent.clone() });
        } else if parent.path.is_some() {
            places.push(self.upstream_at(&submodule.url));
        } else {
            // A server must not point at this machine's files, unless the user's git settings allow that.
            places.push(Upstream { url: submodule.url.clone(), path: None, from_user: false, in_mirror: false });
        }
        places.dedup_by(|a, b| a.url == b.url);
        places
    }
}

/// The keys of each submodule in a `.gitmodules` file.
fn parse(text: &[u8]) -> Result<BTreeMap<String, BTreeMap<String, String>>> {
    // git2 reads settings only from files, and the cache may be read-only.
    let memory = rustix::fs::memfd_create("gitmodules", MemfdFlags::CLOEXEC).map_err(std::io::Error::from)?;
    let mut file = std::fs::File::from(memory);
    file.write_all(text)?;
    let mut submodules = BTreeMap::<_, BTreeMap<_, _>>::new();
    let mut read = || {
        let config = git2::Config::open(Path::new(&format!("/proc/self/fd/{}", file.as_raw_fd())))?;
        config.entries(None)?.for_each(|entry| {
            let name = String::from_utf8_lossy(entry.name_bytes());
            if let Some((name, key)) = name.strip_prefix("submodule.").and_then(|rest| rest.rsplit_once('.'))
                && entry.has_value()
                && entry.include_depth() == 0
            {
                let value = String::from_utf8_lossy(entry.value_bytes()).into_owned();
                submodules.entry(name.to_owned()).or_default().insert(key.to_owned(), value);
            }
        })
    };
    read().map_err(|cause: git2::Error| unavailable(format!("its `.gitmodules` is broken: {}", cause.message())))?;
    Ok(submodules)
}
