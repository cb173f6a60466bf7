//! Finds the names that a misspelt one may have meant.

/// All of `known`, the most like `typed` first.
pub fn ranked<S: AsRef<str>>(typed: &str, known: impl IntoIterator<Item = S>) -> Vec<String> {
    let mut names: Vec<String> = known.into_iter().map(|name| name.as_ref().to_owned()).collect();
    // Two letters that changed places are likelier than a wrong one.
    let lacks_a_letter = |name: &str| typed.chars().any(|letter| !name.contains(letter));
    names.sort_by_cached_key(|name| (distance(typed, name), lacks_a_letter(name), name.clone()));
    names.dedup();
    names
}

/// The one of `known` that is a few slips of the finger from `typed`, or that starts like it.
pub fn closest<S: AsRef<str>>(typed: &str, known: impl IntoIterator<Item = S>) -> Option<String> {
    let names = ranked(typed, known);
    let slip = names.first().filter(|name| distance(typed, name) <= typed.len().div_ceil(3));
    let extends = |long: &str, short: &str| short.len() >= 3 && long.starts_with(short);
    slip.or_else(|| names.iter().find(|name| extends(name, typed) || extends(typed, name))).cloned()
}

fn distance(a: &str, b: &str) -> usize {
    strsim::osa_distance(&a.to_lowercase(), &b.to_lowercase())
}
