//! Fills the placeholders in exported variables with the prefixes that people see.

use std::{collections::BTreeMap, sync::Arc};

use super::Package;
use crate::{base::error::Result, build_spec::Arg, spec::Name};

/// The prefix of each package, by its name.
pub struct PrefixLinks(BTreeMap<Name, String>);

impl PrefixLinks {
    pub fn for_users(packages: &[Arc<Package>]) -> Self {
        let prefix = |package: &Arc<Package>| (package.key.name.clone(), package.prefix.to_string_lossy().into_owned());
        Self(packages.iter().map(prefix).collect())
    }

    pub fn fill_all(&self, variables: &BTreeMap<String, String>) -> Result<BTreeMap<String, String>> {
        variables
            .iter()
            .map(|(name, text)| Ok((name.clone(), self.fill(text)?)))
            .collect()
    }

    pub fn fill(&self, text: &str) -> Result<String> {
        self.fill_part(&Arg::parse(text)?, text)
    }

    fn fill_part(&self, part: &Arg, whole: &str) -> Result<String> {
        match part {
            Arg::Text(text) => Ok(text.clone()),
            Arg::Concat(parts) => parts.iter().map(|part| self.fill_part(part, whole)).collect(),
            Arg::Prefix(name) if self.0.contains_key(name) => Ok(self.0[name].clone()),
            _ => Err(Arg::undefined(part, whole)),
        }
    }
}
