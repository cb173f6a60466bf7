//! The arguments of the commands that change a project.

use std::path::PathBuf;

use clap::Args;

use super::{App, options::Specs};
use crate::{
    base::error::Result,
    ops,
    spec::{Name, PrebuiltSpec},
};

#[derive(Args)]
pub struct InitArguments {
    #[command(flatten)]
    specs: Specs,
    /// Also write stack.cmake, to include before project()
    #[arg(long)]
    cmake: bool,
}

pub(super) fn init(app: &App, InitArguments { specs, cmake }: &InitArguments) -> Result<()> {
    match ops::editing::init(&app.session, &specs.specs, *cmake)? {
        Some(report) => app.show(report),
        None => Ok(()),
    }
}

#[derive(Args)]
pub struct AddArguments {
    /// Specs, such as `ucx +cuda`; or the URL of a repository or an archive, such as `https://example.org/grid.git#v1.2`
    #[arg(value_name = "SPEC|URL[#REF]")]
    pub specs: Vec<String>,
    /// The name of the library at the URL [default: the end of the URL]
    #[arg(long)]
    pub name: Option<Name>,
}

#[derive(Args)]
pub struct ImportArguments {
    /// A CMakeLists.txt or .cmake file that uses FetchContent or CPM, or spack.yaml, vcpkg.json or conanfile.txt
    pub file: PathBuf,
}

#[derive(Args)]
pub struct Names {
    /// Packages
    #[arg(value_name = "NAME", value_parser = PrebuiltSpec::name_in)]
    pub names: Vec<Name>,
}

#[derive(Args)]
pub struct UpdateArguments {
    #[command(flatten)]
    names: Names,
    /// Show what would change, the new commits and what would be built; write nothing
    #[arg(short = 'n', long)]
    dry_run: bool,
}

pub(super) fn update(app: &App, UpdateArguments { names, dry_run }: &UpdateArguments) -> Result<()> {
    if *dry_run {
        app.show(ops::preview::preview_update(&app.session, &names.names)?)
    } else if let Some(refreshed) = ops::refresh::outside_project(&app.session, &names.names)? {
        app.show(refreshed)
    } else {
        app.show(ops::lock::update(&app.session, &names.names)?)
    }
}

#[derive(Args)]
pub struct MirrorArguments {
    /// The directory to add the sources and downloads to
    pub dir: PathBuf,
}

#[derive(Args)]
pub struct DevelopArguments {
    /// A package of the project [default: list the checkouts]
    name: Option<Name>,
    /// Its checkout [default: clone the locked source]
    #[arg(conflicts_with = "off")]
    path: Option<PathBuf>,
    /// Go back to the locked source, of this package or of all
    #[arg(long)]
    off: bool,
    /// Forget the earlier builds, so that the next one starts from nothing
    #[arg(long, conflicts_with = "off", requires = "name")]
    clean: bool,
}

pub(super) fn develop(app: &App, DevelopArguments { name, path, off, clean }: &DevelopArguments) -> Result<()> {
    app.show(match name {
        _ if *off => ops::develop::stop(&app.session, name.as_ref())?,
        Some(name) => ops::develop::start(&app.session, name, path.as_deref(), *clean)?,
        None => ops::develop::list(&app.session)?,
    })
}
