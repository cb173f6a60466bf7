//! `update NAME…` outside a project, where the cache remembers each tag in place of a lock.

use std::collections::BTreeMap;

use serde::Serialize;

use super::Session;
use crate::{
    base::{environ::Environ, error::Result},
    project::ProjectDir,
    source::{MovedRef, Origin},
    spec::{CommitId, Name},
};

/// Its JSON has the form of `update` in a project.
#[derive(Serialize)]
pub struct Refreshed {
    pub moves: Vec<RefChange>,
    lanes: BTreeMap<Name, ()>,
}

#[derive(Serialize)]
pub struct RefChange {
    pub name: Name,
    #[serde(rename = "ref")]
    pub reference: String,
    pub old: RefCommit,
    /// It is `None` if the ref is gone.
    pub new: Option<RefCommit>,
}

#[derive(Serialize)]
pub struct RefCommit {
    pub commit: CommitId,
}

pub fn is_in_project(environ: &Environ) -> bool {
    ProjectDir::find(&environ.working_dir).is_some()
}

/// Returns `None` in a project, and where a project is needed because there is no name.
pub fn outside_project(session: &Session, names: &[Name]) -> Result<Option<Refreshed>> {
    if names.is_empty() || session.flags().locked || is_in_project(session.environ()) {
        return Ok(None);
    }
    let (catalog, sources) = (session.catalog()?, session.sources()?);
    let replaced = session.settings.overrides.origins();
    let mut moves = Vec::new();
    for name in names {
        let recipe = catalog.find(name)?.ok_or_else(|| catalog.unknown(name))?;
        let url = match replaced.get(name) {
            Some(Origin::Git { url, .. }) => Some(url.clone()),
            Some(_) => None,
            None => recipe.source.as_ref().and_then(|source| source.git.clone()),
        };
        if let Some(url) = url {
            for MovedRef {
                name: reference,
                old,
                new,
            } in sources.refresh_refs(name, &url)?
            {
                let (old, new) = (RefCommit { commit: old }, new.map(|commit| RefCommit { commit }));
                moves.push(RefChange {
                    name: name.clone(),
                    reference,
                    old,
                    new,
                });
            }
        }
    }
    Ok(Some(Refreshed {
        moves,
        lanes: BTreeMap::new(),
    }))
}
