//! The packages, variants and lanes that a shell offers when the user presses Tab.

use std::ffi::{OsStr, OsString};

use super::Session;
use crate::{
    base::error::Result,
    recipe::{Catalog, VariantValue},
};

#[derive(Clone)]
pub struct Candidate {
    pub word: String,
    pub description: Option<String>,
}

#[derive(Default)]
pub struct Candidates {
    pub packages: Vec<Candidate>,
    /// What can come next in a spec: a package, `^PACKAGE` or `+VARIANT`.
    pub specs: Vec<Candidate>,
    pub lanes: Vec<Candidate>,
}

/// `current` is the word that is being typed, and `earlier` are the words before it. A broken `stack.toml` is skipped.
pub fn candidates(session: &Session, earlier: &[OsString], current: &OsStr) -> Result<Candidates> {
    let mut lanes = Vec::new();
    if let Ok(Some(manifest)) = session.settings.manifest() {
        lanes.extend(manifest.lanes.keys().map(|lane| Candidate {
            word: lane.to_string(),
            description: None,
        }));
    }
    let catalog = session
        .catalog()
        .or_else(|_| Catalog::new(session.settings.recipe_dirs(None)))?;
    let mut packages = Vec::new();
    for name in catalog.names()? {
        let description = catalog
            .find(&name)
            .ok()
            .flatten()
            .and_then(|recipe| recipe.description.clone());
        packages.push(Candidate {
            word: name.to_string(),
            description,
        });
    }
    let as_dependency = |package: &Candidate| Candidate {
        word: format!("^{}", package.word),
        ..package.clone()
    };
    let specs = match current.as_encoded_bytes().first() {
        Some(b'^') => packages.iter().map(as_dependency).collect(),
        Some(b'+') => boolean_variants(earlier, &catalog),
        _ => packages.clone(),
    };
    Ok(Candidates { packages, specs, lanes })
}

/// The boolean variants of the last package in `words`.
fn boolean_variants(words: &[OsString], catalog: &Catalog) -> Vec<Candidate> {
    let recipe = words.iter().rev().find_map(|word| {
        let name = word
            .to_str()?
            .trim_start_matches('^')
            .split(['@', '+', '~', '%', ' '])
            .next()?;
        catalog.find(&name.parse().ok()?).ok()?
    });
    let variants = recipe.iter().flat_map(|recipe| &recipe.variants);
    variants
        .filter(|(_, variant)| matches!(variant.default, VariantValue::Switch(_)))
        .map(|(name, variant)| Candidate {
            word: format!("+{name}"),
            description: variant.description.clone(),
        })
        .collect()
}
