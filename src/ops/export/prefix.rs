//! `export prefix`.

use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::{
    base::error::{Error, Result},
    handoff::{
        merge::{self, InstallDir, Merge},
        output,
    },
    ops::{Session, install::install_missing, selection::Selection},
    plan::Plan,
    spec::Name,
};

pub struct PrefixOptions {
    pub dir: PathBuf,
    /// Where the tree will be used. `None` means `dir`.
    pub at: Option<PathBuf>,
    /// If several packages install the same file, the first of these wins.
    pub prefer: Vec<Name>,
    /// Whether to also export files that cannot be relocated.
    pub allow_immovable: bool,
}

#[derive(Serialize)]
pub struct ExportedPrefix {
    pub dir: PathBuf,
    at: String,
    /// What the tree still uses from the machine.
    needs: Vec<String>,
}

pub fn prefix(session: &Session, specs: &[String], options: &PrefixOptions) -> Result<ExportedPrefix> {
    session.refuse_all_lanes("one tree can contain only one lane")?;
    let dir = merge::without_dots(&session.environ().absolute(&options.dir));
    let home = InstallDir::new(&session.environ().absolute(options.at.as_ref().unwrap_or(&options.dir)))?;
    check_is_outside_cache(session, &dir)?;
    output::check_is_free(&dir)?;
    let selection = Selection::new(session, specs)?;
    let plan = &selection.plans[0];
    check_preferred(plan, &options.prefer)?;
    let _installed = install_missing(session, &selection)?;
    let merge = Merge {
        store: &session.store,
        plan,
        home: &home,
        preferred: &options.prefer,
        allow_immovable: options.allow_immovable,
    };
    let merged = merge.write(&dir, selection.handoff_without_tools(session, 0)?)?;

    let counts = [merged.owners.len(), merged.packages];
    let counts = super::report_tree(session, &merged.warnings, &merged.needs, counts);
    session
        .progress
        .status("Exported", format!("{counts}, for use at {}", home.as_str()));
    Ok(ExportedPrefix {
        dir,
        at: home.as_str().to_owned(),
        needs: merged.needs,
    })
}

pub(super) fn check_is_outside_cache(session: &Session, path: &Path) -> Result<()> {
    if is_inside(path, &session.store.cache) {
        let message = format!("{} is in the cache, and would go with it", path.display());
        return Err(Error::usage(message).help("name another directory"));
    }
    Ok(())
}

pub(super) fn check_preferred(plan: &Plan, preferred: &[Name]) -> Result<()> {
    let names = || plan.packages.iter().map(|package| &package.key.name);
    if let Some(name) = preferred.iter().find(|name| !names().any(|known| known == *name)) {
        let error = Error::usage(format!("`--prefer {name}` names no package of the graph"));
        return Err(error.suggest(name.as_str(), names()));
    }
    Ok(())
}

/// `path` may not exist yet, and may reach `directory` through a symbolic link.
pub(super) fn is_inside(path: &Path, directory: &Path) -> bool {
    let existing_part = path.ancestors().find_map(|ancestor| ancestor.canonicalize().ok());
    path.starts_with(directory) || existing_part.is_some_and(|real| real.starts_with(directory))
}
