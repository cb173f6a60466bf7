//! `cache gc`.

use std::time::Duration;

use bytesize::ByteSize;
use clap::Args;
use serde_json::json;

use crate::{
    base::error::{Error, Result},
    cli::{
        Session,
        remotes::{Opener, Purpose},
    },
    store::Budget,
    ui::table::table,
};

const DEFAULT_AGE: Duration = Duration::from_secs(30 * 24 * 60 * 60);

#[derive(Args)]
pub struct Arguments {
    /// Remove the least recently used until the rest is this small, such as 20GB
    #[arg(long, value_name = "SIZE")]
    max_size: Option<ByteSize>,
    /// Remove what was not used for this long, such as 2weeks [default: 30d, unless a size is given]
    #[arg(long, alias = "older-than", value_name = "AGE", value_parser = humantime::parse_duration)]
    max_age: Option<Duration>,
    /// Only show what would be removed
    #[arg(long)]
    dry_run: bool,
}

pub fn run(session: &Session, arguments: &Arguments) -> Result<()> {
    let Arguments { max_size, max_age, dry_run } = *arguments;
    let budget =
        Budget { size: max_size.map(|size| size.0), age: max_age.or(max_size.is_none().then_some(DEFAULT_AGE)) };
    // Only the flag counts: a remote that is set for restores must not be emptied by a command meant for this machine.
    let collected = match session.options.remotes.remote.len() {
        0 => session.store.collect(budget, dry_run)?,
        1 => Opener::new(session).open(Purpose::Collect)?.collect(
            budget,
            &session.store.needed_by_projects()?,
            dry_run,
        )?,
        _ => return Err(Error::usage("`stack cache gc` takes one `--remote`").help("run it once for each")),
    };
    let (freed, kept) = (collected.removed.iter().map(|(_, size)| size).sum(), collected.kept_size);
    if session.options.json {
        let removed: Vec<_> =
            collected.removed.iter().map(|(name, size)| json!({ "name": name, "bytes": size })).collect();
        session
            .ui
            .print_json(&json!({ "removed": removed, "freed_bytes": freed, "kept_bytes": kept, "dry_run": dry_run }))?;
    } else {
        session
            .ui
            .print(table(collected.removed.into_iter().map(|(name, size)| [ByteSize(size).to_string(), name])))?;
    }
    let verb = if dry_run { "Would free" } else { "Freed" };
    session.progress.status(verb, format!("{}, which leaves {}", ByteSize(freed), ByteSize(kept)));
    if budget.size.is_some_and(|size| kept > size) {
        session.progress.warn(Error::other("what is left is over the limit, and projects or running commands need it"));
    }
    Ok(())
}
