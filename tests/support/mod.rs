//! What the tests through the binary share.

#![allow(dead_code, unused_imports, reason = "the quick and the slow suite each use a part")]

pub mod background;
pub mod ci;
pub mod examples;
pub mod help;
pub mod history;
pub mod manual;
pub mod python;
pub mod real;
pub mod remotes;
mod run;
pub mod servers;
mod site;
pub mod slurm;

pub use run::{Run, bare, conda, run, wait_until};
pub use site::{PATH, Repo, STACK, Site, read, source, write};
