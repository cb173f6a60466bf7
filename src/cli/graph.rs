//! The arguments of `graph`.

use clap::{Args, ValueEnum};

use super::{
    App,
    options::{Output, Specs},
};
use crate::{
    base::error::{Error, Result},
    ops,
    ui::graph::{GraphFormat, draw},
};

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    specs: Specs,
    /// How to draw it [default: by the extension of `-o`, or else a tree]
    #[arg(long, ignore_case = true)]
    format: Option<Format>,
    #[command(flatten)]
    output: Output,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Tree,
    /// For Graphviz
    Dot,
    /// For Markdown on GitHub and GitLab
    Mermaid,
    /// One page that needs no other file and no network
    Html,
    Json,
}

pub(super) fn run(app: &App, Arguments { specs, format, output }: &Arguments) -> Result<()> {
    let extension = output
        .path(app)
        .and_then(|path| Some(path.extension()?.to_str()?.to_lowercase()));
    let format = match (format, extension) {
        (Some(format), _) => *format,
        (None, Some(extension)) => format_of_extension(&extension)?,
        (None, None) => Format::Tree,
    };
    let format = match format {
        _ if app.json => GraphFormat::Json,
        Format::Tree => GraphFormat::Tree,
        Format::Dot => GraphFormat::Dot,
        Format::Mermaid => GraphFormat::Mermaid,
        Format::Html => GraphFormat::Html,
        Format::Json => GraphFormat::Json,
    };
    output.write(app, &draw(&ops::graph::graph(&app.session, &specs.specs)?, format)?)
}

fn format_of_extension(extension: &str) -> Result<Format> {
    match extension {
        "gv" => Ok(Format::Dot),
        "mmd" => Ok(Format::Mermaid),
        "htm" => Ok(Format::Html),
        kind @ ("svg" | "png" | "pdf" | "jpg" | "jpeg") => Err(Error::usage(format!(
            "stack does not draw {kind} files itself"
        ))
        .help(format!(
            "with Graphviz: `stack graph --format dot | dot -T{kind} >graph.{kind}`; or write `-o graph.html`"
        ))),
        other => Ok(Format::from_str(other, false).unwrap_or(Format::Tree)),
    }
}
