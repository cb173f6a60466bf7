//! Runs commands in the background, and lets a test synchronize with the builds that they start.

use std::{
    io::{Read, Seek},
    os::unix::process::CommandExt,
    path::PathBuf,
    process::{Child, Command, Stdio},
};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use tempfile::NamedTempFile;

use super::{Run, Site, read, wait_until, write};

/// A command in its own process group, as a shell starts one. Dropping it kills it.
pub struct Background {
    child: Child,
    stdout: std::fs::File,
    stderr: NamedTempFile,
}

impl Background {
    pub fn start(command: &mut Command) -> Self {
        let (stdout, stderr) = (tempfile::tempfile().unwrap(), NamedTempFile::new().unwrap());
        command.process_group(0).stdin(Stdio::null());
        command
            .stdout(stdout.try_clone().unwrap())
            .stderr(stderr.reopen().unwrap());
        Self {
            child: command.spawn().unwrap(),
            stdout,
            stderr,
        }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// Signals the whole process group, as a terminal does on Ctrl-C.
    pub fn signal_group(&self, signal: Signal) {
        kill_process_group(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    #[track_caller]
    pub fn wait_until_it_says(&self, text: &str) {
        wait_until(&format!("it says {text:?}"), || read(self.stderr.path()).contains(text));
    }

    #[track_caller]
    pub fn finish(mut self) -> Run {
        wait_until("the command ends", || self.has_ended());
        let mut stdout = String::new();
        self.stdout
            .rewind()
            .and_then(|()| self.stdout.read_to_string(&mut stdout))
            .unwrap();
        Run {
            code: self.child.wait().unwrap().code(),
            stdout,
            stderr: read(self.stderr.path()),
        }
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// A directory through which a test and its builds exchange files. The sandbox lets builds write to it, because it is passed as
/// `CCACHE_DIR`.
pub struct Board(pub PathBuf);

impl Board {
    pub fn new(site: &Site) -> Self {
        std::fs::create_dir(site.top.join("board")).unwrap();
        Self(site.top.join("board"))
    }

    /// A build script that runs `rest` and then installs `data`. In `rest`, `$BOARD` is this directory, and `await NAME` waits until
    /// the file NAME exists in it.
    pub fn script(&self, rest: &str) -> String {
        format!(
            "BOARD={}\nawait() {{ until [ -e \"$BOARD/$1\" ]; do sleep 0.02; done; }}\n{rest}\ncp data \"$PREFIX\"\n",
            self.0.display()
        )
    }

    pub fn start(&self, site: &Site, arguments: &str) -> Background {
        Background::start(site.command(arguments).env("CCACHE_DIR", &self.0))
    }

    /// Creates the file that `await NAME` waits for.
    pub fn post(&self, name: &str) {
        write(self.0.join(name), "");
    }

    pub fn lines(&self, name: &str) -> Vec<String> {
        std::fs::read_to_string(self.0.join(name))
            .unwrap_or_default()
            .lines()
            .map(str::to_owned)
            .collect()
    }

    #[track_caller]
    pub fn wait_for_lines(&self, name: &str, count: usize) -> Vec<String> {
        wait_until(&format!("{name} has {count} lines"), || self.lines(name).len() >= count);
        self.lines(name)
    }
}

/// Whether the process with this id exists and is not a zombie.
pub fn is_alive(process: &str) -> bool {
    std::fs::read_to_string(format!("/proc/{process}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}
