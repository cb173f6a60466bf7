//! The recipes, as `stack info` describes them.

use std::{collections::BTreeMap, path::PathBuf};

use serde::Deserialize;
use serde_json::Value;

use crate::support::{Site, real::in_repository, recipe_digests};

#[derive(Deserialize)]
pub struct Recipe {
    pub name: String,
    pub description: Option<String>,
    pub versions: Vec<String>,
    pub branches: Vec<String>,
    pub variants: BTreeMap<String, Variant>,
    pub provides: Vec<Provided>,
    /// The directory that has the recipe's file.
    #[serde(skip)]
    pub directory: PathBuf,
}

#[derive(Deserialize)]
pub struct Variant {
    pub default: Value,
    pub values: Option<Vec<String>>,
}

#[derive(Deserialize)]
pub struct Provided {
    pub value: String,
}

pub fn of(site: &Site) -> Vec<Recipe> {
    let mut recipes: Vec<Recipe> =
        serde_json::from_value(site.stack("info --json").ok().json()["recipes"].take()).unwrap();
    for recipe in &mut recipes {
        let is_built_in = !site.recipes.join(format!("{}.toml", recipe.name)).exists();
        recipe.directory = if is_built_in {
            in_repository("recipes")
        } else {
            site.recipes.clone()
        };
    }
    recipes
}

impl Recipe {
    pub fn digest(&self) -> String {
        recipe_digests::digest(&self.directory, &self.name)
    }

    pub fn is_external(&self) -> bool {
        self.versions.is_empty() && self.branches.is_empty()
    }
}

/// A variant's value in the syntax of a spec.
pub fn word(name: &str, value: &Value) -> String {
    match value {
        Value::Bool(on) => format!("{}{name}", if *on { '+' } else { '~' }),
        Value::Array(values) => {
            format!(
                "{name}={}",
                values.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(",")
            )
        }
        one => format!("{name}={}", one.as_str().unwrap()),
    }
}
