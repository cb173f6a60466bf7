//! Reads a new prefix once, to make its manifest and to find out what it refers to.
//!
//! | Found | Result |
//! |---|---|
//! | The whole root, in a file or a link's target | The manifest lists it, and relocation replaces it |
//! | A piece of the padding: cut up by a compiler, in a file's name, in UTF-16 or UTF-32, or compressed | The prefix is immovable |
//! | Content that cannot be searched | The prefix is immovable |
//! | The short hash of another prefix, in any of these forms | The prefix refers to that one |

use std::{
    io::{self, BufReader, Read, Seek, SeekFrom},
    path::Path,
};

use aho_corasick::{AhoCorasick, MatchKind};
use memchr::memmem::Finder;
use walkdir::WalkDir;

use super::{
    Content, FileRecord, Key, Manifest, Root,
    compressed::{self, Compression},
    elf,
};
use crate::base::{
    digest::Hasher,
    error::{Error, ErrorKind, Result},
    files::is_executable,
};

const CHUNK: usize = 256 << 10;
/// The end of a chunk is searched again with the next one, because a match may continue there. No pattern is longer.
const OVERLAP: usize = Root::LENGTH - 1 + Root::PIECE - 1;
const ANCHOR: usize = 4;
/// How many bytes may be decompressed for one file.
const MAX_DECOMPRESSED: u64 = 1 << 30;
/// Each stream counts as this many more bytes, which limits the number of streams.
const STREAM_COST: u64 = 4 << 10;
/// How many levels of archives inside archives are opened.
const MAX_DEPTH: usize = 4;
/// A larger archive inside an archive is unpacked to a temporary file.
const MAX_IN_MEMORY: usize = 16 << 20;

/// Why a file cannot be relocated. Each text completes the sentence "`FILE` has …".
type Obstacle = &'static str;
const CUT: Obstacle = "a path that was cut into pieces";
const WIDE: Obstacle = "the path in a wide string";
const COMPRESSED: Obstacle = "the path in compressed data";
const UNREADABLE: Obstacle = "compressed data that cannot be searched for paths";
const TOO_LARGE: Obstacle = "too much compressed data to search for paths";

pub struct Scan {
    pub manifest: Manifest,
    /// Why the prefix works only under its own root. `None` means that it can be relocated.
    pub immovable: Option<String>,
    /// The candidates that the prefix refers to, in their given order.
    pub references: Vec<Key>,
}

impl Manifest {
    /// Reads a whole prefix. `candidates` are the other prefixes that its build could see, directly or indirectly.
    pub fn scan_prefix(prefix: &Path, root: &Root, candidates: &[Key]) -> Result<Scan> {
        let mut scanner = Scanner::new(root, candidates)?;
        let (mut files, mut immovable) = (Vec::new(), None);
        let mut buffer = Vec::with_capacity(CHUNK + OVERLAP);
        for entry in WalkDir::new(prefix).min_depth(1).sort_by_file_name() {
            let entry = entry?;
            let path = utf8_name(entry.path().strip_prefix(prefix).unwrap_or(entry.path()))?;
            let (content, mut obstacle) = if entry.file_type().is_dir() {
                (Content::Directory, None)
            } else if entry.file_type().is_symlink() {
                scanner.link(entry.path())?
            } else if entry.file_type().is_file() {
                scanner.file(entry.path(), &mut buffer)?
            } else {
                let message = format!("`{path}` in the prefix is not a file, a directory or a link");
                return Err(Error::new(ErrorKind::Build, message).help("remove it in the recipe's `steps`"));
            };
            if scanner.pieces.is_match(&path) {
                obstacle.get_or_insert("the path in its name");
            }
            if let Some(obstacle) = obstacle {
                immovable.get_or_insert_with(|| format!("`{path}` has {obstacle}"));
            }
            files.push(FileRecord { path, content });
        }
        let referenced = candidates
            .iter()
            .zip(scanner.is_referenced)
            .filter(|(_, is_referenced)| *is_referenced);
        let references = referenced.map(|(key, _)| key.clone()).collect();
        Ok(Scan {
            manifest: Self { files },
            immovable,
            references,
        })
    }
}

/// The library uses vector instructions only for leftmost matches.
fn finder(patterns: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Result<AhoCorasick> {
    let finder = AhoCorasick::builder()
        .match_kind(MatchKind::LeftmostFirst)
        .build(patterns);
    finder.map_err(|cause| Error::other(format!("cannot search the prefix: {cause}")))
}

fn utf8_name(path: &Path) -> Result<String> {
    path.to_str().map(str::to_owned).ok_or_else(|| {
        Error::new(
            ErrorKind::Build,
            format!("the name {path:?} in the prefix is not UTF-8"),
        )
        .help("rename or remove it in the recipe's `steps`")
    })
}

/// What was found so far in a file, or in one stream of decompressed data.
#[derive(Default)]
struct Findings {
    has_piece: bool,
    has_wide_string: bool,
    /// The offsets at which a compressed stream may start, in ascending order.
    streams: Vec<(u64, Compression)>,
}

struct Scanner<'a> {
    root: Finder<'a>,
    /// Every run of [`Root::PIECE`] bytes of the padding.
    pieces: AhoCorasick,
    /// Each piece contains one of these shorter runs. They are few enough to be searched for with vector instructions.
    anchors: AhoCorasick,
    /// The start of the padding in UTF-16 and in UTF-32. It has no zeros at its ends, so it matches both byte orders.
    wide_paddings: [Finder<'static>; 2],
    signatures: AhoCorasick,
    /// The format of each signature.
    compressions: Vec<Compression>,
    /// The short hash of each candidate, and whether it was found.
    hashes: AhoCorasick,
    is_referenced: Vec<bool>,
    /// How many more bytes may be decompressed for the current file.
    budget: u64,
}

impl<'a> Scanner<'a> {
    fn new(root: &'a Root, candidates: &[Key]) -> Result<Self> {
        let padding = root.padding().as_bytes();
        let wide_padding = |width: usize| {
            let letters: Vec<&[u8]> = padding[..Root::PIECE].chunks(1).collect();
            Finder::new(&letters.join(&[0; 3][..width - 1])).into_owned()
        };
        let (signatures, compressions): (Vec<_>, Vec<_>) = compressed::signatures().into_iter().unzip();
        Ok(Self {
            root: Finder::new(root.as_str()),
            pieces: finder(padding.windows(Root::PIECE))?,
            anchors: finder(padding.windows(ANCHOR).step_by(Root::PIECE - ANCHOR + 1))?,
            wide_paddings: [wide_padding(2), wide_padding(4)],
            signatures: finder(signatures)?,
            compressions,
            hashes: finder(candidates.iter().map(|key| key.hash.short()))?,
            is_referenced: vec![false; candidates.len()],
            budget: 0,
        })
    }

    fn link(&mut self, path: &Path) -> Result<(Content, Option<Obstacle>)> {
        let target = utf8_name(&fs_err::read_link(path)?)?;
        self.find_references(target.as_bytes());
        let root = String::from_utf8_lossy(self.root.needle());
        let target: Vec<String> = target.split(&*root).map(str::to_owned).collect();
        let is_cut = target.iter().any(|part| self.pieces.is_match(part));
        Ok((
            Content::Link { target },
            is_cut.then_some("a part of the path, in its target"),
        ))
    }

    fn file(&mut self, path: &Path, buffer: &mut Vec<u8>) -> Result<(Content, Option<Obstacle>)> {
        let mut file = fs_err::File::open(path)?;
        let executable = is_executable(&file.metadata()?);
        let (mut hasher, mut roots, mut findings) = (Hasher::default(), Vec::new(), Findings::default());
        // `start` is the buffer's offset in the file. The buffer's first `hashed` bytes are already in the digest.
        let (mut start, mut hashed, mut is_compiled) = (0, 0, false);
        buffer.clear();
        let size = loop {
            let is_last = (&mut file).take(CHUNK as u64).read_to_end(buffer)? < CHUNK;
            if start == 0 {
                is_compiled = elf::is_compiled(buffer);
            }
            let mut from = 0;
            while let Some(found) = self.root.find(&buffer[from..]) {
                roots.push(start + (from + found) as u64);
                from += found + Root::LENGTH;
                buffer[from - Root::LENGTH..from].fill(0);
            }
            // The bytes after `settled` may be the start of a root that ends in the next chunk.
            let settled = if is_last {
                buffer.len()
            } else {
                buffer.len() - (Root::LENGTH - 1)
            };
            self.search(buffer, settled, start, &mut findings);
            hasher.update(&buffer[hashed..settled]);
            if is_last {
                break start + settled as u64;
            }
            hashed = Root::PIECE - 1;
            buffer.drain(..settled - hashed);
            start += (settled - hashed) as u64;
        };

        let mut obstacle = None;
        if is_compiled {
            obstacle = elf::unsearchable_part(file.file());
            // GPU libraries contain gigabytes of kernels compressed with zstd, and a kernel opens no file.
            findings
                .streams
                .retain(|(_, compression)| *compression != Compression::Zstd);
        }
        if findings.has_piece {
            obstacle.get_or_insert(CUT);
        }
        if findings.has_wide_string {
            obstacle.get_or_insert(WIDE);
        }
        self.budget = MAX_DECOMPRESSED;
        let in_streams = self.search_streams(&mut file, &findings.streams, 1, buffer)?;
        Ok((
            Content::File {
                size,
                executable,
                digest: hasher.finish(),
                roots,
            },
            obstacle.or(in_streams),
        ))
    }

    /// Searches one chunk, which is at the offset `start`. Pieces of the padding count only before `settled`.
    fn search(&mut self, chunk: &[u8], settled: usize, start: u64, findings: &mut Findings) {
        let has_piece = |bytes: &[u8]| self.anchors.is_match(bytes) && self.pieces.is_match(bytes);
        findings.has_piece = findings.has_piece || has_piece(&chunk[..settled]);
        findings.has_wide_string |= self.wide_paddings.iter().any(|padding| padding.find(chunk).is_some());
        self.find_references(chunk);
        if findings.has_wide_string {
            let narrow: Vec<u8> = chunk.iter().copied().filter(|byte| *byte != 0).collect();
            self.find_references(&narrow);
        }
        if start == 0
            && let Some(compression) = Compression::at_start(chunk)
        {
            findings.streams.push((0, compression));
        }
        for found in self.signatures.find_iter(chunk) {
            let offset = start + found.start() as u64;
            let is_new = findings.streams.last().is_none_or(|(last, _)| *last < offset);
            // The budget runs out before more streams than this are opened.
            if is_new && findings.streams.len() as u64 <= MAX_DECOMPRESSED / STREAM_COST {
                findings
                    .streams
                    .push((offset, self.compressions[found.pattern().as_usize()]));
            }
        }
    }

    fn find_references(&mut self, bytes: &[u8]) {
        if self.is_referenced.contains(&false) {
            for found in self.hashes.find_iter(bytes) {
                self.is_referenced[found.pattern().as_usize()] = true;
            }
        }
    }

    /// Searches the compressed streams of `source`. It goes on after an obstacle, because it also collects references.
    fn search_streams(
        &mut self,
        source: &mut (impl Read + Seek),
        streams: &[(u64, Compression)],
        depth: usize,
        buffer: &mut Vec<u8>,
    ) -> io::Result<Option<Obstacle>> {
        let mut obstacle = None;
        for (index, &(offset, compression)) in streams.iter().enumerate() {
            if depth > MAX_DEPTH || self.budget < STREAM_COST {
                return Ok(obstacle.or(Some(TOO_LARGE)));
            }
            self.budget -= STREAM_COST;
            let mut next_member = u64::MAX;
            if compression == Compression::ZipMember
                && let Some((next, _)) = streams[index + 1..].iter().find(|(_, other)| *other == compression)
            {
                next_member = next - offset;
            }

            source.seek(SeekFrom::Start(offset))?;
            let mut findings = Findings::default();
            let searched = compression
                .open(BufReader::new(&mut *source), next_member)
                .and_then(|decoder| self.search_decompressed(decoder, &mut findings, buffer));
            if findings.has_piece || findings.has_wide_string {
                obstacle.get_or_insert(COMPRESSED);
            }
            let size = match searched {
                Ok(size) => size,
                Err(cause) => {
                    // Inside a file, a signature followed by invalid data is chance. So are the two bytes of zlib's.
                    let is_real = offset == 0 && compression != Compression::Zlib;
                    if cause.kind() == io::ErrorKind::FileTooLarge {
                        obstacle.get_or_insert(TOO_LARGE);
                    } else if is_real || cause.kind() == io::ErrorKind::Unsupported {
                        obstacle.get_or_insert(UNREADABLE);
                    }
                    continue;
                }
            };

            // Few streams contain others, so the data is kept only then, at the cost of decompressing it again.
            if !findings.streams.is_empty() {
                source.seek(SeekFrom::Start(offset))?;
                let mut inner = tempfile::spooled_tempfile(MAX_IN_MEMORY);
                let mut decoder = compression.open(BufReader::new(&mut *source), next_member)?.take(size);
                let in_inner = match io::copy(&mut decoder, &mut inner) {
                    Ok(_) => self.search_streams(&mut inner, &findings.streams, depth + 1, buffer)?,
                    Err(_) => Some(UNREADABLE),
                };
                obstacle = obstacle.or(in_inner);
            }
        }
        Ok(obstacle)
    }

    /// Returns the size of the data. The error is [`io::ErrorKind::FileTooLarge`] if the budget runs out.
    fn search_decompressed(
        &mut self,
        mut data: impl Read,
        findings: &mut Findings,
        buffer: &mut Vec<u8>,
    ) -> io::Result<u64> {
        let mut start = 0;
        buffer.clear();
        loop {
            let before = buffer.len();
            // The data before an error is searched too.
            let read = (&mut data).take(CHUNK as u64).read_to_end(buffer);
            self.search(buffer, buffer.len(), start, findings);
            let rest = self.budget.checked_sub((buffer.len() - before) as u64);
            self.budget = rest.unwrap_or(0);
            if rest.is_none() {
                return Err(io::ErrorKind::FileTooLarge.into());
            }
            if read? < CHUNK {
                return Ok(start + buffer.len() as u64);
            }
            start += (buffer.len() - OVERLAP) as u64;
            buffer.drain(..buffer.len() - OVERLAP);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;
    use crate::base::digest::Digest;

    fn root() -> Root {
        Root::under(Path::new("/var/cache")).unwrap()
    }

    fn key(name: &str) -> Key {
        Key {
            name: name.parse().unwrap(),
            version: "1.0".parse().unwrap(),
            hash: Digest::of(name),
        }
    }

    fn scan(content: &[u8]) -> Scan {
        let prefix = tempfile::tempdir().unwrap();
        std::fs::write(prefix.path().join("data"), content).unwrap();
        Manifest::scan_prefix(prefix.path(), &root(), &[key("used"), key("unused")]).unwrap()
    }

    fn obstacle(content: &[u8]) -> Option<String> {
        scan(content).immovable.map(|why| why.replace("`data` has ", ""))
    }

    fn gzip(content: &[u8]) -> Vec<u8> {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::best());
        encoder.write_all(content).unwrap();
        encoder.finish().unwrap()
    }

    #[test]
    fn roots_and_pieces_are_found_across_the_end_of_a_chunk() {
        let root = root();
        for offset in (CHUNK - 140..CHUNK + 3).step_by(3) {
            let with = |middle: &[u8]| [&vec![b'x'; offset], middle, b"tail"].concat();
            let blanked = with(&[0; Root::LENGTH]);
            let expected = Content::File {
                size: blanked.len() as u64,
                executable: false,
                digest: Digest::of(&blanked),
                roots: vec![offset as u64],
            };
            let found = scan(&with(root.as_str().as_bytes()));
            assert_eq!((&found.manifest.files[0].content, found.immovable), (&expected, None));
            assert_eq!(
                obstacle(&with(&root.padding().as_bytes()[20..20 + Root::PIECE])).as_deref(),
                Some(CUT)
            );
        }
    }

    #[test]
    fn a_reference_is_found_in_every_form_across_the_end_of_a_chunk() {
        let path = format!("{}/opt/{}", root().as_str(), key("used").directory_name());
        let utf16: Vec<u8> = path.encode_utf16().flat_map(u16::to_be_bytes).collect();
        let utf32: Vec<u8> = path
            .chars()
            .flat_map(|letter| u32::from(letter).to_le_bytes())
            .collect();
        let nested = zstd::encode_all(&[b"header", &gzip(path.repeat(9).as_bytes())[..]].concat()[..], 1).unwrap();
        let forms = [
            (path.into_bytes(), None),
            (utf16, Some(WIDE)),
            (utf32, Some(WIDE)),
            (nested, Some(COMPRESSED)),
        ];
        for (form, expected) in forms {
            for before_end in [2, 30, 50, form.len() - 8] {
                let found = scan(&[&vec![b'x'; CHUNK - before_end][..], &form].concat());
                assert_eq!(found.references, [key("used")]);
                assert_eq!(
                    found.immovable,
                    expected.map(|obstacle| format!("`data` has {obstacle}"))
                );
            }
        }
    }

    #[test]
    fn data_that_cannot_be_searched_is_an_obstacle_and_a_chance_signature_is_not() {
        let harmless = gzip(&b"text".repeat(100));
        assert_eq!(obstacle(&harmless), None);
        for (signature, _) in compressed::signatures() {
            assert_eq!(obstacle(&[b"code", &signature[..], &[0xff; 200]].concat()), None);
        }
        assert_eq!(obstacle(&harmless[..harmless.len() / 2]).as_deref(), Some(UNREADABLE));
        assert_eq!(obstacle(b"\x04\x22\x4d\x18 lz4").as_deref(), Some(UNREADABLE));
        let deep = (0..MAX_DEPTH).fold(harmless, |inner, _| gzip(&inner));
        assert_eq!(obstacle(&deep).as_deref(), Some(TOO_LARGE));
    }

    #[test]
    fn decompression_stops_at_the_budget() {
        let root = root();
        let mut scanner = Scanner::new(&root, &[]).unwrap();
        scanner.budget = 3 * CHUNK as u64;
        let endless = scanner.search_decompressed(io::repeat(0), &mut Findings::default(), &mut Vec::new());
        assert_eq!(endless.unwrap_err().kind(), io::ErrorKind::FileTooLarge);
    }

    #[test]
    fn every_piece_of_the_padding_is_found() {
        let root = Root::under(Path::new("/c")).unwrap();
        let mut scanner = Scanner::new(&root, &[]).unwrap();
        for piece in root.padding().as_bytes().windows(Root::PIECE) {
            let (chunk, mut findings) = ([&[b' '; 70], piece].concat(), Findings::default());
            scanner.search(&chunk, chunk.len(), 0, &mut findings);
            assert!(findings.has_piece, "{}", piece.escape_ascii());
        }
    }
}
