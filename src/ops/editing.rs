//! `init`, `add` and `remove`. Each computes the new `stack.toml` and the new lock before it writes either.

use std::sync::Arc;

use super::{
    Session, library,
    lock::LockReport,
    overrides::{SourceOverride, version_in_specs},
    project::{self, Project},
    selection,
};
use crate::{
    authoring::import,
    base::{
        error::{Error, Result},
        limits,
        text::Text,
        url,
    },
    handoff::include_file,
    locking::LockMode,
    project::{DEFAULT_LANE, LockRecovery, ProjectDir, ProjectManifest, edit::Editor},
    source::Origin,
    spec::{Name, Reference, Request},
};

pub(super) const NEW_MANIFEST: &str = "\
# What this project needs. `stack add SPEC` adds to it, and `stack install` builds it.
specs = [
]
# A `build_type=Release` in the specs is the default of this project's own build too.
release-builds = true
";
/// A `stack.cmake` without this text is the user's own file.
const INCLUDE_FILE_MARK: &[u8] = b"`stack init --cmake` writes this file";

/// Starts a project in the working directory. In an existing project, it can only add `stack.cmake`; then there is no
/// report unless `--json` asks for one.
pub fn init(session: &Session, specs: &[String], with_cmake_file: bool) -> Result<Option<LockReport>> {
    let directory = ProjectDir::new(session.environ().working_dir.clone());
    let exists = directory.manifest().symlink_metadata().is_ok();
    let cmake_file = directory.path().join("stack.cmake");
    let flags = session.flags();
    let has_content = !specs.is_empty() || !flags.prebuilt.is_empty() || flags.portable.is_some();
    if exists && (has_content || !with_cmake_file) {
        let help = match flags.portable {
            Some(true) => "`stack add --portable` makes it portable",
            _ => "`stack add SPEC` adds to it",
        };
        return Err(Error::usage("this directory has a stack.toml already").help(help));
    }
    if with_cmake_file
        && let Ok(content) = std::fs::read(&cmake_file)
        && memchr::memmem::find(&content, INCLUDE_FILE_MARK).is_none()
    {
        return Err(Error::usage("this directory has a stack.cmake that stack did not write").help("rename it first"));
    }
    let mut report = None;
    if !exists {
        let text = Text::new(directory.manifest().to_string_lossy(), NEW_MANIFEST);
        let portable = session.settings.explicit_portable();
        report = Some(apply(session, directory, &text, |editor, old| {
            if portable == Some(true) {
                editor.set_portable(true)?;
            }
            add_to(session, editor, old, specs, None)
        })?);
        session.progress.status(
            "Created",
            "stack.toml and stack.lock; keep both in version control".to_owned(),
        );
        let here = &session.environ().working_dir;
        if let Some(file) = import::USUAL_FILES
            .into_iter()
            .find(|file| import::lists_dependencies(&here.join(file)))
        {
            session
                .progress
                .status("Found", format!("{file}; `stack import {file}` adds its dependencies"));
        }
        if portable.is_none() {
            let hint =
                "this machine's compilers; `stack add --portable` locks downloaded ones, so all machines share builds";
            session.progress.status("Using", hint.to_owned());
        }
    }
    if with_cmake_file {
        ProjectDir::replace(&[(cmake_file, include_file(&session.environ().program))])?;
        session.progress.status(
            "Created",
            "stack.cmake; put `include(stack.cmake)` before `project()`".to_owned(),
        );
    }
    if exists && session.flags().json {
        report = Some(LockReport::new(session, &Project::load(session)?, Vec::new())?);
    }
    Ok(report)
}

/// Adds `specs` to `stack.toml`, and also what the flags say about sources, externals and downloads.
/// A URL among them adds that library, under `name` if one is given.
pub fn add(session: &Session, specs: &[String], name: Option<&Name>) -> Result<LockReport> {
    // STACK_PORTABLE may be set for a whole shell, and must not rewrite each project that is edited there.
    let portable = session.flags().portable;
    if specs.is_empty() && session.settings.overrides.is_empty() && portable.is_none() {
        return Err(Error::usage("there is nothing to add")
            .help("give a spec, a URL, a `--source`, an `--external`, a `--prebuilt` or `--portable`"));
    }
    edit(session, |editor, old| {
        if let Some(portable) = portable {
            editor.set_portable(portable)?;
        }
        add_to(session, editor, old, specs, name)
    })
}

fn add_to(
    session: &Session,
    editor: &mut Editor,
    old: &ProjectManifest,
    arguments: &[String],
    name: Option<&Name>,
) -> Result<()> {
    let (urls, specs): (Vec<String>, Vec<String>) = arguments
        .iter()
        .cloned()
        .partition(|argument| library::is_url(argument));
    library::add_urls(session, editor, old, &urls, name)?;
    let lane = old.lanes.get(&session.settings.lane_name()?);
    let mut all_specs = lane.map(|lane| lane.request.clone()).unwrap_or_default();
    if !specs.is_empty() {
        let mut request = Request::from_arguments(&specs)?;
        // A broken catalog is reported when the project is locked.
        if let Ok(catalog) = session.recipes() {
            catalog.use_own_names(&mut request);
        }
        selection::report_warnings(session, &request.warnings);
        editor.add(&request)?;
        // A new spec replaces the version that the project had for that package.
        for spec in request.specs().filter(|spec| spec.constraint.version.is_some()) {
            all_specs.roots.retain(|old| old.name != spec.name);
            all_specs.constraints.retain(|old| old.name != spec.name);
        }
        all_specs.roots.extend(request.roots);
        all_specs.constraints.extend(request.constraints);
    }
    let from_project = |typed: &str| library::from_project(session, old, typed);
    let overrides = &session.settings.overrides;
    for prebuilt in &overrides.prebuilt {
        editor.add_prebuilt(prebuilt)?;
    }
    for (
        name,
        SourceOverride {
            location,
            origin,
            version,
        },
    ) in &overrides.sources
    {
        if url::has_login(location) {
            // Release 1 accepted it, so it is no error.
            session.progress.warn(
                Error::other(format!(
                    "the URL of {name} contains a login, which is written into stack.toml"
                ))
                .help("take it out before you commit that file, and give git a credential helper"),
            );
        }
        let kind = if matches!(origin, Origin::Tree(_)) {
            "path"
        } else {
            "git"
        };
        let mut keys = vec![(kind, from_project(location).into())];
        if let Origin::Git {
            url,
            reference: Reference::Any(text),
        } = origin
        {
            keys.extend(library::ref_key(
                &session.sources_for(Some(old))?.classify_ref(name, url, text)?,
            ));
        }
        let version = match version {
            Some(given) => Some(given.clone()),
            None => version_in_specs(&all_specs, name, &session.recipes()?)?,
        };
        if let Some(version) = version {
            keys.push(("version", version.as_str().into()));
        }
        editor.set_source(name, keys)?;
    }
    for (name, prefix) in &overrides.externals {
        editor.set_external(name, &prefix.as_deref().map_or("auto".into(), from_project))?;
    }
    Ok(())
}

pub fn remove(session: &Session, names: &[Name]) -> Result<LockReport> {
    if names.is_empty() {
        return Err(Error::usage("no package is named").help("give one, such as `stack remove ucx`"));
    }
    edit(session, |editor, old| {
        for name in names {
            let was_prebuilt = !editor.remove_prebuilt(name)?.is_empty();
            let was_listed = editor.remove(name)?
                || was_prebuilt
                || editor.remove_from("sources", name)?
                || editor.remove_from("externals", name)?;
            if !was_listed {
                return Err(not_listed(name, old));
            }
            library::remove_definition(session, editor, old, name)?;
        }
        Ok(())
    })
}

fn not_listed(name: &Name, manifest: &ProjectManifest) -> Error {
    let listed = || {
        manifest
            .lanes
            .iter()
            .flat_map(|(lane, table)| table.request.specs().map(move |spec| (lane, &spec.name)))
    };
    let error = Error::usage(format!("`{name}` is not listed in this part of stack.toml"));
    match listed()
        .filter(|(_, listed)| *listed == name)
        .min_by_key(|(lane, _)| lane.as_str() != DEFAULT_LANE)
    {
        Some((lane, _)) => error.help(format!("`stack remove {name} --lane {lane}` takes it from where it is")),
        None => error.suggest(name.as_str(), listed().map(|(_, name)| name)),
    }
}

pub(super) fn edit(
    session: &Session,
    change: impl FnOnce(&mut Editor, &ProjectManifest) -> Result<()>,
) -> Result<LockReport> {
    let directory = project::find(session)?;
    let _guard = project::guard(session, &directory)?;
    let text = Text::read(&directory.manifest(), limits::FILE_BYTES)?;
    apply(session, directory, &text, change)
}

/// Applies `change` to `text`, locks the result, and writes both files.
pub(super) fn apply(
    session: &Session,
    directory: ProjectDir,
    text: &Arc<Text>,
    change: impl FnOnce(&mut Editor, &ProjectManifest) -> Result<()>,
) -> Result<LockReport> {
    if session.flags().all_lanes {
        return Err(Error::usage("every lane takes what is at the top of stack.toml").help("leave out `--all-lanes`"));
    }
    let old = ProjectManifest::parse(directory.clone(), text, session.environ())?;
    let lane = session
        .settings
        .explicit_lane()?
        .filter(|lane| lane.as_str() != DEFAULT_LANE);
    let mut editor = Editor::new(text, lane)?;
    change(&mut editor, &old)?;
    let (path, content) = (directory.manifest(), editor.finish());
    let new = ProjectManifest::parse(
        directory,
        &Text::new("stack.toml, as it would be", &content),
        session.environ(),
    )?;
    let mut project = Project::new(session, Arc::new(new), LockRecovery::None)?;
    project.relock(session, LockMode::Needed)?;

    let mut files = Vec::new();
    if content != text.content || !path.exists() {
        files.push((path, content));
    }
    if let Some(lock) = project.lock_to_write() {
        files.push(lock);
    }
    ProjectDir::replace(&files)?;
    LockReport::announced(session, &project)
}
