//! Remembers what probes found, for as long as the files behind each answer are untouched.

use std::{
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::base::{digest::Digest, error::Result, files};

/// Raised when a probe changes what it finds, so that no older answer is believed.
const PROBES: u32 = 1;

pub(super) struct ProbeCache {
    directory: PathBuf,
}

/// The change time is there because no program can set it back, as it can the modification time.
#[derive(PartialEq, Serialize, Deserialize)]
struct Stamp {
    real_path: PathBuf,
    inode: u64,
    size: u64,
    modified: (i64, i64),
    changed: (i64, i64),
}

impl Stamp {
    fn of(path: &Path) -> Option<Self> {
        let found = path.metadata().ok()?;
        Some(Self {
            real_path: super::real(path),
            inode: found.ino(),
            size: found.size(),
            modified: (found.mtime(), found.mtime_nsec()),
            changed: (found.ctime(), found.ctime_nsec()),
        })
    }

    /// Whether a further change since `time` could have left the same stamp, within one tick of the file system's clock.
    fn is_unsettled_at(&self, time: SystemTime) -> bool {
        let (seconds, nanoseconds) = self.changed;
        let tick = Duration::from_millis(if nanoseconds == 0 { 2000 } else { 10 });
        let changed = SystemTime::UNIX_EPOCH + Duration::new(seconds.max(0) as u64, nanoseconds as u32);
        changed + tick > time
    }
}

#[derive(Serialize, Deserialize)]
struct Answer<T> {
    /// A file that was absent is watched too.
    watched: Vec<(PathBuf, Option<Stamp>)>,
    value: T,
}

impl ProbeCache {
    pub fn new(directory: PathBuf) -> Self {
        Self { directory }
    }

    /// The answer to `question`. `find` works it out, and lists the files that it rests on.
    pub fn recall<T: Serialize + DeserializeOwned>(
        &self,
        question: impl std::fmt::Debug,
        find: impl FnOnce(&mut Vec<PathBuf>) -> Result<T>,
    ) -> Result<T> {
        let path = self.directory.join(&Digest::of(format!("{PROBES} {question:?}")).as_str()[..32]);
        if let Ok(answer) = files::read_json::<Answer<T>>(&path)
            && answer.watched.iter().all(|(file, stamp)| Stamp::of(file) == *stamp)
        {
            return Ok(answer.value);
        }
        let (started, mut watched) = (SystemTime::now(), Vec::new());
        let value = find(&mut watched)?;
        watched.sort();
        watched.dedup();
        let answer =
            Answer { watched: watched.into_iter().map(|file| (file.clone(), Stamp::of(&file))).collect(), value };
        if !answer.watched.iter().flat_map(|(_, stamp)| stamp).any(|stamp| stamp.is_unsettled_at(started)) {
            // A cache that cannot be written only makes the next run slower.
            let _ = files::write_json(&path, &answer);
        }
        Ok(answer.value)
    }

    pub fn digest(&self, path: &Path) -> Result<Digest> {
        let real = super::real(path);
        self.recall(("digest", &real), |watched| {
            watched.push(real.clone());
            Digest::of_file(&real)
        })
    }

    /// A file as a hash names it.
    pub fn describe(&self, path: &Path) -> Result<String> {
        Ok(format!("{} {}", super::real(path).display(), self.digest(path)?))
    }
}
