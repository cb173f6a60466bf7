//! `link` and `unlink`: put installed wheels into a Python environment, and take them out.

use std::{path::PathBuf, sync::Arc};

use clap::Args;
use serde_json::json;

use super::{Session, Specs, install, project, query, selection};
use crate::{
    base::error::{Error, Result},
    handoff::python::{self, Link},
    plan::wheel,
    recipe::BuildSystem,
    spec::{Name, Request},
    store::{Entry, Key},
    toolchain::Python,
};

#[derive(Args)]
pub struct UnlinkArguments {
    /// Packages [default: all that are linked]
    #[arg(value_name = "NAME")]
    names: Vec<Name>,
}

pub fn link(session: &Session, specs: &Specs) -> Result<()> {
    if session.options.all_lanes {
        return Err(Error::usage("this command links one lane").help("choose it with `--lane NAME`"));
    }
    let (hashes, request) = Request::with_hashes(&specs.specs)?;
    if hashes.is_empty() {
        return link_planned(session, specs);
    }
    if !request.roots.is_empty() {
        return Err(Error::usage("`stack link` takes specs or hashes, and not both").help("run it once for each"));
    }
    let environment = chosen_environment(session)?;
    let tops = query::matching(session, specs)?;
    if tops.len() > hashes.len() {
        return Err(Error::usage("a hash matches several installed prefixes").help("give more of its digits"));
    }
    let _lease = session.store.lease(&tops);
    let (entries, catalog) = (session.store.with_needs(&tops)?, selection::catalog(session)?);
    let mut wheels = entries.iter().filter(|entry| wheel::is_wheel(entry));
    wheels.try_for_each(|entry| python::check_fit(entry, &environment, &session.machine, &catalog))?;
    write_links(session, &entries, &environment)
}

/// The plan is made for the environment, so what it installs fits.
fn link_planned(session: &Session, specs: &Specs) -> Result<()> {
    let selection = selection::select(session, &specs.specs)?;
    let used = selection.plans[0].used();
    let is_wheel =
        |package: &&&Arc<crate::plan::Package>| package.build().is_some_and(|build| build.system == BuildSystem::Pip);
    let environment =
        used.iter().find(is_wheel).and_then(|package| wheel::interpreter(&package.depends)).ok_or_else(no_wheel)?;
    python::check_linkable(environment)?;
    let _installed = install::ensure(session, &selection)?;
    let tops: Vec<Key> = used.iter().filter(is_wheel).map(|package| package.key.clone()).collect();
    write_links(session, &session.store.with_needs(&tops)?, environment)
}

fn no_wheel() -> Error {
    Error::usage("there is nothing to link: no package here is built with pip")
        .help("`stack env` and `stack run` hand over other packages")
}

fn write_links(session: &Session, entries: &[Entry], environment: &Python) -> Result<()> {
    let store = &session.store;
    let wheels: Vec<&Entry> = entries.iter().filter(|entry| wheel::is_wheel(entry)).collect();
    if wheels.is_empty() {
        return Err(no_wheel());
    }
    // All are checked before any is written.
    let plan =
        |entry| Link::new(store, entry, &session.store.with_needs(std::slice::from_ref(&entry.key))?, environment);
    let links: Vec<Link<'_>> = wheels.into_iter().map(plan).collect::<Result<_>>()?;
    python::check_apart(&links)?;
    let mut shown = Vec::new();
    for link in &links {
        let (key, changed) = (&link.entry.key, link.write(store)?);
        let (label, span) = (key.full_label(), environment.prefix.display());
        match changed {
            true => session.progress.status("Linked", format!("{label} into {span}")),
            false => session.progress.status("Found", format!("{label} linked into {span}")),
        }
        let missing = python::missing_requirements(link, &links, environment)?;
        if !missing.is_empty() {
            let warning = Error::other(format!("{} needs Python packages that {span} lacks", key.name));
            let command = format!("{} -m pip install {}", environment.executable.display(), missing.join(" "));
            session.progress.warn(warning.help(format!("run `{command}`")));
        }
        let scripts: Vec<&PathBuf> = link.scripts.iter().map(|(path, _)| path).collect();
        shown.push(json!({
            "name": key.name, "version": key.version, "hash": key.hash, "prefix": store.link(key),
            "scripts": scripts, "changed": changed,
        }));
    }
    match session.options.json {
        true => session.ui.print_json(&json!({ "environment": environment.prefix, "packages": shown })),
        false => Ok(()),
    }
}

pub fn unlink(session: &Session, arguments: &UnlinkArguments) -> Result<()> {
    let environment = chosen_environment(session)?;
    let (linked, span) = (python::linked(&environment)?, environment.prefix.display());
    for name in arguments.names.iter().filter(|name| !linked.contains(name)) {
        let warning = Error::other(format!("{name} is not linked into {span}"));
        session.progress.warn(warning.suggest(name.as_str(), linked.iter().map(Name::as_str)));
    }
    let is_named = |name: &&Name| arguments.names.is_empty() || arguments.names.contains(name);
    let removed: Vec<&Name> = linked.iter().filter(is_named).collect();
    for name in &removed {
        python::unlink(&environment, name)?;
        session.progress.status("Unlinked", format!("{name} from {span}"));
    }
    if linked.is_empty() && arguments.names.is_empty() {
        session.progress.status("Found", format!("no link in {span}"));
    }
    match session.options.json {
        true => session.ui.print_json(&json!({ "environment": environment.prefix, "removed": removed.iter().map(|name| json!({ "name": name })).collect::<Vec<_>>() })),
        false => Ok(()),
    }
}

/// The external `python` as the flag, the project's lane or the settings name it, or else the active one.
fn chosen_environment(session: &Session) -> Result<Python> {
    let name: Name = Python::PACKAGE.parse()?;
    let mut named = session.overrides.prefixes(&session.environ).remove(&name);
    if named.is_none()
        && let Some(manifest) = project::around(session)?
    {
        let of_lane = manifest.lane(&project::named_lane(session)?)?.externals.get(&name);
        named = of_lane.map(|external| external.prefix(manifest.directory.path(), &session.environ)).transpose()?;
    }
    let named = named.or_else(|| session.config.externals.get(&name).cloned()).flatten();
    let environment = session.machine.python(named.as_deref())?;
    python::check_linkable(&environment).map(|()| environment)
}
