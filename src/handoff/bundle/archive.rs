//! Writes a tree as a tar archive. The same files give the same bytes, whoever writes them and whenever.

use std::{
    io::{self, Read, Write},
    os::unix::fs::MetadataExt,
    path::Path,
};

use tar::{Builder, EntryType, Header};

use super::Paths;
use crate::{
    base::{cancel::CancellationToken, error::Result, files::is_executable},
    handoff::merge::must_keep_time,
    source::SOURCE_SECONDS,
};

/// In this directory at the top, everyone may write.
pub const TEMPORARY_DIR: &str = "tmp";
const ZSTD_LEVEL: i32 = 6;

/// Compressing one large file can take minutes.
struct UntilCancelled<R>(R);

impl<R: Read> Read for UntilCancelled<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        CancellationToken::current().check().map_err(io::Error::other)?;
        self.0.read(buffer)
    }
}

/// Writes `paths` of the tree `top`, and the directories above them. In the archive, they are below `place`.
pub fn write<W: Write>(output: W, top: &Path, paths: &Paths, place: &Path) -> Result<W> {
    let mut builder = Builder::new(output);
    let placed: Paths = paths.iter().map(|path| place.join(path)).collect();
    let all: Paths = placed
        .iter()
        .flat_map(|path| path.ancestors())
        .map(Path::to_owned)
        .collect();
    for name in all.iter().filter(|name| !name.as_os_str().is_empty()) {
        CancellationToken::current().check()?;
        let path = top.join(name.strip_prefix(place).unwrap_or(Path::new("")));
        let (metadata, mut header) = (fs_err::symlink_metadata(&path)?, Header::new_gnu());
        let time = if must_keep_time(&path) {
            metadata.mtime()
        } else {
            SOURCE_SECONDS
        };
        header.set_mtime(time.try_into().unwrap_or_default());
        header.set_uid(0);
        header.set_gid(0);
        header.set_size(0);
        header.set_mode(if is_executable(&metadata) { 0o755 } else { 0o644 });
        if metadata.is_symlink() {
            header.set_entry_type(EntryType::Symlink);
            builder.append_link(&mut header, name, fs_err::read_link(&path)?)?;
        } else if metadata.is_dir() {
            header.set_entry_type(EntryType::Directory);
            if name == Path::new(TEMPORARY_DIR) {
                header.set_mode(0o1777);
            }
            builder.append_data(&mut header, name, io::empty())?;
        } else {
            header.set_size(metadata.len());
            builder.append_data(&mut header, name, UntilCancelled(fs_err::File::open(&path)?))?;
        }
    }
    Ok(builder.into_inner()?)
}

/// Writes the whole tree as `.tar.zst`.
pub fn write_compressed(output: impl Write, top: &Path) -> Result<()> {
    let mut encoder = zstd::Encoder::new(output, ZSTD_LEVEL)?;
    encoder.include_checksum(true)?;
    write(encoder, top, &super::list(top)?, Path::new(""))?.finish()?;
    Ok(())
}
