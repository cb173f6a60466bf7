//! A build tool, and the versions of it that will do: `flex`, or `cmake@3.28:`.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::VersionReq;
use crate::base::{
    error::{Error, Result},
    text::Span,
};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ToolSpec {
    /// The program's name, or its path.
    pub name: String,
    pub versions: Option<VersionReq>,
}

impl ToolSpec {
    pub fn any_version(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            versions: None,
        }
    }

    /// A path may contain `@`, so only a plain name takes versions.
    pub fn parse(text: &str, span: &Span) -> Result<Self> {
        let text = text.trim();
        let Some((name, versions)) = text.split_once('@').filter(|_| !text.contains('/')) else {
            return Ok(Self::any_version(text));
        };
        if name.trim().is_empty() {
            return Err(Error::usage("the tool's name is missing")
                .at(span)
                .help("write it like \"cmake@3.28:\""));
        }
        Ok(Self {
            name: name.trim().to_owned(),
            versions: Some(versions.trim().parse().map_err(|error: Error| error.at(span))?),
        })
    }
}

impl fmt::Display for ToolSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.versions {
            Some(versions) => write!(f, "{}@{versions}", self.name),
            None => f.write_str(&self.name),
        }
    }
}
