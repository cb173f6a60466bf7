//! Keeps Python's byte code valid when a prefix is relocated to a root that is not ASCII.
//!
//! Python's `marshal` format has separate types for ASCII strings and for UTF-8 strings. If relocation puts a letter
//! such as `é` into an ASCII string, Python reads each of its bytes as a letter, and the path is wrong. So such a string
//! gets the UTF-8 type. Its header may grow, which is safe because the format has no offsets.

use std::{borrow::Cow, path::Path};

use super::{Content, Manifest, Root};
use crate::base::{digest::Digest, error::Result, files};

/// The high bit of a type byte says that later objects refer to this one.
const REFERENCE_FLAG: u8 = 0x80;

/// Whether a path is in one of the directories that Python writes beside each module that it imports.
pub(super) fn is_in_cache_directory(path: &Path) -> bool {
    path.iter().any(|part| part == "__pycache__")
}

/// Rewrites the `.pyc` files that need it, and returns the manifest of the result.
pub(super) fn fix_string_types<'a>(prefix: &Path, manifest: &'a Manifest, root: &Root) -> Result<Cow<'a, Manifest>> {
    if root.as_str().is_ascii() {
        return Ok(Cow::Borrowed(manifest));
    }
    let mut manifest = manifest.clone();
    for file in manifest.files.iter_mut().filter(|file| file.path.ends_with(".pyc")) {
        let Content::File {
            size, digest, roots, ..
        } = &mut file.content
        else {
            continue;
        };
        if roots.is_empty() {
            continue;
        }
        let path = prefix.join(&file.path);
        let mut content = fs_err::read(&path)?;
        let mut offsets: Vec<usize> = roots.iter().map(|offset| *offset as usize).collect();
        let fits = |offset: &usize| offset + Root::LENGTH <= content.len();
        if !offsets.iter().all(fits) {
            continue;
        }
        overwrite_roots(&mut content, &offsets, &[b'x'; Root::LENGTH]);
        if !convert_strings(&mut content, &mut offsets) {
            continue;
        }
        overwrite_roots(&mut content, &offsets, &[0; Root::LENGTH]);
        (*size, *digest) = (content.len() as u64, Digest::of(&content));
        *roots = offsets.iter().map(|offset| *offset as u64).collect();
        overwrite_roots(&mut content, &offsets, root.as_str().as_bytes());
        files::rewrite(&path, content)?;
    }
    Ok(Cow::Owned(manifest))
}

fn overwrite_roots(content: &mut [u8], offsets: &[usize], bytes: &[u8]) {
    for &offset in offsets {
        content[offset..offset + Root::LENGTH].copy_from_slice(bytes);
    }
}

/// Gives the UTF-8 type to each ASCII string that contains a root, and updates the roots' offsets. Returns whether
/// anything changed.
fn convert_strings(content: &mut Vec<u8>, roots: &mut [usize]) -> bool {
    let mut has_changed = false;
    for index in 0..roots.len() {
        let Some((header, length)) = ascii_string_around(content, roots[index]) else {
            continue;
        };
        let old_type = content[header.start];
        // The types of interned strings are `A`, `Z` and `t`.
        let new_type = if (old_type & !REFERENCE_FLAG).is_ascii_uppercase() {
            b't'
        } else {
            b'u'
        };
        let new_header = [&[new_type | (old_type & REFERENCE_FLAG)][..], &length.to_le_bytes()].concat();
        let growth = new_header.len() - header.len();
        for root in roots.iter_mut().filter(|root| **root >= header.end) {
            *root += growth;
        }
        content.splice(header, new_header);
        has_changed = true;
    }
    has_changed
}

/// The header and the length of the ASCII string that contains the root at `root`.
///
/// The layout of code objects differs between Python's versions, so the file is not parsed from its start. The search
/// goes backwards to the nearest header whose string covers the root. Text does not look like such a header: a length
/// of at least 128 has a byte that is zero or not ASCII.
fn ascii_string_around(content: &[u8], root: usize) -> Option<(std::ops::Range<usize>, u32)> {
    for offset in (0..root).rev() {
        let string_type = content[offset] & !REFERENCE_FLAG;
        let (start, length) = match string_type {
            b'z' | b'Z' => (offset + 2, u32::from(content[offset + 1])),
            b'a' | b'A' | b'u' | b't' | b's' => (offset + 5, u32::from_le_bytes(*content[offset + 1..].first_chunk()?)),
            _ => continue,
        };
        let Some(text) = content[start..].get(..length as usize) else {
            continue;
        };
        if start > root || start + text.len() < root + Root::LENGTH {
            continue;
        }
        if matches!(string_type, b'u' | b't' | b's') {
            return None;
        }
        if text.is_ascii() {
            return Some((offset..start, length));
        }
    }
    None
}
