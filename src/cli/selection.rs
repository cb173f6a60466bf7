//! From what the user asked for to plans.

use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

use super::Session;
use crate::{
    base::error::{Error, Result},
    plan::{self, Plan, Survey},
    project::url_or_path,
    resolve::{Question, resolve},
    source::{Freshness, Origin, Reference, Sources},
    spec::{Name, Request, Version},
};

pub struct Selection {
    pub plans: Vec<Plan>,
    pub sources: Arc<Sources>,
}

impl Selection {
    pub fn plans(&self) -> Vec<&Plan> {
        self.plans.iter().collect()
    }
}

pub fn select(session: &Session, specs: &[String]) -> Result<Selection> {
    of_request(session, Request::from_arguments(specs)?, Freshness::Usual)
}

pub fn of_request(session: &Session, request: Request, freshness: Freshness) -> Result<Selection> {
    if request.roots.is_empty() {
        return Err(Error::usage("no package is named").help("give a spec, such as `stack install ucx`"));
    }
    let (catalog, sources) = (session.catalog(&[])?, session.sources(None));
    let mut externals = session.config.externals.clone();
    externals.extend(external_flags(session)?);
    let replaced = source_flags(session)?;
    for name in replaced.keys().chain(external_flags(session)?.keys()) {
        catalog.find(name)?.ok_or_else(|| catalog.unknown(name))?;
    }
    let question = Question {
        request,
        externals: externals.keys().cloned().collect(),
        replaced: replaced.iter().map(|(name, (_, version))| (name.clone(), version.clone())).collect(),
        provider_order: session.config.providers.clone(),
        ..Question::default()
    };
    let graph = resolve(&question, &catalog, &*sources)?;
    let survey = Survey::new(&session.machine, &graph, &question.request.settings, &externals)?;
    let origins = plan::origins(&graph, &replaced.into_iter().map(|(name, (origin, _))| (name, origin)).collect())?;
    let pins =
        plan::in_parallel(origins, |(name, origin)| sources.pin(&name, &origin, freshness).map(|pin| (name, pin)))?;
    let plan = Plan::new(&graph, survey, &pins.into_iter().collect(), &BTreeMap::new(), &session.store)?;
    Ok(Selection { plans: vec![plan], sources })
}

pub fn external_flags(session: &Session) -> Result<BTreeMap<Name, Option<PathBuf>>> {
    let externals = session.options.external.iter().map(|flag| {
        let (name, prefix) = flag.split_once('=').map_or((flag.as_str(), None), |(name, prefix)| (name, Some(prefix)));
        if prefix == Some("") {
            return Err(Error::usage(format!("`--external {flag}` names no prefix"))
                .help("if it comes from a variable, check that it is set"));
        }
        let name =
            name.parse().map_err(|error: Error| error.help("write `--external NAME` or `--external NAME=PREFIX`"))?;
        Ok((name, prefix.filter(|prefix| *prefix != "auto").map(|prefix| session.environ.absolute(prefix))))
    });
    externals.collect()
}

/// Each `--source`, and the version that it counts as.
fn source_flags(session: &Session) -> Result<BTreeMap<Name, (Origin, Option<Version>)>> {
    let sources = session.options.source.iter().map(|flag| {
        let (name, source) = flag.split_once('=').filter(|(_, source)| !source.is_empty()).ok_or_else(|| {
            Error::usage("`--source` needs a name and a source")
                .help("write `--source NAME=URL#REF[=VERSION]` or `--source NAME=PATH`")
        })?;
        let (place, rest) = source.split_once('#').map_or((source, None), |(place, rest)| (place, Some(rest)));
        let (reference, version) = rest.map_or(("", None), |rest| {
            rest.split_once('=').map_or((rest, None), |(name, version)| (name, Some(version)))
        });
        let url = url_or_path(place, &session.environ.working_dir, &session.environ);
        let is_bare = |folder: &PathBuf| folder.join("HEAD").is_file() && folder.join("objects").is_dir();
        let origin = match (reference, PathBuf::from(&url)) {
            ("", folder) if folder.is_absolute() && !is_bare(&folder) => Origin::Tree(folder),
            ("", _) => Origin::Git { url, reference: Reference::Head },
            (reference, _) => Origin::Git { url, reference: Reference::Any(reference.to_owned()) },
        };
        Ok((name.parse()?, (origin, version.map(str::parse).transpose()?)))
    });
    sources.collect()
}

/// The package that a request with one root means, for the commands about installed prefixes.
pub fn installed_package(session: &Session, request: Request, freshness: Freshness) -> Result<Arc<plan::Package>> {
    Ok(Arc::clone(&of_request(session, request, freshness)?.plans[0].roots[0]))
}

/// The recipes in reach.
pub fn catalog(session: &Session) -> Result<crate::recipe::Catalog> {
    session.catalog(&[])
}
