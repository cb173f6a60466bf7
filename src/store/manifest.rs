//! The list of a prefix's files: each one's digest, and where the root occurs in it.
//!
//! Digests and link targets are taken with the root blanked out, so one manifest fits the prefix wherever it is moved.

use std::{io::Read, os::unix::fs::PermissionsExt, path::Path};

use aho_corasick::AhoCorasick;
use memchr::memmem::Finder;
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::{Root, elf};
use crate::base::{
    digest::{Digest, Hasher},
    error::{Error, ErrorKind, Result},
};

const CHUNK: usize = 256 << 10;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Manifest {
    /// A directory comes before what it holds.
    pub files: Vec<FileRecord>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileRecord {
    pub path: String,
    #[serde(flatten)]
    pub content: Content,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Content {
    #[serde(rename = "folder")]
    Directory,
    File {
        size: u64,
        executable: bool,
        /// Of the content, with zeros in place of each root.
        digest: Digest,
        /// The offset of each root.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        roots: Vec<u64>,
    },
    /// The target is these parts with the root between them.
    Link { target: Vec<String> },
}

impl Manifest {
    /// Reads a whole prefix. The second value says why it cannot be moved to another root, if so.
    pub fn scan(prefix: &Path, root: &Root) -> Result<(Self, Option<String>)> {
        let mut scanner = Scanner::new(root);
        let (mut files, mut immovable) = (Vec::new(), None);
        for entry in WalkDir::new(prefix).min_depth(1).sort_by_file_name() {
            let entry = entry?;
            let path = text_of(entry.path().strip_prefix(prefix).unwrap_or(entry.path()))?;
            let (content, hidden) = if entry.file_type().is_dir() {
                (Content::Directory, None)
            } else if entry.file_type().is_symlink() {
                let target = text_of(&fs_err::read_link(entry.path())?)?;
                let target: Vec<String> = target.split(root.as_str()).map(str::to_owned).collect();
                let cut = target.iter().any(|part| scanner.pieces.is_match(part));
                (Content::Link { target }, cut.then_some("a part of the path, in its target"))
            } else if entry.file_type().is_file() {
                scanner.file(entry.path())?
            } else {
                return Err(Error::new(
                    ErrorKind::Build,
                    format!("`{path}` in the prefix is not a file, a directory or a link"),
                )
                .help("remove it in the recipe's `steps`"));
            };
            let in_name = scanner.pieces.is_match(&path).then_some("the path in its name");
            immovable = immovable.or_else(|| Some(format!("`{path}` has {}", hidden.or(in_name)?)));
            files.push(FileRecord { path, content });
        }
        Ok((Self { files }, immovable))
    }
}

fn text_of(path: &Path) -> Result<String> {
    path.to_str().map(str::to_owned).ok_or_else(|| {
        Error::new(ErrorKind::Build, format!("the name {path:?} in the prefix is not UTF-8"))
            .help("rename or remove it in the recipe's `steps`")
    })
}

struct Scanner<'a> {
    root: Finder<'a>,
    pieces: AhoCorasick,
    buffer: Vec<u8>,
}

impl<'a> Scanner<'a> {
    fn new(root: &'a Root) -> Self {
        let pieces =
            AhoCorasick::new(root.padding().as_bytes().windows(Root::PIECE)).expect("the pieces are few and short");
        Self { root: Finder::new(root.as_str()), pieces, buffer: Vec::with_capacity(CHUNK + 2 * Root::LENGTH) }
    }

    /// One pass in chunks. The end of each is carried over, since a root or a piece may go on in the next.
    fn file(&mut self, path: &Path) -> Result<(Content, Option<&'static str>)> {
        let mut file = fs_err::File::open(path)?;
        let executable = file.metadata()?.permissions().mode() & 0o100 != 0;
        let (mut hasher, mut roots, mut hidden) = (Hasher::default(), Vec::new(), None);
        let (mut start, mut hashed) = (0, 0);
        let buffer = &mut self.buffer;
        buffer.clear();
        loop {
            let at_end = (&mut file).take(CHUNK as u64).read_to_end(buffer)? < CHUNK;
            if start == 0 && elf::is_compiled(buffer) {
                hidden = elf::hiding_place(file.file());
            }
            let mut from = 0;
            while let Some(found) = self.root.find(&buffer[from..]) {
                roots.push(start + (from + found) as u64);
                from += found + Root::LENGTH;
                buffer[from - Root::LENGTH..from].fill(0);
            }
            let settled = if at_end { buffer.len() } else { buffer.len() - (Root::LENGTH - 1) };
            if hidden.is_none() && self.pieces.is_match(&buffer[..settled]) {
                hidden = Some("a path that was cut into pieces");
            }
            hasher.update(&buffer[hashed..settled]);
            if at_end {
                let size = start + settled as u64;
                return Ok((Content::File { size, executable, digest: hasher.finish(), roots }, hidden));
            }
            hashed = Root::PIECE - 1;
            buffer.drain(..settled - hashed);
            start += (settled - hashed) as u64;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scan(content: &[u8], root: &Root) -> (Content, Option<String>) {
        let prefix = tempfile::tempdir().unwrap();
        std::fs::write(prefix.path().join("data"), content).unwrap();
        let (mut manifest, immovable) = Manifest::scan(prefix.path(), root).unwrap();
        (manifest.files.remove(0).content, immovable)
    }

    #[test]
    fn roots_and_pieces_are_found_across_the_end_of_a_chunk() {
        let root = Root::under(Path::new("/var/cache")).unwrap();
        for offset in (CHUNK - 140..CHUNK + 3).step_by(3) {
            let with = |middle: &[u8]| [&vec![b'x'; offset], middle, b"tail"].concat();
            let blanked = with(&[0; Root::LENGTH]);
            let expected = Content::File {
                size: blanked.len() as u64,
                executable: false,
                digest: Digest::of(&blanked),
                roots: vec![offset as u64],
            };
            assert_eq!(scan(&with(root.as_str().as_bytes()), &root), (expected, None));
            let piece = &root.padding().as_bytes()[20..20 + Root::PIECE];
            assert_eq!(scan(&with(piece), &root).1.as_deref(), Some("`data` has a path that was cut into pieces"));
        }
    }
}
