//! The commands about installed prefixes: `prefix`, `list`, `log` and `uninstall`.

use std::path::Path;

use clap::Args;
use serde_json::json;

use super::{
    Session, Specs,
    query::{Query, ambiguous, none_installed, rows},
    selection,
};
use crate::{
    base::error::{Error, Result},
    plan::change_in_brief,
    source::Freshness,
    store::{Entry, Key},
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

pub fn list(session: &Session, specs: &Specs) -> Result<()> {
    let (query, entries) = (Query::new(&specs.specs)?, session.store.entries()?);
    let shown = query.selected(&entries);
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
    let show_whole =
        |key: &Key| session.store.with_needs(std::slice::from_ref(key)).and_then(|_| show(&session.store.link(key)));
    let planned = query
        .hashes
        .is_empty()
        .then(|| selection::installed_package(session, query.request.clone(), Freshness::Remembered));
    if let Some(Ok(package)) = &planned {
        if package.external().is_some() {
            return show(&package.prefix);
        } else if session.store.has(&package.key) {
            return show_whole(&package.key);
        }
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
        ([only], None) => show_whole(&only.key),
        ([_], Some(Err(error))) if !session.overrides.is_empty() => Err(error),
        ([only], Some(planned)) => {
            let otherwise = match planned {
                Ok(package) => {
                    format!("build another: {}", change_in_brief(&only.inputs, &package.inputs).unwrap_or_default())
                }
                Err(error) => format!("fail: {error}"),
            };
            let command = format!("`stack install {}`", query.request);
            session
                .progress
                .warn(Error::other(format!("this is the only prefix that matches, and {command} would {otherwise}")));
            show_whole(&only.key)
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
    // A failed build has a log and no entry, so only its directory's name can be matched.
    let is_meant = |directory: &str| match (query.hashes.first(), query.request.roots.first()) {
        (Some((_, hash)), _) => {
            directory.rsplit('-').next().is_some_and(|short| short.starts_with(&hash[..hash.len().min(16)]))
        }
        (_, root) => root.is_some_and(|root| {
            root.constraint.is_empty() && session.store.log_owner(directory).is_some_and(|owner| owner == root.name)
        }),
    };
    let mut logs: Vec<_> =
        session.store.logs()?.into_iter().filter(|(directory, _)| is_meant(directory)).map(|(_, path)| path).collect();
    logs.extend(found.iter().map(|entry| session.store.log(&entry.key)).filter(|path| path.exists()));
    let latest = logs.into_iter().max_by_key(|path| path.metadata().and_then(|found| found.modified()).ok());
    let is_bare = query.request.roots.iter().all(|root| root.constraint.is_empty());
    let path = if is_bare { latest.or(planned) } else { planned.or(latest) }.ok_or_else(|| {
        Error::other(format!("there is no build log of `{text}`"))
            .help("only a build on this machine leaves one; `stack list` shows what is installed")
    })?;
    session.ui.copy(fs_err::File::open(path)?)
}

pub fn uninstall(session: &Session, arguments: &UninstallArguments) -> Result<()> {
    let query = Query::new(&arguments.specs)?;
    if query.hashes.is_empty() && query.request.roots.is_empty() {
        return Err(Error::usage("no package is named").help("give one, or a hash; `stack list` shows both"));
    }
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
    if let Some(key) = doomed.iter().find(|key| in_use.contains(&key.directory_name())) {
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
        session.progress.status("Removed", key.full_label());
        removed.push(key);
    }
    if session.options.json { session.ui.print_json(&json!({ "removed": removed })) } else { Ok(()) }
}
