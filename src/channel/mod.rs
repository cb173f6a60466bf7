//! The conda channel that compilers, tools and prebuilt packages come from. The rattler crates do the work.
//!
//! This module knows conda, and nothing of recipes or builds. It opens no connection until it is asked for something.

mod archive;
mod file;
mod group;
mod http;
mod link;
mod mirror;
mod platform;
mod solve;

use std::{
    path::PathBuf,
    sync::{Arc, OnceLock},
    time::Duration,
};

pub use file::{PackageFile, comparable};
pub use group::{Group, Groups};
use http::Connection;
pub use link::{LinkedPackage, link};
pub use mirror::ChannelMirror;
pub use platform::Platform;
use rattler_conda_types::{ChannelConfig, ChannelUrl};
use rattler_repodata_gateway::Gateway;
use reqwest::Url;
pub use solve::{SolveOutcome, SolveTask, SolvedPackage};

use crate::base::{
    error::{Error, ErrorKind, Result},
    url::{local_path, redact_channel},
};

/// The only channel. A mirror has the same name, since its files are the same.
pub const CHANNEL_NAME: &str = "conda-forge";

pub struct ChannelOptions {
    /// A mirror, as an absolute path or a URL. `None` means the channel itself.
    pub mirror: Option<String>,
    /// It is sent only to a mirror that asks for a login.
    pub token: Option<String>,
    /// The flag that forbids requests, if one was given. A mirror in a directory still works then.
    pub forbidden_by: Option<&'static str>,
    /// How long a server may be silent.
    pub timeout: Duration,
    /// The directory that keeps the channel's index.
    pub index_dir: PathBuf,
    /// The directory that keeps the downloaded files.
    pub archive_dir: PathBuf,
}

/// Every method blocks, and may be called from several threads and processes at once.
pub struct Channel {
    options: ChannelOptions,
    connection: OnceLock<Result<Arc<Connection>>>,
    gateway: OnceLock<Gateway>,
}

impl Channel {
    pub fn new(options: ChannelOptions) -> Self {
        Self {
            options,
            connection: OnceLock::new(),
            gateway: OnceLock::new(),
        }
    }

    /// The channel as messages name it, without a login.
    pub fn label(&self) -> String {
        self.options
            .mirror
            .as_deref()
            .map_or_else(|| CHANNEL_NAME.to_owned(), redact_channel)
    }

    /// The mirror's directory, if it is on this machine.
    pub fn directory(&self) -> Option<PathBuf> {
        local_path(self.options.mirror.as_deref()?)
    }

    /// Whether a request is allowed, or none is needed.
    pub fn is_reachable(&self) -> bool {
        self.options.forbidden_by.is_none() || self.directory().is_some()
    }

    /// The address, with its login. It ends in `/`.
    fn url(&self) -> Result<Url> {
        let url = match (&self.options.mirror, self.directory()) {
            (None, _) => {
                let config = ChannelConfig::default_with_root_dir(PathBuf::new());
                Some(
                    rattler_conda_types::Channel::from_name(CHANNEL_NAME, &config)
                        .base_url
                        .into(),
                )
            }
            (_, Some(directory)) => Url::from_directory_path(directory).ok(),
            (Some(mirror), None) => Url::parse(mirror)
                .ok()
                .filter(|url| matches!(url.scheme(), "http" | "https")),
        };
        let url = url.ok_or_else(|| {
            // An address that does not parse may have a password anywhere before its last `@`.
            let label = self.label();
            let shown = label.rsplit('@').next().unwrap_or_default();
            Error::usage(format!("the channel `{shown}` is not a directory or an HTTP address"))
                .help("correct `--channel`, STACK_CHANNEL, or `channel` in stack.toml or config.toml")
        })?;
        Ok(ChannelUrl::from(url).into())
    }

    fn connection(&self) -> Result<&Arc<Connection>> {
        let open = || {
            let token = self.options.mirror.as_ref().and(self.options.token.clone());
            Connection::new(self.url()?, token, self.options.timeout).map(Arc::new)
        };
        self.connection.get_or_init(open).as_ref().map_err(Error::clone)
    }

    /// Fails if getting `what` would need a request that is forbidden.
    fn check_reachable(&self, what: &str) -> Result<()> {
        match self.options.forbidden_by.filter(|_| !self.is_reachable()) {
            Some(flag) => Err(Error::new(
                ErrorKind::Source,
                format!("{what} is not in the cache, and `{flag}` keeps it from being downloaded"),
            )
            .help("run the command once without that flag, or name a directory that `stack mirror` wrote")),
            None => Ok(()),
        }
    }
}
