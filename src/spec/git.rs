//! Git refs and commit ids, as specs, recipes and project files name them.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::base::error::Error;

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

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct CommitId(String);

impl Reference {
    /// Returns the full names that the ref may have in a repository, with the most likely first.
    pub fn full_names(&self) -> Vec<String> {
        match self {
            Self::Branch(branch) => vec![format!("refs/heads/{branch}")],
            Self::Tag(tag) => vec![format!("refs/tags/{tag}")],
            Self::Commit(_) => Vec::new(),
            Self::Pull(number) => {
                vec![
                    format!("refs/pull/{number}/head"),
                    format!("refs/merge-requests/{number}/head"),
                ]
            }
            Self::Head => vec!["HEAD".to_owned()],
            Self::Any(text) if text == "HEAD" || text.starts_with("refs/") => vec![text.clone()],
            Self::Any(text) => {
                let mut names = Self::Branch(text.clone()).full_names();
                names.extend(Self::Tag(text.clone()).full_names());
                if let Some(rest) = text.strip_prefix("pull/")
                    && let Ok(number) = rest.trim_end_matches("/head").parse()
                {
                    names.extend(Self::Pull(number).full_names());
                }
                names
            }
        }
    }

    /// Returns the text in lower case if it could be a commit's id, or the start of one.
    pub fn digits(&self) -> Option<String> {
        let (Self::Commit(text) | Self::Any(text)) = self else {
            return None;
        };
        CommitId::start(text).ok()
    }

    pub fn is_id_of(&self, commit: &CommitId) -> bool {
        self.digits().is_some_and(|digits| commit.as_str().starts_with(&digits))
    }

    /// Describes the ref for a message, as in ``branch `main` ``.
    pub fn described(&self) -> String {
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
    /// Checks that `text` is an id or the start of one, and returns it in lower case.
    pub fn start(text: &str) -> Result<String, Error> {
        if !(4..=40).contains(&text.len()) || !text.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Err(Error::usage("a commit is 4 to 40 hexadecimal digits").help("a name is a `branch` or a `tag`"));
        }
        Ok(text.to_ascii_lowercase())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The abbreviation that messages show.
    pub fn short(&self) -> &str {
        &self.0[..10]
    }

    pub fn oid(&self) -> git2::Oid {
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
            return Err(Error::usage(format!(
                "`{text}` is not a commit's id, which has 40 hexadecimal digits"
            )));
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
