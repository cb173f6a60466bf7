//! Finds the Python packages that linked wheels require and that are missing. The user installs them with pip or conda.

use std::{collections::BTreeSet, path::PathBuf};

use super::PythonLink;
use crate::{
    base::{error::Result, pattern},
    toolchain::Python,
};

/// This compares names and ignores versions. It skips requirements that have a marker, such as those of an extra.
pub fn missing_requirements(link: &PythonLink<'_>, all: &[PythonLink<'_>], python: &Python) -> Result<Vec<String>> {
    let mut present = BTreeSet::new();
    for site in python.sites.iter().chain(all.iter().flat_map(|link| &link.sites)) {
        let name_of = |path: PathBuf| Some(normalized(path.file_stem()?.to_str()?.split('-').next()?));
        present.extend(
            pattern::find(site, "*.{dist-info,egg-info}")?
                .into_iter()
                .filter_map(name_of),
        );
    }
    let mut missing = Vec::new();
    for site in &link.sites {
        for file in pattern::find(site, "*.dist-info/METADATA")? {
            let text = fs_err::read_to_string(file)?;
            let headers = text.lines().take_while(|line| !line.is_empty());
            let required = headers.filter_map(|line| line.strip_prefix("Requires-Dist:"));
            let is_in_name = |letter: char| letter.is_ascii_alphanumeric() || "-_.".contains(letter);
            let names = required
                .filter(|line| !line.contains(';'))
                .filter_map(|line| line.trim().split(|letter| !is_in_name(letter)).next());
            missing.extend(
                names
                    .filter(|name| !present.contains(&normalized(name)))
                    .map(str::to_owned),
            );
        }
    }
    Ok(missing)
}

fn normalized(name: &str) -> String {
    name.to_lowercase().replace(['-', '.'], "_")
}
