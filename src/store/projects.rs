//! Records what each project last installed, so that `gc` keeps it for as long as the project exists.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use super::{Key, Store, file_name, list};
use crate::base::{digest::Digest, error::Result, files};

/// The prefixes of one lane of a project.
#[derive(PartialEq, Serialize, Deserialize)]
struct ProjectRecord {
    /// The project's `stack.toml`.
    file: PathBuf,
    /// The directory names of its prefixes, and `recipes/COMMIT` for each of its repositories of recipes.
    directories: BTreeSet<String>,
}

impl ProjectRecord {
    /// A project that this user may not look at is assumed to exist.
    fn project_exists(&self) -> bool {
        self.file.try_exists().unwrap_or(true)
    }
}

impl Store {
    /// Replaces the record of one lane. Errors are ignored, because `gc` cannot run in a read-only cache either.
    pub fn record_project<'a>(
        &self,
        file: &Path,
        lane: &str,
        keys: impl IntoIterator<Item = &'a Key>,
        recipe_commits: &[String],
    ) {
        let of_recipes = recipe_commits.iter().map(|commit| format!("recipes/{commit}"));
        let directories = keys.into_iter().map(Key::directory_name).chain(of_recipes).collect();
        let record = ProjectRecord {
            file: file.to_owned(),
            directories,
        };
        let path = self
            .layout
            .projects()
            .join(format!("{}{lane}.json", record_name_start(file)));
        if files::read_json::<ProjectRecord>(&path).ok().as_ref() != Some(&record) {
            let _ = files::write_json(&path, &record);
        }
    }

    /// Removes the records of the lanes that the project no longer has, so that `gc` can free their prefixes.
    pub fn forget_other_lanes(&self, file: &Path, is_lane: impl Fn(&str) -> bool) {
        let start = record_name_start(file);
        for path in list(&self.layout.projects()).unwrap_or_default() {
            let name = file_name(&path);
            let lane = name.strip_prefix(&start).and_then(|rest| rest.strip_suffix(".json"));
            if lane.is_some_and(|lane| !is_lane(lane)) {
                let _ = files::remove(&path);
            }
        }
    }

    /// The directory names of the prefixes that existing projects use.
    pub fn needed_by_projects(&self) -> Result<BTreeSet<String>> {
        let records = self.project_records()?.into_iter().map(|(_, record)| record);
        Ok(records
            .filter(ProjectRecord::project_exists)
            .flat_map(|record| record.directories)
            .collect())
    }

    /// A record stays while one of its prefixes does, because the project may be on a disk that is not mounted now.
    pub(super) fn remove_unused_project_records(&self) -> Result<()> {
        for (path, record) in self.project_records()? {
            let has_link = |directory: &String| self.layout.links().join(directory).is_symlink();
            if !record.project_exists() && !record.directories.iter().any(has_link) {
                files::remove(&path)?;
            }
        }
        Ok(())
    }

    fn project_records(&self) -> Result<Vec<(PathBuf, ProjectRecord)>> {
        let read = |path: PathBuf| files::read_json(&path).ok().map(|record| (path, record));
        Ok(list(&self.layout.projects())?.into_iter().filter_map(read).collect())
    }
}

fn record_name_start(file: &Path) -> String {
    format!("{}-", Digest::of(file.as_os_str().as_encoded_bytes()).short())
}
