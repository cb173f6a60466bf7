//! Ed25519 keys and their text form. No message quotes its input, because the input may be a secret key.

use std::fmt;

use ed25519_dalek::{Signature, Signer, VerifyingKey};
use serde::{Deserialize, Serialize};

use crate::base::{
    environ::Environ,
    error::{Error, Result},
    limits,
    text::Text,
};

const PUBLIC: &str = "stack-public-";
const SECRET: &str = "stack-secret-";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct PublicKey(VerifyingKey);

pub struct SigningKey(ed25519_dalek::SigningKey);

impl PublicKey {
    pub fn parse(text: &str) -> Result<Self> {
        if text.to_ascii_lowercase().contains(SECRET) {
            return Err(Error::usage("this is a signing key, which must stay secret")
                .help(format!("give its public key, which starts with `{PUBLIC}`")));
        }
        let key = decode(text, PUBLIC).and_then(|bytes| VerifyingKey::from_bytes(&bytes).ok());
        key.map(Self).ok_or_else(|| not_a_key("public", PUBLIC))
    }

    /// Reads a variable that lists keys, or files of keys, separated by commas or white space.
    pub fn from_variable(environ: &Environ, name: &str) -> Result<Vec<Self>> {
        let read = || {
            let value = file_or_value(environ, environ.get(name).unwrap_or_default())?;
            let texts = words(&value)
                .map(|word| file_or_value(environ, word))
                .collect::<Result<Vec<_>>>()?;
            texts
                .iter()
                .flat_map(|text| words(text))
                .map(Self::parse)
                .collect::<Result<Vec<_>>>()
        };
        read().map_err(|error| error.context(name))
    }

    pub(super) fn verifies(&self, message: &[u8], signature: &str) -> bool {
        let signature = hex::decode(signature)
            .ok()
            .and_then(|bytes| Signature::from_slice(&bytes).ok());
        signature.is_some_and(|signature| self.0.verify_strict(message, &signature).is_ok())
    }
}

impl fmt::Display for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{PUBLIC}{}", hex::encode(self.0.as_bytes()))
    }
}

impl TryFrom<String> for PublicKey {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        Self::parse(&text)
    }
}

impl From<PublicKey> for String {
    fn from(key: PublicKey) -> Self {
        key.to_string()
    }
}

impl SigningKey {
    pub fn generate() -> Result<Self> {
        let mut seed = [0; 32];
        getrandom::fill(&mut seed).map_err(std::io::Error::other)?;
        Ok(Self(ed25519_dalek::SigningKey::from_bytes(&seed)))
    }

    /// Reads a variable that contains the key, or the path of a file with the key.
    pub fn from_variable(environ: &Environ, name: &str) -> Result<Option<Self>> {
        let read = |value| {
            let seed = decode(&file_or_value(environ, value)?, SECRET).ok_or_else(|| not_a_key("signing", SECRET))?;
            Ok(Self(ed25519_dalek::SigningKey::from_bytes(&seed)))
        };
        environ
            .get(name)
            .map(read)
            .transpose()
            .map_err(|error: Error| error.context(name))
    }

    pub fn public(&self) -> PublicKey {
        PublicKey(self.0.verifying_key())
    }

    pub fn reveal(&self) -> String {
        format!("{SECRET}{}", hex::encode(self.0.to_bytes()))
    }

    pub(super) fn sign(&self, message: &[u8]) -> String {
        hex::encode(self.0.sign(message).to_bytes())
    }
}

fn decode(text: &str, prefix: &str) -> Option<[u8; 32]> {
    let text = text.trim_start_matches('\u{feff}').trim().to_ascii_lowercase();
    hex::decode(text.strip_prefix(prefix)?).ok()?.try_into().ok()
}

fn not_a_key(kind: &str, prefix: &str) -> Error {
    Error::usage(format!(
        "this is not a {kind} key, which is `{prefix}` and 64 hexadecimal digits"
    ))
    .help("`stack cache keygen` makes a pair; a variable may also name a file that contains the key")
}

/// Returns the file's content if `value` is the path of a file, and otherwise `value` itself.
fn file_or_value(environ: &Environ, value: &str) -> Result<String> {
    let path = environ.absolute(value.trim());
    Ok(if path.is_file() {
        Text::read(&path, limits::FILE_BYTES)?.content.clone()
    } else {
        value.to_owned()
    })
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| letter == ',' || letter.is_whitespace())
        .filter(|word| !word.is_empty())
}
