//! What a source says about itself for people: its description, its home page and its licence.

use std::collections::BTreeSet;

use super::tree::{SourceTree, first_groups, regex};

/// A longer text is no one-line description.
const LONGEST_DESCRIPTION: usize = 160;

/// Licences by phrases of their text. One that quotes another comes before it. A GNU licence's text does not say
/// whether later versions apply, so its identifier here does not either.
const LICENSES: [(&str, &[&str]); 16] = [
    ("Apache-2.0 WITH LLVM-exception", &["apache license", "llvm exceptions"]),
    ("Apache-2.0", &["apache license", "version 2 0"]),
    ("MPL-2.0", &["mozilla public license version 2 0"]),
    ("AGPL-3.0", &["gnu affero general public license version 3 19"]),
    ("LGPL-3.0", &["gnu lesser general public license version 3 29"]),
    ("LGPL-2.1", &["gnu lesser general public license version 2 1"]),
    ("GPL-3.0", &["gnu general public license version 3 29"]),
    ("GPL-2.0", &["gnu general public license version 2 june"]),
    ("BSL-1.0", &["boost software license version 1 0"]),
    ("CC0-1.0", &["cc0 1 0 universal"]),
    ("Unlicense", &["free and unencumbered software"]),
    ("BSD-3-Clause", &["redistribution and use in source and binary forms", "endorse or promote"]),
    ("BSD-2-Clause", &["redistribution and use in source and binary forms"]),
    ("MIT", &["permission is hereby granted free of charge", "substantial portions"]),
    ("ISC", &["software for any purpose with or without fee", "provided that the above copyright"]),
    ("Zlib", &["altered source versions must be plainly marked"]),
];

pub fn description(tree: &SourceTree<'_>) -> Option<String> {
    let of_cmake = first_groups(r#"(?i)\bproject\s*\([^)]*\bDESCRIPTION\s+"([^"]*)""#, &tree.code("CMakeLists.txt"));
    let of_python = first_groups(r#"(?m)^description\s*=\s*"([^"]*)""#, &tree.read("pyproject.toml"));
    let pkg_config_files: Vec<&str> = tree.matching(r"\.pc\.(in|cmake)$").take(1).collect();
    let of_pkg_config =
        pkg_config_files.iter().flat_map(|file| first_groups(r"(?m)^Description:(.*)", &tree.read(file)));
    let of_readme = tree.matching(r"(?i)^readme(\.\w+)?$").filter_map(|file| first_sentence(&tree.read(file)));
    let candidates = of_cmake.into_iter().chain(of_python).chain(of_pkg_config).chain(of_readme);
    let mut lines = candidates.map(|text| text.split_whitespace().collect::<Vec<_>>().join(" "));
    // `@` and `$` mark what the build fills in.
    let line =
        lines.find(|line| line.contains(' ') && line.len() <= LONGEST_DESCRIPTION && !line.contains(['@', '$']))?;
    Some(line.trim_end_matches('.').replace(char::is_control, ""))
}

/// Of the first paragraph that is neither a heading nor badges.
fn first_sentence(readme: &str) -> Option<String> {
    let (underlined, link) = (regex(r"(?m)^[=~-]{3,}\s*$"), regex(r"\[([^\]]*)\]\([^)]*\)"));
    let text = regex(r"(?m)^#.*$").replace_all(readme, "");
    let paragraph = text.split("\n\n").map(str::trim).find(|paragraph| {
        paragraph.starts_with(char::is_alphabetic) && paragraph.contains(' ') && !underlined.is_match(paragraph)
    })?;
    let plain = link.replace_all(paragraph, "$1").replace(['*', '`'], "").replace('\n', " ");
    plain.split(". ").next().map(str::to_owned)
}

pub fn homepage(tree: &SourceTree<'_>, url: &str) -> Option<String> {
    let declared = first_groups(r#"\bHOMEPAGE_URL\s+"?(https?://[^\s")$]+)["\s)]"#, &tree.code("CMakeLists.txt"));
    let of_url = url.starts_with("https://").then(|| url.trim_end_matches('/').trim_end_matches(".git").to_owned());
    declared.into_iter().next().or(of_url)
}

/// None also where the files name several, since only a reader can tell whether that means "and" or "or".
pub fn license(tree: &SourceTree<'_>) -> Option<&'static str> {
    let identify = |file: &str| {
        let text = tree.read(file).to_lowercase();
        let words: Vec<&str> =
            text.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
        let text = words.join(" ");
        LICENSES.iter().find(|(_, phrases)| phrases.iter().all(|phrase| text.contains(phrase))).map(|(id, _)| *id)
    };
    let mut ids: BTreeSet<_> =
        tree.matching(r"(?i)^(licen[cs]e|copying|copyright)[^/]*$").filter_map(identify).collect();
    // The LGPL comes with the GPL that it amends.
    if ids.iter().any(|id| id.starts_with("LGPL")) {
        ids.retain(|id| !id.starts_with("GPL"));
    }
    ids.pop_first().filter(|_| ids.is_empty())
}
