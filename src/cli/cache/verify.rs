//! `cache verify`.

use clap::Args;
use serde_json::json;

use crate::{
    base::{
        error::{Error, Result},
        parallel,
    },
    cli::{
        Session, Specs, installed,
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
    #[arg(long, alias = "repair")]
    mend: bool,
}

pub fn run(session: &Session, arguments: &Arguments) -> Result<()> {
    let (store, json) = (&session.store, session.options.json);
    let keys = installed::matching(session, &arguments.specs)?;
    let _lease = store.lease(&keys);
    let damage = parallel::map(&keys, |key| store.damage(key));
    let damaged = damage.iter().filter(|lines| !lines.is_empty()).count();
    let remotes = (arguments.mend && damaged > 0).then(|| Opener::new(session).open(Purpose::Restore)).transpose()?;
    let mut packages = Vec::new();
    for (key, lines) in keys.iter().zip(damage) {
        if !json {
            lines.iter().try_for_each(|line| session.ui.print(format!("{}: {line}\n", key.folder())))?;
        }
        let status = match &remotes {
            _ if lines.is_empty() => "intact",
            Some(remotes) => mend(session, remotes, key)?,
            None => "damaged",
        };
        packages.push(
            json!({ "name": key.name, "version": key.version, "hash": key.hash, "status": status, "damage": lines }),
        );
    }
    if json {
        session.ui.print_json(&json!({ "packages": packages }))?;
    }
    session.progress.status("Verified", format!("{} intact, {damaged} damaged", keys.len() - damaged));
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
