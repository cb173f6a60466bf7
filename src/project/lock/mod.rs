//! `stack.lock`: each lane's versions, providers and commits. Nothing in it depends on the machine.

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
    /// `None` means an external. The lock records only its name.
    pub packages: BTreeMap<Name, Option<LockedPackage>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LockedPackage {
    pub version: Version,
    /// The version was assumed for a fork, a ref or a working tree. It is not kept when the project stops using that source.
    pub counted: bool,
    pub source: LockedSource,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LockedSource {
    /// `url` is as the user wrote it, but without credentials.
    Commit {
        url: String,
        reference: String,
        commit: String,
    },
    Archive(Digest),
    Tree,
}

/// How far a command may go to repair a lock that it cannot parse.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum LockRecovery {
    /// Fail.
    None,
    /// Resolve a merge conflict by dropping the entries on which its two sides disagree.
    Conflicts,
    /// Like `Conflicts`. If the lock is damaged in another way, start with an empty one.
    Anything,
}

impl Lockfile {
    /// Reads the file, if it exists.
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
                    .help("`stack lock` repairs it, and locks again only what the two sides disagree on"));
            }
            Some(_) => {
                let [ours, theirs] = sides(text).map(|side| file::parse(&side));
                ours.and_then(|ours| Ok(ours.merged(theirs?)))
            }
        };
        match read {
            Err(_) if recovery == LockRecovery::Anything => Ok(Self::default()),
            _ => read.map_err(|error| {
                error.help("take stack.lock back from version control, or have `stack update` write it again")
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

    /// The locked commit of a ref in a package's repository. All lanes use the same commit for one ref.
    pub fn commit(&self, package: &Name, url: &str, reference: &str) -> Option<&str> {
        // `@git.main` and `@main` are one branch.
        fn short(reference: &str) -> &str {
            reference.strip_prefix("refs/heads/").unwrap_or(reference)
        }
        self.lanes
            .values()
            .find_map(|lane| match &lane.packages.get(package)?.as_ref()?.source {
                LockedSource::Commit {
                    url: locked_url,
                    reference: locked_ref,
                    commit,
                } if locked_url == url && short(locked_ref) == short(reference) => Some(commit.as_str()),
                _ => None,
            })
    }
}

/// Adds `theirs` to `ours`. An entry that the two have with different values is dropped.
fn merge<T: PartialEq>(ours: &mut BTreeMap<Name, T>, theirs: BTreeMap<Name, T>) {
    for (name, value) in theirs {
        if ours.remove(&name).is_none_or(|own| own == value) {
            ours.insert(name, value);
        }
    }
}

/// Splits a file with merge conflicts into our version and their version.
fn sides(text: &Text) -> [Arc<Text>; 2] {
    let (mut sides, mut belongs_to) = ([String::new(), String::new()], [true, true]);
    for line in text.content.split_inclusive('\n') {
        match line.get(..7) {
            Some("<<<<<<<") => belongs_to = [true, false],
            Some("|||||||") => belongs_to = [false, false],
            Some("=======") => belongs_to = [false, true],
            Some(">>>>>>>") => belongs_to = [true, true],
            _ => {
                for (side, belongs) in sides.iter_mut().zip(belongs_to) {
                    if belongs {
                        side.push_str(line);
                    }
                }
            }
        }
    }
    sides.map(|side| Text::new("one side of the conflict in stack.lock", &side))
}
