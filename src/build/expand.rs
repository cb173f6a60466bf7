//! Expands the [`Arg`]s of a build with this machine's paths.

use std::{
    cell::OnceCell,
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use super::{StandardTools, dirs::BuildDirs};
use crate::{
    base::{
        cmake,
        digest::Digest,
        environ::is_program,
        error::{Error, Result},
        files,
        shell::shell_word,
        system_directory::is_system_directory,
    },
    build_spec::{Arg, BuildRequest, Quoting, SearchPathKind, SearchPaths},
    store::{Download, Store},
};

/// A command line of make is one argument of the shell, and may have several lists of flags. Linux limits it to 128 KiB.
const LONGEST_FLAGS: usize = 24 << 10;

/// What each placeholder of one build stands for.
pub struct Substitutions<'a> {
    request: &'a BuildRequest,
    prefix: PathBuf,
    build_dir: PathBuf,
    source: PathBuf,
    temp_dir: PathBuf,
    patch_files: Vec<PathBuf>,
    pub search: SearchPaths,
    /// The library directories of the run-time dependencies.
    pub runtime_lib: Vec<PathBuf>,
    fortran_modules: OnceCell<Vec<PathBuf>>,
    /// The prefix of each downloaded compiler and tool.
    pub downloads: BTreeMap<String, PathBuf>,
    /// The prefix of each tool that is in neither the system nor a dependency.
    tool_prefixes: BTreeMap<String, PathBuf>,
}

/// What differs from one command of a build to the next.
#[derive(Clone, Copy)]
pub struct ExpansionContext<'a> {
    pub directory: &'a Path,
    pub jobs: usize,
}

impl<'a> Substitutions<'a> {
    pub fn new(request: &'a BuildRequest, dirs: &BuildDirs, tools: &StandardTools, store: &Store) -> Self {
        let search = SearchPaths::new(&request.dependencies);
        let hashed_tools = request.spec.hashed_tools().filter_map(|name| {
            let program = request.spec.programs.get(name)?.argv.first()?;
            Some((name, Path::new(program)))
        });
        let mut tool_prefixes = BTreeMap::new();
        for (name, path) in tools
            .paths
            .iter()
            .map(|(name, path)| (name.as_str(), path.as_path()))
            .chain(hashed_tools)
        {
            let real_path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
            let Some(prefix) = real_path.ancestors().nth(2) else {
                continue;
            };
            if !is_system_directory(prefix) && !search.prefixes.iter().any(|known| known == prefix) {
                tool_prefixes.insert(name.to_owned(), prefix.to_owned());
            }
        }
        let downloads = request.spec.downloads.iter().flat_map(Download::with_runtime);
        let downloads: BTreeMap<_, _> = downloads
            .map(|download| (download.key.name.to_string(), store.prefix(&download.key)))
            .collect();
        tool_prefixes.extend(downloads.clone());
        Self {
            request,
            downloads,
            prefix: dirs.prefix.clone(),
            build_dir: dirs.build_dir.clone(),
            source: dirs.source.clone(),
            temp_dir: dirs.temporary.path().to_owned(),
            patch_files: dirs.patch_files.clone(),
            search,
            runtime_lib: SearchPaths::new(request.runtime_dependencies()).lib,
            fortran_modules: OnceCell::new(),
            tool_prefixes,
        }
    }

    /// Expands a value that is no part of a command, such as a path or the content of a file.
    pub fn text(&self, arg: &Arg) -> Result<String> {
        Ok(self
            .words(
                arg,
                ExpansionContext {
                    directory: &self.build_dir,
                    jobs: 1,
                },
            )?
            .concat())
    }

    pub fn environment(&self, scope: ExpansionContext<'_>) -> Result<BTreeMap<String, String>> {
        let mut variables = BTreeMap::new();
        for (name, value) in &self.request.spec.env {
            let words = self.words(value, scope)?;
            if !words.is_empty() {
                variables.insert(name.to_string(), words.join(" "));
            }
        }
        Ok(variables)
    }

    pub fn all_words(&self, args: &[Arg], scope: ExpansionContext<'_>) -> Result<Vec<String>> {
        let mut words = Vec::new();
        for arg in args {
            words.append(&mut self.words(arg, scope)?);
        }
        Ok(words)
    }

    fn words(&self, arg: &Arg, scope: ExpansionContext<'_>) -> Result<Vec<String>> {
        let text = |path: &PathBuf| path.to_string_lossy().into_owned();
        Ok(match arg {
            Arg::Text(text) => vec![text.to_string()],
            Arg::Prefix(name) if *name == self.request.key.name => vec![text(&self.prefix)],
            Arg::Prefix(name) => {
                let dependency = self
                    .request
                    .dependencies
                    .iter()
                    .find(|dependency| dependency.key.name == *name);
                vec![text(
                    &dependency
                        .ok_or_else(|| Arg::undefined(arg, self.request.key.label()))?
                        .prefix,
                )]
            }
            Arg::Download(name) => {
                vec![text(
                    self.downloads
                        .get(name.as_str())
                        .ok_or_else(|| Arg::undefined(arg, self.request.key.label()))?,
                )]
            }
            Arg::Source => vec![text(&self.source)],
            Arg::BuildDir => vec![text(&self.build_dir)],
            Arg::TempDir => vec![text(&self.temp_dir)],
            Arg::Jobs => vec![scope.jobs.to_string()],
            Arg::PatchFile(index) => self.patch_files.get(*index).map(text).into_iter().collect(),
            Arg::Directories(path) => self.directories(*path).into_iter().map(text).collect(),
            Arg::Concat(parts) => {
                let mut starts = vec![String::new()];
                for part in parts {
                    let ends = self.words(part, scope)?;
                    starts = starts
                        .iter()
                        .flat_map(|start| ends.iter().map(move |end| format!("{start}{end}")))
                        .collect();
                }
                starts
            }
            Arg::Unique(items) => {
                let mut seen = std::collections::HashSet::new();
                let mut words = self.all_words(items, scope)?;
                words.retain(|word| seen.insert(word.clone()));
                words
            }
            Arg::Join(separator, items) => match self.all_words(items, scope)? {
                words if words.is_empty() => words,
                words => vec![words.join(separator)],
            },
            Arg::Split(value) => {
                let text = self.words(value, scope)?.join(" ");
                shlex::split(&text).ok_or_else(|| {
                    Error::usage(format!("`{text}` has a quote that is not closed"))
                        .help("close it, or put `\\` before it")
                })?
            }
            Arg::Quote(quoting, value) => self
                .words(value, scope)?
                .iter()
                .map(|word| quote(*quoting, word))
                .collect(),
            Arg::Script(name) => {
                let path = scope.directory.join(name);
                let command = format!("./{name}");
                if path.exists() && !is_program(&path) {
                    vec!["sh".to_owned(), command]
                } else {
                    vec![command]
                }
            }
            Arg::IfToolOutsideSystem(tool, value) if self.tool_prefixes.contains_key(tool) => {
                self.words(value, scope)?
            }
            Arg::IfToolOutsideSystem(..) => Vec::new(),
            Arg::ResponseFile(start, items) => self.in_file_if_long(start, self.all_words(items, scope)?)?,
        })
    }

    fn in_file_if_long(&self, start: &str, flags: Vec<String>) -> Result<Vec<String>> {
        if flags.iter().map(String::len).sum::<usize>() <= LONGEST_FLAGS {
            return Ok(flags);
        }
        let content: String = flags
            .iter()
            .map(|flag| shell_word(&format!("{start}{flag}")) + "\n")
            .collect();
        let path = self.build_dir.join(format!("flags-{}", Digest::of(&content).short()));
        if !path.exists() {
            files::write_atomically(&path, content)?;
        }
        Ok(vec![format!("@{}", path.display())])
    }

    fn directories(&self, path: SearchPathKind) -> Vec<&PathBuf> {
        let list = match path {
            SearchPathKind::Prefixes => &self.search.prefixes,
            SearchPathKind::Bin => &self.search.bin,
            SearchPathKind::ExternalBin => &self.search.external_bin,
            SearchPathKind::PythonBin => &self.search.python_bin,
            SearchPathKind::Include => &self.search.include,
            SearchPathKind::Lib => &self.search.lib,
            SearchPathKind::RuntimeLib => &self.runtime_lib,
            SearchPathKind::PkgConfig => &self.search.pkg_config,
            SearchPathKind::PythonSites => &self.search.python,
            SearchPathKind::Stubs => &self.search.stubs,
            SearchPathKind::StubLinks => &self.search.stub_links,
            SearchPathKind::Aclocal => &self.search.aclocal,
            SearchPathKind::FortranModules => self.fortran_modules.get_or_init(|| self.search.fortran_modules()),
            SearchPathKind::ToolPrefixes => {
                return BTreeSet::from_iter(self.tool_prefixes.values()).into_iter().collect();
            }
        };
        list.iter().collect()
    }
}

fn quote(quoting: Quoting, word: &str) -> String {
    match quoting {
        Quoting::Cmake => cmake::quoted(word),
        Quoting::Jam => format!("\"{}\"", shell_word(word).replace('\\', "\\\\").replace('"', "\\\"")),
    }
}
