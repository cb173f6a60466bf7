//! The search for the first bad commit. The `git` program does it, in a scratch repository that borrows the history.

use std::collections::BTreeSet;

use git2::Repository;
use serde::Serialize;

use super::{Commit, Freshness, Sources, about, git::Held, repository, unavailable};
use crate::{
    base::error::{Error, Result},
    spec::{CommitId, Name, Reference},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Good,
    Bad,
    Skip,
}

/// One end of a search: a ref, and the way back from it, such as `~3`.
pub struct End {
    pub reference: Reference,
    pub ancestry: String,
}

pub struct Bisection<'a> {
    sources: &'a Sources,
    draft: Held<'a>,
    repository: Repository,
    /// The earliest that is known to be bad.
    pub bad: CommitId,
    /// In the order in which they were found.
    pub good: Vec<CommitId>,
    skipped: BTreeSet<CommitId>,
    /// The arguments of `git bisect` that git is still to get. It fails if it is told of the step that ends the search.
    untold: Vec<Vec<String>>,
}

impl End {
    pub fn typed(text: &str) -> Self {
        let (name, ancestry) = text.trim().split_at(text.trim().find(['~', '^']).unwrap_or(text.trim().len()));
        Self { reference: Reference::Any(name.to_owned()), ancestry: ancestry.to_owned() }
    }
}

impl From<Reference> for End {
    fn from(reference: Reference) -> Self {
        Self { reference, ancestry: String::new() }
    }
}

impl Sources {
    /// Gives `search` a bisection of the commits between the good end and the bad one.
    pub fn bisect<T>(
        &self,
        name: &Name,
        url: &str,
        ends: [End; 2],
        search: impl FnOnce(&mut Bisection<'_>) -> Result<T>,
    ) -> Result<T> {
        let upstream = self.upstream(name, url);
        let named = |end: &End| self.commit_of(&upstream, &end.reference, Freshness::Usual).map_err(about(name));
        let (good, bad) = (named(&ends[0])?, named(&ends[1])?);
        let history = self.history_with(&upstream, &[&good, &bad]).map_err(about(name))?;
        self.with_draft(&format!("{good}-{bad}-bisect"), &upstream, |draft| {
            let objects = history.join("objects");
            fs_err::write(draft.path.join("objects/info/alternates"), objects.as_os_str().as_encoded_bytes())?;
            if let Ok(cut) = std::fs::read(history.join("shallow")) {
                fs_err::write(draft.path.join("shallow"), cut)?;
            }
            let repository = Repository::open_bare(draft.path).map_err(repository::unreadable(draft.path))?;
            let walked = |commit: &CommitId, End { reference, ancestry }: &End| {
                let found = repository.revparse_single(&format!("{commit}{ancestry}"));
                let found = found.and_then(|object| object.peel_to_commit()).map(|commit| CommitId::from(commit.id()));
                found.map_err(|_| unavailable(format!("{upstream} has no commit `{reference}{ancestry}`")))
            };
            let (good, bad) = (walked(&good, &ends[0])?, walked(&bad, &ends[1])?);
            check_order(&repository, &good, &bad)?;
            // git wants a HEAD to come back to.
            fs_err::write(draft.path.join("HEAD"), format!("{bad}\n"))?;
            let untold = vec![["start", "--no-checkout", bad.as_str(), good.as_str()].map(str::to_owned).into()];
            let (good, skipped) = (vec![good], BTreeSet::new());
            search(&mut Bisection { sources: self, draft, repository, bad, good, skipped, untold })
        })
    }
}

fn check_order(repository: &Repository, good: &CommitId, bad: &CommitId) -> Result<()> {
    let (shown_good, shown_bad) = (good.short(), bad.short());
    match repository.merge_base(good.oid(), bad.oid()) {
        _ if good == bad => Err(Error::usage(format!("the good end and the bad end are one commit, {shown_bad}"))
            .help("name an earlier one with `--good REF`")),
        Ok(base) if base == bad.oid() => {
            Err(Error::usage(format!("the bad end {shown_bad} comes before the good end {shown_good}"))
                .help("swap `--good` and `--bad`; to find a fix, also make the command fail where it now passes"))
        }
        Ok(_) => Ok(()),
        Err(_) => Err(unavailable(format!("{shown_good} and {shown_bad} share no history")).help(
            "a shallow clone or a directory that `stack mirror` made cannot be bisected; use the whole repository",
        )),
    }
}

impl Bisection<'_> {
    pub fn commit(&self, id: &CommitId) -> Result<Commit> {
        Ok(Commit::from(&self.repository.find_commit(id.oid()).map_err(repository::unreadable(self.draft.path))?))
    }

    /// Where the two ends part, unless the good one is an ancestor of the bad. A fault that is already there is not
    /// among the suspects.
    pub fn merge_bases(&self) -> Result<Vec<CommitId>> {
        let bases = self.repository.merge_bases(self.good[0].oid(), self.bad.oid());
        let bases = bases.map_err(repository::unreadable(self.draft.path))?;
        Ok(bases.iter().map(|base| CommitId::from(*base)).filter(|base| *base != self.good[0]).collect())
    }

    /// The commits that may be the first bad one, the bad one among them. Those that halve the rest best come first,
    /// each with the number of suspects that its test is sure to rule out.
    pub fn suspects(&self) -> Result<Vec<(CommitId, usize)>> {
        let mut arguments = vec!["rev-list", "--bisect-all", self.bad.as_str(), "--not"];
        arguments.extend(self.good.iter().map(CommitId::as_str));
        let suspect = |line: &str| {
            let distance = line.rsplit_once("dist=").and_then(|(_, rest)| rest.trim_end_matches(')').parse().ok());
            Ok((line.split(' ').next().unwrap_or_default().parse()?, distance.unwrap_or(0)))
        };
        self.git(&arguments)?.lines().map(suspect).collect()
    }

    pub fn is_untested(&self, commit: &CommitId) -> bool {
        *commit != self.bad && !self.skipped.contains(commit)
    }

    /// The commit that git would test next. Some suspect must be untested.
    pub fn suggestion(&mut self) -> Result<CommitId> {
        for words in std::mem::take(&mut self.untold) {
            self.git(&["bisect"].into_iter().chain(words.iter().map(String::as_str)).collect::<Vec<_>>())?;
        }
        let commit: CommitId = self.git(&["rev-parse", "BISECT_HEAD"])?.trim().parse()?;
        if !self.is_untested(&commit) || self.good.contains(&commit) {
            return Err(Error::other(format!("`git bisect` asks for {} a second time", commit.short())));
        }
        Ok(commit)
    }

    pub fn mark(&mut self, commit: &CommitId, verdict: Verdict) {
        match verdict {
            Verdict::Good => self.good.push(commit.clone()),
            Verdict::Bad => self.bad = commit.clone(),
            Verdict::Skip => drop(self.skipped.insert(commit.clone())),
        }
        self.untold.push(vec![format!("{verdict:?}").to_lowercase(), commit.to_string()]);
    }

    /// The commit to stay at: of those that passed, the latest one before the bad commit.
    pub fn last_good(&self) -> CommitId {
        let distance = |good: &&CommitId| {
            let (behind, aside) = self.repository.graph_ahead_behind(self.bad.oid(), good.oid()).unwrap_or_default();
            (aside > 0, behind)
        };
        self.good.iter().min_by_key(distance).expect("the good end is there").clone()
    }

    fn git(&self, arguments: &[&str]) -> Result<String> {
        self.sources.git(self.draft.path, Some(self.draft.lock), arguments)
    }
}
