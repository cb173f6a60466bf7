//! Makes the [`BuildSpec`] of a package from the instructions that apply to it and from what the host has.

use std::sync::Arc;

use super::{
    Dependency, Exports, HostInfo, PlannedBuild, RenderedRecipe,
    compilers::{BuildCompilers, CompilerFinder},
    config::{BuildSystemInput, CompilerPaths, recipe_lacks},
    graph_tools::GraphTools,
    host_files::{DeclaredTools, HostFileFinder},
    native::NativeFlagDetector,
    portable::BuildDownloads,
    rules::WhenContext,
    runtime_closure,
    settings::{PackageSettings, parse_variables, parse_words},
    systems::{self, BuildSystem, build_system},
    wheel,
};
use crate::{
    base::{digest::Digest, error::Result},
    build_spec::{
        Arg, BuildSpec, CcacheOptions, CheckOrigin, DirectDependency, HostFileGroup, InputSink, InstallCheck, Platform,
        SourceId, StepKind,
    },
    recipe::{Language, Resource},
    source::{Pin, release_tag},
    spec::{Reference, ToolSpec},
    store::InputKind,
    toolchain::host_cpu,
};

pub(super) struct BuildPlanner<'a> {
    host: &'a HostInfo<'a>,
    compilers: CompilerFinder<'a>,
    host_files: HostFileFinder<'a>,
}

/// The pinned source of a build, and its resources.
pub(super) struct BuildSources<'a> {
    pub pin: &'a Pin,
    pub is_fork: bool,
    /// Whether `pin` is a checkout that `stack develop` has named.
    pub is_checkout: bool,
    /// Whether this package or one below it is developed.
    pub is_incremental: bool,
    pub resources: Vec<(&'a Resource, Pin)>,
}

impl BuildSources<'_> {
    /// A recipe that lists git among its tools gets a `.git` in each of its sources that is a commit.
    fn git_directories(&self, subject: &WhenContext<'_>, rendered: &RenderedRecipe) -> Vec<StepKind> {
        // A recipe for release 1 may make a repository of its own, which fails in a checkout.
        let mut commands = rendered.prepare.iter().chain(&rendered.steps);
        if rendered.tools.iter().all(|tool| tool.name != "git")
            || commands.any(|argv| argv.join(" ").contains("git init"))
        {
            return Vec::new();
        }
        let own = (None, self.pin, subject.recipe.source.as_ref());
        let of_resources = self
            .resources
            .iter()
            .map(|(resource, pin)| (Some(resource.name.clone()), pin, None));
        let commits = [own]
            .into_iter()
            .chain(of_resources)
            .filter(|(_, pin, _)| matches!(pin, Pin::Commit { .. }));
        commits
            .map(|(resource, pin, source)| StepKind::AddGitDirectory {
                resource,
                tag: release_tag(pin, source),
            })
            .collect()
    }
}

impl<'a> BuildPlanner<'a> {
    pub fn new(host: &'a HostInfo<'a>) -> Self {
        Self {
            host,
            compilers: CompilerFinder::new(host),
            host_files: HostFileFinder::new(host),
        }
    }

    pub fn plan(
        &mut self,
        subject: &WhenContext<'_>,
        sources: BuildSources<'_>,
        rendered: RenderedRecipe,
        inherited: Exports,
    ) -> Result<PlannedBuild> {
        let (name, host, pin) = (&subject.recipe.name, self.host, sources.pin);
        let system_name = rendered.system.ok_or_else(|| {
            let error = recipe_lacks(name, subject.version, "`build` that applies");
            error
                .at(&subject.recipe.rules[0].span)
                .help("set one at the top of the file")
        })?;
        let system = build_system(system_name);
        let with_own = host.settings.with_own(&subject.recipe.settings);
        let settings = PackageSettings::new(&rendered, inherited, host, &with_own);
        let mut all_tools: Vec<ToolSpec> = system.tools().iter().map(|tool| ToolSpec::any_version(tool)).collect();
        if !rendered.patches.is_empty() {
            all_tools.push(ToolSpec::any_version("patch"));
        }
        all_tools.extend(rendered.tools.iter().cloned());
        let downloads = self.downloads(system, &all_tools, &settings, subject.dependencies)?;
        let has_downloaded_compiler = downloads.downloads.iter().any(|download| download.is_compiler());
        let compilers = if has_downloaded_compiler || downloads.hides_host() {
            Arc::default()
        } else {
            self.compilers
                .for_build(&rendered.languages, rendered.is_strict, name)?
        };
        let config = self.config(subject, &sources, &settings, &compilers, &downloads)?;
        let (env, steps) = systems::commands(system, &config)?;

        let mut inputs = Vec::new();
        inputs.add(InputKind::BuildSystem, system_name.name());
        settings.add_inputs(&mut inputs);
        if let Some(environment) = self.visible_python_environment(system, subject.dependencies) {
            inputs.add(InputKind::PythonEnvironment, environment);
        }
        let mut native = NativeFlagDetector::new(name);
        let of_graph = GraphTools::new(host.machine, subject.dependencies, &all_tools);
        let (mut tools, host_tools) = if host.options.portable {
            (DeclaredTools::default(), Vec::new())
        } else {
            (
                self.host_files.tools(&of_graph.others(&rendered.tools), &mut native)?,
                self.with_project_demands(of_graph.others(&all_tools)),
            )
        };
        tools.programs.extend(of_graph.programs);
        let mut host_files = tools.hashed;
        host_files.extend(self.files_in_settings(&settings, &compilers, &downloads, &mut native)?);
        check_native_flags(subject, &compilers, &mut native)?;

        // ccache is a program of the machine, and knows a compiler only by its path and its time. A kept build directory
        // would go on calling it after it is removed.
        let ccache =
            ccache_options(system, pin, &settings).filter(|_| !has_downloaded_compiler && !sources.is_incremental);
        let (checks, check_origins) = install_checks(&rendered)?;
        let resources = sources.resources.into_iter();
        let resources: Vec<_> = resources.map(|(resource, pin)| (resource.name.clone(), pin)).collect();
        let spec = BuildSpec {
            name: name.clone(),
            version: subject.version.clone(),
            source: match pin {
                Pin::Tree { path, .. } if sources.is_checkout => SourceId::Checkout(path.clone()),
                _ => pin.into(),
            },
            submodules: rendered.submodules.clone(),
            resources: resources.iter().map(|(name, pin)| (name.clone(), pin.into())).collect(),
            is_strict: rendered.is_strict,
            patches: rendered
                .patches
                .iter()
                .map(|(_, content)| Digest::of(content))
                .collect(),
            variants: subject.variants.clone(),
            settings: inputs,
            dependencies: subject.dependencies.iter().map(direct_dependency).collect(),
            downloads: downloads.downloads,
            compilers: compilers.all.clone(),
            host_files,
            platform: Platform {
                system: downloads.system,
                native_cpu: native.asks_for_cpu.then(host_cpu).transpose()?,
            },
            programs: tools.programs.into_iter().chain(compilers.programs.clone()).collect(),
            env,
            steps,
            checks,
            may_name_build_dir: rendered.may_name_build_dir,
        };
        Ok(PlannedBuild {
            spec: Arc::new(spec),
            pin: pin.clone(),
            is_fork: sources.is_fork,
            resources,
            patches: rendered.patches,
            system: system_name,
            compilers: compilers.declared.clone(),
            languages: rendered.languages,
            host_tools,
            check_origins,
            ccache,
            memory_per_job: rendered.memory_per_job,
            cpus: rendered.cpus,
        })
    }

    fn downloads(
        &self,
        system: &dyn BuildSystem,
        tools: &[ToolSpec],
        settings: &PackageSettings<'_>,
        dependencies: &[Dependency],
    ) -> Result<BuildDownloads> {
        // A recipe with no language may still name a compiler, in a template or through what a dependency exports.
        let names_compiler = |placeholder: String| {
            settings
                .words()
                .iter()
                .flat_map(|(_, words)| words)
                .any(|word| word.contains(&placeholder))
        };
        let uses_compiler = self.host.downloads.compiler.as_ref().is_some_and(|compiler| {
            !settings.rendered.languages.is_empty() || names_compiler(compiler.prefix().to_string())
        });
        let optional = system.optional_tools().iter().map(|tool| ToolSpec::any_version(tool));
        let tools: Vec<ToolSpec> = tools.iter().cloned().chain(optional).collect();
        BuildDownloads::new(self.host, &tools, uses_compiler, dependencies)
    }

    /// Adds the versions that `[toolchain]` asks of these tools.
    fn with_project_demands(&self, mut tools: Vec<ToolSpec>) -> Vec<ToolSpec> {
        let demands = self.host.options.tools.iter();
        let relevant: Vec<_> = demands
            .filter(|demand| tools.iter().any(|tool| tool.name == demand.name))
            .cloned()
            .collect();
        tools.extend(relevant);
        tools.sort();
        tools.dedup();
        tools
    }

    fn compiler_paths(
        &self,
        settings: &PackageSettings<'_>,
        downloads: &BuildDownloads,
    ) -> Result<Option<CompilerPaths>> {
        let languages = &settings.rendered.languages;
        let (Some(compiler), Some(toolchain), false) = (
            &self.host.downloads.compiler,
            &self.host.toolchain,
            languages.is_empty(),
        ) else {
            return Ok(None);
        };
        let mut programs = Vec::new();
        for (language, invocation) in toolchain
            .programs
            .iter()
            .filter(|(language, _)| languages.contains(language))
        {
            programs.push((*language, Arg::parse(&invocation.program.to_string_lossy())?));
        }
        Ok(Some(CompilerPaths {
            programs,
            runtime_lib: Arg::Download(compiler.runtime.key.name.clone()).subpath("lib"),
            sysroot: compiler.prefix().subpath(&compiler.sysroot),
            externals: downloads.externals,
        }))
    }

    fn config(
        &self,
        subject: &WhenContext<'_>,
        sources: &BuildSources<'_>,
        settings: &PackageSettings<'_>,
        compilers: &BuildCompilers,
        downloads: &BuildDownloads,
    ) -> Result<BuildSystemInput> {
        let (rendered, host) = (settings.rendered, self.host);
        let flags = settings
            .flags
            .iter()
            .map(|(setting, value)| (*setting, Arg::from((*value).to_owned())));
        Ok(BuildSystemInput {
            name: subject.recipe.name.clone(),
            version: subject.version.clone(),
            recipe_span: subject.recipe.rules[0].span.clone(),
            args: parse_words(&rendered.args)?,
            env: parse_variables(settings.inherited.env.iter().chain(&rendered.env))?,
            inherited_cmake: parse_variables(&settings.inherited.cmake)?,
            inherited_paths: settings
                .inherited
                .paths
                .iter()
                .map(|(name, directories)| Ok((name.clone(), parse_words(directories)?)))
                .collect::<Result<_>>()?,
            resources: sources
                .resources
                .iter()
                .map(|(resource, _)| (resource.name.clone(), resource.written_name.clone()))
                .collect(),
            git_directories: sources.git_directories(subject, rendered),
            uses_build_dir: rendered.uses_build_dir,
            lists_ninja: rendered.tools.iter().any(|tool| tool.name == "ninja"),
            prepare: rendered
                .prepare
                .iter()
                .map(|argv| parse_words(argv))
                .collect::<Result<_>>()?,
            steps: rendered
                .steps
                .iter()
                .map(|argv| parse_words(argv))
                .collect::<Result<_>>()?,
            subdir: rendered.subdir.clone(),
            patch_count: rendered.patches.len(),
            has_python: wheel::interpreter(subject.dependencies).is_some(),
            family: host.toolchain.as_ref().map(|toolchain| Arc::clone(&toolchain.family)),
            compilers: compilers.declared.clone(),
            downloaded_compiler: self.compiler_paths(settings, downloads)?,
            program_dirs: downloads.program_dirs(),
            locked_shell: downloads.locked_shell(),
            flags: flags.collect(),
            target_flags: settings.target.map(|target| target.flags.clone()).unwrap_or_default(),
            build_type: settings.build_type.to_owned(),
            is_incremental: sources.is_incremental,
            cxxstd: settings.cxxstd.map(str::to_owned),
        })
    }

    /// The path of the Python environment, if the build can see it and so could write it into the prefix.
    fn visible_python_environment(&self, system: &dyn BuildSystem, dependencies: &[Dependency]) -> Option<String> {
        if system.installs_wheel() || self.host.externals.values().all(|external| external.python.is_none()) {
            return None;
        }
        let visible = runtime_closure(dependencies.iter().map(|dependency| &dependency.package));
        let python = visible
            .iter()
            .find_map(|package| package.of_machine()?.python.as_ref())?;
        Some(python.environment.prefix.display().to_string())
    }

    fn files_in_settings(
        &mut self,
        settings: &PackageSettings<'_>,
        compilers: &BuildCompilers,
        downloads: &BuildDownloads,
        native: &mut NativeFlagDetector<'_>,
    ) -> Result<Vec<HostFileGroup>> {
        let mut host_files = Vec::new();
        for (kind, words) in settings.words() {
            native.check_value(&kind, &words.join(" "))?;
            if downloads.hides_host() {
                continue;
            }
            let named = self.host_files.named_by(&words, &compilers.all)?;
            if !named.files.is_empty() {
                let kind = InputKind::FilesOf(Box::new(kind));
                native.check_files(&kind, &named.native_flags)?;
                host_files.push(HostFileGroup {
                    kind,
                    files: named.files.into_iter().collect(),
                });
            }
        }
        Ok(host_files)
    }
}

fn check_native_flags(
    subject: &WhenContext<'_>,
    compilers: &BuildCompilers,
    native: &mut NativeFlagDetector<'_>,
) -> Result<()> {
    for value in subject.variants.values() {
        native.asks_for_cpu |= value.words().iter().any(|word| word.eq_ignore_ascii_case("native"));
    }
    for compiler in &compilers.all {
        let kind = InputKind::CompilerPart(compiler.language.name().to_owned(), "flags".to_owned());
        native.check_value(&kind, &compiler.invocation.flags.join(" "))?;
        native.check_files(&kind, &compiler.native_flags)?;
    }
    Ok(())
}

fn direct_dependency(dependency: &Dependency) -> DirectDependency {
    let package = &dependency.package;
    DirectDependency {
        name: package.key.name.clone(),
        hash: package.key.hash.clone(),
        build_only: dependency.build_only,
        external_inputs: if package.external().is_some() {
            package.inputs()
        } else {
            Vec::new()
        },
    }
}

fn install_checks(rendered: &RenderedRecipe) -> Result<(Vec<InstallCheck>, Vec<CheckOrigin>)> {
    let (mut checks, mut origins) = (Vec::new(), Vec::new());
    for check in &rendered.checks {
        let contains = check.contains.as_deref().map(Arg::parse).transpose()?;
        checks.push(InstallCheck {
            glob: check.glob.clone(),
            contains,
        });
        origins.push(CheckOrigin {
            promised_by: check.promised_by.clone(),
            span: check.span.clone(),
        });
    }
    Ok((checks, origins))
}

fn ccache_options(system: &dyn BuildSystem, pin: &Pin, settings: &PackageSettings<'_>) -> Option<CcacheOptions> {
    // A release is compiled only once, and each miss makes ccache preprocess the file twice.
    let is_release = matches!(
        pin,
        Pin::Archive { .. }
            | Pin::Commit {
                reference: Reference::Tag(_),
                ..
            }
    );
    let method = system
        .ccache_method()
        .filter(|_| settings.rendered.ccache.unwrap_or(!is_release))?;
    let overridden = settings.overridden_languages();
    let mut compilers = Vec::new();
    for (language, cmake_name) in [(Language::C, "C"), (Language::Cxx, "CXX")] {
        if settings.rendered.languages.contains(&language) && !overridden.contains(&language) {
            compilers.push((language.variable().to_owned(), cmake_name.to_owned()));
        }
    }
    (!compilers.is_empty()).then_some(CcacheOptions { method, compilers })
}
