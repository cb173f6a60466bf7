//! Replaces the paths of compilers and tools in installed files.
//!
//! A build finds its tools as shims in the build directory, which is removed. So a shim's path becomes the command that
//! it stands for. But a standard tool is not hashed. If it is outside the system's directories, as a venv's `python3`
//! is, another machine does not have it at that path. A `#!` line then looks it up on `PATH`. Any other use of the path
//! cannot be changed safely, so it keeps the prefix off the remotes.

use std::path::{Path, PathBuf};

use aho_corasick::{AhoCorasick, MatchKind};
use memchr::memmem;
use walkdir::WalkDir;

use super::{RunningBuild, fix_up::read_text};
use crate::{
    base::{
        error::{Error, Result},
        files::rewrite,
        system_directory::is_in_system_directory,
    },
    build_spec::WRAPPER_DIR,
    store::{Input, Key},
};

/// A standard tool whose path is in neither the system's directories nor the hash.
struct UnhashedTool {
    name: String,
    /// The path under which it was found, and its real path if that is also outside the system's directories.
    paths: Vec<String>,
}

/// Rewrites the installed files. Each that still names an unhashed tool is added to `undeclared`.
pub fn replace(build: &RunningBuild<'_>, undeclared: &mut Vec<String>) -> Result<()> {
    let dirs = &build.dirs;
    let shim_directory = dirs.bin.to_string_lossy();
    let mut shims: Vec<String> = dirs
        .shims
        .keys()
        .map(|name| format!("{shim_directory}/{name}"))
        .collect();
    let mut commands: Vec<String> = dirs.shims.values().cloned().collect();
    for wrapper in std::fs::read_dir(dirs.build_dir.join(WRAPPER_DIR))
        .into_iter()
        .flatten()
        .flatten()
    {
        let name = wrapper.file_name().to_string_lossy().into_owned();
        shims.push(wrapper.path().to_string_lossy().into_owned());
        commands.push(dirs.shims.get(&name).cloned().unwrap_or(name));
    }
    let tools = unhashed_tools(build);
    let tool_paths: Vec<&String> = tools.iter().flat_map(|tool| &tool.paths).collect();
    // Binary files are searched only if there is a reason, since that reads the whole prefix once more.
    let cc_is_shim = build
        .request
        .spec
        .compilers
        .iter()
        .any(|compiler| compiler.needs_shim());

    for entry in WalkDir::new(&dirs.prefix).sort_by_file_name() {
        let entry = entry?;
        let path = entry.path();
        let mut named_tool = None;
        if entry.file_type().is_symlink() {
            let target = fs_err::read_link(path)?;
            named_tool = tool_paths.iter().find(|tool| target == Path::new(tool));
        } else if !entry.file_type().is_file() {
            continue;
        } else if let Some(original) = read_text(path)? {
            let mut text = original.clone();
            if text.contains(&*shim_directory) {
                text = finder(&shims)?.replace_all(&text, &commands);
            }
            text = with_env_shebang(text, &tools);
            named_tool = tool_paths.iter().find(|tool| text.contains(tool.as_str()));
            if text != original {
                rewrite(path, text)?;
            }
        } else if cc_is_shim || !tools.is_empty() {
            let mut bytes = fs_err::read(path)?;
            if memmem::find(&bytes, shim_directory.as_bytes()).is_some() {
                bytes = finder(&shims)?.replace_all_bytes(&bytes, &same_length(&shims, &commands));
                rewrite(path, &bytes)?;
            }
            named_tool = tool_paths
                .iter()
                .find(|tool| memmem::find(&bytes, tool.as_bytes()).is_some());
        }
        if let Some(tool) = named_tool {
            let file = path.strip_prefix(&dirs.prefix).unwrap_or(path);
            undeclared.push(format!("{tool} (named by {})", file.display()));
        }
    }
    Ok(())
}

/// The longest match counts, so that `cc` is not replaced inside `ccache`.
fn finder(paths: &[String]) -> Result<AhoCorasick> {
    let finder = AhoCorasick::builder()
        .match_kind(MatchKind::LeftmostLongest)
        .build(paths);
    finder.map_err(|cause| Error::other(cause.to_string()))
}

/// A string in a binary file must keep its length. Slashes in front of an absolute path do not change its meaning.
fn same_length(shims: &[String], commands: &[String]) -> Vec<String> {
    let padded = |(shim, command): (&String, &String)| match shim.len().checked_sub(command.len()) {
        Some(padding) if command.starts_with('/') => "/".repeat(padding) + command,
        _ => shim.clone(),
    };
    shims.iter().zip(commands).map(padded).collect()
}

fn unhashed_tools(build: &RunningBuild<'_>) -> Vec<UnhashedTool> {
    let is_outside_system = |path: &PathBuf| !is_in_system_directory(path);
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

/// Replaces an unhashed tool in the `#!` line by a search on `PATH`.
fn with_env_shebang(text: String, tools: &[UnhashedTool]) -> String {
    let Some(line) = text.strip_prefix("#!").and_then(|rest| rest.lines().next()) else {
        return text;
    };
    let mut words = line.split_whitespace();
    let interpreter = words.next().unwrap_or_default();
    let Some(tool) = tools
        .iter()
        .find(|tool| tool.paths.iter().any(|path| path == interpreter))
    else {
        return text;
    };
    // Without `-S`, `env` would take the name and its arguments as one word.
    let env = if words.next().is_some() {
        "/usr/bin/env -S"
    } else {
        "/usr/bin/env"
    };
    text.replacen(interpreter, &format!("{env} {}", tool.name), 1)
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
