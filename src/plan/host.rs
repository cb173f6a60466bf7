//! What this machine contributes to a graph. The machine may refuse a graph, but it never changes one.

use std::{collections::BTreeMap, path::PathBuf};

use crate::{
    base::error::{Error, Result},
    recipe::{Language, TemplateContext},
    resolve::{Graph, Node, VersionChoice},
    spec::{BuildSetting, BuildSettings, Name},
    toolchain::{External, Machine, Python, System, Target, Toolchain},
};

const DEFAULT_BUILD_TYPE: &str = "Release";

pub struct HostInfo<'a> {
    pub(super) machine: &'a Machine,
    pub(super) toolchain: Option<Toolchain>,
    pub(super) settings: BuildSettings,
    pub(super) target: Target,
    pub(super) system: System,
    pub(super) externals: BTreeMap<Name, External>,
}

impl<'a> HostInfo<'a> {
    /// This needs no network, so call it before pinning sources. `named` has the prefixes that the user gave for
    /// externals.
    pub fn new(
        machine: &'a Machine,
        graph: &Graph,
        settings: &BuildSettings,
        named: &BTreeMap<Name, Option<PathBuf>>,
    ) -> Result<Self> {
        let named_for = |node: &Node| named.get(node.name()).and_then(Option::as_deref);
        let is_in_python = |node: &Node| {
            node.recipe
                .detect
                .as_ref()
                .is_some_and(|detect| detect.python.is_some())
        };
        // A graph has one Python environment, so naming it for one of its parts names it for all.
        let of_python = named.get(&Python::PACKAGE.parse::<Name>()?).and_then(Option::as_deref);
        let python_environment = graph
            .nodes
            .iter()
            .filter(|node| is_in_python(node))
            .find_map(named_for)
            .or(of_python);
        let mut externals = BTreeMap::new();
        for node in &graph.nodes {
            let VersionChoice::External(constraints) = &node.choice else {
                continue;
            };
            let accept = |found: &External| {
                let Some(version) = &found.version else { return Ok(()) };
                match constraints
                    .iter()
                    .find(|constraint| !constraint.versions.contains(version))
                {
                    Some(unmet) => Err(format!("it is {version}, and {} needs @{}", unmet.by, unmet.versions)),
                    None => Ok(()),
                }
            };
            let prefix = named_for(node).or_else(|| python_environment.filter(|_| is_in_python(node)));
            let found = machine.external(&node.recipe, prefix, accept).map_err(|error| {
                let users = graph
                    .nodes
                    .iter()
                    .filter(|user| user.dependencies.iter().any(|edge| edge.name == *node.name()));
                let users: Vec<&str> = users.map(|user| user.name().as_str()).collect();
                let error = if users.is_empty() {
                    error
                } else {
                    error.note(format!("needed by {}", users.join(", ")))
                };
                let virtuals = graph.providers.iter().filter(|(_, provider)| *provider == node.name());
                virtuals.fold(error, |error, (name, _)| {
                    error.help(format!(
                        "`^NAME` takes another provider of {name}; `stack info {name}` lists them"
                    ))
                })
            })?;
            externals.insert(node.name().clone(), found);
        }
        check_one_python(&externals)?;
        let toolchain = machine.toolchain(settings.compiler.as_ref())?;
        let target = Target::new(settings, toolchain.as_ref())?;
        Ok(Self {
            machine,
            toolchain,
            settings: settings.clone(),
            target,
            system: machine.system()?,
            externals,
        })
    }

    pub(super) fn build_type(&self) -> &str {
        self.settings.get(BuildSetting::BuildType).unwrap_or(DEFAULT_BUILD_TYPE)
    }

    /// Whether the part of a condition that is about the machine is true.
    pub(super) fn meets(&self, condition: &BuildSettings) -> bool {
        let compiler_fits = |spec| self.toolchain.as_ref().is_some_and(|toolchain| toolchain.fits(spec));
        condition.compiler.as_ref().is_none_or(compiler_fits)
            && condition.values.iter().all(|(setting, (wanted, _))| match setting {
                BuildSetting::Target => wanted.split(',').any(|name| name == self.target.name),
                BuildSetting::BuildType => wanted.split(',').any(|name| name == self.build_type()),
                BuildSetting::Cxxstd => wanted.split(',').any(|name| Some(name) == self.settings.get(*setting)),
                _ => self
                    .settings
                    .get(*setting)
                    .is_some_and(|flags| flags.contains(wanted.as_str())),
            })
    }
}

fn check_one_python(externals: &BTreeMap<Name, External>) -> Result<()> {
    let mut parts = externals
        .iter()
        .filter_map(|(name, found)| Some((name, &found.python.as_ref()?.environment)));
    let Some((first, environment)) = parts.next() else {
        return Ok(());
    };
    match parts.find(|(_, other)| !other.is_same_environment(environment)) {
        Some((name, other)) => Err(
            Error::usage(format!("{first} and {name} must be in one Python environment"))
                .note(format!(
                    "{first} is in {}, and {name} in {}",
                    environment.prefix.display(),
                    other.prefix.display()
                ))
                .help("name the environment once, with `--external python=DIR`"),
        ),
        None => Ok(()),
    }
}

/// What every template sees of the machine.
pub(super) fn context(toolchain: Option<&Toolchain>, settings: &BuildSettings, target: &Target) -> TemplateContext {
    let mut compilers = BTreeMap::new();
    if let Some(toolchain) = toolchain {
        compilers.insert("family", toolchain.family.name.clone());
        for (language, invocation) in &toolchain.programs {
            let name = if *language == Language::Cxx {
                "cxx"
            } else {
                language.name()
            };
            compilers.insert(name, invocation.program.to_string_lossy().into_owned());
        }
    }
    TemplateContext::default()
        .with("compilers", compilers)
        .with(
            "build_type",
            settings.get(BuildSetting::BuildType).unwrap_or(DEFAULT_BUILD_TYPE),
        )
        .with("cxxstd", settings.get(BuildSetting::Cxxstd))
        .with("target", &target.name)
}
