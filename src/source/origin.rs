//! Where a source comes from: an [`Origin`] is what was asked for, and a [`Pin`] is the exact content that it meant.

use std::path::PathBuf;

use serde::{Deserialize, Serialize, Serializer};

use crate::{
    base::{digest::Digest, url::redact},
    spec::{CommitId, Reference},
};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    Git { url: String, reference: Reference },
    Archive { url: String, sha256: Digest },
    Tree(PathBuf),
}

/// A source whose content is fixed.
///
/// Serializing a pin drops the credentials from its URL. Such a pin can always be unpacked, but a fetch from a private
/// server then needs git's own login.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Pin {
    Commit {
        #[serde(serialize_with = "without_credentials")]
        url: String,
        #[serde(with = "SerializedReference")]
        reference: Reference,
        commit: CommitId,
        /// Whether the commit came from a lock.
        locked: bool,
    },
    Archive {
        #[serde(serialize_with = "without_credentials")]
        url: String,
        sha256: Digest,
    },
    Tree {
        path: PathBuf,
        digest: Digest,
    },
}

/// Which cached refs are looked up in their repository again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RefreshPolicy {
    /// Branches and pull requests are looked up again. Tags are not.
    Branches,
    /// Every ref is looked up again.
    All,
    /// No cached ref is looked up again.
    Never,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Reference", rename_all = "lowercase")]
enum SerializedReference {
    Branch(String),
    Tag(String),
    Commit(String),
    Pull(u64),
    Any(String),
    Head,
}

fn without_credentials<S: Serializer>(url: &str, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&redact(url))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_serialized_pin_loses_its_credentials_and_nothing_else() {
        let pins = |url: &str| {
            let commit = "a".repeat(40).parse().unwrap();
            vec![
                Pin::Commit {
                    url: url.to_owned(),
                    reference: Reference::Pull(7),
                    commit,
                    locked: true,
                },
                Pin::Archive {
                    url: url.to_owned(),
                    sha256: Digest::of("archive"),
                },
                Pin::Tree {
                    path: "/home/me/lib".into(),
                    digest: Digest::of("tree"),
                },
            ]
        };
        let json = serde_json::to_string(&pins("https://me:s3cret@host/lib?v=1&token=s3cret")).unwrap();
        assert_eq!(
            serde_json::from_str::<Vec<Pin>>(&json).unwrap(),
            pins("https://host/lib?v=1")
        );
    }
}
