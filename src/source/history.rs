//! What a repository says about its commits. Builds need none of this, so it is fetched only to be shown or bisected.

use std::path::{Path, PathBuf};

use git2::Repository;
use serde::Serialize;

use super::{Pin, Sources, about, repository, unavailable, upstream::Upstream};
use crate::{
    base::error::Result,
    spec::{CommitId, Name},
};

/// How far back a server is asked for commits, before it is asked for all of them.
const RECENT_COMMITS: usize = 250;

#[derive(Clone, Debug, Serialize)]
pub struct Commit {
    #[serde(rename = "commit")]
    pub id: CommitId,
    pub subject: String,
    pub author: String,
}

/// What lies between two commits.
pub struct Log {
    /// Those that only the new one has, the newest first.
    pub added: Vec<Commit>,
    /// The number that only the old one has.
    pub dropped: usize,
}

impl From<&git2::Commit<'_>> for Commit {
    fn from(commit: &git2::Commit<'_>) -> Self {
        let (text, author) = (String::from_utf8_lossy, commit.author());
        Self {
            id: commit.id().into(),
            subject: text(commit.summary_bytes().unwrap_or_default()).into_owned(),
            author: format!(
                "{} <{}>",
                String::from_utf8_lossy(author.name_bytes()),
                String::from_utf8_lossy(author.email_bytes())
            ),
        }
    }
}

impl Sources {
    /// A pinned commit, if it can be read without the network.
    pub fn commit_at_hand(&self, name: &Name, pin: &Pin) -> Option<Commit> {
        let Pin::Commit { url, commit, .. } = pin else { return None };
        let read = |repository: Repository| Some(Commit::from(&repository.find_commit(commit.oid()).ok()?));
        let kept = repository::objects(&self.commit_path(commit)).ok();
        kept.and_then(read).or_else(|| read(self.upstream(name, url).open().ok()??))
    }

    /// The number of commits that `new` adds to `old`. None if it does not descend from it, or that is costly to learn.
    pub fn commits_between(&self, name: &Name, url: &str, old: &CommitId, new: &CommitId) -> Option<usize> {
        let log = self.recent_log(&self.upstream(name, url), old, new).ok()??;
        (log.dropped == 0).then_some(log.added.len())
    }

    pub fn log(&self, name: &Name, url: &str, old: &CommitId, new: &CommitId) -> Result<Log> {
        let upstream = self.upstream(name, url);
        if let Ok(Some(log)) = self.recent_log(&upstream, old, new) {
            return Ok(log);
        }
        let history = self.history_with(&upstream, &[old, new]).map_err(about(name))?;
        Repository::open_bare(&history)
            .and_then(|all| between(&all, old, new))
            .map_err(repository::unreadable(&history))
    }

    fn recent_log(&self, upstream: &Upstream, old: &CommitId, new: &CommitId) -> Result<Option<Log>> {
        if let Some(local) = upstream.open()? {
            return Ok(between(&local, old, new).ok());
        }
        self.check_reach(upstream, "the history")?;
        self.with_draft(&format!("{new}-history"), upstream, |draft| {
            self.git_fetch(upstream, draft, &[&format!("--depth={RECENT_COMMITS}")], &[new.as_str()])?;
            Ok(Repository::open_bare(draft.path).and_then(|recent| between(&recent, old, new)).ok())
        })
    }

    /// A git directory on this machine that has `commits` and all that the repository has before them.
    pub(super) fn history_with(&self, upstream: &Upstream, commits: &[&CommitId]) -> Result<PathBuf> {
        let lacking = |path: &Path| {
            let objects = repository::objects(path).ok();
            commits.iter().find(|commit| objects.as_ref().is_none_or(|all| all.find_commit(commit.oid()).is_err()))
        };
        let path = match upstream.open()? {
            Some(local) => local.commondir().to_owned(),
            None => {
                let path = self.path("history", &upstream.key());
                if lacking(&path).is_some() {
                    self.check_reach(upstream, "the history")?;
                    self.progress.status("Fetching", format!("the history of {upstream}"));
                    self.with_history(upstream, |path| Ok(lacking(path).is_none().then_some(())))?;
                }
                path
            }
        };
        match lacking(&path) {
            Some(commit) => Err(unavailable(format!("{upstream} has no commit {commit}"))
                .help("check the id; a force-push may have taken the commit away")),
            None => Ok(path),
        }
    }
}

fn between(repository: &Repository, old: &CommitId, new: &CommitId) -> Result<Log, git2::Error> {
    let only_in = |one: &CommitId, other: &CommitId| {
        let mut walk = repository.revwalk()?;
        walk.set_sorting(git2::Sort::TOPOLOGICAL | git2::Sort::TIME)?;
        walk.push(one.oid())?;
        walk.hide(other.oid())?;
        walk.collect::<Result<Vec<_>, _>>()
    };
    let added = only_in(new, old)?.into_iter().map(|id| Ok(Commit::from(&repository.find_commit(id)?)));
    Ok(Log { added: added.collect::<Result<_, git2::Error>>()?, dropped: only_in(old, new)?.len() })
}
