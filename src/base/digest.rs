//! SHA-256, which is the digest for build hashes, manifests and archives.

use std::{
    fmt,
    io::{self, BufReader, Read, Write},
    path::Path,
    sync::Arc,
};

// Its assembly is twice as fast as portable code on processors that have no SHA instructions.
use aws_lc_rs::digest::{Context, SHA256, digest};
use serde::{Deserialize, Serialize};

use super::error::Result;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Digest(Arc<str>);

#[derive(Debug, thiserror::Error)]
#[error("`{0}` is not a SHA-256 digest, which has 64 hexadecimal digits")]
pub struct NotADigest(String);

impl Digest {
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self::from_bytes(digest(&SHA256, bytes.as_ref()).as_ref())
    }

    fn from_bytes(bytes: &[u8]) -> Self {
        let mut digits = [0; 64];
        hex::encode_to_slice(bytes, &mut digits).expect("a SHA-256 digest has 32 bytes");
        Self(str::from_utf8(&digits).expect("digits are text").into())
    }

    pub fn of_file(path: &Path) -> Result<Self> {
        let mut hasher = Hasher::default();
        io::copy(
            &mut BufReader::with_capacity(1 << 17, fs_err::File::open(path)?),
            &mut hasher,
        )?;
        Ok(hasher.finish())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Reads the form that container registries use: `sha256:` and the digits.
    pub fn from_oci(text: &str) -> Option<Self> {
        text.strip_prefix("sha256:")?.to_owned().try_into().ok()
    }

    pub fn to_oci(&self) -> String {
        format!("sha256:{self}")
    }

    /// The first 16 digits, which are in the name of a prefix's directory.
    pub fn short(&self) -> &str {
        &self.0[..16]
    }

    /// The form in which `stack` shows a hash and users type it: `/3f9a77c1`.
    pub fn handle(&self) -> String {
        format!("/{}", &self.0[..8])
    }
}

impl TryFrom<String> for Digest {
    type Error = NotADigest;

    fn try_from(text: String) -> Result<Self, NotADigest> {
        if text.len() != 64 || !text.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Err(NotADigest(text));
        }
        Ok(Self(text.to_ascii_lowercase().into()))
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[derive(Clone)]
pub struct Hasher(Context);

impl Default for Hasher {
    fn default() -> Self {
        Self(Context::new(&SHA256))
    }
}

impl Hasher {
    pub fn update(&mut self, bytes: impl AsRef<[u8]>) {
        self.0.update(bytes.as_ref());
    }

    /// Adds one of several values. Its length goes first, so that `["ab", "c"]` and `["a", "bc"]` get different digests.
    pub fn field(&mut self, bytes: impl AsRef<[u8]>) {
        self.update((bytes.as_ref().len() as u64).to_le_bytes());
        self.update(bytes);
    }

    pub fn finish(self) -> Digest {
        Digest::from_bytes(self.0.finish().as_ref())
    }
}

impl Write for Hasher {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Wraps a reader or a writer, and computes the digest and the size of the bytes that pass through it.
pub struct DigestStream<T> {
    inner: T,
    hasher: Hasher,
    size: u64,
}

impl<T> DigestStream<T> {
    pub fn new(inner: T) -> Self {
        Self {
            inner,
            hasher: Hasher::default(),
            size: 0,
        }
    }

    fn record(&mut self, bytes: &[u8]) -> usize {
        self.hasher.update(bytes);
        self.size += bytes.len() as u64;
        bytes.len()
    }

    pub fn finish(self) -> (Digest, u64) {
        (self.hasher.finish(), self.size)
    }
}

impl<R: Read> Read for DigestStream<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.inner.read(buffer)?;
        Ok(self.record(&buffer[..count]))
    }
}

impl<W: Write> Write for DigestStream<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = self.inner.write(bytes)?;
        Ok(self.record(&bytes[..count]))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush()
    }
}
