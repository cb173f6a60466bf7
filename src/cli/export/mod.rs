//! `export`: a graph in the formats of other tools.

mod sbom;

use clap::Subcommand;

use super::{Session, output::Output};
use crate::base::error::Result;

#[derive(Subcommand)]
pub enum Command {
    /// Write a CycloneDX bill of materials; build nothing
    #[command(after_help = "Example:\n  stack export sbom -o sbom.cdx.json")]
    Sbom(sbom::Arguments),
}

pub fn run(session: &Session, command: &Command) -> Result<()> {
    match command {
        Command::Sbom(arguments) => sbom::run(session, arguments),
    }
}
