//! `init`, `add`, `remove`, `lock` and `update`. Each works out all of its change before it writes any.

use std::{collections::BTreeMap, path::Path};

use clap::Args;
use serde_json::json;
use toml_edit::Value;

use super::{
    Session, Specs,
    overrides::SourceFlag,
    project::{self, Project},
};
use crate::{
    base::{
        error::{Error, ErrorKind, Result},
        limits,
        text::Text,
        url,
    },
    handoff::include_file,
    locking::{LockChange, LockMode},
    project::{DEFAULT_LANE, Directory, LockRecovery, ProjectManifest, edit::Editor},
    source::{Freshness, Origin, Sources},
    spec::{Name, Reference, Request},
};

const NEW_DEFINITION: &str =
    "# What this project needs. `stack add SPEC` adds to it, and `stack install` builds it.\nspecs = [\n]\n";

#[derive(Args)]
pub struct InitArguments {
    #[command(flatten)]
    specs: Specs,
    /// Also write stack.cmake, to include before project()
    #[arg(long)]
    cmake: bool,
}

#[derive(Args)]
pub struct Names {
    /// Packages
    #[arg(value_name = "NAME")]
    names: Vec<Name>,
}

#[derive(Args)]
pub struct UpdateArguments {
    #[command(flatten)]
    names: Names,
    /// Show what would move, the commits in between and what would be built; change nothing
    #[arg(short = 'n', long)]
    dry_run: bool,
}

pub fn init(session: &Session, arguments: &InitArguments) -> Result<()> {
    let directory = Directory::new(session.environ.working_dir.clone());
    let (exists, include) = (directory.manifest().symlink_metadata().is_ok(), directory.path().join("stack.cmake"));
    if exists && !(arguments.cmake && arguments.specs.specs.is_empty()) {
        return Err(Error::usage("this directory has a stack.toml already").help("`stack add SPEC` adds to it"));
    }
    let is_foreign = |file: Vec<u8>| memchr::memmem::find(&file, b"`stack init --cmake` writes this file").is_none();
    if arguments.cmake && std::fs::read(&include).is_ok_and(is_foreign) {
        return Err(Error::usage("this directory has a stack.cmake that stack did not write").help("rename it first"));
    }
    if !exists {
        let text = Text::new(directory.manifest().to_string_lossy(), NEW_DEFINITION);
        change(session, directory, &text, |editor, old| add_to(session, editor, old, &arguments.specs.specs))?;
        session.progress.status("Created", "stack.toml and stack.lock; keep both in version control".to_owned());
    }
    if arguments.cmake {
        Directory::replace(&[(include, include_file(&session.environ.program))])?;
        session.progress.status("Created", "stack.cmake; put `include(stack.cmake)` before `project()`".to_owned());
    }
    if exists && session.options.json { report(session, &Project::load(session)?, &[], false) } else { Ok(()) }
}

pub fn add(session: &Session, specs: &Specs) -> Result<()> {
    if specs.specs.is_empty() && session.overrides.is_empty() {
        return Err(Error::usage("there is nothing to add").help("give a spec, a `--source` or an `--external`"));
    }
    edit(session, |editor, old| add_to(session, editor, old, &specs.specs))
}

fn add_to(session: &Session, editor: &mut Editor, old: &ProjectManifest, specs: &[String]) -> Result<()> {
    if !specs.is_empty() {
        editor.add(&Request::from_arguments(specs)?)?;
    }
    let overrides = &session.overrides;
    // A relative path was typed from the working directory, and will be read from the project's directory.
    let below = session.environ.working_dir.strip_prefix(old.directory.path()).unwrap_or(Path::new(""));
    let rebased = |typed: &str| match typed.starts_with('~') || url::has_host(typed) {
        true => typed.to_owned(),
        false => below.join(typed).to_string_lossy().into_owned(),
    };
    for (name, SourceFlag { span, origin, counts_as }) in &overrides.sources {
        let mut keys = vec![(if matches!(origin, Origin::Tree(_)) { "path" } else { "git" }, rebased(span).into())];
        if let Origin::Git { url, reference: Reference::Any(text) } = origin {
            keys.extend(ref_key(&*session.sources(old.git_mirror.as_deref())?, name, url, text)?);
        }
        keys.extend(counts_as.iter().map(|version| ("version", version.as_str().into())));
        editor.set_source(name, keys)?;
    }
    let mut externals = overrides.externals.iter();
    externals
        .try_for_each(|(name, prefix)| editor.set_external(name, &prefix.as_deref().map_or("auto".into(), rebased)))
}

/// stack.toml names a ref's kind and the command line does not, so the repository is asked.
fn ref_key(sources: &Sources, name: &Name, url: &str, text: &str) -> Result<Option<(&'static str, Value)>> {
    let ask = |reference| sources.pin(name, &Origin::Git { url: url.to_owned(), reference }, Freshness::Usual);
    ask(Reference::Any(text.to_owned()))?;
    let request =
        ["pull/", "merge-requests/"].iter().find_map(|kind| text.trim_start_matches("refs/").strip_prefix(kind));
    let [branch, tag] = ["refs/heads/", "refs/tags/"].map(|kind| text.strip_prefix(kind).unwrap_or(text));
    Ok(Some(match request.and_then(|rest| rest.trim_end_matches("/head").parse::<i64>().ok()) {
        _ if text == "HEAD" => return Ok(None),
        Some(number) => ("pr", number.into()),
        None if ask(Reference::Branch(branch.to_owned())).is_ok() => ("branch", branch.into()),
        None if ask(Reference::Tag(tag.to_owned())).is_ok() => ("tag", tag.into()),
        None => ("commit", text.into()),
    }))
}

pub fn remove(session: &Session, Names { names }: &Names) -> Result<()> {
    if names.is_empty() {
        return Err(Error::usage("no package is named").help("give one, such as `stack remove ucx`"));
    }
    edit(session, |editor, old| {
        for name in names {
            if !(editor.remove(name)? || editor.forget("sources", name)? || editor.forget("externals", name)?) {
                return Err(not_listed(name, old));
            }
        }
        Ok(())
    })
}

fn not_listed(name: &Name, manifest: &ProjectManifest) -> Error {
    let listed =
        || manifest.lanes.iter().flat_map(|(lane, table)| table.request.specs().map(move |spec| (lane, &spec.name)));
    let error = Error::usage(format!("`{name}` is not listed in this part of stack.toml"));
    match listed().filter(|(_, listed)| *listed == name).min_by_key(|(lane, _)| lane.as_str() != DEFAULT_LANE) {
        Some((lane, _)) => error.help(format!("`stack remove {name} --lane {lane}` takes it from where it is")),
        None => error.suggest(name.as_str(), listed().map(|(_, name)| name)),
    }
}

fn edit(session: &Session, how: impl FnOnce(&mut Editor, &ProjectManifest) -> Result<()>) -> Result<()> {
    let directory = project::find(session)?;
    let _held = project::hold(session, &directory)?;
    let text = Text::read(&directory.manifest(), limits::FILE_BYTES)?;
    change(session, directory, &text, how)
}

fn change(
    session: &Session,
    directory: Directory,
    text: &std::sync::Arc<Text>,
    how: impl FnOnce(&mut Editor, &ProjectManifest) -> Result<()>,
) -> Result<()> {
    if session.options.all_lanes {
        return Err(Error::usage("every lane takes what is at the top of stack.toml").help("leave out `--all-lanes`"));
    }
    let old = ProjectManifest::parse(directory.clone(), text, &session.environ)?;
    let mut editor =
        Editor::new(text, Some(project::named_lane(session)?).filter(|lane| lane.as_str() != DEFAULT_LANE))?;
    how(&mut editor, &old)?;
    let (path, content) = (directory.manifest(), editor.finish());
    let new = ProjectManifest::parse(directory, &Text::new("stack.toml, as it would be", &content), &session.environ)?;
    let mut project = Project::new(session, new, LockRecovery::None)?;
    project.relock(session, LockMode::Needed, None)?;
    let edited = (content != text.content || !path.exists()).then_some((path, content));
    Directory::replace(&edited.into_iter().chain(project.lock_change()).collect::<Vec<_>>())?;
    report(session, &project, &project.moves(), false)
}

pub fn lock(session: &Session) -> Result<()> {
    let directory = project::find(session)?;
    let _held = project::hold(session, &directory)?;
    let mut project =
        Project::new(session, ProjectManifest::load(directory, &session.environ)?, LockRecovery::Conflicts)?;
    project.relock(session, LockMode::Needed, None)?;
    Directory::replace(project.lock_change().as_slice())?;
    report(session, &project, &project.moves(), false)
}

pub fn update(session: &Session, UpdateArguments { names: Names { names }, dry_run }: &UpdateArguments) -> Result<()> {
    if session.options.locked {
        return Err(Error::new(ErrorKind::Refused, "`--locked` keeps stack.lock from changing").help("leave it out"));
    }
    let directory = project::find(session)?;
    let _held = (!dry_run).then(|| project::hold(session, &directory)).transpose()?;
    let recovery = if names.is_empty() { LockRecovery::Anything } else { LockRecovery::Conflicts };
    let mut project = Project::new(session, ProjectManifest::load(directory, &session.environ)?, recovery)?;
    project.relock(session, LockMode::Update(names.iter().cloned().collect()), None)?;
    let known = || project.lock.lanes.values().flat_map(|lane| lane.packages.keys().chain(lane.providers.keys()));
    if let Some(name) = names.iter().find(|name| !known().any(|known| known == *name)) {
        return Err(Error::usage(format!("no lane of this project has `{name}`")).suggest(name.as_str(), known()));
    }
    if *dry_run {
        return super::preview::show(session, &project);
    }
    let mut moves = project.moves();
    moves.iter_mut().for_each(|change| change.commits = project.locker(session).count_commits(change));
    Directory::replace(project.lock_change().as_slice())?;
    report(session, &project, &moves, true)
}

/// `as_result` puts the moves on stdout.
fn report(session: &Session, project: &Project, moves: &[LockChange], as_result: bool) -> Result<()> {
    let mentions =
        project.manifest.lanes.values().flat_map(|lane| lane.mentions.iter().map(|(name, span)| (name, span)));
    for (name, span) in mentions.collect::<BTreeMap<_, _>>() {
        if !project.lock.lanes.values().any(|lane| lane.packages.contains_key(name)) {
            session.progress.warn(Error::usage(format!("no lane needs `{name}`, so this has no effect")).at(span));
        }
    }
    if session.options.json {
        let lanes = project.lanes_json(session)?;
        let moves: Vec<_> = moves.iter().map(LockChange::json).collect();
        return session.ui.print_json(&json!({ "moves": moves, "lanes": lanes }));
    }
    if moves.is_empty() {
        let mirror =
            project.sources.git_mirror().filter(|_| as_result).map(|mirror| format!(" in the git mirror {mirror}"));
        session.progress.status("Locked", format!("nothing moved{}", mirror.unwrap_or_default()));
    }
    for change in moves {
        match as_result {
            true => session.ui.print(format!("{change}\n"))?,
            false => session.progress.status("Locked", change.to_string()),
        }
    }
    Ok(())
}
