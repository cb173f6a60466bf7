//! `schema`: the JSON schemas of the files that people write, made from the types that read them.

use clap::{Args, ValueEnum};
use schemars::generate::SchemaSettings;

use super::Session;
use crate::{
    base::error::Result,
    project::{ConfigFile, ManifestFile},
    recipe::RecipeFile,
};

#[derive(Args)]
pub struct Arguments {
    /// The kind of file
    #[arg(ignore_case = true)]
    file: File,
}

#[derive(Clone, Copy, ValueEnum)]
enum File {
    Manifest,
    Recipe,
    Config,
}

pub fn schema(session: &Session, arguments: &Arguments) -> Result<()> {
    // TOML editors know this draft best.
    let generator = SchemaSettings::draft07().into_generator();
    session.ui.print_json(&match arguments.file {
        File::Manifest => generator.into_root_schema_for::<ManifestFile>(),
        File::Recipe => generator.into_root_schema_for::<RecipeFile>(),
        File::Config => generator.into_root_schema_for::<ConfigFile>(),
    })
}
