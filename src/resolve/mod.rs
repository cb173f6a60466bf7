//! Turns specs and recipes into a dependency graph. `docs/contributing/resolver.md` describes the rules and the method.
//!
//! `attempt` runs these steps, and repeats them if a solution turns out to be unusable:
//!
//! 1. `package_set` loads the recipes that the request may lead to, and `requirement` lists the specs in them.
//! 2. `encode` translates both into variables with numbered options.
//! 3. `solver` chooses an option for each variable.
//! 4. `solution` turns those choices into a [`Graph`]. If there are none, `report` explains why.

mod attempt;
mod encode;
mod fact;
mod git_refs;
mod graph;
mod id;
mod input;
mod package_set;
mod report;
mod requirement;
mod reserved;
mod solution;
mod solver;
#[cfg(test)]
mod tests;
mod versions;

pub use attempt::resolve;
pub use git_refs::git_ref_warnings;
pub use graph::{DependencyEdge, Graph, Node, VersionChoice, VersionConstraint};
pub use input::{ResolverInput, TagSource};
pub use reserved::requested_systems;

/// Who is named in messages for a spec that the user wrote.
pub const BY_THE_REQUEST: &str = "the request";
