//! Hides the host from a portable build. Its hash has nothing of the host, which is right only if it cannot see it.

use std::{
    path::{Path, PathBuf},
    process::Stdio,
};

use serde::{Deserialize, Serialize};

use super::{namespaces, sandbox};

/// What a command sees, beside the paths that it may write to. It has no network.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Isolation {
    pub method: IsolationMethod,
    pub readable: Vec<PathBuf>,
    /// The programs that scripts name by their paths, such as `/bin/sh`, each with the locked program for it.
    pub replaced_programs: Vec<(PathBuf, PathBuf)>,
    /// The host's own files for those paths, with the libraries that they load. Landlock cannot replace a file.
    pub host_programs: Vec<PathBuf>,
    /// Namespaces make the new root directory here.
    pub empty_directory: PathBuf,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum IsolationMethod {
    /// The host's other files do not exist for the command.
    Namespaces,
    /// The command can find out that a file exists, and cannot read or run it.
    Landlock,
}

impl Isolation {
    /// The strongest method that works here, tried with a command that sees nothing.
    pub fn best_method() -> Option<IsolationMethod> {
        let root = tempfile::tempdir().ok()?;
        let empty = Self {
            method: IsolationMethod::Namespaces,
            readable: Vec::new(),
            replaced_programs: Vec::new(),
            host_programs: Vec::new(),
            empty_directory: root.path().to_owned(),
        };
        Some(empty.with_best_method(&[], Path::new("/"))?.method)
    }

    /// Sets `method` to the strongest one that works here, or returns `None` if neither does.
    ///
    /// Containers and AppArmor refuse namespaces at different steps, so they are tried with the real paths.
    pub fn with_best_method(self, writable: &[PathBuf], directory: &Path) -> Option<Self> {
        let probe = namespaces::command(&self, writable, &[]).and_then(|mut command| {
            command.current_dir(directory).env_clear();
            command
                .stdin(Stdio::null())
                .stdout(Stdio::null())
                .stderr(Stdio::piped())
                .output()
        });
        let method = match probe {
            Ok(output) if output.status.success() => IsolationMethod::Namespaces,
            failed => {
                let why = failed.map_or_else(
                    |cause| cause.to_string(),
                    |output| String::from_utf8_lossy(&output.stderr).into_owned(),
                );
                tracing::debug!("namespaces cannot be used: {}", why.trim());
                sandbox::can_hide_host().then_some(IsolationMethod::Landlock)?
            }
        };
        tracing::debug!("the host is hidden with {method:?}");
        Some(Self { method, ..self })
    }
}
