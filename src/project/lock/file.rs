//! Reads and writes `stack.lock`. It has one value on each line, in a fixed order, so that it diffs and merges cleanly.

use std::{collections::BTreeMap, fmt, sync::Arc};

use serde::Deserialize;
use toml_edit::{Key, Value};

use super::{LockedLane, LockedPackage, LockedSource, Lockfile};
use crate::{
    base::{
        digest::Digest,
        error::{Error, Result},
        text::Text,
        toml::{self, Spanned},
    },
    spec::{CommitId, Name, Version},
};

const FORMAT: u32 = 1;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct LockDocument {
    #[expect(dead_code, reason = "it must be there, and `toml::parse` checks it")]
    format: u32,
    #[serde(default)]
    lanes: BTreeMap<Name, LaneTable>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct LaneTable {
    providers: BTreeMap<Name, Name>,
    packages: BTreeMap<Name, Spanned<PackageTable>>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
struct PackageTable {
    version: Option<Version>,
    counts_as: Option<Version>,
    git: Option<String>,
    r#ref: Option<String>,
    commit: Option<Spanned<String>>,
    sha256: Option<Digest>,
    working_tree: bool,
    external: bool,
}

/// This searches the lines and does not parse TOML, so that even a damaged lock from a later release is never overwritten.
pub fn refuse_newer(text: &Arc<Text>) -> Result<()> {
    let format = |line: &str| {
        line.trim()
            .strip_prefix("format")?
            .trim()
            .strip_prefix('=')?
            .trim()
            .parse()
            .ok()
    };
    match text.content.lines().filter_map(format).max() {
        Some(found) if found > FORMAT => Err(Error::newer_format("stack.lock", found, FORMAT)),
        _ => Ok(()),
    }
}

pub fn parse(text: &Arc<Text>) -> Result<Lockfile> {
    let file: LockDocument = toml::parse(text, FORMAT)?;
    let mut lock = Lockfile::default();
    for (name, lane) in file.lanes {
        let packages = lane
            .packages
            .into_iter()
            .map(|(name, table)| Ok((name, package(table, text)?)));
        lock.lanes.insert(
            name,
            LockedLane {
                providers: lane.providers,
                packages: packages.collect::<Result<_>>()?,
            },
        );
    }
    Ok(lock)
}

fn package(table: Spanned<PackageTable>, text: &Arc<Text>) -> Result<Option<LockedPackage>> {
    let span = table.span(text);
    let incomplete = || Error::usage("this entry must have one version and one source").at(&span);
    let table = table.value;
    let source = match (
        table.git,
        table.r#ref,
        table.commit,
        table.sha256,
        table.working_tree,
        table.external,
    ) {
        (Some(url), Some(reference), Some(commit), None, false, false) => {
            let id: CommitId = commit
                .value
                .parse()
                .map_err(|error: Error| error.at(&commit.span(text)))?;
            LockedSource::Commit {
                url,
                reference,
                commit: id.to_string(),
            }
        }
        (None, None, None, Some(sha256), false, false) => LockedSource::Archive(sha256),
        (None, None, None, None, true, false) => LockedSource::Tree,
        (None, None, None, None, false, true) => return Ok(None),
        _ => return Err(incomplete()),
    };
    match (table.version, table.counts_as) {
        (Some(version), None) => Ok(Some(LockedPackage {
            version,
            counted: false,
            source,
        })),
        (None, Some(version)) => Ok(Some(LockedPackage {
            version,
            counted: true,
            source,
        })),
        _ => Err(incomplete()),
    }
}

impl fmt::Display for Lockfile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let key = |name: &Name| Key::new(name.as_str());
        let line = |f: &mut fmt::Formatter<'_>, key: &str, value: &str| writeln!(f, "{key} = {}", Value::from(value));
        writeln!(
            f,
            "# Written by stack. Keep it in version control, and change it with `stack update`."
        )?;
        writeln!(f, "format = {FORMAT}")?;
        for (lane, LockedLane { providers, packages }) in &self.lanes {
            if !providers.is_empty() {
                writeln!(f, "\n[lanes.{}.providers]", key(lane))?;
            }
            for (name, provider) in providers {
                line(f, &key(name).to_string(), provider.as_str())?;
            }
            for (name, locked) in packages {
                writeln!(f, "\n[lanes.{}.packages.{}]", key(lane), key(name))?;
                let Some(LockedPackage {
                    version,
                    counted,
                    source,
                }) = locked
                else {
                    writeln!(f, "external = true")?;
                    continue;
                };
                line(f, if *counted { "counts-as" } else { "version" }, version.as_str())?;
                match source {
                    LockedSource::Commit { url, reference, commit } => {
                        line(f, "git", url)?;
                        line(f, "ref", reference)?;
                        line(f, "commit", commit)?;
                    }
                    LockedSource::Archive(sha256) => line(f, "sha256", sha256.as_str())?,
                    LockedSource::Tree => writeln!(f, "working-tree = true")?,
                }
            }
        }
        Ok(())
    }
}
