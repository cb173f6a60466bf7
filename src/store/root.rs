//! The padded root: the cache directory, then a directory name that fills the path up to a fixed length.
//!
//! The length is the same on every machine, so relocating a prefix replaces bytes and never changes a file's size.

use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::base::error::{Error, Result};

/// No run of [`Root::PIECE`] bytes occurs twice in this text, or in ordinary files. The text is part of the store's format.
const PADDING: &str = "_pad_q7zj0xk3wv9b5ygm2hf8ntc4rl6d1sp0uaz9eqi3oxj7kwb2vym5gfh4tnr8cld6ps1au0ze9iq3xo7jw2kv5by4mg8fh6tr1nc0ld9sp3ua7ez2qi5ox4jk8wb6v";
const MIN_PADDING: usize = 32;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Root(String);

impl Root {
    pub const LENGTH: usize = 128;
    /// This many bytes of the padding in a file show that a compiler has cut a path into pieces.
    pub const PIECE: usize = 8;

    pub(super) fn under(cache: &Path) -> Result<Self> {
        let refuse = |why: String| {
            Error::usage(format!("the cache directory {cache:?} {why}")).help(
                "choose another with `--cache-dir DIR` or STACK_CACHE_DIR; its real path counts, with links resolved",
            )
        };
        let text = cache.to_str().ok_or_else(|| refuse("is not UTF-8".to_owned()))?;
        if let Some(letter) = Self::unsupported_character(text) {
            return Err(refuse(format!(
                "has the character {letter:?}, which RUNPATHs or makefiles cannot carry"
            )));
        }
        let longest = Self::LENGTH - MIN_PADDING - 1;
        if text.len() > longest {
            return Err(refuse(format!(
                "is {} bytes long, and the limit is {longest}",
                text.len()
            )));
        }
        let text = text.trim_end_matches('/');
        Ok(Self(format!("{text}/{}", &PADDING[..Self::LENGTH - text.len() - 1])))
    }

    /// The first character of `path` that does not work in a RUNPATH or a makefile.
    pub fn unsupported_character(path: &str) -> Option<char> {
        path.chars()
            .find(|letter| !letter.is_alphanumeric() && !"/._-+@~".contains(*letter))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn path(&self) -> &Path {
        Path::new(&self.0)
    }

    /// The cache directory that this root pads.
    pub fn cache(&self) -> &str {
        self.0.rsplit_once('/').map_or("", |(cache, _)| cache)
    }

    /// Whether `name` is the padding for a cache directory of any length.
    pub(super) fn is_padding(name: &str) -> bool {
        name.len() >= MIN_PADDING && PADDING.starts_with(name)
    }

    pub(super) fn padding(&self) -> &str {
        &self.0[self.cache().len() + 1..]
    }
}

impl TryFrom<String> for Root {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        let cache = text.rsplit_once('/').map_or("", |(cache, _)| cache);
        let root = Self::under(Path::new(cache)).ok().filter(|root| root.0 == text);
        root.ok_or_else(|| Error::other(format!("{text:?} is not a padded root")))
    }
}

/// The real path of a directory that may not exist yet.
pub(super) fn real_path(path: &Path) -> Result<PathBuf> {
    let mut real = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => {
                real.pop();
            }
            _ => real.push(component),
        }
        if real.is_symlink() {
            real = fs_err::canonicalize(&real)?;
        }
    }
    if real.exists() && !real.is_dir() {
        return Err(
            Error::usage(format!("the cache directory {} is a file", path.display()))
                .help("choose a directory with `--cache-dir DIR`"),
        );
    }
    Ok(real)
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn the_padding_never_repeats_itself() {
        let pieces: Vec<_> = PADDING.as_bytes().windows(Root::PIECE).collect();
        assert_eq!(pieces.iter().collect::<HashSet<_>>().len(), pieces.len());
    }

    #[test]
    fn every_root_has_one_length() {
        for length in 1..=95 {
            let root = Root::under(Path::new(&format!("/{}", "c".repeat(length - 1)))).unwrap();
            assert_eq!(root.as_str().len(), Root::LENGTH);
            assert!(root.padding().len() >= MIN_PADDING);
        }
        assert!(Root::under(Path::new(&format!("/{}", "c".repeat(95)))).is_err());
    }
}
