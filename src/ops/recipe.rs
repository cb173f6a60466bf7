//! `recipe new` and `recipe check`.

use std::{
    io::{ErrorKind, Write},
    path::{Path, PathBuf},
};

use serde::Serialize;

use super::{Session, WithStatus};
use crate::{
    authoring::{self, Checker, Detector, SourceChoice},
    base::{
        display::counted,
        error::{Error, Result},
        files, pattern,
    },
    project::url_or_path,
    recipe::Catalog,
    spec::Name,
};

#[derive(Serialize)]
pub struct NewRecipe {
    name: Name,
    pub file: PathBuf,
}

#[derive(Serialize)]
pub struct RecipeCheck {
    checked: Vec<Name>,
    pub findings: Vec<RecipeProblem>,
}

#[derive(Serialize)]
pub struct RecipeProblem {
    recipe: Name,
    file: Option<String>,
    line: Option<usize>,
    message: String,
    notes: Vec<String>,
    help: Vec<String>,
    #[serde(skip)]
    pub error: Error,
}

/// Writes a first recipe for the repository at `location` into the first recipe directory, or else into `recipes`.
pub fn new(session: &Session, location: &str, name: Option<Name>) -> Result<NewRecipe> {
    let environ = session.environ();
    let source = SourceChoice::typed(url_or_path(location, &environ.working_dir, environ), None)?;
    let name = name.map_or_else(|| source.name(), Ok)?;
    let configured = session
        .settings
        .recipe_dirs(session.settings.lane()?)
        .into_iter()
        .next();
    let directory = configured.clone().unwrap_or_else(|| environ.absolute("recipes"));
    let file = directory.join(format!("{name}.toml"));
    for other in pattern::find(&directory, "*")? {
        if Catalog::name_of(&other).as_ref() == Some(&name) {
            return Err(already_exists(&other));
        }
    }

    // The directory that the recipe goes into may not exist yet.
    let (sources, catalog) = (session.sources()?, session.catalog().unwrap_or_default());
    let text = authoring::draft(&Detector::new(&sources, &catalog)?, &name, &source)?;
    let mut draft = files::temp_file_in(&directory).map_err(files::failed("write", &file))?;
    draft
        .write_all(text.as_bytes())
        .map_err(files::failed("write", &file))?;
    draft
        .persist_noclobber(&file)
        .map_err(|cause| match cause.error.kind() {
            ErrorKind::AlreadyExists => already_exists(&file),
            _ => files::failed("write", &file)(cause),
        })?;
    if Catalog::default().names()?.contains(&name) {
        let warning = Error::usage(format!("this replaces the built-in recipe of {name}"));
        session.progress.warn(warning.help("`--name` chooses another name"));
    }
    // The next command finds the directory by itself, unless only a flag or nothing names it.
    let mut next = format!("stack install {name}");
    if configured.is_none() || !session.flags().recipes.is_empty() {
        next += &format!(
            " --recipes {}",
            directory
                .strip_prefix(&environ.working_dir)
                .unwrap_or(&directory)
                .display()
        );
    }
    session
        .progress
        .status("Wrote", format!("a recipe; read it, then try `{next}`"));
    Ok(NewRecipe { name, file })
}

fn already_exists(file: &Path) -> Error {
    Error::usage(format!("{} exists", file.display())).help("remove it, or choose another name with `--name`")
}

/// `arguments` are names, files or directories. With none, it checks every available recipe.
pub fn check(session: &Session, arguments: &[String]) -> Result<WithStatus<RecipeCheck>> {
    let catalog = session.catalog()?;
    let mut groups = Vec::new();
    for argument in arguments {
        groups.push(recipes_for(argument, &catalog)?);
    }
    if groups.is_empty() {
        groups.push((catalog.names()?, catalog));
    }
    let mut result = RecipeCheck {
        checked: Vec::new(),
        findings: Vec::new(),
    };
    let mut faulty = Vec::new();
    for (names, catalog) in &groups {
        let checker = Checker {
            catalog,
            families: &session.machine.families,
        };
        for name in names {
            let errors = checker.check(name);
            if !errors.is_empty() {
                faulty.push(name.as_str());
            }
            result.checked.push(name.clone());
            result
                .findings
                .extend(errors.into_iter().map(|error| RecipeProblem::new(name, error)));
        }
    }
    if faulty.is_empty() {
        session.progress.status(
            "Checked",
            format!("{}, and found no problem", counted(result.checked.len(), "recipe")),
        );
        return Ok(WithStatus { result, status: Ok(()) });
    }
    let error = Error::usage(format!(
        "{} in {}",
        counted(result.findings.len(), "finding"),
        faulty.join(", ")
    ));
    Ok(WithStatus {
        result,
        status: Err(error),
    })
}

/// The recipes that an argument names, and a catalog that contains them. For a path, its directory comes first in the
/// catalog, so that the recipes in it can depend on each other.
fn recipes_for(argument: &str, catalog: &Catalog) -> Result<(Vec<Name>, Catalog)> {
    let path = Path::new(argument);
    if Catalog::name_of(path).is_none()
        && let Ok(name) = argument.parse()
    {
        if catalog.names()?.contains(&name) {
            return Ok((vec![name], catalog.with_directory(None)));
        }
        if !path.exists() {
            return Err(catalog.unknown(&name));
        }
    }
    let (directory, files) = match path.metadata() {
        Ok(metadata) if metadata.is_dir() => (path, pattern::find(path, "[!.]*.toml")?),
        Ok(_) => (
            path.parent()
                .filter(|directory| *directory != "")
                .unwrap_or(Path::new(".")),
            vec![path.to_owned()],
        ),
        Err(cause) => return Err(Error::usage(format!("cannot read {argument}: {cause}")).help("check the path")),
    };
    if files.is_empty() {
        return Err(Error::usage(format!("{argument} contains no recipe")).help("a recipe is a file NAME.toml"));
    }
    let mut names = Vec::new();
    for file in &files {
        names.push(Catalog::name_of(file).ok_or_else(|| {
            Error::usage(format!("{} is not named like a recipe", file.display())).help("rename it to NAME.toml")
        })?);
    }
    Ok((names, catalog.with_directory(Some(directory))))
}

impl RecipeProblem {
    fn new(recipe: &Name, error: Error) -> Self {
        let span = error.span.as_ref();
        Self {
            recipe: recipe.clone(),
            file: span.and_then(|span| span.text.origin.clone()),
            line: span.map(|span| span.line()),
            message: error.message.clone(),
            notes: error.notes.clone(),
            help: error.helps.clone(),
            error,
        }
    }
}
