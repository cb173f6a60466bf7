//! The commands about installed prefixes: `prefix`, `list`, `log` and `uninstall`.

use std::{collections::BTreeSet, path::Path};

use clap::Args;
use serde_json::json;

use super::{Session, Specs, selection};
use crate::{
    base::error::{Error, Result},
    recipe::show_variants,
    source::Freshness,
    spec::{NamedHash, Request, Spec},
    store::{Entry, Key},
    ui::table::table,
};

#[derive(Args)]
pub struct UninstallArguments {
    /// Specs or hashes, such as `ucx@1.13` or `/3f9a`
    #[arg(value_name = "SPEC", required = true)]
    specs: Vec<String>,
    /// Remove every prefix that a spec matches
    #[arg(long)]
    all: bool,
    /// Also remove the prefixes that need them
    #[arg(long)]
    dependents: bool,
}

/// What the arguments name: hashes, and specs with the constraints that they share.
struct Query {
    hashes: Vec<NamedHash>,
    request: Request,
}

impl Query {
    fn new(arguments: &[String]) -> Result<Self> {
        Request::with_hashes(arguments).map(|(hashes, request)| Self { hashes, request })
    }

    /// For each thing that is named, its text and the entries that match it.
    fn matches<'a>(&self, entries: &'a [Entry]) -> Vec<(String, Vec<&'a Entry>)> {
        let by_hash = self.hashes.iter().map(|(name, hash)| {
            let fits = |entry: &&Entry| {
                entry.key.hash.as_str().starts_with(hash) && name.as_ref().is_none_or(|name| *name == entry.key.name)
            };
            (format!("/{hash}"), entries.iter().filter(fits).collect())
        });
        let by_spec = self.request.roots.iter().map(|root| {
            let fits_all = |entry: &&Entry| {
                fits(root, entry)
                    && self.fits_settings(entry)
                    && self.request.constraints.iter().all(|spec| has_below(entry, spec, entries))
            };
            (root.to_string(), entries.iter().filter(fits_all).collect())
        });
        by_hash.chain(by_spec).collect()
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

    fn check_is_one(&self, command: &str) -> Result<()> {
        if self.hashes.len() + self.request.roots.len() == 1 {
            return Ok(());
        }
        Err(Error::usage(format!("`stack {command}` takes one package"))
            .help(format!("for example, `stack {command} ucx +cuda`")))
    }
}

fn input<'a>(entry: &'a Entry, label: &str) -> Option<&'a str> {
    entry.inputs.iter().find(|input| input.label == label).map(|input| input.value.as_str())
}

fn fits(spec: &Spec, entry: &Entry) -> bool {
    let demand = &spec.demand;
    spec.name == entry.key.name
        && demand.version.as_ref().is_none_or(|range| range.contains(&entry.key.version))
        && demand
            .git
            .as_ref()
            .is_none_or(|git| entry.commit.as_ref().is_some_and(|commit| commit.starts_with(&git.reference)))
        && demand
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
            || external.is_some_and(|version| spec.demand.version.as_ref().is_none_or(|range| range.contains(&version)))
        {
            return true;
        }
        pending.extend(entries.iter().filter(|other| entry.needs.contains(&other.key) && seen.insert(&other.key)));
    }
    false
}

fn rows<'a>(session: &Session, entries: impl IntoIterator<Item = &'a Entry>) -> String {
    table(entries.into_iter().map(|entry| {
        let compiler = input(entry, "compiler").map(|label| format!("%{label}")).unwrap_or_default();
        let (hash, prefix) = (format!("/{}", &entry.key.hash.as_str()[..8]), session.store.link(&entry.key));
        [hash, entry.key.label(), show_variants(&entry.variants), compiler, prefix.display().to_string()]
    }))
}

fn none_installed(text: &str, entries: &[Entry]) -> Error {
    let name = text.split(['@', ' ']).next().unwrap_or(text);
    let names = entries.iter().map(|entry| entry.key.name.as_str()).filter(|other| *other != name);
    Error::other(format!("no installed prefix matches `{text}`"))
        .suggest(name, names)
        .help("`stack list` shows what is installed")
}

fn ambiguous(session: &Session, text: &str, found: &[&Entry]) -> Error {
    Error::usage(format!("`{text}` matches {} installed prefixes", found.len()))
        .note(rows(session, found.iter().copied()))
        .help(format!("name one by its hash, such as `/{}`", &found[0].key.hash.as_str()[..8]))
}

/// The installed prefixes that the specs match; with none, all.
pub fn matching(session: &Session, specs: &Specs) -> Result<Vec<Key>> {
    let (query, entries) = (Query::new(&specs.specs)?, session.store.entries()?);
    let matches = query.matches(&entries);
    if let Some((text, _)) = matches.iter().find(|(_, found)| found.is_empty()) {
        return Err(none_installed(text, &entries));
    }
    let is_named =
        |key: &Key| matches.is_empty() || matches.iter().flat_map(|(_, found)| found).any(|found| found.key == *key);
    Ok(entries.iter().map(|entry| entry.key.clone()).filter(is_named).collect())
}

pub fn list(session: &Session, specs: &Specs) -> Result<()> {
    let (query, entries) = (Query::new(&specs.specs)?, session.store.entries()?);
    let matches = query.matches(&entries);
    let is_named = |entry: &Entry| matches.iter().flat_map(|(_, found)| found).any(|found| found.key == entry.key);
    let shown: Vec<&Entry> =
        entries.iter().filter(|entry| is_named(entry) || matches.is_empty() && query.fits_settings(entry)).collect();
    if !session.options.json {
        if shown.is_empty() {
            session.progress.status("Found", format!("no prefix in {}", session.store.cache.display()));
        }
        return session.ui.print(rows(session, shown));
    }
    let packages = shown.iter().map(|entry| {
        json!({
            "name": entry.key.name,
            "version": entry.key.version,
            "variants": entry.variants,
            "commit": entry.commit,
            "hash": entry.key.hash,
            "prefix": session.store.link(&entry.key),
            "depends": entry.inputs.iter().filter_map(|input| input.label.trim_start_matches("build ").strip_prefix("dependency ")).collect::<Vec<_>>(),
            "status": "present",
        })
    });
    session.ui.print_json(&json!({ "packages": packages.collect::<Vec<_>>() }))
}

/// The prefix that `install` would give for the spec, or else the only one that matches it.
pub fn prefix(session: &Session, specs: &Specs) -> Result<()> {
    let query = Query::new(&specs.specs)?;
    query.check_is_one("prefix")?;
    let show = |path: &Path| match session.options.json {
        true => session.ui.print_json(&json!({ "prefix": path })),
        false => session.ui.print(format!("{}\n", path.display())),
    };
    let planned = query
        .hashes
        .is_empty()
        .then(|| selection::installed_package(session, query.request.clone(), Freshness::Remembered));
    if let Some(Ok(package)) = &planned
        && (package.external().is_some() || session.store.has(&package.key))
    {
        return show(&package.prefix);
    }
    let entries = session.store.entries()?;
    let (text, found) = query.matches(&entries).remove(0);
    match (found.as_slice(), planned) {
        ([], Some(Err(error))) => Err(error),
        ([], None) => Err(none_installed(&text, &entries)),
        ([], _) => {
            Err(Error::other(format!("`{text}` is not installed"))
                .help(format!("run `stack install {}`", query.request)))
        }
        ([only], planned) => {
            if let Some(Ok(package)) = planned {
                let change = crate::plan::change_in_brief(&only.inputs, &package.inputs).unwrap_or_default();
                session.progress.warn(Error::other(format!(
                    "this is the only prefix that matches, and `stack install {}` would build another: {change}",
                    query.request
                )));
            }
            show(&session.store.link(&only.key))
        }
        (several, _) => Err(ambiguous(session, &text, several)),
    }
}

/// The log of the build that the spec means now, or else the latest of that package.
pub fn log(session: &Session, specs: &Specs) -> Result<()> {
    let query = Query::new(&specs.specs)?;
    query.check_is_one("log")?;
    let entries = session.store.entries()?;
    let (text, found) = query.matches(&entries).remove(0);
    let planned = query
        .hashes
        .is_empty()
        .then(|| selection::installed_package(session, query.request.clone(), Freshness::Remembered));
    let planned =
        planned.and_then(Result::ok).map(|package| session.store.log(&package.key)).filter(|path| path.exists());
    // A failed build has a log and no entry, so only its folder's name can be matched.
    let is_meant = |folder: &str| match (query.hashes.first(), query.request.roots.first()) {
        (Some((_, hash)), _) => {
            folder.rsplit('-').next().is_some_and(|short| short.starts_with(&hash[..hash.len().min(16)]))
        }
        (_, root) => root.is_some_and(|root| {
            root.demand.is_empty() && session.store.log_owner(folder).is_some_and(|owner| owner == root.name)
        }),
    };
    let mut logs: Vec<_> =
        session.store.logs()?.into_iter().filter(|(folder, _)| is_meant(folder)).map(|(_, path)| path).collect();
    logs.extend(found.iter().map(|entry| session.store.log(&entry.key)).filter(|path| path.exists()));
    let latest = logs.into_iter().max_by_key(|path| path.metadata().and_then(|found| found.modified()).ok());
    let is_bare = query.request.roots.iter().all(|root| root.demand.is_empty());
    let path = if is_bare { latest.or(planned) } else { planned.or(latest) }.ok_or_else(|| {
        Error::other(format!("there is no build log of `{text}`"))
            .help("only a build on this machine leaves one; `stack list` shows what is installed")
    })?;
    session.ui.copy(fs_err::File::open(path)?)
}

pub fn uninstall(session: &Session, arguments: &UninstallArguments) -> Result<()> {
    let query = Query::new(&arguments.specs)?;
    let (_frozen, in_use) = session.store.freeze()?;
    let entries = session.store.entries()?;
    let mut doomed: Vec<&Key> = Vec::new();
    for (text, found) in query.matches(&entries) {
        match found.len() {
            0 => return Err(none_installed(&text, &entries)),
            2.. if !arguments.all => {
                return Err(ambiguous(session, &text, &found).help("or remove them all with `--all`"));
            }
            _ => doomed.extend(found.iter().map(|entry| &entry.key)),
        }
    }
    let needs_doomed = |entry: &Entry, doomed: &[&Key]| entry.needs.iter().any(|key| doomed.contains(&key));
    loop {
        let users: Vec<&Entry> =
            entries.iter().filter(|entry| !doomed.contains(&&entry.key) && needs_doomed(entry, &doomed)).collect();
        if users.is_empty() {
            break;
        }
        if !arguments.dependents {
            return Err(Error::other("other prefixes need what would be removed")
                .note(rows(session, users))
                .help("remove them too with `--dependents`"));
        }
        doomed.extend(users.iter().map(|entry| &entry.key));
    }
    if let Some(key) = doomed.iter().find(|key| in_use.contains(&key.folder())) {
        return Err(
            Error::other(format!("a running `stack` command uses {}", key.label())).help("try again when it has ended")
        );
    }
    // Dependents go first, so that a kill leaves no prefix without what it needs.
    let mut left: Vec<&Entry> = entries.iter().filter(|entry| doomed.contains(&&entry.key)).collect();
    let mut removed = Vec::new();
    while let Some(index) = left.iter().position(|entry| left.iter().all(|other| !other.needs.contains(&entry.key))) {
        let key = &left.remove(index).key;
        session.store.remove(key, &session.store.lock(key, |_| {})?)?;
        session.progress.status("Removed", format!("{} /{}", key.label(), &key.hash.as_str()[..8]));
        removed.push(key);
    }
    if session.options.json { session.ui.print_json(&json!({ "removed": removed })) } else { Ok(()) }
}
