//! Finds and opens compressed streams. They can start anywhere in a file, as in a zip or a tar archive.

use std::io::{self, BufRead, Read};

/// The most memory that an xz stream may ask for. `xz -9` needs 65 MiB.
const XZ_MEMORY_KIB: u32 = 256 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Compression {
    Gzip,
    /// One member of a zip archive, such as a wheel, a jar or a zipapp.
    ZipMember,
    Bzip2,
    Xz,
    Zstd,
    Zlib,
    /// A format that is recognised, but that cannot be read.
    Unsupported,
}

/// The bytes that start a stream, for formats that are searched for at every offset.
pub(super) fn signatures() -> Vec<(Vec<u8>, Compression)> {
    let mut signatures = vec![
        (b"\x1f\x8b\x08".to_vec(), Compression::Gzip),
        (b"PK\x03\x04".to_vec(), Compression::ZipMember),
        (b"\xfd7zXZ\0".to_vec(), Compression::Xz),
        (b"\x28\xb5\x2f\xfd".to_vec(), Compression::Zstd),
    ];
    for level in 1..=9 {
        signatures.push((format!("BZh{level}1AY&SY").into_bytes(), Compression::Bzip2));
    }
    signatures
}

impl Compression {
    /// Recognises the formats that count only at the start of a file, because their signatures occur by chance elsewhere.
    pub fn at_start(start: &[u8]) -> Option<Self> {
        // lz4, 7z, compress, lzip, rar and lzma.
        let unsupported: [&[u8]; 6] = [
            b"\x04\x22\x4d\x18",
            b"7z\xbc\xaf\x27\x1c",
            b"\x1f\x9d\x90",
            b"LZIP\x01",
            b"Rar!\x1a\x07",
            b"\x5d\0\0\x80\0",
        ];
        if unsupported.iter().any(|signature| start.starts_with(signature)) {
            return Some(Self::Unsupported);
        }
        matches!(start, [0x78, 0x01 | 0x5e | 0x9c | 0xda, ..]).then_some(Self::Zlib)
    }

    /// Opens the one stream that starts at the reader's position. `next_member` is the distance to the next zip member.
    ///
    /// The error is [`io::ErrorKind::Unsupported`] for a real stream that cannot be read.
    pub fn open<'a>(self, source: impl BufRead + 'a, next_member: u64) -> io::Result<Box<dyn Read + 'a>> {
        Ok(match self {
            Self::Gzip => Box::new(flate2::bufread::GzDecoder::new(source)),
            Self::ZipMember => open_zip_member(source, next_member)?,
            Self::Bzip2 => Box::new(bzip2::bufread::BzDecoder::new(source)),
            Self::Xz => Box::new(lzma_rust2::XzReader::new_mem_limit(source, false, XZ_MEMORY_KIB)),
            Self::Zstd => Box::new(zstd::Decoder::with_buffer(source)?.single_frame()),
            Self::Zlib => Box::new(flate2::bufread::ZlibDecoder::new(source)),
            Self::Unsupported => return Err(io::ErrorKind::Unsupported.into()),
        })
    }
}

/// Reads a local file header of the zip format, and opens the data after it.
fn open_zip_member<'a>(mut source: impl BufRead + 'a, next_member: u64) -> io::Result<Box<dyn Read + 'a>> {
    const ENCRYPTED: u16 = 1;
    const SIZE_FOLLOWS_DATA: u16 = 1 << 3;
    let mut header = [0; 30];
    source.read_exact(&mut header)?;
    let field = |offset: usize| u16::from_le_bytes([header[offset], header[offset + 1]]);
    let (version, flags, method) = (header[4], field(6), field(8));
    let size = u32::from_le_bytes([header[18], header[19], header[20], header[21]]);
    let mut name = vec![0; field(26).into()];
    source.read_exact(&mut name)?;
    // Programs that read zip files contain the signature too.
    if !(10..=63).contains(&version) || method > 99 || name.is_empty() || name.iter().any(u8::is_ascii_control) {
        return Err(io::ErrorKind::InvalidData.into());
    }
    io::copy(&mut (&mut source).take(field(28).into()), &mut io::sink())?;
    match method {
        _ if flags & ENCRYPTED != 0 => Err(io::ErrorKind::Unsupported.into()),
        // A member that is stored without compression has a checksum, so a root in it cannot be replaced either.
        0 if flags & SIZE_FOLLOWS_DATA != 0 || size == u32::MAX => Ok(Box::new(source.take(next_member))),
        0 => Ok(Box::new(source.take(size.into()))),
        8 => Ok(Box::new(flate2::bufread::DeflateDecoder::new(source))),
        // The data of these methods starts with a signature of its own, so it is found as a separate stream.
        12 | 93 | 95 => Ok(Box::new(io::empty())),
        _ => Err(io::ErrorKind::Unsupported.into()),
    }
}
