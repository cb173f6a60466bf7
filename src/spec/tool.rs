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
        if text.contains('/') {
            return Ok(Self::any_version(text));
        }
        let (name, versions) = match text.split_once('@') {
            Some((name, versions)) => (name.trim(), Some(versions.trim())),
            None => (text, None),
        };
        let mistake = |message| Err(Error::usage(message).at(span).help("write it like \"cmake@3.28:\""));
        if name.is_empty() {
            return mistake("the tool's name is missing");
        }
        if name.contains([' ', '<', '=', '>']) {
            return mistake("a tool's versions come after `@`");
        }
        let versions = versions.map(str::parse).transpose();
        Ok(Self {
            name: name.to_owned(),
            versions: versions.map_err(|error: Error| error.at(span))?,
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
