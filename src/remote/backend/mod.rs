//! The four kinds of remote, behind one blocking interface.
//!
//! | On a remote | Holds |
//! |---|---|
//! | `records/HASH.jsonl` | The record, written last |
//! | `records/HASH-ROOT16.jsonl` | The record of a prefix that cannot be moved, for each root after the first |
//! | `archives/DIGEST.tar.zst` | The prefix |
//! | `latest/NAME.jsonl`, `latest/NAME-KIND.jsonl` | Copies of the package's latest record, and the latest of a kind |

mod directory;
mod docker_login;
mod http;
mod network;
mod oci;
mod s3;

use std::{
    fs::File,
    io::Read,
    time::{Duration, SystemTime},
};

use super::{Address, record::Blob};
use crate::{
    base::{
        digest::{Digest, Hasher},
        environ::Environ,
    },
    spec::Name,
    store::{Input, Root},
};

pub type Outcome<T> = Result<T, Fault>;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Fault {
    /// It may pass, so the request is worth repeating.
    #[error("{0}")]
    Transient(String),
    /// The whole remote is of no use.
    #[error("{0}")]
    Down(String),
    /// Only this request fails.
    #[error("{0}")]
    Denied(String),
}

/// The place of a record.
#[derive(Clone, Debug)]
pub struct Slot {
    directory: &'static str,
    name: String,
}

impl Slot {
    pub fn of(hash: &Digest) -> Self {
        Self { directory: "records", name: hash.to_string() }
    }

    pub fn under_root(hash: &Digest, root: &Root) -> Self {
        Self { directory: "records", name: format!("{hash}-{}", Digest::of(root.as_str()).short()) }
    }

    /// The copies of a package's latest record: of all, and of those of one kind, so that lanes do not hide each other.
    pub fn pointers(name: &Name, inputs: &[Input]) -> [Self; 2] {
        let is_of_kind = |label: &str| {
            label.starts_with("variant ")
                || ["version", "compiler", "build_type", "target", "OS release"].contains(&label)
        };
        let mut kind = Hasher::default();
        for Input { label, value } in inputs.iter().filter(|input| is_of_kind(&input.label)) {
            kind.field(label);
            kind.field(value);
        }
        [name.to_string(), format!("{name}-{}", kind.finish().short())].map(|name| Self { directory: "latest", name })
    }

    /// The slot that a listed path is, if it is one.
    pub fn at(path: &str) -> Option<Self> {
        let (directory, name) = path.strip_suffix(".jsonl")?.split_once('/')?;
        match directory {
            "records" => Digest::try_from(name.get(..64)?.to_owned()).ok().map(|_| "records"),
            "latest" => Some("latest"),
            _ => None,
        }
        .map(|directory| Self { directory, name: name.to_owned() })
    }

    pub fn is_record(&self) -> bool {
        self.directory == "records"
    }

    pub fn path(&self) -> String {
        format!("{}/{}.jsonl", self.directory, self.name)
    }

    /// Where a store that cannot touch a file notes that the record was used.
    pub fn use_path(&self) -> String {
        format!("used/{}", self.name)
    }
}

/// The digest that a file's name or a tag starts with.
pub fn leading_hash(name: &str) -> Option<Digest> {
    Digest::try_from(name.get(..64)?.to_owned()).ok()
}

pub fn archive_path(archive: &Blob) -> String {
    format!("archives/{}.tar.zst", archive.digest)
}

pub struct Listed {
    pub path: String,
    pub size: u64,
    pub modified: SystemTime,
}

/// What is not there is `None`, and no fault.
pub trait Backend: Send + Sync {
    fn read(&self, slot: &Slot) -> Outcome<Option<Vec<u8>>>;

    /// Replaces a record in one step. `archive` is the one that it names.
    fn write(&self, slot: &Slot, record: &[u8], archive: &Blob) -> Outcome<()>;

    /// An error of the reader that wraps a [`Fault`] is the transfer's, and any other is the content's.
    fn download(&self, archive: &Blob) -> Outcome<Option<Box<dyn Read>>>;

    /// Whether the archive is there, at its size where the server tells it. Downloads nothing.
    fn has(&self, archive: &Blob) -> Outcome<bool>;

    fn upload(&self, archive: &Blob, content: File) -> Outcome<()>;

    /// Notes a use for `gc`, where the remote lets this user do so.
    fn mark_used(&self, _slot: &Slot) {}

    /// The hashes that have a record. Returns `None` if this kind of remote cannot list them.
    fn list_hashes(&self) -> Outcome<Option<Vec<Digest>>> {
        let Some(files) = self.collectable() else {
            return Ok(None);
        };
        let records = files.list("records")?;
        let hash_of = |file: &Listed| leading_hash(file.path.strip_prefix("records/")?.strip_suffix(".jsonl")?);
        Ok(Some(records.iter().filter_map(hash_of).collect()))
    }

    /// None for a kind of remote that cannot list.
    fn collectable(&self) -> Option<&dyn Collectable> {
        None
    }
}

pub trait Collectable {
    /// The files in one of the remote's directories.
    fn list(&self, directory: &str) -> Outcome<Vec<Listed>>;

    fn modified(&self, path: &str) -> Outcome<Option<SystemTime>>;

    fn delete(&self, path: &str) -> Outcome<()>;
}

/// `timeout` is how long a server may be silent.
pub fn connect(address: &Address, environ: &Environ, timeout: Duration) -> Outcome<Box<dyn Backend>> {
    Ok(match address {
        Address::Directory(path) => Box::new(directory::Directory(path.clone())),
        Address::Http(url) => Box::new(http::Http::new(url, environ, network::Network::new(timeout)?)?),
        Address::S3(url) => Box::new(s3::S3::new(url, environ, network::Network::new(timeout)?)?),
        Address::Oci(url) => Box::new(oci::Oci::new(url, environ, network::Network::new(timeout)?)?),
    })
}
