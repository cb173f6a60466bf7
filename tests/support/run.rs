//! A finished command, and the checks that tests make on it.

use std::{
    path::{Path, PathBuf},
    process::{Command, Output, Stdio},
    time::{Duration, Instant},
};

use serde_json::Value;

pub struct Run {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

pub fn run(command: &mut Command) -> Run {
    command
        .stdin(Stdio::null())
        .output()
        .unwrap_or_else(|cause| panic!("{command:?}: {cause}"))
        .into()
}

/// Runs a program with an empty environment, and returns what it prints.
#[track_caller]
pub fn bare(program: impl AsRef<Path>) -> String {
    run(Command::new(program.as_ref()).env_clear())
        .ok()
        .stdout
        .trim()
        .to_owned()
}

/// The prefix of one of the conda environments that `scripts/conda-env` knows.
pub fn conda(name: &str) -> PathBuf {
    run(Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/conda-env")).arg(name))
        .ok()
        .stdout
        .trim()
        .into()
}

#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(
            started.elapsed() < Duration::from_secs(90),
            "gave up waiting until {what}"
        );
        std::thread::sleep(Duration::from_millis(10));
    }
}

impl From<Output> for Run {
    fn from(output: Output) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self {
            code: output.status.code(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }
}

impl Run {
    #[track_caller]
    pub fn ok(self) -> Self {
        self.exits(0)
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "\n{}\n{}", self.stdout, self.stderr);
        self
    }

    /// Asserts that the command exited with `code`, and that stderr contains each of `texts`.
    #[track_caller]
    pub fn fails(self, code: i32, texts: &[&str]) -> Self {
        let mut run = self.exits(code);
        for text in texts {
            run = run.says(text);
        }
        run
    }

    /// Asserts that stderr contains `text`.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "no {text:?} in:\n{}", self.stderr);
        self
    }

    /// Asserts that stdout contains `text`.
    #[track_caller]
    pub fn prints(self, text: &str) -> Self {
        assert!(self.stdout.contains(text), "no {text:?} in:\n{}", self.stdout);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|cause| panic!("{cause}:\n{}\n{}", self.stdout, self.stderr))
    }

    #[track_caller]
    pub fn package(&self, name: &str) -> Value {
        let found = self.json()["packages"]
            .as_array()
            .unwrap()
            .iter()
            .find(|package| package["name"] == name)
            .cloned();
        found.unwrap_or_else(|| panic!("no {name} in {}", self.stdout))
    }

    #[track_caller]
    pub fn field(&self, name: &str, key: &str) -> String {
        self.package(name)[key].as_str().unwrap().to_owned()
    }

    #[track_caller]
    pub fn prefix(&self, name: &str) -> PathBuf {
        self.field(name, "prefix").into()
    }

    #[track_caller]
    pub fn hash(&self, name: &str) -> String {
        self.field(name, "hash")
    }

    #[track_caller]
    pub fn commit(&self, name: &str) -> String {
        self.field(name, "commit")
    }

    /// The names of the packages with this status, sorted.
    #[track_caller]
    pub fn with_status(&self, status: &str) -> Vec<String> {
        let json = self.json();
        let packages = json["packages"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|package| package["status"] == status);
        let mut names: Vec<String> = packages
            .map(|package| package["name"].as_str().unwrap().to_owned())
            .collect();
        names.sort();
        names
    }

    /// Asserts that exactly these packages were built.
    #[track_caller]
    pub fn built(self, names: &[&str]) -> Self {
        assert_eq!(self.with_status("built"), names, "\n{}", self.stderr);
        self
    }
}
