//! From specs and recipes to a graph.

mod graph;
mod question;

pub use graph::{Choice, Edge, Graph, Node, VersionDemand};
pub use question::{Question, Tags};
