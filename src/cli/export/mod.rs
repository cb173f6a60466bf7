//! `export`: a graph in the formats of other tools.

mod modules;
mod pipeline;
mod prefix;
mod sbom;

use clap::Subcommand;

use super::{Session, output::Output};
use crate::base::error::Result;

#[derive(Subcommand)]
pub enum Command {
    /// Write a CycloneDX bill of materials; build nothing
    #[command(after_help = "Example:\n  stack export sbom -o sbom.cdx.json")]
    Sbom(sbom::Arguments),
    /// Install what is missing, then write module files for Lmod and Environment Modules
    #[command(after_help = "Example:\n  stack export modules -o ~/modules && module use ~/modules")]
    Modules(modules::Arguments),
    /// Install what is missing, then copy it into one tree that needs no cache
    #[command(after_help = "Example:\n  stack export prefix rootfs/opt/deps --at /opt/deps")]
    Prefix(prefix::Arguments),
    /// Print the builds that the first remote lacks as JSON, stage by stage
    #[command(after_help = "Example:\n  stack export matrix --remote s3://builds/stack")]
    Matrix(pipeline::Arguments),
    /// Write a GitHub workflow that builds what the remote lacks, one job for each package
    #[command(after_help = "Example:\n  stack export github -o .github/workflows/stack.yml")]
    Github(pipeline::GithubArguments),
    /// Write a GitLab child pipeline that builds what the remote lacks, one job for each package
    #[command(after_help = "Example:\n  stack export gitlab -o stack-pipeline.yml")]
    Gitlab(pipeline::GitlabArguments),
}

pub fn run(session: &Session, command: &Command) -> Result<()> {
    match command {
        Command::Sbom(arguments) => sbom::run(session, arguments),
        Command::Modules(arguments) => modules::run(session, arguments),
        Command::Prefix(arguments) => prefix::run(session, arguments),
        Command::Matrix(arguments) => pipeline::matrix(session, arguments),
        Command::Github(arguments) => pipeline::github(session, arguments),
        Command::Gitlab(arguments) => pipeline::gitlab(session, arguments),
    }
}
