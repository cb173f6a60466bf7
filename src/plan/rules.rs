//! Applies the rules of a recipe that match, in order, and renders their templates.

use std::collections::{BTreeMap, BTreeSet};

use super::{Dependency, Exports, HostInfo, InstallCheck, Package};
use crate::{
    base::error::{Error, ErrorKind, Result},
    recipe::{BuildSystem, Context, Instructions, Language, Recipe, Rule, Template, Variants},
    resolve::Node,
    source::Submodules,
    spec::{Constraint, Name, Version},
};

/// A package as conditions see it.
pub(super) struct Subject<'a> {
    pub recipe: &'a Recipe,
    pub version: &'a Version,
    pub variants: &'a Variants,
    pub depends: &'a [Dependency],
    pub providers: &'a BTreeMap<Name, Name>,
}

/// Stands for the version of an external whose recipe cannot tell it. No condition on a version holds for it.
pub(super) const UNKNOWN_VERSION: &str = "system";

pub fn fits(constraint: &Constraint, version: &Version, variants: &Variants) -> bool {
    constraint.version.as_ref().is_none_or(|range| version.as_str() != UNKNOWN_VERSION && range.contains(version))
        && constraint
            .variants
            .iter()
            .all(|(name, wanted)| variants.get(name).is_some_and(|value| value.satisfies(&wanted.wanted)))
}

/// The version of a virtual is what its provider says that it provides, not the provider's own.
fn provides(provider: &Package, name: &Name, constraint: &Constraint) -> bool {
    let fits_provider = |constraint: &Constraint| fits(constraint, &provider.key.version, &provider.variants);
    let rules = provider.recipe.rules.iter().filter(|rule| fits_provider(&rule.condition.own));
    let mut offers = rules.flat_map(|rule| &rule.provides).filter(|offer| offer.name == *name);
    fits_provider(&Constraint { version: None, ..constraint.clone() })
        && offers.any(|offer| {
            offer.constraint.version.iter().zip(&constraint.version).all(|(offered, asked)| offered.overlaps(asked))
        })
}

impl<'a> Subject<'a> {
    /// The resolver has already avoided each conflict that it could see; those that remain are about the machine.
    pub fn matching_rules(&self, survey: &HostInfo<'_>) -> Result<Vec<&'a Rule>> {
        let matching: Vec<&Rule> = self
            .recipe
            .rules
            .iter()
            .filter(|rule| self.meets(rule) && survey.meets(&rule.condition.settings))
            .collect();
        match matching.iter().find_map(|rule| Some((rule, rule.conflict.as_ref()?))) {
            Some((rule, reason)) => {
                let compiler = survey.toolchain.iter().filter(|_| rule.condition.settings.compiler.is_some());
                let externals = self.depends.iter().filter(|dependency| dependency.package.external().is_some());
                let here: Vec<String> = compiler
                    .map(|found| format!("%{}", found.label()))
                    .chain(externals.map(|found| found.package.key.label()))
                    .collect();
                let error = Error::new(
                    ErrorKind::NoSolution,
                    format!(
                        "{}@{} cannot be built with `{}`: {reason}",
                        self.recipe.name, self.version, rule.condition
                    ),
                );
                let error =
                    if here.is_empty() { error } else { error.note(format!("this machine gives {}", here.join(", "))) };
                Err(error.help("change one of these in the spec; `%COMPILER` and `--external NAME=DIR` choose others"))
            }
            None => Ok(matching),
        }
    }

    /// Whether the part of a condition that is about the graph holds.
    pub fn meets(&self, rule: &Rule) -> bool {
        let has = |name: &Name, constraint: &Constraint| {
            let mut packages = self.depends.iter().map(|dependency| &dependency.package);
            packages.any(|package| match self.providers.get(name) {
                Some(provider) => package.key.name == *provider && provides(package, name, constraint),
                None => package.key.name == *name && fits(constraint, &package.key.version, &package.variants),
            })
        };
        fits(&rule.condition.own, self.version, self.variants)
            && rule.condition.dependencies.iter().all(|spec| has(&spec.name, &spec.constraint))
    }
}

/// Each time that a rule applies: what templates see, and the condition in the user's words.
pub fn applications(rule: &Rule, variants: &Variants, context: &Context) -> Vec<(Context, String)> {
    let Some(each) = &rule.each else {
        return vec![(context.clone(), rule.condition.to_string())];
    };
    let values = variants.get(each).into_iter().flat_map(|value| value.words());
    values.map(|value| (context.clone().with("value", value), format!("{each}={value}"))).collect()
}

/// The submodules that a build on any machine may need. Where the machine could decide that it needs all, it is all.
pub fn possible_submodules(node: &Node) -> Submodules {
    let Some(version) = node.version() else { return Submodules::default() };
    let variants: BTreeMap<_, _> = node.variants.iter().map(|(name, value)| (name.identifier(), value)).collect();
    let context = Context::default().with("version", version).with("variants", variants);
    let mut applied = Applied::default();
    let mut is_narrowed = false;
    for rule in node.recipe.rules.iter().filter(|rule| fits(&rule.condition.own, version, &node.variants)) {
        for (context, _) in applications(rule, &node.variants, &context) {
            if applied.add_submodules(&rule.instructions, &context).is_err() {
                return Submodules::default();
            }
            let is_certain = rule.condition.settings.is_empty() && rule.condition.dependencies.is_empty();
            is_narrowed |= is_certain && rule.instructions.submodules.is_some();
        }
    }
    if is_narrowed { applied.submodules } else { Submodules::default() }
}

/// The sum of the instructions that apply.
#[derive(Default)]
pub struct Applied {
    pub system: Option<BuildSystem>,
    pub tools: Vec<String>,
    pub languages: BTreeSet<Language>,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub prepare: Vec<Vec<String>>,
    pub steps: Vec<Vec<String>>,
    pub subdir: Option<String>,
    pub patches: Vec<(String, Vec<u8>)>,
    pub submodules: Submodules,
    pub checks: Vec<InstallCheck>,
    pub exports: Exports,
    pub memory_per_job: Option<u64>,
    pub cpus: Option<usize>,
    pub ccache: Option<bool>,
    pub may_name_build_dir: Vec<String>,
}

impl Applied {
    pub fn add(&mut self, instructions: &Instructions, context: &Context, promised_by: &str) -> Result<()> {
        let all = |templates: &Vec<Template>| {
            templates.iter().map(|template| template.render(context)).collect::<Result<Vec<_>>>()
        };
        self.system = instructions.build.or(self.system);
        self.tools.extend(instructions.tools.iter().cloned());
        self.languages.extend(&instructions.languages);
        self.args.extend(all(&instructions.args)?);
        self.env.extend(render_all(&instructions.env, context)?);
        self.prepare.extend(instructions.prepare.iter().map(all).collect::<Result<Vec<_>>>()?);
        self.steps.extend(instructions.steps.iter().map(all).collect::<Result<Vec<_>>>()?);
        if let Some(template) = &instructions.subdir {
            self.subdir = Some(inside(template, context, "the source")?);
        }
        for patch in &instructions.patches {
            self.patches.push((patch.file.clone(), patch.read()?));
        }
        self.add_submodules(instructions, context)?;
        self.memory_per_job = instructions.memory_per_job.or(self.memory_per_job);
        self.cpus = instructions.cpus.or(self.cpus);
        self.ccache = instructions.ccache.or(self.ccache);
        self.may_name_build_dir.extend(instructions.may_name_build_dir.iter().cloned());
        self.add_proofs(instructions, context, promised_by)?;
        self.add_exports(instructions, context)
    }

    fn add_submodules(&mut self, instructions: &Instructions, context: &Context) -> Result<()> {
        if let Some(paths) = &instructions.submodules {
            let paths = paths.iter().map(|path| path.render(context)).collect::<Result<Vec<_>>>()?;
            self.submodules.listed.get_or_insert_default().extend(paths);
        }
        self.submodules.needs.extend(instructions.submodule_needs.iter().cloned());
        Ok(())
    }

    pub fn add_proofs(&mut self, instructions: &Instructions, context: &Context, promised_by: &str) -> Result<()> {
        for check in &instructions.installs {
            self.checks.push(InstallCheck {
                glob: inside(&check.glob, context, "the prefix")?,
                contains: check.contains.as_ref().map(|text| text.render(context)).transpose()?,
                promised_by: promised_by.to_owned(),
                span: check.glob.span.clone(),
            });
        }
        Ok(())
    }

    pub fn add_exports(&mut self, instructions: &Instructions, context: &Context) -> Result<()> {
        self.exports.env.extend(render_all(&instructions.exported_env, context)?);
        self.exports.cmake.extend(render_all(&instructions.exported_cmake, context)?);
        Ok(())
    }
}

pub(super) fn render_all(
    variables: &BTreeMap<String, Template>,
    context: &Context,
) -> Result<BTreeMap<String, String>> {
    variables.iter().map(|(name, value)| Ok((name.clone(), value.render(context)?))).collect()
}

fn inside(template: &Template, context: &Context, directory: &str) -> Result<String> {
    let path = template.render(context)?;
    if path.starts_with(['/', '⟨']) || path.split('/').any(|part| part == "..") {
        return Err(Error::usage(format!("`{path}` is not a path inside {directory}"))
            .at(&template.span)
            .help(format!("write it relative to {directory}")));
    }
    Ok(path)
}
