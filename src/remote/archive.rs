//! Packs and unpacks a prefix. An archive is one zstd-compressed tar file: first `manifest.json`, then `prefix/PATH` for
//! each regular file, with zeros in place of each occurrence of the root. From format 2 on, a file that repeats an earlier
//! one is left out.
//!
//! Directories, links and modes are only in the manifest. Packing and unpacking both stream.

use std::{
    io::{self, BufWriter, Read, Write},
    path::Path,
    time::{Duration, SystemTime},
};

use serde::{Deserialize, Serialize};

use super::record::{Blob, Record};
use crate::{
    base::{
        digest::{Digest, DigestStream},
        error::Error,
        files, format, limits,
    },
    store::{Content, FileRecord, FillError, LinkedFiles, Manifest, Relocated, Root, Store, open_listed_file},
};

/// The format version of archives. It is separate from that of records, so that release 1 can still collect a shared remote.
const FORMAT: u32 = 2;
const MANIFEST: &str = "manifest.json";
const LEVEL: i32 = 3;
/// The limit on the tar headers of one member, including a long name.
const HEADER_BYTES: u64 = 8 << 10;

#[derive(Serialize)]
struct ManifestFile {
    format: u32,
    /// A random id, which gives each push an archive with its own digest. So `gc` never removes an archive that a running
    /// push relies on, and a push can repair an entry on a server that does not replace blobs.
    push: String,
    #[serde(flatten)]
    manifest: Manifest,
}

/// What a restore reads of a [`ManifestFile`].
#[derive(Deserialize)]
struct ListedFiles {
    format: Option<u32>,
    files: Vec<FileRecord>,
}

/// Returns the digests and sizes of the archive and of its manifest. Fails with [`io::ErrorKind::InvalidData`] if a file
/// does not match the manifest.
pub fn pack(prefix: &Path, root: &Root, manifest: Manifest, into: impl Write) -> io::Result<(Blob, Blob)> {
    let repeats = manifest.repeats();
    let contents = ManifestFile {
        format: FORMAT,
        push: files::random_name()?,
        manifest,
    };
    let listing = serde_json::to_vec(&contents)?;
    let mut encoder = zstd::Encoder::new(DigestStream::new(into), LEVEL)?;
    encoder.multithread(std::thread::available_parallelism().map_or(1, |cores| cores.get().min(8) as u32))?;
    let mut tar = tar::Builder::new(BufWriter::with_capacity(256 << 10, encoder));
    tar.append_data(
        &mut header(listing.len() as u64, false, SystemTime::UNIX_EPOCH),
        MANIFEST,
        &listing[..],
    )?;
    for (position, file) in contents.manifest.files.iter().enumerate() {
        if let Content::File { size, executable, .. } = file.content {
            let (source, modified) =
                open_listed_file(prefix, file).map_err(|cause| io::Error::new(io::ErrorKind::InvalidData, cause))?;
            let mut without_roots = Relocated::new(source, file, Some(root), None).expect("it is a file");
            if repeats.contains_key(&position) {
                io::copy(&mut without_roots, &mut io::sink())?;
                continue;
            }
            tar.append_data(
                &mut header(size, executable, modified),
                member(&file.path),
                without_roots,
            )?;
        }
    }
    let archive = measured_blob(
        tar.into_inner()?
            .into_inner()
            .map_err(io::IntoInnerError::into_error)?
            .finish()?,
    );
    Ok((
        archive,
        Blob {
            digest: Digest::of(&listing),
            size: listing.len() as u64,
        },
    ))
}

/// Unpacks into the empty directory `prefix`. The archive's digest is checked last, so after an error the caller must
/// remove what was written. If the cache has some of the files, the archive is read only as far as the last other one.
pub fn unpack(
    source: impl Read,
    record: &Record,
    prefix: &Path,
    store: &Store,
) -> Result<(Manifest, LinkedFiles), FillError> {
    let mut source = DigestStream::new(source.take(record.archive.size.saturating_add(1)));
    let (manifest, held_files) = {
        let bytes_left = std::cell::Cell::new(record.manifest.size.saturating_add(HEADER_BYTES));
        let decoder = zstd::Decoder::new(&mut source).map_err(FillError::Source)?;
        let mut tar = tar::Archive::new(LimitedReader {
            source: decoder,
            bytes_left: &bytes_left,
        });
        let mut members = tar.entries().map_err(FillError::Source)?;
        let mut next = |name: &str| {
            let found = members
                .next()
                .unwrap_or_else(|| Err(invalid(format!("it has no {name:?}"))))?;
            if !found.header().entry_type().is_file() || *found.path_bytes() != *name.as_bytes() {
                return Err(invalid(format!(
                    "it has {:?} in place of the file {name:?}",
                    found.path()?
                )));
            }
            Ok(found)
        };
        let (format, manifest) = next(MANIFEST)
            .and_then(|found| read_manifest(found, &record.manifest))
            .map_err(FillError::Source)?;
        let left_out = if format >= 2 {
            manifest.repeats()
        } else {
            Default::default()
        };
        let mut listed = manifest
            .files
            .iter()
            .enumerate()
            .filter_map(|(position, file)| match file.content {
                Content::File { size, .. } if !left_out.contains_key(&position) => Some((&file.path, size)),
                _ => None,
            });
        let held_files = store.fill(&manifest, prefix, None, |file| {
            loop {
                let (path, size) = listed.next().expect("files are opened in the order of the manifest");
                // The limit also covers what was not read of the member before.
                bytes_left.set(bytes_left.get().saturating_add(HEADER_BYTES));
                let found = next(&member(path))?;
                if found.size() != size {
                    return Err(invalid(format!("`{path}` differs from the manifest")));
                }
                bytes_left.set(size);
                if *path == file.path {
                    let modified = SystemTime::UNIX_EPOCH + Duration::from_secs(found.header().mtime()?.min(1 << 33));
                    return Ok((found, modified));
                }
            }
        })?;
        (manifest, held_files)
    };
    // The record vouches for the manifest, and that for each file. The rest is read only to notice a damaged archive.
    if held_files.is_empty() {
        read_rest_and_verify(source, &record.archive).map_err(FillError::Source)?;
    }
    Ok((manifest, held_files))
}

/// Reads an archive to its end, and checks its digest and size.
pub fn verify(source: impl Read, blob: &Blob) -> io::Result<()> {
    read_rest_and_verify(DigestStream::new(source.take(blob.size.saturating_add(1))), blob)
}

/// Also returns the archive's format.
fn read_manifest(member: impl Read, blob: &Blob) -> io::Result<(u32, Manifest)> {
    if blob.size > limits::FILE_LIST_BYTES {
        return Err(invalid(format!(
            "its manifest is over the limit of {}",
            bytesize::ByteSize(limits::FILE_LIST_BYTES)
        )));
    }
    let mut listing = Vec::new();
    member.take(blob.size).read_to_end(&mut listing)?;
    if Digest::of(&listing) != blob.digest {
        return Err(invalid("its manifest does not have the digest that the record gives"));
    }
    let parsed = serde_json::from_slice::<ListedFiles>(&listing);
    let format = parsed
        .as_ref()
        .map_or_else(|_| format::of_json(&listing), |listed| listed.format)
        .unwrap_or(1);
    if format > FORMAT {
        return Err(io::Error::new(io::ErrorKind::InvalidData, NewerArchive(format)));
    }
    Ok((
        format,
        Manifest {
            files: parsed.map_err(invalid)?.files,
        },
    ))
}

fn member(path: &str) -> String {
    format!("prefix/{path}")
}

fn header(size: u64, executable: bool, modified: SystemTime) -> tar::Header {
    let mut header = tar::Header::new_gnu();
    header.set_entry_type(tar::EntryType::Regular);
    header.set_size(size);
    header.set_mode(if executable { 0o755 } else { 0o644 });
    header.set_uid(0);
    header.set_gid(0);
    header.set_mtime(
        modified
            .duration_since(SystemTime::UNIX_EPOCH)
            .unwrap_or_default()
            .as_secs(),
    );
    header
}

/// The archive is whole, and has this format, which a later release writes.
#[derive(Debug, thiserror::Error)]
#[error("it has format {0}")]
struct NewerArchive(u32);

/// The error for the user, if `cause` is that the archive of `label` has a newer format.
pub fn as_newer_format(cause: &io::Error, label: &str) -> Option<Error> {
    let NewerArchive(format) = cause.get_ref()?.downcast_ref()?;
    Some(Error::newer_format(format!("the archive of {label}"), *format, FORMAT))
}

fn invalid(why: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, why)
}

/// A reader whose limit can be changed while the tar reader owns it. Without a limit, a crafted header could make the tar
/// reader load a name of any length into memory.
struct LimitedReader<'a, R> {
    source: R,
    bytes_left: &'a std::cell::Cell<u64>,
}

impl<R: Read> Read for LimitedReader<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = (&mut self.source).take(self.bytes_left.get()).read(buffer)?;
        self.bytes_left.set(self.bytes_left.get() - count as u64);
        Ok(count)
    }
}

fn measured_blob<T>(measured: DigestStream<T>) -> Blob {
    let (digest, size) = measured.finish();
    Blob { digest, size }
}

fn read_rest_and_verify(mut source: DigestStream<impl Read>, blob: &Blob) -> io::Result<()> {
    io::copy(&mut source, &mut io::sink())?;
    if measured_blob(source) != *blob {
        return Err(invalid("it does not have the digest that the record gives"));
    }
    Ok(())
}
