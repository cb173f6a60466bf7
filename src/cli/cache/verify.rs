//! `cache verify`.

use clap::Args;
use serde_json::json;

use crate::{
    base::{
        error::{Error, Result},
        files, parallel,
    },
    cli::{
        Session, Specs, query,
        remotes::{Opener, Purpose},
    },
    remote::Remotes,
    store::Key,
};

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    specs: Specs,
    /// Restore each damaged prefix from a remote, or else remove it for the next install to build
    #[arg(long)]
    mend: bool,
}

pub fn run(session: &Session, arguments: &Arguments) -> Result<()> {
    let (store, json) = (&session.store, session.options.json);
    let keys = query::matching(session, &arguments.specs)?;
    let _lease = store.lease(&keys);
    let damage = parallel::map(&keys, |key| store.damage(key));
    let unlisted = if arguments.specs.specs.is_empty() { store.unlisted()? } else { Vec::new() };
    let intact = damage.iter().filter(|lines| lines.is_empty()).count();
    let damaged = keys.len() - intact + unlisted.len();
    let remotes = (arguments.mend && damaged > 0).then(|| Opener::new(session).open(Purpose::Restore)).transpose()?;
    let mut packages = Vec::new();
    for (key, lines) in keys.iter().zip(damage) {
        if !json {
            lines.iter().try_for_each(|line| session.ui.print(format!("{}: {line}\n", key.directory_name())))?;
        }
        let status = match &remotes {
            _ if lines.is_empty() => "intact",
            Some(remotes) => mend(session, remotes, key)?,
            None => "damaged",
        };
        packages.push(
            json!({ "name": key.name, "version": key.version, "hash": key.hash, "prefix": store.link(key), "status": status, "damage": lines }), );
    }
    for link in unlisted {
        let (directory, line) = (link.file_name().unwrap_or_default().display(), "its entry cannot be read");
        if !json {
            session.ui.print(format!("{directory}: {line}\n"))?;
        }
        if arguments.mend {
            files::remove(&link)?;
            session.progress.status("Removed", format!("{directory}; the next `stack install` brings it back"));
        }
        let status = if arguments.mend { "removed" } else { "damaged" };
        packages.push(
            json!({ "name": null, "version": null, "hash": null, "prefix": link, "status": status, "damage": [line] }),
        );
    }
    if json {
        session.ui.print_json(&json!({ "packages": packages }))?;
    }
    session.progress.status("Verified", format!("{intact} intact, {damaged} damaged"));
    if damaged > 0 && !arguments.mend {
        return Err(
            Error::other("some prefixes differ from what was installed").help("run `stack cache verify --mend`")
        );
    }
    Ok(())
}

fn mend(session: &Session, remotes: &Remotes, key: &Key) -> Result<&'static str> {
    let held = session.store.lock(key, |holder| session.progress.status("Waiting", format!("for {holder}")))?;
    if let Ok(hit) = remotes.find(key)
        && let Ok(staged) = remotes.restore(&hit, &held)?
    {
        staged.publish()?;
        session.progress.status("Restored", key.label());
        return Ok("restored");
    }
    session.store.remove(key, &held)?;
    session
        .progress
        .status("Removed", format!("{}, which no remote has; the next `stack install` builds it", key.label()));
    Ok("removed")
}
