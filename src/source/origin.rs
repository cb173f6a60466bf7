//! Where a source comes from, as asked for and as settled.

use std::{fmt, path::PathBuf, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::base::{digest::Digest, error::Error};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Reference {
    Branch(String),
    Tag(String),
    /// A commit's id, or the start of it.
    Commit(String),
    Pull(u64),
    /// A branch, a tag, a commit or `pull/N`, tried in that order.
    Any(String),
    /// The default branch.
    Head,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    Git { url: String, reference: Reference },
    Archive { url: String, sha256: Digest },
    Tree(PathBuf),
}

/// A source whose every byte is settled.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Pin {
    Commit {
        url: String,
        reference: Reference,
        commit: CommitId,
        /// Whether the commit came from a lock.
        locked: bool,
    },
    Archive {
        url: String,
        sha256: Digest,
    },
    Tree {
        path: PathBuf,
        digest: Digest,
    },
}

/// When a ref that was seen before is asked for again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Freshness {
    /// Branches and pull requests are, tags are not.
    Usual,
    /// All are.
    Refresh,
    /// None is.
    Remembered,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct CommitId(String);

impl Reference {
    /// The full names that it may have in a repository, the likeliest first.
    pub(super) fn full_names(&self) -> Vec<String> {
        match self {
            Self::Branch(branch) => vec![format!("refs/heads/{branch}")],
            Self::Tag(tag) => vec![format!("refs/tags/{tag}")],
            Self::Commit(_) => Vec::new(),
            Self::Pull(number) => {
                vec![format!("refs/pull/{number}/head"), format!("refs/merge-requests/{number}/head")]
            }
            Self::Head => vec!["HEAD".to_owned()],
            Self::Any(text) if text == "HEAD" || text.starts_with("refs/") => vec![text.clone()],
            Self::Any(text) => {
                let pull = text.strip_prefix("pull/").and_then(|rest| rest.trim_end_matches("/head").parse().ok());
                let kinds = [Self::Branch(text.clone()), Self::Tag(text.clone())];
                kinds.into_iter().chain(pull.map(Self::Pull)).flat_map(|kind| kind.full_names()).collect()
            }
        }
    }

    /// Its digits, if it may be a commit's id or the start of one.
    pub(super) fn digits(&self) -> Option<String> {
        let (Self::Commit(text) | Self::Any(text)) = self else {
            return None;
        };
        let is_hex = (4..=40).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_hexdigit());
        is_hex.then(|| text.to_ascii_lowercase())
    }

    pub(super) fn is_id_of(&self, commit: &CommitId) -> bool {
        self.digits().is_some_and(|digits| commit.as_str().starts_with(&digits))
    }

    /// With its kind, for a sentence.
    pub(super) fn described(&self) -> String {
        match self {
            Self::Branch(branch) => format!("branch `{branch}`"),
            Self::Tag(tag) => format!("tag `{tag}`"),
            Self::Commit(commit) => format!("commit `{commit}`"),
            Self::Pull(number) => format!("pull request {number}"),
            Self::Any(text) => format!("ref `{text}`"),
            Self::Head => "default branch".to_owned(),
        }
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Branch(text) | Self::Tag(text) | Self::Commit(text) | Self::Any(text) => f.write_str(text),
            Self::Pull(number) => write!(f, "pull/{number}"),
            Self::Head => f.write_str("HEAD"),
        }
    }
}

impl CommitId {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// As people are shown it.
    pub fn short(&self) -> &str {
        &self.0[..10]
    }

    pub(super) fn oid(&self) -> git2::Oid {
        self.0.parse().expect("40 hexadecimal digits are an object's id")
    }
}

impl From<git2::Oid> for CommitId {
    fn from(oid: git2::Oid) -> Self {
        Self(oid.to_string())
    }
}

impl FromStr for CommitId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        if text.len() != 40 || !text.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Err(Error::usage(format!("`{text}` is not a commit's id, which has 40 hexadecimal digits")));
        }
        Ok(Self(text.to_ascii_lowercase()))
    }
}

impl TryFrom<String> for CommitId {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        text.parse()
    }
}

impl fmt::Display for CommitId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}
