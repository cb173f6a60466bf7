//! Tests through the binary, with real git, compilers, CMake and servers.

#[path = "../support/mod.rs"]
mod support;

mod archives;
mod forge;
mod git;
mod git_servers;
mod source_servers;
