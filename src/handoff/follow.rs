//! Makes a project's own build notice a pull, and an edit in a checkout. The CMake side is `follow.cmake`.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    time::SystemTime,
};

use super::{Handoff, write_if_changed};
use crate::{
    base::{cmake::quoted, digest::Digest, error::Result, files},
    project::ProjectDir,
    spec::Name,
};

/// The files that decide a project's graph, as a command has read them.
#[derive(Clone)]
pub struct ProjectInputs {
    /// The paths count from the project where they can. The digest of a missing file is `none`.
    digests: BTreeMap<PathBuf, String>,
    started: SystemTime,
}

/// How the project's build runs `stack install`.
pub struct InstallCommand {
    /// The program as people type it.
    pub name: String,
    pub program: PathBuf,
    pub arguments: Vec<String>,
    pub directory: PathBuf,
    pub variables: Vec<(&'static str, String)>,
}

impl ProjectInputs {
    pub fn read(project: &ProjectDir) -> Self {
        let mut inputs = Self {
            digests: BTreeMap::new(),
            started: SystemTime::now(),
        };
        for file in [project.manifest(), project.lock(), project.checkouts_file()] {
            inputs.read_file(project, &file);
        }
        inputs
    }

    /// Their paths, which count from the project's directory.
    pub fn files(&self) -> impl Iterator<Item = &PathBuf> {
        self.digests.keys()
    }

    /// Adds a file, or takes its new content.
    pub fn read_file(&mut self, project: &ProjectDir, file: &Path) {
        let digest = std::fs::read(file).map_or_else(|_| "none".to_owned(), |content| Digest::of(content).to_string());
        let relative = file.strip_prefix(project.path()).unwrap_or(file);
        if can_be_listed(relative) {
            self.digests.insert(relative.to_owned(), digest);
        }
    }
}

/// A CMake list cannot carry some characters.
fn can_be_listed(path: &Path) -> bool {
    path.to_str()
        .is_some_and(|text| !text.contains([';', '[', ']', '\\', '\n']))
}

impl Handoff {
    /// Writes the lane's toolchain file, and the two files beside it. They change more often, and their changes need not make
    /// CMake configure again.
    pub fn write_for_project(
        &self,
        project: &ProjectDir,
        lane: &Name,
        inputs: &ProjectInputs,
        command: &InstallCommand,
        watched: &BTreeSet<PathBuf>,
    ) -> Result<()> {
        let path = project.toolchain_file(lane);
        write_if_changed(
            &path.with_file_name("installed.cmake"),
            &installed_file(inputs, command),
        )?;
        let list = path.with_file_name("watched-files.txt");
        if watched.is_empty() {
            files::remove(&list)?;
        } else {
            // If a file cannot be listed, the time of its directory shows most edits too.
            let lines = watched.iter().filter(|path| can_be_listed(path));
            files::write_atomically(
                &list,
                lines.map(|path| format!("{}\n", path.display())).collect::<String>(),
            )?;
            fs_err::File::open(&list)?.set_modified(inputs.started)?;
        }
        let follow = format!(
            "{}\n_stack_follow_project({} {})\nif(_stack_was_installed)\n  unset(_stack_was_installed)\n  unset(_stack_loaded)\n  \
             include(\"${{CMAKE_CURRENT_LIST_FILE}}\")\n  return()\nendif()\n\n",
            include_str!("follow.cmake"),
            quoted(&project.path().to_string_lossy()),
            quoted(lane.as_str()),
        );
        write_if_changed(&path, &self.toolchain_file_with(&follow)).map(drop)
    }
}

fn installed_file(inputs: &ProjectInputs, command: &InstallCommand) -> String {
    let lines = |words: &mut dyn Iterator<Item = String>| -> String {
        words.map(|word| format!("\n    {}", quoted(&word))).collect()
    };
    let shown = format!("{} {}", command.name, command.arguments.join(" "));
    format!(
        "# Written by stack: what this lane was installed from, and how.\n\
         set(installed_files{})\nset(installed_digests{})\nset(program_name {})\nset(program {})\nset(directory {})\n\
         function(_stack_install_again program directory)\n  message(STATUS {})\n  \
         execute_process(COMMAND \"${{CMAKE_COMMAND}}\" -E env{}\n    \"${{program}}\"{}\n    \
         WORKING_DIRECTORY \"${{directory}}\" OUTPUT_QUIET RESULT_VARIABLE status)\n  \
         set(status \"${{status}}\" PARENT_SCOPE)\nendfunction()\n",
        lines(&mut inputs.digests.keys().map(|path| path.display().to_string())),
        lines(&mut inputs.digests.values().cloned()),
        quoted(&command.name),
        quoted(&command.program.to_string_lossy()),
        quoted(&command.directory.to_string_lossy()),
        quoted(&format!("Running {shown}")),
        lines(&mut command.variables.iter().map(|(name, value)| format!("{name}={value}"))),
        lines(&mut command.arguments.iter().cloned()),
    )
}
