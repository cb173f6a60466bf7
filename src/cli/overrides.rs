//! `--source` and `--external`.

use std::{collections::BTreeMap, path::PathBuf};

use super::{Options, Session};
use crate::{
    base::{
        environ::Environ,
        error::{Error, Result},
    },
    project::url_or_path,
    recipe::Catalog,
    resolve::ResolverInput,
    source::{Origin, Pin},
    spec::{Name, Reference, Version},
};

pub struct Overrides {
    pub sources: BTreeMap<Name, SourceFlag>,
    /// Each prefix as it was typed. None has it looked for.
    pub externals: BTreeMap<Name, Option<String>>,
}

pub struct SourceFlag {
    /// The URL or the path as it was typed.
    pub span: String,
    pub origin: Origin,
    pub counts_as: Option<Version>,
}

impl Overrides {
    pub fn new(options: &Options, environ: &Environ) -> Result<Self> {
        Ok(Self {
            sources: options.source.iter().map(|flag| source(environ, flag)).collect::<Result<_>>()?,
            externals: options.external.iter().map(|flag| external(flag)).collect::<Result<_>>()?,
        })
    }

    pub fn is_empty(&self) -> bool {
        self.sources.is_empty() && self.externals.is_empty()
    }

    pub fn origins(&self) -> BTreeMap<Name, Origin> {
        self.sources.iter().map(|(name, source)| (name.clone(), source.origin.clone())).collect()
    }

    pub fn prefixes(&self, environ: &Environ) -> BTreeMap<Name, Option<PathBuf>> {
        let absolute = |prefix: &Option<String>| prefix.as_ref().map(|prefix| environ.absolute(prefix));
        self.externals.iter().map(|(name, prefix)| (name.clone(), absolute(prefix))).collect()
    }

    /// Adds the user's settings to a question, where it is silent, and then the flags, which win.
    pub fn apply(&self, session: &Session, input: &mut ResolverInput, catalog: &Catalog) -> Result<()> {
        for name in self.sources.keys().chain(self.externals.keys()) {
            if catalog.find(name)?.is_some() {
                continue;
            }
            let providers: Vec<String> =
                catalog.providers(name)?.iter().map(|recipe| recipe.name.to_string()).collect();
            if providers.is_empty() {
                return Err(catalog.unknown(name));
            }
            return Err(Error::usage(format!("`{name}` is a virtual, and `--external` and `--source` take a package"))
                .help(format!("name one of its providers: {}", providers.join(", "))));
        }
        input
            .externals
            .extend(session.config.externals.keys().filter(|name| !input.replaced.contains_key(*name)).cloned());
        for (name, providers) in &session.config.providers {
            input.provider_order.entry(name.clone()).or_insert_with(|| providers.clone());
        }
        input.externals.retain(|name| !self.sources.contains_key(name));
        input.externals.extend(self.externals.keys().cloned());
        input.replaced.retain(|name, _| !self.externals.contains_key(name));
        for (name, source) in &self.sources {
            let usual =
                catalog.find(name)?.and_then(|recipe| Some(recipe.source.as_ref()?.unreleased_version().clone()));
            let ranges =
                input.request.specs().filter(|spec| spec.name == *name).flat_map(|spec| &spec.constraint.version);
            let mut unmet = ranges.filter(|range| usual.as_ref().is_some_and(|usual| !range.contains(usual)));
            let asked = unmet.next().and_then(|range| range.starts().next()).cloned();
            // A checkout of the project's fork counts as the fork does, and one of `NAME@1.2` as 1.2.
            let counts_as = input.replaced.entry(name.clone()).or_default();
            *counts_as = source.counts_as.clone().or(counts_as.take()).or(asked);
        }
        Ok(())
    }
}

/// A branch may move, and the lock with it, while a Slurm job waits in its queue.
pub fn as_planned(session: &Session, mut pins: BTreeMap<Name, Pin>) -> Result<BTreeMap<Name, Pin>> {
    for (name, planned) in session.options.planned_commit.iter().filter_map(|flag| flag.split_once('=')) {
        if let Some(Pin::Commit { commit, .. }) = pins.get_mut(name) {
            *commit = planned.parse()?;
        }
    }
    Ok(pins)
}

fn external(flag: &str) -> Result<(Name, Option<String>)> {
    let (name, prefix) = flag.split_once('=').map_or((flag, None), |(name, prefix)| (name, Some(prefix)));
    if prefix == Some("") {
        return Err(Error::usage(format!("`--external {flag}` names no prefix"))
            .help("if it comes from a variable, check that it is set"));
    }
    let name =
        name.parse().map_err(|error: Error| error.help("write `--external NAME` or `--external NAME=PREFIX`"))?;
    Ok((name, prefix.filter(|prefix| *prefix != "auto").map(str::to_owned)))
}

fn source(environ: &Environ, flag: &str) -> Result<(Name, SourceFlag)> {
    let (name, source) = flag.split_once('=').filter(|(_, source)| !source.is_empty()).ok_or_else(|| {
        Error::usage("`--source` needs a name and a source")
            .help("write `--source NAME=URL#REF[=VERSION]` or `--source NAME=PATH`")
    })?;
    let (span, rest) = source.split_once('#').unwrap_or((source, ""));
    let (reference, version) = rest.split_once('=').map_or((rest, None), |(name, version)| (name, Some(version)));
    let url = url_or_path(span, &environ.working_dir, environ);
    let is_bare = |directory: &PathBuf| directory.join("HEAD").is_file() && directory.join("objects").is_dir();
    let origin = match (reference, PathBuf::from(&url)) {
        ("", directory) if directory.is_absolute() && !is_bare(&directory) => Origin::Tree(directory),
        ("", _) => Origin::Git { url, reference: Reference::Head },
        (reference, _) => Origin::Git { url, reference: Reference::Any(reference.to_owned()) },
    };
    Ok((name.parse()?, SourceFlag { span: span.to_owned(), origin, counts_as: version.map(str::parse).transpose()? }))
}
