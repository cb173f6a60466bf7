//! The list of all that can change a binary. Its digest is the hash, and the same list explains a rebuild.
//!
//! A missing input serves a wrong binary; a needless one only costs a rebuild. `docs/hash.md` has the table.

use super::{Build, Dependency, Exports, HostInfo, native};
use crate::{
    base::{
        digest::{Digest, Hasher},
        error::Result,
    },
    recipe::{BuildSystem, PythonPart, Variants},
    source::Pin,
    spec::{Name, Version},
    store::Input,
    toolchain::{External, host_cpu},
};

/// Raise a number when `src/build` changes what that build system makes of the same inputs.
fn rules_number(system: BuildSystem) -> u32 {
    match system {
        BuildSystem::Cmake | BuildSystem::Autotools | BuildSystem::Make | BuildSystem::B2 | BuildSystem::Script => 1,
        BuildSystem::Meson | BuildSystem::Pip => 1,
    }
}

pub(super) fn hash(inputs: &[Input]) -> Digest {
    let mut hasher = Hasher::default();
    for Input { label, value } in inputs {
        hasher.field(label);
        hasher.field(value);
    }
    hasher.finish()
}

#[derive(Default)]
struct List(Vec<Input>);

impl List {
    fn add(&mut self, label: impl Into<String>, value: impl ToString) {
        self.0.push(Input { label: label.into(), value: value.to_string() });
    }

    /// An empty list adds nothing, so that a new key changes no hash of a recipe that does not use it.
    fn add_list<T: serde::Serialize>(&mut self, label: impl Into<String>, items: &[T]) {
        if !items.is_empty() {
            self.add(label, serde_json::json!(items));
        }
    }
}

pub(super) fn of_external(name: &Name, version: &Version, found: &External, files: &Digest) -> Vec<Input> {
    let mut list = List::default();
    list.add("package", name);
    list.add("version", version);
    // What is in a Python environment counts wherever that is.
    match found.python.as_ref().map(|python| (&python.part, &python.environment)) {
        Some((PythonPart::Interpreter, environment)) => {
            list.add("ABI", &environment.abi);
            list.add("build", &environment.build);
        }
        Some((PythonPart::Module(module), _)) => {
            list.add("module", module);
            list.add("files", files);
        }
        None => {
            list.add("prefix", found.prefix.display());
            list.add("files", files);
            found.paths.iter().for_each(|(key, path)| list.add(format!("path {key}"), path.display()));
        }
    }
    list.add_list("runtime libraries", &found.runtime_libraries);
    list.0
}

pub(super) fn of_build(
    name: &Name,
    version: &Version,
    variants: &Variants,
    build: &Build,
    depends: &[Dependency],
    survey: &HostInfo<'_>,
) -> Result<Vec<Input>> {
    // No `..`: a new field must fail to compile until it is handled here.
    let Build {
        pin,
        submodules,
        patches,
        system,
        tools: _,
        family: _,
        compilers,
        flags,
        target_flags,
        build_type,
        cxxstd,
        inherited: Exports { env: inherited_env, cmake: inherited_cmake },
        args,
        env,
        prepare,
        steps,
        subdir,
        checks,
        memory_per_job: _,
        cpus: _,
        ccache: _,
        may_name_build_dir,
    } = build;
    let mut list = List::default();
    list.add("package", name);
    list.add("version", version);
    match pin {
        Pin::Commit { commit, .. } => list.add("commit", commit),
        Pin::Archive { sha256, .. } => list.add("archive", sha256),
        Pin::Tree { digest, .. } => list.add("working tree", digest),
    }
    submodules.listed.iter().for_each(|paths| list.add("submodules", serde_json::json!(paths)));
    list.add_list("submodule-needs", &submodules.needs);
    patches
        .iter()
        .enumerate()
        .for_each(|(index, (_, content))| list.add(format!("patch {}", index + 1), Digest::of(content)));
    variants.iter().for_each(|(name, value)| list.add(format!("variant {name}"), value.show(name)));

    list.add("build system", format!("{} (rules {})", system.name(), rules_number(*system)));
    subdir.iter().for_each(|subdir| list.add("subdir", subdir));
    list.add_list("prepare", prepare);
    list.add_list("args", args);
    list.add_list("steps", steps);
    env.iter().for_each(|(name, value)| list.add(format!("env {name}"), value));
    // A prefix that passed weaker checks must not stand for one that passed these.
    list.add_list("installs", &checks.iter().map(|check| (&check.glob, &check.contains)).collect::<Vec<_>>());
    list.add_list("may-name-build-dir", may_name_build_dir);

    for Dependency { package, build_only } in depends {
        let role = if *build_only { "build dependency" } else { "dependency" };
        list.add(format!("{role} {}", package.key.name), &package.key.hash);
        // An external has no entry in the store, so what it was is kept here, for a rebuild to be explained.
        for input in package.inputs.iter().skip(1).filter(|_| package.external().is_some()) {
            list.add(format!("external {} {}", package.key.name, input.label), &input.value);
        }
    }
    // Only a pip build is kept from learning where the environment is.
    if *system != BuildSystem::Pip && survey.externals.values().any(|found| found.python.is_some()) {
        let below = super::closure(depends.iter().map(|dependency| &dependency.package));
        let python = below.iter().find_map(|package| package.external()?.python.as_ref());
        python.iter().for_each(|found| list.add("Python environment", found.environment.prefix.display()));
    }
    inherited_env.iter().for_each(|(name, value)| list.add(format!("inherited env {name}"), value));
    inherited_cmake.iter().for_each(|(name, value)| list.add(format!("inherited cmake {name}"), value));

    if let Some(toolchain) = survey.toolchain.as_ref().filter(|_| !compilers.is_empty()) {
        list.add("compiler", toolchain.label());
    }
    for compiler in compilers {
        let language = compiler.language.name();
        list.add_list(format!("{language} compiler flags"), &compiler.invocation.flags);
        compiler.parts.iter().for_each(|(part, value)| list.add(format!("{language} compiler {part}"), value));
    }
    for (name, value) in flags {
        list.add(*name, value);
        if let Some(compiler) = compilers.first() {
            list.add_list(format!("{name} files"), &survey.machine.files_in_flags(compiler, value)?);
        }
    }
    list.add("build_type", build_type);
    cxxstd.iter().for_each(|standard| list.add("cxxstd", standard));
    list.add("target", format!("{} {target_flags}", survey.target.name).trim());
    if native::is_asked_for(name, &list.0)? {
        list.add("native CPU", host_cpu()?);
    }
    list.add("OS release", &survey.system.release);
    list.add("libc", &survey.system.libc);
    Ok(list.0)
}
