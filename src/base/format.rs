//! The version of a stored JSON document. It is read before the rest, which a later release may have changed.

use std::fmt::Display;

use serde::Deserialize;

use super::error::{Error, Result};

/// Every release writes `format` as the first key, so the start of a document that is cut short tells too.
pub fn of_json(document: &[u8]) -> Option<u32> {
    let key = document.trim_ascii_start().strip_prefix(b"{")?.trim_ascii_start().strip_prefix(b"\"format\"")?;
    let value = key.trim_ascii_start().strip_prefix(b":")?;
    u32::deserialize(&mut serde_json::Deserializer::from_slice(value)).ok()
}

pub fn refuse_newer(what: impl Display, document: &[u8], known: u32) -> Result<()> {
    match of_json(document) {
        Some(found) if found > known => Err(Error::newer_format(what, found, known)),
        _ => Ok(()),
    }
}
