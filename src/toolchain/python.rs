//! Finds a Python environment, and the modules that are installed in it.
//!
//! CI makes a new environment for each run, in any directory. So the hash of an environment contains no path, and
//! `build::venv` makes sure that a wheel does not need one.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use serde::{Deserialize, Serialize};

use super::{External, Machine, named_files::is_script_file, probe, real};
use crate::{
    base::error::{Error, ErrorKind, Result},
    recipe::{Detect, PythonPart, TemplateContext},
    spec::{Name, Version},
};

const PROGRAM: &str = "python3";
const PROBE_SCRIPT: &str = include_str!("python.py");

/// A venv, a conda environment or an installation of Python, as its interpreter describes it.
#[derive(Debug, Serialize, Deserialize)]
pub struct Python {
    /// Links in this path are not resolved, since a venv's interpreter is a link to that of its base.
    pub executable: PathBuf,
    pub prefix: PathBuf,
    /// The installation that a venv was made from. For any other environment it is `prefix`.
    pub base_prefix: PathBuf,
    /// The directory of the base's interpreter.
    pub home: PathBuf,
    pub version: String,
    /// `cpython-311-x86_64-linux-gnu`.
    pub abi: String,
    /// The interpreter's version with its date and compiler.
    pub build: String,
    /// Where packages are imported from, in order, without the user's site. They need not exist.
    pub sites: Vec<PathBuf>,
    /// Where its pip would install.
    pub own_site: PathBuf,
    /// `lib/python3.11/site-packages`.
    pub venv_site: PathBuf,
}

/// Says which part of which Python environment an external is.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct InPython {
    pub environment: Arc<Python>,
    pub part: PythonPart,
}

impl Machine {
    /// The environment or interpreter that is named, or else the one that the user's shell would run. No other is
    /// tried, because a wheel that is built for another would not import where the user expects it.
    pub fn python(&self, named: Option<&Path>) -> Result<Python> {
        let refuse = |message: String| Error::new(ErrorKind::NoSolution, message);
        let executable = match named {
            Some(file) if file.is_file() => file.to_owned(),
            Some(prefix) => Some(prefix.join("bin").join(PROGRAM))
                .filter(|path| path.is_file())
                .ok_or_else(|| refuse(format!("{} has no bin/{PROGRAM}", prefix.display())))?,
            None => self
                .all_on_path(PROGRAM)
                .next()
                .ok_or_else(|| refuse(format!("{PROGRAM} is not on PATH")))?,
        };
        if is_script_file(&executable) {
            return Err(refuse(format!(
                "{} is a script, which may run any Python",
                executable.display()
            ))
            .help("`python3 -c 'import sys; print(sys.prefix)'` prints the environment that it chooses"));
        }
        self.probe_cache
            .recall(("python", &executable, PROBE_SCRIPT), |watched| {
                let directories = executable.ancestors().skip(1).take(2);
                watched.extend(
                    directories
                        .map(|directory| directory.join("pyvenv.cfg"))
                        .chain([executable.clone()]),
                );
                let answer = probe::output(&executable, ["-I", "-c", PROBE_SCRIPT]).map_err(|error| {
                    let failed = refuse(format!("{} does not run as Python 3", executable.display()));
                    error.notes.iter().fold(failed, Error::note)
                })?;
                // A `.pth` file of the environment may print lines of its own.
                let python: Python = (answer.lines().find_map(|line| serde_json::from_str(line).ok()))
                    .ok_or_else(|| refuse(format!("{} does not answer as Python 3", executable.display())))?;
                watched.push(python.home.join(PROGRAM));
                Ok(python)
            })
    }

    /// The external of a recipe whose `[detect]` is about Python.
    pub(super) fn external_in_python(
        &self,
        name: &Name,
        (detect, part): (&Detect, &PythonPart),
        named: Option<&Path>,
        context: &TemplateContext,
        accept: impl Fn(&External) -> Result<(), String>,
    ) -> Result<External> {
        let another = "activate a venv or conda environment, or name one with `--external python=DIR`";
        let environment = Arc::new(self.python(named).map_err(|error| error.help(another))?);
        let found = match part {
            PythonPart::Interpreter => Ok(External {
                prefix: environment.prefix.clone(),
                version: Some(environment.version.parse()?),
                files: Vec::new(),
                paths: [("executable".to_owned(), environment.executable.clone())].into(),
                stubs: Vec::new(),
                runtime_libraries: Vec::new(),
                python: None,
            }),
            // Only the first counts, since that is the one that an import finds.
            PythonPart::Module(module) => match environment.sites.iter().find(|site| site.join(module).is_dir()) {
                Some(site) => self.inspect(detect, site, context)?,
                None => Err(format!("it has no module `{module}`")),
            },
        };
        match found.and_then(|found| accept(&found).map(|()| found)) {
            Ok(found) => Ok(External {
                python: Some(InPython {
                    environment,
                    part: part.clone(),
                }),
                ..found
            }),
            Err(why) => {
                let message = format!(
                    "the Python environment {} contains no {name} that fits",
                    environment.prefix.display()
                );
                let error = Error::new(ErrorKind::NoSolution, message).note(why).help(another);
                Err(detect
                    .hint
                    .iter()
                    .fold(error, |error, hint| error.help(format!("to get it, {hint}"))))
            }
        }
    }
}

impl Python {
    /// The package whose `--external` names the environment, even if the graph does not contain that package.
    pub const PACKAGE: &str = "python";

    /// The environment of a CPython that need not be installed yet. `build` tells it apart from others of its version.
    pub fn in_prefix(prefix: &Path, version: &Version, build: String) -> Self {
        let series: Vec<&str> = version.as_str().split('.').take(2).collect();
        let venv_site = PathBuf::from(format!("lib/python{}/site-packages", series.join(".")));
        Self {
            executable: prefix.join("bin").join(PROGRAM),
            prefix: prefix.to_owned(),
            base_prefix: prefix.to_owned(),
            home: prefix.join("bin"),
            version: version.to_string(),
            abi: format!("cpython-{}-{}-linux-gnu", series.concat(), std::env::consts::ARCH),
            build,
            sites: vec![prefix.join(&venv_site)],
            own_site: prefix.join(&venv_site),
            venv_site,
        }
    }

    pub fn is_same_environment(&self, other: &Self) -> bool {
        real(&self.prefix) == real(&other.prefix) && self.abi == other.abi
    }
}
