//! What is checked and set up before the first build starts.

use std::collections::BTreeMap;

use super::Installer;
use crate::{
    base::error::{Error, Result},
    build_spec::BuildSpec,
    plan::{Package, PackageKind},
};

impl Installer {
    /// Fails with one error that names every missing program. Each build is given with its standard tools.
    pub(super) fn check_tools<'a>(
        &self,
        builds: impl IntoIterator<Item = (&'a BuildSpec, &'a [String])>,
    ) -> Result<()> {
        let mut users: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
        for (spec, standard_tools) in builds {
            for tool in standard_tools.iter().map(String::as_str).chain(spec.hashed_tools()) {
                users.entry(tool).or_default().push(spec.name.as_str());
            }
        }
        users.retain(|tool, _| self.machine.tool(tool).is_none());
        if users.is_empty() {
            return Ok(());
        }
        let missing: Vec<&str> = users.keys().copied().collect();
        let error = Error::other(format!(
            "the build needs programs that are not on PATH: {}",
            missing.join(", ")
        ));
        let error = users.iter().fold(error, |error, (tool, users)| {
            error.note(format!("{tool} is needed by {}", users.join(", ")))
        });
        Err(error.help(self.machine.install_command(&missing)))
    }

    /// A toolkit ships the stub `libcuda.so` and no `libcuda.so.1`, which the linker looks for when it follows a library
    /// that needs the driver.
    pub(super) fn link_stubs(&self, package: &Package) {
        let PackageKind::External {
            found,
            stub_links: Some(directory),
            ..
        } = &package.kind
        else {
            return;
        };
        for name in &found.runtime_libraries {
            let stub = found.paths["stubs"].join(format!("{}.so", name.split(".so").next().unwrap_or(name)));
            if stub.exists() && !directory.join(name).exists() {
                // In a cache that cannot be written, nothing will be built either.
                let _ = std::fs::create_dir_all(directory)
                    .and_then(|()| std::os::unix::fs::symlink(stub, directory.join(name)));
            }
        }
    }
}
