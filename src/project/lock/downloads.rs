//! The downloads in `stack.lock`. A group lists the paths of its files, and one table describes each file once.

use std::{collections::BTreeMap, fmt, sync::Arc};

use serde::Deserialize;
use toml_edit::{Array, InlineTable, Key, Value};

use super::Lockfile;
use crate::{
    base::{
        digest::Digest,
        error::{Error, Result},
        text::Text,
        toml::{Spanned, SpannedString},
    },
    channel::{CHANNEL_NAME, Group, Groups, PackageFile, Platform},
    spec::{Name, Version},
};

pub(super) type GroupTables = BTreeMap<Platform, BTreeMap<Name, Spanned<GroupTable>>>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct GroupTable {
    glibc: Version,
    packages: Vec<String>,
    files: Vec<SpannedString>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct ChannelTables {
    #[serde(rename = "conda-forge")]
    files: BTreeMap<String, FileTable>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct FileTable {
    sha256: Digest,
    size: u64,
    license: Option<String>,
}

/// What to do with a group that names a file which the lock does not describe.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum IncompleteGroups {
    Refuse,
    /// git merges the groups and the table of files apart, so one side of a conflict can have such a group.
    Drop,
}

pub(super) fn parse(
    tables: GroupTables,
    channels: &ChannelTables,
    text: &Arc<Text>,
    incomplete: IncompleteGroups,
) -> Result<BTreeMap<Platform, Groups>> {
    let mut platforms = BTreeMap::new();
    for (platform, tables) in tables {
        let mut groups = Groups::new();
        for (name, table) in tables {
            match group(table, channels, text) {
                Ok(group) => drop(groups.insert(name, group)),
                Err(_) if incomplete == IncompleteGroups::Drop => {}
                Err(error) => return Err(error),
            }
        }
        platforms.insert(platform, groups);
    }
    Ok(platforms)
}

fn group(table: Spanned<GroupTable>, channels: &ChannelTables, text: &Arc<Text>) -> Result<Group> {
    let span = table.span(text);
    let mut files = Vec::new();
    for path in &table.value.files {
        let file = match channels.files.get(&path.value) {
            Some(FileTable { sha256, size, license }) => {
                PackageFile::new(path.value.clone(), sha256.clone(), *size, license.clone())
            }
            None => Err(Error::usage(format!(
                "this file has no digest under `[channels.{CHANNEL_NAME}]`"
            ))),
        };
        files.push(file.map_err(|error| error.at(&path.span(text)))?);
    }
    files.sort();
    files.dedup();
    let group = Group {
        glibc: table.value.glibc,
        packages: table.value.packages,
        files,
    };
    if group.packages.is_empty() || group.packages.iter().any(|package| group.file_of(package).is_none()) {
        return Err(Error::usage("this group must have packages, and a file for each of them").at(&span));
    }
    Ok(group)
}

pub(super) fn write_groups(
    f: &mut fmt::Formatter<'_>,
    lane: &Name,
    platforms: &BTreeMap<Platform, Groups>,
) -> fmt::Result {
    for (platform, groups) in platforms {
        for (name, group) in groups {
            writeln!(
                f,
                "\n[lanes.{}.downloads.{platform}.{}]",
                Key::new(lane.as_str()),
                Key::new(name.as_str())
            )?;
            writeln!(f, "glibc = {}", Value::from(group.glibc.as_str()))?;
            writeln!(f, "packages = {}", Array::from_iter(&group.packages))?;
            writeln!(f, "files = [")?;
            for file in &group.files {
                writeln!(f, "  {},", Value::from(file.path()))?;
            }
            writeln!(f, "]")?;
        }
    }
    Ok(())
}

pub(super) fn write_files(f: &mut fmt::Formatter<'_>, lock: &Lockfile) -> fmt::Result {
    let files = lock.files();
    if !files.is_empty() {
        writeln!(f, "\n[channels.{CHANNEL_NAME}]")?;
    }
    for (path, file) in files {
        let mut table = InlineTable::new();
        table.insert("sha256", file.sha256.as_str().into());
        table.insert("size", i64::try_from(file.size).unwrap_or(i64::MAX).into());
        if let Some(license) = &file.license {
            table.insert("license", license.into());
        }
        writeln!(f, "{} = {table}", Value::from(path))?;
    }
    Ok(())
}

impl Lockfile {
    /// The files of all lanes and platforms, by their paths.
    pub fn files(&self) -> BTreeMap<&str, &PackageFile> {
        let platforms = self.lanes.values().flat_map(|lane| lane.downloads.values());
        let files = platforms.flat_map(Groups::values).flat_map(|group| &group.files);
        files.map(|file| (file.path(), file)).collect()
    }
}
