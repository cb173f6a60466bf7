//! A bare Debian system with the released binary, as a test's second computer. bubblewrap runs the commands in it.

use std::{
    fs,
    os::unix::fs::chown,
    path::{Path, PathBuf},
    process::Command,
};

use crate::support::{Run, Site, real::in_repository, run};

/// Where every machine of a test sees the remote.
pub const REMOTE: &str = "/mnt";

pub struct BareMachine<'a> {
    site: &'a Site,
    root: PathBuf,
    user: u32,
    /// The home directory, as this test and as the machine see it.
    pub home: PathBuf,
    pub home_inside: String,
    /// More arguments for bubblewrap.
    changes: Vec<String>,
}

#[expect(clippy::disallowed_methods, reason = "the suite's script says where the binary is")]
fn released_binary() -> PathBuf {
    std::env::var_os("STACK_TEST_RELEASE")
        .expect("run the slow suite with scripts/test-slow")
        .into()
}

impl<'a> BareMachine<'a> {
    /// The machines of one site share its git mirror and its directory `remote`. Each user has a cache of their own.
    pub fn new(site: &'a Site, suite: &str, (name, user): (&str, u32)) -> Self {
        let root = run(Command::new(in_repository("scripts/debian-root")).arg(suite))
            .ok()
            .stdout;
        let home = site.path(&format!("homes/{name}"));
        fs::create_dir_all(home.join("project")).unwrap();
        fs::create_dir_all(site.path("remote")).unwrap();
        Self {
            site,
            root: root.trim().into(),
            user,
            home,
            home_inside: format!("/home/{name}"),
            changes: Vec::new(),
        }
    }

    /// Forbids new user namespaces, as Docker does.
    pub fn without_namespaces(self) -> Self {
        self.with(&["--unshare-user", "--disable-userns"])
    }

    /// Puts the directories `include` and `local` of `planted` in place of `/usr/include` and `/usr/local`.
    pub fn with_planted(self, planted: &Path) -> Self {
        let [include, local] = ["include", "local"].map(|name| planted.join(name).display().to_string());
        self.with(&["--ro-bind", &include, "/usr/include", "--ro-bind", &local, "/usr/local"])
    }

    fn with(mut self, arguments: &[&str]) -> Self {
        self.changes
            .extend(arguments.iter().map(|argument| (*argument).to_owned()));
        self
    }

    /// The directory in which commands run.
    pub fn project(&self) -> PathBuf {
        self.home.join("project")
    }

    pub fn sh(&self, script: &str) -> Run {
        run(&mut self.command(script, &[]))
    }

    /// As [`Self::sh`], with no network but loopback.
    pub fn sh_offline(&self, script: &str) -> Run {
        run(&mut self.command(script, &["--unshare-net"]))
    }

    fn command(&self, script: &str, more: &[&str]) -> Command {
        for entry in walkdir::WalkDir::new(&self.home).max_depth(3).into_iter().flatten() {
            let _ = chown(entry.path(), Some(self.user), Some(self.user));
        }
        let mut command = Command::new("bwrap");
        command.env_clear().env("PATH", "/usr/bin:/bin");
        command.arg("--ro-bind").arg(&self.root).arg("/");
        command.args([
            "--die-with-parent",
            "--dev",
            "/dev",
            "--bind",
            "/proc",
            "/proc",
            "--ro-bind",
            "/sys",
            "/sys",
        ]);
        for directory in ["/home", "/opt", "/srv", "/tmp", "/dev/shm"] {
            command.args(["--perms", "1777", "--tmpfs", directory]);
        }
        command.arg("--bind").arg(&self.home).arg(&self.home_inside);
        command.arg("--bind").arg(self.site.path("remote")).arg(REMOTE);
        command.arg("--ro-bind").arg(released_binary()).arg("/opt/stack");
        command.args(["--ro-bind", "/etc/resolv.conf", "/etc/resolv.conf"]);
        for entry in fs::read_dir(&self.site.mirror).unwrap().flatten() {
            command
                .arg("--ro-bind")
                .arg(entry.path())
                .arg(Path::new("/srv").join(entry.file_name()));
        }
        command
            .args(&self.changes)
            .args(more)
            .args(["--chdir", &format!("{}/project", self.home_inside)]);
        if self.user != 0 {
            let id = self.user.to_string();
            command.args(["setpriv", "--reuid", &id, "--regid", &id, "--clear-groups"]);
        }
        command.args(["env", "PATH=/opt:/usr/local/bin:/usr/bin:/bin", "STACK_GIT_MIRROR=/srv"]);
        command
            .arg(format!("HOME={}", self.home_inside))
            .args(["sh", "-ec", script]);
        command
    }
}
