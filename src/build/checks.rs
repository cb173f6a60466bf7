//! What must be true before a build starts, and before its prefix is published.

use std::{collections::BTreeSet, path::Path};

use walkdir::WalkDir;

use super::{RunningBuild, fix_up::read_text};
use crate::{
    base::{
        error::{Error, ErrorKind, Result},
        pattern,
    },
    build_spec::{BuildRequest, SystemId, describe_check, matching_files},
    store::{Store, elf},
};

/// A build on a dependency that was edited by hand would get the hash of a build on the clean one.
pub fn check_dependencies(request: &BuildRequest, store: &Store) -> Result<()> {
    for key in request.visible_prefixes().collect::<BTreeSet<_>>() {
        let context = |error: Error| error.context(format_args!("cannot build {}", request.key.label()));
        store.check_unchanged(key).map_err(context)?;
    }
    Ok(())
}

/// The hash has the files as they were when the plan was made, which may be an hour before the build read them.
pub fn check_host_files(request: &BuildRequest) -> Result<()> {
    let of_wrappers = request
        .spec
        .compilers
        .iter()
        .flat_map(|compiler| compiler.wrapper_files());
    let of_settings = request.spec.host_files.iter().flat_map(|group| &group.files);
    match of_settings.chain(of_wrappers).find(|file| file.has_changed()) {
        Some(file) => Err(refusal(
            request,
            &format!("uses {}, which changed after it was hashed", file.path.display()),
        )
        .help("run the same command again")),
        None => Ok(()),
    }
}

pub fn check_prefix(build: &RunningBuild<'_>) -> Result<()> {
    let (request, prefix) = (build.request, &build.dirs.prefix);
    check_installs(build)?;
    if fs_err::read_dir(prefix)?.next().is_none() {
        return Err(refusal(request, "installed no file").help("its build must install into `{{ prefix }}`"));
    }
    let mut may_name_build_dir = Vec::new();
    for glob in &request.spec.may_name_build_dir {
        may_name_build_dir.append(&mut pattern::find(prefix, glob)?);
    }
    for entry in WalkDir::new(prefix).sort_by_file_name() {
        let entry = entry?;
        let (path, relative) = (entry.path(), entry.path().strip_prefix(prefix).unwrap_or(entry.path()));
        if entry.file_type().is_symlink() && fs_err::read_link(path)?.starts_with(&build.dirs.build_dir) {
            let what = format!("installed `{}` as a link into its build directory", relative.display());
            return Err(refusal(request, &what).help("copy the file in the recipe's `steps`"));
        }
        if !entry.file_type().is_file() {
            continue;
        }
        let is_package_file = path
            .extension()
            .is_some_and(|extension| extension == "cmake" || extension == "pc");
        if is_package_file && !may_name_build_dir.iter().any(|allowed| allowed == path) {
            check_names_no_build_dir(build, path, relative)?;
        }
        check_runpath_has_no_stubs(build, path, relative)?;
        check_symbol_versions(request, path, relative)?;
    }
    Ok(())
}

fn check_installs(build: &RunningBuild<'_>) -> Result<()> {
    for (check, origin) in build.request.spec.checks.iter().zip(&build.request.check_origins) {
        let locate = |error: Error| error.at(&origin.span);
        let contains = check
            .contains
            .as_ref()
            .map(|text| build.substitutions.text(text))
            .transpose()?;
        if !matching_files(&build.dirs.prefix, &check.glob, contains.as_deref())
            .map_err(locate)?
            .is_empty()
        {
            continue;
        }
        let missing = describe_check(&check.glob, contains.as_deref());
        return Err(locate(match origin.promised_by.as_str() {
            "" => refusal(
                build.request,
                &format!("was built without {missing}, which its recipe promises"),
            ),
            promise => refusal(
                build.request,
                &format!("was built without {missing}, which `{promise}` promises"),
            )
            .help("its build exited 0, so it may have turned the option off with a warning; look for that in the log"),
        }));
    }
    Ok(())
}

fn check_names_no_build_dir(build: &RunningBuild<'_>, path: &Path, relative: &Path) -> Result<()> {
    let build_dir = build.dirs.build_dir.to_string_lossy();
    let text = read_text(path)?.unwrap_or_default();
    let Some(line) = text
        .lines()
        .find(|line| line.contains(&*build_dir) && !line.trim_start().starts_with('#'))
    else {
        return Ok(());
    };
    Err(refusal(
        build.request,
        &format!("names its build directory in `{}`", relative.display()),
    )
    .note(format!("| {}", line.trim().replace(&*build_dir, "BUILD")))
    .help(
        "that directory is removed after the build: patch the file, or if the path does no harm, list it under \
             `may-name-build-dir`",
    ))
}

fn check_runpath_has_no_stubs(build: &RunningBuild<'_>, path: &Path, relative: &Path) -> Result<()> {
    let stubs = &build.substitutions.search.stubs;
    if stubs.is_empty() {
        return Ok(());
    }
    for directory in elf::linkage(path)?.map(|linkage| linkage.runpath).unwrap_or_default() {
        if stubs
            .iter()
            .any(|stubs| stubs.canonicalize().ok() == Path::new(&directory).canonicalize().ok())
        {
            let file = relative.display();
            let what = format!("has {directory} in the RUNPATH of `{file}`, where it would hide the real driver");
            return Err(refusal(build.request, &what)
                .help("keep the build from adding it; for CMake, with `-DCMAKE_INSTALL_RPATH_USE_LINK_PATH=OFF`"));
        }
    }
    Ok(())
}

/// The sysroot keeps a build from using newer symbols, but a build may also install a file that it did not link.
fn check_symbol_versions(request: &BuildRequest, path: &Path, relative: &Path) -> Result<()> {
    let SystemId::Portable { glibc, .. } = &request.spec.platform.system else {
        return Ok(());
    };
    match elf::linkage(path)?.and_then(|linkage| linkage.newest_glibc) {
        Some(needed) if needed > *glibc => {
            let what = format!(
                "installed `{}`, which needs glibc {needed} and must run on {glibc}",
                relative.display()
            );
            Err(refusal(request, &what).help("build that file from source, or raise `glibc` under `[toolchain]`"))
        }
        _ => Ok(()),
    }
}

pub fn refusal(request: &BuildRequest, what: &str) -> Error {
    Error::new(
        ErrorKind::Build,
        format!("{} {what}, so nothing was published", request.key.label()),
    )
}
