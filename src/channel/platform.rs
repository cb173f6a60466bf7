//! The CPU families that packages are downloaded for.

use std::fmt;

use rattler_conda_types::Subdir;
use serde::{Deserialize, Serialize};

use crate::base::error::{Error, ErrorKind, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Platform {
    #[serde(rename = "linux-64")]
    X86_64,
    #[serde(rename = "linux-aarch64")]
    Aarch64,
}

impl Platform {
    pub const ALL: [Self; 2] = [Self::X86_64, Self::Aarch64];

    pub fn of_this_machine() -> Result<Self> {
        let cpu = std::env::consts::ARCH;
        Self::ALL
            .into_iter()
            .find(|platform| platform.cpu() == cpu)
            .ok_or_else(|| {
                Error::new(
                    ErrorKind::NoSolution,
                    format!("stack downloads nothing for {cpu} processors"),
                )
                .help("install the compilers and tools with the system's package manager")
            })
    }

    /// Its directory in a channel, such as `linux-64`.
    pub fn name(self) -> &'static str {
        self.subdir().as_str()
    }

    pub fn cpu(self) -> &'static str {
        match self {
            Self::X86_64 => "x86_64",
            Self::Aarch64 => "aarch64",
        }
    }

    /// The target of conda's compilers. Their programs have it in front of their names.
    pub fn triplet(self) -> String {
        format!("{}-conda-linux-gnu", self.cpu())
    }

    /// Replaces `{platform}` and `{triplet}`, which the files in `toolchains/` may contain.
    pub fn fill(self, text: &str) -> String {
        text.replace("{platform}", self.name())
            .replace("{triplet}", &self.triplet())
    }

    pub(super) fn subdir(self) -> Subdir {
        match self {
            Self::X86_64 => Subdir::Linux64,
            Self::Aarch64 => Subdir::LinuxAarch64,
        }
    }
}

impl fmt::Display for Platform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
