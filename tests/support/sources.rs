//! A site for tests of fetching. It has no git mirror, and the build of its package `lib` copies the source into the prefix.

use std::{fs, path::PathBuf};

use super::{Repo, Run, Site, read, remotes::files_in};

/// The keys of a `[source]` at `url`, with the release 1.0 and the branch `main`.
pub fn git_source(url: &str) -> String {
    format!("git = '{url}'\ntag = 'v{{{{ version }}}}'\nversions = ['1.0']\nbranches = ['main']")
}

impl Site {
    /// `stack` fetches from the URLs in the recipes, so each must be a local path or a server that the test started.
    pub fn without_mirror() -> Self {
        let mut site = Self::new();
        site.unset_env("STACK_GIT_MIRROR");
        site.set_env("GIT_CONFIG_NOSYSTEM", "1");
        fs::create_dir(site.path("served")).unwrap();
        site
    }

    /// Creates the repository `served/NAME.git`, in which the file `id` contains NAME.
    pub fn served_repo(&self, name: &str) -> Repo {
        let repo = Repo::at(self.path(&format!("served/{name}.git")));
        repo.commit_file("id", name);
        repo
    }

    /// Writes the recipe of `lib`, with the git repository at `url` as its source.
    pub fn lib_recipe(&self, url: &str) {
        self.lib_recipe_with("", &git_source(url));
    }

    /// Writes the recipe of `lib`, with more top-level `keys` and with `source` as the keys of `[source]`.
    pub fn lib_recipe_with(&self, keys: &str, source: &str) {
        let steps = r#"steps = [["cp", "-a", ".", "{{ prefix }}/tree"]]"#;
        self.recipe(
            "lib",
            &format!("build = 'script'\nlanguages = []\n{steps}\n{keys}\n[source]\n{source}\n"),
        );
    }
}

impl Run {
    /// The source of `lib`, as its build saw it.
    #[track_caller]
    pub fn source_tree(&self) -> PathBuf {
        self.prefix("lib").join("tree")
    }

    /// The content of one file in that source.
    #[track_caller]
    pub fn source_file(&self, file: &str) -> String {
        read(self.source_tree().join(file))
    }

    /// The relative paths of all files and links in that source, sorted.
    #[track_caller]
    pub fn source_files(&self) -> Vec<String> {
        let tree = self.source_tree();
        files_in(&tree)
            .iter()
            .map(|path| path.strip_prefix(&tree).unwrap().display().to_string())
            .collect()
    }
}
