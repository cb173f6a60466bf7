//! Writes a library that is named by its URL into `stack.toml`, for `add` and `import`.

use std::{path::Path, sync::Arc};

use toml_edit::Value;

use super::{Session, project::Project};
use crate::{
    authoring::{Detector, Draft, SourceChoice},
    base::{
        error::{Error, Result},
        text::Text,
        url,
    },
    project::{DEFAULT_LANE, LockRecovery, ProjectManifest, edit::Editor, url_or_path},
    recipe::{Catalog, RecipeLayer},
    source::Pin,
    spec::{Name, Reference, Request},
};

/// Whether an argument of `add` names a repository or an archive, and is no spec.
pub(super) fn is_url(argument: &str) -> bool {
    let address = argument.trim().split('#').next().unwrap_or_default();
    let start = address.split('/').next().unwrap_or_default();
    let is_path = address.contains('/') && ["", ".", "..", "~"].contains(&start);
    let is_spec = start.contains(['=', ' ']) || (start.contains('@') && !start.contains(':'));
    is_path || !is_spec && (address.contains('/') || address.ends_with(".git") || url::archive_stem(address).is_some())
}

/// The user typed a relative path from the working directory, but it will be read from the project's directory.
pub(super) fn from_project(session: &Session, manifest: &ProjectManifest, typed: &str) -> String {
    if typed.starts_with('~') || url::has_host(typed) {
        return typed.to_owned();
    }
    let subdirectory = session.environ().working_dir.strip_prefix(manifest.directory.path());
    subdirectory
        .unwrap_or(Path::new(""))
        .join(typed)
        .to_string_lossy()
        .into_owned()
}

/// The key and the value for a ref in `[sources.NAME]`. The default branch needs none.
pub(super) fn ref_key(reference: &Reference) -> Option<(&'static str, Value)> {
    match reference {
        Reference::Branch(name) => Some(("branch", name.into())),
        Reference::Tag(name) => Some(("tag", name.into())),
        Reference::Commit(id) | Reference::Any(id) => Some(("commit", id.into())),
        Reference::Pull(number) => Some(("pr", i64::try_from(*number).ok()?.into())),
        Reference::Head => None,
    }
}

/// The project as the edits so far leave it, and the recipes of the lane that is edited.
pub(super) fn as_edited(session: &Session, editor: &Editor, old: &ProjectManifest) -> Result<(Project, Catalog)> {
    let text = Text::new("stack.toml, as it would be", &editor.clone().finish());
    let manifest = Arc::new(ProjectManifest::parse(old.directory.clone(), &text, session.environ())?);
    let project = Project::new(session, Arc::clone(&manifest), LockRecovery::None)?;
    // A lane that is being made has no table yet.
    let lane = manifest
        .lane(&session.settings.lane_name()?)
        .or_else(|_| manifest.lane(&DEFAULT_LANE.parse()?))?;
    let catalog = project.locker(session)?.catalog(lane, &project.lock)?;
    Ok((project, catalog))
}

/// Splits `URL#REF`, or the address of a code host's page about a ref, as people copy it from their browser.
fn split_ref(typed: &str) -> (&str, Option<&str>) {
    const PAGES: [&str; 6] = [
        "/-/tree/",
        "/-/tags/",
        "/-/commit/",
        "/tree/",
        "/commit/",
        "/releases/tag/",
    ];
    let may_be_page = typed.starts_with("https://") && !typed.ends_with(".git") && url::archive_stem(typed).is_none();
    // The repository's own address has a host, an owner and a name.
    let of_page = |page| {
        typed
            .split_once(page)
            .filter(|(repository, _)| may_be_page && repository.matches('/').count() >= 4)
    };
    let parts = typed.split_once('#').or_else(|| PAGES.into_iter().find_map(of_page));
    parts.map_or((typed, None), |(address, reference)| (address, Some(reference)))
}

/// Each library knows the ones before it.
pub(super) fn add_urls(
    session: &Session,
    editor: &mut Editor,
    old: &ProjectManifest,
    urls: &[String],
    name: Option<&Name>,
) -> Result<()> {
    if name.is_some() && urls.len() != 1 {
        return Err(Error::usage("`--name` names the library of one URL").help("give exactly one URL with it"));
    }
    for typed in urls {
        let (address, reference) = split_ref(typed.trim());
        if url::has_login(address) {
            return Err(
                Error::usage("this URL contains a login, which would be written into stack.toml")
                    .help("leave it out, and give git a credential helper"),
            );
        }
        let environ = session.environ();
        let source = SourceChoice::typed(
            url_or_path(address, &environ.working_dir, environ),
            reference.filter(|text| !text.is_empty()),
        )?;
        let name = name.cloned().map_or_else(|| source.name(), Ok)?;
        let (project, catalog) = as_edited(session, editor, old)?;
        let pin = source.pin(&project.sources, &name, true)?;
        let written = from_project(session, old, address);
        if let Some(recipe) = catalog.find(&name)?.filter(|recipe| recipe.source.is_some()) {
            session.progress.status(
                "Using",
                format!(
                    "the recipe of {name} in {}; `--name` makes this another package",
                    recipe.origin
                ),
            );
            add_source(
                editor,
                &name,
                (&written, &pin),
                SourceChoice::version_of(&pin).filter(|_| !recipe.rules[0].is_of_project),
            )?;
        } else {
            let draft = Detector::new(&project.sources, &catalog)?.examine(&name, &pin)?;
            add_with_recipe(session, editor, &name, (&written, &pin), draft)?;
        }
    }
    Ok(())
}

/// Adds the package to `specs`, and writes its `[sources.NAME]`. `written` is the address as the file gets it.
pub(super) fn add_source(
    editor: &mut Editor,
    name: &Name,
    (written, pin): (&str, &Pin),
    version: Option<crate::spec::Version>,
) -> Result<()> {
    let mut keys: Vec<(&str, Value)> = match pin {
        Pin::Commit { reference, .. } => [("git", written.into())]
            .into_iter()
            .chain(ref_key(reference))
            .collect(),
        Pin::Archive { sha256, .. } => vec![("url", written.into()), ("sha256", sha256.as_str().into())],
        Pin::Tree { .. } => unreachable!("a URL is never a working tree"),
    };
    keys.extend(version.map(|version| ("version", version.as_str().into())));
    editor.set_source(name, keys)?;
    editor.add(&Request::from_arguments(&[name.to_string()])?)
}

/// As [`add_source`], and writes the whole recipe into `[packages.NAME]`.
pub(super) fn add_with_recipe(
    session: &Session,
    editor: &mut Editor,
    name: &Name,
    source: (&str, &Pin),
    draft: Draft,
) -> Result<()> {
    // A tag, a branch and most archives show their version, which then follows when the user changes them.
    let is_branch = matches!(
        source.1,
        Pin::Commit {
            reference: Reference::Branch(_),
            ..
        }
    );
    let version = draft
        .version
        .filter(|_| !is_branch && SourceChoice::version_of(source.1).is_none());
    add_source(editor, name, source, version)?;
    let shown = draft
        .keys
        .iter()
        .filter(|(key, _)| ["build", "subdir", "depends"].contains(key));
    let summary: Vec<String> = shown
        .map(|(key, value)| format!("{key} = {}", value.to_string().replace('\n', "")))
        .collect();
    session.progress.status(
        "Detected",
        format!("{name}: {}; see `[packages.{name}]` in stack.toml", summary.join(", ")),
    );
    for note in draft.notes {
        session.progress.status("Note", format!("{name}: {note}"));
    }
    editor.set_package(name, draft.keys)
}

/// Removes the source and the recipe of a package that only the edited part of the file defines, unless something still needs it.
pub(super) fn remove_definition(
    session: &Session,
    editor: &mut Editor,
    old: &ProjectManifest,
    name: &Name,
) -> Result<()> {
    if !old
        .lanes
        .values()
        .filter_map(|lane| lane.layers.get(name))
        .flatten()
        .any(RecipeLayer::is_whole)
    {
        return Ok(());
    }
    let mut without = editor.clone();
    without.remove_from("sources", name)?;
    without.remove_from("packages", name)?;
    let still_locks = as_edited(session, &without, old).and_then(|(mut project, _)| {
        project.relock(session, crate::locking::LockMode::Needed)?;
        Ok(project.lock.lanes.values().all(|lane| !lane.has_package(name)))
    });
    if still_locks.unwrap_or(false) {
        *editor = without;
    }
    Ok(())
}
