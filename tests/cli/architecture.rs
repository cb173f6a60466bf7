//! Imports follow the flow of data that `docs/architecture.md` draws.

use regex_lite::Regex;

use crate::support::{read, real::in_repository};

#[test]
fn a_stage_imports_only_those_before_it() {
    let page = read(in_repository("docs/architecture.md"));
    let drawn = page.split("```").nth(1).unwrap().split(|letter: char| !letter.is_ascii_lowercase() && letter != '_');
    let order: Vec<&str> = ["base", "process"].into_iter().chain(drawn.filter(|word| !word.is_empty())).collect();
    // A path from the crate's top, or the first level of a group under it.
    let import = Regex::new(r"(?s)crate::(?:(\w+)|\{(.*?)\};)").unwrap();
    let inner = Regex::new(r"::\{[^{}]*\}").unwrap();
    let mut seen = 0;
    for file in glob::glob(in_repository("src/*/**/*.rs").to_str().unwrap()).unwrap().flatten() {
        let own = file.strip_prefix(in_repository("src")).unwrap().iter().next().unwrap();
        let rank = order.iter().position(|stage| own == *stage).unwrap_or_else(|| panic!("{own:?} is not drawn"));
        for found in import.captures_iter(&read(&file)) {
            let mut paths = found.get(1).or(found.get(2)).unwrap().as_str().to_owned();
            while inner.is_match(&paths) {
                paths = inner.replace_all(&paths, "").into_owned();
            }
            for stage in paths.split(',').filter_map(|path| path.trim().split("::").next()).filter(|s| !s.is_empty()) {
                assert!(order[..=rank].contains(&stage), "{} imports {stage}", file.display());
                seen += 1;
            }
        }
    }
    assert!(seen > 300, "only {seen} imports were found");
}
