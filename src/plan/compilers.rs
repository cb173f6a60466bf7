//! Chooses the compilers that a build can call, and fingerprints each once for the whole plan.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, OnceLock},
};

use super::HostInfo;
use crate::{
    base::{error::Result, parallel, system_directory::is_in_system_directory},
    build_spec::Shim,
    recipe::Language,
    spec::Name,
    toolchain::{Compiler, HostFamily, usual_names},
};

/// A compiler, and the family whose name for it a build may use.
#[derive(Clone)]
struct CompilerWithFamily {
    compiler: Arc<Compiler>,
    family: Arc<HostFamily>,
}

/// Each array has the order of [`Language::ALL`]. A language without a working compiler has `None`.
struct CompilerTable<'a> {
    host: &'a HostInfo<'a>,
    of_toolchain: [OnceLock<Option<CompilerWithFamily>>; Language::ALL.len()],
    of_system: [OnceLock<Option<CompilerWithFamily>>; Language::ALL.len()],
}

pub(super) struct CompilerFinder<'a> {
    table: CompilerTable<'a>,
    /// The key also says whether the build is strict.
    by_languages: BTreeMap<(BTreeSet<Language>, bool), Arc<BuildCompilers>>,
}

/// The compilers of one build.
#[derive(Default)]
pub(super) struct BuildCompilers {
    /// The compilers of the languages that the recipe lists.
    pub declared: Vec<Arc<Compiler>>,
    /// Unless the build is strict, these also include the compilers of the other languages, since it can call them.
    pub all: Vec<Arc<Compiler>>,
    /// What each name such as `cc` or `ld` runs, so that a build that calls one gets what was hashed.
    pub programs: BTreeMap<String, Shim>,
}

impl<'a> CompilerFinder<'a> {
    pub fn new(host: &'a HostInfo<'a>) -> Self {
        let table = CompilerTable {
            host,
            of_toolchain: Default::default(),
            of_system: Default::default(),
        };
        Self {
            table,
            by_languages: BTreeMap::new(),
        }
    }

    /// A recipe that lists no language does not get the chosen toolchain, so that it is not built again for each one.
    /// It finds the system's compilers, unless it is strict.
    pub fn for_build(
        &mut self,
        languages: &BTreeSet<Language>,
        is_strict: bool,
        package: &Name,
    ) -> Result<Arc<BuildCompilers>> {
        let key = (languages.clone(), is_strict);
        if !self.by_languages.contains_key(&key) {
            let compilers = Arc::new(self.find(languages, is_strict, package)?);
            self.by_languages.insert(key.clone(), compilers);
        }
        Ok(Arc::clone(&self.by_languages[&key]))
    }

    fn find(&self, languages: &BTreeSet<Language>, is_strict: bool, package: &Name) -> Result<BuildCompilers> {
        let callable = || {
            let all = Language::ALL.into_iter();
            all.filter(|language| !is_strict || languages.contains(language))
        };
        if self.table.host.machine.has_run_probes() {
            // Probing a compiler takes a tenth of a second, so the languages are done side by side.
            parallel::map(callable(), |language| {
                self.table.available(language, languages).is_some()
            });
        }
        let mut compilers = BuildCompilers::default();
        let mut known = Vec::new();
        for language in callable() {
            if languages.contains(&language) {
                let declared = self.table.declared(language, package)?;
                compilers.declared.push(Arc::clone(&declared.compiler));
                known.push(declared);
            } else if let Some(other) = self.table.available(language, languages) {
                known.push(other.clone());
            }
        }
        compilers.all = known.iter().map(|known| Arc::clone(&known.compiler)).collect();
        // The declared compilers come last, so that their assembler and linker are the ones that count.
        known.sort_by_key(|known| languages.contains(&known.compiler.language));
        for CompilerWithFamily { compiler, family } in known {
            let names = usual_names(compiler.language).iter().copied();
            let of_family = family.programs.get(&compiler.language).map(String::as_str);
            let libraries = compiler.needed_libraries();
            // Templates name a compiler that needs libraries by its own name.
            let own_name = compiler.invocation.program.file_name().and_then(|name| name.to_str());
            for name in names.chain(of_family).chain(own_name.filter(|_| !libraries.is_empty())) {
                let program = Shim {
                    argv: compiler.invocation.argv(),
                    searches_system_first: true,
                    libraries: libraries.clone(),
                    search_paths: BTreeMap::new(),
                };
                compilers.programs.insert(name.to_owned(), program);
            }
            for (name, path) in &compiler.helpers {
                let mut program = Shim::of_program(path);
                if !is_in_system_directory(path) {
                    program.libraries = libraries.clone();
                }
                compilers.programs.insert(name.clone(), program);
            }
        }
        Ok(compilers)
    }
}

impl CompilerTable<'_> {
    /// The compiler of a language that the recipe of `package` lists.
    fn declared(&self, language: Language, package: &Name) -> Result<CompilerWithFamily> {
        if let Some(known) = self.toolchain_compiler(language) {
            return Ok(known.clone());
        }
        // Asking again gives the reason why there is none, or finds that the compiler works by now.
        let toolchain = self.host.toolchain.as_ref();
        let compiler = Arc::new(self.host.machine.compiler(toolchain, language, package.as_str())?);
        let family = Arc::clone(&toolchain.expect("only a toolchain has a compiler").family);
        Ok(CompilerWithFamily { compiler, family })
    }

    /// The compiler that a build with the `listed` languages gets if it calls one for `language` by name.
    fn available(&self, language: Language, listed: &BTreeSet<Language>) -> Option<&CompilerWithFamily> {
        if listed.is_empty() {
            return self.system_compiler(language);
        }
        self.toolchain_compiler(language)
            .or_else(|| self.system_compiler(language))
    }

    fn toolchain_compiler(&self, language: Language) -> Option<&CompilerWithFamily> {
        let find = || {
            let toolchain = self.host.toolchain.as_ref()?;
            let compiler = Arc::new(self.host.machine.optional_compiler(toolchain, language)?);
            Some(CompilerWithFamily {
                compiler,
                family: Arc::clone(&toolchain.family),
            })
        };
        self.of_toolchain[language as usize].get_or_init(find).as_ref()
    }

    fn system_compiler(&self, language: Language) -> Option<&CompilerWithFamily> {
        let find = || {
            let (compiler, family) = self.host.machine.system_compiler(language)?;
            Some(CompilerWithFamily {
                compiler: Arc::new(compiler),
                family,
            })
        };
        self.of_system[language as usize].get_or_init(find).as_ref()
    }
}
