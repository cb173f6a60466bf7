//! Writes the files of a cached commit and its submodules. Each file is written exactly as it is stored: git settings and
//! `.gitattributes` have no effect.

use std::{ffi::OsStr, os::unix::ffi::OsStrExt, path::Path};

use git2::ObjectType;

use super::{Sources, repository, unavailable, writer::Writer};
use crate::{base::error::Result, spec::CommitId};

const LINK_MODE: i32 = 0o120_000;
const LFS_POINTER: &[u8] = b"version https://git-lfs.github.com/spec/";
const LFS_POINTER_BYTES: usize = 1024;

impl Sources {
    pub(super) fn export(
        &self,
        commit: &CommitId,
        wanted: Option<&[String]>,
        at: &Path,
        writer: &mut Writer,
        depth: usize,
    ) -> Result<()> {
        self.export_files(commit, at, writer)?;
        for submodule in self.submodules(commit, wanted, depth)? {
            self.export(
                &submodule.commit,
                submodule.wanted.as_deref(),
                &at.join(&submodule.path),
                writer,
                depth + 1,
            )?;
        }
        Ok(())
    }

    fn export_files(&self, commit: &CommitId, at: &Path, writer: &mut Writer) -> Result<()> {
        let cached = self.commit_path(commit);
        let damaged = repository::damaged(&cached);
        let objects = repository::objects(&cached)?;
        let mut pending = vec![(
            at.to_owned(),
            objects.find_commit(commit.oid()).map_err(&damaged)?.tree_id(),
        )];
        while let Some((directory, tree)) = pending.pop() {
            for entry in &objects.find_tree(tree).map_err(&damaged)? {
                let name = entry.name_bytes();
                let path = directory.join(OsStr::from_bytes(name));
                if name.contains(&b'/') || matches!(name, b"" | b"." | b"..") || name.eq_ignore_ascii_case(b".git") {
                    return Err(unavailable(format!(
                        "commit {commit} has the forbidden path `{}`",
                        path.display()
                    )));
                }
                match entry.kind() {
                    Some(ObjectType::Tree) => {
                        writer.directory(&path)?;
                        pending.push((path, entry.id()));
                    }
                    Some(ObjectType::Commit) => writer.directory(&path)?,
                    _ => {
                        let blob = objects.find_blob(entry.id()).map_err(&damaged)?;
                        write_blob(&path, entry.filemode(), blob.content(), writer)?;
                    }
                }
            }
        }
        Ok(())
    }
}

fn write_blob(path: &Path, mode: i32, mut content: &[u8], writer: &mut Writer) -> Result<()> {
    if mode == LINK_MODE {
        return writer.link(path, Path::new(OsStr::from_bytes(content)));
    }
    if content.len() < LFS_POINTER_BYTES && content.starts_with(LFS_POINTER) {
        return Err(unavailable(format!(
            "`{}` is kept in Git LFS, which stack does not fetch",
            path.display()
        ))
        .help("clone the repository with git-lfs installed, and build that directory with `--source NAME=PATH`"));
    }
    writer.file(path, mode & 0o100 != 0, content.len() as u64, &mut content)
}
