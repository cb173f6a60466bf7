//! `doctor` and `toolchain list`: what this machine has, what is missing, and how to get it.

use std::{collections::BTreeSet, sync::Arc};

use bytesize::ByteSize;
use serde::Serialize;

use super::{Session, settings::Externals};
use crate::{
    base::error::{Error, Result},
    build::ResourceLimits,
    process,
    recipe::{Catalog, Language, Recipe},
    spec::Name,
    toolchain::{External, Python, Toolchain},
};

/// With less free space than this, `doctor` recommends `gc`.
const LOW_SPACE_BYTES: u64 = 2 << 30;

#[derive(Serialize)]
pub struct Diagnosis {
    pub findings: Vec<Finding>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Section {
    Compilers,
    Tools,
    Externals,
    Cache,
    Limits,
}

#[derive(Serialize)]
pub struct Finding {
    pub section: Section,
    pub name: String,
    /// What was found, or what is wrong.
    pub message: String,
    #[serde(rename = "lacks")]
    pub is_missing: bool,
    /// How to get what is missing.
    pub help: Vec<String>,
}

impl Section {
    fn found(self, name: impl ToString, message: impl ToString) -> Finding {
        Finding {
            section: self,
            name: name.to_string(),
            message: message.to_string(),
            is_missing: false,
            help: vec![],
        }
    }

    fn missing(self, name: impl ToString, message: impl ToString, help: impl ToString) -> Finding {
        Finding {
            is_missing: true,
            help: vec![help.to_string()],
            ..self.found(name, message)
        }
    }

    fn failed(self, name: impl ToString, error: &Error) -> Finding {
        self.missing(name, &error.message, error.helps.join("; "))
    }
}

pub fn toolchains(session: &Session) -> Result<Diagnosis> {
    let configured = session.settings.externals(session.settings.lane()?);
    Ok(Diagnosis {
        findings: compilers(session, &session.catalog()?, &configured)?,
    })
}

/// Something that is missing does not fail the command, because few users need every tool and external.
pub fn doctor(session: &Session) -> Result<Diagnosis> {
    let catalog = session.catalog()?;
    let configured = session.settings.externals(session.settings.lane()?);
    let recipes: Vec<_> = catalog
        .names()?
        .iter()
        .filter_map(|name| catalog.find(name).ok().flatten())
        .collect();
    let mut findings = compilers(session, &catalog, &configured)?;
    findings.extend(tools(session, &recipes));
    findings.extend(externals(session, &recipes, &configured));
    findings.extend(cache(session));
    findings.extend(limits(session)?);
    Ok(Diagnosis { findings })
}

fn compilers(session: &Session, catalog: &Catalog, configured: &Externals) -> Result<Vec<Finding>> {
    let machine = &session.machine;
    let default = machine.toolchain(None);
    let programs = |toolchain: &Toolchain| {
        toolchain
            .programs
            .values()
            .map(|found| found.program.display().to_string())
            .collect::<Vec<_>>()
            .join(" ")
    };
    let mut findings = Vec::new();
    for toolchain in machine.toolchains() {
        let mut message = programs(&toolchain);
        if matches!(&default, Ok(Some(default)) if programs(default) == message) {
            if toolchain.chosen_by.is_empty() {
                message += " (default)";
            } else {
                message += &format!(" (default, by {})", toolchain.chosen_by.join(" and "));
            }
        }
        findings.push(Section::Compilers.found(toolchain.label(), message));
    }
    let has_c_and_cxx = default.and_then(|default| {
        machine.compiler(default.as_ref(), Language::C, "a usual recipe")?;
        machine.compiler(default.as_ref(), Language::Cxx, "a usual recipe")?;
        Ok(())
    });
    if let Err(error) = has_c_and_cxx {
        findings.push(Section::Compilers.failed("default", &error));
    }
    for family in &machine.families.devices {
        if let Some(recipe) = catalog.find(&family.package)?
            && let Ok(toolkit) = detect(session, &recipe, configured)
        {
            let version = toolkit.version.map(|version| format!("@{version}")).unwrap_or_default();
            let message = format!("{} (device)", toolkit.prefix.join(&family.program).display());
            findings.push(Section::Compilers.found(format!("{}{version}", family.name), message));
        }
    }
    Ok(findings)
}

fn tools(session: &Session, recipes: &[Arc<Recipe>]) -> Vec<Finding> {
    let mut tools = BTreeSet::from(["git", "patch"]);
    for rule in recipes.iter().flat_map(|recipe| &recipe.rules) {
        tools.extend(rule.instructions.tools.iter().map(|tool| tool.name.as_str()));
        if let Some(system) = rule.instructions.build {
            tools.extend(crate::plan::build_system(system).tools().iter().copied());
        }
    }
    let finding = |tool| match session.machine.tool(tool) {
        Some(path) => Section::Tools.found(tool, path.display()),
        None => Section::Tools.missing(tool, "not on PATH", session.machine.install_command(&[tool])),
    };
    tools.into_iter().map(finding).collect()
}

fn externals(session: &Session, recipes: &[Arc<Recipe>], configured: &Externals) -> Vec<Finding> {
    let mut findings = Vec::new();
    for recipe in recipes {
        let name = &recipe.name;
        let is_configured = configured.contains_key(name);
        if recipe.source.is_some() && !is_configured {
            continue;
        }
        findings.push(match detect(session, recipe, configured) {
            Ok(external) => {
                let version = external.version.map(String::from).unwrap_or_default();
                Section::Externals.found(name, format!("{version} {}", external.prefix.display()).trim())
            }
            Err(error) => {
                let hint = recipe.detect.as_ref().and_then(|detect| detect.hint.as_ref());
                let hint = hint.map(|hint| format!("{hint}, or ")).unwrap_or_default();
                let message = if is_configured {
                    error.message.as_str()
                } else {
                    "not found"
                };
                Section::Externals.missing(name, message, format!("{hint}name one with `--external {name}=DIR`"))
            }
        });
    }
    findings
}

/// Looks for an external in its configured prefix. A Python module without one is looked for in Python's.
fn detect(session: &Session, recipe: &Recipe, configured: &Externals) -> Result<External> {
    let mut prefix = configured.get(&recipe.name);
    if prefix.is_none() && recipe.detect.as_ref().is_some_and(|detect| detect.python.is_some()) {
        prefix = configured.get(&Python::PACKAGE.parse::<Name>()?);
    }
    let prefix = prefix.cloned().unwrap_or(Ok(None))?;
    session.machine.external(recipe, prefix.as_deref(), |_| Ok(()))
}

fn cache(session: &Session) -> [Finding; 4] {
    let store = &session.store;
    let existing = store
        .cache
        .ancestors()
        .find(|directory| directory.exists())
        .unwrap_or(&store.cache);
    let free = rustix::fs::statvfs(existing).map_or(0, |disk| disk.f_bavail * disk.f_frsize);
    let space = if free < LOW_SPACE_BYTES {
        let help = "run `stack cache gc`, or choose another disk with `--cache-dir DIR`";
        Section::Cache.missing("free space", ByteSize(free), help)
    } else {
        Section::Cache.found("free space", ByteSize(free))
    };
    let writing = match store.locks.try_exclusive(&store.layout.lock("doctor")) {
        Ok(_) => Section::Cache.found("writing", "works"),
        Err(error) => Section::Cache.failed("writing", &error),
    };
    let count = store.entries().map_or(0, |entries| entries.len());
    [
        Section::Cache.found("directory", store.cache.display()),
        Section::Cache.found("prefixes", count),
        space,
        writing,
    ]
}

fn limits(session: &Session) -> Result<[Finding; 3]> {
    let system = session.machine.system()?;
    let libc: Vec<&str> = system.libc.split(' ').take(2).collect();
    let system = format!("{}, {}, {}", system.release, libc.join(" "), std::env::consts::ARCH);
    let limits = ResourceLimits::of_this_process();
    let jobs = format!(
        "{} by default, for {} CPUs and {}",
        limits.default_jobs(),
        limits.cpus,
        ByteSize(limits.memory)
    );
    let sandbox = if process::sandbox_is_available() {
        Section::Limits.found(
            "sandbox",
            "Landlock keeps builds from writing outside their directories",
        )
    } else {
        Section::Limits.missing(
            "sandbox",
            "this kernel has no Landlock, so builds run unconfined",
            "use Linux 5.19 or newer, with `landlock` in its `lsm=` list",
        )
    };
    Ok([
        Section::Limits.found("system", system),
        Section::Limits.found("jobs", jobs),
        sandbox,
    ])
}
