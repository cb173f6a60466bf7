//! The fingerprint of one compiler: the program, and all behind it that decides what it writes.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use super::{HostFamily, Machine, file_name, is_system_directory, probe, real, wrapper};
use crate::{
    base::{digest::Digest, environ::SYSTEM_PATH, error::Result, parallel},
    recipe::Language,
};

/// A compiler as it is started.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Invocation {
    pub program: PathBuf,
    /// The words after the program in `CC`.
    pub flags: Vec<String>,
}

impl Invocation {
    fn ask(&self, arguments: &[&str]) -> Result<String> {
        probe::ask(&self.program, self.flags.iter().map(String::as_str).chain(arguments.iter().copied()))
    }

    /// The files behind the program, and the program that does the work if it is a wrapper.
    fn unwrap(&self) -> Result<(Vec<PathBuf>, PathBuf)> {
        if !wrapper::is_script(&self.program) {
            return Ok((Vec::new(), self.program.clone()));
        }
        let plan = self.ask(&["-###", "-x", "c", "-c", "/dev/null"])?;
        let of_gcc = plan.lines().find_map(|line| line.strip_prefix("COLLECT_GCC="));
        let of_clang = || plan.lines().find(|line| line.contains("\"-cc1\""))?.split('"').nth(1);
        let driver = of_gcc.or_else(of_clang).and_then(|name| probe::beside(&self.program, name));
        Ok((wrapper::files_behind(&self.program), driver.unwrap_or_else(|| self.program.clone())))
    }

    /// The files that `flags` bring into its work: `@FILE`, `-specs=FILE`, `-include FILE`, and the linker of `-fuse-ld`.
    fn files_in<'a>(&self, flags: impl IntoIterator<Item = &'a String>) -> Vec<PathBuf> {
        let file = |flag: &String| match flag.rsplit(['=', '@', ',']).next()? {
            linker if flag.starts_with("-fuse-ld=") && !linker.contains('/') => {
                self.program_named(&format!("ld.{linker}"))
            }
            path => Some(PathBuf::from(path)).filter(|path| path.is_absolute() && path.is_file()),
        };
        flags.into_iter().filter_map(file).collect()
    }

    fn macros(&self, language: Language) -> Result<String> {
        let mut lines: Vec<String> = match language {
            Language::Fortran => return self.ask(&["--version"]),
            _ => self.ask(&["-dM", "-E", "-x", language.name(), "/dev/null"])?.lines().map(str::to_owned).collect(),
        };
        lines.retain(|line| line.starts_with("#define"));
        lines.sort();
        Ok(lines.join("\n"))
    }

    fn program_named(&self, name: &str) -> Option<PathBuf> {
        probe::beside(&self.program, self.ask(&[&format!("-print-prog-name={name}")]).ok()?.lines().next()?)
    }

    fn file_named(&self, name: &str) -> Option<PathBuf> {
        let path = PathBuf::from(self.ask(&[&format!("-print-file-name={name}")]).ok()?.lines().next()?);
        (path.is_absolute() && path.is_file()).then_some(path)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Compiler {
    pub language: Language,
    pub invocation: Invocation,
    /// The program that a wrapper ends in; otherwise the program itself.
    pub driver: PathBuf,
    /// The assembler and the linker, by the names that it looks for on `PATH`.
    pub helpers: BTreeMap<String, PathBuf>,
    /// What is hashed of it, each with a label.
    pub parts: BTreeMap<String, String>,
    /// Where its runtime libraries are, outside the system's directories.
    pub runtime_directories: Vec<PathBuf>,
}

impl Machine {
    /// The compiler's predefined macros, which tell its family and version through any wrapper.
    pub(super) fn macros(&self, invocation: &Invocation, language: Language) -> Result<String> {
        self.probe_cache.recall(("macros", invocation, language), |watched| {
            let (behind, driver) = invocation.unwrap()?;
            watched.extend(behind.into_iter().chain([invocation.program.clone(), driver]));
            watched.extend(invocation.files_in(&invocation.flags));
            invocation.macros(language)
        })
    }

    /// Each file that the user's `flags` bring into the work of `compiler`, as a hash names it.
    pub fn files_in_flags(&self, compiler: &Compiler, flags: &str) -> Result<Vec<String>> {
        let words = shlex::split(flags).unwrap_or_default();
        let (linkers, others): (Vec<_>, Vec<_>) = words.iter().partition(|word| word.starts_with("-fuse-ld="));
        let mut files = compiler.invocation.files_in(others);
        if !linkers.is_empty() {
            // Finding a linker runs the compiler.
            files.extend(self.probe_cache.recall(("linkers", &compiler.invocation, &linkers), |watched| {
                let found = compiler.invocation.files_in(linkers.iter().copied());
                watched.extend(found.iter().cloned().chain([compiler.driver.clone()]));
                watched.extend(SYSTEM_PATH.map(PathBuf::from));
                Ok(found)
            })?);
        }
        files.iter().map(|file| self.probe_cache.describe(file)).collect()
    }

    pub(super) fn fingerprint(
        &self,
        invocation: &Invocation,
        language: Language,
        family: &HostFamily,
    ) -> Result<Compiler> {
        let input = ("compiler", invocation, language, &family.back_ends, &family.own_libraries, &family.runtime);
        self.probe_cache.recall(input, |watched| {
            let (behind, driver) = invocation.unwrap()?;
            let mut files = BTreeMap::from([("program".to_owned(), invocation.program.clone())]);
            files.extend(behind.into_iter().map(|file| (format!("wrapper {}", file.display()), file)));
            if driver != invocation.program {
                files.insert("driver".to_owned(), driver.clone());
            }
            let named = invocation.files_in(&invocation.flags);
            files.extend(named.into_iter().map(|file| (format!("file {}", file.display()), file)));
            let mut helpers = BTreeMap::new();
            for (label, name) in [("assembler", "as"), ("linker", "ld")] {
                helpers.extend(invocation.program_named(name).map(|path| (name.to_owned(), path)));
                files.extend(helpers.get(name).map(|path| (label.to_owned(), path.clone())));
            }
            for name in family.back_ends.get(&language).into_iter().flatten() {
                files.extend(invocation.program_named(name).map(|path| (format!("back end {name}"), path)));
            }
            let loaded: Vec<PathBuf> = files.values().flat_map(|program| probe::loaded_libraries(program)).collect();
            let is_own = |path: &PathBuf| family.own_libraries.iter().any(|start| file_name(path).starts_with(start));
            files
                .extend(loaded.into_iter().filter(is_own).map(|path| (format!("back end {}", file_name(&path)), path)));

            let standard: &[&str] = match language {
                Language::C => &[],
                Language::Cxx => &["libstdc++.so", "libc++.so.1"],
                Language::Fortran => &["libgfortran.so"],
            };
            let mut runtime_directories = Vec::new();
            for name in
                ["libgcc_s.so.1"].iter().chain(standard).copied().chain(family.runtime.iter().map(String::as_str))
            {
                let Some(path) = invocation.file_named(name) else { continue };
                let directory = real(&path).parent().map(Path::to_owned);
                runtime_directories.extend(
                    directory.filter(|directory| {
                        !is_system_directory(directory) && !runtime_directories.contains(directory)
                    }),
                );
                files.insert(format!("library {name}"), path);
            }
            // A compiler with a sysroot of its own links another libc than the system's, and `specs` rewrites its flags.
            let sysroot_libc =
                invocation.file_named("libc.so.6").filter(|path| !real(path).parent().is_some_and(is_system_directory));
            files.extend(sysroot_libc.map(|path| ("library libc.so.6".to_owned(), path)));
            files.extend(invocation.file_named("specs").map(|path| ("specs".to_owned(), path)));
            watched.extend(invocation.file_named("libgcc.a").map(|path| path.with_file_name("specs")));
            watched.extend(files.values().cloned());

            let described = parallel::try_map(files, |(label, path)| Ok((label, self.probe_cache.describe(&path)?)))?;
            let mut parts: BTreeMap<String, String> = described.into_iter().collect();
            parts.insert("macros".to_owned(), Digest::of(invocation.macros(language)?).to_string());
            Ok(Compiler { language, invocation: invocation.clone(), driver, helpers, parts, runtime_directories })
        })
    }
}
