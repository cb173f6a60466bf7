//! Lists a [`BuildSpec`] as inputs. The hash is the digest of this list, and `stack why` compares two such lists, so
//! the two cannot disagree.

use std::{fmt::Write, sync::Arc};

use serde_json::json;

use super::{
    BuildSpec, Compiler, DirectDependency, HostFileGroup, InstallCheck, Platform, SCRIPT_INTERPRETERS, Shim, SourceId,
    SystemId, search,
};
use crate::{
    base::{
        digest::{Digest, Hasher},
        shell::shell_word,
    },
    source::Submodules,
    store::{ExternalPart, Input, InputKind},
};

pub fn hash_of(inputs: &[Input]) -> Digest {
    with_inputs(Hasher::default(), inputs).finish()
}

fn with_inputs(mut hasher: Hasher, inputs: &[Input]) -> Hasher {
    // The fields are those of `Hasher::field`. They are collected first, since each call of the hasher has a fixed cost.
    let (mut label, mut fields) = (String::new(), Vec::with_capacity(8 << 10));
    for input in inputs {
        label.clear();
        write!(label, "{}", input.kind).expect("writing to a string cannot fail");
        for text in [&label, &input.value] {
            fields.extend((text.len() as u64).to_le_bytes());
            fields.extend_from_slice(text.as_bytes());
        }
    }
    hasher.update(fields);
    hasher
}

/// Gives the same result as [`hash_of`] a spec's inputs, in less time. Half of the inputs describe the compilers, which
/// most builds of a plan share. They come first in the list, so the digest's state after them can be used again.
#[derive(Default)]
pub struct SpecHasher(Vec<(Vec<Arc<Compiler>>, Hasher)>);

impl SpecHasher {
    pub fn hash(&mut self, spec: &BuildSpec) -> Digest {
        let addresses = |compilers: &[Arc<Compiler>]| compilers.iter().map(Arc::as_ptr).collect::<Vec<_>>();
        let known = self
            .0
            .iter()
            .position(|(compilers, _)| addresses(compilers) == addresses(&spec.compilers));
        let index = known.unwrap_or_else(|| {
            self.0.push((
                spec.compilers.clone(),
                with_inputs(Hasher::default(), &spec.compiler_inputs()),
            ));
            self.0.len() - 1
        });
        with_inputs(self.0[index].1.clone(), &spec.other_inputs()).finish()
    }
}

#[derive(Default)]
pub struct InputList(pub Vec<Input>);

impl InputList {
    pub fn add(&mut self, kind: InputKind, value: impl ToString) {
        self.0.push(Input::new(kind, value));
    }

    /// An empty list adds nothing, so that a new recipe key does not change the hash of a recipe that does not use it.
    pub fn add_list<T: serde::Serialize>(&mut self, kind: InputKind, items: &[T]) {
        if !items.is_empty() {
            // A feature of serde_json, which any dependency may turn on, would otherwise decide the order of the keys.
            let mut value = json!(items);
            value.sort_all_objects();
            self.add(kind, value);
        }
    }
}

// No pattern in this file has `..`, so that a new field does not compile until it is hashed.
impl BuildSpec {
    pub fn inputs(&self) -> Vec<Input> {
        let mut inputs = self.compiler_inputs();
        inputs.append(&mut self.other_inputs());
        inputs
    }

    fn compiler_inputs(&self) -> Vec<Input> {
        let mut list = InputList::default();
        for compiler in &self.compilers {
            add_compiler(&mut list, compiler);
        }
        list.0
    }

    fn other_inputs(&self) -> Vec<Input> {
        let Self {
            name,
            version,
            source,
            submodules,
            patches,
            variants,
            settings,
            dependencies,
            downloads,
            compilers: _,
            host_files,
            platform,
            programs,
            env,
            steps,
            checks,
            may_name_build_dir,
        } = self;
        let mut list = InputList(Vec::with_capacity(64));
        list.add(InputKind::Package, name);
        list.add(InputKind::Version, version);
        add_source(&mut list, source, submodules, patches);
        for (name, value) in variants {
            list.add(InputKind::Variant(name.to_string()), value.show(name));
        }
        list.0.extend_from_slice(settings);
        let check =
            |InstallCheck { glob, contains }: &InstallCheck| (glob.clone(), contains.as_ref().map(ToString::to_string));
        list.add_list(InputKind::Installs, &checks.iter().map(check).collect::<Vec<_>>());
        list.add_list(InputKind::MayNameBuildDir, may_name_build_dir);
        for dependency in dependencies {
            add_dependency(&mut list, dependency);
        }
        for download in downloads {
            let key = &download.key;
            list.add(
                InputKind::Download(key.name.to_string()),
                format!("{} {}", key.version, key.hash),
            );
        }
        for HostFileGroup { kind, files } in host_files {
            list.add(
                kind.clone(),
                json!(files.iter().map(ToString::to_string).collect::<Vec<_>>()),
            );
        }
        add_platform(&mut list, platform);

        for (name, program) in programs {
            list.add(InputKind::Program(name.clone()), describe_program(program));
        }
        list.add(InputKind::SearchRules, search::describe_rules());
        for (name, value) in env {
            list.add(InputKind::BuildVariable(name.clone()), value);
        }
        for (index, step) in steps.iter().enumerate() {
            let words = serde_json::to_string(&step.words()).expect("a list of strings has a JSON form");
            list.0.push(Input {
                kind: InputKind::Command(index + 1),
                value: words,
            });
        }
        list.0
    }
}

fn add_source(list: &mut InputList, source: &SourceId, submodules: &Submodules, patches: &[Digest]) {
    match source {
        SourceId::Commit(commit) => list.add(InputKind::Commit, commit),
        SourceId::Archive(digest) => list.add(InputKind::Archive, digest),
        SourceId::WorkingTree(digest) => list.add(InputKind::WorkingTree, digest),
    }
    let Submodules { listed, needs } = submodules;
    if let Some(paths) = listed {
        list.add(InputKind::Submodules, json!(paths));
    }
    list.add_list(InputKind::SubmoduleNeeds, needs);
    for (index, digest) in patches.iter().enumerate() {
        list.add(InputKind::Patch(index + 1), digest);
    }
}

fn add_dependency(list: &mut InputList, dependency: &DirectDependency) {
    let DirectDependency {
        name,
        hash,
        build_only,
        external_inputs,
    } = dependency;
    let kind = if *build_only {
        InputKind::BuildDependency
    } else {
        InputKind::Dependency
    };
    list.add(kind(name.to_string()), hash);
    for input in external_inputs {
        let part = match &input.kind {
            InputKind::Version => ExternalPart::Version,
            InputKind::OwnPart(part) => part.clone(),
            _ => continue,
        };
        list.add(InputKind::External(name.to_string(), part), &input.value);
    }
}

fn add_compiler(list: &mut InputList, compiler: &Compiler) {
    // The last four fields reach the build only through `programs`, `env` and `platform`, which are hashed.
    let Compiler {
        language,
        invocation,
        files,
        macros,
        helpers: _,
        runtime_directories: _,
        calls_compiler_by_name: _,
        native_flags: _,
    } = compiler;
    let part = |part: &str| InputKind::CompilerPart(language.name().to_owned(), part.to_owned());
    list.add_list(part("flags"), &invocation.flags);
    for (role, file) in files {
        list.add(part(role), file);
    }
    list.add(part("macros"), macros);
}

fn add_platform(list: &mut InputList, platform: &Platform) {
    let Platform { system, native_cpu } = platform;
    if let Some(cpu) = native_cpu {
        list.add(InputKind::NativeCpu, cpu);
    }
    match system {
        SystemId::Host { os_release, libc } => {
            list.add(InputKind::OsRelease, os_release);
            list.add(InputKind::Libc, libc);
        }
        SystemId::Portable { glibc, shell } => {
            list.add(InputKind::Glibc, glibc);
            for path in SCRIPT_INTERPRETERS {
                list.add(InputKind::Program(path.to_owned()), format!("of the download {shell}"));
            }
        }
    }
}

fn describe_program(program: &Shim) -> String {
    let Shim {
        argv,
        searches_system_first,
    } = program;
    let command = argv.iter().map(|word| shell_word(word)).collect::<Vec<_>>().join(" ");
    if *searches_system_first {
        format!("{command} (with the system's PATH first)")
    } else {
        command
    }
}
