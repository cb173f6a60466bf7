//! What each repository's refs were last seen to be. One small file for each, so that writers never meet.

use std::path::PathBuf;

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{Sources, upstream::Upstream};
use crate::{
    base::{digest::Digest, files},
    spec::CommitId,
};

const FORMAT: u32 = 1;

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Seen {
    /// The ref's full name; none for a short commit id.
    pub name: Option<String>,
    pub commit: CommitId,
}

#[derive(Serialize, Deserialize)]
struct Note<T> {
    format: u32,
    seen: T,
}

impl Seen {
    pub fn is_expected_to_move(&self) -> bool {
        self.name.as_ref().is_some_and(|name| !name.starts_with("refs/tags/"))
    }
}

impl Sources {
    pub(super) fn recall<T: DeserializeOwned>(&self, upstream: &Upstream, input: &str) -> Option<T> {
        files::read_json::<Note<T>>(&self.note_path(upstream, input)).ok().map(|note| note.seen)
    }

    pub(super) fn remember<T: Serialize>(&self, upstream: &Upstream, input: &str, seen: &T) {
        // In a read-only cache the question is simply asked again next time.
        let _ = files::write_json(&self.note_path(upstream, input), &Note { format: FORMAT, seen });
    }

    /// The format is in the name, so that releases which share a cache leave each other's notes alone.
    fn note_path(&self, upstream: &Upstream, input: &str) -> PathBuf {
        self.path("refs", &upstream.key()).join(format!("{}.v{FORMAT}", &Digest::of(input).as_str()[..32]))
    }
}
