//! Brings single commits into the cache, by the cheapest way that their repository allows.

use std::path::{Path, PathBuf};

use super::{Sources, git::Held, repository, unavailable, upstream::Upstream};
use crate::{
    base::{
        error::{Error, Result},
        files,
    },
    spec::{CommitId, Name, Reference},
};

const KEPT_REF: &str = "refs/heads/main";

impl Sources {
    pub(super) fn commit_path(&self, commit: &CommitId) -> PathBuf {
        self.path("commits", commit.as_str())
    }

    /// False if `upstream` does not have the commit. `reference` may lead to it.
    pub(super) fn fetch_commit(
        &self,
        upstream: &Upstream,
        commit: &CommitId,
        reference: Option<&Reference>,
    ) -> Result<bool> {
        let kept = self.commit_path(commit);
        if kept.exists() {
            return Ok(true);
        }
        self.check_reach(upstream, format_args!("commit {commit}"))?;
        self.with_draft(commit.as_str(), upstream, |draft| {
            if kept.exists() {
                return Ok(true);
            }
            let found = match upstream.open()? {
                Some(local) => self.copy_commit(local.commondir(), commit, draft)?,
                None => self.download_commit(upstream, commit, reference, draft)?,
            };
            if found {
                fs_err::create_dir_all(self.options.dir.join("commits"))?;
                fs_err::rename(draft.path, &kept)?;
            }
            Ok(found)
        })
    }

    /// Gives `work` an empty repository, and removes what is left of it afterwards.
    pub(super) fn with_draft<T>(
        &self,
        key: &str,
        upstream: &Upstream,
        work: impl FnOnce(Held<'_>) -> Result<T>,
    ) -> Result<T> {
        let lock = self.lock(key, &upstream.to_string())?;
        let path = self.path("drafts", key);
        let result = start_over(&path).and_then(|()| work(Held { path: &path, lock: &lock }));
        let removed = files::remove(&path);
        result.and_then(|done| removed.map(|()| done))
    }

    fn download_commit(
        &self,
        upstream: &Upstream,
        commit: &CommitId,
        reference: Option<&Reference>,
        draft: Held<'_>,
    ) -> Result<bool> {
        // Servers that speak the old protocol send only what a ref names.
        let names = reference.map(Reference::full_names).unwrap_or_default();
        let names = names.iter().map(String::as_str).filter(|name| git2::Reference::is_valid_name(name));
        for wanted in [commit.as_str()].into_iter().chain(names) {
            if self.git_fetch(upstream, draft, &["--depth=1"], &[&format!("+{wanted}:refs/wanted")])?
                && repository::objects(draft.path)?.find_commit(commit.oid()).is_ok()
            {
                return Ok(true);
            }
            start_over(draft.path)?;
        }
        let copied =
            self.with_history(upstream, |history| Ok(self.copy_commit(history, commit, draft)?.then_some(())))?;
        Ok(copied.is_some())
    }

    /// Packs one commit of a repository on this machine. Nothing is unpacked on the way, so this is quick.
    fn copy_commit(&self, from: &Path, commit: &CommitId, draft: Held<'_>) -> Result<bool> {
        if repository::objects(from)?.find_commit(commit.oid()).is_err() {
            return Ok(false);
        }
        let borrowed = draft.path.join("objects/info/alternates");
        fs_err::write(&borrowed, from.join("objects").as_os_str().as_encoded_bytes())?;
        fs_err::write(draft.path.join("shallow"), format!("{commit}\n"))?;
        files::write_whole(&draft.path.join(KEPT_REF), format!("{commit}\n"))?;
        self.git(draft.path, Some(draft.lock), &["repack", "-a", "-q", "-n", "--window=0"])
            .map_err(|error| error.context(format_args!("cannot copy {commit} from {}", from.display())))?;
        fs_err::remove_file(borrowed)?;
        Ok(true)
    }

    /// Brings the copy of all of `upstream` up to date, until `look` finds something in it.
    pub(super) fn with_history<T>(
        &self,
        upstream: &Upstream,
        mut look: impl FnMut(&Path) -> Result<Option<T>>,
    ) -> Result<Option<T>> {
        let lock = self.lock(&upstream.key(), &upstream.to_string())?;
        let path = self.path("history", &upstream.key());
        repository::create(&path)?;
        // Pull requests can outweigh all the rest, so they come last.
        for refs in [&["+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"][..], &["+refs/*:refs/*"]] {
            self.git_fetch(upstream, Held { path: &path, lock: &lock }, &["--prune", "--update-shallow"], refs)?;
            if let Some(found) = look(&path)? {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }
}

fn start_over(draft: &Path) -> Result<()> {
    files::remove(draft)?;
    repository::create(draft)
}

pub fn gone(name: &Name, upstream: &Upstream, reference: &Reference, commit: &CommitId, locked: bool) -> Error {
    let error = match (locked, reference.is_id_of(commit)) {
        (true, _) => unavailable(format!("the locked commit {commit} is gone from {upstream}"))
            .help(format!("`stack update {name}` locks what the {} is now", reference.described())),
        (false, true) => unavailable(format!("{upstream} has no commit {commit}"))
            .help("check the id, and that the commit was pushed"),
        (false, false) => {
            unavailable(format!("the {} was commit {commit}, which is gone from {upstream}", reference.described()))
                .help(format!("`stack update {name}` asks for it again"))
        }
    };
    upstream.explaining_the_mirror(error)
}
