//! What a job is told to build, and the job's side of it.
//!
//! The job plans the graph again on its node, with the planned commits. So it knows the node's own system and compilers,
//! and builds only if they give the planned hash.

use serde::{Deserialize, Serialize};

use super::shows_up;
use crate::{
    base::{
        error::{Error, ErrorKind, Result},
        format,
    },
    install::{Installer, Outcome, Status, schedule},
    plan::{Package, Plan, change_in_brief},
    store::{Input, Key},
};

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
pub struct Order {
    format: u32,
    key: Key,
    inputs: Vec<Input>,
    /// What its build sees, dependencies first.
    below: Vec<(Key, Vec<Input>)>,
}

impl Order {
    pub(super) fn new(package: &Package) -> Self {
        let below = package.below().into_iter().rev().map(|below| (below.key.clone(), below.inputs.clone()));
        Self { format: FORMAT, key: package.key.clone(), inputs: package.inputs.clone(), below: below.collect() }
    }

    /// A batch script that hands this order to `command`.
    pub(super) fn script(&self, directory: &str, command: &[String]) -> Result<String> {
        let unquotable = |_| Error::usage("an argument holds a NUL, which no job can be given");
        let change = shlex::try_join(["cd", directory]).map_err(unquotable)?;
        let command = shlex::try_join(command.iter().map(String::as_str)).map_err(unquotable)?;
        let order = serde_json::to_string(self).map_err(std::io::Error::from)?;
        Ok(format!("#!/bin/sh\n{change} && exec {command} <<'ORDER'\n{order}\nORDER\n"))
    }

    pub fn read(mut source: impl std::io::Read) -> Result<Self> {
        let unreadable = |cause| {
            Error::usage(format!("the job's order cannot be read: {cause}"))
                .help("if stack was upgraded while the job was queued, run the same command again")
        };
        let mut bytes = Vec::new();
        source.read_to_end(&mut bytes)?;
        format::refuse_newer("the job's order", &bytes, FORMAT)?;
        serde_json::from_slice(&bytes).map_err(unreadable)
    }

    /// Builds the package, and nothing else. `plan` is the one that was made on this node.
    pub fn carry_out(&self, installer: &Installer, mut plan: Plan, node: &str) -> Result<Outcome> {
        if !plan.packages.iter().any(|package| package.key == self.key) {
            return Err(self.difference(&plan, node));
        }
        plan.narrow(|key| *key == self.key);
        let mut installed = installer.begin(&[&plan]);
        let own = installed.outcomes.len() - 1;
        for below in plan.roots[0].below().into_iter().filter(|below| below.build().is_some()) {
            if !shows_up(&installer.store, &below.key) {
                return Err(Error::other(format!("{} is not in the cache as {node} sees it", below.key.label()))
                    .help("the cache directory must be on a file system that all nodes share"));
            }
            let seen = installed.outcomes.iter_mut().filter(|outcome| outcome.package.key == below.key);
            seen.for_each(|outcome| outcome.status = Status::Present);
        }
        if installed.outcomes[own].status == Status::Missing {
            installer.check_tools([&*plan.roots[0]].into_iter()).map_err(|error| error.context(node))?;
            schedule::run(installer, &mut installed.outcomes, &[own], &|_| {})?;
        }
        Ok(installed.outcomes.swap_remove(own))
    }

    /// Names the deepest package that differs, since those above it only follow.
    fn difference(&self, plan: &Plan, node: &str) -> Error {
        let planned = self.below.iter().map(|(key, inputs)| (key, inputs)).chain([(&self.key, &self.inputs)]);
        let change = planned.into_iter().find_map(|(key, inputs)| {
            let Some(here) = plan.packages.iter().find(|package| package.key.name == key.name) else {
                return Some(format!("{} is no longer in the graph", key.name));
            };
            let change = change_in_brief(inputs, &here.inputs)?;
            Some(if key.name == self.key.name { change } else { format!("for {}, {change}", key.name) })
        });
        let message = format!("{} was not built, since {node} differs from the plan", self.key.label());
        Error::new(ErrorKind::NoSolution, change.map_or_else(|| message.clone(), |change| format!("{message}: {change}")))
            .help("the plan is made where `--slurm` is run: run it on a node like that one, or choose other nodes under `[slurm]`")
            .help("if the project or a recipe was changed while the job was queued, run the same command again")
    }
}
