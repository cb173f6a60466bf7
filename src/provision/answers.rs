//! Remembers what the channel answered, as the commit of a tag is remembered.
//!
//! So a download that is in no lock stays the same from day to day, and a command with nothing to do needs no network.

use std::path::PathBuf;

use serde::{Serialize, de::DeserializeOwned};

use crate::base::{digest::Digest, files};

/// It is part of each question, so an answer in another format is not found and is asked for again.
const FORMAT: u32 = 1;

pub(super) struct AnswerCache {
    directory: PathBuf,
}

impl AnswerCache {
    pub fn new(directory: PathBuf) -> Self {
        Self { directory }
    }

    pub fn exists(&self) -> bool {
        self.directory.exists()
    }

    fn path(&self, question: &impl Serialize) -> PathBuf {
        let text = serde_json::to_vec(&(FORMAT, question)).expect("a question has a JSON form");
        self.directory.join(format!("{}.json", Digest::of(text)))
    }

    pub fn get<T: DeserializeOwned>(&self, question: &impl Serialize) -> Option<T> {
        files::read_json(&self.path(question)).ok()
    }

    /// A cache that cannot be written only makes the next command ask again.
    pub fn put(&self, question: &impl Serialize, answer: &impl Serialize) {
        let _ = files::write_json(&self.path(question), answer);
    }

    pub fn forget_containing(&self, text: &str) {
        for entry in std::fs::read_dir(&self.directory).into_iter().flatten().flatten() {
            if std::fs::read_to_string(entry.path()).is_ok_and(|answer| answer.contains(text)) {
                let _ = std::fs::remove_file(entry.path());
            }
        }
    }
}
