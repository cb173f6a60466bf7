//! Chooses the toolchain that a request means.

use std::{collections::BTreeMap, sync::Arc};

use super::{
    Compiler, HostFamily, Machine, Toolchain,
    compiler::Invocation,
    discover::{system_program, unusable},
    file_name, real,
};
use crate::{
    base::error::{Error, ErrorKind, Result},
    recipe::Language,
    spec::CompilerSpec,
};

impl Machine {
    /// `%` overrides `CC`, `CXX` and `FC`, and those override `PATH`. It is `None` if the machine has no compiler.
    pub fn toolchain(&self, spec: Option<&CompilerSpec>) -> Result<Option<Toolchain>> {
        Ok(self.choose(spec)?.map(|toolchain| self.with_system_paths(toolchain)))
    }

    fn choose(&self, spec: Option<&CompilerSpec>) -> Result<Option<Toolchain>> {
        let Some(spec) = spec else {
            return Ok(self
                .named_by_variables()?
                .or_else(|| self.defaults().next())
                .or_else(|| self.toolchains().into_iter().next()));
        };
        let family = self.families.named_by(spec)?;
        let named = self
            .named_by_variables()
            .ok()
            .flatten()
            .into_iter()
            .chain(self.default_of(family));
        if let Some(found) = named
            .chain(std::iter::once_with(|| self.toolchains()).flatten())
            .find(|found| found.fits(spec))
        {
            return Ok(Some(found));
        }
        let found: Vec<String> = self.toolchains().iter().map(Toolchain::label).collect();
        let error = Error::new(
            ErrorKind::NoSolution,
            format!("no compiler on this machine fits `{spec}`"),
        )
        .at(&spec.span)
        .note(format!(
            "found: {}",
            if found.is_empty() {
                "none".to_owned()
            } else {
                found.join(", ")
            }
        ))
        .help("install one, put it on PATH, or name it in CC or under `compilers` in config.toml");
        let skipped = self.skipped.lock().expect("no thread panics with this lock");
        let notes = skipped
            .iter()
            .map(|(program, cause)| format!("{} is skipped: {cause}", program.display()));
        Err(notes.fold(error, Error::note))
    }

    /// The toolchain's compiler for a language. If it has none, the error says that `package` needs one.
    pub fn compiler(&self, toolchain: Option<&Toolchain>, language: Language, package: &str) -> Result<Compiler> {
        if let Some((toolchain, invocation)) =
            toolchain.and_then(|toolchain| Some((toolchain, toolchain.programs.get(&language)?)))
        {
            return self
                .fingerprint(invocation, language, self.family_in(toolchain, language))
                .map_err(unusable);
        }
        let family = toolchain
            .map(|toolchain| &toolchain.family)
            .or_else(|| self.ranked().into_iter().next());
        let usual = family.and_then(|family| self.find_compiler(family.programs.get(&Language::C)?));
        if let (None, Some(program)) = (toolchain, usual) {
            // The compiler exists, so it was skipped because it does not work. This call returns that error.
            self.complete([(Language::C, self.invocation(program, Vec::new(), Language::C))].into())?;
        }
        let owner = toolchain.map_or_else(|| "this machine".to_owned(), Toolchain::label);
        let error = Error::other(format!(
            "{package} needs a {} compiler, and {owner} has none",
            language.name()
        ));
        let install = family
            .and_then(|family| family.programs.get(&language))
            .map(|program| self.install_command(&[program]));
        Err(install
            .into_iter()
            .fold(error, Error::help)
            .help(format!("or name one in {}", language.variable())))
    }

    /// As [`Self::compiler`], for a language that no recipe asks for.
    pub fn optional_compiler(&self, toolchain: &Toolchain, language: Language) -> Option<Compiler> {
        let invocation = toolchain.programs.get(&language)?;
        self.optional_fingerprint(invocation, language, self.family_in(toolchain, language))
    }

    /// Whether this process has had to run a probe. If so, the compilers' fingerprints are probably not cached either.
    pub fn has_run_probes(&self) -> bool {
        self.probe_cache.has_missed()
    }

    fn family_in<'a>(&'a self, toolchain: &'a Toolchain, language: Language) -> &'a HostFamily {
        let is_chosen_alone = toolchain.chosen_by.contains(&language.variable());
        let invocation = toolchain.programs.get(&language).filter(|_| is_chosen_alone);
        invocation
            .and_then(|invocation| self.family_of(invocation, language))
            .unwrap_or(&toolchain.family)
    }

    /// The compiler in the system's directories, which a build finds if it is given none for `language`.
    pub fn system_compiler(&self, language: Language) -> Option<(Compiler, Arc<HostFamily>)> {
        self.ranked().into_iter().find_map(|family| {
            let invocation = Invocation::without_flags(system_program(family.programs.get(&language)?)?);
            Some((
                self.optional_fingerprint(&invocation, language, family)?,
                Arc::clone(family),
            ))
        })
    }

    /// Fingerprints a compiler that a recipe or a project chooses itself, with a value such as `gcc-11 -m32`. It is
    /// `None` if there is no such program, or if it is of no known family.
    pub fn compiler_named(&self, command: &str, language: Language) -> Option<Compiler> {
        let is_launcher = |word: &String| self.families.is_launcher(word);
        let mut words = shlex::split(command)?.into_iter().skip_while(is_launcher);
        let program = system_program(&words.next()?)?;
        let invocation = Invocation {
            flags: words.collect(),
            ..Invocation::without_flags(program)
        };
        // Finding no family is cached too, since the program would otherwise be run by every command.
        let family = self.probe_cache.recall(("family", &invocation, language), |watched| {
            watched.extend(
                self.follow([invocation.program.clone()], &Default::default())?
                    .watched(),
            );
            Ok(self.family_of(&invocation, language).map(|family| family.name.clone()))
        });
        let name = family.ok()??;
        let family = self.families.hosts.iter().find(|family| family.name == name)?;
        self.fingerprint(&invocation, language, family).ok()
    }

    /// `CXX` and `FC` may name compilers of another family than `CC` does.
    pub(super) fn family_of(&self, invocation: &Invocation, language: Language) -> Option<&HostFamily> {
        let mut families = self.families.hosts.iter().map(Arc::as_ref);
        if language == Language::Fortran {
            let program = real(&invocation.program);
            return families.find(|family| {
                family
                    .programs
                    .get(&language)
                    .is_some_and(|name| file_name(&program).contains(name))
            });
        }
        let macros = self.macros(invocation, language).ok()?;
        families.find(|family| self.version_in(&macros, family).is_some())
    }

    fn ranked(&self) -> Vec<&Arc<HostFamily>> {
        let mut families: Vec<_> = self.families.hosts.iter().collect();
        families.sort_by_key(|family| family.rank.unwrap_or(u32::MAX));
        families
    }

    fn defaults(&self) -> impl Iterator<Item = Toolchain> {
        self.ranked().into_iter().filter_map(|family| self.default_of(family))
    }

    pub(super) fn named_by_variables(&self) -> Result<Option<Toolchain>> {
        let mut programs = BTreeMap::new();
        for language in Language::ALL {
            let variable = language.variable();
            let Some(value) = self.environ.get(variable) else {
                continue;
            };
            let is_launcher = |word: &String| self.families.is_launcher(word);
            let mut words = shlex::split(value)
                .unwrap_or_default()
                .into_iter()
                .skip_while(is_launcher);
            let program = words.next().and_then(|name| self.find_compiler(&name)).ok_or_else(|| {
                Error::usage(format!("{variable} is `{value}`, and there is no such compiler"))
                    .help(format!("correct or unset {variable}"))
            })?;
            // `stack run` sets the variable to a downloaded compiler, and a command inside it must get the same hashes.
            if self.is_in_cache(&program) {
                continue;
            }
            programs.insert(language, self.invocation(program, words.collect(), language));
        }
        let chosen_by: Vec<_> = programs.keys().map(|language| language.variable()).collect();
        match programs.keys().next() {
            None => Ok(None),
            Some(Language::Fortran) => Ok(self.defaults().next().map(|mut usual| {
                usual.programs.append(&mut programs);
                Toolchain { chosen_by, ..usual }
            })),
            Some(_) => Ok(Some(Toolchain {
                chosen_by,
                ..self.complete(programs)?
            })),
        }
    }
}
