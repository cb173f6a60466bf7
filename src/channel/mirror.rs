//! Copies files of the channel into a directory, and writes the index that makes the directory a channel too.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    sync::atomic::AtomicU64,
};

use bytesize::ByteSize;
use rattler_conda_types::package::CondaArchiveType;
use rattler_package_streaming::seek::read_package_file_content;
use serde_json::{Map, Value, json};

use super::{CHANNEL_NAME, Channel, PackageFile, Platform};
use crate::{
    base::{
        digest::Digest,
        display::counted,
        error::{Error, ErrorKind, Result},
        event::{Event, Progress},
        files,
        lock::Locks,
        parallel,
    },
    net::root_cause,
};

/// The name of the progress line.
const TASK: &str = "conda packages";
/// A file is written here until its digest is checked.
const DRAFTS: &str = ".drafts";
const INDEX: &str = "repodata.json";

/// The directory `conda-forge` of a mirror. What it already has stays, so several projects can share it.
pub struct ChannelMirror<'a> {
    channel: &'a Channel,
    directory: PathBuf,
    progress: &'a Progress,
}

impl<'a> ChannelMirror<'a> {
    pub fn new(channel: &'a Channel, mirror: &Path, progress: &'a Progress) -> Self {
        Self {
            channel,
            directory: mirror.join(CHANNEL_NAME),
            progress,
        }
    }

    /// After a failure or a kill, another call copies only what is still missing.
    pub fn add(&self, wanted: &BTreeSet<PackageFile>, locks: Locks) -> Result<()> {
        files::make_directory(&self.directory).map_err(files::failed("create", &self.directory))?;
        let _lock = locks.exclusive(&self.directory.join("stack-lock"), |holder| {
            self.progress
                .status("Waiting", format!("for {holder}, which writes {CHANNEL_NAME}"));
        })?;
        let drafts = self.directory.join(DRAFTS);
        let copied = self.copy_missing(wanted, &drafts);
        self.progress.report(Event::Cleared { task: TASK.to_owned() });
        copied.and(files::remove(&drafts))?;
        // A reader of a channel asks for `noarch` and for its own platform, even if they have no file.
        for platform in Platform::ALL {
            self.write_index(platform.name(), platform, wanted)?;
        }
        self.write_index("noarch", Platform::ALL[0], wanted)
    }

    fn copy_missing(&self, wanted: &BTreeSet<PackageFile>, drafts: &Path) -> Result<()> {
        let is_missing =
            |file: &PackageFile| !Digest::of_file(&self.path_of(file)).is_ok_and(|found| found == file.sha256);
        let missing = parallel::map(wanted, |file| is_missing(file).then_some(file));
        let missing: Vec<&PackageFile> = missing.into_iter().flatten().collect();
        if missing.is_empty() {
            return Ok(());
        }
        let total: u64 = missing.iter().map(|file| file.size).sum();
        let (count, size) = (counted(missing.len(), "file"), ByteSize(total).display().si());
        self.progress
            .status("Copying", format!("{count} of {} ({size})", self.channel.label()));
        self.progress.phase(TASK, "download");
        let received = AtomicU64::new(0);
        let on_bytes = |count| self.progress.bytes_received(TASK, &received, count, total);
        parallel::try_map(&missing, |file| {
            self.channel.copy_to(file, &self.path_of(file), drafts, &on_bytes)
        })?;
        Ok(())
    }

    fn path_of(&self, file: &PackageFile) -> PathBuf {
        self.directory.join(file.path())
    }

    /// Adds the files of `subdir` to its index. `platform` is one that can install them.
    fn write_index(&self, subdir: &str, platform: Platform, wanted: &BTreeSet<PackageFile>) -> Result<()> {
        let path = self.directory.join(subdir).join(INDEX);
        let old: Option<Value> = files::read_json(&path).ok().filter(is_index);
        let empty = || json!({ "info": { "subdir": subdir }, "packages": {}, "packages.conda": {} });
        let mut index = old.clone().unwrap_or_else(empty);
        let is_new = |file: &&PackageFile| index[table_of(file)][file.file_name()]["sha256"] != file.sha256.as_str();
        let new: Vec<&PackageFile> = wanted
            .iter()
            .filter(|file| file.subdir() == subdir)
            .filter(is_new)
            .collect();
        if new.is_empty() && old.is_some() {
            return Ok(());
        }
        // The channel corrects the dependencies of a package after its release, and a solve may need those corrections.
        // A lock needs none, so a mirror is also written if the channel cannot be asked.
        let corrected = self.channel.requirements(platform, &new).unwrap_or_default();
        for file in new {
            let mut record = self.record_of(file)?;
            if let Some(requirements) = corrected.get(&file.sha256) {
                record.insert("depends".to_owned(), json!(requirements.depends));
                record.insert("constrains".to_owned(), json!(requirements.constrains));
            }
            index[table_of(file)][file.file_name()] = record.into();
        }
        files::write_json(&path, &index)
    }

    /// What the file says about itself, with its digest and size.
    fn record_of(&self, file: &PackageFile) -> Result<Map<String, Value>> {
        let archive = fs_err::File::open(self.path_of(file))?;
        let size = archive.metadata()?.len();
        let unreadable = |cause: String| {
            Error::new(
                ErrorKind::Source,
                format!("cannot read info/index.json in {}: {cause}", file.path()),
            )
        };
        let text = read_package_file_content(archive, archive_type(file), "info/index.json")
            .map_err(|cause| unreadable(root_cause(&cause)))?;
        let mut record: Map<String, Value> =
            serde_json::from_slice(&text).map_err(|cause| unreadable(cause.to_string()))?;
        record.insert("sha256".to_owned(), json!(file.sha256));
        record.insert("size".to_owned(), json!(size));
        Ok(record)
    }
}

fn is_index(value: &Value) -> bool {
    let is_table = |key: &&str| value.get(key).is_none_or(Value::is_object);
    value.is_object() && ["packages", "packages.conda"].iter().all(is_table)
}

fn archive_type(file: &PackageFile) -> CondaArchiveType {
    if file.path().ends_with(".conda") {
        CondaArchiveType::Conda
    } else {
        CondaArchiveType::TarBz2
    }
}

fn table_of(file: &PackageFile) -> &'static str {
    match archive_type(file) {
        CondaArchiveType::Conda => "packages.conda",
        CondaArchiveType::TarBz2 => "packages",
    }
}
