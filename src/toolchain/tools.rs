//! The host's programs that builds run, and the command that installs a missing one.

use std::path::{Path, PathBuf};

use regex_lite::Regex;

use super::{HostFile, Machine, NamedFiles, discover::system_program, probe, real};
use crate::{
    base::{error::Result, system_directory::is_in_system_directory},
    spec::{ToolSpec, Version},
};

impl Machine {
    /// Finds a program on the user's `PATH` first, so that a newer CMake than the system's can be used.
    pub fn tool(&self, name: &str) -> Option<PathBuf> {
        if name.contains('/') {
            return self.environ.which(name);
        }
        let found = self.all_on_path(name).next()?;
        // `/bin` is often a link to `/usr/bin`, and their order on `PATH` must not change a hash.
        let is_of_system = is_in_system_directory(&found);
        let same_file = system_program(name).filter(|program| is_of_system && real(program) == real(&found));
        Some(same_file.unwrap_or(found))
    }

    /// Whether `name` is one of the tools that are only recorded and not hashed, so that a restore does not need them.
    pub fn is_standard_tool(&self, name: &str) -> bool {
        self.families.tools.standard.contains(name)
    }

    /// Fingerprints a tool with the files that it names and the libraries that it loads. `program` is `None` if the
    /// machine does not have it, and the result then matches no earlier build.
    pub fn tool_fingerprint(&self, name: &str, program: Option<&Path>) -> Result<NamedFiles> {
        let Some(program) = program else {
            return Ok(NamedFiles {
                files: [HostFile::missing(Path::new(name))].into(),
                ..NamedFiles::default()
            });
        };
        let mut fingerprint = self.named_files(program)?;
        for library in [self.loaded_libraries(program), self.tool_libraries(program)].concat() {
            fingerprint.files.insert(self.host_file(&library)?);
        }
        Ok(fingerprint)
    }

    /// The shared libraries that a program loads. A script or a static program has none.
    pub fn loaded_libraries(&self, program: &Path) -> Vec<PathBuf> {
        let program = real(program);
        let find = |watched: &mut Vec<PathBuf>| {
            let libraries = probe::loaded_libraries(&program);
            watched.extend(libraries.iter().cloned().chain([program.clone()]));
            Ok(libraries)
        };
        self.probe_cache
            .recall(("libraries", &program), find)
            .unwrap_or_default()
    }

    /// The first line of `--version`, for a program that is known to take that flag.
    pub fn tool_version(&self, program: &Path) -> String {
        let libraries = self.tool_libraries(program);
        let find = |watched: &mut Vec<PathBuf>| {
            watched.push(program.to_owned());
            let directories = libraries.iter().filter_map(|library| library.parent());
            let output = probe::output_with(program, ["--version"], probe::with_library_path(directories));
            let output = output.unwrap_or_default();
            Ok(output
                .lines()
                .find(|line| !line.is_empty())
                .unwrap_or_default()
                .to_owned())
        };
        self.probe_cache
            .recall(("version", program, &libraries), find)
            .unwrap_or_default()
    }

    /// Finds a tool, or says why the machine has none that fits.
    pub fn fitting_tool(&self, tool: &ToolSpec) -> Result<PathBuf, String> {
        let path = self.tool(&tool.name).ok_or_else(|| "it is not on PATH".to_owned())?;
        let Some(wanted) = &tool.versions else { return Ok(path) };
        match first_version(&self.tool_version(&path)) {
            Some(version) if wanted.contains(&version) => Ok(path),
            Some(version) => Err(format!("{} is {version}", path.display())),
            None => Err(format!("`{} --version` shows no version", path.display())),
        }
    }

    /// Says how to get these programs on this system.
    pub fn install_command(&self, programs: &[impl AsRef<str>]) -> String {
        let distributions = self.system().map(|system| system.distributions).unwrap_or_default();
        let is_fedora = distributions
            .split(' ')
            .any(|name| matches!(name, "fedora" | "rhel" | "centos"));
        let mut packages = Vec::new();
        for program in programs.iter().map(AsRef::as_ref) {
            packages.push(match self.families.tools.packages.get(program) {
                Some((_, fedora)) if is_fedora => fedora,
                Some((debian, _)) => debian,
                None => program,
            });
        }
        packages.sort_unstable();
        packages.dedup();
        let sudo = if rustix::process::geteuid().is_root() {
            ""
        } else {
            "sudo "
        };
        match packages.join(" ") {
            packages if is_fedora => format!("run `{sudo}dnf install {packages}`"),
            packages if distributions.contains("debian") => format!("run `{sudo}apt-get install {packages}`"),
            packages => format!("install {packages} with the system's package manager"),
        }
    }
}

/// The first number with a dot in what a program prints for `--version`.
pub(super) fn first_version(text: &str) -> Option<Version> {
    let number = Regex::new(r"\d+(\.\d+)+").expect("the pattern is valid").find(text)?;
    number.as_str().parse().ok()
}
