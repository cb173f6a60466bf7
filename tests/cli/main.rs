//! Tests through the binary, with real git, compilers, CMake and servers.

#[path = "../support/mod.rs"]
mod support;

mod archives;
mod bad_input;
mod bisect;
mod build_systems;
mod cmake;
mod examples;
mod externals;
mod forge;
mod gc;
mod git;
mod git_servers;
mod graph;
mod hashes;
mod install;
mod job_budget;
mod kills;
mod limits;
mod lock;
mod moving_refs;
mod pipelines;
mod projects;
mod promises;
mod races;
mod recipe_check;
mod relocation;
mod remote_servers;
mod remotes;
mod sandbox;
mod shared_cache;
mod shells;
mod signatures;
mod slurm;
mod solving;
mod source_servers;
mod submodule_needs;
mod team;
mod toolchains;
mod update_preview;
mod verify;
mod warm;
mod why;
mod working_trees;
