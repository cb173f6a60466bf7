//! The build directory of `stack develop`, which is kept from edit to edit.
//!
//! The build runs on a copy of the checkout, so that it can be patched and written to, and so that an edit during the build
//! changes nothing. Only changed files are copied again. They get the time of the copy, whatever time they have in the
//! checkout, so make notices each of them.
//!
//! A record in the directory says what the copy has, and what the next build must do. It is written before each step that a
//! kill could leave half done.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::{
    Builder,
    changes::{self, Change, ChangeKind, Files, Owner, Restart},
};
use crate::{
    base::{
        digest::Digest,
        error::{Error, ErrorKind, Result},
        files,
    },
    build_spec::{
        BuildRequest, DEBUG_SOURCE_DIR, Development, IncrementalRules, Phase, SOURCE_DIR, SourceId, Step, Tracking,
    },
    source::{Pin, TreeEntry},
    store::{Content, KEPT_BUILD_RECORD, Manifest, Store},
};

const FORMAT: u32 = 1;

#[derive(Default, Serialize, Deserialize)]
struct Record {
    format: u32,
    /// The next build does at least this.
    next: Restart,
    /// A file that was written since this time may be half written.
    unsafe_since: Option<SystemTime>,
    /// The last build never ended, or was stopped.
    was_killed: bool,
    source: Files,
    dependencies: Files,
    /// The content and the time of each file that was last installed.
    installed: BTreeMap<String, (String, SystemTime)>,
}

pub struct KeptBuild<'a> {
    directory: PathBuf,
    prefix: PathBuf,
    record: Record,
    development: &'a Development,
    tracking: Tracking,
    phase: Phase,
    follows_a_kill: bool,
    /// Whether the install steps also compile, so that the build steps are left out.
    builds_by_installing: bool,
}

impl<'a> KeptBuild<'a> {
    /// A record that is missing, unreadable or of another format means that the build starts afresh.
    pub fn open(store: &Store, request: &BuildRequest, development: &'a Development) -> Self {
        let directory = store.build_dir(&request.key);
        let record = files::read_json::<Record>(&directory.join(KEPT_BUILD_RECORD)).ok();
        let record = record.filter(|record| record.format == FORMAT).unwrap_or_default();
        Self {
            follows_a_kill: record.was_killed,
            tracking: development
                .rules
                .as_ref()
                .map_or(Tracking::Sources, |rules| rules.tracking),
            phase: Phase::Unpack,
            builds_by_installing: false,
            prefix: store.prefix(&request.key),
            directory,
            record,
            development,
        }
    }

    /// Brings the copy of the source up to date. If the result is [`Restart::Afresh`], the directory is now empty instead.
    pub fn update(&mut self, builder: &Builder<'_>, request: &BuildRequest) -> Result<Restart> {
        let checkout = match (&request.spec.source, &request.pin) {
            (SourceId::Checkout(_), Pin::Tree { path, digest }) => {
                Some((path, builder.sources.tree_with_digest(path, digest)?))
            }
            _ => None,
        };
        let entries = checkout.iter().flat_map(|(_, tree)| &tree.entries);
        let entries: Vec<(String, &TreeEntry)> = entries
            .map(|entry| (entry.path.to_string_lossy().into_owned(), entry))
            .collect();
        let mut source = Files::new();
        for (path, entry) in &entries {
            // A link is listed a second time, with what it leads to.
            *source.entry(path.clone()).or_default() += &format!("{} {}", entry.kind, entry.content.display());
        }
        let dependencies = self.files_of_dependencies(builder.store)?;

        let restart = self.choose_restart(builder, request, &source, &dependencies);
        self.builds_by_installing &= restart == Restart::Build;
        self.record.next = Restart::Afresh;
        if restart == Restart::Afresh {
            files::create_empty_dir(&self.directory)?;
        } else {
            self.save()?;
            self.distrust_recent_files()?;
            let is_changed = |path: &String| self.record.source.get(path) != source.get(path);
            for (_, entry) in entries.iter().filter(|(path, _)| is_changed(path)) {
                let (tree, _) = checkout.as_ref().expect("only a checkout has entries");
                entry.copy(tree, &self.directory.join(SOURCE_DIR))?;
            }
            let cache = self
                .development
                .rules
                .as_ref()
                .and_then(|rules| rules.configure_cache.as_ref());
            if let Some(cache) = cache.filter(|_| restart == Restart::Configure) {
                files::remove(&self.directory.join(cache))?;
            }
        }
        self.record = Record {
            format: FORMAT,
            next: restart,
            unsafe_since: None,
            was_killed: true,
            source,
            dependencies,
            installed: std::mem::take(&mut self.record.installed),
        };
        self.follows_a_kill &= restart != Restart::Afresh;
        self.save().map(|()| restart)
    }

    /// It also tells the user why.
    fn choose_restart(
        &mut self,
        builder: &Builder<'_>,
        request: &BuildRequest,
        source: &Files,
        dependencies: &Files,
    ) -> Restart {
        let Some(rules) = self
            .rules_for_this_source()
            .filter(|_| self.record.next != Restart::Afresh)
        else {
            return Restart::Afresh;
        };
        self.tracking = rules.tracking;
        let mut all = changes::between(&self.record.source, source, Owner::Source, &rules);
        for change in all.iter_mut().filter(|change| change.restart != Restart::Afresh) {
            if !self.can_copy(change, source) {
                change.restart = Restart::Afresh;
            }
        }
        all.extend(changes::between(
            &self.record.dependencies,
            dependencies,
            Owner::Dependency,
            &rules,
        ));
        self.builds_by_installing = self.tracking == Tracking::HeadersWithAutomake
            && self.record.unsafe_since.is_none()
            && changes::suits_make_install(&all, source);
        let Some(largest) = all.iter().rev().max_by_key(|change| change.restart) else {
            return self.record.next;
        };
        let others = match all.len() - 1 {
            0 => String::new(),
            count => format!(", and {count} more"),
        };
        let (verb, result) = match largest.restart {
            Restart::Afresh => ("Rebuilding", "; that needs a clean build"),
            Restart::Configure | Restart::Build => ("Updating", ""),
        };
        let message = format!("{}: {}{others}{result}", request.key.label(), largest.describe());
        builder.progress.status(verb, message);
        largest.restart.max(self.record.next)
    }

    /// A `configure` that is written by hand has makefiles like any other.
    fn rules_for_this_source(&self) -> Option<IncrementalRules> {
        let mut rules = self.development.rules.clone()?;
        if rules.tracking == Tracking::HeadersWithAutomake {
            let mut entries = WalkDir::new(self.directory.join(SOURCE_DIR)).into_iter().flatten();
            if !entries.any(|entry| entry.file_name() == ".deps") {
                rules.tracking = Tracking::Sources;
            }
        }
        Some(rules)
    }

    /// A link must be checked as in a new copy. A patch or a step that has changed or made a file must run again.
    fn can_copy(&self, change: &Change<'_>, source: &Files) -> bool {
        let digest_in = |files: &Files| {
            let (kind, digest) = files.get(change.path)?.split_once(' ')?;
            matches!(kind, "file" | "program").then(|| digest.to_owned())
        };
        let copy = self.directory.join(SOURCE_DIR).join(change.path);
        let is_untouched = match change.kind {
            ChangeKind::Added => copy.symlink_metadata().is_err(),
            _ => Digest::of_file(&copy).is_ok_and(|found| Some(found.to_string()) == digest_in(&self.record.source)),
        };
        is_untouched && digest_in(source).is_some()
    }

    fn files_of_dependencies(&self, store: &Store) -> Result<Files> {
        let mut files = Files::new();
        for key in &self.development.dependencies {
            for (path, content) in installed_files(&store.manifest(key)?) {
                if !Path::new(path).starts_with(DEBUG_SOURCE_DIR) {
                    files.insert(format!("{}/{path}", key.name), content);
                }
            }
        }
        Ok(files)
    }

    /// Makes what an unfinished build wrote older than every source, so that it is made again.
    fn distrust_recent_files(&self) -> Result<()> {
        let Some(since) = self.record.unsafe_since else {
            return Ok(());
        };
        let source = self.directory.join(SOURCE_DIR);
        for entry in WalkDir::new(&self.directory) {
            let entry = entry?;
            let relative = entry.path().strip_prefix(&source).map(Path::to_string_lossy);
            let is_copied = relative.is_ok_and(|path| self.record.source.contains_key(&*path));
            if entry.file_type().is_file() && !is_copied && entry.metadata()?.modified()? >= since {
                set_time(entry.path(), SystemTime::UNIX_EPOCH + Duration::from_secs(2))?;
            }
        }
        Ok(())
    }

    /// The phase in which `step` runs this time, or `None` if it is left out.
    pub fn phase_of(&self, step: &Step) -> Option<Phase> {
        match step.phase {
            Phase::Build if self.builds_by_installing => None,
            // Its failure is most likely a mistake in the edit. The next build runs both steps, and can tell.
            Phase::Install if self.builds_by_installing => Some(Phase::Build),
            phase => Some(phase),
        }
    }

    /// Call it before each step.
    pub fn enter(&mut self, phase: Phase) -> Result<()> {
        let is_new = std::mem::replace(&mut self.phase, phase) != phase;
        if is_new && matches!(phase, Phase::Build | Phase::Install) && self.development.rules.is_some() {
            // This is the time by the file system's own clock.
            self.save()?;
            self.record.unsafe_since = Some(fs_err::metadata(self.directory.join(KEPT_BUILD_RECORD))?.modified()?);
            // Each build starts with an empty prefix. It would miss what an earlier step put there only once.
            let mut installed = WalkDir::new(&self.prefix).into_iter().flatten();
            let has_installed_early = installed.any(|entry| !entry.file_type().is_dir());
            self.record.next = if has_installed_early {
                Restart::Afresh
            } else {
                Restart::Build
            };
            self.save()?;
        }
        Ok(())
    }

    /// Gives each file of the new prefix the time that it had before, or the present time if it has changed. So the builds
    /// above it compile only what includes a changed file.
    pub fn finish(&mut self, manifest: &Manifest) -> Result<()> {
        self.save()?;
        let now = fs_err::metadata(self.directory.join(KEPT_BUILD_RECORD))?.modified()?;
        let before = std::mem::take(&mut self.record.installed);
        for (path, content) in installed_files(manifest) {
            let unchanged = before.get(path).filter(|(old, _)| *old == content);
            let time = unchanged.map_or(now, |(_, time)| *time);
            let file = self.prefix.join(path);
            if !file.is_symlink() {
                set_time(&file, time)?;
            }
            self.record.installed.insert(path.to_owned(), (content, time));
        }
        (self.record.unsafe_since, self.record.was_killed) = (None, false);
        self.save()
    }

    /// Records what the next build must do after `error`.
    pub fn fail(&mut self, error: &Error) -> Result<()> {
        if error.kind == ErrorKind::Interrupted || self.phase == Phase::Unpack {
            return Ok(());
        }
        self.record.was_killed = false;
        if self.phase > Phase::Build || self.follows_a_kill {
            // The cause may be something that an earlier build has left.
            self.record.next = Restart::Afresh;
        } else if self.tracking == Tracking::Everything {
            // These build systems do not trust the output of a failed command.
            self.record.unsafe_since = None;
        }
        self.save()
    }

    fn save(&self) -> Result<()> {
        files::write_json(&self.directory.join(KEPT_BUILD_RECORD), &self.record)
    }
}

/// Each file and link, with a text that changes with its content.
fn installed_files(manifest: &Manifest) -> impl Iterator<Item = (&str, String)> {
    manifest.files.iter().filter_map(|file| {
        let content = match &file.content {
            Content::Directory => return None,
            Content::File { digest, executable, .. } => format!("{digest} {executable}"),
            Content::Link { target } => target.concat(),
        };
        Some((file.path.as_str(), content))
    })
}

fn set_time(path: &Path, time: SystemTime) -> Result<()> {
    let file = std::fs::File::open(path);
    file.and_then(|file| file.set_modified(time))
        .map_err(files::failed("set the time of", path))
}
