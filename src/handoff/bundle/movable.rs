//! Makes one file of a bundle independent of where the bundle is.

use std::{
    io::Read,
    path::{Path, PathBuf},
};

use memchr::memmem;

use super::{
    Draft, HOME, below, elf, launcher, path_between,
    run_paths::{Libraries, RunPath},
};
use crate::{
    base::{cancel::CancellationToken, error::Result, files},
    build_spec::DEBUG_SOURCE_DIR,
    spec::Version,
    store::{LICENSE_DIR, elf::ELF_MAGIC, elf::linkage},
};

/// A larger file that is not compiled is data. It is not searched for paths.
const LARGEST_TEXT: u64 = 64 << 20;
/// Paths into these directories are in debug data and in messages. Nothing opens them at run time.
const SOURCE_DIRECTORIES: [&str; 3] = ["build", "include", DEBUG_SOURCE_DIR];
const CMAKE_VARIABLE: &str = "_stack_bundle";

pub(super) struct Finisher<'a> {
    pub draft: &'a Draft<'a>,
    pub libraries: Libraries,
    /// Whether the files are of the user's own tree.
    pub is_own: bool,
}

/// What one file still asks of the machine.
#[derive(Default)]
pub struct Finding {
    pub file: PathBuf,
    pub missing_libraries: Vec<String>,
    pub glibc: Option<Version>,
    pub has_fixed_path: bool,
    pub is_compiled: bool,
    /// The entries of its run path that lead into prefixes of another graph.
    pub stale_directories: Vec<String>,
}

impl Finisher<'_> {
    pub fn finish(&self, file: &Path) -> Result<Finding> {
        CancellationToken::current().check()?;
        let (draft, path) = (self.draft, self.draft.top.join(file));
        let mut finding = Finding {
            file: file.to_owned(),
            ..Finding::default()
        };
        let (metadata, mut start) = (fs_err::metadata(&path)?, Vec::new());
        fs_err::File::open(&path)?.take(4).read_to_end(&mut start)?;
        let is_elf = start == ELF_MAGIC;
        if file.starts_with(LICENSE_DIR) || !is_elf && metadata.len() > LARGEST_TEXT {
            return Ok(finding);
        }
        let mut content = fs_err::read(&path)?;
        let mut is_changed = is_elf && draft.options.strip && elf::strip_debug_data(&mut content);
        if let Some(linkage) = linkage(&path)? {
            let run_path = RunPath::new(self, file, &linkage, elf::can_be_changed(&content));
            if run_path.entries != linkage.runpath {
                elf::set_run_path(&mut content, &run_path.entries.join(":"))?;
                is_changed = true;
            }
            (finding.missing_libraries, finding.stale_directories) = (run_path.missing, run_path.stale);
            finding.glibc = linkage.newest_glibc;
        } else if let Some(text) = self.with_relative_paths(file, &content) {
            (content, is_changed) = (text.into_bytes(), true);
        }
        (finding.has_fixed_path, finding.is_compiled) = (self.has_fixed_path(&content), is_elf);
        let is_executable = files::is_executable(&metadata);
        let is_called = self.is_own || ["bin", "sbin"].iter().any(|directory| file.starts_with(directory));
        let needs_launcher =
            is_executable && is_called && !draft.variables.is_empty() && elf::is_program(file, &content);
        if is_changed {
            fs_err::write(&path, content)?;
        }
        if needs_launcher {
            launcher::put_in_front(draft.top, file, draft.variables)?;
        }
        Ok(finding)
    }

    /// CMake and pkg-config can find a path from the place of their own file.
    fn with_relative_paths(&self, file: &Path, content: &[u8]) -> Option<String> {
        let kind = file
            .extension()?
            .to_str()
            .filter(|end| matches!(*end, "cmake" | "pc"))?;
        let text = self.draft.rewriter.for_users(str::from_utf8(content).ok()?);
        let text = self
            .own_trees()
            .fold(text, |text, tree| replace_directory(&text, tree, HOME));
        let up = path_between(file.parent()?, Path::new(""));
        if !text.contains(HOME) {
            return None;
        }
        if kind == "pc" {
            return Some(text.replace(HOME, &below("${pcfiledir}", &up)));
        }
        // A function of the file may be called from another directory, so the path is worked out first.
        let top = below("${CMAKE_CURRENT_LIST_DIR}", &up);
        let rest = text.replace(HOME, &format!("${{{CMAKE_VARIABLE}}}"));
        Some(format!(
            "get_filename_component({CMAKE_VARIABLE} \"{top}\" ABSOLUTE)\n{rest}"
        ))
    }

    /// The places where the user has installed these files.
    pub fn own_trees(&self) -> impl Iterator<Item = &str> {
        let trees = self.draft.options.own_trees.iter().filter(|_| self.is_own);
        trees.filter_map(|tree| tree.to_str())
    }

    fn has_fixed_path(&self, content: &[u8]) -> bool {
        let links = self.draft.rewriter.links().iter().filter(|_| self.is_own);
        links
            .map(String::as_str)
            .chain(self.own_trees())
            .chain([HOME])
            .any(|top| {
                memmem::find_iter(content, top).any(|at| {
                    let rest = &content[at + top.len()..];
                    if continues_name(rest) {
                        return false;
                    }
                    let mut names = rest.split(|byte| matches!(byte, b'/' | 0));
                    let first = names.find(|name| !name.is_empty()).unwrap_or_default();
                    !SOURCE_DIRECTORIES.iter().any(|name| name.as_bytes() == first)
                })
            })
    }
}

/// Whether a path that is followed by `rest` is only the start of another name.
fn continues_name(rest: &[u8]) -> bool {
    rest.first()
        .is_some_and(|next| next.is_ascii_alphanumeric() || b"._-".contains(next))
}

fn replace_directory(text: &str, old: &str, new: &str) -> String {
    let mut pieces = text.split(old);
    let mut replaced = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        replaced += if continues_name(piece.as_bytes()) { old } else { new };
        replaced += piece;
    }
    replaced
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_directory_whose_name_only_starts_alike_is_not_replaced() {
        let replaced = super::replace_directory("-L/x/app/lib -L/x/app-deps/lib /x/app", "/x/app", "TOP");
        assert_eq!(replaced, "-LTOP/lib -L/x/app-deps/lib TOP");
    }
}
