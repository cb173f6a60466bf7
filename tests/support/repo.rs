//! A git repository with a working tree, which serves as a package's upstream.

use std::{fs, path::PathBuf, process::Command};

use super::{PATH, run, write};

pub struct Repo {
    pub path: PathBuf,
}

impl Repo {
    /// The repository at `path`. It is created if the path does not exist.
    pub fn at(path: PathBuf) -> Self {
        let repo = Self { path };
        if !repo.path.exists() {
            fs::create_dir_all(&repo.path).unwrap();
            repo.git(&["init", "-q", "-b", "main"]);
        }
        repo
    }

    /// The path as text, for use as a git URL.
    pub fn url(&self) -> &str {
        self.path.to_str().unwrap()
    }

    /// Runs git in the repository, asserts that it succeeds, and returns its trimmed output.
    #[track_caller]
    pub fn git(&self, arguments: &[&str]) -> String {
        let mut git = Command::new("git");
        git.env_clear()
            .env("PATH", PATH)
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .current_dir(&self.path);
        git.args([
            "-c",
            "user.name=Test",
            "-c",
            "user.email=test@stack.invalid",
            "-c",
            "protocol.file.allow=always",
        ]);
        run(git.args(arguments)).ok().stdout.trim().to_owned()
    }

    pub fn head(&self) -> String {
        self.git(&["rev-parse", "HEAD"])
    }

    /// Writes a file in the working tree, and does not commit it.
    pub fn write(&self, file: &str, content: impl AsRef<[u8]>) {
        write(self.path.join(file), content);
    }

    /// Writes these files, commits the whole working tree on the current branch, and returns the commit.
    pub fn commit(&self, files: &[(&str, &str)]) -> String {
        self.commit_as("Change", files)
    }

    /// Like [`Self::commit`], with `subject` as the message.
    pub fn commit_as(&self, subject: &str, files: &[(&str, &str)]) -> String {
        for (file, content) in files {
            self.write(file, content);
        }
        self.git(&["add", "-A", "-f"]);
        self.git(&["commit", "-q", "--allow-empty", "-m", subject]);
        self.head()
    }

    /// Commits one file and what is already staged. Unlike [`Self::commit`], it keeps submodules that have no checkout.
    pub fn commit_file(&self, file: &str, content: &str) -> String {
        self.write(file, content);
        self.git(&["add", "--force", file]);
        self.git(&["commit", "-q", "-m", file]);
        self.head()
    }

    /// Commits the current commit of `submodule` at `path`, without checking it out.
    pub fn add_submodule(&self, path: &str, url: &str, submodule: &Self) {
        self.git(&[
            "update-index",
            "--add",
            "--cacheinfo",
            &format!("160000,{},{path}", submodule.head()),
        ]);
        let before = fs::read_to_string(self.path.join(".gitmodules")).unwrap_or_default();
        self.commit_file(
            ".gitmodules",
            &format!("{before}[submodule \"{path}\"]\npath = {path}\nurl = {url}\n"),
        );
    }

    /// Amends the last commit and prunes the old one, as a force push and a later `git gc` do. Returns the new commit.
    pub fn rewrite_head(&self) -> String {
        self.git(&["commit", "-q", "--amend", "-m", "rewritten"]);
        self.git(&["reflog", "expire", "--expire=now", "--all"]);
        self.git(&["gc", "-q", "--prune=now"]);
        self.head()
    }
}
