//! An entry of `submodule-needs`: how a submodule's own files name the other submodules that it needs.

use std::sync::Arc;

use regex_lite::Regex;
use serde::{Deserialize, Deserializer, Serialize};

use super::file::SubmoduleNeedTable;
use crate::base::{
    error::{Error, Result},
    text::Text,
};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SubmoduleNeed {
    /// The file to read in each submodule.
    pub file: String,
    /// A regular expression that is known to compile.
    #[serde(deserialize_with = "valid_pattern")]
    pattern: String,
    /// The path of the needed submodule. `$1` stands for the pattern's first group.
    path: String,
}

fn valid_pattern<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    let pattern = String::deserialize(deserializer)?;
    Regex::new(&pattern).map_err(serde::de::Error::custom)?;
    Ok(pattern)
}

impl SubmoduleNeed {
    pub(super) fn new(table: &SubmoduleNeedTable, text: &Arc<Text>) -> Result<Self> {
        let SubmoduleNeedTable { file, r#match, path } = table;
        let pattern = Regex::new(&r#match.value)
            .map_err(|cause| Error::usage(format!("broken regular expression: {cause}")).at(&r#match.span(text)))?;
        if file.value.split('/').any(|part| matches!(part, "" | "." | "..")) {
            return Err(
                Error::usage(format!("`{}` is not a path inside a submodule", file.value))
                    .at(&file.span(text))
                    .help("write it relative to the submodule's top, such as \"CMakeLists.txt\""),
            );
        }
        // The regex library silently expands an unknown group to nothing, and it reads `$1x` as a group named `1x`.
        for reference in path.value.split('$').skip(1) {
            let mut words = reference
                .trim_start_matches('{')
                .split(|letter: char| !letter.is_alphanumeric() && letter != '_');
            let group = words.next().unwrap_or_default();
            if !group.parse().is_ok_and(|number: usize| number < pattern.captures_len()) {
                return Err(Error::usage(format!("`match` has no group `{group}`"))
                    .at(&path.span(text))
                    .help("`$1`, or `${1}` before a letter, stands for what the first parentheses matched"));
            }
        }
        Ok(Self {
            file: file.value.clone(),
            pattern: r#match.value.clone(),
            path: path.value.clone(),
        })
    }

    /// Returns the submodules that `content`, the text of `file`, names. Each line is searched by itself.
    pub fn paths_in(&self, content: &str) -> Vec<String> {
        let pattern = Regex::new(&self.pattern).expect("it compiled when the recipe was read");
        let mut paths = Vec::new();
        for line in content.trim_start_matches('\u{feff}').lines() {
            for groups in pattern.captures_iter(line) {
                let mut path = String::new();
                groups.expand(&self.path, &mut path);
                paths.push(path);
            }
        }
        paths
    }
}
