//! `export bundle`, and what `export image` shares with it.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use serde::Serialize;

use super::prefix::{check_is_outside_cache, check_preferred, is_inside};
use crate::{
    base::error::{Error, Result},
    handoff::{
        bundle::{Bundle, BundleOptions, archive},
        merge::without_dots,
        output,
    },
    ops::{Session, install::install_missing, selection::Selection},
    spec::Version,
};

const ARCHIVE_END: &str = ".tar.zst";
/// A name with one of these ends is surely not meant for a directory.
const OTHER_ARCHIVE_ENDS: [&str; 7] = [".tar", ".gz", ".tgz", ".xz", ".bz2", ".zip", ".zst"];

#[derive(Serialize)]
pub struct ExportedBundle {
    pub path: PathBuf,
    /// The oldest glibc that it runs on.
    glibc: Option<Version>,
    /// What else the machine must bring.
    needs: Vec<String>,
    /// The files that name a fixed directory.
    fixed_paths: Vec<String>,
    /// What its launchers set. Each value is a path below its top.
    variables: BTreeMap<String, PathBuf>,
}

pub fn bundle(session: &Session, specs: &[String], path: &Path, mut options: BundleOptions) -> Result<ExportedBundle> {
    let path = without_dots(&session.environ().absolute(path));
    let name = path.to_string_lossy().to_lowercase();
    let is_archive = name.ends_with(ARCHIVE_END);
    if is_archive {
        check_is_no_directory(&path)?;
    } else if OTHER_ARCHIVE_ENDS.iter().any(|end| name.ends_with(end)) {
        let message = format!("{} is not a kind of archive that a bundle can be", path.display());
        return Err(Error::usage(message).help(format!("name a directory, or a file that ends with `{ARCHIVE_END}`")));
    } else {
        output::check_is_free(&path)?;
    }
    let selection = select(session, specs, Some(&path), &mut options)?;
    let (plan, _installed) = (&selection.plans[0], install_missing(session, &selection)?);
    let bundle = if is_archive {
        output::write_file(&path, |file, tree| {
            let bundle = Bundle::write(plan, &options, tree)?;
            archive::write_compressed(file, tree).map_err(cannot_write(&path))?;
            Ok(bundle)
        })?
    } else {
        output::write_directory(&path, |tree| Bundle::write(plan, &options, tree))?
    };
    let (counts, report) = (report(session, &bundle), bundle.report);
    if let Some((version, _)) = &report.glibc {
        session
            .progress
            .status("Still needs", format!("glibc {version} or later"));
    }
    for line in &report.fixed_paths {
        session.progress.status("Fixed path", line.clone());
    }
    session.progress.status("Bundled", counts);
    Ok(ExportedBundle {
        path,
        glibc: report.glibc.map(|(version, _)| version),
        needs: report.needs,
        fixed_paths: report.fixed_paths,
        variables: bundle.variables,
    })
}

/// Checks all that can be checked before anything is built, and makes the paths of the user's trees real.
pub(super) fn select(
    session: &Session,
    specs: &[String],
    output: Option<&Path>,
    options: &mut BundleOptions,
) -> Result<Selection> {
    session.refuse_all_lanes("one bundle can contain only one lane")?;
    for tree in &mut options.own_trees {
        let real = session.environ().absolute(&*tree).canonicalize();
        *tree = real.ok().filter(|real| real.is_dir()).ok_or_else(|| {
            Error::usage(format!("`--with` names {}, which is not a directory", tree.display()))
                .help("install your project first, as with `cmake --install build --prefix DIR`")
        })?;
        let is_prefix = ["bin", "lib", "lib64"].iter().any(|name| tree.join(name).exists());
        let prefixes = ["usr/local", "usr"].map(|name| tree.join(name));
        if let Some(prefix) = prefixes.iter().find(|prefix| !is_prefix && prefix.is_dir()) {
            let message = format!("{} is a whole file system, as DESTDIR makes one", tree.display());
            return Err(Error::usage(message).help(format!("name the prefix in it: `--with {}`", prefix.display())));
        }
        if let Some(output) = output.filter(|output| is_inside(output, tree)) {
            let message = format!("{} is inside the tree that `--with` adds", output.display());
            return Err(Error::usage(message).help("write it somewhere else"));
        }
    }
    if let Some(output) = output {
        check_is_outside_cache(session, output)?;
    }
    let selection = Selection::new(session, specs)?;
    check_preferred(&selection.plans[0], &options.preferred)?;
    Ok(selection)
}

pub(super) fn check_is_no_directory(path: &Path) -> Result<()> {
    if path.is_dir() {
        return Err(Error::usage(format!("{} is a directory", path.display())).help("remove it, or name another file"));
    }
    Ok(())
}

pub(super) fn cannot_write(path: &Path) -> impl Fn(Error) -> Error {
    move |error| error.context(format_args!("cannot write {}", path.display()))
}

pub(super) fn report(session: &Session, Bundle { report, .. }: &Bundle) -> String {
    super::report_tree(
        session,
        &report.warnings,
        &report.needs,
        [report.files, report.packages],
    )
}
