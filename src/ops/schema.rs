//! `schema`: the JSON schemas of the files that people write. They are generated from the types that read those files.

use schemars::{JsonSchema, Schema, generate::SchemaSettings};

use crate::{
    project::{ConfigFile, ProjectManifestFile},
    recipe::RecipeFile,
};

pub fn of_project() -> Schema {
    generate::<ProjectManifestFile>()
}

pub fn of_recipe() -> Schema {
    generate::<RecipeFile>()
}

pub fn of_config() -> Schema {
    generate::<ConfigFile>()
}

fn generate<T: JsonSchema>() -> Schema {
    // TOML editors support draft 7 best.
    SchemaSettings::draft07().into_generator().into_root_schema_for::<T>()
}
