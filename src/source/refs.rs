//! From a ref to its commit.

use std::{collections::BTreeMap, path::Path};

use git2::ErrorCode;

use super::{Freshness, Sources, about, memory::Seen, repository, unavailable, upstream::Upstream};
use crate::{
    base::{
        error::{Error, Result},
        suggest,
    },
    recipe::Recipe,
    resolve::Tags,
    spec::{CommitId, Name, Reference, Version},
};

/// Refs that an error lists.
const NEAR_REFS: usize = 6;
const BRANCHES: &str = "refs/heads/";
const TAGS: &str = "refs/tags/";

/// Commits by full ref name.
type Listing = BTreeMap<String, CommitId>;

/// The names in a repository that a recipe can use.
pub struct Names {
    pub tags: Vec<String>,
    pub default_branch: Option<String>,
}

impl Sources {
    /// Asks the repository of `name` now.
    pub fn branches_and_tags(&self, name: &Name, url: &str) -> Result<Names> {
        let upstream = self.upstream(name, url);
        let ask = || {
            self.check_reach(&upstream, "the list of tags")?;
            let head = match upstream.open()? {
                Some(local) => std::fs::read_to_string(local.path().join("HEAD")).unwrap_or_default(),
                None => self.ls_remote(&upstream, &["--symref"], &["HEAD".to_owned()])?,
            };
            Ok((head, self.list(&upstream, &[])?))
        };
        let (head, listing) = ask().map_err(about(name))?;
        let of_kind = |kind: &'static str| listing.keys().filter_map(move |name| name.strip_prefix(kind));
        // A mirror's HEAD can name a branch that it lacks.
        let named = head.split_whitespace().find_map(|word| word.strip_prefix(BRANCHES));
        let mut likely = named.into_iter().chain(["main", "master"]).chain(of_kind(BRANCHES));
        let default_branch = likely.find(|name| of_kind(BRANCHES).any(|other| other == *name)).map(str::to_owned);
        Ok(Names { tags: of_kind(TAGS).map(str::to_owned).collect(), default_branch })
    }

    /// The commit, if the repository need not be asked for it.
    pub(super) fn known_commit(
        &self,
        upstream: &Upstream,
        reference: &Reference,
        freshness: Freshness,
    ) -> Option<CommitId> {
        let is_good = |seen: &Seen| match freshness {
            Freshness::Usual => self.options.offline || !seen.is_expected_to_move(),
            Freshness::Refresh => self.options.offline && upstream.path.is_none(),
            Freshness::Remembered => true,
        };
        let whole_id = reference.digits().and_then(|digits| digits.parse().ok());
        whole_id.or_else(|| Some(self.last_seen(upstream, reference).filter(is_good)?.commit))
    }

    pub(super) fn commit_of(
        &self,
        upstream: &Upstream,
        reference: &Reference,
        freshness: Freshness,
    ) -> Result<CommitId> {
        if let Some(commit) = self.known_commit(upstream, reference, freshness) {
            return Ok(commit);
        }
        let before = self.last_seen(upstream, reference);
        self.check_reach(upstream, format_args!("the {}", reference.described()))?;
        let seen = self.ask(upstream, reference)?;
        if before.as_ref() != Some(&seen) {
            self.remember(upstream, &reference.described(), &seen);
        }
        Ok(seen.commit)
    }

    /// Whether a ref is one that moves, as a branch or a pull request does.
    pub fn is_branch(&self, name: &Name, url: &str, reference: &Reference) -> bool {
        if !matches!(reference, Reference::Any(_)) {
            return !matches!(reference, Reference::Tag(_) | Reference::Commit(_));
        }
        let upstream = self.upstream(name, url);
        self.commit_of(&upstream, reference, Freshness::Remembered).is_ok()
            && self.last_seen(&upstream, reference).is_some_and(|seen| seen.is_expected_to_move())
    }

    /// A ref of unknown kind may have been seen under its kind, and the other way round.
    pub(super) fn last_seen(&self, upstream: &Upstream, reference: &Reference) -> Option<Seen> {
        let recall = |reference: &Reference| self.recall::<Seen>(upstream, &reference.described());
        recall(reference).or_else(|| {
            let text = reference.to_string();
            let others = [Reference::Branch(text.clone()), Reference::Tag(text.clone()), Reference::Any(text)];
            let names = reference.full_names();
            others.iter().filter_map(recall).find(|seen| seen.name.as_ref().is_some_and(|name| names.contains(name)))
        })
    }

    fn ask(&self, upstream: &Upstream, reference: &Reference) -> Result<Seen> {
        let names = reference.full_names();
        let listing = if names.is_empty() { Listing::new() } else { self.list(upstream, &names)? };
        if let Some((name, commit)) = names.iter().find_map(|name| listing.get_key_value(name)) {
            return Ok(Seen { name: Some(name.clone()), commit: commit.clone() });
        }
        if let Some(digits) = reference.digits() {
            let found = match upstream.open()? {
                Some(local) => complete(local.commondir(), &digits)?,
                None => self.with_history(upstream, |history| complete(history, &digits))?,
            };
            if let Some(commit) = found {
                return Ok(Seen { name: None, commit });
            }
        }
        Err(missing(upstream, reference, &listing))
    }

    /// Every branch and tag, and those of `names` that exist.
    fn list(&self, upstream: &Upstream, names: &[String]) -> Result<Listing> {
        let is_usual = |name: &str| name.starts_with(BRANCHES) || name.starts_with(TAGS);
        if let Some(local) = upstream.open()? {
            let mut all = local.references().map_err(repository::unreadable(local.path()))?;
            let usual: Vec<_> = all.names().flatten().filter(|name| is_usual(name)).map(str::to_owned).collect();
            let commit = |name: &str| Some(local.find_reference(name).ok()?.peel_to_commit().ok()?.id().into());
            return Ok(usual.iter().chain(names).filter_map(|name| Some((name.clone(), commit(name)?))).collect());
        }
        // The options spare the server a list of every pull request; patterns only filter what it has sent.
        let text = if names.iter().all(|name| is_usual(name)) {
            self.ls_remote(upstream, &["--heads", "--tags"], &[])?
        } else {
            self.ls_remote(upstream, &[], &[names, &[format!("{BRANCHES}*"), format!("{TAGS}*")]].concat())?
        };
        let mut listing = Listing::new();
        for (id, name) in text.lines().filter_map(|line| line.split_once('\t')) {
            let commit =
                id.parse().map_err(|_| unavailable(format!("{upstream} does not name its commits by SHA-1")))?;
            // An annotated tag is followed by its commit, under this suffix.
            listing.insert(name.trim_end_matches("^{}").to_owned(), commit);
        }
        Ok(listing)
    }
}

impl Tags for Sources {
    fn tagged_versions(&self, recipe: &Recipe, wanted: &dyn Fn(&Version) -> bool) -> Result<Vec<Version>> {
        const QUESTION: &str = "tags";
        let Some((source, url)) = recipe.source.as_ref().and_then(|source| Some((source, source.git.as_ref()?))) else {
            return Ok(Vec::new());
        };
        let upstream = self.upstream(&recipe.name, url);
        let versions = |tags: &[String]| tags.iter().filter_map(|tag| source.version_of(tag)).collect::<Vec<_>>();
        if let Some(known) = self.recall::<Vec<String>>(&upstream, QUESTION).map(|tags| versions(&tags))
            && (known.iter().any(wanted) || (self.options.offline && upstream.path.is_none()))
        {
            return Ok(known);
        }
        let listing = self.check_reach(&upstream, "the list of tags").and_then(|()| self.list(&upstream, &[]));
        let listing = listing.map_err(about(&recipe.name))?;
        let tags: Vec<_> = listing.keys().filter_map(|name| name.strip_prefix(TAGS)).map(str::to_owned).collect();
        self.remember(&upstream, QUESTION, &tags);
        Ok(versions(&tags))
    }
}

/// The commit whose id starts with `digits`.
fn complete(git_dir: &Path, digits: &str) -> Result<Option<CommitId>> {
    match repository::objects(git_dir)?.find_commit_by_prefix(digits) {
        Ok(commit) => Ok(Some(commit.id().into())),
        Err(cause) if cause.code() == ErrorCode::Ambiguous => {
            Err(unavailable(format!("the ids of several objects start with `{digits}`")).help("give more digits"))
        }
        Err(_) => Ok(None),
    }
}

fn missing(upstream: &Upstream, reference: &Reference, listing: &Listing) -> Error {
    let error = unavailable(format!("{upstream} has no {}", reference.described()));
    if let Reference::Commit(_) = reference {
        return error.help("check the id, and that the commit was pushed");
    }
    let typed = reference.to_string();
    let of_kind = |kind: &'static str| listing.keys().filter_map(move |name| name.strip_prefix(kind));
    let near = |error: Error, (kind, label): (&'static str, &str)| {
        let mut names = suggest::ranked(&typed, of_kind(kind));
        names.truncate(NEAR_REFS);
        if names.is_empty() { error } else { error.note(format!("its nearest {label}: {}", names.join(", "))) }
    };
    let others = of_kind(BRANCHES).chain(of_kind(TAGS)).filter(|name| *name != typed);
    let error = [(BRANCHES, "branches"), (TAGS, "tags")].into_iter().fold(error, near).suggest(&typed, others);
    upstream.explaining_the_mirror(error)
}
