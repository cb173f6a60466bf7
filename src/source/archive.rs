//! Unpacks a source archive.

use std::{
    io::{self, BufRead, BufReader, Read},
    path::Path,
};

use tar::EntryType;

use super::{unavailable, writer::Writer};
use crate::base::{
    digest::Digest,
    error::{Error, Result},
    files,
};

pub fn unpack(archive: &Path, sha256: &Digest, writer: &mut Writer) -> Result<()> {
    if Digest::of_file(archive)? != *sha256 {
        return Err(unavailable(format!("the archive {} is damaged", archive.display()))
            .help("remove that file, and it is fetched again"));
    }
    let mut tar = tar::Archive::new(decompressed(archive)?);
    for entry in tar.entries().map_err(not_tar)? {
        let mut entry = entry.map_err(not_tar)?;
        let path = entry.path().map_err(not_tar)?.into_owned();
        let target = entry.link_name().map_err(not_tar)?.unwrap_or_default().into_owned();
        let executable = entry.header().mode().map_err(not_tar)? & 0o100 != 0;
        match entry.header().entry_type() {
            EntryType::Directory => writer.directory(&path)?,
            EntryType::Symlink => writer.link(&path, &target)?,
            EntryType::Link => writer.hard_link(&path, &target)?,
            EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => {
                writer.file(&path, executable, entry.size(), &mut entry)?;
            }
            // Devices and pipes are skipped, and so is the header in which `git archive` records its commit.
            _ => {}
        }
    }
    strip_top_directory(writer.top())
}

/// Detects the compression from the first bytes, because many download URLs have no file extension.
fn decompressed(archive: &Path) -> Result<Box<dyn Read>> {
    let mut file = BufReader::new(fs_err::File::open(archive)?);
    Ok(match file.fill_buf()? {
        [0x1f, 0x8b, ..] => Box::new(flate2::bufread::MultiGzDecoder::new(file)),
        [0x28, 0xb5, 0x2f, 0xfd, ..] => Box::new(zstd::Decoder::with_buffer(file)?),
        [0xfd, b'7', b'z', b'X', b'Z', ..] => Box::new(lzma_rust2::XzReader::new(file, true)),
        [b'B', b'Z', b'h', ..] => Box::new(bzip2::bufread::MultiBzDecoder::new(file)),
        [b'P', b'K', 3, 4, ..] => return Err(not_tar(io::Error::other("it is a zip file"))),
        _ => Box::new(file),
    })
}

fn not_tar(cause: io::Error) -> Error {
    let cause = cause.to_string().replace(char::is_control, " ");
    unavailable(format!("the archive cannot be read as a tar file: {cause}"))
        .help("name a tar file, plain or compressed with gzip, bzip2, xz or zstd")
}

/// If `tree` contains one directory and nothing else, moves that directory's content up into `tree`.
fn strip_top_directory(tree: &Path) -> Result<()> {
    let entries = fs_err::read_dir(tree)?.collect::<io::Result<Vec<_>>>()?;
    let [only] = entries.as_slice() else {
        return Ok(());
    };
    if !only.file_type()?.is_dir() {
        return Ok(());
    }
    // The directory is renamed first, because it may contain an entry with its own name.
    let renamed = tempfile::tempdir_in(tree).map_err(files::failed("write to", tree))?;
    fs_err::rename(only.path(), renamed.path())?;
    for entry in fs_err::read_dir(renamed.path())?.collect::<io::Result<Vec<_>>>()? {
        fs_err::rename(entry.path(), tree.join(entry.file_name()))?;
    }
    Ok(())
}
