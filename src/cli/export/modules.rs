//! `export modules`.

use clap::{Args, ValueEnum};

use super::{Output, Session};
use crate::{
    base::error::{Error, Result},
    cli::{Specs, install, selection},
    handoff::{self, Module},
    project::DEFAULT_LANE,
    spec::Name,
};

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    specs: Specs,
    /// The language of the files [default: both in a directory, and tcl on stdout]
    #[arg(long, ignore_case = true)]
    format: Option<Format>,
    /// The module that sets all that `stack env` does; a lane's is NAME-LANE
    #[arg(long, default_value = "stack")]
    name: Name,
    #[command(flatten)]
    output: Output,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    /// For Lmod
    #[value(alias = "lmod")]
    Lua,
    /// For Environment Modules, and for Lmod too
    Tcl,
}

pub fn run(session: &Session, Arguments { specs, format, name, output }: &Arguments) -> Result<()> {
    let directory = output.path(session);
    if directory.is_none() && session.options.all_lanes {
        return Err(Error::usage("stdout takes the module of one lane").help("name a directory with `-o DIR`"));
    }
    if directory.is_none() && session.options.json {
        return Err(Error::usage("a module on stdout is not JSON").help("name a directory with `-o DIR`"));
    }
    if let Some(file) = directory.as_ref().filter(|directory| directory.exists() && !directory.is_dir()) {
        return Err(Error::usage(format!("{} is not a directory", file.display())).help(
            "`-o` takes the directory for MODULEPATH; without it, one module for the whole graph goes to stdout",
        ));
    }
    let selection = selection::select(session, &specs.specs)?;
    let _installed = install::ensure(session, &selection)?;
    let mut modules = Vec::new();
    for (index, plan) in selection.plans.iter().enumerate() {
        let lane = selection.lanes.get(index).map_or(DEFAULT_LANE, Name::as_str);
        let name = if lane == DEFAULT_LANE { name.to_string() } else { format!("{name}-{lane}") };
        modules.push(Module::of_graph(name, &selection.title(), plan, selection.handoff(session, index)?)?);
        modules.extend(Module::of_packages(plan)?);
    }
    let Some(directory) = directory else {
        return session.ui.print(if *format == Some(Format::Lua) { modules[0].lua() } else { modules[0].tcl() });
    };
    let is_directory =
        |name: &str| modules.iter().any(|module| module.name.split_once('/').is_some_and(|(own, _)| own == name));
    if let Some(module) = modules.iter().find(|module| is_directory(&module.name)) {
        return Err(Error::usage(format!("`{}` is the name of a package's module", module.name))
            .help("give the graph's module another with `--name NAME`"));
    }
    modules.sort_by(|a, b| a.name.cmp(&b.name));
    modules.dedup_by(|a, b| a.name == b.name);
    for module in &modules {
        if *format != Some(Format::Tcl) {
            handoff::write_if_changed(&directory.join(format!("{}.lua", module.name)), &module.lua())?;
        }
        if *format != Some(Format::Lua) {
            handoff::write_if_changed(&directory.join(&module.name), &module.tcl())?;
        }
    }
    session.progress.status("Wrote", format!("{} modules; run `module use {}`", modules.len(), directory.display()));
    let names: Vec<&str> = modules.iter().map(|module| module.name.as_str()).collect();
    match session.options.json {
        true => session.ui.print_json(&serde_json::json!({ "dir": directory, "modules": names })),
        false => session.ui.print(names.join("\n") + "\n"),
    }
}
