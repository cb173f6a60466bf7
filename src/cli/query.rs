//! Which installed prefixes the specs and hashes of a command line mean.

use std::collections::BTreeSet;

use super::{Session, Specs};
use crate::{
    base::error::{Error, Result},
    recipe::show_variants,
    spec::{NamedHash, Request, Spec},
    store::{Entry, Key},
    ui::table::table,
};

/// What the arguments name: hashes, and specs with the constraints that they share.
pub struct Query {
    pub hashes: Vec<NamedHash>,
    pub request: Request,
}

impl Query {
    pub fn new(arguments: &[String]) -> Result<Self> {
        Request::with_hashes(arguments).map(|(hashes, request)| Self { hashes, request })
    }

    /// For each thing that is named, its text and the entries that match it.
    pub fn matches<'a>(&self, entries: &'a [Entry]) -> Vec<(String, Vec<&'a Entry>)> {
        let by_hash = self
            .hashes
            .iter()
            .map(|named| (format!("/{}", named.1), entries.iter().filter(|entry| has_hash(entry, named)).collect()));
        let by_spec = self.request.roots.iter().map(|root| {
            let fits_all = |entry: &&Entry| fits(root, entry) && self.fits_the_rest(entry, entries);
            (root.to_string(), entries.iter().filter(fits_all).collect())
        });
        by_hash.chain(by_spec).collect()
    }

    /// The entries that anything named matches. With no package and no hash, all that fit the rest.
    pub fn selected<'a>(&self, entries: &'a [Entry]) -> Vec<&'a Entry> {
        let matches = self.matches(entries);
        let is_named = |entry: &Entry| matches.iter().flat_map(|(_, found)| found).any(|found| found.key == entry.key);
        entries
            .iter()
            .filter(|entry| is_named(entry) || matches.is_empty() && self.fits_the_rest(entry, entries))
            .collect()
    }

    fn fits_the_rest(&self, entry: &Entry, entries: &[Entry]) -> bool {
        self.fits_settings(entry) && self.request.constraints.iter().all(|spec| has_below(entry, spec, entries))
    }

    fn fits_settings(&self, entry: &Entry) -> bool {
        let settings = &self.request.settings;
        let compiler_fits = settings.compiler.as_ref().is_none_or(|spec| {
            let (family, version) =
                input(entry, "compiler").and_then(|label| label.split_once('@')).unwrap_or_default();
            family == spec.family.as_str()
                && spec
                    .version
                    .as_ref()
                    .is_none_or(|range| version.parse().is_ok_and(|version| range.contains(&version)))
        });
        let has = |name: &str, wanted: &str| {
            input(entry, name)
                .is_some_and(|value| value == wanted || name == "target" && value.split(' ').next() == Some(wanted))
        };
        compiler_fits && settings.values.iter().all(|(setting, (wanted, _))| has(setting.key(), wanted))
    }

    pub fn check_is_one(&self, command: &str) -> Result<()> {
        if self.hashes.len() + self.request.roots.len() == 1 {
            return Ok(());
        }
        Err(Error::usage(format!("`stack {command}` takes one package"))
            .help(format!("for example, `stack {command} ucx +cuda`")))
    }
}

pub fn has_hash(entry: &Entry, (name, start): &NamedHash) -> bool {
    entry.key.hash.as_str().starts_with(start) && name.as_ref().is_none_or(|name| *name == entry.key.name)
}

fn input<'a>(entry: &'a Entry, label: &str) -> Option<&'a str> {
    entry.inputs.iter().find(|input| input.label == label).map(|input| input.value.as_str())
}

fn fits(spec: &Spec, entry: &Entry) -> bool {
    let constraint = &spec.constraint;
    spec.name == entry.key.name
        && constraint.version.as_ref().is_none_or(|range| range.contains(&entry.key.version))
        && constraint
            .git
            .as_ref()
            .is_none_or(|git| entry.commit.as_ref().is_some_and(|commit| commit.starts_with(&git.reference)))
        && constraint
            .variants
            .iter()
            .all(|(name, wanted)| entry.variants.get(name).is_some_and(|value| value.satisfies(&wanted.wanted)))
}

fn has_below(top: &Entry, spec: &Spec, entries: &[Entry]) -> bool {
    let (mut pending, mut seen) = (vec![top], BTreeSet::new());
    while let Some(entry) = pending.pop() {
        let external =
            input(entry, &format!("external {} version", spec.name)).and_then(|version| version.parse().ok());
        if fits(spec, entry)
            || external
                .is_some_and(|version| spec.constraint.version.as_ref().is_none_or(|range| range.contains(&version)))
        {
            return true;
        }
        pending.extend(entries.iter().filter(|other| entry.needs.contains(&other.key) && seen.insert(&other.key)));
    }
    false
}

pub fn rows<'a>(session: &Session, entries: impl IntoIterator<Item = &'a Entry>) -> String {
    table(entries.into_iter().map(|entry| {
        let compiler = input(entry, "compiler").map(|label| format!("%{label}")).unwrap_or_default();
        let (hash, prefix) = (entry.key.hash.handle(), session.store.link(&entry.key));
        [hash, entry.key.label(), show_variants(&entry.variants), compiler, prefix.display().to_string()]
    }))
}

pub fn none_installed(text: &str, entries: &[Entry]) -> Error {
    let name = text.split(['@', ' ']).next().unwrap_or(text);
    let names = entries.iter().map(|entry| entry.key.name.as_str()).filter(|other| *other != name);
    Error::other(format!("no installed prefix matches `{text}`"))
        .suggest(name, names)
        .help("`stack list` shows what is installed")
}

pub fn ambiguous(session: &Session, text: &str, found: &[&Entry]) -> Error {
    Error::usage(format!("`{text}` matches {} installed prefixes", found.len()))
        .note(rows(session, found.iter().copied()))
        .help(format!("name one by its hash, such as `{}`", found[0].key.hash.handle()))
}

/// The installed prefixes that the specs match; with none, all.
pub fn matching(session: &Session, specs: &Specs) -> Result<Vec<Key>> {
    let (query, entries) = (Query::new(&specs.specs)?, session.store.entries()?);
    let matches = query.matches(&entries);
    if let Some((text, _)) = matches.iter().find(|(_, found)| found.is_empty()) {
        return Err(none_installed(text, &entries));
    }
    Ok(query.selected(&entries).into_iter().map(|entry| entry.key.clone()).collect())
}
