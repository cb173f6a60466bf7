//! `cache`: the local cache and its remotes.

mod gc;
mod keygen;
mod push;
mod restore;
mod verify;

use std::path::PathBuf;

pub use gc::{GcOptions, GcReport, gc};
pub use keygen::{KeyPair, keygen};
pub use push::{PushReport, WarmOptions, push, warm};
pub use restore::{Restoration, restore};
use serde::Serialize;
pub use verify::{Verification, verify};

use super::{Session, selection::Selection};
use crate::{
    base::{digest::Hasher, error::Result},
    store,
};

#[derive(Serialize)]
pub struct CacheDir {
    pub dir: PathBuf,
}

/// A key for the cache of a CI system.
#[derive(Serialize)]
pub struct CacheKey {
    pub key: String,
}

pub fn dir(session: &Session) -> CacheDir {
    CacheDir {
        dir: session.store.cache.clone(),
    }
}

pub fn key(session: &Session, specs: &[String]) -> Result<CacheKey> {
    let mut packages = Selection::new(session, specs)?.packages();
    packages.sort_by(|a, b| a.key.hash.cmp(&b.key.hash));
    let mut hasher = Hasher::default();
    for package in &packages {
        hasher.field(package.key.hash.as_str());
    }
    Ok(CacheKey {
        key: format!("stack-{}-{}", store::FORMAT, hasher.finish()),
    })
}
