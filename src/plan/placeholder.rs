//! Stand-ins for what must stay out of a hash: prefixes, the source's directory and the job count.
//!
//! A template is rendered once, with placeholders, and that text is hashed. The build gets the same text with the
//! placeholders filled in, so the two cannot differ in any other way.

use std::{collections::BTreeMap, path::Path, sync::Arc};

use super::Package;
use crate::{
    base::error::{Error, Result},
    spec::Name,
};

pub const SOURCE: &str = "⟨source⟩";
pub const JOBS: &str = "⟨jobs⟩";

pub fn prefix_of(name: &Name) -> String {
    format!("⟨{name} prefix⟩")
}

/// What each placeholder stands for.
#[derive(Clone, Default)]
pub struct Places(BTreeMap<String, String>);

impl Places {
    pub fn for_users(packages: &[Arc<Package>]) -> Self {
        Self(
            packages
                .iter()
                .map(|package| (prefix_of(&package.key.name), package.prefix.to_string_lossy().into_owned()))
                .collect(),
        )
    }

    pub fn for_build(package: &Package, source: &Path) -> Self {
        let packages = package.below().into_iter().map(Arc::as_ref).chain([package]);
        let prefixes = packages.map(|package| (prefix_of(&package.key.name), package.padded_prefix.as_path()));
        Self(
            prefixes
                .chain([(SOURCE.to_owned(), source)])
                .map(|(name, path)| (name, path.to_string_lossy().into_owned()))
                .collect(),
        )
    }

    pub fn with_jobs(mut self, jobs: usize) -> Self {
        self.0.insert(JOBS.to_owned(), jobs.to_string());
        self
    }

    pub fn needs_jobs(text: &str) -> bool {
        text.contains(JOBS)
    }

    /// The placeholder of the job count, for the commands that build systems make.
    pub fn jobs() -> &'static str {
        JOBS
    }

    pub fn fill(&self, text: &str) -> Result<String> {
        let (mut filled, mut rest) = (String::new(), text);
        while let Some(start) = rest.find('⟨') {
            let end = rest[start..].find('⟩').map_or(rest.len(), |end| start + end + '⟩'.len_utf8());
            let value = self.0.get(&rest[start..end]).ok_or_else(|| {
                Error::usage(format!("`{}` in `{text}` stands for nothing here", &rest[start..end]))
                    .help("insert prefixes, `source` and `jobs` whole, with no filter; exports can name only what is needed at run time")
            })?;
            filled.extend([&rest[..start], value]);
            rest = &rest[end..];
        }
        Ok(filled + rest)
    }

    pub fn fill_all(&self, variables: &BTreeMap<String, String>) -> Result<BTreeMap<String, String>> {
        variables.iter().map(|(name, value)| Ok((name.clone(), self.fill(value)?))).collect()
    }
}
