//! The files that an install leaves in a project for its own build.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    path::{Path, PathBuf},
};

use super::{Session, project::Project, selection::Selection};
use crate::{
    base::{error::Result, url::redact},
    handoff::{self, InstallCommand, ProjectInputs},
    plan::Plan,
    spec::Name,
};

/// These decide the graph and where it is installed, so the project's build must run `stack install` with the same values.
const DECIDING_VARIABLES: [&str; 10] = [
    "PATH",
    "CC",
    "CXX",
    "FC",
    "STACK_CACHE_DIR",
    "STACK_RECIPES",
    "STACK_GIT_MIRROR",
    "STACK_PORTABLE",
    "STACK_CHANNEL",
    "STACK_NO_DOWNLOAD",
];

/// Where these are set, they are kept too. An IDE that lacks them would build what could be restored.
const REMOTE_VARIABLES: [&str; 2] = ["STACK_REMOTE", "STACK_TRUSTED_KEYS"];

impl Selection {
    /// Call it after a successful install. It writes the project's lock and its CMake files, and tells the store which
    /// prefixes the project uses, so that `gc` keeps them.
    pub fn record_install(&self, session: &Session) -> Result<()> {
        let Some(project @ Project { manifest, lock, .. }) = &self.project else {
            return Ok(());
        };
        self.save_lock(session)?;
        let directory = &manifest.directory;
        let has_saved_lock = project.has_saved_new_lock();
        let recipe_commits: Vec<String> = lock.repositories.values().cloned().collect();
        directory.generated()?;
        let mut handoffs = BTreeMap::new();
        for (index, (lane, plan)) in self.lanes.iter().zip(&self.plans).enumerate() {
            let handoff = self.handoff(session, index)?;
            let (command, watched) = (install_command(session, lane), self.watched_paths(plan)?);
            let mut inputs = self.inputs[index].clone();
            if has_saved_lock {
                inputs.read_file(directory, &directory.lock());
            }
            handoff.write_for_project(directory, lane, &inputs, &command, &watched)?;
            handoffs.insert(lane, handoff);
            let tools = session.downloader()?.project_tools(plan)?;
            let downloads = plan.downloads.all().chain(&tools).map(|download| &download.key);
            let keys = plan.packages.iter().map(|package| &package.key).chain(downloads);
            session
                .store
                .record_project(&directory.manifest(), lane.as_str(), keys, &recipe_commits);
        }
        let is_lane = |name: &str| manifest.lanes.keys().any(|lane| lane.as_str() == name);
        session.store.forget_other_lanes(&directory.manifest(), is_lane);
        handoff::write_presets(manifest, &handoffs, &*session.progress)
    }

    /// The files of each checkout, and its directories, whose times show new and deleted files.
    fn watched_paths(&self, plan: &Plan) -> Result<BTreeSet<PathBuf>> {
        let mut paths = BTreeSet::new();
        for checkout in plan.packages.iter().filter_map(|package| package.checkout()) {
            let tree = self.sources.pinned_tree(checkout)?;
            let inside: HashSet<&Path> = tree.entries.iter().flat_map(|entry| entry.path.ancestors()).collect();
            paths.extend(
                inside
                    .into_iter()
                    .map(|path| checkout.join(path).components().collect::<PathBuf>()),
            );
        }
        Ok(paths)
    }
}

/// The project's files that `plan` was made from. Call it before the install, so that an edit during a build is noticed.
pub(super) fn inputs_of(project: &Project, plan: &Plan) -> ProjectInputs {
    let (mut inputs, directory) = (project.inputs.clone(), &project.manifest.directory);
    for file in own_recipe_files(plan, directory.path()) {
        inputs.read_file(directory, &file);
    }
    inputs
}

/// The recipes, their parts and the patches of the graph that are in the project, where a pull can change them.
fn own_recipe_files(plan: &Plan, project: &Path) -> BTreeSet<PathBuf> {
    let mut files = BTreeSet::new();
    for package in &plan.packages {
        let recipe = Path::new(&package.recipe.origin);
        let is_own = |file: &&Path| file.starts_with(project) && !file.ends_with("stack.toml");
        let of_rules = package
            .recipe
            .rules
            .iter()
            .filter_map(|rule| rule.span.text.origin.as_deref());
        files.extend(
            of_rules
                .map(Path::new)
                .chain([recipe])
                .filter(is_own)
                .map(Path::to_owned),
        );
        for (name, _) in package.build().iter().flat_map(|build| &build.patches) {
            let places = recipe.parent().filter(|_| is_own(&recipe)).into_iter().chain([project]);
            files.extend(places.map(|place| place.join(name)).filter(|file| file.is_file()));
        }
    }
    files
}

/// The command that installs `lane` as this run has. A value with credentials is left out, so that no file has them.
fn install_command(session: &Session, lane: &Name) -> InstallCommand {
    let (flags, environ) = (session.flags(), session.environ());
    let has_no_secret = |value: &str| redact(value) == value;
    let mut arguments = vec!["install".to_owned(), format!("--lane={lane}")];
    let mut add = |flag: &str, value: &str| {
        if has_no_secret(value) {
            arguments.push(format!("--{flag}={value}"));
        }
    };
    for (flag, paths) in [("cache-dir", flags.cache_dir.as_slice()), ("recipes", &flags.recipes)] {
        paths.iter().for_each(|path| add(flag, &path.to_string_lossy()));
    }
    for (flag, values) in [
        ("git-mirror", flags.git_mirror.as_slice()),
        ("channel", flags.channel.as_slice()),
        ("source", &flags.sources),
        ("external", &flags.externals),
        ("prebuilt", &flags.prebuilt),
        ("remote", &flags.remotes),
    ] {
        values.iter().for_each(|value| add(flag, value));
    }
    for (flag, is_given) in [
        ("--portable", flags.portable == Some(true)),
        ("--no-portable", flags.portable == Some(false)),
        ("--no-download", flags.no_download),
        ("--locked", flags.locked),
        ("--offline", flags.offline),
        ("--cache-only", flags.cache_only),
        ("--allow-unsigned", flags.allow_unsigned),
    ] {
        arguments.extend(is_given.then(|| flag.to_owned()));
    }
    arguments.extend(flags.jobs.map(|jobs| format!("--jobs={jobs}")));
    let of_remotes = REMOTE_VARIABLES
        .into_iter()
        .filter_map(|name| Some((name, environ.get(name)?.to_owned())));
    let variables = DECIDING_VARIABLES.map(|name| (name, environ.get(name).unwrap_or_default().to_owned()));
    InstallCommand {
        name: environ.program.clone(),
        program: std::env::current_exe().unwrap_or_else(|_| environ.program.clone().into()),
        directory: environ.working_dir.clone(),
        variables: variables
            .into_iter()
            .chain(of_remotes)
            .filter(|(_, value)| has_no_secret(value))
            .collect(),
        arguments,
    }
}

#[cfg(test)]
mod tests {
    use super::DECIDING_VARIABLES;

    #[test]
    fn stack_cmake_keeps_the_same_variables_apart_from_the_path() {
        let line = format!("set(variables {})", DECIDING_VARIABLES[1..].join(" "));
        assert!(include_str!("../handoff/stack.cmake").contains(&line));
    }
}
