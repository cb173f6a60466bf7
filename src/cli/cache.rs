//! `cache`: the local cache and its remotes.

use clap::Subcommand;

use super::Session;
use crate::base::error::Result;

#[derive(Subcommand)]
pub enum Command {
    /// Print the cache directory
    #[command(after_help = "Example:\n  du -sh \"$(stack cache dir)\"")]
    Dir,
}

pub fn run(session: &Session, command: &Command) -> Result<()> {
    match command {
        Command::Dir if session.options.json => {
            session.ui.print_json(&serde_json::json!({ "dir": session.store.cache }))
        }
        Command::Dir => session.ui.print(format!("{}\n", session.store.cache.display())),
    }
}
