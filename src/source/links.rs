//! Keeps a build from reading unhashed files through the symbolic links in its source.
//!
//! The hash of a commit or an archive covers the text of each link, but not the file behind it. That file cannot be added
//! to the hash, because a restore must know the hash without the source. Refusing such sources would be wrong too: many
//! projects ship links that no build reads, such as `INSTALL -> /usr/share/automake-1.16/INSTALL`.
//!
//! So a link that leads to something outside the source is *blocked*: it is made to dangle, as it would on a machine that
//! does not have the target. The build then sees the same on every machine. A link that already dangles is not changed.
//! If the build installs a blocked link, [`unblock_links`] gives the installed copy its original target again.

use std::{
    collections::BTreeSet,
    ffi::{OsStr, OsString},
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use crate::{
    base::error::{Error, Result},
    spec::Name,
};

/// A blocked link has this in front of its target. Nobody can create that directory.
const BLOCKED: &str = "/proc/outside-the-source/";
/// This has the same content on every machine.
const NULL_DEVICE: &str = "/dev/null";
/// The warning lists at most this many links.
const SHOWN_LINKS: usize = 5;

pub struct BlockedLink {
    /// The path from the top of the source.
    path: PathBuf,
    target: PathBuf,
}

/// Blocks each link in `source` that leads to something unhashed. `hashed` has the real paths of the files and directories
/// outside `source` whose content is in the hash.
pub fn block_links(source: &Path, hashed: &BTreeSet<PathBuf>) -> Result<Vec<BlockedLink>> {
    let source = fs_err::canonicalize(source)?;
    let is_hashed = |real: &Path| real.starts_with(&source) || real == Path::new(NULL_DEVICE) || hashed.contains(real);
    // All links are resolved before any is changed, because one link can lead through another.
    let mut blocked = Vec::new();
    for link in links_in(&source)? {
        if link.canonicalize().is_ok_and(|real| !is_hashed(&real)) {
            let path = link.strip_prefix(&source).unwrap_or(&link).to_owned();
            blocked.push(BlockedLink {
                path,
                target: fs_err::read_link(&link)?,
            });
        }
    }
    for link in &blocked {
        let mut target = OsString::from(BLOCKED);
        target.push(&link.target);
        replace_link(&source.join(&link.path), &target)?;
    }
    Ok(blocked)
}

/// Gives each blocked link that a build copied into `prefix` its original target. The prefix is then the same whether or
/// not the machine that built it had that target.
pub fn unblock_links(prefix: &Path) -> Result<()> {
    for link in links_in(prefix)? {
        let target = fs_err::read_link(&link)?;
        if let Some(original) = target.as_os_str().as_bytes().strip_prefix(BLOCKED.as_bytes()) {
            replace_link(&link, OsStr::from_bytes(original))?;
        }
    }
    Ok(())
}

pub fn warning(name: &Name, blocked: &[BlockedLink]) -> Error {
    let mut warning = Error::other(format!(
        "the source of {name} has links to files outside it; they are not hashed, so the build cannot read them"
    ));
    for BlockedLink { path, target } in blocked.iter().take(SHOWN_LINKS) {
        warning = warning.note(format!("{} -> {}", path.display(), target.display()).replace(char::is_control, " "));
    }
    if blocked.len() > SHOWN_LINKS {
        warning = warning.note(format!("and {} more", blocked.len() - SHOWN_LINKS));
    }
    warning.help(format!(
        "if the build needs such a file, put it into the source, or build a checkout with `--source {name}=PATH`, \
         where a file behind an absolute link is hashed"
    ))
}

fn links_in(directory: &Path) -> Result<Vec<PathBuf>> {
    let mut links = Vec::new();
    for entry in walkdir::WalkDir::new(directory).min_depth(1).sort_by_file_name() {
        let entry = entry?;
        if entry.file_type().is_symlink() {
            links.push(entry.into_path());
        }
    }
    Ok(links)
}

fn replace_link(link: &Path, target: &OsStr) -> Result<()> {
    fs_err::remove_file(link)?;
    Ok(fs_err::os::unix::fs::symlink(target, link)?)
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn unblocking_gives_back_the_exact_targets() {
        let top = tempfile::tempdir().unwrap();
        let (source, outside) = (top.path().join("source"), top.path().join("outside"));
        fs_err::create_dir(&source).unwrap();
        fs_err::write(&outside, "").unwrap();
        let links = [("absolute", outside.as_path()), ("relative", Path::new("./../outside"))];
        for (name, target) in links {
            symlink(target, source.join(name)).unwrap();
        }
        assert_eq!(block_links(&source, &BTreeSet::new()).unwrap().len(), 2);
        assert!(links.iter().all(|(name, _)| !source.join(name).exists()));
        unblock_links(&source).unwrap();
        for (name, target) in links {
            assert_eq!(
                fs_err::read_link(source.join(name)).unwrap().as_os_str(),
                target.as_os_str()
            );
        }
    }
}
