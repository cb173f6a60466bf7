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
    support::{read, real::NOTED, run},
};

#[derive(Default, Serialize, Deserialize)]
pub struct Results {
    pub builds: BTreeMap<String, BTreeSet<Build>>,
    /// Each external's versions, with whose package it was.
    pub externals: BTreeMap<String, BTreeSet<String>>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Build {
    pub version: String,
    /// For a branch, what the mirror has there. That is far from where upstream's branch is today.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub snapshot: Option<String>,
    pub variants: String,
    pub compiler: Option<String>,
}

/// The part of a store's entry that tells a build of the real library from any other.
#[derive(Deserialize)]
struct Entry {
    name: String,
    version: String,
    hash: String,
    commit: Option<String>,
    variants: BTreeMap<String, Value>,
    inputs: Vec<Input>,
    needs: Vec<Need>,
}

#[derive(Deserialize)]
struct Input {
    label: String,
    value: String,
}

#[derive(Deserialize)]
struct Need {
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
        let noted_source = |entry: &Entry| {
            let is_noted = cache.join(NOTED).join(format!("{}.json", entry.hash)).exists();
            is_noted.then(|| "a copy of the mirror".to_owned())
        };
        let mut real: Vec<(Entry, String)> = (files(cache, "entries/*/*.json").into_iter().filter(is_published))
            .map(|file| serde_json::from_str::<Entry>(&read(file)).unwrap())
            .filter(|entry| recipe(&entry.name).is_some_and(|recipe| entry.fits(recipe)))
            // An external that a test made up has gone with the test.
            .filter(|entry| entry.externals().all(|external| external.prefix.exists()))
            .filter_map(|entry| entry.import(mirrors).or_else(|| noted_source(&entry)).map(|import| (entry, import)))
            .collect();
        // What was built over a stand-in is none of the real builds either.
        loop {
            let hashes: BTreeSet<String> = real.iter().map(|(entry, _)| entry.hash.clone()).collect();
            real.retain(|(entry, _)| entry.needs.iter().all(|need| hashes.contains(&need.hash)));
            if real.len() == hashes.len() {
                break;
            }
        }

        let mut results = Self::default();
        let noted = files(&cache.join(NOTED), "*.json").into_iter();
        let noted = noted.map(|file| serde_json::from_str::<Value>(&read(file)).unwrap());
        let detected = noted.filter(|package| package["status"] == "external");
        let detected = detected.map(|package| serde_json::from_value::<External>(package).unwrap());
        for external in detected.chain(real.iter().flat_map(|(entry, _)| entry.externals())) {
            let found = format!("{} from {}", external.version, packager(&external.prefix));
            results.externals.entry(external.name).or_default().insert(found);
        }
        for (entry, import) in real {
            let is_branch = recipe(&entry.name).unwrap().branches.contains(&entry.version);
            let build = Build {
                snapshot: is_branch.then_some(import),
                variants: entry.variants.iter().map(|(name, value)| word(name, value)).collect::<Vec<_>>().join(" "),
                compiler: entry.input("compiler").map(str::to_owned),
                version: entry.version,
            };
            results.builds.entry(entry.name).or_default().insert(build);
        }
        results
    }
}

impl Entry {
    fn input(&self, label: &str) -> Option<&str> {
        self.inputs.iter().find(|input| input.label == label).map(|input| input.value.as_str())
    }

    /// A kept cache also holds what earlier forms of a recipe built.
    fn fits(&self, recipe: &Recipe) -> bool {
        let mut always = recipe.variants.iter().filter(|(_, variant)| variant.condition.is_none());
        always.all(|(name, _)| self.variants.contains_key(name))
            && self.variants.keys().all(|name| recipe.variants.contains_key(name))
    }

    fn externals(&self) -> impl Iterator<Item = External> {
        self.inputs.iter().filter_map(|input| {
            let name = input.label.strip_prefix("external ")?.strip_suffix(" version")?;
            let prefix = self.input(&format!("external {name} prefix"))?.into();
            Some(External { name: name.to_owned(), version: input.value.clone(), prefix })
        })
    }

    /// Where the mirror took this commit from. A stand-in's commit is in no mirror.
    fn import(&self, mirrors: &Path) -> Option<String> {
        let mut git = Command::new("git");
        git.arg("-C").arg(mirrors.join(format!("{}.git", self.name)));
        let shown = run(git.args(["show", "--no-patch", "--format=%s", self.commit.as_ref()?]));
        let subject = shown.stdout.trim();
        (shown.code == Some(0)).then(|| subject.split_once(" from ").map_or(subject, |(_, from)| from).to_owned())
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
