//! The list of a prefix's files: each one's digest, and where the root occurs in it.
//!
//! Digests and link targets leave the root out, so the same manifest describes the prefix wherever it is relocated.

use std::{
    collections::{BTreeMap, HashSet},
    io,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::Root;
use crate::base::{digest::Digest, error::Result, files::is_executable, limits};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Manifest {
    /// A directory comes before its content.
    pub files: Vec<FileRecord>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileRecord {
    pub path: String,
    #[serde(flatten)]
    pub content: Content,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Content {
    #[serde(rename = "folder")]
    Directory,
    File {
        size: u64,
        executable: bool,
        /// The digest of the content, with zeros in place of each root.
        digest: Digest,
        /// The offset of each root.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        roots: Vec<u64>,
    },
    /// The target is these parts with the root between them.
    Link { target: Vec<String> },
}

impl Manifest {
    /// Lists a prefix that is never relocated, so that no root has to be found. A file is read only if `digests`, which
    /// has absolute paths, does not have it.
    pub fn of_known_files(prefix: &Path, digests: &BTreeMap<PathBuf, Digest>) -> Result<Self> {
        let mut files = Vec::new();
        for entry in WalkDir::new(prefix).min_depth(1).sort_by_file_name() {
            let entry = entry?;
            let path = entry.path();
            let content = if entry.file_type().is_dir() {
                Content::Directory
            } else if entry.file_type().is_symlink() {
                let target = fs_err::read_link(path)?.to_string_lossy().into_owned();
                Content::Link { target: vec![target] }
            } else {
                let metadata = fs_err::metadata(path)?;
                Content::File {
                    size: metadata.len(),
                    executable: is_executable(&metadata),
                    digest: digests.get(path).cloned().map_or_else(|| Digest::of_file(path), Ok)?,
                    roots: Vec::new(),
                }
            };
            let path = path.strip_prefix(prefix).unwrap_or(path).to_string_lossy().into_owned();
            files.push(FileRecord { path, content });
        }
        Ok(Self { files })
    }

    /// Refuses a manifest that would write outside its prefix or exceed a limit. The parent of each path must be a
    /// listed directory, so that no path leads through a link.
    pub(super) fn validate(&self) -> io::Result<()> {
        let refuse = |why: String| Err(io::Error::new(io::ErrorKind::InvalidData, why));
        if self.files.len() as u64 > limits::UNPACKED_FILES {
            return refuse(format!(
                "it has more files than the limit of {}",
                limits::UNPACKED_FILES
            ));
        }
        let (mut directories, mut seen, mut total) = (HashSet::new(), HashSet::new(), 0_u64);
        for FileRecord { path, content } in &self.files {
            if path.contains('\0') || path.split('/').any(|part| matches!(part, "" | "." | "..")) {
                return refuse(format!("the path {path:?} leads out of the prefix"));
            }
            if path
                .rsplit_once('/')
                .is_some_and(|(parent, _)| !directories.contains(parent))
            {
                return refuse(format!(
                    "the path {path:?} leads through something that is not a directory"
                ));
            }
            if !seen.insert(path) {
                return refuse(format!("the path {path:?} is there twice"));
            }
            match content {
                Content::Directory => {
                    directories.insert(path.as_str());
                }
                Content::Link { .. } => {}
                Content::File { size, roots, .. } => {
                    total = total.saturating_add(*size);
                    let mut previous_end = 0;
                    for &root in roots {
                        let end = root.saturating_add(Root::LENGTH as u64);
                        if root < previous_end || end > *size {
                            return refuse(format!("the roots of {path:?} overlap or lie outside it"));
                        }
                        previous_end = end;
                    }
                }
            }
        }
        if total > limits::UNPACKED_BYTES {
            let limit = bytesize::ByteSize(limits::UNPACKED_BYTES);
            return refuse(format!("it unpacks to more than the limit of {limit}"));
        }
        Ok(())
    }
}
