//! Child processes that never outlive `stack`. Only the removal of a large build directory, in `build/discard.rs`, does.
//!
//! Each command runs under a supervisor, which is this same program, started with a hidden argument. `stack` and the
//! supervisor share a socket. The supervisor kills all of the command's descendants when the command ends, or when the
//! socket closes. The socket closes when the work is cancelled, when [`SupervisedChild`] is dropped, and when `stack` dies.

mod host_namespaces;
mod isolation;
mod log;
pub mod namespaces;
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
    sync::{Arc, Mutex, MutexGuard, PoisonError, Weak},
    time::Duration,
};

pub use host_namespaces::{HostNamespaces, PrivateTmp};
pub use isolation::{Isolation, IsolationMethod};
pub use log::ProcessLog;
use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags},
};
pub use sandbox::is_available as sandbox_is_available;
use serde::{Deserialize, Serialize};
pub use supervisor::supervise;

use crate::base::{
    cancel::{CallbackGuard, CancellationToken},
    error::{Error, Result},
    process_limits,
};

/// The argument that makes this program a supervisor. The user's limit on open files may follow it.
pub const SUPERVISOR_ARGUMENT: &str = "--supervise";

/// A supervisor gets at most the two ends of a jobserver pipe and one lock.
const MAX_DESCRIPTORS: usize = 3;

/// The sockets of the supervisors that may be running, so that Ctrl-C can wait for them.
static SUPERVISOR_SOCKETS: Mutex<Vec<Weak<UnixStream>>> = Mutex::new(Vec::new());

/// A command to run under a supervisor.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ProcessSpec {
    pub argv: Vec<String>,
    pub directory: PathBuf,
    /// This is the whole environment. Nothing is inherited.
    pub env: BTreeMap<String, String>,
    /// Whether the command keeps the terminal, so that it can ask for a passphrase.
    pub interactive: bool,
    /// If this is set, the command runs in a sandbox and can write only under these paths.
    pub writable: Option<Vec<PathBuf>>,
    /// Whether the sandbox also denies TCP connections. It has no effect without `writable`.
    pub denies_tcp: bool,
    /// The namespaces of a command that sees the host.
    pub host_namespaces: Option<HostNamespaces>,
    /// If this is set, the command sees nothing else of the host. It has no effect without `writable`.
    pub isolation: Option<Isolation>,
    /// The supervisor removes this directory if the command is stopped, because `stack` may be dead by then.
    pub scratch: Option<PathBuf>,
    /// The supervisor makes these directories group-writable at the end, so that another user can clean up after a
    /// build that was killed.
    pub for_group: Vec<PathBuf>,
}

/// The file descriptors that `stack` shares with a supervisor.
#[derive(Default)]
pub struct SharedDescriptors<'a> {
    /// The two ends of a jobserver pipe. The command inherits them, and finds their numbers in `MAKEFLAGS`.
    pub jobserver: Option<[BorrowedFd<'a>; 2]>,
    /// The supervisor keeps this lock until the command's last process is dead.
    pub lock: Option<BorrowedFd<'a>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ExitStatus {
    Exited(i32),
    Signalled(i32),
    /// The command could not be started, for this reason.
    NotStarted(String),
    /// The work was cancelled, or someone killed the supervisor.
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

pub struct ProcessOutput {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

/// A command that has started. Dropping it kills the command and all its descendants.
pub struct SupervisedChild {
    supervisor: Child,
    socket: Arc<UnixStream>,
    /// It stays [`ExitStatus::Stopped`] unless the supervisor reports another.
    status: ExitStatus,
    log: ProcessLog,
    _stop_on_cancel: CallbackGuard,
}

impl ProcessSpec {
    /// Starts the command with no standard input. It is killed when the thread's current token is cancelled.
    pub fn start(&self, stdout: Stdio, stderr: Stdio, shared: &SharedDescriptors<'_>) -> Result<SupervisedChild> {
        let token = CancellationToken::current();
        token.check()?;
        self.spawn_supervisor(stdout, stderr, shared, &token).or_else(|cause| {
            // A cancellation closes the socket, which makes the start fail.
            token.check()?;
            Err(Error::from(cause).context(format_args!("failed to start `{}`", self.argv[0])))
        })
    }

    fn spawn_supervisor(
        &self,
        stdout: Stdio,
        stderr: Stdio,
        shared: &SharedDescriptors<'_>,
        token: &CancellationToken,
    ) -> io::Result<SupervisedChild> {
        let (socket, supervisor_end) = UnixStream::pair()?;
        let socket = Arc::new(socket);
        let mut command = Command::new("/proc/self/exe");
        command
            .arg(SUPERVISOR_ARGUMENT)
            .stdin(OwnedFd::from(supervisor_end))
            .stdout(stdout)
            .stderr(stderr);
        command.args(process_limits::user_open_files().map(|limit| limit.to_string()));
        if !self.interactive {
            // The terminal sends Ctrl-C to a process group, and only `stack` itself must get it.
            std::os::unix::process::CommandExt::process_group(&mut command, 0);
        }
        let log = ProcessLog::start(&self.argv, &self.directory);
        let supervisor = command.spawn()?;
        // `command` still has the supervisor's end of the socket and of the output pipes.
        drop(command);

        let mut sockets = supervisor_sockets();
        sockets.retain(|socket| socket.strong_count() > 0);
        sockets.push(Arc::downgrade(&socket));
        drop(sockets);
        let to_close = Arc::clone(&socket);
        let _stop_on_cancel = token.on_cancel(move || request_stop(&to_close));
        let running = SupervisedChild {
            supervisor,
            socket,
            status: ExitStatus::Stopped,
            log,
            _stop_on_cancel,
        };
        self.send(&running.socket, shared)?;
        Ok(running)
    }

    /// Sends the supervisor its descriptors, and then the command as one line of JSON.
    fn send(&self, mut socket: &UnixStream, shared: &SharedDescriptors<'_>) -> io::Result<()> {
        let descriptors: Vec<_> = shared.jobserver.into_iter().flatten().chain(shared.lock).collect();
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_DESCRIPTORS))];
        let mut ancillary = SendAncillaryBuffer::new(&mut space);
        ancillary.push(SendAncillaryMessage::ScmRights(&descriptors));
        let has_jobserver = [u8::from(shared.jobserver.is_some())];
        rustix::net::sendmsg(
            socket,
            &[IoSlice::new(&has_jobserver)],
            &mut ancillary,
            SendFlags::NOSIGNAL,
        )?;
        let mut line = serde_json::to_vec(self)?;
        line.push(b'\n');
        socket.write_all(&line)
    }

    /// Runs the command to its end and collects what it prints.
    pub fn output(&self) -> Result<ProcessOutput> {
        self.output_with(&SharedDescriptors::default())
    }

    pub fn output_with(&self, shared: &SharedDescriptors<'_>) -> Result<ProcessOutput> {
        self.output_unless_silent(shared, None).map(|(output, _)| output)
    }

    /// The command is killed if it prints nothing for `timeout`. The second value says whether that has happened.
    pub fn output_unless_silent(
        &self,
        shared: &SharedDescriptors<'_>,
        timeout: Option<Duration>,
    ) -> Result<(ProcessOutput, bool)> {
        let (out_reader, out_writer) = io::pipe()?;
        let (err_reader, err_writer) = io::pipe()?;
        let running = self.start(out_writer.into(), err_writer.into(), shared)?;
        let mut printed = [Vec::new(), Vec::new()];
        let has_ended = read_until_closed(vec![(0, out_reader), (1, err_reader)], &mut printed, timeout)?;
        let status = if has_ended {
            running.wait()
        } else {
            drop(running);
            ExitStatus::Signalled(rustix::process::Signal::KILL.as_raw())
        };
        let [stdout, stderr] = printed.map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Ok((ProcessOutput { status, stdout, stderr }, !has_ended))
    }
}

/// Each pipe comes with its index in `printed`. Returns false if all were silent for `timeout`.
fn read_until_closed(
    mut open: Vec<(usize, io::PipeReader)>,
    printed: &mut [Vec<u8>],
    timeout: Option<Duration>,
) -> io::Result<bool> {
    let timeout = timeout.and_then(|timeout| Timespec::try_from(timeout).ok());
    let mut buffer = [0; 1 << 14];
    while !open.is_empty() {
        let mut watched: Vec<_> = open.iter().map(|(_, pipe)| PollFd::new(pipe, PollFlags::IN)).collect();
        if rustix::io::retry_on_intr(|| poll(&mut watched, timeout.as_ref()))? == 0 {
            return Ok(false);
        }
        let ready: Vec<usize> = (0..open.len())
            .rev()
            .filter(|position| !watched[*position].revents().is_empty())
            .collect();
        for position in ready {
            let (index, pipe) = &mut open[position];
            match pipe.read(&mut buffer)? {
                0 => _ = open.remove(position),
                count => printed[*index].extend_from_slice(&buffer[..count]),
            }
        }
    }
    Ok(true)
}

impl SupervisedChild {
    /// Returns when the command and all its descendants are dead.
    pub fn wait(mut self) -> ExitStatus {
        if let Ok(status) = serde_json::from_reader(io::BufReader::new(&*self.socket)) {
            self.status = status;
        }
        self.status.clone()
    }
}

impl Drop for SupervisedChild {
    fn drop(&mut self) {
        request_stop(&self.socket);
        let _ = self.supervisor.wait();
        self.log.finish(&self.status);
    }
}

/// Tells a supervisor to kill its command.
fn request_stop(socket: &UnixStream) {
    // This fails only if the supervisor has already exited.
    let _ = socket.shutdown(Shutdown::Write);
}

fn supervisor_sockets() -> MutexGuard<'static, Vec<Weak<UnixStream>>> {
    SUPERVISOR_SOCKETS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Waits up to `timeout` for each command to die. Ctrl-C calls this after it has cancelled them.
pub fn wait_for_all(timeout: Duration) {
    let sockets: Vec<_> = supervisor_sockets().iter().filter_map(Weak::upgrade).collect();
    let timeout = Timespec::try_from(timeout).ok();
    for socket in sockets {
        // The supervisor answers, or closes its end, when it has killed everything.
        let _ = poll(&mut [PollFd::new(&*socket, PollFlags::IN)], timeout.as_ref());
    }
}
