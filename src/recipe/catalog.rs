//! Finds recipes by name, in the user's directories and then among the built-in ones. Each is read when it is first
//! needed.

use std::{
    cell::{OnceCell, RefCell},
    collections::{BTreeMap, HashMap},
    path::{Path, PathBuf},
    sync::Arc,
};

use include_dir::{Dir, include_dir};

use super::{Directory, Recipe};
use crate::{
    base::{
        error::{Error, ErrorKind, Result},
        limits,
        text::{Span, Text},
    },
    spec::Name,
};

static BUILT_IN: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/recipes");

#[derive(Default)]
pub struct Catalog {
    /// The first that has a name wins.
    directories: Vec<PathBuf>,
    listing: OnceCell<BTreeMap<Name, Location>>,
    recipes: RefCell<HashMap<Name, Arc<Recipe>>>,
    providers: RefCell<HashMap<Name, Vec<Arc<Recipe>>>>,
}

#[derive(Clone)]
enum Location {
    Disk(PathBuf),
    Text(String, Arc<str>),
}

impl Location {
    fn read(&self) -> Result<(Arc<Text>, Directory)> {
        match self {
            Self::Disk(path) => {
                let directory = path.parent().map(Path::to_owned).unwrap_or_default();
                Ok((Text::read(path, limits::FILE_BYTES)?, Directory::Disk(directory)))
            }
            Self::Text(origin, content) => Ok((Text::new(origin, content), Directory::BuiltIn(&BUILT_IN))),
        }
    }
}

impl Catalog {
    pub fn new(directories: Vec<PathBuf>) -> Result<Self> {
        if let Some(missing) = directories.iter().find(|directory| !directory.is_dir()) {
            return Err(Error::usage(format!("the recipe directory {} does not exist", missing.display()))
                .help("check `--recipes`, STACK_RECIPES, and `recipes` in stack.toml"));
        }
        Ok(Self { directories, ..Self::default() })
    }

    /// The same recipes, under those of one more directory.
    pub fn under(&self, directory: Option<&Path>) -> Self {
        Self {
            directories: directory.map(Path::to_owned).into_iter().chain(self.directories.clone()).collect(),
            ..Self::default()
        }
    }

    /// The package whose recipe a file is, by its name.
    pub fn name_of(path: &Path) -> Option<Name> {
        path.file_name()?.to_str()?.to_ascii_lowercase().strip_suffix(".toml")?.parse().ok()
    }

    /// A catalog of just these recipes, each a name and its text.
    #[cfg(test)]
    pub fn of_texts(recipes: impl IntoIterator<Item = (Name, String)>) -> Self {
        let locate = |(name, text): (Name, String)| (name.clone(), Location::Text(format!("{name}.toml"), text.into()));
        Self { listing: OnceCell::from(recipes.into_iter().map(locate).collect::<BTreeMap<_, _>>()), ..Self::default() }
    }

    pub fn names(&self) -> Result<Vec<Name>> {
        Ok(self.listing()?.keys().cloned().collect())
    }

    pub fn find(&self, name: &Name) -> Result<Option<Arc<Recipe>>> {
        if let Some(recipe) = self.recipes.borrow().get(name) {
            return Ok(Some(Arc::clone(recipe)));
        }
        // Listing a large directory takes longer than a whole resolve, so the usual file name is tried first.
        let usual = self
            .directories
            .first()
            .map(|directory| directory.join(format!("{name}.toml")))
            .filter(|path| path.is_file());
        let location = match usual {
            Some(path) => Location::Disk(path),
            None => match self.listing()?.get(name) {
                Some(location) => location.clone(),
                None => return Ok(None),
            },
        };
        let (text, directory) = location.read()?;
        let recipe = Arc::new(Recipe::parse(name.clone(), &text, &directory)?);
        self.recipes.borrow_mut().insert(name.clone(), Arc::clone(&recipe));
        Ok(Some(recipe))
    }

    /// The recipe of `name`, which is written at `place`.
    pub fn get(&self, name: &Name, span: &Span) -> Result<Arc<Recipe>> {
        self.find(name)?.ok_or_else(|| self.unknown(name).at(span))
    }

    pub fn unknown(&self, name: &Name) -> Error {
        Error::usage(format!("there is no recipe named `{name}`"))
            .suggest(name.as_str(), self.names().unwrap_or_default())
            .help("`stack info` lists the recipes, and `--recipes DIR` adds your own")
    }

    /// The recipes with a rule that provides `name`: the preferred ones first, then by name.
    pub fn providers(&self, name: &Name) -> Result<Vec<Arc<Recipe>>> {
        if let Some(known) = self.providers.borrow().get(name) {
            return Ok(known.clone());
        }
        let mut providers = Vec::new();
        for (candidate, location) in self.listing()? {
            // A recipe that has nothing to do with the name is not parsed, so its faults stay its own.
            let Ok((text, _)) = location.read() else { continue };
            if text.content.contains("provides") && text.content.to_ascii_lowercase().contains(name.as_str()) {
                let provides = |recipe: &Arc<Recipe>| {
                    recipe.rules.iter().flat_map(|rule| &rule.provides).any(|spec| spec.name == *name)
                };
                providers.extend(self.find(candidate)?.filter(provides));
            }
        }
        providers.sort_by_key(|recipe| !recipe.preferred);
        self.providers.borrow_mut().insert(name.clone(), providers.clone());
        Ok(providers)
    }

    fn listing(&self) -> Result<&BTreeMap<Name, Location>> {
        if let Some(listing) = self.listing.get() {
            return Ok(listing);
        }
        let mut listing = BTreeMap::new();
        for file in BUILT_IN.files() {
            if let (Some(name), Some(content)) = (Self::name_of(file.path()), file.contents_utf8()) {
                listing.insert(name, Location::Text(format!("<built-in>/{}", file.path().display()), content.into()));
            }
        }
        for directory in self.directories.iter().rev() {
            let entries =
                fs_err::read_dir(directory).map_err(|cause| Error::from(cause).with_kind(ErrorKind::Usage))?;
            let mut paths: Vec<PathBuf> = entries.flatten().map(|entry| entry.path()).collect();
            // Lower case sorts last, so `mesh.toml` beats `Mesh.toml` here as it does in `find`.
            paths.sort();
            listing.extend(paths.into_iter().filter_map(|path| Some((Self::name_of(&path)?, Location::Disk(path)))));
        }
        Ok(self.listing.get_or_init(|| listing))
    }
}
