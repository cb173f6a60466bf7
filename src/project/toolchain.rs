//! `[toolchain]`, in `stack.toml`, in a lane or in `config.toml`.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    base::{
        error::{Error, Result},
        text::Text,
        toml::SpannedString,
    },
    spec::{ToolSpec, Version},
};

/// Where compilers and build tools come from.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ToolchainTable {
    /// Download and lock the compilers, the sysroot, the build tools and CUDA, so that every machine has the same hashes.
    portable: Option<bool>,
    /// The oldest C library that programs from a downloaded compiler run on, such as "2.28".
    glibc: Option<SpannedString>,
    /// Build tools and their versions, such as "cmake@3.28:". The project's own build gets them too.
    tools: Vec<SpannedString>,
}

#[derive(Clone, Debug, Default)]
pub struct ToolchainSettings {
    pub portable: Option<bool>,
    pub glibc: Option<Version>,
    pub tools: Vec<ToolSpec>,
}

impl ToolchainSettings {
    pub(super) fn new(table: ToolchainTable, text: &Arc<Text>) -> Result<Self> {
        let glibc = |word: SpannedString| match word.value.trim().split_once('.') {
            Some((major, minor)) if major.parse::<u8>().is_ok() && minor.parse::<u8>().is_ok() => word.value.parse(),
            _ => Err(Error::usage("this is not a version of glibc")
                .at(&word.span(text))
                .help("write it like \"2.28\"")),
        };
        let tools = table
            .tools
            .iter()
            .map(|word| ToolSpec::parse(&word.value, &word.span(text)));
        Ok(Self {
            portable: table.portable,
            tools: tools.collect::<Result<_>>()?,
            glibc: table.glibc.map(glibc).transpose()?,
        })
    }

    /// Adds `other`. Where both set the same thing or name the same tool, `other` overrides `self`.
    pub(super) fn overlay(&mut self, other: Self) {
        self.portable = other.portable.or(self.portable);
        self.glibc = other.glibc.or(self.glibc.take());
        self.tools
            .retain(|tool| other.tools.iter().all(|overriding| overriding.name != tool.name));
        self.tools.extend(other.tools);
    }
}
