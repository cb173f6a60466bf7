//! `recipe`: writing and checking recipes.

use std::path::Path;

use clap::{Args, Subcommand};
use serde_json::{Value, json};

use super::{Session, selection};
use crate::{
    authoring::Checker,
    base::{
        error::{Error, Result},
        pattern,
    },
    recipe::Catalog,
    spec::Name,
};

#[derive(Subcommand)]
pub enum Command {
    /// Find faults in recipes, with no build and no network
    #[command(after_help = "Example:\n  stack recipe check deps/recipes/mesh.toml")]
    Check(CheckArguments),
}

#[derive(Args)]
pub struct CheckArguments {
    /// Names, files or folders; with none, every recipe in reach
    #[arg(value_name = "RECIPE")]
    which: Vec<String>,
}

pub fn run(session: &Session, command: &Command) -> Result<()> {
    match command {
        Command::Check(arguments) => check(session, arguments),
    }
}

fn check(session: &Session, arguments: &CheckArguments) -> Result<()> {
    let catalog = selection::catalog(session)?;
    let mut groups = Vec::new();
    for argument in &arguments.which {
        groups.push(meant(argument, &catalog)?);
    }
    if groups.is_empty() {
        groups.push((catalog.names()?, catalog));
    }
    let mut checked = Vec::new();
    for (names, catalog) in &groups {
        let checker = Checker { catalog, families: &session.machine.families };
        checked.extend(names.iter().map(|name| (name, checker.check(name))));
    }
    let findings: Vec<_> = checked.iter().flat_map(|(name, found)| found.iter().map(|error| (*name, error))).collect();
    if session.options.json {
        let names: Vec<_> = checked.iter().map(|(name, _)| name).collect();
        let findings: Vec<_> = findings.iter().map(|(name, error)| finding_as_json(name, error)).collect();
        session.ui.print_json(&json!({ "recipes": names, "findings": findings }))?;
    } else {
        findings.iter().for_each(|(_, error)| session.ui.error(error));
    }
    let count = |number: usize, noun: &str| format!("{number} {noun}{}", if number == 1 { "" } else { "s" });
    if findings.is_empty() {
        session.progress.status("Checked", format!("{}, with no finding", count(checked.len(), "recipe")));
        return Ok(());
    }
    let faulty: Vec<&str> =
        checked.iter().filter(|(_, found)| !found.is_empty()).map(|(name, _)| name.as_str()).collect();
    Err(Error::usage(format!("{} in {}", count(findings.len(), "finding"), faulty.join(", "))))
}

/// The recipes that an argument stands for, and the catalog that holds them. A file's neighbours come first in it.
fn meant(argument: &str, catalog: &Catalog) -> Result<(Vec<Name>, Catalog)> {
    let path = Path::new(argument);
    if let Some(name) = argument.parse().ok().filter(|_| Catalog::name_of(path).is_none()) {
        if catalog.names()?.contains(&name) {
            return Ok((vec![name], catalog.under(None)));
        } else if !path.exists() {
            return Err(catalog.unknown(&name));
        }
    }
    let (folder, files) = match path.metadata() {
        Ok(found) if found.is_dir() => (path, pattern::find(path, "*.toml")?),
        Ok(_) => (path.parent().filter(|folder| *folder != "").unwrap_or(Path::new(".")), vec![path.to_owned()]),
        Err(cause) => return Err(Error::usage(format!("cannot read {argument}: {cause}")).help("check the path")),
    };
    let name = |file: &std::path::PathBuf| {
        Catalog::name_of(file).ok_or_else(|| {
            Error::usage(format!("{} is not named like a recipe", file.display())).help("rename it to NAME.toml")
        })
    };
    if files.is_empty() {
        return Err(Error::usage(format!("{argument} holds no recipe")).help("a recipe is a file NAME.toml"));
    }
    Ok((files.iter().map(name).collect::<Result<_>>()?, catalog.under(Some(folder))))
}

fn finding_as_json(recipe: &Name, error: &Error) -> Value {
    let place = error.place.as_ref();
    json!({
        "recipe": recipe,
        "file": place.and_then(|place| place.text.origin.as_deref()),
        "line": place.map(|place| place.line()),
        "message": error.message,
        "notes": error.notes,
        "help": error.helps,
    })
}
