//! `why`: why a package would be built, or how two builds or two lanes differ.

use std::sync::Arc;

use serde::Serialize;

use super::{Session, project::Project, query::has_hash, remotes::Purpose, selection::Selection};
use crate::{
    base::{
        digest::Digest,
        error::{Error, Result},
    },
    explain::{ComparedBuild, Explainer, Explanation},
    install::InstallAction,
    plan::{Package, nearest},
    remote::Remotes,
    spec::{Name, NamedHash, Request},
    store::{Entry, Key},
};

pub struct WhyOptions {
    /// The two lanes to compare, or none.
    pub lanes: Vec<Name>,
    /// Whether to also list the inputs that changed only because another one did.
    pub all_inputs: bool,
}

#[derive(Serialize)]
pub struct WhyReport {
    causes: Vec<RootCause>,
    packages: Vec<ExplainedPackage>,
    #[serde(skip)]
    pub explanation: Explanation,
}

#[derive(Serialize)]
struct RootCause {
    input: String,
    old: Option<String>,
    new: Option<String>,
    text: String,
    packages: Vec<Name>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum ExplainedPackage {
    Compared {
        #[serde(flatten)]
        key: Key,
        compared_with: Digest,
        inputs: Vec<String>,
        follows: Vec<Name>,
    },
    NotCompared {
        #[serde(flatten)]
        key: Key,
        reason: String,
    },
}

/// The earlier builds that a package can be compared with.
struct KnownBuilds {
    installed: Vec<Entry>,
    remotes: Remotes,
}

/// `arguments` are specs, one hash or two hashes.
pub fn why(session: &Session, arguments: &[String], options: &WhyOptions) -> Result<WhyReport> {
    let (hashes, request) = Request::with_hashes(arguments)?;
    if !hashes.is_empty() && (hashes.len() > 2 || !request.roots.is_empty()) {
        return Err(Error::usage("`stack why` takes specs, one hash, or two hashes")
            .help("for example, `stack why /3f9a /77c1`; `stack list` shows the hashes"));
    }
    let known = KnownBuilds {
        installed: session.store.entries()?,
        remotes: session.remotes(Purpose::Restore)?,
    };
    let all_inputs = options.all_inputs;
    let explanation = match (hashes.as_slice(), options.lanes.as_slice()) {
        ([], []) => explain_rebuilds(session, &known, arguments, all_inputs)?,
        ([], [first, second]) => compare_lanes(session, &known, [first, second], all_inputs)?,
        ([], _) => return Err(Error::usage("`--lanes` takes two lanes").help("for example, `--lanes default cuda`")),
        ([earlier @ .., new], _) => compare_builds(session, &known, earlier.first(), new, all_inputs)?,
    };
    Ok(WhyReport::new(explanation))
}

fn explain_rebuilds(session: &Session, known: &KnownBuilds, specs: &[String], all_inputs: bool) -> Result<Explanation> {
    let selection = Selection::new(session, specs)?;
    let dry_run = session
        .installer(&selection.sources)?
        .dry_run(&known.remotes, &selection.plans());
    for planned in &dry_run.actions {
        if planned.action == InstallAction::Restore {
            session.progress.status("Restorable", planned.package.key.label());
        }
    }
    let planned = selection.packages();
    let explanation = Explainer::new(&|hash| known.side(&planned, hash), all_inputs).rebuilds(&dry_run);
    if explanation.is_empty() {
        let example = planned.iter().rfind(|package| session.store.has(&package.key));
        let hint = example.map(|package| {
            format!(
                "; `stack why {}` says why {} was",
                package.key.hash.handle(),
                package.key.label()
            )
        });
        session.progress.status(
            "Found",
            format!("that nothing would be built{}", hint.unwrap_or_default()),
        );
    }
    Ok(explanation)
}

fn compare_lanes(session: &Session, known: &KnownBuilds, names: [&Name; 2], all_inputs: bool) -> Result<Explanation> {
    let lanes: Vec<Name> = names.map(Name::clone).into();
    let mut project = Project::load(session)?;
    project.relock_for_use(session, &lanes)?;
    let selection = Selection::of_project(session, project, lanes)?;
    let planned = selection.packages();
    let explanation = Explainer::new(&|hash| known.side(&planned, hash), all_inputs)
        .plans([&selection.plans[0], &selection.plans[1]], names.map(Name::as_str));
    if explanation.is_empty() {
        session.progress.status(
            "Found",
            format!("that {} and {} have the same builds", names[0], names[1]),
        );
    }
    Ok(explanation)
}

/// Without `old`, it compares `new` with the most similar build that came before it.
fn compare_builds(
    session: &Session,
    known: &KnownBuilds,
    old: Option<&NamedHash>,
    new: &NamedHash,
    all_inputs: bool,
) -> Result<Explanation> {
    let old = old.map(|hash| known.find(hash)).transpose()?;
    let new = known.find(new)?;
    let remark = |key: Key, text: &str| Explanation {
        remarks: vec![(key, text.to_owned())],
        ..Explanation::default()
    };
    if new.downloaded.is_some() && old.is_none() {
        return Ok(remark(new.key, "it was downloaded, and not built"));
    }
    let Some(old) = old.or_else(|| known.nearest_earlier(&new)) else {
        return Ok(remark(new.key, "no earlier build is known"));
    };
    if old.key.name != new.key.name {
        return Err(Error::usage(format!(
            "these are builds of two packages, {} and {}",
            old.key.name, new.key.name
        ))
        .help(format!("`stack list {}` shows the builds of one", new.key.name)));
    }
    if old.downloaded.is_some() != new.downloaded.is_some() {
        return Ok(remark(
            new.key,
            "one of the two was downloaded, and the other was built",
        ));
    }
    if old.key == new.key {
        session
            .progress
            .status("Found", "that these are the same build".to_owned());
    }
    Ok(Explainer::new(&|hash| known.side(&[], hash), all_inputs)
        .builds(&ComparedBuild::from(&old), &ComparedBuild::from(&new)))
}

impl KnownBuilds {
    fn side(&self, planned: &[Arc<Package>], hash: &Digest) -> Option<ComparedBuild> {
        let planned = planned
            .iter()
            .find(|package| package.key.hash == *hash)
            .map(|package| ComparedBuild::from(&**package));
        planned
            .or_else(|| {
                self.installed
                    .iter()
                    .find(|entry| entry.key.hash == *hash)
                    .map(ComparedBuild::from)
            })
            .or_else(|| self.remotes.entry(hash).as_ref().map(ComparedBuild::from))
    }

    /// The start of a hash is enough for an installed prefix. A remote is asked only for a full hash.
    fn find(&self, hash: &NamedHash) -> Result<Entry> {
        let start = &hash.1;
        let found: Vec<&Entry> = self.installed.iter().filter(|entry| has_hash(entry, hash)).collect();
        match found.as_slice() {
            [only] => Ok((*only).clone()),
            [] => Digest::try_from(start.clone())
                .ok()
                .and_then(|hash| self.remotes.entry(&hash))
                .ok_or_else(|| {
                    Error::other(format!("no build has the hash `/{start}`"))
                        .help("`stack list` shows what is installed; a build on a remote takes all 64 digits")
                }),
            several => Err(
                Error::usage(format!("`/{start}` matches {} installed prefixes", several.len()))
                    .help("give more digits; `stack list` shows them"),
            ),
        }
    }

    /// The most similar build that already existed when `entry` was built.
    fn nearest_earlier(&self, entry: &Entry) -> Option<Entry> {
        let on_remote = self.remotes.latest(&entry.key.name, &entry.inputs);
        let is_earlier = |other: &&Entry| {
            let is_build_of_same_package = other.key.name == entry.key.name && other.downloaded.is_none();
            is_build_of_same_package && other.key != entry.key && other.built_at <= entry.built_at
        };
        nearest(
            &entry.inputs,
            on_remote.iter().chain(&self.installed).filter(is_earlier),
        )
        .cloned()
    }
}

impl WhyReport {
    fn new(explanation: Explanation) -> Self {
        let mut causes = Vec::new();
        for (cause, keys) in explanation.root_causes() {
            causes.push(RootCause {
                input: cause.kind.to_string(),
                old: cause.old.clone(),
                new: cause.new.clone(),
                text: cause.to_string(),
                packages: keys.iter().map(|key| key.name.clone()).collect(),
            });
        }
        let mut packages = Vec::new();
        for difference in &explanation.differences {
            packages.push(ExplainedPackage::Compared {
                key: difference.new.clone(),
                compared_with: difference.old.hash.clone(),
                inputs: difference.causes.iter().map(|cause| cause.kind.to_string()).collect(),
                follows: difference.follows.iter().map(|key| key.name.clone()).collect(),
            });
        }
        for (key, reason) in &explanation.remarks {
            packages.push(ExplainedPackage::NotCompared {
                key: key.clone(),
                reason: reason.clone(),
            });
        }
        Self {
            causes,
            packages,
            explanation,
        }
    }
}
