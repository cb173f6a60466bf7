//! `stack.lock`: each lane's versions, providers and commits. It holds nothing of the machine.

mod file;
#[cfg(test)]
mod tests;

use std::{collections::BTreeMap, path::Path, sync::Arc};

use super::manifest::conflict_marker;
use crate::{
    base::{
        digest::Digest,
        error::{Error, Result},
        limits,
        text::Text,
    },
    spec::{Name, Version},
};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Lockfile {
    pub lanes: BTreeMap<Name, LockedLane>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LockedLane {
    pub providers: BTreeMap<Name, Name>,
    /// None is an external, of which the lock holds only the name.
    pub packages: BTreeMap<Name, Option<Locked>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Locked {
    pub version: Version,
    /// The version is only what a fork, a ref or a working tree counts as, so it ends with that source.
    pub counted: bool,
    pub source: LockedSource,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LockedSource {
    /// `url` is as it is written, less its credentials.
    Commit {
        url: String,
        reference: String,
        commit: String,
    },
    Archive(Digest),
    Tree,
}

/// What may be done about a lock that cannot be read as it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum LockRecovery {
    None,
    /// Keep all that the two sides of a merge conflict do not disagree on.
    Conflicts,
    /// As `Conflicts`, and otherwise start from nothing.
    Anything,
}

impl Lockfile {
    /// The file's text, if there is one.
    pub fn text(path: &Path) -> Result<Option<Arc<Text>>> {
        path.exists().then(|| Text::read(path, limits::LOCK_BYTES)).transpose()
    }

    pub fn parse(text: &Arc<Text>, recovery: LockRecovery) -> Result<Self> {
        file::refuse_newer(text)?;
        let read = match conflict_marker(text) {
            None => file::parse(text),
            Some(marker) if recovery == LockRecovery::None => {
                return Err(Error::usage("stack.lock has merge-conflict markers")
                    .at(&text.span(marker))
                    .help("`stack lock` mends it, and locks anew only what the two sides disagree on"));
            }
            Some(_) => {
                let [ours, theirs] = sides(text).map(|side| file::parse(&side));
                ours.and_then(|ours| Ok(ours.merged(theirs?)))
            }
        };
        match read {
            Err(_) if recovery == LockRecovery::Anything => Ok(Self::default()),
            _ => read.map_err(|error| {
                error.help("take stack.lock back from version control, or have `stack update` write it anew")
            }),
        }
    }

    fn merged(mut self, other: Self) -> Self {
        for (name, theirs) in other.lanes {
            let ours = self.lanes.entry(name).or_default();
            merge(&mut ours.providers, theirs.providers);
            merge(&mut ours.packages, theirs.packages);
        }
        self
    }

    /// The commit that a ref of a package's repository is held at, in whichever lane.
    pub fn commit(&self, package: &Name, url: &str, reference: &str) -> Option<&str> {
        // `@git.main` and `@main` are one branch.
        fn short(reference: &str) -> &str {
            reference.strip_prefix("refs/heads/").unwrap_or(reference)
        }
        self.lanes.values().find_map(|lane| match &lane.packages.get(package)?.as_ref()?.source {
            LockedSource::Commit { url: at, reference: held, commit }
                if at == url && short(held) == short(reference) =>
            {
                Some(commit.as_str())
            }
            _ => None,
        })
    }
}

fn merge<T: PartialEq>(ours: &mut BTreeMap<Name, T>, theirs: BTreeMap<Name, T>) {
    for (name, value) in theirs {
        if ours.remove(&name).is_none_or(|own| own == value) {
            ours.insert(name, value);
        }
    }
}

/// The file as each side of its conflicts had it.
fn sides(text: &Text) -> [Arc<Text>; 2] {
    let (mut sides, mut taken_by) = ([String::new(), String::new()], [true, true]);
    for line in text.content.split_inclusive('\n') {
        match line.get(..7) {
            Some("<<<<<<<") => taken_by = [true, false],
            Some("|||||||") => taken_by = [false, false],
            Some("=======") => taken_by = [false, true],
            Some(">>>>>>>") => taken_by = [true, true],
            _ => sides.iter_mut().zip(taken_by).filter(|(_, takes)| *takes).for_each(|(side, _)| side.push_str(line)),
        }
    }
    sides.map(|side| Text::new("one side of the conflict in stack.lock", &side))
}
