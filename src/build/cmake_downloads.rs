//! Finds what FetchContent, CPM and ExternalProject downloaded in a build, or tried to download.
//!
//! CMake describes each download in a file `NAME-gitinfo.txt` or `NAME-urlinfo.txt`, beside the stamp that it makes when the
//! download has succeeded. None of that is in the hash.

use std::path::Path;

use toml_edit::Value;

use super::{RunningBuild, checks::refusal, fix_up::read_text};
use crate::{
    base::{
        error::Error,
        url::{self, redact},
    },
    build_spec::BuildRequest,
};

const METHODS: [&str; 4] = ["git", "url", "hg", "svn"];

pub struct CmakeDownload {
    name: String,
    url: String,
    is_git: bool,
    /// What `GIT_TAG` or `URL_HASH` says.
    revision: Option<String>,
    pub is_complete: bool,
}

/// A file or a repository inside the build directory or a dependency is hashed already, so it is left out.
pub fn find(build: &RunningBuild<'_>) -> Vec<CmakeDownload> {
    let mut downloads = Vec::new();
    for entry in build.dirs.work_files() {
        let name = entry
            .file_name()
            .to_str()
            .and_then(|name| name.strip_suffix("info.txt")?.rsplit_once('-'));
        if let Some((target, method)) = name.filter(|(_, method)| METHODS.contains(method)) {
            downloads.extend(CmakeDownload::read(entry.path(), target, method));
        }
    }
    let request = build.request;
    let prefixes = request
        .dependencies
        .iter()
        .map(|dependency| dependency.prefix.as_path());
    let own: Vec<&Path> = prefixes
        .chain([&build.dirs.build_dir, build.dirs.temporary.path()])
        .collect();
    downloads.retain(|download| match url::local_path(&download.url) {
        Some(path) => path.is_absolute() && !own.iter().any(|own| path.starts_with(own)),
        // With no network, CMake has found an archive with the right digest among the sources.
        None => !(download.is_complete && download.has_digest() && request.is_offline()),
    });
    downloads.sort_by(|a, b| a.name.cmp(&b.name));
    downloads
}

impl CmakeDownload {
    fn read(info_file: &Path, target: &str, method: &str) -> Option<Self> {
        let info = read_text(info_file).ok()??;
        let value = |key: &str| {
            let value = info
                .lines()
                .find_map(|line| line.strip_prefix(key)?.strip_prefix('='))?;
            Some(value.trim_matches('\'').to_owned()).filter(|value| !value.is_empty())
        };
        // CMake before 3.23 has the keys `repository`, `module` and `tag` for every method.
        let (url, revision) = match method {
            "url" => (
                value("url(s)").or_else(|| value("module"))?,
                value("hash").or_else(|| value("tag")),
            ),
            _ => (value("repository")?, git_tag(info_file, target)),
        };
        let stamps = [format!("{target}-download"), "download.stamp".to_owned()];
        Some(Self {
            name: target.trim_end_matches("-populate").to_owned(),
            url: url.split(';').next()?.to_owned(),
            is_git: method == "git",
            revision,
            is_complete: stamps.iter().any(|stamp| info_file.with_file_name(stamp).exists()),
        })
    }

    fn has_digest(&self) -> bool {
        !self.is_git && self.revision.is_some()
    }

    /// The lines that make it a resource of the recipe.
    fn resource_table(&self) -> String {
        let line = |key: &str, value: &str| format!("\n{key} = {}", Value::from(value));
        let revision = self.revision.as_deref();
        let source = if self.is_git {
            let is_commit = |text: &str| text.len() >= 7 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
            let pin = match revision {
                Some(commit) if is_commit(commit) => line("commit", commit),
                Some(tag) if tag.contains(|letter: char| letter.is_ascii_digit()) => line("tag", tag),
                Some(branch) => format!("{}  # a commit of {branch}", line("commit", "…")),
                None => line("commit", "…"),
            };
            line("git", &redact(&self.url)) + &pin
        } else {
            let sha256 = revision.and_then(|hash| hash.strip_prefix("SHA256="));
            line("url", &redact(&self.url)) + &line("sha256", sha256.unwrap_or("…"))
        };
        format!("[[resources]]{}{source}", line("name", &self.name))
    }

    pub fn describe(&self) -> String {
        format!("{} (downloaded from {})", self.name, redact(&self.url))
    }
}

/// Only the script that clones has the revision, as in `COMMAND "/usr/bin/git" checkout "v1.0" --`.
fn git_tag(info_file: &Path, target: &str) -> Option<String> {
    let script = format!("{target}-gitclone.cmake");
    // The script is in `PREFIX/tmp` or in `fc-tmp/NAME`, and the stamps are in `PREFIX/src/NAME-stamp` or in `fc-stamp/NAME`.
    let top = info_file.ancestors().nth(3)?;
    let places = [top.join("tmp"), top.join("fc-tmp").join(target)];
    let text = places.iter().find_map(|place| read_text(&place.join(&script)).ok()?)?;
    let (_, rest) = text.split_once(" checkout ")?;
    Some(rest.split_whitespace().next()?.trim_matches('"').to_owned())
}

/// Adds what each download asked for, and the lines that replace it.
pub fn explain(mut error: Error, request: &BuildRequest, downloads: &[&CmakeDownload]) -> Error {
    for download in downloads {
        let (name, url) = (&download.name, redact(&download.url));
        error = error.note(format!("CMake asks for `{name}` from {url}"));
        let listed = request
            .resources
            .iter()
            .find(|(listed, _)| listed.as_str().eq_ignore_ascii_case(name));
        error = error.help(match listed {
            Some((listed, _)) => format!(
                "the recipe has that resource, and this CMake did not get it: pass `{{{{ resources.{} }}}}` as the \
                 SOURCE_DIR of `ExternalProject_Add`, or as -DFETCHCONTENT_SOURCE_DIR_{}",
                listed.identifier(),
                name.to_uppercase()
            ),
            None => format!(
                "add this to the recipe, and stack fetches, locks and hashes it:\n{}",
                download.resource_table()
            ),
        });
    }
    error
}

pub fn refuse(request: &BuildRequest, downloads: &[&CmakeDownload]) -> Error {
    explain(
        refusal(request, "took a source that is not in its hash"),
        request,
        downloads,
    )
}

pub fn warning(request: &BuildRequest, downloads: &[&CmakeDownload]) -> Error {
    let error = Error::other(format!(
        "{} downloaded a source that is not in its hash",
        request.key.label()
    ));
    explain(error, request, downloads).help("until then, this prefix is pushed only with `--allow-undeclared`")
}
