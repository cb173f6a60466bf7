//! Copies a prefix to another root. All roots have the same length, so relocation replaces the bytes at each offset
//! that the manifest lists, and nothing else changes.

use std::{
    io::{self, Read, Write},
    os::unix::fs::PermissionsExt,
    path::Path,
    time::SystemTime,
};

use super::{
    Content, FileRecord, Manifest, Root,
    parallel_writer::{self, ParallelWriter, SmallFile},
};
use crate::base::{
    digest::{Digest, Hasher},
    error::{Error, Result},
};

const BLANK: [u8; Root::LENGTH] = [0; Root::LENGTH];

/// Why a prefix could not be filled.
#[derive(Debug)]
pub enum FillError {
    /// The content that was read is damaged or incomplete. Another copy may still work.
    Source(io::Error),
    /// The prefix could not be written, for example because the disk is full.
    Target(Error),
}

/// Reads one file of a manifest, and replaces the root `from` with the root `to`. The read fails if the content differs
/// from the manifest.
pub struct Relocated<'a, R> {
    source: R,
    path: &'a str,
    size: u64,
    digest: &'a Digest,
    /// The offsets of the roots that are not completely read yet.
    roots: &'a [u64],
    from: &'a [u8],
    to: &'a [u8],
    position: u64,
    hasher: Hasher,
}

impl<'a, R: Read> Relocated<'a, R> {
    /// Returns `None` for a directory or a link. A root of `None` means zeros, which is what a remote's archive contains.
    pub fn new(source: R, file: &'a FileRecord, from: Option<&'a Root>, to: Option<&'a Root>) -> Option<Self> {
        let Content::File {
            size, digest, roots, ..
        } = &file.content
        else {
            return None;
        };
        let bytes = |root: Option<&'a Root>| root.map_or(&BLANK[..], |root| root.as_str().as_bytes());
        let (from, to, hasher) = (bytes(from), bytes(to), Hasher::default());
        Some(Self {
            source,
            path: &file.path,
            size: *size,
            digest,
            roots,
            from,
            to,
            position: 0,
            hasher,
        })
    }

    fn differs(&self) -> io::Error {
        io::Error::new(
            io::ErrorKind::InvalidData,
            format!("`{}` differs from the manifest", self.path),
        )
    }
}

impl<R: Read> Read for Relocated<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.source.read(buffer)?;
        let (start, end) = (self.position, self.position + count as u64);
        if end > self.size || (count == 0 && !buffer.is_empty() && end < self.size) {
            return Err(self.differs());
        }
        let mut hashed = 0;
        while let Some(&root) = self.roots.first().filter(|root| **root < end) {
            let root_end = root + Root::LENGTH as u64;
            let (low, high) = (root.max(start), root_end.min(end));
            // A root may be split between two reads. `in_buffer` and `in_root` are the part that this read has.
            let in_buffer = (low - start) as usize..(high - start) as usize;
            let in_root = (low - root) as usize..(high - root) as usize;
            if buffer[in_buffer.clone()] != self.from[in_root.clone()] {
                return Err(self.differs());
            }
            self.hasher.update(&buffer[hashed..in_buffer.start]);
            self.hasher.update(&BLANK[in_root.clone()]);
            hashed = in_buffer.end;
            buffer[in_buffer].copy_from_slice(&self.to[in_root]);
            if root_end > end {
                break;
            }
            self.roots = &self.roots[1..];
        }
        self.hasher.update(&buffer[hashed..count]);
        self.position = end;
        if count > 0 && end == self.size && std::mem::take(&mut self.hasher).finish() != *self.digest {
            return Err(self.differs());
        }
        Ok(count)
    }
}

impl Manifest {
    /// Fills the empty directory `prefix`. `open` returns each file's modification time and its content, which
    /// contains the root `from`.
    pub fn fill<R: Read>(
        &self,
        prefix: &Path,
        from: Option<&Root>,
        to: &Root,
        mut open: impl FnMut(&FileRecord) -> io::Result<(R, SystemTime)>,
    ) -> Result<(), FillError> {
        self.validate().map_err(FillError::Source)?;
        let target = |cause: io::Error| FillError::Target(cause.into());
        let mut buffer = vec![0; parallel_writer::MAX_SMALL_FILE_BYTES as usize];
        std::thread::scope(|scope| {
            let mut parallel_writer = ParallelWriter::new(scope);
            for file in &self.files {
                let path = prefix.join(&file.path);
                match file.content {
                    Content::Directory => fs_err::create_dir(path).map_err(target)?,
                    Content::Link { target: ref parts } => {
                        fs_err::os::unix::fs::symlink(parts.join(to.as_str()), path).map_err(target)?;
                    }
                    Content::File { executable, size, .. } => {
                        // The time is kept, because Python's byte code is valid only for a source with the same time.
                        let (source, modified) = open(file).map_err(FillError::Source)?;
                        let mut source = Relocated::new(source, file, from, Some(to)).expect("it is a file");
                        if size <= parallel_writer::MAX_SMALL_FILE_BYTES {
                            let mut content = Vec::with_capacity(size as usize);
                            source.read_to_end(&mut content).map_err(FillError::Source)?;
                            parallel_writer
                                .add(SmallFile {
                                    path,
                                    executable,
                                    modified,
                                    content,
                                })
                                .map_err(target)?;
                            continue;
                        }
                        let mut copy = parallel_writer::create(&path, executable).map_err(target)?;
                        while let count @ 1.. = source.read(&mut buffer).map_err(FillError::Source)? {
                            copy.write_all(&buffer[..count]).map_err(target)?;
                        }
                        copy.set_modified(modified).map_err(target)?;
                    }
                }
            }
            parallel_writer.finish().map_err(target)
        })
    }
}

/// Opens a regular file of a prefix for [`Relocated`]. It first compares the type, size and mode with the manifest.
pub fn open_listed_file(prefix: &Path, file: &FileRecord) -> io::Result<(fs_err::File, SystemTime)> {
    let path = prefix.join(&file.path);
    let metadata = fs_err::symlink_metadata(&path)?;
    let is_as_listed = matches!(file.content, Content::File { size, executable, .. }
        if metadata.is_file() && metadata.len() == size && (metadata.permissions().mode() & 0o100 != 0) == executable);
    if !is_as_listed {
        return Err(io::Error::new(
            io::ErrorKind::InvalidData,
            format!("`{}` differs from the manifest", file.path),
        ));
    }
    Ok((fs_err::File::open(path)?, metadata.modified()?))
}

#[cfg(test)]
mod tests {
    use proptest::{
        prelude::*,
        test_runner::{Config, RngSeed},
    };

    use super::*;

    /// Returns a few bytes at a time, as a network does.
    struct SlowReader<'a>(&'a [u8], usize);

    impl Read for SlowReader<'_> {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            let most = buffer.len().min(self.1);
            self.0.read(&mut buffer[..most])
        }
    }

    fn root(length: usize) -> Root {
        Root::under(Path::new(&format!("/{}", "c".repeat(length)))).unwrap()
    }

    proptest! {
        #![proptest_config(Config { cases: 200, rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Config::default() })]

        #[test]
        fn a_moved_file_is_the_file_as_if_written_there_and_no_changed_byte_passes(
            parts in prop::collection::vec(prop::collection::vec(any::<u8>(), 0..200), 1..6),
            (old, new) in (1..94_usize, 1..94_usize),
            step in 1..300_usize,
            changed in any::<prop::sample::Index>(),
        ) {
            let (old, new) = (root(old), root(new));
            let (first, second, third) = (tempfile::tempdir()?, tempfile::tempdir()?, tempfile::tempdir()?);
            let mut content = parts.join(old.as_str().as_bytes());
            std::fs::write(first.path().join("data"), &content)?;
            std::os::unix::fs::symlink(old.path().join("opt/x"), first.path().join("link"))?;
            let manifest = Manifest::scan_prefix(first.path(), &old, &[]).unwrap().manifest;
            let fill = |into: &Path, content: &[u8]| {
                manifest.fill(into, Some(&old), &new, |_| Ok((SlowReader(content, step), SystemTime::UNIX_EPOCH)))
            };

            fill(second.path(), &content).unwrap();
            prop_assert_eq!(std::fs::read(second.path().join("data"))?, parts.join(new.as_str().as_bytes()));
            prop_assert_eq!(std::fs::read_link(second.path().join("link"))?, new.path().join("opt/x"));
            prop_assert_eq!(&Manifest::scan_prefix(second.path(), &new, &[]).unwrap().manifest, &manifest);

            prop_assume!(!content.is_empty());
            *changed.get_mut(&mut content) ^= 1;
            prop_assert!(matches!(fill(third.path(), &content), Err(FillError::Source(_))));
        }
    }
}
