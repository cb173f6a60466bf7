//! A recipe's `[source]`: its releases and branches, and where each comes from.

use std::sync::Arc;

use super::{
    Template, TemplateContext,
    file::{RecipeSourceTable, ReleaseTable},
};
use crate::{
    base::{
        digest::Digest,
        error::{Error, Result},
        text::Text,
        toml::{Spanned, SpannedString, StringOr},
    },
    spec::{CommitId, Version},
};

#[derive(Debug)]
pub struct Source {
    /// This is `None` only if every release is an archive.
    pub git: Option<String>,
    tag: Template,
    /// Sorted with the newest first.
    pub releases: Vec<Release>,
    /// In the recipe's order. Each version's text is the branch's name.
    pub branches: Vec<Version>,
}

#[derive(Debug)]
pub struct Release {
    pub version: Version,
    pub origin: ReleaseOrigin,
}

#[derive(Clone, Debug)]
pub enum ReleaseOrigin {
    Tag(String),
    Commit(String),
    Archive { url: String, sha256: Digest },
}

impl Source {
    pub(super) fn new(table: Spanned<RecipeSourceTable>, text: &Arc<Text>) -> Result<Self> {
        let span = table.span(text);
        let table = table.value;
        let tag = match &table.tag {
            Some(tag) => Template::written(tag, text)?,
            None => Template::new("{{ version }}", span.clone())?,
        };
        let branch = |name: &SpannedString| name.value.parse().map_err(|error: Error| error.at(&name.span(text)));
        let branches = table.branches.iter().map(branch).collect::<Result<_>>()?;
        let mut source = Self {
            git: table.git.map(|url| url.trim().to_owned()),
            tag,
            releases: Vec::new(),
            branches,
        };
        for entry in table.versions {
            let span = entry.span(text);
            let release = source.release(entry.value, text).map_err(|error| error.at(&span))?;
            if source.releases.iter().any(|other| other.version == release.version)
                || source.branches.contains(&release.version)
            {
                return Err(Error::usage(format!("version {} is listed twice", release.version)).at(&span));
            }
            source.releases.push(release);
        }
        source.releases.sort_by(|a, b| b.version.cmp(&a.version));
        if source.releases.is_empty() && source.branches.is_empty() {
            return Err(Error::usage("`[source]` lists nothing to build")
                .at(&span)
                .help("add `versions = [\"1.0\"]` or `branches = [\"main\"]`"));
        }
        let archives = source
            .releases
            .iter()
            .all(|release| matches!(release.origin, ReleaseOrigin::Archive { .. }));
        if source.git.is_none() && !(archives && source.branches.is_empty()) {
            return Err(Error::usage("the key `git` is missing")
                .at(&span)
                .help("give the repository's URL"));
        }
        Ok(source)
    }

    fn release(&self, entry: StringOr<ReleaseTable>, text: &Arc<Text>) -> Result<Release> {
        let table = match entry {
            StringOr::String(version) => ReleaseTable {
                version,
                ..ReleaseTable::default()
            },
            StringOr::Table(table) => table,
        };
        let version: Version = table.version.parse()?;
        let render = |word: &SpannedString| {
            Template::written(word, text)?.render(&TemplateContext::default().with("version", &version))
        };
        let origin = match (table.tag, table.commit, table.url, table.sha256) {
            (None, None, None, None) => ReleaseOrigin::Tag(self.tag_of(&version)?),
            (Some(tag), None, None, None) => ReleaseOrigin::Tag(render(&tag)?),
            // A tag beside a commit only tells the reader where the commit came from.
            (_, Some(commit), None, None) => {
                ReleaseOrigin::Commit(CommitId::start(&commit.value).map_err(|error| error.at(&commit.span(text)))?)
            }
            (None, None, Some(url), Some(sha256)) => {
                let at = sha256.span(text);
                let sha256 = Digest::try_from(sha256.value).map_err(|cause| Error::usage(cause.to_string()).at(&at))?;
                ReleaseOrigin::Archive {
                    url: render(&url)?,
                    sha256,
                }
            }
            _ => {
                return Err(Error::usage(
                    "a version takes a `tag`, a `commit`, or both `url` and `sha256`",
                ));
            }
        };
        Ok(Release { version, origin })
    }

    /// The releases, newest first, and then the branches.
    pub fn listed_versions(&self) -> impl Iterator<Item = &Version> {
        self.releases
            .iter()
            .map(|release| &release.version)
            .chain(&self.branches)
    }

    /// Returns the tag of a version for which the recipe gives no tag of its own.
    pub fn tag_of(&self, version: &Version) -> Result<String> {
        if let Some((before, after)) = self.tag_affixes() {
            return Ok(format!("{before}{version}{after}"));
        }
        self.tag.render(&TemplateContext::default().with("version", version))
    }

    /// Returns the text before and after the version in a tag. It is `None` if the template for tags is too complex to
    /// read a version back from a tag.
    pub fn tag_affixes(&self) -> Option<(&str, &str)> {
        let (before, rest) = self.tag.as_str().split_once("{{")?;
        let (inside, after) = rest.split_once("}}")?;
        let plain = self.git.is_some() && inside.trim() == "version" && !before.contains('{') && !after.contains('{');
        plain.then_some((before, after))
    }

    /// The version that `tag` stands for.
    pub fn version_of(&self, tag: &str) -> Option<Version> {
        let (before, after) = self.tag_affixes()?;
        tag.strip_prefix(before)?.strip_suffix(after)?.parse().ok()
    }

    /// The version that a fork, a working tree or a git ref counts as, unless the user gives one.
    pub fn unreleased_version(&self) -> &Version {
        self.branches.first().unwrap_or_else(|| &self.releases[0].version)
    }
}
