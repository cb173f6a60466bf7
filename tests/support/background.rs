//! Commands that run while a test goes on, and builds that report to the test and wait for it.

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
        command.stdout(stdout.try_clone().unwrap()).stderr(stderr.reopen().unwrap());
        Self { child: command.spawn().unwrap(), stdout, stderr }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// As a terminal does on Ctrl-C.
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
        self.stdout.rewind().and_then(|()| self.stdout.read_to_string(&mut stdout)).unwrap();
        Run { code: self.child.wait().unwrap().code(), stdout, stderr: read(self.stderr.path()) }
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// A directory that builds may write to, since `stack` is told that it is the compiler cache.
pub struct Board(pub PathBuf);

impl Board {
    pub fn new(site: &Site) -> Self {
        std::fs::create_dir(site.top.join("board")).unwrap();
        Self(site.top.join("board"))
    }

    /// The start of a build script. `$BOARD` is this directory, and `await NAME` waits until it holds that file.
    pub fn script(&self, rest: &str) -> String {
        format!(
            "BOARD={}\nawait() {{ until [ -e \"$BOARD/$1\" ]; do sleep 0.02; done; }}\n{rest}\ncp data \"$PREFIX\"\n",
            self.0.display()
        )
    }

    pub fn start(&self, site: &Site, arguments: &str) -> Background {
        Background::start(site.command(arguments).env("CCACHE_DIR", &self.0))
    }

    pub fn post(&self, name: &str) {
        write(self.0.join(name), "");
    }

    pub fn lines(&self, name: &str) -> Vec<String> {
        std::fs::read_to_string(self.0.join(name)).unwrap_or_default().lines().map(str::to_owned).collect()
    }

    #[track_caller]
    pub fn wait_for_lines(&self, name: &str, count: usize) -> Vec<String> {
        wait_until(&format!("{name} has {count} lines"), || self.lines(name).len() >= count);
        self.lines(name)
    }
}

pub fn is_alive(process: &str) -> bool {
    std::fs::read_to_string(format!("/proc/{process}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}
