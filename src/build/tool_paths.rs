//! Replaces the paths of compilers and tools in installed files.
//!
//! A build finds its tools as shims in the build directory, which is removed. So a shim's path becomes the command that
//! it stands for. But a standard tool is not hashed. If it is outside the system's directories, as a venv's `python3`
//! is, another machine does not have it at that path. It then becomes a bare name, which is looked up on `PATH`.

use std::path::{Path, PathBuf};

use aho_corasick::{AhoCorasick, MatchKind};
use walkdir::WalkDir;

use super::{
    RunningBuild,
    fix_up::{read_text, rewrite},
};
use crate::{
    base::{
        error::{Error, Result},
        system_directory::is_system_directory,
    },
    store::{Input, Key},
};

/// A standard tool whose path is in neither the system's directories nor the hash.
struct UnhashedTool {
    name: String,
    /// The path under which it was found, and its real path if that is also outside the system's directories.
    paths: Vec<String>,
}

/// Rewrites the text files. A binary file or a link that names an unhashed tool is added to `undeclared`.
pub fn replace(build: &RunningBuild<'_>, undeclared: &mut Vec<String>) -> Result<()> {
    let workspace = &build.workspace;
    let tools = unhashed_tools(build);
    let mut replacements = Vec::new();
    for (name, command) in &workspace.shims {
        let tool = tools.iter().find(|tool| tool.name == *name);
        let shim = workspace.bin.join(name).to_string_lossy().into_owned();
        replacements.push((shim, tool.map_or(command, |tool| &tool.name).clone()));
    }
    for tool in &tools {
        replacements.extend(tool.paths.iter().map(|path| (path.clone(), tool.name.clone())));
    }
    let (paths, commands): (Vec<_>, Vec<_>) = replacements.into_iter().unzip();
    let shim_directory = workspace.bin.to_string_lossy();
    let unhashed_paths: Vec<&String> = tools.iter().flat_map(|tool| &tool.paths).collect();

    for entry in WalkDir::new(&workspace.prefix).sort_by_file_name() {
        let entry = entry?;
        let text = if entry.file_type().is_file() {
            read_text(entry.path())?
        } else {
            None
        };
        if let Some(text) = text {
            if text.contains(&*shim_directory) || unhashed_paths.iter().any(|path| text.contains(*path)) {
                // The longest match counts, so that `cc` is not replaced inside `ccache`.
                let finder = AhoCorasick::builder()
                    .match_kind(MatchKind::LeftmostLongest)
                    .build(&paths);
                let replaced = finder
                    .map_err(|cause| Error::other(cause.to_string()))?
                    .replace_all(&text, &commands);
                rewrite(entry.path(), &with_env_shebang(replaced, &tools))?;
            }
        } else if let Some(tool) = named_in_binary(&entry, &unhashed_paths)? {
            let file = entry.path().strip_prefix(&workspace.prefix).unwrap_or(entry.path());
            undeclared.push(format!("{tool} (named by {})", file.display()));
        }
    }
    Ok(())
}

fn unhashed_tools(build: &RunningBuild<'_>) -> Vec<UnhashedTool> {
    let is_outside_system = |path: &PathBuf| !path.parent().is_some_and(is_system_directory);
    let mut tools = Vec::new();
    for (name, path) in build.tools.paths.iter().filter(|(_, path)| is_outside_system(path)) {
        if !is_hashed(path, &build.request.spec.inputs()) {
            let paths = [path.clone()]
                .into_iter()
                .chain(path.canonicalize().ok().filter(is_outside_system));
            let paths = paths.map(|path| path.to_string_lossy().into_owned()).collect();
            tools.push(UnhashedTool {
                name: name.clone(),
                paths,
            });
        }
    }
    tools
}

/// Whether an argument names the tool, or the tool is in an external's prefix.
fn is_hashed(tool: &Path, inputs: &[Input]) -> bool {
    let (path, prefix) = (tool.to_string_lossy(), tool.ancestors().nth(2));
    inputs
        .iter()
        .any(|input| input.value.contains(&*path) || Some(Path::new(&input.value)) == prefix)
}

/// The kernel does not search `PATH`, so a bare name in a `#!` line is handed to `env`.
fn with_env_shebang(text: String, tools: &[UnhashedTool]) -> String {
    let Some(rest) = text.strip_prefix("#!").map(|rest| rest.trim_start_matches([' ', '\t'])) else {
        return text;
    };
    let command = rest.lines().next().unwrap_or_default().trim_end();
    if !tools.iter().any(|tool| command.starts_with(&tool.name)) {
        return text;
    }
    // Without `-S`, `env` would take the name and its arguments as one word.
    let env = if command.contains([' ', '\t']) {
        "/usr/bin/env -S"
    } else {
        "/usr/bin/env"
    };
    format!("#!{env} {rest}")
}

fn named_in_binary<'a>(entry: &walkdir::DirEntry, paths: &[&'a String]) -> Result<Option<&'a String>> {
    if paths.is_empty() || entry.file_type().is_dir() {
        return Ok(None);
    }
    if entry.file_type().is_symlink() {
        let target = fs_err::read_link(entry.path())?;
        return Ok(paths.iter().copied().find(|path| target == Path::new(path)));
    }
    if !entry.file_type().is_file() {
        return Ok(None);
    }
    let finder = AhoCorasick::new(paths).map_err(|cause| Error::other(cause.to_string()))?;
    let found = finder
        .stream_find_iter(fs_err::File::open(entry.path())?)
        .next()
        .transpose()?;
    Ok(found.map(|found| paths[found.pattern().as_usize()]))
}

pub fn warning(key: &Key, tools: &[String]) -> Error {
    let error = Error::other(format!(
        "{} contains the path of a tool that is not in its hash",
        key.label()
    ));
    tools.iter().fold(error, Error::note).help(
        "other machines may not have the tool there, so this prefix is pushed only with `--allow-undeclared`; \
         use the system's copy of the tool, or depend on a package that has it",
    )
}
