//! Child processes that never outlive `stack`.
//!
//! Each runs under a supervisor: this same program, started with a hidden argument. The two share a socket. When the
//! command ends, or the socket closes because `stack` dropped it or died, the supervisor kills all that is left.

mod sandbox;
mod supervisor;

use std::{
    collections::BTreeMap,
    io::{self, IoSlice, Read, Write},
    mem::MaybeUninit,
    net::Shutdown,
    os::{
        fd::{BorrowedFd, OwnedFd},
        unix::net::UnixStream,
    },
    path::PathBuf,
    process::{Child, Command, Stdio},
    sync::{Arc, Mutex, PoisonError, Weak},
    time::Duration,
};

use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags},
};
pub use sandbox::is_available as sandbox_is_available;
use serde::{Deserialize, Serialize};
pub use supervisor::supervise;

use crate::base::error::{Error, Result};

/// The argument that makes this program a supervisor.
pub const SUPERVISOR_ARGUMENT: &str = "--supervise";

/// The descriptors that one job can be given: a job pool's two, and a lock.
const MOST_DESCRIPTORS: usize = 3;

/// The sockets of the supervisors that may be running. None once the command has been interrupted.
static RUNNING: Mutex<Option<Vec<Weak<UnixStream>>>> = Mutex::new(Some(Vec::new()));

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Job {
    pub argv: Vec<String>,
    pub directory: PathBuf,
    /// The whole environment; nothing is inherited.
    pub env: BTreeMap<String, String>,
    /// Whether it keeps the terminal, so that it can ask for a passphrase.
    pub attended: bool,
    /// If set, the only places where it may write.
    pub writable: Option<Vec<PathBuf>>,
    /// With `writable`: whether it is also kept from opening TCP connections.
    pub offline: bool,
    /// A directory that the supervisor removes if `stack` goes away first.
    pub scratch: Option<PathBuf>,
    /// Directories that the supervisor opens to their group at the end, so that another user can take over from a
    /// killed one.
    pub for_group: Vec<PathBuf>,
}

/// What a job shares with `stack` while it runs.
#[derive(Default)]
pub struct Shared<'a> {
    /// The two ends of a jobserver pipe, which the job is told of in `MAKEFLAGS`.
    pub job_pool: Option<[BorrowedFd<'a>; 2]>,
    /// A lock that lasts until the job's last process is dead.
    pub lock: Option<BorrowedFd<'a>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ExitStatus {
    Exited(i32),
    Signalled(i32),
    /// It could not be started, for this reason.
    NotStarted(String),
    /// `stack` was interrupted, or someone killed the supervisor.
    Stopped,
}

impl ExitStatus {
    pub fn is_success(&self) -> bool {
        *self == Self::Exited(0)
    }
}

impl std::fmt::Display for ExitStatus {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Exited(code) => write!(f, "exited with code {code}"),
            Self::Signalled(signal) => write!(f, "was killed by signal {signal}"),
            Self::NotStarted(reason) => write!(f, "could not be started: {reason}"),
            Self::Stopped => f.write_str("was stopped"),
        }
    }
}

pub struct Output {
    pub ending: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

/// A job that has started. Dropping it kills the job.
pub struct Running {
    supervisor: Child,
    socket: Arc<UnixStream>,
}

/// Stops one job from another thread.
pub struct Stopper(Weak<UnixStream>);

impl Job {
    /// Starts the job with no standard input.
    pub fn start(&self, stdout: Stdio, stderr: Stdio, shared: &Shared<'_>) -> Result<Running> {
        let start = || -> io::Result<Running> {
            let (socket, theirs) = UnixStream::pair()?;
            let socket = Arc::new(socket);
            let mut running = RUNNING.lock().unwrap_or_else(PoisonError::into_inner);
            let running = running.as_mut().ok_or(io::ErrorKind::Interrupted)?;
            let mut command = Command::new("/proc/self/exe");
            command.arg(SUPERVISOR_ARGUMENT).stdin(OwnedFd::from(theirs)).stdout(stdout).stderr(stderr);
            if !self.attended {
                // Out of the terminal's reach from the start, so that Ctrl-C is for `stack` alone.
                std::os::unix::process::CommandExt::process_group(&mut command, 0);
            }
            let supervisor = command.spawn()?;
            drop(command);
            running.retain(|socket| socket.strong_count() > 0);
            running.push(Arc::downgrade(&socket));
            let started = Running { supervisor, socket };
            self.send(&started.socket, shared)?;
            Ok(started)
        };
        start().map_err(|cause| Error::from(cause).context(format_args!("failed to start `{}`", self.argv[0])))
    }

    fn send(&self, mut socket: &UnixStream, shared: &Shared<'_>) -> io::Result<()> {
        let descriptors: Vec<_> = shared.job_pool.into_iter().flatten().chain(shared.lock).collect();
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MOST_DESCRIPTORS))];
        let mut ancillary = SendAncillaryBuffer::new(&mut space);
        ancillary.push(SendAncillaryMessage::ScmRights(&descriptors));
        let has_pool = [u8::from(shared.job_pool.is_some())];
        rustix::net::sendmsg(socket, &[IoSlice::new(&has_pool)], &mut ancillary, SendFlags::NOSIGNAL)?;
        let mut line = serde_json::to_vec(self)?;
        line.push(b'\n');
        socket.write_all(&line)
    }

    /// Runs the job to its end and collects what it prints.
    pub fn output(&self) -> Result<Output> {
        self.output_with(&Shared::default())
    }

    pub fn output_with(&self, shared: &Shared<'_>) -> Result<Output> {
        let (out_reader, out_writer) = io::pipe()?;
        let (err_reader, err_writer) = io::pipe()?;
        let running = self.start(out_writer.into(), err_writer.into(), shared)?;
        let read = |mut pipe: io::PipeReader| {
            let mut bytes = Vec::new();
            pipe.read_to_end(&mut bytes).map(|_| String::from_utf8_lossy(&bytes).into_owned())
        };
        std::thread::scope(|scope| {
            let stderr = scope.spawn(|| read(err_reader));
            let stdout = read(out_reader)?;
            let stderr = stderr.join().expect("reading a pipe does not panic")?;
            Ok(Output { ending: running.wait(), stdout, stderr })
        })
    }
}

impl Running {
    pub fn stopper(&self) -> Stopper {
        Stopper(Arc::downgrade(&self.socket))
    }

    /// Returns when the job and all that it started are dead.
    pub fn wait(self) -> ExitStatus {
        serde_json::from_reader(io::BufReader::new(&*self.socket)).unwrap_or(ExitStatus::Stopped)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.stopper().stop();
        let _ = self.supervisor.wait();
    }
}

impl Stopper {
    pub fn stop(&self) {
        if let Some(socket) = self.0.upgrade() {
            // It fails only if the supervisor is gone already.
            let _ = socket.shutdown(Shutdown::Write);
        }
    }
}

/// Stops every job, lets no new one start, and waits up to `patience` for each to die.
pub fn stop_all(patience: Duration) {
    let running = RUNNING.lock().unwrap_or_else(PoisonError::into_inner).take().unwrap_or_default();
    let sockets: Vec<_> = running.iter().filter_map(Weak::upgrade).collect();
    running.into_iter().for_each(|socket| Stopper(socket).stop());
    let patience = Timespec::try_from(patience).ok();
    for socket in sockets {
        // The supervisor answers, or closes its end, when it has killed everything.
        let _ = poll(&mut [PollFd::new(&*socket, PollFlags::IN)], patience.as_ref());
    }
}

/// Whether [`stop_all`] has been called.
pub fn is_stopping() -> bool {
    RUNNING.lock().unwrap_or_else(PoisonError::into_inner).is_none()
}
