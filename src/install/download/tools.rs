//! Downloads the build tools that the machine lacks, for a plan that is not portable.
//!
//! These tools are in no hash and no lock. So they are chosen only when something is about to run them.

use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

use super::Downloader;
use crate::{
    base::error::{Error, ErrorKind, Result},
    channel::{Groups, Platform},
    plan::{Downloads, Plan, glibc_for},
    provision::{IndexUse, Needs, ToolchainOptions},
    resolve::Graph,
    spec::ToolSpec,
    store::{Download, PROGRAMS_DIR},
};

/// Who needs the tools of `[toolchain]`, in messages.
const THE_PROJECT: &str = "`tools` under `[toolchain]`";

impl Downloader {
    /// The downloads for those of `tools` that the machine does not have in a version that fits. Each tool is given
    /// with who needs it. If some cannot be downloaded, one error names all that are missing.
    pub fn for_missing_tools<'a>(
        &self,
        tools: impl IntoIterator<Item = (&'a ToolSpec, &'a str)>,
    ) -> Result<Vec<Arc<Download>>> {
        let tools: Vec<_> = tools.into_iter().collect();
        let mut missing: BTreeMap<&ToolSpec, (String, Vec<&str>)> = BTreeMap::new();
        for (tool, user) in &tools {
            if let Err(why) = self.machine.fitting_tool(tool) {
                missing.entry(tool).or_insert((why, Vec::new())).1.push(user);
            }
        }
        if missing.is_empty() {
            return Ok(Vec::new());
        }
        let data = self.machine.families.downloads();
        // Any other tool is hashed as the machine has it, so a download cannot stand in for it.
        let can_be_downloaded =
            |tool: &&ToolSpec| self.machine.is_standard_tool(&tool.name) && data.find(&tool.name).is_some();
        let has_download = |(tool, (_, users)): (&&ToolSpec, &(String, Vec<&str>))| {
            can_be_downloaded(tool) || users.iter().all(|user| *user == THE_PROJECT) && !tool.name.contains('/')
        };
        if !self.is_allowed || !missing.iter().all(has_download) {
            return Err(self.missing_tools_error(&missing));
        }
        // A group replaces all of its tools, so it must also meet the demands that the machine's tools met.
        let groups: Vec<_> = missing.keys().map(|tool| data.group_of(&tool.name)).collect();
        let in_groups = tools
            .into_iter()
            .filter(|(tool, _)| groups.contains(&data.group_of(&tool.name)));
        self.solve_tools(in_groups, IndexUse::IfNeeded)
            .map_err(|failure| match failure.kind {
                ErrorKind::Source => {
                    let error = self
                        .missing_tools_error(&missing)
                        .note(format!("they cannot be downloaded: {failure}"));
                    failure.helps.iter().fold(error, Error::help)
                }
                _ => failure,
            })
    }

    fn missing_tools_error(&self, missing: &BTreeMap<&ToolSpec, (String, Vec<&str>)>) -> Error {
        let labels: Vec<String> = missing.keys().map(ToString::to_string).collect();
        let has_other_version = missing.keys().any(|tool| self.machine.tool(&tool.name).is_some());
        let or_unfit = if has_other_version {
            ", or are there in another version"
        } else {
            ""
        };
        let mut error = Error::other(format!(
            "the build needs programs that are not on PATH{or_unfit}: {}",
            labels.join(", ")
        ));
        for (tool, (why, users)) in missing {
            let found = if self.machine.tool(&tool.name).is_some() {
                format!(", and {why}")
            } else {
                String::new()
            };
            error = error.note(format!("{tool} is needed by {}{found}", users.join(", ")));
        }
        let names = missing.keys().map(|tool| tool.name.as_str());
        let absent: Vec<&str> = names.clone().filter(|name| self.machine.tool(name).is_none()).collect();
        if !absent.is_empty() {
            error = error.help(self.machine.install_command(&absent));
        }
        if has_other_version {
            error = error.help("put a version that fits first on PATH");
        }
        if !self.is_allowed && names.clone().all(|name| self.machine.is_standard_tool(name)) {
            error =
                error.help("or let stack download what is missing: leave out `--no-download` and STACK_NO_DOWNLOAD");
        }
        error
    }

    fn solve_tools<'a>(
        &self,
        tools: impl IntoIterator<Item = (&'a ToolSpec, &'a str)>,
        index_use: IndexUse,
    ) -> Result<Vec<Arc<Download>>> {
        let families = &self.machine.families;
        let mut needs = Needs::none(families, glibc_for(&self.machine, &ToolchainOptions::default())?);
        for (tool, user) in tools {
            needs.add_tool(tool, user)?;
        }
        let (none, mut downloads) = (Groups::new(), Downloads::default());
        let groups = self
            .provisioner
            .solve(&needs, Platform::of_this_machine()?, [&none, &none], index_use)?;
        downloads.add(&needs, &groups, &Graph::default(), families)?;
        Ok(downloads.tools.into_values().collect())
    }

    /// The download of a tool, whether or not this machine has the tool.
    pub fn for_tool(&self, name: &str, user: &str) -> Result<Vec<Arc<Download>>> {
        self.solve_tools([(&ToolSpec::any_version(name), user)], IndexUse::IfNeeded)
    }

    /// The path of each program of an installed download, as builds see it.
    pub fn programs_of(&self, download: &Download) -> Result<BTreeMap<String, PathBuf>> {
        let mut programs = BTreeMap::new();
        for entry in fs_err::read_dir(self.store.prefix(&download.key).join(PROGRAMS_DIR))? {
            let entry = entry?;
            programs.insert(entry.file_name().to_string_lossy().into_owned(), entry.path());
        }
        Ok(programs)
    }

    /// Downloads a tool that the machine lacks, and returns all the programs that come with it.
    pub fn install_tool(&self, name: &str, user: &str) -> Result<BTreeMap<String, PathBuf>> {
        let downloads = self.for_missing_tools([(&ToolSpec::any_version(name), user)])?;
        self.install(&downloads)?;
        let mut programs = BTreeMap::new();
        for download in &downloads {
            programs.append(&mut self.programs_of(download)?);
        }
        Ok(programs)
    }

    /// The tools that the user's own build gets with a plan.
    pub fn project_tools(&self, plan: &Plan) -> Result<Vec<Arc<Download>>> {
        let has_downloaded_compiler = plan.downloads.compiler.is_some();
        if plan.options.tools.is_empty() && !has_downloaded_compiler && !self.provisioner.has_answers() {
            return Ok(Vec::new());
        }
        let data = self.machine.families.downloads();
        let for_every_project = data
            .groups
            .iter()
            .filter(|(_, group)| group.for_project)
            .map(|(name, _)| name);
        if plan.options.portable {
            let demanded = plan.options.tools.iter().filter_map(|tool| data.group_of(&tool.name));
            let names: Vec<_> = for_every_project.cloned().chain(demanded).collect();
            let used = plan.downloads.tools.iter().filter(|(name, _)| names.contains(name));
            return Ok(used.map(|(_, download)| Arc::clone(download)).collect());
        }
        let mut tools = self.for_missing_tools(plan.options.tools.iter().map(|tool| (tool, THE_PROJECT)))?;
        for name in for_every_project.filter(|_| self.is_allowed) {
            if self.machine.tool(name.as_str()).is_some() || tools.iter().any(|download| download.key.name == *name) {
                continue;
            }
            let tool = [(&ToolSpec::any_version(name.as_str()), THE_PROJECT)];
            if has_downloaded_compiler {
                tools.append(&mut self.solve_tools(tool, IndexUse::IfNeeded)?);
            } else {
                // A restore needs no build tool, so the project gets one only if a build has downloaded it.
                let known = self.solve_tools(tool, IndexUse::OnlyRemembered).unwrap_or_default();
                tools.extend(known.into_iter().filter(|download| self.store.has(&download.key)));
            }
        }
        Ok(tools)
    }
}
