//! Sites with a channel, and checks on what a command has downloaded.

use std::{fs, os::unix::fs::symlink};

use serde_json::Value;

use super::{Run, STACK, Site, bare, channel::Channel, read, run};

impl Site {
    /// A site with the channel of stand-ins and two C libraries. `above` depends on `below`, and its program prints 7.
    pub fn with_channel() -> (Self, Channel) {
        let mut site = Self::new();
        let channel = Channel::with_toolchain(&mut site);
        site.make_library("below", 3, &[]);
        site.make_library("above", 4, &["below"]);
        (site, channel)
    }

    /// Writes `work/stack.toml` for a portable project. `keys` come before `[toolchain]`.
    pub fn portable_project(&self, keys: &str) {
        self.write("work/stack.toml", format!("{keys}\n[toolchain]\nportable = true\n"));
    }

    /// Runs `stack` where `/usr/bin` has only `programs`, and those that every system has.
    ///
    /// A shorter `PATH` would not do, since `stack` also looks in the system's directories.
    pub fn stack_with_only(&self, programs: &[&str], arguments: &str) -> Run {
        let directory = tempfile::tempdir_in(&self.top).unwrap();
        let [all, kept] = ["all", "kept"].map(|name| directory.path().join(name));
        for path in [&all, &kept] {
            fs::create_dir(path).unwrap();
        }
        for program in ["bash", "cp", "env", "getconf", "ldd", "mkdir", "sh"]
            .iter()
            .chain(programs)
        {
            symlink(all.join(program), kept.join(program)).unwrap();
        }
        let script = r#"mount --bind /usr/bin "$0"; mount --bind "$1" /usr/bin; shift; exec "$@""#;
        let mut command = self.program("unshare");
        command.args(["-rm", "sh", "-ec", script]).args([all, kept]).arg(STACK);
        run(command.args(shlex::split(arguments).unwrap()))
    }

    /// Runs `stack`, and asserts that it succeeds with no child process and no connection.
    #[track_caller]
    pub fn stack_alone(&self, arguments: &str) -> Run {
        let mut traced = self.program("strace");
        traced.args([
            "-fqq",
            "--seccomp-bpf",
            "--signal=none",
            "-e",
            "trace=execve,connect",
            "-o",
        ]);
        traced.arg(self.path("trace")).arg(STACK);
        let finished = run(traced.args(shlex::split(arguments).unwrap())).ok();
        let calls = read(self.path("trace"));
        let counts = ["execve(", "connect("].map(|call| calls.matches(call).count());
        assert_eq!(counts, [1, 0], "{calls}");
        finished
    }
}

impl Run {
    /// One entry of the JSON list `toolchain`.
    #[track_caller]
    pub fn toolchain_item(&self, name: &str) -> Value {
        let json = self.json();
        let found = json["toolchain"]
            .as_array()
            .unwrap()
            .iter()
            .find(|item| item["name"] == name);
        found.cloned().unwrap_or_else(|| panic!("no {name} in {}", self.stdout))
    }

    /// Asserts that exactly these compilers and tools were downloaded. Each is given as `NAME@VERSION`.
    #[track_caller]
    pub fn downloaded_tools(self, labels: &[&str]) -> Self {
        let json = self.json();
        let items = json["toolchain"].as_array().unwrap().iter();
        let found: Vec<String> = items
            .filter(|item| item["status"] == "downloaded")
            .map(|item| ["name", "version"].map(|key| item[key].as_str().unwrap()).join("@"))
            .collect();
        assert_eq!(found, labels, "\n{}", self.stderr);
        self
    }

    /// What the program of a [`Site::make_library`] prints with an empty environment.
    #[track_caller]
    pub fn tool_output(&self, name: &str) -> String {
        bare(self.prefix(name).join(format!("bin/{name}-tool")))
    }

    /// The content of a file in a package's prefix.
    #[track_caller]
    pub fn installed_text(&self, name: &str, file: &str) -> String {
        read(self.prefix(name).join(file))
    }

    /// Asserts that stderr does not contain `text`.
    #[track_caller]
    pub fn never_says(self, text: &str) -> Self {
        assert!(!self.stderr.contains(text), "{text:?} is in:\n{}", self.stderr);
        self
    }
}
