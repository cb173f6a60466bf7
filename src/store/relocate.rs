//! Copies a prefix to another root. All roots have the same length, so relocation replaces the bytes at each offset
//! that the manifest lists, and nothing else changes.

use std::{
    io::{self, Read},
    path::Path,
    time::SystemTime,
};

use super::{Content, FileRecord, Root};
use crate::base::{
    digest::{Digest, Hasher},
    files::is_executable,
};

const BLANK: [u8; Root::LENGTH] = [0; Root::LENGTH];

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

/// Opens a regular file of a prefix for [`Relocated`]. It first compares the type, size and mode with the manifest.
pub fn open_listed_file(prefix: &Path, file: &FileRecord) -> io::Result<(fs_err::File, SystemTime)> {
    let path = prefix.join(&file.path);
    let metadata = fs_err::symlink_metadata(&path)?;
    let is_as_listed = matches!(file.content, Content::File { size, executable, .. }
        if metadata.is_file() && metadata.len() == size && is_executable(&metadata) == executable);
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
    use crate::{
        base::lock::Locks,
        store::{FillError, Manifest, Store},
    };

    /// Returns a few bytes at a time, as a network does.
    struct SlowReader<'a>(&'a [u8], usize);

    impl Read for SlowReader<'_> {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            let most = buffer.len().min(self.1);
            self.0.read(&mut buffer[..most])
        }
    }

    fn store(length: usize) -> Store {
        Store::open(Path::new(&format!("/{}", "c".repeat(length))), Locks::Off).unwrap()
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
            let store = store(new);
            let (old, new) = (self::store(old).root, store.root.clone());
            let (first, second, third) = (tempfile::tempdir()?, tempfile::tempdir()?, tempfile::tempdir()?);
            let mut content = parts.join(old.as_str().as_bytes());
            std::fs::write(first.path().join("data"), &content)?;
            std::os::unix::fs::symlink(old.path().join("opt/x"), first.path().join("link"))?;
            let manifest = Manifest::scan_prefix(first.path(), &old, &[]).unwrap().manifest;
            let fill = |into: &Path, content: &[u8]| {
                store.fill(&manifest, into, Some(&old), |_| Ok((SlowReader(content, step), SystemTime::UNIX_EPOCH)))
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
