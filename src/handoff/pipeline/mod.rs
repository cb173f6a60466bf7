//! The work that a remote lacks, as jobs for a CI system. The remote is their only channel.
//!
//! A hash holds the system and the compilers, so a lane can be planned only on its own runner and in its own image.
//! Each kind of host therefore plans its lanes, and the plans are joined by hash.

pub mod github;
pub mod gitlab;
mod matrix;
mod text;

pub use matrix::{Job, Matrix, lacking};
use serde::{Deserialize, Serialize};

use crate::{base::shell::shell_word, project::CiSettings, spec::Name};

/// Where a lane's jobs run.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Host {
    pub runner: Vec<String>,
    pub image: Option<String>,
    pub setup: Vec<String>,
}

/// The lanes that share a host. There are none for specs.
#[derive(Debug, Default, Serialize)]
pub struct Group {
    pub host: Host,
    pub lanes: Vec<Name>,
}

/// What every `stack` command of a pipeline has in common.
pub struct Invocation {
    pub program: String,
    /// The working directory, from the top of the checkout.
    pub directory: String,
    pub flags: Vec<String>,
    pub specs: Vec<String>,
}

impl Host {
    pub fn new(settings: &CiSettings) -> Self {
        let image = settings.image.as_deref().map(str::trim).filter(|image| !image.is_empty()).map(str::to_owned);
        Self { runner: settings.labels(), image, setup: settings.setup.clone().unwrap_or_default() }
    }

    /// The shell commands of one job.
    fn script(&self, directory: &str, commands: impl IntoIterator<Item = String>) -> Vec<String> {
        let change = (directory != ".").then(|| format!("cd {}", shell_word(&format!("./{directory}"))));
        self.setup.iter().cloned().chain(change).chain(commands).collect()
    }
}

impl Group {
    /// Lanes keep their order, in each group and among the groups.
    pub fn all(lanes: impl IntoIterator<Item = (Name, Host)>) -> Vec<Self> {
        let mut groups: Vec<Self> = Vec::new();
        for (lane, host) in lanes {
            match groups.iter_mut().find(|group| group.host == host) {
                Some(group) => group.lanes.push(lane),
                None => groups.push(Self { host, lanes: vec![lane] }),
            }
        }
        groups
    }
}

impl Invocation {
    /// `arguments` are shell text, and need no quoting.
    fn line(&self, subcommand: &str, arguments: &str) -> String {
        let flags = self.flags.iter().map(|flag| shell_word(flag));
        let specs = self.specs.iter().map(|spec| shell_word(spec));
        let divider = (!self.specs.is_empty()).then(|| "--".to_owned());
        let own = arguments.split_whitespace().map(str::to_owned);
        [format!("{} {subcommand}", self.program)]
            .into_iter()
            .chain(flags)
            .chain(own)
            .chain(divider)
            .chain(specs)
            .collect::<Vec<_>>()
            .join(" ")
    }
}

/// The flag that names `lanes`, if there are any.
fn lanes_flag(lanes: &[Name]) -> String {
    if lanes.is_empty() {
        return String::new();
    }
    format!("--lanes={}", lanes.iter().map(Name::as_str).collect::<Vec<_>>().join(","))
}
