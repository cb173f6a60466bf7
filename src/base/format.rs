//! Reads the format version of a stored JSON document. The version is read first, because a later release may change the rest.

use std::fmt::Display;

use serde::Deserialize;

use super::error::{Error, Result};

/// Every release writes `format` as the first key, so this also works on a truncated document.
pub fn of_json(document: &[u8]) -> Option<u32> {
    let key = document
        .trim_ascii_start()
        .strip_prefix(b"{")?
        .trim_ascii_start()
        .strip_prefix(b"\"format\"")?;
    let value = key.trim_ascii_start().strip_prefix(b":")?;
    u32::deserialize(&mut serde_json::Deserializer::from_slice(value)).ok()
}

pub fn refuse_newer(what: impl Display, document: &[u8], known: u32) -> Result<()> {
    match of_json(document) {
        Some(found) if found > known => Err(Error::newer_format(what, found, known)),
        _ => Ok(()),
    }
}
