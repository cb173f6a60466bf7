//! The small file that says what a remote has for one hash.
//!
//! Its first line is the record as JSON. Each further line is a signature of exactly that line's bytes.

use serde::{Deserialize, Serialize};

use super::{PublicKey, SigningKey};
use crate::{
    base::{digest::Digest, format, limits},
    store::Entry,
};

/// The version of records, archives and their places on a remote.
pub const FORMAT: u32 = 1;
/// Keeps a signature from meaning anything elsewhere.
const CONTEXT: &[u8] = b"stack record\n";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    pub format: u32,
    pub archive: Blob,
    /// The archive's first member. It is checked before anything is written, since it says where files and roots go.
    pub manifest: Blob,
    pub entry: Entry,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Blob {
    pub digest: Digest,
    pub size: u64,
}

#[derive(Serialize, Deserialize)]
struct Signature {
    key: PublicKey,
    signature: String,
}

pub struct Signed {
    pub record: Record,
    message: Vec<u8>,
    signatures: Vec<Signature>,
}

#[derive(Debug)]
pub enum Unreadable {
    Newer(u32),
    TooLarge,
    Garbage,
}

impl Record {
    pub fn to_bytes(&self, key: Option<&SigningKey>) -> serde_json::Result<Vec<u8>> {
        let mut bytes = serde_json::to_vec(self)?;
        let signature =
            key.map(|key| Signature { key: key.public(), signature: key.sign(&[CONTEXT, &bytes].concat()) });
        if let Some(signature) = signature {
            bytes.push(b'\n');
            serde_json::to_writer(&mut bytes, &signature)?;
        }
        bytes.push(b'\n');
        Ok(bytes)
    }
}

impl Signed {
    pub fn parse(bytes: &[u8]) -> Result<Self, Unreadable> {
        if let Some(format) = format::of_json(bytes).filter(|format| *format > FORMAT) {
            return Err(Unreadable::Newer(format));
        }
        if bytes.len() as u64 > limits::RECORD_BYTES {
            return Err(Unreadable::TooLarge);
        }
        let mut lines = bytes.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii).filter(|line| !line.is_empty());
        let first = lines.next().unwrap_or_default();
        Ok(Self {
            record: serde_json::from_slice(first).map_err(|_| Unreadable::Garbage)?,
            message: [CONTEXT, first].concat(),
            signatures: lines.filter_map(|line| serde_json::from_slice(line).ok()).collect(),
        })
    }

    pub fn is_by(&self, key: &PublicKey) -> bool {
        let claim = self.signatures.iter().find(|claim| claim.key == *key);
        claim.is_some_and(|claim| key.signed(&self.message, &claim.signature))
    }

    pub fn claimed_signer(&self) -> Option<&PublicKey> {
        self.signatures.first().map(|claim| &claim.key)
    }
}
