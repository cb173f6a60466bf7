//! `develop`, which builds a dependency from a checkout, and `source`, which shows what a package was built from.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use serde::Serialize;

use super::{
    Session, install,
    project::{self, Project},
    query::Query,
    selection::Selection,
};
use crate::{
    base::{
        error::{Error, Result},
        files,
    },
    plan::Package,
    project::{Checkouts, ProjectDir},
    source::Pin,
    spec::Name,
};

#[derive(Serialize)]
pub struct Developed {
    /// All the checkouts of the project, after the command.
    pub checkouts: Checkouts,
    /// The one that the command was about.
    #[serde(skip)]
    pub chosen: Option<PathBuf>,
    /// Whether the text lists them all.
    #[serde(skip)]
    pub is_listing: bool,
}

#[derive(Serialize)]
pub struct SourceDirectory {
    pub source: PathBuf,
}

pub fn list(session: &Session) -> Result<Developed> {
    let checkouts = project::find(session)?.read_checkouts()?;
    if checkouts.is_empty() {
        let hint = "no checkout; `stack develop NAME [PATH]` starts one".to_owned();
        session.progress.status("Found", hint);
    }
    Ok(Developed {
        checkouts,
        chosen: None,
        is_listing: true,
    })
}

/// With no `path`, it keeps the package's checkout, or else clones the locked source. `clean` forgets the earlier builds.
pub fn start(session: &Session, name: &Name, path: Option<&Path>, clean: bool) -> Result<Developed> {
    let mut project = Project::load(session)?;
    let directory = project.manifest.directory.clone();
    let earlier = std::mem::take(&mut project.checkouts);
    let lanes = project.selected_lanes(session)?;
    project.relock_for_use(session, &lanes)?;
    let locked = Selection::of_project(session, project, lanes)?;
    let package = built_package(session, &locked, name)?;
    let name = &package.key.name;
    let checkout = match (path, earlier.get(name)) {
        (Some(path), _) => existing_directory(session, path)?,
        (None, Some(known)) if known.is_dir() => known.clone(),
        (None, _) => clone(session, &locked, &package, &directory)?,
    };
    let checkouts = change(session, &directory, |checkouts| {
        checkouts.insert(name.clone(), checkout.clone());
        Ok(())
    })?;
    if clean {
        forget_builds(session)?;
    }
    session.progress.status(
        "Developing",
        format!("{name}; each install now builds your edits, until `stack develop --off {name}`"),
    );
    Ok(Developed {
        checkouts,
        chosen: Some(checkout),
        is_listing: false,
    })
}

/// With no `name`, it ends the use of every checkout. No checkout is deleted.
pub fn stop(session: &Session, name: Option<&Name>) -> Result<Developed> {
    let directory = project::find(session)?;
    let own_name = name.and_then(|name| session.catalog().ok()?.own_name(name));
    let name = own_name.as_ref().or(name);
    let checkouts = change(session, &directory, |checkouts| {
        if let Some(name) = name.filter(|name| !checkouts.contains_key(*name)) {
            return Err(Error::usage(format!("`{name}` is not developed in this project"))
                .suggest(name.as_str(), checkouts.keys())
                .help("`stack develop` lists the checkouts"));
        }
        for (ended, path) in checkouts.extract_if(.., |known, _| name.is_none_or(|name| name == known)) {
            let message = format!(
                "{ended} from its locked source again; {} stays as it is",
                path.display()
            );
            session.progress.status("Using", message);
        }
        Ok(())
    })?;
    Ok(Developed {
        checkouts,
        chosen: None,
        is_listing: false,
    })
}

fn change(
    session: &Session,
    directory: &ProjectDir,
    edit: impl FnOnce(&mut Checkouts) -> Result<()>,
) -> Result<Checkouts> {
    let _guard = project::guard(session, directory)?;
    let mut checkouts = directory.read_checkouts()?;
    edit(&mut checkouts)?;
    directory.write_checkouts(checkouts.clone())?;
    // The next build of each lane then configures again, and notices the change.
    for lane in std::fs::read_dir(directory.generated()?)?.flatten() {
        if let Ok(name) = lane.file_name().to_string_lossy().parse() {
            files::touch(&directory.toolchain_file(&name));
        }
    }
    Ok(checkouts)
}

fn built_package(session: &Session, selection: &Selection, name: &Name) -> Result<Arc<Package>> {
    let own_name = session.catalog()?.own_name(name);
    let provider = selection.plans.iter().find_map(|plan| plan.providers.get(name));
    let name = provider.or(own_name.as_ref()).unwrap_or(name);
    let packages = selection.packages();
    match packages.iter().find(|package| package.key.name == *name) {
        Some(package) if package.build().is_some() => Ok(Arc::clone(package)),
        Some(_) => Err(Error::usage(format!(
            "`{name}` is external or prebuilt, so stack has no source of it"
        ))
        .help("take it out of `externals` or `prebuilt` to build it")),
        None => Err(Error::usage(format!("the graph has no `{name}`"))
            .suggest(name.as_str(), packages.iter().map(|package| &package.key.name))
            .help("`stack resolve` shows the graph, and `--lane NAME` chooses another lane")),
    }
}

fn existing_directory(session: &Session, path: &Path) -> Result<PathBuf> {
    let real = session.environ().absolute(path).canonicalize();
    real.ok().filter(|real| real.is_dir()).ok_or_else(|| {
        Error::usage(format!("there is no directory at {}", path.display()))
            .help("check the path, or leave it out to have the locked source cloned")
    })
}

fn clone(session: &Session, locked: &Selection, package: &Package, project: &ProjectDir) -> Result<PathBuf> {
    let (name, build) = (&package.key.name, package.build().expect("only a build is developed"));
    if let Pin::Tree { path, .. } = &build.pin {
        return existing_directory(session, path);
    }
    let path = project.clone_of(name)?;
    if path.exists() {
        let message = format!("the checkout that was made earlier, which may not be at the locked commit of {name}");
        session.progress.status("Kept", message);
    } else {
        locked
            .sources
            .clone_for_editing(name, &build.pin, &build.spec.submodules, &path)?;
        let history = if package.commit().is_some() {
            "; `git fetch --unshallow` there gets its history"
        } else {
            ""
        };
        session
            .progress
            .status("Cloned", format!("{}{history}", package.key.label()));
    }
    existing_directory(session, &path)
}

/// Removes the kept build directories of the selected lanes.
fn forget_builds(session: &Session) -> Result<()> {
    for package in Selection::new(session, &[])?.packages() {
        if package.revision.is_some() {
            let _lock = session.store.lock(&package.key, |_| {})?;
            files::remove(&session.store.build_dir(&package.key))?;
        }
    }
    Ok(())
}

/// Installs the package if it is missing, and returns the directory of the source that it was built from.
pub fn source(session: &Session, specs: &[String]) -> Result<SourceDirectory> {
    session.refuse_all_lanes("this command shows the source of one build")?;
    let request = Query::of_one(specs, "source")?.request;
    let root = request.roots.first().ok_or_else(|| {
        Error::usage("`stack source` takes a spec, and no hash").help("for example, `stack source ucx +cuda`")
    })?;
    let mut selection = Selection::of_one_package(session, request.clone())?;
    let package = built_package(session, &selection, &root.name)?;
    if let Some(checkout) = package.checkout() {
        return Ok(SourceDirectory {
            source: checkout.to_owned(),
        });
    }
    selection.plans[0].narrow(|key| *key == package.key);
    let installer = session.installer(&selection.sources)?;
    let installed = installer.install(&selection.plans())?;
    install::check(&installed)?;
    Ok(SourceDirectory {
        source: installer.prepared_source(&package)?,
    })
}
