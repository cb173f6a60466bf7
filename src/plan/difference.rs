//! Says which input makes one build differ from another.

use std::{collections::BTreeMap, sync::LazyLock};

use regex_lite::Regex;

use crate::store::Input;

/// An input's label, and its value before and after. None means that it is absent there.
type Change<'a> = (&'a str, Option<&'a str>, Option<&'a str>);

/// One line on how `inputs` differ from the most similar of the `earlier` lists, of which the last is the latest.
pub fn nearest_change<'a>(inputs: &[Input], earlier: impl DoubleEndedIterator<Item = &'a [Input]>) -> Option<String> {
    let nearest = causes(earlier.rev().map(|old| changes(old, inputs)).min_by_key(Vec::len)?);
    let mut lines: Vec<String> = nearest.iter().take(2).map(describe).collect();
    if nearest.len() > lines.len() {
        lines.push(format!("and {} more", nearest.len() - lines.len()));
    }
    Some(lines.join("; ")).filter(|line| !line.is_empty())
}

fn changes<'a>(old: &'a [Input], new: &'a [Input]) -> Vec<Change<'a>> {
    let index = |inputs: &'a [Input]| {
        inputs.iter().map(|input| (input.label.as_str(), input.value.as_str())).collect::<BTreeMap<_, _>>()
    };
    let (before, after) = (index(old), index(new));
    let labels = new.iter().chain(old.iter().filter(|input| !after.contains_key(input.label.as_str())));
    labels
        .map(|input| {
            (input.label.as_str(), before.get(input.label.as_str()).copied(), after.get(input.label.as_str()).copied())
        })
        .filter(|(_, old, new)| old != new)
        .collect()
}

/// The changes, without those that only follow from another.
fn causes<'a>(changes: Vec<Change<'a>>) -> Vec<Change<'a>> {
    let changed = |start: &str| changes.iter().any(|(label, ..)| label.starts_with(start));
    let is_source = |label: &str| matches!(label, "commit" | "archive" | "working tree");
    let follows = |(label, old, new): &Change<'a>| {
        let is_dependency = label.contains("dependency ");
        let is_recipe = matches!(*label, "args" | "prepare" | "steps" | "installs") || label.starts_with("env ");
        let comes_or_goes = old.is_none() || new.is_none();
        let external = label.strip_prefix("external ").and_then(|rest| rest.split_once(' '));
        (is_source(label) && changed("version"))
            || ((is_recipe || is_dependency && comes_or_goes) && (changed("variant ") || changed("version")))
            || (label.contains(" compiler ") && changed("compiler"))
            || (label.starts_with("inherited ")
                && (changed("dependency ") || changed("build dependency ") || changed("compiler")))
            || (label.starts_with("variant ")
                && comes_or_goes
                && changes.iter().any(|(label, old, new)| label.starts_with("variant ") && old.and(*new).is_some()))
            || (is_dependency
                && !comes_or_goes
                && changed(&format!("external {} ", label.rsplit(' ').next().unwrap_or_default())))
            || external.is_some_and(|(name, part)| {
                let above = ["version", "prefix"].into_iter().take_while(|higher| *higher != part);
                comes_or_goes || above.into_iter().any(|higher| changed(&format!("external {name} {higher}")))
            })
            || (label.ends_with("compiler macros")
                && changes.iter().any(|(other, ..)| other.contains(" compiler ") && !other.ends_with("macros")))
    };
    let causes: Vec<_> = changes.iter().copied().filter(|change| !follows(change)).collect();
    if causes.is_empty() { changes } else { causes }
}

fn describe(&(label, old, new): &Change<'_>) -> String {
    static DIGEST: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\b([0-9a-f]{8})[0-9a-f]{32,}\b").expect("it is valid"));
    let short = |value: &str| DIGEST.replace_all(value, "$1").replace('\n', "\\n");
    let items = |value: Option<&str>| {
        value.map_or(Some(Vec::new()), |value| serde_json::from_str::<Vec<serde_json::Value>>(value).ok())
    };
    if let (Some(old), Some(new)) = (items(old), items(new)) {
        let words = |item: &serde_json::Value| match item.as_array() {
            Some(words) => words.iter().filter_map(|word| word.as_str()).collect::<Vec<_>>().join(" "),
            None => item.as_str().unwrap_or_default().to_owned(),
        };
        let clipped = |text: String| {
            if text.chars().count() > 80 { text.chars().take(79).chain(['…']).collect() } else { text }
        };
        let only_in = |a: &[_], b: &[_]| {
            a.iter()
                .filter(|item| !b.contains(*item))
                .map(|item| format!("`{}`", clipped(short(&words(item)))))
                .collect::<Vec<_>>()
                .join(" ")
        };
        return match (only_in(&old, &new).as_str(), only_in(&new, &old).as_str()) {
            ("", "") => format!("{label} changed order"),
            ("", added) => format!("{label} gained {added}"),
            (removed, "") => format!("{label} lost {removed}"),
            (removed, added) => format!("{label} changed: {removed} → {added}"),
        };
    }
    match (old.map(short), new.map(short)) {
        (Some(_), Some(_)) if label.contains("dependency ") => format!("{label} changed"),
        (Some(old), Some(new)) => format!("{label} changed: {old} → {new}"),
        (None, Some(new)) => format!("{label} is new: {new}"),
        (old, None) => format!("{label} is gone: it was {}", old.unwrap_or_default()),
    }
}
