//! Settles one node of the graph into a package with a hash.

use std::{collections::BTreeMap, sync::Arc};

use super::{
    Build, Dependency, Exports, Form, HostInfo, Package, closure, inputs, placeholder,
    rules::{Applied, Subject, UNKNOWN_VERSION, applications, render_all},
    survey,
};
use crate::{
    base::error::{Error, ErrorKind, Result},
    recipe::{BuildSystem, Context, Instructions, Language, Value, Variants},
    resolve::Node,
    source::Pin,
    spec::{BuildSetting, Name, Version},
    store::{Input, Key, Store},
    toolchain::{Compiler, External},
};

pub(super) struct Concretizer<'a> {
    survey: &'a HostInfo<'a>,
    providers: &'a BTreeMap<Name, Name>,
    store: &'a Store,
    context: Context,
    compilers: BTreeMap<Language, Arc<Compiler>>,
}

/// What is settled of a package before its hash is known.
struct Draft {
    version: Version,
    inputs: Vec<Input>,
    exports: Exports,
}

impl<'a> Concretizer<'a> {
    pub fn new(survey: &'a HostInfo<'a>, providers: &'a BTreeMap<Name, Name>, store: &'a Store) -> Self {
        let context = survey::context(survey.toolchain.as_ref(), &survey.settings, &survey.target);
        Self { survey, providers, store, context, compilers: BTreeMap::new() }
    }

    pub fn settle(
        &mut self,
        node: &Node,
        depends: Vec<Dependency>,
        pin: Option<&Pin>,
        added: &[Instructions],
    ) -> Result<Package> {
        let variants = self.name_architectures(node)?;
        let key_of = |draft: &Draft| Key {
            name: node.name().clone(),
            version: draft.version.clone(),
            hash: inputs::hash(&draft.inputs),
        };
        let (key, draft, form, prefix, padded_prefix);
        if let Some(found) = self.survey.externals.get(node.name()) {
            let mut found = found.clone();
            draft = self.external(node, &variants, &mut found)?;
            key = key_of(&draft);
            (prefix, padded_prefix) = (found.prefix.clone(), found.prefix.clone());
            form = Form::External {
                stub_links: found.paths.get("stubs").map(|_| self.store.stub_links(&key)),
                found: Box::new(found),
            };
        } else {
            let build;
            (draft, build) = self.built(node, &variants, &depends, pin.expect("each source is pinned"), added)?;
            key = key_of(&draft);
            (prefix, padded_prefix) = (self.store.link(&key), self.store.prefix(&key));
            form = Form::Built(Box::new(build));
        }
        let mut exports = Exports::default();
        depends
            .iter()
            .filter(|dependency| !dependency.build_only)
            .for_each(|dependency| exports.add(&dependency.package.exports));
        exports.add(&draft.exports);
        let from_working_tree = matches!(pin, Some(Pin::Tree { .. }))
            || depends.iter().any(|dependency| dependency.package.from_working_tree);
        let recipe = Arc::clone(&node.recipe);
        Ok(Package {
            key,
            recipe,
            variants,
            prefix,
            padded_prefix,
            depends,
            exports,
            inputs: draft.inputs,
            from_working_tree,
            form,
        })
    }

    /// The node's variants, with `native` GPUs named.
    fn name_architectures(&self, node: &Node) -> Result<Variants> {
        let mut variants = node.variants.clone();
        for family in &self.survey.machine.families.devices {
            let Some(value) = variants.get_mut(&family.variant) else { continue };
            let uses_device = node.edges.iter().any(|edge| edge.name == family.package);
            if !uses_device && !value.words().iter().any(|word| word.eq_ignore_ascii_case("native")) {
                continue;
            }
            let names = self.survey.machine.architectures(family, &value.words())?;
            let allowed = node.recipe.variants[&family.variant].values.as_ref();
            let is_refused = |name: &&String| allowed.is_some_and(|allowed| !allowed.contains(name));
            if names.iter().any(|name| is_refused(&name)) || (names.len() > 1 && !matches!(value, Value::Many(_))) {
                let found = Value::Many(names).show(&family.variant);
                return Err(Error::new(
                    ErrorKind::NoSolution,
                    format!("this machine has `{found}`, which {} does not take", node.name()),
                )
                .help(format!("name an architecture; `stack info {}` lists them", node.name())));
            }
            *value = match value {
                Value::Many(_) => Value::Many(names),
                _ => Value::One(names.into_iter().collect()),
            };
        }
        Ok(variants)
    }

    fn context_of(&self, version: &Version, variants: &Variants, prefix: &str) -> Context {
        let variants: BTreeMap<String, &Value> =
            variants.iter().map(|(name, value)| (name.identifier(), value)).collect();
        self.context.clone().with("version", version).with("variants", variants).with("prefix", prefix)
    }

    fn external(&self, node: &Node, variants: &Variants, found: &mut External) -> Result<Draft> {
        let (recipe, name) = (&*node.recipe, node.name());
        let version = found.version.clone().map_or_else(|| UNKNOWN_VERSION.parse(), Ok)?;
        // What was not demanded is unknown; templates still need a value to render.
        let mut assumed: Variants =
            recipe.variants.iter().map(|(name, variant)| (name.clone(), variant.default.clone())).collect();
        assumed.extend(variants.clone());
        let context = self.context_of(&version, &assumed, &found.prefix.to_string_lossy()).with("paths", &found.paths);
        let subject = Subject { recipe, version: &version, variants, depends: &[], providers: self.providers };
        let mut applied = Applied::default();
        for rule in subject.matching_rules(self.survey)? {
            for (context, promised_by) in applications(rule, variants, &context) {
                applied.add_exports(&rule.instructions, &context)?;
                applied.add_proofs(&rule.instructions, &context, &promised_by)?;
            }
        }
        let mut witnesses = Vec::new();
        for mut check in applied.checks {
            // Distributions keep in lib64 or lib/TRIPLET what a build puts into lib.
            check.glob = check
                .glob
                .strip_prefix("lib/")
                .map_or(check.glob.clone(), |rest| format!("{{lib,lib64,lib/*-linux-*}}/{rest}"));
            let mut files = check.witnesses(&found.prefix)?;
            if files.is_empty() && (!check.promised_by.is_empty() || recipe.detect.is_none()) {
                let spec = format!("{name} {}", check.promised_by);
                return Err(Error::new(
                    ErrorKind::NoSolution,
                    format!("{} does not hold `{}`: it has no {check}", found.prefix.display(), spec.trim()),
                )
                .help(format!("name another with `--external {name}=DIR`")));
            }
            witnesses.append(&mut files);
        }
        // With a prefix of its own and no `files`, the whole of it is hashed, and the witnesses add nothing.
        if found.files.is_empty() && crate::toolchain::is_system_directory(&found.prefix) {
            found.files = witnesses;
        }
        let inputs = inputs::of_external(name, &version, found, &self.survey.machine.digest_of(found)?);
        Ok(Draft { version, inputs, exports: applied.exports })
    }

    fn built(
        &mut self,
        node: &Node,
        variants: &Variants,
        depends: &[Dependency],
        pin: &Pin,
        added: &[Instructions],
    ) -> Result<(Draft, Build)> {
        let (recipe, name, survey) = (&*node.recipe, node.name(), self.survey);
        let version = node.version().expect("a package that is built has a version");
        let subject = Subject { recipe, version, variants, depends, providers: self.providers };
        let mut context = self
            .context_of(version, variants, &placeholder::prefix_of(name))
            .with("source", placeholder::SOURCE)
            .with("jobs", placeholder::JOBS);
        // Walking all that is below takes time in a large graph, and most recipes never ask.
        if !added.is_empty() || recipe.rules[0].span.text.content.contains("deps") {
            let below = closure(depends.iter().map(|dependency| &dependency.package));
            let symbolic = |package: &Package| match package.external() {
                Some(found) => found.prefix.to_string_lossy().into_owned(),
                None => placeholder::prefix_of(&package.key.name),
            };
            context = context.with("deps", dependency_names(below.into_iter(), self.providers, symbolic));
        }
        let mut applied = Applied::default();
        for rule in subject.matching_rules(survey)? {
            for (context, promised_by) in applications(rule, variants, &context) {
                applied.add(&rule.instructions, &context, &promised_by)?;
            }
        }
        for instructions in added {
            let environ: BTreeMap<_, _> = survey.machine.environ.variables().collect();
            applied.add(instructions, &context.clone().with("environ", environ), "")?;
        }

        let refuse = |what: &str| {
            Error::usage(format!("the recipe of {name}@{version} has no {what}")).at(&recipe.rules[0].span)
        };
        let system =
            applied.system.ok_or_else(|| refuse("`build` that applies").help("set one at the top of the file"))?;
        if system == BuildSystem::Script && applied.steps.is_empty() {
            return Err(refuse("`steps`")
                .help("a `script` build is its steps, such as [[\"sh\", \"build.sh\", \"{{ prefix }}\"]]"));
        }
        if system == BuildSystem::Script && !applied.args.is_empty() {
            return Err(refuse("configure step to take `args`")
                .help("a `script` build takes its arguments in `steps`, or through `env`"));
        }
        if system == BuildSystem::Pip && super::wheel::interpreter(depends).is_none() {
            return Err(refuse("Python for pip to run on").help("add \"python\" to its `depends`"));
        }
        let uses = |language| applied.languages.contains(&language);
        let flags = [
            (BuildSetting::Cppflags, uses(Language::C) || uses(Language::Cxx)),
            (BuildSetting::Cflags, uses(Language::C)),
            (BuildSetting::Cxxflags, uses(Language::Cxx)),
            (BuildSetting::Fflags, uses(Language::Fortran)),
            (BuildSetting::Ldflags, !applied.languages.is_empty()),
        ];
        let given = |(setting, used): (BuildSetting, bool)| {
            Some((setting.key(), survey.settings.get(setting).filter(|flags| used && !flags.is_empty())?.to_owned()))
        };
        let build = Build {
            pin: pin.clone(),
            family: survey.toolchain.as_ref().map(|toolchain| Arc::clone(&toolchain.family)),
            compilers: applied
                .languages
                .iter()
                .map(|language| self.compiler(*language, name))
                .collect::<Result<_>>()?,
            flags: flags.into_iter().filter_map(given).collect(),
            target_flags: survey.target.flags.clone(),
            build_type: survey.build_type().to_owned(),
            cxxstd: survey.settings.get(BuildSetting::Cxxstd).filter(|_| uses(Language::Cxx)).map(str::to_owned),
            inherited: self.inherited(variants, depends).map_err(|error| error.note(format!("needed by {name}")))?,
            system,
            submodules: applied.submodules,
            patches: applied.patches,
            tools: applied.tools,
            args: applied.args,
            env: applied.env,
            prepare: applied.prepare,
            steps: applied.steps,
            subdir: applied.subdir,
            checks: applied.checks,
            memory_per_job: applied.memory_per_job,
            cpus: applied.cpus,
            ccache: applied.ccache,
            may_name_build_dir: applied.may_name_build_dir,
        };
        let inputs = inputs::of_build(name, version, variants, &build, depends, survey)?;
        Ok((Draft { version: version.clone(), inputs, exports: applied.exports }, build))
    }

    fn compiler(&mut self, language: Language, package: &Name) -> Result<Arc<Compiler>> {
        if !self.compilers.contains_key(&language) {
            let compiler = self.survey.machine.compiler(self.survey.toolchain.as_ref(), language, package.as_str())?;
            self.compilers.insert(language, Arc::new(compiler));
        }
        Ok(Arc::clone(&self.compilers[&language]))
    }

    /// The dependencies' exports and their device compilers' variables. A toolkit that cannot do the job is refused here.
    fn inherited(&self, variants: &Variants, depends: &[Dependency]) -> Result<Exports> {
        let mut inherited = Exports::default();
        for Dependency { package, .. } in depends {
            inherited.add(&package.exports);
            for family in
                self.survey.machine.families.devices.iter().filter(|family| family.package == package.key.name)
            {
                let (Some(toolkit), Some(host)) = (package.external(), &self.survey.toolchain) else { continue };
                if let Some(version) = &toolkit.version {
                    self.survey.machine.check_host(family, version, host)?;
                    let architectures = variants.get(&family.variant).map(Value::words).unwrap_or_default();
                    architectures
                        .iter()
                        .try_for_each(|architecture| family.check_architecture(version, architecture))?;
                }
                inherited.env.extend(render_all(&family.env, &self.context.clone().with("prefix", &toolkit.prefix))?);
            }
        }
        Ok(inherited)
    }
}

/// `deps` as templates see it. A provider is there under its virtual's name too.
pub(super) fn dependency_names<'a>(
    packages: impl Iterator<Item = &'a Arc<Package>>,
    providers: &BTreeMap<Name, Name>,
    prefix_of: impl Fn(&Package) -> String,
) -> BTreeMap<String, BTreeMap<String, String>> {
    let mut names = BTreeMap::new();
    for package in packages {
        let paths = package.external().into_iter().flat_map(|found| &found.paths);
        let mut fields: BTreeMap<_, _> =
            paths.map(|(key, path)| (key.replace('-', "_"), path.to_string_lossy().into_owned())).collect();
        fields.extend([
            ("prefix".to_owned(), prefix_of(package)),
            ("version".to_owned(), package.key.version.to_string()),
        ]);
        let virtuals = providers.iter().filter(|(_, provider)| **provider == package.key.name).map(|(name, _)| name);
        names.extend(virtuals.chain([&package.key.name]).map(|name| (name.identifier(), fields.clone())));
    }
    names
}
