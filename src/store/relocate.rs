//! Moves a prefix to another root: one same-length substitution at each offset that its manifest lists.

use std::{
    collections::HashSet,
    io::{self, Read, Write},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    time::SystemTime,
};

use super::{
    Content, Entry, FileRecord, Key, Manifest, Root, Store,
    parallel_writer::{self, ParallelWriter, SmallFile},
};
use crate::base::{
    digest::{Digest, Hasher},
    error::{Error, Result},
    files, limits,
    lock::Lock,
};

const BLANK: [u8; Root::LENGTH] = [0; Root::LENGTH];

/// Tells bad content from trouble with the place that it goes to.
#[derive(Debug)]
pub enum Broken {
    Source(io::Error),
    Target(Error),
}

/// Reads one file of a manifest with another root in it, and fails at the end unless the content is as listed.
/// No root stands for zeros, as in an archive.
pub struct Relocated<'a, R> {
    source: R,
    path: &'a str,
    size: u64,
    digest: &'a Digest,
    /// Those that are not yet passed.
    roots: &'a [u64],
    from: &'a [u8],
    to: &'a [u8],
    position: u64,
    hasher: Hasher,
}

impl<'a, R: Read> Relocated<'a, R> {
    /// None for a directory or a link.
    pub fn new(source: R, file: &'a FileRecord, from: Option<&'a Root>, to: Option<&'a Root>) -> Option<Self> {
        let Content::File { size, digest, roots, .. } = &file.content else {
            return None;
        };
        let bytes = |root: Option<&'a Root>| root.map_or(&BLANK[..], |root| root.as_str().as_bytes());
        let (from, to, hasher) = (bytes(from), bytes(to), Hasher::default());
        Some(Self { source, path: &file.path, size: *size, digest, roots, from, to, position: 0, hasher })
    }

    fn differs(&self) -> io::Error {
        io::Error::new(io::ErrorKind::InvalidData, format!("`{}` differs from the manifest", self.path))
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
            let here = (low - start) as usize..(high - start) as usize;
            let part = (low - root) as usize..(high - root) as usize;
            if buffer[here.clone()] != self.from[part.clone()] {
                return Err(self.differs());
            }
            self.hasher.update(&buffer[hashed..here.start]);
            self.hasher.update(&BLANK[part.clone()]);
            hashed = here.end;
            buffer[here].copy_from_slice(&self.to[part]);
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
    /// Refuses a list that would lead out of its prefix. A path's parent must be a listed directory, so it is never a
    /// link.
    fn check(&self) -> io::Result<()> {
        let refuse = |why: String| Err(io::Error::new(io::ErrorKind::InvalidData, why));
        if self.files.len() as u64 > limits::UNPACKED_FILES {
            return refuse(format!("it has more files than the limit of {}", limits::UNPACKED_FILES));
        }
        let (mut directories, mut seen, mut total) = (HashSet::new(), HashSet::new(), 0_u64);
        for FileRecord { path, content } in &self.files {
            if path.contains('\0') || path.split('/').any(|part| matches!(part, "" | "." | "..")) {
                return refuse(format!("the path {path:?} leads out of the prefix"));
            }
            if path.rsplit_once('/').is_some_and(|(parent, _)| !directories.contains(parent)) {
                return refuse(format!("the path {path:?} leads through something that is not a directory"));
            }
            if !seen.insert(path) {
                return refuse(format!("the path {path:?} is there twice"));
            }
            match content {
                Content::Directory => drop(directories.insert(path.as_str())),
                Content::Link { .. } => {}
                Content::File { size, roots, .. } => {
                    total = total.saturating_add(*size);
                    let after = |free, root: &u64| root.checked_add(Root::LENGTH as u64).filter(|_| *root >= free);
                    if roots.iter().try_fold(0, after).is_none_or(|end| end > *size) {
                        return refuse(format!("the roots of {path:?} overlap or lie outside it"));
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

    /// Fills the empty directory `prefix`. `open` gives each file's content, which names the root `from`, and its time.
    pub fn fill<R: Read>(
        &self,
        prefix: &Path,
        from: Option<&Root>,
        to: &Root,
        mut open: impl FnMut(&FileRecord) -> io::Result<(R, SystemTime)>,
    ) -> Result<(), Broken> {
        self.check().map_err(Broken::Source)?;
        let target = |cause: io::Error| Broken::Target(cause.into());
        let mut buffer = vec![0; parallel_writer::LARGEST_SMALL_FILE as usize];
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
                        // The time is kept, since Python's byte code is valid only for a source file of the same time.
                        let (source, modified) = open(file).map_err(Broken::Source)?;
                        let mut source = Relocated::new(source, file, from, Some(to)).expect("it is a file");
                        if size <= parallel_writer::LARGEST_SMALL_FILE {
                            let mut content = Vec::with_capacity(size as usize);
                            source.read_to_end(&mut content).map_err(Broken::Source)?;
                            parallel_writer.add(SmallFile { path, executable, modified, content }).map_err(target)?;
                            continue;
                        }
                        let mut copy = parallel_writer::create(&path, executable).map_err(target)?;
                        while let count @ 1.. = source.read(&mut buffer).map_err(Broken::Source)? {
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

impl Entry {
    /// Why this prefix cannot be moved to `root`, if so.
    pub fn tie_elsewhere(&self, root: &Root) -> Option<String> {
        let why = self.immovable.as_ref().filter(|_| self.root != *root)?;
        Some(format!("it cannot be relocated from the cache directory {}: {why}", self.root.cache()))
    }
}

impl Store {
    /// The entry of a prefix that came here when the cache directory was moved or copied, and still names the old
    /// place.
    pub fn stranded(&self, key: &Key) -> Option<Entry> {
        self.entry(key).ok().filter(|entry| entry.root != self.root && self.stranded_prefix(entry).is_dir())
    }

    pub(super) fn stranded_prefix(&self, entry: &Entry) -> PathBuf {
        self.cache.join(entry.root.padding()).join("opt").join(entry.key.directory_name())
    }

    /// Relocates a stranded prefix and publishes it.
    pub fn adopt(&self, entry: &Entry, held: &Lock) -> Result<(), Broken> {
        let key = &entry.key;
        let manifest = self.manifest(key).map_err(|error| Broken::Source(io::Error::other(error)))?;
        // Two cache directories of one length have the same padding, so the old prefix may be where the new one goes.
        let aside = self.build_dir(key);
        let prepare = || {
            files::fresh_dir(&aside)?;
            files::remove(&self.link(key))?;
            fs_err::rename(self.stranded_prefix(entry), &aside)?;
            self.begin(key, held)
        };
        let prefix = prepare().map_err(Broken::Target)?;
        let filled = manifest.fill(&prefix, Some(&entry.root), &self.root, |file| open_plain(&aside, file));
        files::remove(&aside).map_err(Broken::Target)?;
        if filled.is_err() {
            self.remove(key, held).map_err(Broken::Target)?;
            return filled;
        }
        self.publish(&Entry { root: self.root.clone(), ..entry.clone() }, &manifest, held).map_err(Broken::Target)
    }
}

/// Opens a file of a prefix for [`Relocated`], after checking what that cannot see.
pub fn open_plain(prefix: &Path, file: &FileRecord) -> io::Result<(fs_err::File, SystemTime)> {
    let path = prefix.join(&file.path);
    let found = fs_err::symlink_metadata(&path)?;
    let is_as_listed = matches!(file.content, Content::File { size, executable, .. }
        if found.is_file() && found.len() == size && (found.permissions().mode() & 0o100 != 0) == executable);
    if !is_as_listed {
        return Err(io::Error::new(io::ErrorKind::InvalidData, format!("`{}` differs from the manifest", file.path)));
    }
    Ok((fs_err::File::open(path)?, found.modified()?))
}

#[cfg(test)]
mod tests {
    use proptest::{
        prelude::*,
        test_runner::{Config, RngSeed},
    };

    use super::*;

    /// Gives a few bytes at a time, as a network does.
    struct Drip<'a>(&'a [u8], usize);

    impl Read for Drip<'_> {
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
            let (manifest, _) = Manifest::scan(first.path(), &old).unwrap();
            let fill = |into: &Path, content: &[u8]| {
                manifest.fill(into, Some(&old), &new, |_| Ok((Drip(content, step), SystemTime::UNIX_EPOCH)))
            };

            fill(second.path(), &content).unwrap();
            prop_assert_eq!(std::fs::read(second.path().join("data"))?, parts.join(new.as_str().as_bytes()));
            prop_assert_eq!(std::fs::read_link(second.path().join("link"))?, new.path().join("opt/x"));
            prop_assert_eq!(&Manifest::scan(second.path(), &new).unwrap().0, &manifest);

            prop_assume!(!content.is_empty());
            *changed.get_mut(&mut content) ^= 1;
            prop_assert!(matches!(fill(third.path(), &content), Err(Broken::Source(_))));
        }
    }
}
