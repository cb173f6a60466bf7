//! An entry of `prebuilt`: `cudnn@9`, or `conda:libarrow@21`.

use std::fmt;

use super::{Name, Spec};
use crate::base::{
    error::{Error, Result},
    text::Span,
};

const CONDA_PREFIX: &str = "conda:";

#[derive(Clone, Debug)]
pub struct PrebuiltSpec {
    pub spec: Spec,
    /// Whether the name is that of a conda-forge package. Otherwise it is a recipe's.
    pub is_conda_package: bool,
}

impl PrebuiltSpec {
    /// Parses a package's name, which may be written as in `prebuilt`.
    pub fn name_in(text: &str) -> Result<Name> {
        text.strip_prefix(CONDA_PREFIX).unwrap_or(text).parse()
    }

    pub fn parse(text: &str, span: &Span) -> Result<Self> {
        let after_prefix = text.len() - text.trim_start().len() + CONDA_PREFIX.len();
        let is_conda_package = text
            .get(..after_prefix)
            .is_some_and(|start| start.trim_start().eq_ignore_ascii_case(CONDA_PREFIX));
        let start = if is_conda_package { after_prefix } else { 0 };
        let spec = Spec::parse(&text[start..], &span.inside(text, start..text.len()))?;
        if spec.constraint.git.is_some() {
            return Err(Error::usage("a prebuilt package has no git ref")
                .at(span)
                .help("name a version, or move it to `specs` to build it from that ref"));
        }
        Ok(Self { spec, is_conda_package })
    }
}

impl fmt::Display for PrebuiltSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let prefix = if self.is_conda_package { CONDA_PREFIX } else { "" };
        write!(f, "{prefix}{}", self.spec)
    }
}
