//! Tests through the binary, with real git, compilers, CMake and servers.

#[path = "../support/mod.rs"]
mod support;

mod archives;
mod forge;
mod git;
mod git_servers;
mod job_budget;
mod kills;
mod limits;
mod races;
mod sandbox;
mod shared_cache;
mod solving;
mod source_servers;
