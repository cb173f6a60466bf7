//! Which submodules a package needs: those that its recipe lists, and those that they in turn ask for.

use std::{collections::BTreeSet, path::Path};

use serde::{Deserialize, Deserializer, Serialize, de::Error as _};

use super::{Sources, repository, submodule::Submodule, upstream::Upstream};
use crate::{
    base::{error::Result, text::Text},
    recipe::{Directory, Recipe, SubmoduleNeed},
    spec::CommitId,
};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Submodules {
    /// None stands for all.
    pub listed: Option<Vec<String>>,
    #[serde(deserialize_with = "deserialize_needs")]
    pub needs: Vec<SubmoduleNeed>,
}

/// Reads the entries with the recipe parser, which checks each pattern. Nothing else can make a [`SubmoduleNeed`].
fn deserialize_needs<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<SubmoduleNeed>, D::Error> {
    #[derive(Serialize, Deserialize)]
    struct Need {
        file: String,
        #[serde(rename(serialize = "match"))]
        pattern: String,
        path: String,
    }
    let needs = toml::Value::try_from(Vec::<Need>::deserialize(deserializer)?).map_err(D::Error::custom)?;
    let text = format!("build = 'make'\nsubmodule-needs = {needs}\nsource = {{ git = '.', versions = ['1'] }}\n");
    let name = "submodules".parse().map_err(D::Error::custom)?;
    let recipe = Recipe::parse(name, &Text::typed(text), &Directory::Disk(".".into())).map_err(D::Error::custom)?;
    Ok(recipe.rules.into_iter().flat_map(|rule| rule.instructions.submodule_needs).collect())
}

impl Sources {
    /// Fetches the chosen submodules in rounds, since what one needs is known only once it is here.
    pub(super) fn fetch_chosen(&self, upstream: &Upstream, commit: &CommitId, chosen: &Submodules) -> Result<()> {
        self.follow(commit, chosen, |paths| self.fetch_submodules(upstream, commit, paths, 0)).map(drop)
    }

    /// The paths of the chosen submodules of a commit that is fetched. None stands for all.
    pub(super) fn chosen_paths(&self, commit: &CommitId, chosen: &Submodules) -> Result<Option<Vec<String>>> {
        self.follow(commit, chosen, |_| Ok(()))
    }

    /// `bring` gets the paths that each round adds, before their files are read.
    fn follow(
        &self,
        commit: &CommitId,
        chosen: &Submodules,
        bring: impl Fn(Option<&[String]>) -> Result<()>,
    ) -> Result<Option<Vec<String>>> {
        let Some(listed) = chosen.listed.as_ref().filter(|_| !chosen.needs.is_empty()) else {
            return bring(chosen.listed.as_deref()).map(|()| chosen.listed.clone());
        };
        let (mut all, mut added): (BTreeSet<String>, _) = (listed.iter().cloned().collect(), listed.clone());
        while !added.is_empty() {
            bring(Some(&added))?;
            let mut needed = Vec::new();
            for submodule in self.submodules(commit, Some(&added), 0)? {
                needed.extend(self.needs_of(&submodule, &chosen.needs)?);
            }
            // An empty path would take every submodule.
            added = needed.into_iter().filter(|path| !path.is_empty() && all.insert(path.clone())).collect();
        }
        Ok(Some(all.into_iter().collect()))
    }

    fn needs_of(&self, submodule: &Submodule, needs: &[SubmoduleNeed]) -> Result<Vec<String>> {
        let kept = self.commit_path(&submodule.commit);
        let damaged = repository::damaged(&kept);
        let objects = repository::objects(&kept)?;
        let tree = objects.find_commit(submodule.commit.oid()).and_then(|found| found.tree()).map_err(&damaged)?;
        let mut paths = Vec::new();
        for need in needs {
            let is_file = |entry: &git2::TreeEntry<'_>| entry.kind() == Some(git2::ObjectType::Blob);
            let Some(entry) = tree.get_path(Path::new(&need.file)).ok().filter(is_file) else { continue };
            let blob = objects.find_blob(entry.id()).map_err(&damaged)?;
            paths.extend(need.paths_in(&String::from_utf8_lossy(blob.content())));
        }
        Ok(paths)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_selection_survives_serialization_and_its_patterns_are_checked() {
        let with = |pattern: &str| json!({ "listed": ["libs/a"], "needs": [{ "file": "CMakeLists.txt", "pattern": pattern, "path": "libs/$1" }] });
        let good = with(r#"['"]?Lib::(\w+)"#);
        let submodules: Submodules = serde_json::from_value(good.clone()).unwrap();
        assert_eq!(submodules.needs[0].paths_in("Lib::b"), ["libs/b"]);
        assert_eq!(serde_json::to_value(submodules).unwrap(), good);
        assert!(serde_json::from_value::<Submodules>(with("(")).is_err());
        assert_eq!(serde_json::from_value::<Submodules>(json!(Submodules::default())).unwrap(), Submodules::default());
    }
}
