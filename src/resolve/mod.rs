//! From specs and recipes to a graph. `docs/resolver.md` describes the rules and the method.

mod attempt;
mod encode;
mod fact;
mod graph;
mod input;
mod package_set;
mod report;
mod requirement;
mod solution;
mod solver;
#[cfg(test)]
mod tests;
mod versions;

pub use attempt::resolve;
pub use graph::{Choice, Edge, Graph, Node, VersionConstraint};
pub use input::{ResolverInput, Tags};
