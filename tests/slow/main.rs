//! Tests that build the real libraries, and soak tests. `scripts/test-slow` runs them.

#[path = "../support/mod.rs"]
mod support;

mod libraries;
mod projects;
