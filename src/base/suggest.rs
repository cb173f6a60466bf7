//! Finds the names that a misspelt one may have meant.

/// Sorts `known` so that the names most similar to `typed` come first.
pub fn ranked<S: AsRef<str>>(typed: &str, known: impl IntoIterator<Item = S>) -> Vec<String> {
    let mut names: Vec<String> = known.into_iter().map(|name| name.as_ref().to_owned()).collect();
    // Users swap two letters more often than they type a wrong one, so a name with all typed letters wins a tie.
    let misses_a_letter = |name: &str| typed.chars().any(|letter| !name.contains(letter));
    names.sort_by_cached_key(|name| (distance(typed, name), misses_a_letter(name), name.clone()));
    names.dedup();
    names
}

/// Returns the name that differs from `typed` by a few typos, or else a name that has the same start.
pub fn closest<S: AsRef<str>>(typed: &str, known: impl IntoIterator<Item = S>) -> Option<String> {
    let names = ranked(typed, known);
    let typo = names
        .first()
        .filter(|name| distance(typed, name) <= typed.len().div_ceil(3));
    let extends = |long: &str, short: &str| short.len() >= 3 && long.starts_with(short);
    typo.or_else(|| names.iter().find(|name| extends(name, typed) || extends(typed, name)))
        .cloned()
}

fn distance(a: &str, b: &str) -> usize {
    strsim::osa_distance(&a.to_lowercase(), &b.to_lowercase())
}
