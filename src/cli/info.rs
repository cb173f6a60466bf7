//! `info`: one recipe, or the list of them.

use clap::Args;
use serde_json::json;

use super::Session;
use crate::{
    base::error::Result,
    recipe::Recipe,
    spec::Request,
    ui::{recipe, table::table},
};

#[derive(Args)]
pub struct Arguments {
    /// Packages or virtuals; with none, every recipe is listed
    #[arg(value_name = "NAME")]
    names: Vec<String>,
}

pub fn info(session: &Session, arguments: &Arguments) -> Result<()> {
    let catalog = super::selection::catalog(session)?;
    let mut recipes = Vec::new();
    let mut in_full = !arguments.names.is_empty();
    for spec in Request::from_arguments(&arguments.names)?.roots {
        match catalog.get(&spec.name, &spec.span) {
            Ok(recipe) => recipes.push(recipe),
            Err(error) if catalog.find(&spec.name).is_err() || catalog.providers(&spec.name)?.is_empty() => {
                return Err(error);
            }
            Err(_) => {
                session
                    .progress
                    .status("Providers", format!("of the virtual {}, in the order in which they are tried", spec.name));
                recipes.extend(catalog.providers(&spec.name)?);
                in_full = false;
            }
        }
    }
    if arguments.names.is_empty() {
        for name in catalog.names()? {
            recipes.extend(catalog.find(&name).unwrap_or_else(|error| {
                session.progress.warn(error);
                None
            }));
        }
    }
    if session.options.json {
        return session
            .ui
            .print_json(&json!({ "recipes": recipes.iter().map(|found| recipe::json(found)).collect::<Vec<_>>() }));
    }
    if in_full {
        return session.ui.print(recipes.iter().map(|found| recipe::text(found)).collect::<Vec<_>>().join("\n"));
    }
    let newest = |found: &Recipe| match &found.source {
        Some(source) => {
            source.releases.first().map_or(source.unreleased_version(), |release| &release.version).to_string()
        }
        None => "external".to_owned(),
    };
    session.ui.print(table(
        recipes
            .iter()
            .map(|found| [found.name.to_string(), newest(found), found.description.clone().unwrap_or_default()]),
    ))
}
