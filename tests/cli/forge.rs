//! A user with repositories, and one package, `lib`, whose build copies its source into its prefix.

use std::{
    fs,
    path::{Path, PathBuf},
    process::{Command, Output},
};

use serde_json::Value;

pub struct Forge {
    root: tempfile::TempDir,
    /// For `stack` alone.
    pub variables: Vec<(&'static str, String)>,
}

/// A checkout, which also serves as the upstream repository.
pub struct Upstream(pub PathBuf);

pub struct Installed {
    pub commit: String,
    pub hash: String,
    /// The source as the build saw it.
    pub tree: PathBuf,
}

impl Forge {
    pub fn new() -> Self {
        let forge = Self { root: tempfile::tempdir().unwrap(), variables: Vec::new() };
        for directory in ["home", "recipes", "served", "work"] {
            fs::create_dir(forge.path(directory)).unwrap();
        }
        forge
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    pub fn text(&self, name: &str) -> String {
        self.path(name).to_str().unwrap().to_owned()
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        write(&self.path(name), content);
    }

    pub fn remove(&self, name: &str) {
        fs::remove_dir_all(self.path(name)).unwrap();
    }

    /// Makes `served/NAME.git`, in which the file `id` holds NAME.
    pub fn upstream(&self, name: &str) -> Upstream {
        let upstream = Upstream(self.path(&format!("served/{name}.git")));
        fs::create_dir_all(&upstream.0).unwrap();
        upstream.git(&["init", "-q", "--initial-branch=main"]);
        upstream.commit("id", name);
        upstream
    }

    /// Writes the recipe, with more keys in `top` and the keys of `[source]`.
    pub fn recipe_with(&self, top: &str, source: &str) {
        let steps = r#"steps = [["cp", "-a", ".", "{{ prefix }}/tree"]]"#;
        self.write(
            "recipes/lib.toml",
            format!("build = 'script'\nlanguages = []\n{steps}\n{top}\n[source]\n{source}\n"),
        );
    }

    pub fn recipe(&self, url: &str) {
        self.recipe_with("", &git_source(url));
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_stack"));
        command.args(arguments).current_dir(self.path("work")).env_clear();
        command.envs([("PATH", "/usr/local/bin:/usr/bin:/bin"), ("GIT_CONFIG_NOSYSTEM", "1")]);
        for (name, directory) in [("HOME", "home"), ("STACK_CACHE_DIR", "cache"), ("STACK_RECIPES", "recipes")] {
            command.env(name, self.path(directory));
        }
        command.envs(self.variables.iter().cloned());
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Output {
        let output = self.command(arguments).output().unwrap();
        assert!(output.status.success(), "stack {arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
        output
    }

    pub fn install(&self, arguments: &[&str]) -> Installed {
        self.package("install", arguments)
    }

    pub fn resolve(&self, arguments: &[&str]) -> Installed {
        self.package("resolve", arguments)
    }

    fn package(&self, command: &str, arguments: &[&str]) -> Installed {
        let json: Value =
            serde_json::from_slice(&self.run(&[&[command, "--json"], arguments].concat()).stdout).unwrap();
        let field = |name: &str| json["packages"][0][name].as_str().unwrap_or_default().to_owned();
        Installed { commit: field("commit"), hash: field("hash"), tree: Path::new(&field("prefix")).join("tree") }
    }

    /// Asserts that an install finds no source and says each of `phrases`. Returns all that it says.
    #[track_caller]
    pub fn refuses(&self, arguments: &[&str], phrases: &[&str]) -> String {
        let output = self.command(&[&["install"], arguments].concat()).output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr).into_owned();
        assert_eq!(output.status.code(), Some(4), "{said}");
        for phrase in phrases {
            assert!(said.contains(phrase), "`{phrase}` is not in:\n{said}");
        }
        said
    }

    /// The files under `directory` that hold `text`.
    pub fn files_with(&self, directory: &str, text: &str) -> Vec<PathBuf> {
        let paths = walkdir::WalkDir::new(self.path(directory)).into_iter().map(|entry| entry.unwrap().into_path());
        paths.filter(|path| fs::read(path).is_ok_and(|bytes| String::from_utf8_lossy(&bytes).contains(text))).collect()
    }
}

impl Upstream {
    pub fn url(&self) -> &str {
        self.0.to_str().unwrap()
    }

    pub fn git(&self, arguments: &[&str]) -> String {
        let output = Command::new("git")
            .args(["-c", "user.name=test", "-c", "user.email=test@example.invalid"])
            .args(arguments)
            .current_dir(&self.0)
            .env_clear()
            .envs([("PATH", "/usr/local/bin:/usr/bin:/bin"), ("GIT_CONFIG_NOSYSTEM", "1")])
            .output()
            .unwrap();
        assert!(output.status.success(), "git {arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    }

    pub fn write(&self, file: &str, content: impl AsRef<[u8]>) {
        write(&self.0.join(file), content);
    }

    pub fn commit(&self, file: &str, content: &str) -> String {
        self.write(file, content);
        self.git(&["add", "--force", file]);
        self.git(&["commit", "-q", "-m", file]);
        self.head()
    }

    pub fn head(&self) -> String {
        self.git(&["rev-parse", "HEAD"])
    }

    pub fn add_submodule(&self, path: &str, url: &str, submodule: &Upstream) {
        self.git(&["update-index", "--add", "--cacheinfo", &format!("160000,{},{path}", submodule.head())]);
        let before = fs::read_to_string(self.0.join(".gitmodules")).unwrap_or_default();
        self.commit(".gitmodules", &format!("{before}[submodule \"{path}\"]\npath = {path}\nurl = {url}\n"));
    }

    /// Replaces the last commit, and forgets the old one.
    pub fn rewrite(&self) -> String {
        self.git(&["commit", "-q", "--amend", "-m", "rewritten"]);
        self.git(&["reflog", "expire", "--expire=now", "--all"]);
        self.git(&["gc", "-q", "--prune=now"]);
        self.head()
    }
}

impl Installed {
    #[track_caller]
    pub fn read(&self, file: &str) -> String {
        fs::read_to_string(self.tree.join(file)).unwrap()
    }

    /// Every file and link, in order.
    pub fn files(&self) -> Vec<String> {
        let entries = walkdir::WalkDir::new(&self.tree).sort_by_file_name().into_iter().map(Result::unwrap);
        let files = entries.filter(|entry| !entry.file_type().is_dir());
        files.map(|entry| entry.path().strip_prefix(&self.tree).unwrap().display().to_string()).collect()
    }
}

pub fn git_source(url: &str) -> String {
    format!("git = '{url}'\ntag = 'v{{{{ version }}}}'\nversions = ['1.0']\nbranches = ['main']")
}

fn write(path: &Path, content: impl AsRef<[u8]>) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}
