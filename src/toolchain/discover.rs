//! Finds the host toolchains.

use std::{
    cmp::Reverse,
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{HostFamily, Machine, compiler::Invocation, file_name, real};
use crate::{
    base::{
        environ::{SYSTEM_PATH, is_program},
        error::{Error, Result},
    },
    recipe::Language,
    spec::{CompilerSpec, Version},
};

#[derive(Clone, Debug)]
pub struct Toolchain {
    pub family: Arc<HostFamily>,
    pub version: Version,
    pub programs: BTreeMap<Language, Invocation>,
    /// The environment variables, such as `CC`, that chose it.
    pub chosen_by: Vec<&'static str>,
}

impl Toolchain {
    /// `gcc@12.2.0`.
    pub fn label(&self) -> String {
        format!("{}@{}", self.family.name, self.version)
    }

    pub fn fits(&self, spec: &CompilerSpec) -> bool {
        self.family.name == spec.family.as_str()
            && spec.version.as_ref().is_none_or(|range| range.contains(&self.version))
    }

    fn real_program(&self) -> Option<PathBuf> {
        self.programs
            .values()
            .next()
            .map(|invocation| real(&invocation.program))
    }
}

impl Machine {
    /// Every toolchain that can be found, sorted by family and then with the newest first.
    pub fn toolchains(&self) -> Vec<Toolchain> {
        let mut programs: Vec<PathBuf> = self.configured.iter().filter(|path| !path.is_dir()).cloned().collect();
        for directory in self.configured.iter().cloned().chain(self.environ.path()) {
            let entries = std::fs::read_dir(directory).into_iter().flatten().flatten();
            let mut found: Vec<PathBuf> = entries
                .map(|entry| entry.path())
                .filter(|path| self.is_c_compiler(file_name(path)))
                .collect();
            found.sort_by_key(|path| (file_name(path).len(), path.clone()));
            programs.extend(
                found
                    .into_iter()
                    .filter(|path| is_program(path) && !self.is_launcher(path) && !self.is_in_cache(path)),
            );
        }
        let mut toolchains: Vec<Toolchain> = self.named_by_variables().ok().flatten().into_iter().collect();
        for program in programs {
            if toolchains
                .iter()
                .all(|known| known.real_program() != Some(real(&program)))
            {
                toolchains.extend(self.toolchain_of(program));
            }
        }
        toolchains.sort_by_key(|found| {
            (
                found.family.rank.unwrap_or(u32::MAX),
                found.family.name.clone(),
                Reverse(found.version.clone()),
            )
        });
        toolchains
    }

    /// The toolchain that the family's plain name, such as `gcc`, finds on `PATH`.
    pub(super) fn default_of(&self, family: &HostFamily) -> Option<Toolchain> {
        self.toolchain_of(self.find_compiler(family.programs.get(&Language::C)?)?)
    }

    fn toolchain_of(&self, c_compiler: PathBuf) -> Option<Toolchain> {
        let invocation = self.invocation(c_compiler.clone(), Vec::new(), Language::C);
        let toolchain = self.complete([(Language::C, invocation)].into());
        toolchain.map_err(|cause| self.skip(&c_compiler, cause)).ok()
    }

    /// Whether `name` is like `gcc` or `gcc-12`. It may have this machine's triplet in front, as conda's compilers do.
    fn is_c_compiler(&self, name: &str) -> bool {
        let name = super::without_version(name);
        let mut plain_names = self
            .families
            .hosts
            .iter()
            .filter_map(|family| family.programs.get(&Language::C));
        plain_names.any(|plain| {
            let triplet = name.strip_suffix(plain.as_str());
            triplet.is_some_and(|triplet| {
                triplet.is_empty() || triplet.starts_with(std::env::consts::ARCH) && triplet.ends_with("linux-gnu-")
            })
        })
    }

    fn is_launcher(&self, path: &Path) -> bool {
        self.families.is_launcher(real(path))
    }

    /// Finds a compiler by its name or path. A launcher such as ccache that is installed under a compiler's name is
    /// skipped, since it only runs the next program of that name on `PATH`.
    pub(super) fn find_compiler(&self, name: &str) -> Option<PathBuf> {
        let exact = name.contains('/').then(|| self.environ.which(name));
        match exact {
            Some(path) if !path.as_ref().is_some_and(|path| self.is_launcher(path)) => path,
            _ => self
                .all_on_path(file_name(Path::new(name)))
                .find(|path| !self.is_launcher(path)),
        }
    }

    /// Recognises the family of the first of `programs`, and adds that family's compilers for the other languages.
    pub(super) fn complete(&self, mut programs: BTreeMap<Language, Invocation>) -> Result<Toolchain> {
        let (language, known) = programs
            .first_key_value()
            .map(|(language, known)| (*language, known.clone()))
            .expect("one is given");
        let macros = self.macros(&known, language).map_err(unusable)?;
        let recognize = |family: &Arc<HostFamily>| Some((Arc::clone(family), self.version_in(&macros, family)?));
        let (family, version) = self.families.hosts.iter().find_map(recognize).ok_or_else(|| {
            Error::usage(format!(
                "the compiler {} is of no known family",
                known.program.display()
            ))
            .help("describe its family in a file under `toolchains` beside config.toml; docs/toolchains.md says how")
        })?;
        for (other, name) in &family.programs {
            let sibling = |path: &Path| {
                let (before, after) = file_name(path).rsplit_once(family.programs.get(&language)?.as_str())?;
                Some(path.with_file_name(format!("{before}{name}{after}"))).filter(|path| is_program(path))
            };
            // A wrapper with a name of its own has no siblings; the family's usual compiler serves the other languages.
            let found = || {
                sibling(&known.program)
                    .or_else(|| sibling(&real(&known.program)))
                    .or_else(|| self.same_version(name, *other, &family, &version))
            };
            if !programs.contains_key(other)
                && let Some(program) = found()
            {
                programs.insert(*other, self.invocation(program, Vec::new(), *other));
            }
        }
        Ok(Toolchain {
            family,
            version,
            programs,
            chosen_by: Vec::new(),
        })
    }

    /// Replaces each program that is only a link to a compiler of the system by that compiler's own path. A build writes
    /// the path into installed files, and another machine may not have the link.
    pub fn with_system_paths(&self, mut toolchain: Toolchain) -> Toolchain {
        for (language, invocation) in &mut toolchain.programs {
            let real_program = real(&invocation.program);
            let names = toolchain.family.programs.get(language).map(String::as_str).into_iter();
            let same_file = names
                .chain([file_name(&invocation.program)])
                .filter_map(system_program)
                .find(|program| real(program) == real_program);
            let Some(program) = same_file.filter(|program| *program != invocation.program) else {
                continue;
            };
            // Clang chooses its target by the name under which it is started.
            let of_system = Invocation {
                flags: invocation.flags.clone(),
                ..Invocation::without_flags(program)
            };
            if *language == Language::Fortran
                || self.macros(&of_system, *language).ok() == self.macros(invocation, *language).ok()
            {
                *invocation = of_system;
            }
        }
        toolchain
    }

    /// The answer is cached, since matching the patterns takes longer than the rest of a run with nothing to do.
    pub(super) fn version_in(&self, macros: &str, family: &HostFamily) -> Option<Version> {
        self.probe_cache
            .recall(("recognized", blake3::hash(macros.as_bytes()), family), |_| {
                Ok(family.recognize(macros))
            })
            .ok()?
    }

    fn same_version(&self, name: &str, language: Language, family: &HostFamily, version: &Version) -> Option<PathBuf> {
        let major = version.as_str().split('.').next()?;
        let mut candidates = [name.to_owned(), format!("{name}-{major}")]
            .into_iter()
            .filter_map(|name| self.find_compiler(&name));
        candidates.find(|program| {
            let macros = || self.macros(&self.invocation(program.clone(), Vec::new(), language), language);
            language != Language::Fortran
                && macros().is_ok_and(|macros| self.version_in(&macros, family).as_ref() == Some(version))
        })
    }
}

/// The program of this name in the system's directories.
pub(super) fn system_program(name: &str) -> Option<PathBuf> {
    SYSTEM_PATH
        .iter()
        .map(|directory| Path::new(directory).join(name))
        .find(|path| is_program(path))
}

pub(super) fn unusable(cause: Error) -> Error {
    cause
        .context("a compiler does not work")
        .help("it must run with only the system's PATH and what it needs of LD_LIBRARY_PATH, since builds have no other variable")
}
