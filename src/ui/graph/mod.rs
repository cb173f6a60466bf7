//! Draws the result of `graph` in each format.

mod html;
mod layout;
mod text;

use std::time::Duration;

use super::{duration, packages, total};
use crate::{
    base::error::Result,
    install::InstallAction,
    ops::graph::{GraphNode, PackageGraph},
    recipe::show_variants,
};

#[derive(Clone, Copy)]
pub enum GraphFormat {
    Tree,
    Dot,
    Mermaid,
    Html,
    Json,
}

pub fn draw(graph: &PackageGraph, format: GraphFormat) -> Result<String> {
    let PackageGraph {
        title,
        nodes,
        roots,
        critical_path,
        ..
    } = graph;
    let drawing = Drawing {
        title,
        nodes,
        roots,
        critical_path,
    };
    Ok(match format {
        GraphFormat::Tree => drawing.tree(),
        GraphFormat::Dot => drawing.dot(),
        GraphFormat::Mermaid => drawing.mermaid(),
        GraphFormat::Html => drawing.html(),
        GraphFormat::Json => super::json(graph)?,
    })
}

/// The parts of a [`PackageGraph`] that are drawn.
struct Drawing<'a> {
    title: &'a str,
    nodes: &'a [GraphNode],
    roots: &'a [(String, Vec<usize>)],
    critical_path: &'a [usize],
}

impl Drawing<'_> {
    fn critical_time(&self) -> Duration {
        total(
            self.critical_path
                .iter()
                .filter_map(|index| self.nodes[*index].build_time),
        )
    }

    fn is_critical_edge(&self, from: usize, to: usize) -> bool {
        self.critical_path.windows(2).any(|pair| pair == [to, from])
    }

    /// Each edge as the dependent, the dependency, and whether that is a build dependency only.
    fn edges(&self) -> impl Iterator<Item = (usize, usize, bool)> {
        let nodes = self.nodes.iter().enumerate();
        nodes.flat_map(|(from, node)| {
            node.dependencies
                .iter()
                .map(move |(to, build_only)| (from, *to, *build_only))
        })
    }
}

fn variants_of(node: &GraphNode) -> String {
    show_variants(&node.info.variants)
}

fn status_of(node: &GraphNode) -> String {
    if node.action == InstallAction::Restore {
        "restorable".to_owned()
    } else {
        packages::status_word(node.info.status)
    }
}

/// The build time, with `≈` if it comes from another build of the package. It is empty if no time is known.
/// A prebuilt package has no build, and says so in its place.
fn time_of(node: &GraphNode) -> String {
    if node.package.prebuilt().is_some() {
        return "prebuilt".to_owned();
    }
    let mark = if node.time_is_estimate { "≈" } else { "" };
    node.build_time
        .map(|time| format!("{mark}{}", duration(time)))
        .unwrap_or_default()
}

/// The lines of a box: the name, the variants if there are any, and the status with the time.
fn lines_of(node: &GraphNode) -> Vec<String> {
    let status = format!("{} {}", status_of(node), time_of(node)).trim_end().to_owned();
    [node.info.label(), variants_of(node), status]
        .into_iter()
        .filter(|line| !line.is_empty())
        .collect()
}
