//! Chooses the compilers that a build can call, and fingerprints each once for the whole plan.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, OnceLock},
};

use super::HostInfo;
use crate::{
    base::{error::Result, parallel},
    build_spec::Program,
    recipe::Language,
    spec::Name,
    toolchain::{Compiler, HostFamily, usual_names},
};

/// A compiler, and the family whose name for it a build may use.
struct KnownCompiler {
    compiler: Arc<Compiler>,
    family: Arc<HostFamily>,
}

/// For each language, in the order of [`Language::ALL`]. A language without a working compiler has `None`.
type CompilerTable = [OnceLock<Option<KnownCompiler>>; Language::ALL.len()];

pub(super) struct CompilerFinder<'a> {
    host: &'a HostInfo<'a>,
    of_toolchain: CompilerTable,
    of_system: CompilerTable,
}

/// The compilers of one build.
#[derive(Default)]
pub(super) struct BuildCompilers {
    /// The compilers of the languages that the recipe lists.
    pub declared: Vec<Arc<Compiler>>,
    /// These also include the compilers of the other languages, since nothing keeps a build from calling them.
    pub all: Vec<Arc<Compiler>>,
    /// What each name such as `cc` or `ld` runs, so that a build that calls one gets what was hashed.
    pub programs: BTreeMap<String, Program>,
}

impl<'a> CompilerFinder<'a> {
    pub fn new(host: &'a HostInfo<'a>) -> Self {
        Self {
            host,
            of_toolchain: Default::default(),
            of_system: Default::default(),
        }
    }

    /// A recipe that lists no language does not get the chosen toolchain, so that it is not built again for each one.
    /// It finds the system's compilers.
    pub fn for_build(&self, languages: &BTreeSet<Language>, package: &Name) -> Result<BuildCompilers> {
        let find = |language| {
            let chosen = if languages.is_empty() {
                None
            } else {
                self.toolchain_compiler(language)
            };
            chosen.or_else(|| self.system_compiler(language))
        };
        let table = if languages.is_empty() {
            &self.of_system
        } else {
            &self.of_toolchain
        };
        if table[0].get().is_none() {
            // Probing a compiler for the first time takes a tenth of a second, so the languages are done side by side.
            parallel::map(Language::ALL, find);
        }
        let mut compilers = BuildCompilers::default();
        for language in languages {
            let compiler = match self.toolchain_compiler(*language) {
                Some(known) => Arc::clone(&known.compiler),
                // Asking again gives the reason why there is none.
                None => Arc::new(self.host.machine.compiler(
                    self.host.toolchain.as_ref(),
                    *language,
                    package.as_str(),
                )?),
            };
            compilers.declared.push(compiler);
        }
        let mut known: Vec<_> = Language::ALL.into_iter().filter_map(find).collect();
        compilers.all = known.iter().map(|known| Arc::clone(&known.compiler)).collect();
        // The declared compilers come last, so that their assembler and linker are the ones that count.
        known.sort_by_key(|known| languages.contains(&known.compiler.language));
        for KnownCompiler { compiler, family } in known {
            let names = usual_names(compiler.language).iter().copied();
            for name in names.chain(family.programs.get(&compiler.language).map(String::as_str)) {
                let program = Program {
                    argv: compiler.invocation.argv(),
                    searches_system_first: true,
                };
                compilers.programs.insert(name.to_owned(), program);
            }
            for (name, path) in &compiler.helpers {
                let program = Program {
                    argv: vec![path.to_string_lossy().into_owned()],
                    searches_system_first: false,
                };
                compilers.programs.insert(name.clone(), program);
            }
        }
        Ok(compilers)
    }

    fn toolchain_compiler(&self, language: Language) -> Option<&KnownCompiler> {
        let find = || {
            let toolchain = self
                .host
                .toolchain
                .as_ref()
                .filter(|found| found.programs.contains_key(&language))?;
            let compiler = self.host.machine.compiler(Some(toolchain), language, "").ok()?;
            Some(KnownCompiler {
                compiler: Arc::new(compiler),
                family: Arc::clone(&toolchain.family),
            })
        };
        self.of_toolchain[language as usize].get_or_init(find).as_ref()
    }

    fn system_compiler(&self, language: Language) -> Option<&KnownCompiler> {
        let find = || {
            let (compiler, family) = self.host.machine.system_compiler(language)?;
            Some(KnownCompiler {
                compiler: Arc::new(compiler),
                family,
            })
        };
        self.of_system[language as usize].get_or_init(find).as_ref()
    }
}
