//! Gives a command that sees the host a `/tmp` of its own, and takes its network away if it is offline.
//!
//! `tmpfile()` ignores `TMPDIR`, and a build must not write to the `/tmp` that it shares with others. The supervisor enters
//! these namespaces itself, which costs no further process.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    fs::DirEntry,
    io,
    path::{Component, Path, PathBuf},
    sync::OnceLock,
};

use nix::sched::{CloneFlags, unshare};
use rustix::{
    mount::{MountPropagationFlags, UnmountFlags, mount_change, unmount},
    process::{getegid, geteuid},
};
use serde::{Deserialize, Serialize};

use super::{
    ExitStatus, ProcessSpec,
    namespaces::{bind, bind_existing, make_read_only, map_ids, start_loopback},
};
use crate::base::cancel::CancellationToken;

const TMP: &str = "/tmp";
/// The directory in a private `/tmp` that shows the shared one, read-only.
const SHARED_VIEW: &str = ".shared";
/// A login node's `/tmp` may have very many entries.
const MAX_LINKS: usize = 1000;
/// Each mount delays the start of a command.
const MAX_NEIGHBOURS: usize = 200;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PrivateTmp {
    /// This directory takes the place of `/tmp`.
    directory: PathBuf,
    /// The names of the entries of the shared `/tmp` that the command can still read.
    kept: BTreeSet<PathBuf>,
    /// The store's root. If it is in `/tmp`, it stays one mount, since a hard link cannot cross two.
    store: PathBuf,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HostNamespaces {
    tmp: PrivateTmp,
    /// Its own network has only a loopback interface.
    pub has_own_network: bool,
}

impl PrivateTmp {
    /// Those of `needed` that are in the shared `/tmp` stay readable.
    pub fn new(directory: PathBuf, store: PathBuf, needed: &[PathBuf]) -> Self {
        let shared = Path::new(TMP).canonicalize().unwrap_or_else(|_| TMP.into());
        let mut kept = BTreeSet::new();
        for path in needed {
            let inside = path.strip_prefix(TMP).or_else(|_| path.strip_prefix(&shared));
            if let Ok(Some(Component::Normal(name))) = inside.map(|inside| inside.components().next()) {
                kept.insert(PathBuf::from(name));
            }
        }
        kept.retain(|name| shared.join(name).exists());
        Self { directory, kept, store }
    }

    /// Makes the other entries of the shared `/tmp` readable too, through links. The newest come first.
    pub fn link_other_entries(&self) -> io::Result<()> {
        let entries = std::fs::read_dir(TMP).into_iter().flatten().flatten();
        let mut others: Vec<_> = entries
            .filter(|entry| !self.kept.contains(Path::new(&entry.file_name())))
            .collect();
        if others.len() > MAX_LINKS {
            others.sort_by_cached_key(|entry| Reverse(entry.metadata().and_then(|found| found.modified()).ok()));
        }
        fs_err::create_dir(self.directory.join(SHARED_VIEW))?;
        for name in others
            .iter()
            .take(MAX_LINKS)
            .map(DirEntry::file_name)
            .filter(|name| name != SHARED_VIEW)
        {
            fs_err::os::unix::fs::symlink(Path::new(SHARED_VIEW).join(&name), self.directory.join(&name))?;
        }
        Ok(())
    }

    fn mount(&self, writable: &[PathBuf]) -> io::Result<MountedTmp> {
        // The working directory is the only way to the shared `/tmp` once it is covered. So paths are relative to it.
        std::env::set_current_dir(TMP)?;
        let shared = std::env::current_dir()?;
        let in_shared = |path: &PathBuf| Some(path.canonicalize().ok()?.strip_prefix(&shared).ok()?.to_owned());
        let mut own: BTreeSet<PathBuf> = writable.iter().filter_map(in_shared).collect();
        own.remove(Path::new(""));
        let mut read_only = self.kept.clone();
        if let Some(store) = in_shared(&self.store) {
            let neighbours = neighbours(&store, &own);
            if neighbours.len() <= MAX_NEIGHBOURS {
                own.retain(|path| !path.starts_with(&store));
                own.insert(store);
                read_only.extend(neighbours);
            }
        }

        // Everything else is mounted below this one, so that nothing of the shared `/tmp` appears in the real build
        // directory, and one unmount undoes it all.
        bind(&self.directory, &shared)?;
        let mounted = MountedTmp(shared.clone());
        let view = shared.join(SHARED_VIEW);
        if view.exists() {
            // Otherwise the view would show this mount again, on top of the shared directory.
            mount_change(&shared, MountPropagationFlags::UNBINDABLE)?;
            bind(Path::new("."), &view)?;
        }
        // A directory is bound before what is in it.
        let paths = &own | &read_only;
        for path in &paths {
            // Inside a bound directory, a new mount point would bring back what another process has just removed.
            let is_visible = path.ancestors().skip(1).any(|parent| paths.contains(parent));
            let bind = if is_visible { bind_existing } else { bind };
            match bind(path, &shared.join(path)) {
                // Another process may remove what it has in the store, and may already have made it again.
                Err(cause) if cause.kind() == io::ErrorKind::NotFound => {}
                result => result?,
            }
        }
        make_read_only(|mount_point| {
            let inside = mount_point.strip_prefix(&shared);
            inside.is_ok_and(|inside| !inside.as_os_str().is_empty() && !own.contains(inside))
        })?;
        Ok(mounted)
    }
}

/// Dropping this lets the supervisor see the shared `/tmp` again, so that it can clean up there.
pub(super) struct MountedTmp(PathBuf);

impl Drop for MountedTmp {
    fn drop(&mut self) {
        // If it stays, it goes with the namespace.
        let _ = unmount(&self.0, UnmountFlags::DETACH);
    }
}

/// The entries below `directory` that neither are one of `own` nor lead to one.
fn neighbours(directory: &Path, own: &BTreeSet<PathBuf>) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for path in std::fs::read_dir(directory)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
    {
        if !own.iter().any(|own| own.starts_with(&path)) {
            found.push(path);
        } else if !own.contains(&path) {
            found.append(&mut neighbours(&path, own));
        }
    }
    found
}

impl HostNamespaces {
    /// As much as this machine allows, or the reason why it allows none. Many clusters forbid only network namespaces.
    pub fn available(tmp: &PrivateTmp, offline: bool) -> Result<Self, &'static str> {
        static REFUSALS: [OnceLock<Option<String>>; 2] = [OnceLock::new(), OnceLock::new()];
        let with = |has_own_network: bool| {
            let namespaces = Self {
                tmp: tmp.clone(),
                has_own_network,
            };
            match REFUSALS[usize::from(has_own_network)].get_or_init(|| namespaces.refusal()) {
                Some(cause) => Err(cause.as_str()),
                None => Ok(namespaces),
            }
        };
        with(offline).or_else(|_| with(false))
    }

    /// Tries them with a command that does nothing. AppArmor lets a process enter a namespace and then do nothing there,
    /// so a supervisor could not go on after a refusal.
    fn refusal(&self) -> Option<String> {
        let probe = ProcessSpec {
            argv: ["/bin/sh", "-c", ":"].map(str::to_owned).into(),
            directory: "/".into(),
            writable: Some(Vec::new()),
            host_namespaces: Some(self.clone()),
            ..ProcessSpec::default()
        };
        // The answer is kept for all builds, so it must not depend on whether this one is cancelled.
        let cause = match CancellationToken::default()
            .scope(|| probe.output())
            .map(|output| output.status)
        {
            Ok(ExitStatus::Exited(0)) => return None,
            Ok(ExitStatus::NotStarted(cause)) => cause,
            Ok(status) => format!("a test command {status}"),
            Err(error) => error.to_string(),
        };
        tracing::debug!("namespaces cannot be used: {cause}");
        Some(cause)
    }

    /// The process must have one thread. `/tmp` is added to `writable`.
    pub(super) fn enter(
        &self,
        writable: &mut Vec<PathBuf>,
        env: &mut BTreeMap<String, String>,
    ) -> io::Result<MountedTmp> {
        let mut flags = CloneFlags::CLONE_NEWNS;
        flags.set(CloneFlags::CLONE_NEWNET, self.has_own_network);
        // Root needs no user namespace, in which it would lose its access to other users' files.
        if unshare(flags).is_err() {
            let (user, group) = (geteuid().as_raw(), getegid().as_raw());
            unshare(flags | CloneFlags::CLONE_NEWUSER)?;
            map_ids([user, user], [group, group])?;
            if user == 0 {
                // `tar` would try to set owners that the namespace does not have.
                env.entry("TAR_OPTIONS".to_owned())
                    .or_insert_with(|| "--no-same-owner".to_owned());
            }
        }
        if self.has_own_network {
            start_loopback()?;
        }
        // What an automounter mounts later must still appear here.
        mount_change("/", MountPropagationFlags::DOWNSTREAM | MountPropagationFlags::REC)?;

        let mounted = self.tmp.mount(writable)?;
        writable.push(TMP.into());
        Ok(mounted)
    }
}
