//! `recipe`: writing and checking recipes.

use std::{
    io::{ErrorKind, Write},
    path::Path,
};

use clap::{Args, Subcommand};
use serde_json::{Value, json};

use super::{Session, project, selection};
use crate::{
    authoring::{self, Checker},
    base::{
        error::{Error, Result},
        files, pattern,
        url::{redact, repository_name},
    },
    project::url_or_path,
    recipe::Catalog,
    spec::Name,
    ui::counted,
};

#[derive(Subcommand)]
pub enum Command {
    /// Write a first recipe from a repository's tags and build files
    #[command(
        after_help = "Example:\n  stack recipe new https://github.com/DaveGamble/cJSON.git --recipes deps/recipes"
    )]
    New(NewArguments),
    /// Find faults in recipes, with no build and no network
    #[command(after_help = "Example:\n  stack recipe check deps/recipes/mesh.toml")]
    Check(CheckArguments),
}

#[derive(Args)]
pub struct NewArguments {
    /// The repository: a URL or a path
    #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
    url: String,
    /// The package's name [default: the end of the URL]
    #[arg(long)]
    name: Option<Name>,
}

#[derive(Args)]
pub struct CheckArguments {
    /// Names, files or directories; with none, every recipe in reach
    #[arg(value_name = "RECIPE")]
    which: Vec<String>,
}

pub fn run(session: &Session, command: &Command) -> Result<()> {
    match command {
        Command::New(arguments) => new(session, arguments),
        Command::Check(arguments) => check(session, arguments),
    }
}

fn new(session: &Session, arguments: &NewArguments) -> Result<()> {
    let environ = &session.environ;
    let url = url_or_path(&arguments.url, &environ.working_dir, environ);
    let name = match &arguments.name {
        Some(name) => name.clone(),
        None => repository_name(&redact(&url)).parse().map_err(|error: Error| error.help("give one with `--name`"))?,
    };
    let project = project::around(session)?;
    let lane = project.as_ref().map(|manifest| manifest.lane(&project::named_lane(session)?)).transpose()?;
    let of_project = lane.into_iter().flat_map(|lane| lane.recipes.clone());
    let in_reach = session.named_recipes().into_iter().chain(of_project).chain(session.config.recipes.clone()).next();
    let directory = in_reach.clone().unwrap_or_else(|| environ.absolute("recipes"));
    let file = directory.join(format!("{name}.toml"));
    let taken = |file: &Path| {
        Error::usage(format!("{} exists", file.display())).help("remove it, or choose another name with `--name`")
    };
    if let Some(other) =
        pattern::find(&directory, "*")?.iter().find(|file| Catalog::name_of(file).as_ref() == Some(&name))
    {
        return Err(taken(other));
    }

    let sources = session.sources(project.as_ref().and_then(|manifest| manifest.git_mirror.as_deref()))?;
    let text = authoring::draft(&sources, &name, &url)?;
    let mut draft = files::draft_in(&directory).map_err(files::failed("write", &file))?;
    draft.write_all(text.as_bytes()).map_err(files::failed("write", &file))?;
    draft.persist_noclobber(&file).map_err(|cause| match cause.error.kind() {
        ErrorKind::AlreadyExists => taken(&file),
        _ => files::failed("write", &file)(cause),
    })?;
    if Catalog::default().names()?.contains(&name) {
        session.progress.warn(
            Error::usage(format!("this replaces the built-in recipe of {name}")).help("`--name` chooses another name"),
        );
    }
    let flag = match in_reach.is_none() || !session.options.recipes.is_empty() {
        true => format!(" --recipes {}", directory.strip_prefix(&environ.working_dir).unwrap_or(&directory).display()),
        false => String::new(),
    };
    session.progress.status("Wrote", format!("a recipe; read it, then try `stack install {name}{flag}`"));
    match session.options.json {
        true => session.ui.print_json(&json!({ "name": name, "file": file })),
        false => session.ui.print(format!("{}\n", file.display())),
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
        session.ui.print_json(&json!({ "checked": names, "findings": findings }))?;
    } else {
        findings.iter().for_each(|(_, error)| session.ui.error(error));
    }
    if findings.is_empty() {
        session.progress.status("Checked", format!("{}, with no finding", counted(checked.len(), "recipe")));
        return Ok(());
    }
    let faulty: Vec<&str> =
        checked.iter().filter(|(_, found)| !found.is_empty()).map(|(name, _)| name.as_str()).collect();
    Err(Error::usage(format!("{} in {}", counted(findings.len(), "finding"), faulty.join(", "))))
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
    let (directory, files) = match path.metadata() {
        Ok(found) if found.is_dir() => (path, pattern::find(path, "*.toml")?),
        Ok(_) => (path.parent().filter(|directory| *directory != "").unwrap_or(Path::new(".")), vec![path.to_owned()]),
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
    Ok((files.iter().map(name).collect::<Result<_>>()?, catalog.under(Some(directory))))
}

fn finding_as_json(recipe: &Name, error: &Error) -> Value {
    let span = error.span.as_ref();
    json!({
        "recipe": recipe,
        "file": span.and_then(|span| span.text.origin.as_deref()),
        "line": span.map(|span| span.line()),
        "message": error.message,
        "notes": error.notes,
        "help": error.helps,
    })
}
