//! A recipe's `[detect]`: how to recognise an installation that exists.

use std::{collections::BTreeMap, sync::Arc};

use regex_lite::Regex;

use super::{
    Template,
    file::{DetectTable, Word},
};
use crate::base::{
    error::{Error, Result},
    text::Text,
};

#[derive(Debug, Default)]
pub struct Detect {
    pub program: Option<String>,
    pub search: Vec<Template>,
    pub version: Option<(VersionProbe, Regex)>,
    pub files: Vec<Template>,
    pub runtime_libraries: Vec<String>,
    pub paths: BTreeMap<String, Vec<Template>>,
    pub hint: Option<String>,
}

#[derive(Debug)]
pub enum VersionProbe {
    /// A program, as a glob in the prefix, and its arguments.
    Run(String, Vec<String>),
    File(String),
}

impl Detect {
    pub(super) fn new(table: DetectTable, text: &Arc<Text>) -> Result<Self> {
        let templates =
            |words: &[Word]| words.iter().map(|word| Template::written(word, text)).collect::<Result<Vec<_>>>();
        let version = table.version.map(|written| {
            let place = written.place(text);
            let table = written.value;
            let probe = match (table.run.as_deref(), table.file) {
                (Some([program, arguments @ ..]), None) => VersionProbe::Run(program.clone(), arguments.to_vec()),
                (None, Some(file)) => VersionProbe::File(file),
                _ => return Err(Error::usage("`version` takes either a command in `run` or a `file`").at(&place)),
            };
            let broken = |cause: String| {
                Error::usage(format!("broken regular expression: {cause}")).at(&table.r#match.place(text))
            };
            let pattern = Regex::new(&table.r#match.value).map_err(|cause| broken(cause.to_string()))?;
            if pattern.captures_len() < 2 {
                return Err(broken("it has no group".to_owned()).help("put the version in parentheses"));
            }
            Ok((probe, pattern))
        });
        Ok(Self {
            program: table.program,
            search: templates(&table.search)?,
            version: version.transpose()?,
            files: templates(&table.files)?,
            runtime_libraries: table.runtime_libraries,
            paths: table
                .paths
                .iter()
                .map(|(key, globs)| Ok((key.clone(), templates(globs)?)))
                .collect::<Result<_>>()?,
            hint: table.hint,
        })
    }
}
