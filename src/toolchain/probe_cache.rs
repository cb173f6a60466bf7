//! Remembers what probes found, until one of the files that an answer depends on changes.

use std::{
    collections::HashMap,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, SystemTime},
};

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::probe;
use crate::base::{digest::Digest, error::Result, files};

/// Raise this when a probe changes what it finds, so that no older answer is used.
const FORMAT: u32 = 5;

const SYSTEM_FILES: [&str; 4] = ["/bin", "/lib", "/usr/bin", "/usr/lib"];

pub(super) struct ProbeCache {
    directory: PathBuf,
    has_missed: AtomicBool,
    /// A lock for each question that was not remembered. Compilers share their linker, and are probed side by side.
    running: Mutex<HashMap<PathBuf, Arc<Mutex<()>>>>,
}

/// It includes the change time, because a program can set the modification time back, but not the change time.
#[derive(PartialEq, Serialize, Deserialize)]
pub(super) struct FileStamp {
    /// It is left out for the system's own files. Their directories do not move, and finding it takes many system calls.
    real_path: Option<PathBuf>,
    inode: u64,
    size: u64,
    modified: (i64, i64),
    changed: (i64, i64),
}

impl FileStamp {
    pub fn of(path: &Path) -> Option<Self> {
        let found = path.metadata().ok()?;
        Some(Self {
            real_path: (!SYSTEM_FILES.iter().any(|top| path.starts_with(top))).then(|| super::real(path)),
            inode: found.ino(),
            size: found.size(),
            modified: (found.mtime(), found.mtime_nsec()),
            changed: (found.ctime(), found.ctime_nsec()),
        })
    }

    /// Whether the file changed within one tick of the file system's clock before `time`. Another change in the same
    /// tick would leave the same stamp.
    fn is_too_recent_at(&self, time: SystemTime) -> bool {
        let (seconds, nanoseconds) = self.changed;
        let tick = Duration::from_millis(if nanoseconds == 0 { 2000 } else { 10 });
        let changed = SystemTime::UNIX_EPOCH + Duration::new(seconds.max(0) as u64, nanoseconds as u32);
        changed + tick > time
    }
}

#[derive(Serialize, Deserialize)]
struct CachedProbe<T> {
    /// A file that did not exist has no stamp, and is watched too.
    watched: Vec<(PathBuf, Option<FileStamp>)>,
    value: T,
}

impl ProbeCache {
    pub fn new(directory: PathBuf) -> Self {
        Self {
            directory,
            has_missed: AtomicBool::new(false),
            running: Mutex::default(),
        }
    }

    /// Whether some probe of this process had to be run.
    pub fn has_missed(&self) -> bool {
        self.has_missed.load(Ordering::Relaxed)
    }

    /// The remembered answer to `question`, if none of its files has changed.
    pub fn lookup<T: DeserializeOwned>(&self, question: &impl std::fmt::Debug) -> Option<T> {
        let answer = files::read_json::<CachedProbe<T>>(&self.path_of(question)).ok()?;
        let is_current = answer.watched.iter().all(|(file, stamp)| FileStamp::of(file) == *stamp);
        is_current.then_some(answer.value)
    }

    fn path_of(&self, question: &impl std::fmt::Debug) -> PathBuf {
        let name = blake3::hash(format!("{FORMAT} {question:?}").as_bytes()).to_hex();
        self.directory.join(&name[..32])
    }

    /// Returns the remembered answer to `question`. If there is none, `find` computes it, and lists the files that it
    /// depends on.
    pub fn recall<T: Serialize + DeserializeOwned>(
        &self,
        question: impl std::fmt::Debug,
        find: impl FnOnce(&mut Vec<PathBuf>) -> Result<T>,
    ) -> Result<T> {
        if let Some(value) = self.lookup(&question) {
            return Ok(value);
        }
        self.has_missed.store(true, Ordering::Relaxed);
        let path = self.path_of(&question);
        let lock = Arc::clone(
            self.running
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .entry(path.clone())
                .or_default(),
        );
        let _only_thread = lock.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(value) = self.lookup(&question) {
            return Ok(value);
        }
        let (started, mut watched) = (SystemTime::now(), Vec::new());
        let aborted_before = probe::aborted_count();
        let value = find(&mut watched)?;
        if probe::aborted_count() != aborted_before {
            return Ok(value);
        }
        watched.sort();
        watched.dedup();
        let answer = CachedProbe {
            watched: watched
                .into_iter()
                .map(|file| (file.clone(), FileStamp::of(&file)))
                .collect(),
            value,
        };
        if !answer
            .watched
            .iter()
            .flat_map(|(_, stamp)| stamp)
            .any(|stamp| stamp.is_too_recent_at(started))
        {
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
}
