//! What is settled before the first build starts.

use std::collections::{BTreeMap, HashSet};

use super::{Installer, Outcome, Status};
use crate::{
    base::error::{Error, Result},
    build::tools_of,
    plan::{Form, Package, Plan, nearest_change},
};

/// The indices of the missing packages that the roots need, in order. A build-only dependency is needed only by a build.
pub(super) fn wanted(plans: &[&Plan], outcomes: &[Outcome]) -> Vec<usize> {
    let mut needed: HashSet<_> = plans.iter().flat_map(|plan| &plan.roots).map(|root| &root.key.hash).collect();
    let mut wanted = Vec::new();
    for (index, Outcome { package, status, .. }) in outcomes.iter().enumerate().rev() {
        if needed.contains(&package.key.hash) {
            let is_missing = *status == Status::Missing;
            let depends = package.depends.iter().filter(|dependency| is_missing || !dependency.build_only);
            needed.extend(depends.map(|dependency| &dependency.package.key.hash));
            wanted.extend(is_missing.then_some(index));
        }
    }
    wanted.reverse();
    wanted
}

impl Installer {
    /// Names every missing program at once.
    pub(super) fn check_tools<'a>(&self, packages: impl Iterator<Item = &'a Package>) -> Result<()> {
        let mut users: BTreeMap<String, Vec<&str>> = BTreeMap::new();
        for package in packages {
            for tool in package.build().map(tools_of).unwrap_or_default() {
                users.entry(tool).or_default().push(package.key.name.as_str());
            }
        }
        users.retain(|tool, _| self.machine.tool(tool).is_none());
        if users.is_empty() {
            return Ok(());
        }
        let missing: Vec<&str> = users.keys().map(String::as_str).collect();
        let error = Error::other(format!("the build needs programs that are not on PATH: {}", missing.join(", ")));
        let error = users
            .iter()
            .fold(error, |error, (tool, users)| error.note(format!("{tool} is needed by {}", users.join(", "))));
        Err(error.help(self.machine.install_command(&missing)))
    }

    /// A toolkit ships the stub `libcuda.so` and no `libcuda.so.1`, which the linker looks for when it follows a library
    /// that needs the driver.
    pub(super) fn link_stubs(&self, package: &Package) {
        let Form::External { found, stub_links: Some(folder) } = &package.form else { return };
        for name in &found.runtime_libraries {
            let stub = found.paths["stubs"].join(format!("{}.so", name.split(".so").next().unwrap_or(name)));
            if stub.exists() && !folder.join(name).exists() {
                // In a cache that cannot be written, nothing will be built either.
                let _ =
                    std::fs::create_dir_all(folder).and_then(|()| std::os::unix::fs::symlink(stub, folder.join(name)));
            }
        }
    }

    /// Why an earlier build of this package does not serve. None if there is none.
    pub(super) fn reason_to_rebuild(&self, package: &Package) -> Option<String> {
        let history = self.store.history(&package.key.name).ok()?;
        match history.iter().find(|entry| entry.key == package.key) {
            Some(entry) if entry.root != self.store.root => {
                Some(format!("the cache was moved from {}", entry.root.cache()))
            }
            Some(_) => Some("its prefix is gone".to_owned()),
            None => nearest_change(&package.inputs, history.iter().map(|entry| entry.inputs.as_slice())),
        }
    }
}
