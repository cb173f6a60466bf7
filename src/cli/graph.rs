//! `graph`.

use std::path::Path;

use clap::{Args, ValueEnum};

use super::{
    Session, Specs,
    output::Output,
    remotes::{Opener, Purpose},
    selection,
};
use crate::{
    base::error::{Error, Result},
    ui::graph::{Asked, Drawing},
};

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    specs: Specs,
    /// How to draw it [default: by the ending of `-o`, or else a tree]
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

impl Format {
    fn of_file(path: &Path) -> Option<Self> {
        match path.extension()?.to_str()?.to_lowercase().as_str() {
            "gv" => Some(Self::Dot),
            "mmd" => Some(Self::Mermaid),
            "htm" => Some(Self::Html),
            ending => Self::from_str(ending, false).ok(),
        }
    }
}

pub fn graph(session: &Session, Arguments { specs, format, output }: &Arguments) -> Result<()> {
    let ending = output.path(session).and_then(|path| Some(path.extension()?.to_str()?.to_lowercase()));
    if let (None, Some(kind @ ("svg" | "png" | "pdf" | "jpg" | "jpeg"))) = (format, ending.as_deref()) {
        return Err(Error::usage(format!("stack does not draw {kind} files itself")).help(format!(
            "with Graphviz: `stack graph --format dot | dot -T{kind} >graph.{kind}`; or write `-o graph.html`"
        )));
    }
    let selection = selection::select(session, &specs.specs)?;
    selection.save_lock(session)?;
    let remotes = Opener::new(session).open(Purpose::Restore)?;
    let dry_run = session.installer(&selection.sources).dry_run(&remotes, &selection.plans());
    let asked =
        selection.plans.iter().zip(&selection.pinned_graphs).enumerate().map(|(index, (plan, pinned_graph))| {
            let by = selection.lanes.get(index).map_or("the command line".to_owned(), |lane| format!("lane {lane}"));
            Asked { by, request: &pinned_graph.request, plan }
        });
    let drawing = Drawing::new(selection.title(), &dry_run, &asked.collect::<Vec<_>>(), &selection.sources);
    let format = session.options.json.then_some(Format::Json).or(*format);
    match format.or_else(|| Format::of_file(&output.path(session)?)).unwrap_or(Format::Tree) {
        Format::Tree => output.write(session, drawing.tree()),
        Format::Dot => output.write(session, drawing.dot()),
        Format::Mermaid => output.write(session, drawing.mermaid()),
        Format::Html => output.write(session, drawing.html()),
        Format::Json => output.write_json(session, &drawing.json()),
    }
}
