//! Sites with a remote, and helpers that inspect or damage stored files.

use std::{
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use super::{Run, Site, run, servers::Server};

pub struct Keys {
    pub secret: String,
    pub public: String,
}

impl Site {
    /// `top` depends on `base` at run time, and on `tool` only to build. Each installs a file that names its prefix.
    pub fn with_graph() -> Self {
        let site = Self::new();
        for (name, keys) in [
            ("base", ""),
            ("tool", ""),
            ("top", "depends = ['base']\nbuild-depends = ['tool']"),
        ] {
            site.script(
                name,
                keys,
                "echo \"$PREFIX\" >\"$PREFIX/where\"\nhead -c 4000 /dev/urandom >\"$PREFIX/noise\"\n",
            );
        }
        site
    }

    /// Like [`Self::with_graph`], with all packages installed and pushed to the directory `../remote`.
    pub fn with_pushed_graph() -> Self {
        let site = Self::with_graph();
        site.stack("cache warm top --remote ../remote").ok();
        site
    }

    pub fn stack_with<V: AsRef<str>>(&self, variables: &[(&str, V)], arguments: &str) -> Run {
        run(self
            .command(arguments)
            .envs(variables.iter().map(|(name, value)| (name, value.as_ref()))))
    }

    /// Runs `stack` with `server` as the remote, with its login and with `keys`.
    pub fn stack_at(&self, server: &Server, keys: &Keys, arguments: &str) -> Run {
        let mut variables = server.login.clone();
        variables.push(("STACK_REMOTE", server.url.clone()));
        variables.extend([
            ("STACK_SIGNING_KEY", keys.secret.clone()),
            ("STACK_TRUSTED_KEYS", keys.public.clone()),
        ]);
        self.stack_with(&variables, arguments)
    }

    pub fn keygen(&self) -> Keys {
        let pair = self.stack("cache keygen --json").ok().json();
        let [secret, public] = ["signing_key", "public_key"].map(|name| pair[name].as_str().unwrap().to_owned());
        Keys { secret, public }
    }

    /// The record and the archive of a package in `../remote`.
    pub fn remote_files(&self, name: &str) -> (PathBuf, PathBuf) {
        let record = self
            .top
            .join(format!("remote/records/{}.jsonl", self.resolve(name).hash(name)));
        let body: serde_json::Value = serde_json::from_str(super::read(&record).lines().next().unwrap()).unwrap();
        (
            record,
            self.top.join(format!(
                "remote/archives/{}.tar.zst",
                body["archive"]["digest"].as_str().unwrap()
            )),
        )
    }
}

impl Run {
    /// Asserts that exactly these packages were restored.
    #[track_caller]
    pub fn restored(self, names: &[&str]) -> Self {
        assert_eq!(self.with_status("restored"), names, "\n{}", self.stderr);
        self
    }

    #[track_caller]
    pub fn warns(self, times: usize) -> Self {
        assert_eq!(self.stderr.matches("warning:").count(), times, "\n{}", self.stderr);
        self
    }
}

/// The files and links under `directory`, in order.
pub fn files_in(directory: &Path) -> Vec<PathBuf> {
    let entries = walkdir::WalkDir::new(directory)
        .sort_by_file_name()
        .into_iter()
        .flatten();
    entries
        .filter(|entry| !entry.file_type().is_dir())
        .map(walkdir::DirEntry::into_path)
        .collect()
}

/// The files under `directory` that contain `text`, and the links whose target contains it.
pub fn files_naming(directory: &Path, text: &str) -> Vec<PathBuf> {
    let names = |path: &PathBuf| {
        let target = fs::read_link(path).map(|target| target.into_os_string().into_encoded_bytes());
        memchr::memmem::find(&target.or_else(|_| fs::read(path)).unwrap(), text.as_bytes()).is_some()
    };
    files_in(directory).into_iter().filter(names).collect()
}

/// Runs `change` while `path` is writable, and then restores its mode. Published files are read-only, and only root ignores that.
pub fn while_writable(path: &Path, change: impl FnOnce()) {
    let before = path.metadata().unwrap().permissions();
    fs::set_permissions(path, Permissions::from_mode(before.mode() | 0o200)).unwrap();
    change();
    fs::set_permissions(path, before).unwrap();
}

/// Changes one bit in the middle of a file, even if the file is read-only.
pub fn spoil(path: &Path) {
    let mut bytes = fs::read(path).unwrap();
    let middle = bytes.len() / 2;
    bytes[middle] ^= 1;
    while_writable(path, || fs::write(path, bytes).unwrap());
}
