//! The fingerprint of one compiler: the program, and everything behind it that decides what it writes.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use super::{
    HostFamily, HostFile, Machine, file_name,
    library_path::libraries_from,
    named_files::{FileSearch, NativeFlags, is_script_file},
    path_scan, probe,
    probe_cache::FileStamp,
    real,
};
use crate::{
    base::{
        digest::Digest,
        environ::{SYSTEM_PATH, is_program},
        error::Result,
        parallel,
        system_directory::{is_in_system_directory, is_system_directory},
    },
    recipe::Language,
};

/// The programs that a compiler runs from `PATH`, each with its role in the fingerprint.
const HELPERS: [(&str, &str); 2] = [("as", "assembler"), ("ld", "linker")];
/// The other binutils, which builds call themselves.
const BINUTILS: [&str; 9] = [
    "ar", "nm", "objcopy", "objdump", "ranlib", "readelf", "size", "strings", "strip",
];
/// How the role of one of [`Compiler::needed_libraries`] starts.
const NEEDED_LIBRARY: &str = "loaded library ";

/// A compiler as it is started.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Invocation {
    pub program: PathBuf,
    /// The words after the program in `CC`.
    pub flags: Vec<String>,
    /// The directories of the user's `LD_LIBRARY_PATH` without which it does not work.
    #[serde(default)]
    pub library_path: Vec<PathBuf>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Compiler {
    pub language: Language,
    pub invocation: Invocation,
    /// The files that it consists of, by their roles, such as `linker`.
    pub files: BTreeMap<String, HostFile>,
    /// The digest of its predefined macros.
    pub macros: Digest,
    /// The assembler, the linker and its own binutils, by the names under which a build looks for them on `PATH`.
    pub helpers: BTreeMap<String, PathBuf>,
    /// The directories of its runtime libraries, apart from the system's directories.
    pub runtime_directories: Vec<PathBuf>,
    /// Whether it is a wrapper script that calls a name such as `gcc`, which in a build stands for the wrapper itself.
    pub calls_compiler_by_name: bool,
    /// Flags such as `-march=native` in its wrapper scripts and response files.
    pub native_flags: NativeFlags,
}

impl Compiler {
    /// The libraries that it must be given, since it finds them only through `LD_LIBRARY_PATH`.
    pub fn needed_libraries(&self) -> Vec<PathBuf> {
        let needed = self.files.iter().filter(|(role, _)| role.starts_with(NEEDED_LIBRARY));
        needed.map(|(_, file)| file.path.clone()).collect()
    }

    /// Whether a build must start it through the script in its own `bin`, and not by its path.
    pub fn needs_shim(&self) -> bool {
        self.calls_compiler_by_name || !self.invocation.library_path.is_empty()
    }

    /// Its wrapper script, and the files that the script or the flags in `CC` name. People edit these by hand.
    pub fn wrapper_files(&self) -> impl Iterator<Item = &HostFile> {
        let is_wrapped = self.files.contains_key("driver");
        let files = self.files.iter();
        files
            .filter(move |(role, _)| role.starts_with("file ") || is_wrapped && *role == "program")
            .map(|(_, file)| file)
    }
}

/// What stands between the program that is started and the compiler that does the work.
struct Wrapping {
    /// The program that a wrapper script ends in. Without a wrapper, it is the program itself.
    driver: PathBuf,
    /// The wrapper, and the files that it or the invocation's flags name.
    files: FileSearch,
}

/// One question to a compiler about where a part of it is.
enum PartQuery<'a> {
    Program(&'a str),
    File(&'a str),
}

/// The names by which careless builds call the compiler of `language`.
pub fn usual_names(language: Language) -> &'static [&'static str] {
    match language {
        Language::C => &["cc", "gcc"],
        Language::Cxx => &["c++", "g++"],
        Language::Fortran => &["gfortran"],
    }
}

impl Invocation {
    pub fn without_flags(program: PathBuf) -> Self {
        Self {
            program,
            flags: Vec::new(),
            library_path: Vec::new(),
        }
    }

    pub fn argv(&self) -> Vec<String> {
        [self.program.to_string_lossy().into_owned()]
            .into_iter()
            .chain(self.flags.iter().cloned())
            .collect()
    }

    pub(super) fn output(&self, arguments: &[&str]) -> Result<String> {
        probe::unconfined_output(
            &self.program,
            self.flags.iter().map(String::as_str).chain(arguments.iter().copied()),
            probe::with_library_path(&self.library_path),
        )
    }

    /// Asks a wrapper script which compiler it ends in.
    fn driver(&self) -> Result<Option<PathBuf>> {
        let plan = self.output(&["-###", "-x", "c", "-c", "/dev/null"])?;
        let of_gcc = plan.lines().find_map(|line| line.strip_prefix("COLLECT_GCC="));
        let of_clang = || plan.lines().find(|line| line.contains("\"-cc1\""))?.split('"').nth(1);
        Ok(of_gcc
            .or_else(of_clang)
            .and_then(|name| probe::find_program(&self.program, name)))
    }

    fn macros(&self, language: Language) -> Result<String> {
        if language == Language::Fortran {
            return self.output(&["--version"]);
        }
        let output = self.output(&["-dM", "-E", "-x", language.name(), "/dev/null"])?;
        let mut lines: Vec<&str> = output.lines().filter(|line| line.starts_with("#define")).collect();
        lines.sort_unstable();
        Ok(lines.join("\n"))
    }

    /// Where the compiler says that each part is.
    fn find(&self, queries: &[PartQuery<'_>]) -> Vec<Option<PathBuf>> {
        let question = |query: &PartQuery<'_>| match query {
            PartQuery::Program(name) => format!("-print-prog-name={name}"),
            PartQuery::File(name) => format!("-print-file-name={name}"),
        };
        let answers = probe::first_lines(
            &self.program,
            &self.flags,
            &Vec::from_iter(queries.iter().map(question)),
            probe::with_library_path(&self.library_path),
        );
        let locate = |(query, answer): (&PartQuery<'_>, Option<String>)| match query {
            PartQuery::Program(_) => probe::find_program(&self.program, &answer?),
            PartQuery::File(_) => Some(PathBuf::from(answer?)).filter(|path| path.is_absolute() && path.is_file()),
        };
        queries.iter().zip(answers).map(locate).collect()
    }
}

impl Machine {
    /// The compiler's predefined macros. They show its family and version through any wrapper.
    pub(super) fn macros(&self, invocation: &Invocation, language: Language) -> Result<String> {
        self.probe_cache.recall(("macros", invocation, language), |watched| {
            let wrapping = self.wrapping(invocation)?;
            watched.extend(
                wrapping
                    .files
                    .watched()
                    .chain([invocation.program.clone(), wrapping.driver]),
            );
            invocation.macros(language)
        })
    }

    /// The fingerprint of a compiler that no recipe asks for. It is `None` if the compiler cannot be run. That is cached
    /// too, so that a broken compiler does not cost every command a child process.
    pub(super) fn optional_fingerprint(
        &self,
        invocation: &Invocation,
        language: Language,
        family: &HostFamily,
    ) -> Option<Compiler> {
        if let Some(compiler) = self
            .probe_cache
            .lookup(&fingerprint_question(invocation, language, family))
        {
            return Some(compiler);
        }
        let works = self.probe_cache.recall(("works", invocation, language), |watched| {
            watched.extend(self.follow([invocation.program.clone()], &BTreeSet::new())?.watched());
            Ok(self.macros(invocation, language).is_ok())
        });
        works
            .ok()?
            .then(|| self.fingerprint(invocation, language, family).ok())?
    }

    /// The linkers that `-fuse-ld` in `flags` makes `compiler` run.
    pub fn linkers_chosen_by(&self, flags: &str, compiler: &Invocation) -> Result<Vec<PathBuf>> {
        let mut linkers = Vec::new();
        for name in path_scan::linker_names(flags) {
            linkers.extend(self.probe_cache.recall(("linker", compiler, &name), |watched| {
                let found = compiler.find(&[PartQuery::Program(&name)]).remove(0);
                watched.extend(found.iter().cloned().chain([compiler.program.clone()]));
                watched.extend(SYSTEM_PATH.map(PathBuf::from));
                Ok(found)
            })?);
        }
        Ok(linkers)
    }

    fn wrapping(&self, invocation: &Invocation) -> Result<Wrapping> {
        let mut start = self.files_named_in(&invocation.flags.join(" "));
        if !is_script_file(&invocation.program) {
            return Ok(Wrapping {
                driver: invocation.program.clone(),
                files: self.follow(start, &BTreeSet::new())?,
            });
        }
        start.insert(invocation.program.clone());
        // A file that changes while the wrapper runs is its log, and no input.
        let named = self.follow(start.clone(), &BTreeSet::new())?;
        let before: Vec<_> = named.watched().map(|path| (FileStamp::of(&path), path)).collect();
        let driver = invocation.driver()?.unwrap_or_else(|| invocation.program.clone());
        let changed = before.into_iter().filter(|(stamp, path)| FileStamp::of(path) != *stamp);
        let written: BTreeSet<PathBuf> = changed.map(|(_, path)| path).collect();
        let files = if written.is_empty() {
            named
        } else {
            self.follow(start, &written)?
        };
        Ok(Wrapping { driver, files })
    }

    pub(super) fn fingerprint(
        &self,
        invocation: &Invocation,
        language: Language,
        family: &HostFamily,
    ) -> Result<Compiler> {
        self.probe_cache
            .recall(fingerprint_question(invocation, language, family), |watched| {
                let wrapping = self.wrapping(invocation)?;
                let mut parts = CompilerParts::find(invocation, language, family);
                let mut files = std::mem::take(&mut parts.files);
                if wrapping.driver != invocation.program {
                    files.insert("driver".to_owned(), wrapping.driver);
                }
                for library in self.own_libraries(files.values(), family) {
                    files.insert(format!("back end {}", file_name(&library)), library);
                }
                let programs = files.values().chain(&wrapping.files.found);
                for library in libraries_from(programs, &invocation.library_path) {
                    files.insert(format!("{NEEDED_LIBRARY}{}", file_name(&library)), library);
                }
                watched.extend(invocation.library_path.iter().cloned());
                files.append(&mut parts.libraries);
                let chosen = self.linkers_chosen_by(&invocation.flags.join(" "), invocation)?;
                for file in wrapping.files.found.iter().chain(&chosen) {
                    if !files.values().any(|known| known == file) {
                        files.insert(format!("file {}", file.display()), file.clone());
                    }
                }
                watched.extend(
                    files
                        .values()
                        .cloned()
                        .chain(wrapping.files.watched())
                        .chain(parts.possible_specs),
                );

                let names = Language::ALL
                    .iter()
                    .flat_map(|language| usual_names(*language))
                    .copied();
                let mut names = names.chain(family.programs.values().map(String::as_str));
                let files = parallel::try_map(files, |(role, path)| Ok((role, self.host_file(&path)?)))?;
                Ok(Compiler {
                    language,
                    invocation: invocation.clone(),
                    files: files.into_iter().collect(),
                    macros: Digest::of(self.macros(invocation, language)?),
                    helpers: parts.helpers,
                    runtime_directories: parts.runtime_directories,
                    calls_compiler_by_name: names.any(|name| wrapping.files.bare_words.contains(name)),
                    native_flags: wrapping.files.native_flags,
                })
            })
    }

    /// The shared libraries that `programs` load and that belong to the compiler, such as LLVM's.
    fn own_libraries<'a>(&self, programs: impl Iterator<Item = &'a PathBuf>, family: &HostFamily) -> Vec<PathBuf> {
        let loaded = parallel::map(programs, |program| self.loaded_libraries(program)).concat();
        let is_own = |path: &PathBuf| {
            family
                .own_libraries
                .iter()
                .any(|start| file_name(path).starts_with(start))
        };
        loaded.into_iter().filter(is_own).collect()
    }
}

fn fingerprint_question(invocation: &Invocation, language: Language, family: &HostFamily) -> String {
    let parts = (&family.back_ends, &family.own_libraries, &family.runtime);
    format!("compiler {invocation:?} {language:?} {parts:?}")
}

/// Where a compiler says that its parts are.
#[derive(Default)]
struct CompilerParts {
    /// Its programs, by their roles.
    files: BTreeMap<String, PathBuf>,
    /// Its runtime libraries and its `specs` file, by their roles.
    libraries: BTreeMap<String, PathBuf>,
    helpers: BTreeMap<String, PathBuf>,
    runtime_directories: Vec<PathBuf>,
    /// GCC would read a `specs` file here, if someone made one.
    possible_specs: Option<PathBuf>,
}

impl CompilerParts {
    fn find(invocation: &Invocation, language: Language, family: &HostFamily) -> Self {
        let standard_libraries: &[&str] = match language {
            Language::C => &[],
            Language::Cxx => &["libstdc++.so", "libc++.so.1"],
            Language::Fortran => &["libgfortran.so"],
        };
        let runtime = ["libgcc_s.so.1"].iter().chain(standard_libraries).copied();
        let files = runtime
            .chain(family.runtime.iter().map(String::as_str))
            .chain(["libc.so.6", "specs", "libgcc.a"]);
        let back_ends = family
            .back_ends
            .get(&language)
            .into_iter()
            .flatten()
            .map(String::as_str);
        let programs = HELPERS.map(|(name, _)| name).into_iter().chain(back_ends);
        let queries = Vec::from_iter(programs.map(PartQuery::Program).chain(files.map(PartQuery::File)));

        let mut parts = Self::default();
        parts.files.insert("program".to_owned(), invocation.program.clone());
        for (query, path) in queries.iter().zip(invocation.find(&queries)) {
            if let Some(path) = path {
                parts.add(query, path);
            }
        }
        parts.add_binutils();
        parts
    }

    /// A compiler with a linker of its own has the other binutils beside it. conda's have a triplet in their names, and
    /// the machine may have no others.
    fn add_binutils(&mut self) {
        let is_own = |linker: &&PathBuf| !is_in_system_directory(linker);
        let Some(linker) = self.helpers.get("ld").filter(is_own).cloned() else {
            return;
        };
        let triplet = file_name(&linker).strip_suffix("ld").unwrap_or_default();
        for name in BINUTILS {
            let path = linker.with_file_name(format!("{triplet}{name}"));
            if is_program(&path) {
                self.helpers.insert(name.to_owned(), path.clone());
                self.files.insert(format!("binutils {name}"), path);
            }
        }
    }

    fn add(&mut self, query: &PartQuery<'_>, path: PathBuf) {
        let directory = real(&path)
            .parent()
            .map(Path::to_owned)
            .filter(|directory| !is_system_directory(directory));
        match *query {
            PartQuery::Program(name) => match HELPERS.iter().find(|(helper, _)| *helper == name) {
                Some((_, role)) => {
                    self.helpers.insert(name.to_owned(), path.clone());
                    self.files.insert((*role).to_owned(), path);
                }
                None => drop(self.files.insert(format!("back end {name}"), path)),
            },
            PartQuery::File("libgcc.a") => self.possible_specs = Some(path.with_file_name("specs")),
            // This file rewrites the compiler's flags.
            PartQuery::File("specs") => drop(self.libraries.insert("specs".to_owned(), path)),
            // The system's libc is hashed with the platform. A compiler with a sysroot of its own links another.
            PartQuery::File("libc.so.6") if directory.is_none() => {}
            PartQuery::File(name) => {
                if let Some(directory) = directory
                    && name != "libc.so.6"
                    && !self.runtime_directories.contains(&directory)
                {
                    self.runtime_directories.push(directory);
                }
                self.libraries.insert(format!("library {name}"), path);
            }
        }
    }
}
