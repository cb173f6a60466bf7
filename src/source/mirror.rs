//! Writes what the cache holds into a mirror: plain bare repositories, which may be copied or served.

use std::{collections::BTreeSet, path::Path};

use git2::Repository;

use super::{Sources, download, repository};
use crate::{
    base::{digest::Digest, error::Result, files},
    spec::{CommitId, Name, Reference},
};

impl Sources {
    pub(super) fn mirror_package(
        &self,
        name: &Name,
        url: &str,
        reference: &Reference,
        commit: &CommitId,
        dir: &Path,
    ) -> Result<()> {
        let seen = self.last_seen(&self.upstream(name, url), reference).and_then(|seen| seen.name);
        let full_name =
            seen.or_else(|| reference.full_names().into_iter().next().filter(|_| !reference.is_id_of(commit)));
        self.mirror_commit(commit, full_name.as_deref(), dir, name.as_str())
    }

    pub(super) fn mirror_submodules(&self, commit: &CommitId, wanted: Option<&[String]>, dir: &Path) -> Result<()> {
        // The fetch before this has checked the depth.
        self.submodules(commit, wanted, 0)?.iter().try_for_each(|submodule| {
            self.mirror_commit(&submodule.commit, None, dir, submodule.mirror_name())?;
            self.mirror_submodules(&submodule.commit, submodule.wanted.as_deref(), dir)
        })
    }

    pub(super) fn mirror_archive(&self, sha256: &Digest, dir: &Path) -> Result<()> {
        let directory = dir.join(download::MIRROR_DIRECTORY);
        fs_err::create_dir_all(&directory)?;
        copy_whole(&self.archive_path(sha256), &directory.join(sha256.as_str()))
    }

    /// Each step leaves a sound repository: the mark of a cut history, then the objects, then the refs.
    fn mirror_commit(&self, commit: &CommitId, full_name: Option<&str>, dir: &Path, name: &str) -> Result<()> {
        let path = dir.join(format!("{name}.git"));
        fs_err::create_dir_all(&path)?;
        let waiting = |holder: &str| self.progress.status("Waiting", format!("for {holder}, which writes {name}.git"));
        let _lock = self.options.locks.exclusive(&path.join("stack-lock"), waiting)?;
        repository::create(&path)?;
        if repository::objects(&path)?.find_commit(commit.oid()).is_err() {
            let shallow = path.join("shallow");
            let before = if shallow.exists() { fs_err::read_to_string(&shallow)? } else { String::new() };
            let cut: BTreeSet<_> = before.lines().chain([commit.as_str()]).collect();
            files::write_whole(&shallow, cut.into_iter().flat_map(|line| [line, "\n"]).collect::<String>())?;
            copy_packs(&self.commit_path(commit), &path)?;
        }
        let write_ref = |name: &str| files::write_whole(&path.join(name), format!("{commit}\n"));
        // It stays in reach when its branch moves on.
        write_ref(&format!("refs/stack/{commit}"))?;
        // A full clone that is already further on is not set back.
        let is_further = |name: &str| {
            let mirror = Repository::open_bare(&path)?;
            let tip = mirror.find_reference(name)?.peel_to_commit()?.id();
            if tip == commit.oid() { Ok(true) } else { mirror.graph_descendant_of(tip, commit.oid()) }
        };
        full_name
            .filter(|name| git2::Reference::is_valid_name(name) && is_further(name) != Ok(true))
            .map_or(Ok(()), write_ref)
    }
}

fn copy_packs(from: &Path, to: &Path) -> Result<()> {
    for entry in fs_err::read_dir(from.join("objects/pack"))? {
        let entry = entry?;
        if entry.path().extension().is_some_and(|extension| extension == "pack") {
            let copy = to.join("objects/pack").join(entry.file_name());
            copy_whole(&entry.path(), &copy)?;
            // git sees a pack only once its index is there.
            copy_whole(&entry.path().with_extension("idx"), &copy.with_extension("idx"))?;
        }
    }
    Ok(())
}

fn copy_whole(from: &Path, to: &Path) -> Result<()> {
    let mut original = fs_err::File::open(from)?;
    let mut copy = || {
        let directory = to.parent().unwrap_or(to);
        let mut draft = files::draft_in(directory)?;
        std::io::copy(&mut original, &mut draft)?;
        draft.persist(to).map(drop).map_err(std::io::Error::from)
    };
    copy().map_err(files::failed("write", to))
}
