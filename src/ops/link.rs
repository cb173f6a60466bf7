//! `link` and `unlink`, which add installed wheels to a Python environment and remove them from it.

use std::path::PathBuf;

use serde::Serialize;

use super::{Session, install::install_missing, query, selection::Selection};
use crate::{
    base::error::{Error, Result},
    handoff::python::{self, PythonLink},
    plan::wheel,
    spec::{Name, Request},
    store::{Entry, Key},
    toolchain::Python,
};

#[derive(Serialize)]
pub struct Linked {
    environment: PathBuf,
    packages: Vec<LinkedPackage>,
}

#[derive(Serialize)]
struct LinkedPackage {
    #[serde(flatten)]
    key: Key,
    prefix: PathBuf,
    scripts: Vec<PathBuf>,
    changed: bool,
}

#[derive(Serialize)]
pub struct Unlinked {
    environment: PathBuf,
    removed: Vec<UnlinkedPackage>,
}

#[derive(Serialize)]
struct UnlinkedPackage {
    name: Name,
}

/// `arguments` are specs, or the hashes of installed prefixes.
pub fn link(session: &Session, arguments: &[String]) -> Result<Linked> {
    session.refuse_all_lanes("this command links one lane")?;
    let (hashes, request) = Request::with_hashes(arguments)?;
    if hashes.is_empty() {
        return link_specs(session, arguments);
    }
    if !request.roots.is_empty() {
        return Err(Error::usage("`stack link` takes specs or hashes, and not both").help("run it once for each"));
    }
    let environment = python_environment(session)?;
    let roots = query::matching_keys(&session.store, arguments)?;
    if roots.len() > hashes.len() {
        return Err(Error::usage("a hash matches several installed prefixes").help("give more of its digits"));
    }
    let _lease = session.store.lease(&roots);
    let entries = session.store.runtime_closure(&roots)?;
    let catalog = session.catalog()?;
    for entry in entries.iter().filter(|entry| wheel::is_wheel(entry)) {
        python::check_compatible(entry, &environment, &session.machine, &catalog)?;
    }
    write_links(session, &entries, &environment)
}

/// The plan is made for the Python environment, so its wheels need no check of compatibility.
fn link_specs(session: &Session, specs: &[String]) -> Result<Linked> {
    let selection = Selection::new(session, specs)?;
    let mut wheels = selection.plans[0].runtime_packages();
    wheels.retain(|package| package.is_wheel());
    let environment = wheels
        .first()
        .and_then(|package| wheel::interpreter(&package.dependencies))
        .ok_or_else(no_wheel)?;
    if environment.prefix.starts_with(&session.store.cache) {
        return Err(
            Error::usage("the graph's Python is prebuilt, and nothing in the cache is changed")
                .help("`stack run -- python` imports the packages with no link")
                .help("or build them for a venv or conda environment with `--external python=DIR`"),
        );
    }
    python::check_linkable(environment)?;
    let _installed = install_missing(session, &selection)?;
    let roots: Vec<Key> = wheels.iter().map(|package| package.key.clone()).collect();
    write_links(session, &session.store.runtime_closure(&roots)?, environment)
}

fn no_wheel() -> Error {
    Error::usage("there is nothing to link: no package here is built with pip")
        .help("`stack env` and `stack run` hand over other packages")
}

fn write_links(session: &Session, entries: &[Entry], environment: &Python) -> Result<Linked> {
    let store = &session.store;
    // Every link is checked before the first one is written.
    let mut links = Vec::new();
    for entry in entries.iter().filter(|entry| wheel::is_wheel(entry)) {
        links.push(PythonLink::new(
            store,
            entry,
            &store.runtime_closure(std::slice::from_ref(&entry.key))?,
            environment,
        )?);
    }
    if links.is_empty() {
        return Err(no_wheel());
    }
    python::check_no_conflicts(&links)?;

    let target = environment.prefix.display();
    let mut packages = Vec::new();
    for link in &links {
        let key = &link.entry.key;
        let changed = link.write(store)?;
        if changed {
            session
                .progress
                .status("Linked", format!("{} into {target}", key.full_label()));
        } else {
            session
                .progress
                .status("Found", format!("{} linked into {target}", key.full_label()));
        }
        let missing = python::missing_requirements(link, &links, environment)?;
        if !missing.is_empty() {
            let warning = Error::other(format!(
                "{} needs Python packages that are missing from {target}",
                key.name
            ));
            let command = format!(
                "{} -m pip install {}",
                environment.executable.display(),
                missing.join(" ")
            );
            session.progress.warn(warning.help(format!("run `{command}`")));
        }
        let scripts = link.scripts.iter().map(|(path, _)| path.clone()).collect();
        packages.push(LinkedPackage {
            key: key.clone(),
            prefix: store.link(key),
            scripts,
            changed,
        });
    }
    Ok(Linked {
        environment: environment.prefix.clone(),
        packages,
    })
}

/// With no `names`, it removes every link.
pub fn unlink(session: &Session, names: &[Name]) -> Result<Unlinked> {
    let environment = python_environment(session)?;
    let linked = python::linked(&environment)?;
    let target = environment.prefix.display();
    for name in names.iter().filter(|name| !linked.contains(name)) {
        let warning = Error::other(format!("{name} is not linked into {target}"));
        session
            .progress
            .warn(warning.suggest(name.as_str(), linked.iter().map(Name::as_str)));
    }
    let mut removed = Vec::new();
    for name in linked.iter().filter(|name| names.is_empty() || names.contains(name)) {
        python::unlink(&environment, name)?;
        session.progress.status("Unlinked", format!("{name} from {target}"));
        removed.push(UnlinkedPackage { name: name.clone() });
    }
    if linked.is_empty() && names.is_empty() {
        session.progress.status("Found", format!("no link in {target}"));
    }
    Ok(Unlinked {
        environment: environment.prefix.clone(),
        removed,
    })
}

/// The environment that the external `python` names, or else the active one.
fn python_environment(session: &Session) -> Result<Python> {
    let settings = &session.settings;
    let name: Name = Python::PACKAGE.parse()?;
    // With the flag, the project does not matter, so a broken `stack.toml` is not read.
    let lane = if settings.overrides.externals.contains_key(&name) {
        None
    } else {
        settings.lane()?
    };
    let prefix = settings.externals(lane).remove(&name).unwrap_or(Ok(None))?;
    let environment = session.machine.python(prefix.as_deref())?;
    python::check_linkable(&environment)?;
    Ok(environment)
}
