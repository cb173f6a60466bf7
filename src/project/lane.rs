//! What a project asks for in one lane. Templates stay unexpanded, so that a lane of another machine can be locked.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{
    file::{self, LaneTable, PackageTable, SourceTable, Word},
    url_or_path,
};
use crate::{
    base::{
        environ::Environ,
        error::{Error, Result},
        text::{Place, Text},
        toml::Located,
    },
    recipe::{self, Context, Instructions, Patch, Template},
    spec::{Name, Request, Version},
};

#[derive(Clone, Debug, Default)]
pub struct Lane {
    pub request: Request,
    /// The first that has a name wins.
    pub recipes: Vec<PathBuf>,
    pub sources: BTreeMap<Name, Replacement>,
    /// What `[packages.NAME]` adds, in the order in which it applies.
    pub additions: BTreeMap<Name, Vec<Instructions>>,
    pub externals: BTreeMap<Name, External>,
    pub providers: BTreeMap<Name, Vec<Name>>,
    pub cmake: BTreeMap<String, Template>,
    pub env: BTreeMap<String, Template>,
    pub slurm: super::SlurmSettings,
    pub ci: super::CiSettings,
    /// The keys that must name a recipe.
    pub mentions: Vec<(Name, Place)>,
}

/// A `[sources.NAME]`.
#[derive(Clone, Debug)]
pub struct Replacement {
    pub location: Location,
    pub counts_as: Option<Version>,
    pub place: Place,
}

#[derive(Clone, Debug)]
pub enum Location {
    /// Without a URL, the recipe's repository.
    Git {
        url: Option<Template>,
        reference: GitRef,
    },
    Tree(Template),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum GitRef {
    Branch(String),
    Tag(String),
    Commit(String),
    Pull(u64),
    Head,
}

#[derive(Clone, Debug)]
pub enum External {
    Auto,
    Prefix(Template),
}

impl Lane {
    pub(super) fn new(table: LaneTable, text: &Arc<Text>, folder: &Path, environ: &Environ) -> Result<Self> {
        let mut request = Request::default();
        for spec in &table.specs {
            request.join(Request::parse(&spec.value, &spec.place(text))?)?;
        }
        let keys = table.sources.keys().chain(table.packages.keys()).chain(table.externals.keys());
        let mentions = keys.filter_map(|key| Some((key.value.parse().ok()?, key.place(text)))).collect();
        let recipes = table.recipes.iter().map(|word| recipe_folder(word, text, folder, environ));
        let lane = Self {
            request,
            mentions,
            recipes: recipes.collect::<Result<_>>()?,
            sources: file::by_name(table.sources, text, |_, source| Replacement::written(source, text))?,
            additions: file::by_name(table.packages, text, |_, package| Ok(vec![addition(package, text, folder)?]))?,
            externals: file::by_name(table.externals, text, |_, word| External::written(&word, text))?,
            providers: file::by_name(table.providers, text, |_, providers| Ok(providers.into_list()))?,
            cmake: Template::variables(&file::as_words(table.cmake, ["OFF", "ON"]), text)?,
            env: Template::variables(&file::as_words(table.env, ["0", "1"]), text)?,
            slurm: table.slurm,
            ci: table.ci,
        };
        match lane.sources.iter().find(|(name, _)| lane.externals.contains_key(*name)) {
            Some((name, source)) => {
                Err(Error::usage(format!("`{name}` has a source, and is also among the externals"))
                    .at(&source.place)
                    .help("keep one; a lane can take the other"))
            }
            None => Ok(lane),
        }
    }

    /// Adds `other`, which wins in a clash.
    pub(super) fn overlay(mut self, other: Self) -> Self {
        for spec in self.request.roots.iter_mut().chain(&mut self.request.constraints) {
            for winner in other.request.specs().filter(|winner| winner.name == spec.name) {
                spec.demand.variants.retain(|name, _| !winner.demand.variants.contains_key(name));
                if winner.demand.version.is_some() || winner.demand.git.is_some() {
                    (spec.demand.version, spec.demand.git) = (None, None);
                }
            }
            // A source has one version, so the lane's choice of a source is also one of a version.
            if other.sources.contains_key(&spec.name) {
                (spec.demand.version, spec.demand.git) = (None, None);
            }
        }
        self.request.roots.extend(other.request.roots);
        self.request.constraints.extend(other.request.constraints);
        self.request.settings.overlay(other.request.settings);
        self.recipes.splice(..0, other.recipes);
        self.sources.retain(|name, _| !other.externals.contains_key(name));
        self.externals.retain(|name, _| !other.sources.contains_key(name));
        self.sources.extend(other.sources);
        self.externals.extend(other.externals);
        for (name, additions) in other.additions {
            self.additions.entry(name).or_default().extend(additions);
        }
        self.providers.extend(other.providers);
        self.cmake.extend(other.cmake);
        self.env.extend(other.env);
        self.slurm.overlay(other.slurm);
        self.ci.overlay(other.ci);
        self.mentions.extend(other.mentions);
        self
    }
}

fn recipe_folder(word: &Word, text: &Arc<Text>, folder: &Path, environ: &Environ) -> Result<PathBuf> {
    let path = environ.absolute_from(folder, expand(&Template::written(word, text)?, environ)?);
    if !path.is_dir() {
        return Err(Error::usage(format!("the recipe folder {} does not exist", path.display()))
            .at(&word.place(text))
            .help("a relative path starts at the folder of this file"));
    }
    Ok(path)
}

fn addition(table: PackageTable, text: &Arc<Text>, folder: &Path) -> Result<Instructions> {
    let folder = recipe::Folder::Disk(folder.to_owned());
    Ok(Instructions {
        args: table.args.iter().map(|word| Template::written(word, text)).collect::<Result<_>>()?,
        env: Template::variables(&file::as_words(table.env, ["0", "1"]), text)?,
        patches: table.patches.iter().map(|word| Patch::written(word, &folder, text)).collect(),
        ..Instructions::default()
    })
}

/// A path or a URL, which sees only `environ`.
fn expand(template: &Template, environ: &Environ) -> Result<String> {
    let context = Context::default().with("environ", environ.variables().collect::<BTreeMap<_, _>>());
    let expanded = template.render(&context)?.trim().to_owned();
    if expanded.is_empty() {
        return Err(Error::usage("this value is empty").at(&template.place).help("give one, or remove the line"));
    }
    Ok(expanded)
}

impl Replacement {
    fn written(table: Located<SourceTable>, text: &Arc<Text>) -> Result<Self> {
        let place = table.place(text);
        let SourceTable { git, branch, tag, commit, pr, path, version } = table.value;
        let named = [
            branch.map(|word| (GitRef::Branch(word.value.trim().to_owned()), word.place(text))),
            tag.map(|word| (GitRef::Tag(word.value.trim().to_owned()), word.place(text))),
            commit.map(|word| (GitRef::Commit(word.value.trim().to_ascii_lowercase()), word.place(text))),
            pr.map(|number| (GitRef::Pull(number.value), number.place(text))),
        ];
        let mut references = named.into_iter().flatten();
        let reference = references.next().map(|(reference, place)| reference.checked(&place)).transpose()?;
        if let Some((_, second)) = references.next() {
            return Err(Error::usage("a source takes only one of `branch`, `tag`, `commit` and `pr`")
                .at(&second)
                .help("keep one; stack.lock holds a ref at its commit"));
        }
        let url = git.map(|word| Template::written(&word, text)).transpose()?;
        let location = match (path, url, reference) {
            (Some(path), None, None) => Location::Tree(Template::written(&path, text)?),
            (Some(path), ..) => {
                return Err(Error::usage("a working tree is built as it is, so `path` takes no `git` and no ref")
                    .at(&path.place(text))
                    .help("to take a ref from a repository on this machine, write its path as `git`"));
            }
            (None, None, None) => {
                return Err(Error::usage("this source names no repository, ref or folder")
                    .at(&place)
                    .help("add `git`, `branch`, `tag`, `commit`, `pr` or `path`"));
            }
            (None, url, reference) => Location::Git { url, reference: reference.unwrap_or(GitRef::Head) },
        };
        let counts_as =
            version.map(|word| word.value.trim().parse().map_err(|error: Error| error.at(&word.place(text))));
        Ok(Self { location, counts_as: counts_as.transpose()?, place })
    }
}

impl Location {
    /// A repository's URL or absolute path.
    pub fn url(written: &Template, folder: &Path, environ: &Environ) -> Result<String> {
        Ok(url_or_path(&expand(written, environ)?, folder, environ))
    }

    pub fn path(written: &Template, folder: &Path, environ: &Environ) -> Result<PathBuf> {
        Ok(environ.absolute_from(folder, expand(written, environ)?))
    }
}

impl GitRef {
    fn checked(self, place: &Place) -> Result<Self> {
        let is_id = |id: &str| (4..=40).contains(&id.len()) && id.bytes().all(|byte| byte.is_ascii_hexdigit());
        match &self {
            Self::Commit(id) if !is_id(id) => Err(Error::usage("a commit is 4 to 40 hexadecimal digits")
                .at(place)
                .help("a name is a `branch` or a `tag`")),
            Self::Branch(name) | Self::Tag(name) if !git2::Reference::is_valid_name(&format!("refs/heads/{name}")) => {
                Err(Error::usage(format!("git allows no ref named {name:?}")).at(place))
            }
            _ => Ok(self),
        }
    }
}

impl External {
    pub(super) fn written(word: &Word, text: &Arc<Text>) -> Result<Self> {
        if word.value.trim().eq_ignore_ascii_case("auto") {
            return Ok(Self::Auto);
        }
        Template::written(word, text).map(Self::Prefix)
    }

    /// None has it looked for.
    pub fn prefix(&self, folder: &Path, environ: &Environ) -> Result<Option<PathBuf>> {
        match self {
            Self::Auto => Ok(None),
            Self::Prefix(written) => Location::path(written, folder, environ).map(Some),
        }
    }
}
