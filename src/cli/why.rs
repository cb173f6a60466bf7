//! `why`: what keeps a package from being present, or how two builds or two lanes differ.

use std::sync::Arc;

use clap::Args;

use super::{
    Session,
    query::has_hash,
    remotes::{Opener, Purpose},
    selection,
};
use crate::{
    base::{
        digest::Digest,
        error::{Error, Result},
    },
    explain::{Explainer, Explanation, Side},
    install::{self, Action},
    plan::{Package, nearest},
    remote::Remotes,
    spec::{Name, NamedHash, Request},
    store::Entry,
    ui::explanation,
};

#[derive(Args)]
pub struct Arguments {
    /// Specs; or one hash such as `/3f9a`, to learn why it was built; or two, to compare them
    #[arg(value_name = "SPEC")]
    specs: Vec<String>,
    /// Compare two lanes of the project
    #[arg(long, num_args = 1..=2, value_delimiter = ',', value_name = "LANE", conflicts_with_all = ["specs", "lane", "all_lanes"])]
    lanes: Vec<Name>,
    /// Also name the inputs that changed only because another did, such as a variant's arguments
    #[arg(long)]
    all: bool,
}

/// Where builds are looked for.
struct Records {
    entries: Vec<Entry>,
    remotes: Remotes,
}

pub fn why(session: &Session, arguments: &Arguments) -> Result<()> {
    let (hashes, request) = Request::with_hashes(&arguments.specs)?;
    if !hashes.is_empty() && (hashes.len() > 2 || !request.roots.is_empty()) {
        return Err(Error::usage("`stack why` takes specs, one hash, or two hashes")
            .help("for example, `stack why /3f9a /77c1`; `stack list` shows the hashes"));
    }
    let records = Records { entries: session.store.entries()?, remotes: Opener::new(session).open(Purpose::Restore)? };
    let found = match (hashes.as_slice(), arguments.lanes.as_slice()) {
        ([], []) => rebuilds(session, &records, arguments)?,
        ([], [first, second]) => lanes(session, &records, [first, second], arguments.all)?,
        ([], _) => return Err(Error::usage("`--lanes` takes two lanes").help("for example, `--lanes default cuda`")),
        _ => builds(session, &records, &hashes, arguments.all)?,
    };
    match session.options.json {
        true => session.ui.print_json(&explanation::json(&found)),
        false => session.ui.print(explanation::text(&found)),
    }
}

fn rebuilds(session: &Session, records: &Records, arguments: &Arguments) -> Result<Explanation> {
    let selection = selection::select(session, &arguments.specs)?;
    let dry_run = session.installer(&selection.sources).dry_run(&records.remotes, &selection.plans());
    let restores = dry_run.actions.iter().filter(|planned| planned.action == Action::Restore);
    restores.for_each(|planned| session.progress.status("Restorable", planned.package.key.label()));
    let planned = install::merged(&selection.plans());
    let found = Explainer::new(&|hash| records.side(&planned, hash), arguments.all).rebuilds(&dry_run);
    if found.is_empty() {
        let example = planned.iter().rfind(|package| session.store.has(&package.key));
        let past = example
            .map(|package| format!("; `stack why {}` says why {} was", package.key.hash.handle(), package.key.label()));
        session.progress.status("Found", format!("that nothing would be built{}", past.unwrap_or_default()));
    }
    Ok(found)
}

fn lanes(session: &Session, records: &Records, names: [&Name; 2], all: bool) -> Result<Explanation> {
    let selection = selection::of_lanes(session, names.map(Name::clone).into())?;
    let planned = install::merged(&selection.plans());
    let found = Explainer::new(&|hash| records.side(&planned, hash), all)
        .plans([&selection.plans[0], &selection.plans[1]], names.map(Name::as_str));
    if found.is_empty() {
        session.progress.status("Found", format!("that {} and {} have the same builds", names[0], names[1]));
    }
    Ok(found)
}

fn builds(session: &Session, records: &Records, hashes: &[NamedHash], all: bool) -> Result<Explanation> {
    let mut named = hashes.iter().map(|hash| records.named(hash)).collect::<Result<Vec<_>>>()?;
    let new = named.pop().expect("there is a hash");
    let Some(old) = named.pop().or_else(|| records.before(&new)) else {
        let remarks = vec![(new.key, "no earlier build is known".to_owned())];
        return Ok(Explanation { remarks, ..Explanation::default() });
    };
    if old.key.name != new.key.name {
        return Err(Error::usage(format!("these are builds of two packages, {} and {}", old.key.name, new.key.name))
            .help(format!("`stack list {}` shows the builds of one", new.key.name)));
    }
    if old.key == new.key {
        session.progress.status("Found", "that these are the same build".to_owned());
    }
    Ok(Explainer::new(&|hash| records.side(&[], hash), all).builds(&Side::from(&old), &Side::from(&new)))
}

impl Records {
    fn side(&self, planned: &[Arc<Package>], hash: &Digest) -> Option<Side> {
        let planned = planned.iter().find(|package| package.key.hash == *hash).map(|package| Side::from(&**package));
        planned
            .or_else(|| self.entries.iter().find(|entry| entry.key.hash == *hash).map(Side::from))
            .or_else(|| self.remotes.entry(hash).as_ref().map(Side::from))
    }

    /// A remote has no list to search, so it is asked only for a whole hash.
    fn named(&self, named: &NamedHash) -> Result<Entry> {
        let start = &named.1;
        match self.entries.iter().filter(|entry| has_hash(entry, named)).collect::<Vec<_>>().as_slice() {
            [only] => Ok((*only).clone()),
            [] => Digest::try_from(start.clone()).ok().and_then(|hash| self.remotes.entry(&hash)).ok_or_else(|| {
                Error::other(format!("no build has the hash `/{start}`"))
                    .help("`stack list` shows what is installed; a build on a remote takes all 64 digits")
            }),
            several => Err(Error::usage(format!("`/{start}` matches {} installed prefixes", several.len()))
                .help("give more digits; `stack list` shows them")),
        }
    }

    /// The most similar of the builds that were there when `entry` was made.
    fn before(&self, entry: &Entry) -> Option<Entry> {
        let latest = self.remotes.latest(&entry.key.name, &entry.inputs);
        let is_earlier = |other: &&Entry| {
            other.key.name == entry.key.name && other.key != entry.key && other.built_at <= entry.built_at
        };
        nearest(&entry.inputs, latest.iter().chain(&self.entries).filter(is_earlier)).cloned()
    }
}
