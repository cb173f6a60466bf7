//! `doctor` and `toolchain list`: what this machine has, and how to mend what it lacks.

use std::collections::BTreeSet;

use bytesize::ByteSize;
use clap::Subcommand;
use serde_json::json;

use super::{Session, selection};
use crate::{
    base::error::{Error, Result},
    build::{self, ResourceLimits},
    process,
    recipe::Language,
    toolchain::Toolchain,
    ui::table::table,
};

#[derive(Subcommand)]
pub enum ToolchainCommand {
    /// List the host toolchains and the device compilers
    #[command(after_help = "Example:\n  stack toolchain list")]
    List,
}

struct Finding {
    section: &'static str,
    name: String,
    /// What is there, or what is wrong.
    detail: String,
    /// How to mend it, if it is a lack.
    mend: Option<String>,
}

fn found(section: &'static str, name: impl ToString, detail: impl ToString) -> Finding {
    Finding { section, name: name.to_string(), detail: detail.to_string(), mend: None }
}

fn lacking(section: &'static str, name: impl ToString, detail: impl ToString, mend: impl ToString) -> Finding {
    Finding { mend: Some(mend.to_string()), ..found(section, name, detail) }
}

fn failed(section: &'static str, name: impl ToString, error: &Error) -> Finding {
    lacking(section, name, &error.message, error.helps.join("; "))
}

pub fn toolchains(session: &Session) -> Result<()> {
    show(session, &compilers(session)?)
}

/// Lacks are not failures: few users need every tool and external.
pub fn doctor(session: &Session) -> Result<()> {
    let (machine, catalog) = (&session.machine, selection::catalog(session)?);
    let mut findings = compilers(session)?;
    let recipes: Vec<_> = catalog.names()?.iter().filter_map(|name| catalog.find(name).ok().flatten()).collect();
    let instructions = recipes.iter().flat_map(|recipe| &recipe.rules).map(|rule| &rule.instructions);
    let of_recipes = instructions.flat_map(|rule| {
        rule.tools
            .iter()
            .map(String::as_str)
            .chain(rule.build.iter().flat_map(|system| build::own_tools(*system)).copied())
    });
    for tool in of_recipes.chain(["git", "patch"]).collect::<BTreeSet<_>>() {
        findings.push(match machine.tool(tool) {
            Some(path) => found("Tools", tool, path.display()),
            None => lacking("Tools", tool, "not on PATH", machine.install_command(&[tool])),
        });
    }
    let mut named = session.config.externals.clone();
    named.extend(session.overrides.prefixes(&session.environ));
    let python = named.get(&crate::toolchain::Python::PACKAGE.parse::<crate::spec::Name>()?);
    for recipe in recipes.iter().filter(|recipe| recipe.source.is_none() || named.contains_key(&recipe.name)) {
        let name = &recipe.name;
        let is_in_python = recipe.detect.as_ref().is_some_and(|detect| detect.python.is_some());
        let prefix = named.get(name).or(python.filter(|_| is_in_python)).and_then(Option::as_deref);
        findings.push(match machine.external(recipe, prefix, |_| Ok(())) {
            Ok(external) => found(
                "Externals",
                name,
                format!("{} {}", external.version.map(String::from).unwrap_or_default(), external.prefix.display())
                    .trim(),
            ),
            Err(error) => {
                let hint = recipe
                    .detect
                    .as_ref()
                    .and_then(|detect| detect.hint.as_ref())
                    .map(|hint| format!("{hint}, or "))
                    .unwrap_or_default();
                let detail = if named.contains_key(name) { error.message.clone() } else { "not found".to_owned() };
                lacking("Externals", name, detail, format!("{hint}name one with `--external {name}=DIR`"))
            }
        });
    }
    findings.extend(cache(session));
    let (budget, system) = (ResourceLimits::of_this_process(), machine.system()?);
    let libc: Vec<&str> = system.libc.split(' ').take(2).collect();
    findings.push(found(
        "Limits",
        "system",
        format!("{}, {}, {}", system.release, libc.join(" "), std::env::consts::ARCH),
    ));
    findings.push(found(
        "Limits",
        "jobs",
        format!("{} by default, for {} CPUs and {}", budget.default_jobs(), budget.cpus, ByteSize(budget.memory)),
    ));
    findings.push(match process::sandbox_is_available() {
        true => found("Limits", "sandbox", "Landlock keeps builds from writing outside their directories"),
        false => lacking(
            "Limits",
            "sandbox",
            "this kernel has no Landlock, so builds run unconfined",
            "use Linux 5.19 or newer, with `landlock` in its `lsm=` list",
        ),
    });
    show(session, &findings)
}

fn compilers(session: &Session) -> Result<Vec<Finding>> {
    const SECTION: &str = "Compilers";
    let machine = &session.machine;
    let usual = machine.toolchain(None);
    let programs = |toolchain: &Toolchain| {
        toolchain.programs.values().map(|found| found.program.display().to_string()).collect::<Vec<_>>().join(" ")
    };
    let mut findings = Vec::new();
    for toolchain in machine.toolchains() {
        let is_usual = matches!(&usual, Ok(Some(usual)) if programs(usual) == programs(&toolchain));
        let chosen_by = if toolchain.chosen_by.is_empty() {
            String::new()
        } else {
            format!(", by {}", toolchain.chosen_by.join(" and "))
        };
        let mark = if is_usual { format!(" (default{chosen_by})") } else { String::new() };
        findings.push(found(SECTION, toolchain.label(), programs(&toolchain) + &mark));
    }
    let works = usual.and_then(|usual| {
        [Language::C, Language::Cxx]
            .into_iter()
            .try_for_each(|language| machine.compiler(usual.as_ref(), language, "a usual recipe").map(drop))
    });
    findings.extend(works.err().map(|error| failed(SECTION, "default", &error)));
    let (catalog, named) = (selection::catalog(session)?, session.overrides.prefixes(&session.environ));
    for family in &machine.families.devices {
        let prefix = named
            .get(&family.package)
            .or_else(|| session.config.externals.get(&family.package))
            .and_then(Option::as_deref);
        if let Some(toolkit) =
            catalog.find(&family.package)?.and_then(|recipe| machine.external(&recipe, prefix, |_| Ok(())).ok())
        {
            let version = toolkit.version.map(|version| format!("@{version}")).unwrap_or_default();
            findings.push(found(
                SECTION,
                format!("{}{version}", family.name),
                format!("{} (device)", toolkit.prefix.join(&family.program).display()),
            ));
        }
    }
    Ok(findings)
}

fn cache(session: &Session) -> Vec<Finding> {
    const SECTION: &str = "Cache";
    let store = &session.store;
    let existing = store.cache.ancestors().find(|directory| directory.exists()).unwrap_or(&store.cache);
    let free = rustix::fs::statvfs(existing).map_or(0, |disk| disk.f_bavail * disk.f_frsize);
    let count = store.entries().map_or(0, |entries| entries.len());
    let mut findings = vec![found(SECTION, "directory", store.cache.display()), found(SECTION, "prefixes", count)];
    findings.push(match free < 2 << 30 {
        true => lacking(
            SECTION,
            "free space",
            ByteSize(free),
            "run `stack cache gc`, or choose another disk with `--cache-dir DIR`",
        ),
        false => found(SECTION, "free space", ByteSize(free)),
    });
    findings.push(match store.locks.try_exclusive(&store.cache.join("locks/doctor")) {
        Ok(_) => found(SECTION, "writing", "works"),
        Err(error) => failed(SECTION, "writing", &error),
    });
    findings
}

fn show(session: &Session, findings: &[Finding]) -> Result<()> {
    if session.options.json {
        let finding = |Finding { section, name, detail, mend }: &Finding| json!({ "section": section.to_lowercase(), "name": name, "message": detail, "lacks": mend.is_some(), "help": mend.as_slice() });
        return session.ui.print_json(&json!({ "findings": findings.iter().map(finding).collect::<Vec<_>>() }));
    }
    let sections = findings.chunk_by(|a, b| a.section == b.section).map(|section| {
        let row = |finding: &Finding| match &finding.mend {
            Some(mend) => ["  lacks".to_owned(), finding.name.clone(), format!("{}: {mend}", finding.detail)],
            None => ["  has".to_owned(), finding.name.clone(), finding.detail.clone()],
        };
        format!("{}\n{}", section[0].section, table(section.iter().map(row)))
    });
    session.ui.print(session.ui.with_own_name(&sections.collect::<Vec<_>>().join("\n")))
}
