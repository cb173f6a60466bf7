//! What the slow suite built and detected, read from the cache that its tests share.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    process::Command,
};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    recipes::{Recipe, word},
    support::{read, real::NOTED, recipe_digests, run},
};

#[derive(Default, Serialize, Deserialize)]
pub struct Results {
    pub builds: BTreeMap<String, BTreeSet<Build>>,
    /// Each external's versions, and who packaged them.
    pub externals: BTreeMap<String, BTreeSet<String>>,
    /// For each package above, the digest of the recipe that gave its results.
    pub recipe_digests: BTreeMap<String, String>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Build {
    pub version: String,
    /// For a branch, the snapshot that the mirror has. Upstream's branch is far ahead of it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub snapshot: Option<String>,
    pub variants: String,
    pub compiler: Option<String>,
}

/// The fields of a store entry that show whether it is a build of the real library.
#[derive(Deserialize)]
struct Entry {
    name: String,
    version: String,
    hash: String,
    commit: Option<String>,
    variants: BTreeMap<String, Value>,
    inputs: Vec<Input>,
    #[serde(rename = "needs")]
    dependencies: Vec<Dependency>,
    #[serde(skip)]
    file: PathBuf,
}

#[derive(Deserialize)]
struct Input {
    label: String,
    value: String,
}

#[derive(Deserialize)]
struct Dependency {
    hash: String,
}

#[derive(Deserialize)]
struct External {
    name: String,
    version: String,
    prefix: PathBuf,
}

fn files(directory: &Path, pattern: &str) -> Vec<PathBuf> {
    let pattern = format!("{}/{pattern}", glob::Pattern::escape(directory.to_str().unwrap()));
    glob::glob(&pattern).unwrap().map(Result::unwrap).collect()
}

impl Results {
    pub fn of_cache(cache: &Path, mirrors: &Path, recipes: &[Recipe]) -> Self {
        let recipe = |name: &str| recipes.iter().find(|recipe| recipe.name == name);
        let is_published = |file: &PathBuf| cache.join("store").join(file.file_stem().unwrap()).exists();
        // A kept cache also has results from earlier forms of a recipe. An install updates the time of each entry that it uses.
        let is_from_current_recipe = |name: &str, file: &Path| {
            let since = recipe(name).and_then(|recipe| recipe_digests::in_use_since(cache, &recipe.directory, name));
            since.is_some_and(|since| file.metadata().unwrap().modified().unwrap() > since)
        };
        let noted_source = |entry: &Entry| {
            let is_noted = cache.join(NOTED).join(format!("{}.json", entry.hash)).exists();
            is_noted.then(|| "a copy of the mirror".to_owned())
        };
        let mut real: Vec<(Entry, String)> = (files(cache, "entries/*/*.json").into_iter().filter(is_published))
            .map(Entry::read)
            .filter(|entry| is_from_current_recipe(&entry.name, &entry.file))
            // A fake external was deleted with the temporary directory of its test.
            .filter(|entry| entry.externals().all(|external| external.prefix.exists()))
            .filter_map(|entry| {
                entry
                    .import(mirrors)
                    .or_else(|| noted_source(&entry))
                    .map(|import| (entry, import))
            })
            .collect();
        // A build on top of a stand-in does not count either.
        loop {
            let hashes: BTreeSet<String> = real.iter().map(|(entry, _)| entry.hash.clone()).collect();
            real.retain(|(entry, _)| {
                entry
                    .dependencies
                    .iter()
                    .all(|dependency| hashes.contains(&dependency.hash))
            });
            if real.len() == hashes.len() {
                break;
            }
        }

        let mut results = Self::default();
        let mut externals = Vec::new();
        for file in files(&cache.join(NOTED), "*.json") {
            let package: Value = serde_json::from_str(&read(&file)).unwrap();
            if package["status"] == "external" {
                externals.push((serde_json::from_value::<External>(package).unwrap(), file));
            }
        }
        for (entry, _) in &real {
            externals.extend(entry.externals().map(|external| (external, entry.file.clone())));
        }
        for (external, file) in externals {
            if !is_from_current_recipe(&external.name, &file) {
                continue;
            }
            let found = format!("{} from {}", external.version, packager(&external.prefix));
            results.externals.entry(external.name).or_default().insert(found);
        }
        for (entry, import) in real {
            let is_branch = recipe(&entry.name).unwrap().branches.contains(&entry.version);
            let build = Build {
                snapshot: is_branch.then_some(import),
                variants: entry
                    .variants
                    .iter()
                    .map(|(name, value)| word(name, value))
                    .collect::<Vec<_>>()
                    .join(" "),
                compiler: entry.input("compiler").map(str::to_owned),
                version: entry.version,
            };
            results.builds.entry(entry.name).or_default().insert(build);
        }
        for name in results.builds.keys().chain(results.externals.keys()) {
            results
                .recipe_digests
                .insert(name.clone(), recipe(name).unwrap().digest());
        }
        results
    }

    /// Drops the results of each package whose recipe was edited after they were recorded.
    pub fn without_outdated(mut self, recipes: &[Recipe]) -> Self {
        for recipe in recipes {
            if self.recipe_digests.get(&recipe.name) != Some(&recipe.digest()) {
                self.builds.remove(&recipe.name);
                self.externals.remove(&recipe.name);
            }
        }
        self
    }
}

impl Entry {
    fn read(file: PathBuf) -> Self {
        let entry: Self = serde_json::from_str(&read(&file)).unwrap();
        Self { file, ..entry }
    }

    fn input(&self, label: &str) -> Option<&str> {
        self.inputs
            .iter()
            .find(|input| input.label == label)
            .map(|input| input.value.as_str())
    }

    fn externals(&self) -> impl Iterator<Item = External> {
        self.inputs.iter().filter_map(|input| {
            let name = input.label.strip_prefix("external ")?.strip_suffix(" version")?;
            let prefix = self.input(&format!("external {name} prefix"))?.into();
            Some(External {
                name: name.to_owned(),
                version: input.value.clone(),
                prefix,
            })
        })
    }

    /// Where the mirror took this commit from. A stand-in's commit is in no mirror.
    fn import(&self, mirrors: &Path) -> Option<String> {
        let mut git = Command::new("git");
        git.arg("-C").arg(mirrors.join(format!("{}.git", self.name)));
        let shown = run(git.args(["show", "--no-patch", "--format=%s", self.commit.as_ref()?]));
        let subject = shown.stdout.trim();
        (shown.code == Some(0)).then(|| {
            subject
                .split_once(" from ")
                .map_or(subject, |(_, from)| from)
                .to_owned()
        })
    }
}

fn packager(prefix: &Path) -> &'static str {
    let is_inside = |mark: &str| prefix.ancestors().any(|directory| directory.join(mark).exists());
    match (is_inside("pyvenv.cfg"), is_inside("conda-meta")) {
        (true, _) => "a venv",
        (_, true) => "conda-forge",
        _ => "Debian",
    }
}
