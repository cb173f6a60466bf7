//! The arguments of `schema`.

use clap::{Args, ValueEnum};

use crate::{base::error::Result, ops::schema, ui::Ui};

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

pub fn print(arguments: &Arguments, ui: &Ui) -> Result<()> {
    ui.print_schema(&match arguments.file {
        File::Project => schema::of_project(),
        File::Recipe => schema::of_recipe(),
        File::Config => schema::of_config(),
    })
}
