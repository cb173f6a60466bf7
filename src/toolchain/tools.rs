//! Host programs that builds run, and the command that installs one that is missing.

use std::path::{Path, PathBuf};

use super::{Machine, probe};

impl Machine {
    /// The first on the user's `PATH`, so that a newer CMake than the system's can be used.
    pub fn tool(&self, name: &str) -> Option<PathBuf> {
        if name.contains('/') {
            return self.environ.which(name);
        }
        self.all_on_path(name).next()
    }

    /// The first line of `--version`, for a program that is known to take it.
    pub fn tool_version(&self, program: &Path) -> String {
        let find = |watched: &mut Vec<PathBuf>| {
            watched.push(program.to_owned());
            let answer = probe::ask(program, ["--version"]).unwrap_or_default();
            Ok(answer.lines().find(|line| !line.is_empty()).unwrap_or_default().to_owned())
        };
        self.probe_cache.recall(("version", program), find).unwrap_or_default()
    }

    /// How to get these programs on this system.
    pub fn install_command(&self, programs: &[impl AsRef<str>]) -> String {
        let kin = self.system().map(|system| system.kin).unwrap_or_default();
        let is_fedora = kin.split(' ').any(|name| matches!(name, "fedora" | "rhel" | "centos"));
        let mut packages: Vec<&str> = (programs.iter().map(AsRef::as_ref))
            .map(|program| match self.families.tools.packages.get(program) {
                Some((debian, fedora)) => if is_fedora { fedora } else { debian }.as_str(),
                None => program,
            })
            .collect();
        packages.sort_unstable();
        packages.dedup();
        let sudo = if rustix::process::geteuid().is_root() { "" } else { "sudo " };
        match packages.join(" ") {
            packages if is_fedora => format!("run `{sudo}dnf install {packages}`"),
            packages if kin.contains("debian") => format!("run `{sudo}apt-get install {packages}`"),
            packages => format!("install {packages} with the system's package manager"),
        }
    }
}
