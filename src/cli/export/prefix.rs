//! `export prefix`.

use std::path::{Path, PathBuf};

use clap::Args;
use serde_json::json;

use super::Session;
use crate::{
    base::error::{Error, Result},
    cli::{Specs, install, selection},
    handoff::merge::{self, Home, Merge},
    spec::Name,
    ui::counted,
};

#[derive(Args)]
pub struct Arguments {
    /// A directory that is empty, or does not exist
    dir: PathBuf,
    #[command(flatten)]
    specs: Specs,
    /// Where the tree will be used, such as a path in a container image [default: DIR]
    #[arg(long, value_name = "PATH")]
    at: Option<PathBuf>,
    /// In a clash, take this package's file; of several, the first wins
    #[arg(long, value_name = "NAME")]
    prefer: Vec<Name>,
    /// Export also the files that name the cache in a way that cannot be changed
    #[arg(long)]
    allow_immovable: bool,
}

pub fn run(session: &Session, arguments: &Arguments) -> Result<()> {
    if session.options.all_lanes {
        return Err(Error::usage("one tree holds one lane").help("choose it with `--lane NAME`"));
    }
    let directory = merge::without_dots(&session.environ.absolute(&arguments.dir));
    let home = Home::new(&session.environ.absolute(arguments.at.as_ref().unwrap_or(&directory)))?;
    let is_in_cache = |path: &Path| path.starts_with(&session.store.cache);
    if is_in_cache(&directory)
        || directory.ancestors().find_map(|path| path.canonicalize().ok()).as_deref().is_some_and(is_in_cache)
    {
        return Err(Error::usage(format!("{} is in the cache, and would go with it", directory.display()))
            .help("name another directory"));
    }
    merge::check_is_free(&directory)?;
    let selection = selection::select(session, &arguments.specs.specs)?;
    let plan = &selection.plans[0];
    let names = || plan.packages.iter().map(|package| &package.key.name);
    if let Some(name) = arguments.prefer.iter().find(|name| !names().any(|known| known == *name)) {
        return Err(
            Error::usage(format!("`--prefer {name}` names no package of the graph")).suggest(name.as_str(), names())
        );
    }
    let _installed = install::ensure(session, &selection)?;
    let (preferred, allow_immovable) = (&arguments.prefer, arguments.allow_immovable);
    let merge = Merge { store: &session.store, plan, home: &home, preferred, allow_immovable };
    let merged = merge.write(&directory, selection.handoff(session, 0)?)?;

    merged.warnings.iter().for_each(|warning| session.progress.warn(warning.clone()));
    merged.needs.iter().for_each(|need| session.progress.status("Still needs", need.clone()));
    let counts = format!("{} of {}", counted(merged.files, "file"), counted(merged.packages, "package"));
    session.progress.status("Exported", format!("{counts}, for use at {}", home.as_str()));
    match session.options.json {
        true => session.ui.print_json(&json!({ "dir": directory, "at": home.as_str(), "needs": merged.needs })),
        false => session.ui.print(format!("{}\n", directory.display())),
    }
}
