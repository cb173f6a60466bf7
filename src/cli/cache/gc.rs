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
    store::{GcLimits, Removed},
    ui::table::table,
};

const DEFAULT_AGE: Duration = Duration::from_secs(30 * 24 * 60 * 60);

#[derive(Args)]
pub struct Arguments {
    /// Remove the least recently used until the rest is this small, such as 20GB
    #[arg(long, value_name = "SIZE")]
    max_size: Option<ByteSize>,
    /// Remove what was not used for this long, such as 2weeks [default: 30d, unless a size is given]
    #[arg(long,  value_name = "AGE", value_parser = humantime::parse_duration)]
    max_age: Option<Duration>,
    /// Only show what would be removed
    #[arg(short = 'n', long)]
    dry_run: bool,
}

pub fn run(session: &Session, arguments: &Arguments) -> Result<()> {
    let Arguments { max_size, max_age, dry_run } = *arguments;
    let budget =
        GcLimits { size: max_size.map(|size| size.0), age: max_age.or(max_size.is_none().then_some(DEFAULT_AGE)) };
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
    let (freed, kept) = (collected.removed.iter().map(|removed| removed.bytes).sum(), collected.kept_size);
    if session.options.json {
        let removed = &collected.removed;
        session
            .ui
            .print_json(&json!({ "removed": removed, "freed_bytes": freed, "kept_bytes": kept, "dry_run": dry_run }))?;
    } else {
        let row = |Removed { kind, name, bytes }| [ByteSize(bytes).to_string(), kind.to_owned(), name];
        session.ui.print(table(collected.removed.into_iter().map(row)))?;
    }
    let verb = if dry_run { "Would free" } else { "Freed" };
    session.progress.status(verb, format!("{}, which leaves {}", ByteSize(freed), ByteSize(kept)));
    if budget.size.is_some_and(|size| kept > size) {
        session.progress.warn(Error::other("what is left is over the limit, and projects or running commands need it"));
    }
    Ok(())
}
