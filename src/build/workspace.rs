//! The directories of one build. They are kept if it fails.

use std::{
    collections::BTreeMap,
    fs::Permissions,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use tempfile::TempDir;

use crate::{
    base::{
        environ::SYSTEM_PATH,
        error::{Error, ErrorKind, Result},
        files,
        shell::shell_word,
    },
    plan::Build,
    recipe::Language,
};

/// Sockets are made in TMPDIR, and a socket's path has at most 107 bytes.
const LONGEST_TEMPORARY: usize = 40;

pub struct Workspace {
    pub top: PathBuf,
    pub source: PathBuf,
    pub home: PathBuf,
    /// The toolchain and the declared tools under their usual names, without whatever else is installed beside them.
    pub bin: PathBuf,
    /// What each program in `bin` stands for.
    pub shims: BTreeMap<String, PathBuf>,
    pub temporary: TempDir,
}

impl Workspace {
    pub fn create(top: PathBuf, temporary: &Path, build: &Build, tools: &BTreeMap<String, PathBuf>) -> Result<Self> {
        files::fresh_dir(&top)?;
        let [source, home, bin] = ["source", "home", "bin"].map(|name| top.join(name));
        [&source, &home, &bin].into_iter().try_for_each(fs_err::create_dir)?;
        let is_usable = temporary.as_os_str().len() <= LONGEST_TEMPORARY && !temporary.to_string_lossy().contains(' ');
        let temporary = tempfile::Builder::new().prefix("stack-").tempdir_in(if is_usable {
            temporary
        } else {
            Path::new("/tmp")
        })?;

        let mut shims: BTreeMap<String, PathBuf> = tools
            .iter()
            .filter(|(name, _)| !name.contains('/'))
            .map(|(name, path)| (name.clone(), path.clone()))
            .collect();
        // A build that calls `cc` or `gcc` by name must get the compiler that was hashed.
        for compiler in &build.compilers {
            let usual: &[&str] = match compiler.language {
                Language::C => &["cc", "gcc"],
                Language::Cxx => &["c++", "g++"],
                Language::Fortran => &["gfortran"],
            };
            let own = build.family.as_ref().and_then(|family| family.programs.get(&compiler.language));
            let names = usual.iter().map(|name| (*name).to_owned()).chain(own.cloned());
            shims.extend(names.map(|name| (name, compiler.driver.clone())));
            shims.extend(compiler.helpers.clone());
        }
        for (name, program) in &shims {
            let shim = bin.join(name);
            if program.file_name().is_some_and(|own| own == name.as_str())
                && SYSTEM_PATH.iter().any(|directory| program.starts_with(directory))
            {
                fs_err::os::unix::fs::symlink(program, shim)?;
            } else {
                // Not a link: many programs find their other parts from the name that they were started by.
                write_script(&shim, &shell_word(&program.to_string_lossy()))?;
            }
        }
        Ok(Self { top, source, home, bin, shims, temporary })
    }

    /// One program that runs a compiler's `command` through `launcher`. Installed files name the command in its place.
    pub fn add_launcher(&mut self, launcher: &str, command: &str) -> Result<PathBuf> {
        // Makefiles tell compilers apart by their names.
        let compiler = command.split(' ').next().and_then(|program| program.rsplit('/').next()).unwrap_or_default();
        let name = format!("launched{}-{}", self.shims.len(), compiler.replace('\'', ""));
        write_script(&self.bin.join(&name), &format!("{launcher} {command}"))?;
        self.shims.insert(name.clone(), command.into());
        Ok(self.bin.join(name))
    }

    /// Where the build starts.
    pub fn start(&self, build: &Build) -> Result<PathBuf> {
        let Some(subdir) = &build.subdir else {
            return Ok(self.source.clone());
        };
        Some(self.source.join(subdir)).filter(|directory| directory.is_dir()).ok_or_else(|| {
            Error::new(ErrorKind::Build, format!("the source has no directory `{subdir}`"))
                .help("correct `subdir` in the recipe")
        })
    }
}

fn write_script(path: &Path, command: &str) -> Result<()> {
    fs_err::write(path, format!("#!/bin/sh\nexec {command} \"$@\"\n"))?;
    Ok(fs_err::set_permissions(path, Permissions::from_mode(0o755))?)
}
