//! What must hold of a prefix before it is published.

use std::path::Path;

use walkdir::WalkDir;

use super::{environment::Environment, finish, workspace::Workspace};
use crate::{
    base::{
        error::{Error, ErrorKind, Result},
        pattern,
    },
    plan::{Build, InstallCheck, Package},
    store::elf,
};

pub fn check(package: &Package, build: &Build, workspace: &Workspace, environment: &Environment) -> Result<()> {
    let (prefix, task) = (&package.padded_prefix, package.key.label());
    let refuse = |what: String| Error::new(ErrorKind::Build, format!("{task} {what}, so nothing was published"));
    for check in &build.checks {
        let contains = check.contains.as_ref().map(|text| environment.places.fill(text)).transpose()?;
        let check = InstallCheck { contains, ..check.clone() };
        if check.witnesses(prefix)?.is_empty() {
            let error = match check.promised_by.as_str() {
                "" => refuse(format!("was built without {check}, which its recipe promises")),
                promise => refuse(format!("was built without {check}, which `{promise}` promises")).help(
                    "its build exited 0, so it may have turned the option off with a warning; look for that in the log",
                ),
            };
            return Err(error.at(&check.span));
        }
    }
    if fs_err::read_dir(prefix)?.next().is_none() {
        return Err(refuse("installed no file".to_owned()).help("its build must install into `{{ prefix }}`"));
    }
    let allowed =
        build.may_name_build_dir.iter().map(|glob| pattern::find(prefix, glob)).collect::<Result<Vec<_>>>()?.concat();
    let top = workspace.top.to_string_lossy();
    for entry in WalkDir::new(prefix).sort_by_file_name() {
        let entry = entry?;
        let (path, shown) = (entry.path(), entry.path().strip_prefix(prefix).unwrap_or(entry.path()).display());
        if entry.file_type().is_symlink() && fs_err::read_link(path)?.starts_with(&workspace.top) {
            return Err(refuse(format!("installed `{shown}` as a link into its build directory"))
                .help("copy the file in the recipe's `steps`"));
        }
        if !entry.file_type().is_file() {
            continue;
        }
        if path.extension().is_some_and(|extension| extension == "cmake" || extension == "pc")
            && !allowed.iter().any(|other| other == path)
        {
            let text = finish::read_text(path)?.unwrap_or_default();
            if let Some(line) = text.lines().find(|line| line.contains(&*top) && !line.trim_start().starts_with('#')) {
                return Err(refuse(format!("names its build directory in `{shown}`"))
                    .note(format!("| {}", line.trim().replace(&*top, "BUILD")))
                    .help("that directory is removed after the build: patch the file, or if the path does no harm, list it under `may-name-build-dir`"));
            }
        }
        let runpath = elf::linkage(path)?.map(|linkage| linkage.runpath).unwrap_or_default();
        let is_stubs = |directory: &&String| {
            environment
                .paths
                .stubs
                .iter()
                .any(|stubs| stubs.canonicalize().ok() == Path::new(directory).canonicalize().ok())
        };
        if let Some(stubs) = runpath.iter().find(is_stubs) {
            return Err(refuse(format!(
                "has {stubs} in the RUNPATH of `{shown}`, where it would hide the real driver"
            ))
            .help("keep the build from adding it; for CMake, with `-DCMAKE_INSTALL_RPATH_USE_LINK_PATH=OFF`"));
        }
    }
    Ok(())
}
