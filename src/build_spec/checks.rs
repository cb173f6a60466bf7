//! The files that a prefix must have before it is published.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Arg;
use crate::base::{error::Result, pattern};

/// An entry of a recipe's `installs`.
#[derive(Clone, Serialize, Deserialize)]
pub struct InstallCheck {
    pub glob: String,
    pub contains: Option<Arg>,
}

/// The files under `prefix` that match `glob` and contain the text. A check passes if there is at least one.
pub fn matching_files(prefix: &Path, glob: &str, contains: Option<&str>) -> Result<Vec<PathBuf>> {
    let mut files = pattern::find(prefix, glob)?;
    if let Some(text) = contains {
        let has_text = |bytes: Vec<u8>| memchr::memmem::find(&bytes, text.as_bytes()).is_some();
        files.retain(|file| std::fs::read(file).is_ok_and(has_text));
    }
    Ok(files)
}

pub fn describe_check(glob: &str, contains: Option<&str>) -> String {
    match contains {
        Some(text) => format!("{glob} with the text `{}`", text.trim()),
        None => glob.to_owned(),
    }
}
