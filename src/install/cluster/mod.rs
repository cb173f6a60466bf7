//! Builds as Slurm jobs, one for each package. The shared cache is the only channel.
//!
//! Whatever needs the network stays with the command that submits: it fetches and restores before, and pushes after. A
//! job's script holds its [`Order`], and its output, under `CACHE/slurm`, holds its events.

mod ending;
mod order;
mod relay;
mod watch;

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

pub use order::Order;
pub use relay::Message;

use super::{Installer, Outcome};
use crate::{
    base::{
        digest::Digest,
        error::{ErrorKind, Result},
        files, parallel,
    },
    project::SlurmSettings,
    slurm::Slurm,
    store::{Key, Store},
};

/// NFS remembers for up to a minute that a file is not there.
const SHARING_PATIENCE: Duration = Duration::from_secs(90);
/// After this, the directory of a run that was killed has no job left.
const ABANDONED_AFTER: Duration = Duration::from_secs(30 * 24 * 60 * 60);

pub struct Cluster {
    pub placements: HashMap<Digest, Arc<Placement>>,
}

/// How the jobs of one lane are submitted.
pub struct Placement {
    pub settings: SlurmSettings,
    /// The program and the arguments that make the same plan on a node, from the same working directory.
    pub command: Vec<String>,
}

impl Cluster {
    /// Builds those of `wanted` whose dependencies are there or among them.
    pub(super) fn run(
        &self,
        installer: &Installer,
        outcomes: &mut [Outcome],
        wanted: &[usize],
        arrived: &dyn Fn(usize),
    ) -> Result<()> {
        let slurm = Slurm::find(&installer.machine.environ)?;
        let nodes = slurm.nodes()?;
        if !fetch(installer, outcomes, wanted) && !installer.keep_going {
            return Ok(());
        }
        let directory = new_directory(&installer.store)?;
        let mut run = watch::Run::new(installer, &slurm, &directory, outcomes, arrived);
        let submitted = wanted.iter().try_for_each(|index| run.submit(*index, self, &nodes));
        let result = submitted.and_then(|()| run.follow());
        if result.as_ref().is_err_and(|error| error.kind != ErrorKind::Interrupted) {
            run.abandon();
        }
        // On NFS a file that a node has open keeps its directory, which a later run then clears.
        let _ = files::remove(&directory);
        result
    }
}

/// Whether every source came.
fn fetch(installer: &Installer, outcomes: &mut [Outcome], wanted: &[usize]) -> bool {
    let results = parallel::map(wanted, |index| installer.fetch(&outcomes[*index]));
    let are_all_here = results.iter().all(Result::is_ok);
    for (index, error) in wanted.iter().zip(results).filter_map(|(index, result)| Some((*index, result.err()?))) {
        installer.fail(&mut outcomes[index], error);
    }
    are_all_here
}

fn new_directory(store: &Store) -> Result<PathBuf> {
    let top = store.cache.join("slurm");
    let is_abandoned = |path: &Path| {
        let modified = path.metadata().and_then(|found| found.modified());
        modified.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > ABANDONED_AFTER))
    };
    for entry in std::fs::read_dir(&top).into_iter().flatten().flatten().filter(|entry| is_abandoned(&entry.path())) {
        // It may be another user's.
        let _ = files::remove(&entry.path());
    }
    let directory = top.join(files::random_name()?);
    fs_err::create_dir_all(&directory)?;
    Ok(directory)
}

/// Whether a prefix that another machine has published shows here, now or soon.
fn shows_up(store: &Store, key: &Key) -> bool {
    let started = Instant::now();
    while !store.has(key) {
        if started.elapsed() > SHARING_PATIENCE {
            return false;
        }
        thread::sleep(Duration::from_millis(250));
        // Opening a directory makes NFS look at it again.
        [store.link(key), store.prefix(key)].iter().filter_map(|path| path.parent()).for_each(|directory| {
            let _ = std::fs::read_dir(directory);
        });
    }
    true
}
