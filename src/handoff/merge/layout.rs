//! Which package gives each path of the merged tree.

use std::collections::BTreeMap;

use super::{OWN_FILES, Rewriter};
use crate::{
    base::error::{Error, Result},
    spec::Name,
    store::{Content, Entry, FileRecord, Key, Manifest, Store},
};

/// The clashes that a message lists.
const SHOWN_CLASHES: usize = 20;

pub struct Part {
    pub entry: Entry,
    manifest: Manifest,
}

pub struct Item<'a> {
    pub part: &'a Part,
    pub file: &'a FileRecord,
}

impl Part {
    pub fn read(store: &Store, key: &Key) -> Result<Self> {
        Ok(Self { entry: store.entry(key)?, manifest: store.manifest(key)? })
    }
}

impl Item<'_> {
    fn is_same_as(&self, other: &Self, rewriter: &Rewriter) -> bool {
        match (&self.file.content, &other.file.content) {
            (Content::Link { target: own }, Content::Link { target: others }) => {
                let path = &self.file.path;
                rewriter.link(&self.part.entry.key, path, own).0 == rewriter.link(&other.part.entry.key, path, others).0
            }
            (own, others) => own == others,
        }
    }
}

/// The tree by path, and a warning about the clashes that `preferred` settled. Any other clash is an error.
pub fn merge<'a>(
    parts: &'a [Part],
    rewriter: &Rewriter,
    preferred: &[Name],
) -> Result<(BTreeMap<&'a str, Item<'a>>, Option<Error>)> {
    let rank = |part: &Part| preferred.iter().position(|name| *name == part.entry.key.name).unwrap_or(usize::MAX);
    let mut parts: Vec<&Part> = parts.iter().collect();
    parts.sort_by_key(|part| (rank(part), &part.entry.key));
    let mut items: BTreeMap<&str, Item<'_>> = BTreeMap::new();
    let (mut settled, mut open) = (Vec::new(), Vec::new());
    for part in parts {
        for file in &part.manifest.files {
            let (item, path) = (Item { part, file }, file.path.as_str());
            // What is in a directory that lost goes with it, and is never written through the link that won.
            let is_directory =
                |path| items.get(path).is_some_and(|item: &Item<'_>| item.file.content == Content::Directory);
            if path.rsplit_once('/').is_some_and(|(parent, _)| !is_directory(parent)) {
                continue;
            }
            if path == OWN_FILES {
                return Err(Error::other(format!(
                    "{} has `{path}`, which an export needs for itself",
                    part.entry.key.label()
                )));
            }
            match items.get(path) {
                None => drop(items.insert(path, item)),
                Some(first) if first.is_same_as(&item, rewriter) => {}
                Some(first) => {
                    let (winner, loser) = (first.part.entry.key.label(), part.entry.key.label());
                    match rank(first.part) {
                        usize::MAX => open.push(format!("{path}: {winner} and {loser}")),
                        _ => settled.push(format!("{path}: that of {loser} gives way to that of {winner}")),
                    }
                }
            }
        }
    }
    if !open.is_empty() {
        return Err(listing("packages have different files at the same path", &open)
            .help("`--prefer NAME` takes those of one package"));
    }
    Ok((items, (!settled.is_empty()).then(|| listing("some files are left out", &settled))))
}

fn listing(message: &str, lines: &[String]) -> Error {
    let error = lines.iter().take(SHOWN_CLASHES).fold(Error::other(message), Error::note);
    if lines.len() > SHOWN_CLASHES { error.note(format!("and {} more", lines.len() - SHOWN_CLASHES)) } else { error }
}
