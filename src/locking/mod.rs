//! From a project's lanes to graphs and commits, by way of its lock.
//!
//! Nothing here looks at compilers or externals, so every machine writes the same lock. A ref that is locked is never
//! asked for.

mod change;
mod declared;

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};

pub use change::LockChange;

use crate::{
    base::{
        environ::Environ,
        error::{Error, ErrorKind, Result},
        parallel,
    },
    project::{DEFAULT_LANE, Lane, Location, Locked, LockedLane, LockedSource, Lockfile, ProjectManifest},
    recipe::{Catalog, Recipe},
    resolve::{self, Choice, Graph, ResolverInput, Tags},
    source::{Freshness, Origin, Pin, Sources},
    spec::{Name, Version},
};

/// How far the lock may change.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LockMode {
    None,
    /// Only where it no longer fits stack.toml.
    Needed,
    /// Also for these packages, or for all if none is named.
    Update(BTreeSet<Name>),
}

pub struct Locker<'a> {
    pub manifest: &'a ProjectManifest,
    pub environ: &'a Environ,
    pub sources: &'a Sources,
    /// The recipe directories that beat a lane's own, and those that do not.
    pub recipes: [Vec<PathBuf>; 2],
}

impl Locker<'_> {
    pub fn catalog(&self, lane: &Lane) -> Result<Catalog> {
        let catalog = Catalog::new([self.recipes[0].as_slice(), &lane.recipes, &self.recipes[1]].concat())?;
        for (name, span) in &lane.mentions {
            if catalog.find(name)?.is_none() {
                let error = catalog.unknown(name).at(span);
                return Err(match catalog.providers(name)?.first() {
                    Some(provider) => {
                        error.help(format!("`{name}` is a virtual; name a provider, such as `{}`", provider.name))
                    }
                    None => error,
                });
            }
        }
        Ok(catalog)
    }

    /// The lock that fits stack.toml. `excused` may let a lane that cannot be resolved keep what `old` holds for it.
    pub fn lock(
        &self,
        old: &Lockfile,
        lock_mode: &LockMode,
        may_keep_old: impl Fn(&Name, &Error) -> bool,
    ) -> Result<Lockfile> {
        let mut kept = old.clone();
        if let LockMode::Update(names) = lock_mode {
            for lane in kept.lanes.values_mut() {
                lane.packages.retain(|name, _| !names.is_empty() && !names.contains(name));
                lane.providers.retain(|name, _| !names.is_empty() && !names.contains(name));
            }
        }
        let mut new = Lockfile::default();
        for (name, lane) in self.manifest.lanes.iter().filter(|(_, lane)| !lane.request.roots.is_empty()) {
            let locked = match (self.lock_lane(name, lane, &kept, &new, lock_mode), old.lanes.get(name)) {
                (Ok(locked), _) => locked,
                (Err(error), Some(locked)) if error.kind != ErrorKind::Refused && may_keep_old(name, &error) => {
                    locked.clone()
                }
                (Err(error), _) if self.manifest.lanes.len() > 1 => {
                    return Err(error.context(format_args!("lane `{name}`")));
                }
                (Err(error), _) => return Err(error),
            };
            new.lanes.insert(name.clone(), locked);
        }
        if *lock_mode == LockMode::None && new != *old {
            let changes = LockChange::between(old, &new);
            return Err(changes.iter().fold(outdated(), |error, change| error.note(change.to_string())));
        }
        Ok(new)
    }

    fn lock_lane(
        &self,
        name: &Name,
        lane: &Lane,
        kept: &Lockfile,
        new: &Lockfile,
        lock_mode: &LockMode,
    ) -> Result<LockedLane> {
        let tags: &dyn Tags = match lock_mode {
            LockMode::None => &NoTags,
            LockMode::Needed => self.sources,
            LockMode::Update(_) => &FreshTags(self.sources),
        };
        let graph = resolve::resolve(&input(name, lane, kept), &self.catalog(lane)?, tags)?;
        let sources = parallel::try_map(declared::origins(&graph, lane)?, |(package, origin)| {
            let source = match &origin {
                Origin::Git { url, reference } => {
                    let (url, reference) = declared::key(url, reference);
                    let locked_commit =
                        [new, kept].into_iter().find_map(|lock| lock.commit(&package, &url, &reference));
                    let commit = locked_commit.map_or_else(
                        || self.look_up_commit(&package, origin, lane, lock_mode),
                        |locked_commit| Ok(locked_commit.to_owned()),
                    )?;
                    LockedSource::Commit { url, reference, commit }
                }
                Origin::Archive { sha256, .. } => LockedSource::Archive(sha256.clone()),
                Origin::Tree(_) => LockedSource::Tree,
            };
            Ok((package, source))
        })?;
        let mut sources = BTreeMap::from_iter(sources);
        let packages = graph.nodes.iter().map(|node| {
            let counted = lane.sources.contains_key(node.name()) || matches!(node.choice, Choice::Ref { .. });
            let settled = node.version().cloned().zip(sources.remove(node.name()));
            (node.name().clone(), settled.map(|(version, source)| Locked { version, counted, source }))
        });
        Ok(LockedLane { packages: packages.collect(), providers: graph.providers })
    }

    fn look_up_commit(&self, package: &Name, origin: Origin, lane: &Lane, lock_mode: &LockMode) -> Result<String> {
        let freshness = match lock_mode {
            LockMode::None => {
                return Err(outdated().note(format!("it has no commit for what is now asked of {package}")));
            }
            LockMode::Needed => Freshness::Usual,
            LockMode::Update(_) => Freshness::Refresh,
        };
        match self.sources.pin(package, &self.located(package, origin, lane)?, freshness)? {
            Pin::Commit { commit, .. } => Ok(commit.to_string()),
            _ => unreachable!("a git origin is pinned to a commit"),
        }
    }

    /// Where an origin that is as written lies on this machine.
    fn located(&self, package: &Name, origin: Origin, lane: &Lane) -> Result<Origin> {
        let directory = self.manifest.directory.path();
        Ok(match (lane.sources.get(package).map(|source| &source.location), origin) {
            (Some(Location::Git { url: Some(url), .. }), Origin::Git { reference, .. }) => {
                Origin::Git { url: Location::url(url, directory, self.environ)?, reference }
            }
            (Some(Location::Tree(path)), _) => Origin::Tree(Location::path(path, directory, self.environ)?),
            (_, origin) => origin,
        })
    }

    /// The source of each package that is built: the one in `replaced`, or else the locked one. Working trees are hashed now.
    pub fn pins(
        &self,
        graph: &Graph,
        lane: &Lane,
        lock: &Lockfile,
        replaced: &BTreeMap<Name, Origin>,
    ) -> Result<BTreeMap<Name, Pin>> {
        let (mut pins, mut open) = (BTreeMap::new(), Vec::new());
        for (package, origin) in declared::origins(graph, lane)? {
            if let Some(origin) = replaced.get(&package) {
                open.push((package, origin.clone()));
                continue;
            }
            let locked_commit = match &origin {
                Origin::Git { url, reference } => Some(declared::key(url, reference)),
                _ => None,
            };
            let locked_commit = locked_commit.and_then(|(url, reference)| lock.commit(&package, &url, &reference));
            match (self.located(&package, origin, lane)?, locked_commit) {
                (Origin::Git { url, reference }, Some(commit)) => {
                    pins.insert(package, Pin::Commit { url, reference, commit: commit.parse()?, locked: true });
                }
                (origin, _) => open.push((package, origin)),
            }
        }
        pins.extend(self.sources.pin_all(open, Freshness::Usual)?);
        Ok(pins)
    }

    /// A lane's graph as it is locked.
    pub fn graph(&self, name: &Name, lane: &Lane, lock: &Lockfile) -> Result<Graph> {
        resolve::resolve(&input(name, lane, lock), &self.catalog(lane)?, self.sources)
    }
}

/// What a lane asks of the resolver, with the lock as its preference.
pub fn input(name: &Name, lane: &Lane, lock: &Lockfile) -> ResolverInput {
    let mut input = ResolverInput {
        request: lane.request.clone(),
        externals: lane.externals.keys().cloned().collect(),
        replaced: lane.sources.iter().map(|(name, source)| (name.clone(), source.counts_as.clone())).collect(),
        provider_order: lane.providers.clone(),
        ..ResolverInput::default()
    };
    // What a lane has not locked yet, it takes as the default lane has it, so that the two share builds.
    for locked in [DEFAULT_LANE, name.as_str()].into_iter().filter_map(|name| lock.lanes.get(name)) {
        let chosen = locked.packages.iter().filter_map(|(name, locked)| Some((name, locked.as_ref()?)));
        let chosen = chosen.filter(|(_, locked)| !locked.counted);
        input.locked_versions.extend(chosen.map(|(name, locked)| (name.clone(), locked.version.clone())));
        input.locked_providers.extend(locked.providers.clone());
    }
    input.locked_providers.retain(|name, _| !lane.providers.contains_key(name));
    input
}

/// Adds the `[providers]` of the user's configuration to the `input` of a build. A virtual for which the project names
/// providers keeps those.
///
/// The configuration changes that user's builds and never the lock. So it is no part of [`Locker::lock`], and here it
/// has to override the locked provider: every virtual of a project has one.
pub fn prefer_configured_providers(input: &mut ResolverInput, configured: &BTreeMap<Name, Vec<Name>>) {
    for (name, providers) in configured {
        if input.provider_order.contains_key(name) {
            continue;
        }
        // The locked provider stays the first choice among those that the configuration does not list.
        let order = providers.iter().cloned().chain(input.locked_providers.remove(name)).collect();
        input.provider_order.insert(name.clone(), order);
    }
}

fn outdated() -> Error {
    Error::new(ErrorKind::Refused, "stack.lock does not fit stack.toml, and `--locked` keeps it from changing")
        .help("run `stack lock`, and commit stack.lock")
}

/// A lock that fits needs no list of tags.
struct NoTags;

impl Tags for NoTags {
    fn tagged_versions(&self, recipe: &Recipe, _: &dyn Fn(&Version) -> bool) -> Result<Vec<Version>> {
        Err(outdated().note(format!("it has no version for what is now asked of {}", recipe.name)))
    }
}

/// An update must see new tags, even while one that is remembered still fits.
struct FreshTags<'a>(&'a Sources);

impl Tags for FreshTags<'_> {
    fn tagged_versions(&self, recipe: &Recipe, _: &dyn Fn(&Version) -> bool) -> Result<Vec<Version>> {
        self.0.tagged_versions(recipe, &|_| false)
    }
}
