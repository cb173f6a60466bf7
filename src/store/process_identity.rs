//! Identifies a process, so that another one can tell without file locks whether it still runs.

use rustix::{
    io::Errno,
    process::{Pid, test_kill_process},
};
use serde::{Deserialize, Serialize};

/// All of this stays the same when the process replaces itself with another program, as `stack run` does.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct ProcessIdentity {
    pub host: String,
    pub pid: i32,
    /// A process ID has a meaning only within one boot of one machine, and within one PID namespace.
    boot_id: Option<String>,
    pid_namespace: Option<String>,
    /// The kernel reuses process IDs, so the start time is compared too.
    start_time: Option<u64>,
}

impl ProcessIdentity {
    pub fn current() -> Self {
        let boot_id = std::fs::read_to_string("/proc/sys/kernel/random/boot_id").ok();
        let pid_namespace = std::fs::read_link("/proc/self/ns/pid").ok();
        Self {
            host: rustix::system::uname().nodename().to_string_lossy().into_owned(),
            pid: rustix::process::getpid().as_raw_nonzero().get(),
            boot_id: boot_id.map(|id| id.trim().to_owned()),
            pid_namespace: pid_namespace.map(|name| name.to_string_lossy().into_owned()),
            start_time: status("self").map(|status| status.start_time),
        }
    }

    /// `None` means that this process cannot tell, because the other one is on another machine or in another container.
    pub fn is_running(&self) -> Option<bool> {
        let current = Self::current();
        if self.boot_id.as_ref()? != current.boot_id.as_ref()? {
            // The same host with another boot ID was restarted.
            return (self.host == current.host).then_some(false);
        }
        if self.pid_namespace.as_ref()? != current.pid_namespace.as_ref()? {
            return None;
        }
        if test_kill_process(Pid::from_raw(self.pid.max(0))?) == Err(Errno::SRCH) {
            return Some(false);
        }
        // `/proc` may hide the processes of other users.
        let status = status(&self.pid.to_string())?;
        Some(!status.is_zombie && status.start_time == self.start_time?)
    }
}

struct ProcessStatus {
    is_zombie: bool,
    start_time: u64,
}

/// Reads fields 3 and 22 of `/proc/PID/stat`. Field 2 is the program's name in parentheses, which can contain anything.
fn status(pid: &str) -> Option<ProcessStatus> {
    let bytes = std::fs::read(format!("/proc/{pid}/stat")).ok()?;
    let text = String::from_utf8_lossy(&bytes);
    let fields: Vec<&str> = text.rsplit_once(')')?.1.split_whitespace().collect();
    Some(ProcessStatus {
        is_zombie: *fields.first()? == "Z",
        start_time: fields.get(19)?.parse().ok()?,
    })
}
