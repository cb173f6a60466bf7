//! `export modules`.

use std::path::PathBuf;

use serde::Serialize;

use crate::{
    base::error::{Error, Result},
    handoff::{self, Module},
    ops::{Session, install::install_missing, selection::Selection},
    project::DEFAULT_LANE,
    spec::Name,
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ModuleFormat {
    Lua,
    Tcl,
}

#[derive(Serialize)]
pub struct ModuleFiles {
    dir: PathBuf,
    pub modules: Vec<String>,
}

/// Returns one module for the whole graph. The default format is Tcl, which both module systems read.
pub fn module_text(session: &Session, specs: &[String], name: &Name, format: Option<ModuleFormat>) -> Result<String> {
    if session.flags().all_lanes {
        return Err(Error::usage("stdout takes the module of one lane").help("name a directory with `-o DIR`"));
    }
    if session.flags().json {
        return Err(Error::usage("a module on stdout is not JSON").help("name a directory with `-o DIR`"));
    }
    let modules = modules(session, specs, name)?;
    Ok(if format == Some(ModuleFormat::Lua) {
        modules[0].lua()
    } else {
        modules[0].tcl()
    })
}

/// Writes a module for each graph and each package. Without a `format`, it writes both formats.
pub fn write_modules(
    session: &Session,
    specs: &[String],
    name: &Name,
    format: Option<ModuleFormat>,
    dir: PathBuf,
) -> Result<ModuleFiles> {
    if dir.exists() && !dir.is_dir() {
        return Err(Error::usage(format!("{} is not a directory", dir.display())).help(
            "`-o` takes the directory for MODULEPATH; without it, one module for the whole graph goes to stdout",
        ));
    }
    let mut modules = modules(session, specs, name)?;
    // A package's module is the file `NAME/VERSION`, so a graph's module cannot also be called `NAME`.
    let directories: Vec<&str> = modules
        .iter()
        .filter_map(|module| Some(module.name.split_once('/')?.0))
        .collect();
    if let Some(module) = modules
        .iter()
        .find(|module| directories.contains(&module.name.as_str()))
    {
        return Err(
            Error::usage(format!("`{}` is the name of a package's module", module.name))
                .help("give the graph's module another with `--name NAME`"),
        );
    }
    modules.sort_by(|a, b| a.name.cmp(&b.name));
    modules.dedup_by(|a, b| a.name == b.name);
    for module in &modules {
        if format != Some(ModuleFormat::Tcl) {
            handoff::write_if_changed(&dir.join(format!("{}.lua", module.name)), &module.lua())?;
        }
        if format != Some(ModuleFormat::Lua) {
            handoff::write_if_changed(&dir.join(&module.name), &module.tcl())?;
        }
    }
    session.progress.status(
        "Wrote",
        format!("{} modules; run `module use {}`", modules.len(), dir.display()),
    );
    Ok(ModuleFiles {
        dir,
        modules: modules.into_iter().map(|module| module.name).collect(),
    })
}

/// Installs the missing packages. For each plan, it returns the module of the graph and then those of its packages.
fn modules(session: &Session, specs: &[String], name: &Name) -> Result<Vec<Module>> {
    let selection = Selection::new(session, specs)?;
    let _installed = install_missing(session, &selection)?;
    let mut modules = Vec::new();
    for (index, plan) in selection.plans.iter().enumerate() {
        let lane = selection.lanes.get(index).map_or(DEFAULT_LANE, Name::as_str);
        let name = if lane == DEFAULT_LANE {
            name.to_string()
        } else {
            format!("{name}-{lane}")
        };
        modules.push(Module::of_graph(
            name,
            &selection.title(),
            plan,
            selection.handoff(session, index)?,
        )?);
        modules.extend(Module::of_packages(plan)?);
    }
    Ok(modules)
}
