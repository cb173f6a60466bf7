//! Finds recipes by name, in the user's directories and then among the built-in ones. Each is read when it is first
//! needed.

use std::{
    cell::{OnceCell, RefCell},
    collections::{BTreeMap, HashMap},
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{
    Recipe,
    location::{BUILT_IN, RecipeLocation},
    provider_index::{Mention, ProviderIndex},
};
use crate::{
    base::{
        error::{Error, ErrorKind, Result},
        text::Span,
    },
    spec::Name,
};

#[derive(Default)]
pub struct Catalog {
    /// If several directories have a recipe of the same name, the first one wins.
    directories: Vec<PathBuf>,
    locations: OnceCell<BTreeMap<Name, RecipeLocation>>,
    provider_index: OnceCell<ProviderIndex>,
    /// The recipes that have been parsed so far.
    recipes: RefCell<HashMap<Name, Arc<Recipe>>>,
    /// The providers of each virtual that has been asked for so far.
    providers: RefCell<HashMap<Name, Vec<Arc<Recipe>>>>,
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
        let mut locations = BTreeMap::new();
        for (name, content) in recipes {
            let text = crate::base::text::Text::new(format!("{name}.toml"), &content);
            locations.insert(name, RecipeLocation::Inline(text));
        }
        Self { locations: OnceCell::from(locations), ..Self::default() }
    }

    pub fn names(&self) -> Result<Vec<Name>> {
        Ok(self.locations()?.keys().cloned().collect())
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
            Some(path) => RecipeLocation::Directory(path),
            None => match self.locations()?.get(name) {
                Some(location) => location.clone(),
                None => return Ok(None),
            },
        };
        let recipe = Arc::new(Recipe::parse(name.clone(), &location.read()?, &location.directory())?);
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
        let locations = self.locations()?;
        let index = self.provider_index.get_or_init(|| ProviderIndex::new(locations));
        let mut providers = Vec::new();
        for (candidate, mention) in index.candidates(name) {
            match self.find(candidate) {
                Ok(Some(recipe)) if recipe.may_provide(name) => providers.push(recipe),
                Err(error) if mention == Mention::Literal => return Err(error),
                // A broken recipe that does not name this virtual must not stop the commands that use it.
                Ok(_) | Err(_) => {}
            }
        }
        providers.sort_by_key(|recipe| !recipe.preferred);
        self.providers.borrow_mut().insert(name.clone(), providers.clone());
        Ok(providers)
    }

    fn locations(&self) -> Result<&BTreeMap<Name, RecipeLocation>> {
        if let Some(locations) = self.locations.get() {
            return Ok(locations);
        }
        let mut locations = BTreeMap::new();
        for file in BUILT_IN.files() {
            if let Some(name) = Self::name_of(file.path()) {
                locations.insert(name, RecipeLocation::BuiltIn(file));
            }
        }
        for directory in self.directories.iter().rev() {
            let entries =
                fs_err::read_dir(directory).map_err(|cause| Error::from(cause).with_kind(ErrorKind::Usage))?;
            let mut paths: Vec<PathBuf> = entries.flatten().map(|entry| entry.path()).collect();
            // Lower case sorts last, so `mesh.toml` beats `Mesh.toml` here as it does in `find`.
            paths.sort();
            for path in paths {
                if let Some(name) = Self::name_of(&path) {
                    locations.insert(name, RecipeLocation::Directory(path));
                }
            }
        }
        Ok(self.locations.get_or_init(|| locations))
    }
}
