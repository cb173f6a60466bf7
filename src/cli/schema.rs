//! `schema`: the JSON schemas of the files that people write, made from the types that read them.

use clap::{Args, ValueEnum};
use schemars::generate::SchemaSettings;

use crate::{
    base::error::Result,
    project::{ConfigFile, ProjectManifestFile},
    recipe::RecipeFile,
    ui::Ui,
};

#[derive(Args)]
pub struct Arguments {
    /// The kind of file
    #[arg(ignore_case = true)]
    file: File,
}

#[derive(Clone, Copy, ValueEnum)]
enum File {
    /// stack.toml
    Project,
    /// A recipe
    Recipe,
    /// config.toml
    Config,
}

pub fn schema(arguments: &Arguments, ui: &Ui) -> Result<()> {
    // TOML editors know this draft best.
    let generator = SchemaSettings::draft07().into_generator();
    ui.print_json(&match arguments.file {
        File::Project => generator.into_root_schema_for::<ProjectManifestFile>(),
        File::Recipe => generator.into_root_schema_for::<RecipeFile>(),
        File::Config => generator.into_root_schema_for::<ConfigFile>(),
    })
}
