//! An entry of `submodule-needs`: how a submodule's own files name the other submodules that it needs.

use std::sync::Arc;

use regex_lite::Regex;
use serde::Serialize;

use super::file::SubmoduleNeedTable;
use crate::base::{
    error::{Error, Result},
    text::Text,
};

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct SubmoduleNeed {
    /// In each submodule.
    pub file: String,
    /// A regular expression that is known to compile.
    pattern: String,
    /// With `$1` for the pattern's first group.
    path: String,
}

impl SubmoduleNeed {
    pub(super) fn new(table: &SubmoduleNeedTable, text: &Arc<Text>) -> Result<Self> {
        let SubmoduleNeedTable { file, r#match, path } = table;
        let pattern = Regex::new(&r#match.value)
            .map_err(|cause| Error::usage(format!("broken regular expression: {cause}")).at(&r#match.span(text)))?;
        if file.value.split('/').any(|part| matches!(part, "" | "." | "..")) {
            return Err(Error::usage(format!("`{}` is not a path inside a submodule", file.value))
                .at(&file.span(text))
                .help("write it relative to the submodule's top, such as \"CMakeLists.txt\""));
        }
        // The library would put nothing in place of a group that does not exist, and reads `$1x` as a group's name.
        for reference in path.value.split('$').skip(1) {
            let mut words =
                reference.trim_start_matches('{').split(|letter: char| !letter.is_alphanumeric() && letter != '_');
            let group = words.next().unwrap_or_default();
            if !group.parse().is_ok_and(|number: usize| number < pattern.captures_len()) {
                return Err(Error::usage(format!("`match` has no group `{group}`"))
                    .at(&path.span(text))
                    .help("`$1`, or `${1}` before a letter, stands for what the first parentheses matched"));
            }
        }
        Ok(Self { file: file.value.clone(), pattern: r#match.value.clone(), path: path.value.clone() })
    }

    /// The paths that a submodule's `file` asks for. Each line is searched by itself.
    pub fn paths_in(&self, content: &str) -> Vec<String> {
        let pattern = Regex::new(&self.pattern).expect("it compiled when the recipe was read");
        let matches = content.trim_start_matches('\u{feff}').lines().flat_map(|line| pattern.captures_iter(line));
        let paths = matches.map(|groups| {
            let mut path = String::new();
            groups.expand(&self.path, &mut path);
            path
        });
        paths.collect()
    }
}
