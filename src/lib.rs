//! Builds libraries from git into a content-addressed prefix cache.
//!
//! The command line and the files are the public interface. `docs/contributing/architecture.md` describes the implementation.

mod authoring;
mod base;
mod build;
mod build_spec;
mod channel;
mod cli;
mod explain;
#[cfg(feature = "fuzz")]
mod fuzz;
mod handoff;
mod install;
mod locking;
mod net;
mod ops;
mod plan;
mod process;
mod project;
mod provision;
mod recipe;
mod remote;
mod resolve;
mod slurm;
mod source;
mod spec;
mod store;
mod toolchain;
mod ui;

// Without `main`, only what the fuzz targets reach is compiled, which takes a fraction of the time.
#[cfg(not(fuzzing))]
pub use cli::main;
