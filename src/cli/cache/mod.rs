//! `cache`: the local cache and its remotes.

mod fill;
mod gc;
mod keygen;
mod verify;

use clap::Subcommand;
use serde_json::json;

use super::{Session, Specs, selection};
use crate::{
    base::{digest::Hasher, error::Result},
    install, store,
};

#[derive(Subcommand)]
pub enum Command {
    /// Print the cache directory
    #[command(after_help = "Example:\n  du -sh \"$(stack cache dir)\"")]
    Dir,
    /// Print a key for a CI system's own cache; it changes when a hash does
    #[command(after_help = "Example:\n  stack cache key --all-lanes")]
    Key(Specs),
    /// Push an installed graph to the first remote, and mend what is damaged there
    #[command(after_help = "Example:\n  stack cache push gloo +mpi --remote /nfs/stack-cache")]
    Push(fill::Arguments),
    /// Build what the first remote lacks, and push each prefix as soon as it is done
    #[command(after_help = "Example:\n  stack cache warm --all-lanes --remote s3://builds/stack")]
    Warm(fill::WarmArguments),
    /// Make a pair of keys for signing what is pushed
    #[command(after_help = "Example:\n  stack cache keygen ci.key")]
    Keygen(keygen::Arguments),
    /// Check installed prefixes against their manifests
    #[command(after_help = "Example:\n  stack cache verify --mend")]
    Verify(verify::Arguments),
    /// Shrink the local cache, or with --remote a directory or S3 remote
    #[command(after_help = "Example:\n  stack cache gc --max-size 20GB --dry-run")]
    Gc(gc::Arguments),
}

pub fn run(session: &Session, command: &Command) -> Result<()> {
    match command {
        Command::Dir if session.options.json => session.ui.print_json(&json!({ "dir": session.store.cache })),
        Command::Dir => session.ui.print(format!("{}\n", session.store.cache.display())),
        Command::Key(specs) => key(session, specs),
        Command::Push(arguments) => fill::push(session, arguments),
        Command::Warm(arguments) => fill::warm(session, arguments),
        Command::Keygen(arguments) => keygen::run(session, arguments),
        Command::Verify(arguments) => verify::run(session, arguments),
        Command::Gc(arguments) => gc::run(session, arguments),
    }
}

fn key(session: &Session, specs: &Specs) -> Result<()> {
    let mut packages = install::merged(&selection::select(session, &specs.specs)?.plans());
    packages.sort_by(|a, b| a.key.hash.cmp(&b.key.hash));
    let mut hasher = Hasher::default();
    packages.iter().for_each(|package| hasher.field(package.key.hash.as_str()));
    let key = format!("stack-{}-{}", store::FORMAT, hasher.finish());
    if session.options.json { session.ui.print_json(&json!({ "key": key })) } else { session.ui.print(key + "\n") }
}
