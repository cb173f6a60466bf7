//! Says which input makes one build differ from another.

use std::{collections::BTreeMap, fmt, sync::LazyLock};

use regex_lite::Regex;

use crate::{
    base::digest::Digest,
    store::{Entry, Input},
};

/// An input's value before and after. None means that it is absent there.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    pub label: String,
    pub old: Option<String>,
    pub new: Option<String>,
}

/// Of `earlier`, whose last is the latest, the build that differs from `inputs` in the fewest.
pub fn nearest<'a>(inputs: &[Input], earlier: impl DoubleEndedIterator<Item = &'a Entry>) -> Option<&'a Entry> {
    earlier.rev().min_by_key(|old| changes(&old.inputs, inputs).len())
}

/// One line on how two lists of inputs differ. None if they do not.
pub fn change_in_brief(old: &[Input], new: &[Input]) -> Option<String> {
    let causes = causes(changes(old, new));
    let mut lines: Vec<String> = causes.iter().take(2).map(Change::to_string).collect();
    if causes.len() > lines.len() {
        lines.push(format!("and {} more", causes.len() - lines.len()));
    }
    Some(lines.join("; ")).filter(|line| !line.is_empty())
}

pub fn changes(old: &[Input], new: &[Input]) -> Vec<Change> {
    fn index(inputs: &[Input]) -> BTreeMap<&String, &String> {
        inputs.iter().map(|input| (&input.label, &input.value)).collect()
    }
    let (before, after) = (index(old), index(new));
    let inputs = new.iter().chain(old.iter().filter(|input| !after.contains_key(&input.label)));
    let changed = inputs.map(|input| &input.label).filter(|label| before.get(label) != after.get(label));
    let change = |label: &String| {
        let [old, new] = [&before, &after].map(|side| side.get(label).map(|value| (*value).clone()));
        Change { label: label.clone(), old, new }
    };
    changed.map(change).collect()
}

/// The changes, without those that only follow from another.
pub fn causes(changes: Vec<Change>) -> Vec<Change> {
    let causes: Vec<_> = changes.iter().filter(|change| !change.follows_from(&changes)).cloned().collect();
    if causes.is_empty() { changes } else { causes }
}

impl Change {
    /// The two hashes, if this is a dependency that both builds have.
    pub fn dependency_hashes(&self) -> Option<[Digest; 2]> {
        let hash = |value: &Option<String>| Digest::try_from(value.clone()?).ok().filter(|_| self.is_dependency());
        Some([hash(&self.old)?, hash(&self.new)?])
    }

    fn is_dependency(&self) -> bool {
        self.label.trim_start_matches("build ").starts_with("dependency ")
    }

    fn comes_or_goes(&self) -> bool {
        self.old.is_none() || self.new.is_none()
    }

    fn follows_from(&self, changes: &[Self]) -> bool {
        let changed = |start: &str| changes.iter().any(|other| other.label.starts_with(start));
        let label = self.label.as_str();
        // These choose a recipe's `[[when]]` tables.
        let is_other_package = changed("variant ") || changed("version");
        if matches!(label, "commit" | "archive" | "working tree") {
            // One that goes gives way to another kind of source.
            changed("version") || self.new.is_none()
        } else if matches!(label, "args" | "prepare" | "steps" | "installs") || label.starts_with("env ") {
            is_other_package || changed("compiler") || changed("build system") || self.only_repeats(changes)
        } else if self.is_dependency() {
            let external = format!("external {} ", label.rsplit(' ').next().unwrap_or_default());
            if self.comes_or_goes() { is_other_package } else { changed(&external) }
        } else if label.starts_with("inherited ") {
            changed("dependency ") || changed("build dependency ") || changed("compiler")
        } else if label.starts_with("variant ") {
            let is_switched = |other: &Self| other.label.starts_with("variant ") && !other.comes_or_goes();
            self.comes_or_goes() && (changed("version") || changes.iter().any(is_switched))
        } else if let Some((name, part)) = label.strip_prefix("external ").and_then(|rest| rest.split_once(' ')) {
            let mut above = ["version", "prefix"].into_iter().take_while(|higher| *higher != part);
            self.comes_or_goes() || above.any(|higher| changed(&format!("external {name} {higher}")))
        } else if label.contains(" compiler ") {
            let is_a_file = |other: &Self| other.label.contains(" compiler ") && !other.label.ends_with("macros");
            changed("compiler") || (label.ends_with("macros") && changes.iter().any(is_a_file))
        } else if let Some(flags) = label.strip_suffix("flags files") {
            changes.iter().any(|other| other.label == format!("{flags}flags"))
        } else {
            label == "native CPU" && self.comes_or_goes()
        }
    }

    /// Whether all that is new in this text is the new value of a setting or an external, which a template put there.
    fn only_repeats(&self, changes: &[Self]) -> bool {
        let (Some(old), Some(new)) = (&self.old, &self.new) else { return false };
        let is_setting = |other: &&Self| {
            matches!(other.label.as_str(), "build_type" | "cxxstd" | "target") || other.label.starts_with("external ")
        };
        let value = |other: &'_ Self, side: &Option<String>| {
            let side = side.as_deref()?;
            // A target's name is followed by its flags.
            Some(if other.label == "target" { side.split(' ').next()? } else { side }.to_owned())
        };
        let pairs = changes.iter().filter(is_setting);
        let mut pairs: Vec<_> =
            pairs.filter_map(|other| value(other, &other.old).zip(value(other, &other.new))).collect();
        // The longest first, since a prefix is the start of its paths and may hold its version.
        pairs.sort_by_key(|(old, _)| std::cmp::Reverse(old.len()));
        let mark = |index: usize| format!("\0{}\0", "\u{1}".repeat(index + 1));
        let (mut old, mut new) = (old.clone(), new.clone());
        for (index, (before, after)) in pairs.iter().enumerate() {
            (old, new) = (old.replace(before, &mark(index)), new.replace(after, &mark(index)));
        }
        old == new
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&describe(&self.label, self.old.as_deref(), self.new.as_deref()))
    }
}

fn describe(label: &str, old: Option<&str>, new: Option<&str>) -> String {
    static DIGEST: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\b([0-9a-f]{8})[0-9a-f]{32,}\b").expect("it is valid"));
    let short = |value: &str| DIGEST.replace_all(value, "$1").replace('\n', "\\n");
    let items = |value: Option<&str>| {
        value.map_or(Some(Vec::new()), |value| serde_json::from_str::<Vec<serde_json::Value>>(value).ok())
    };
    if let (Some(old), Some(new)) = (items(old), items(new)) {
        let words = |item: &serde_json::Value| match item.as_array() {
            Some(words) => words.iter().filter_map(|word| word.as_str()).collect::<Vec<_>>().join(" "),
            None => item.as_str().map_or_else(|| item.to_string(), str::to_owned),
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
