//! Prefixes on other machines: for each hash, one small signed record and one archive. There is no index, so writers
//! never conflict.
//!
//! Every method blocks, and may be called from several threads. Nothing connects before it is needed. For a reader,
//! whatever is wrong with a remote is one warning and a miss.

mod address;
mod archive;
mod backend;
mod by_hash;
mod connection;
#[cfg(test)]
mod frozen;
mod gc;
mod keys;
mod push;
pub mod record;
mod restore;
mod trust;

use std::time::Duration;

pub use address::Address;
use connection::Connection;
pub use keys::{PublicKey, SigningKey};
pub use push::{Pushed, VerifyLevel};
pub use restore::{Hit, Miss};
pub use trust::{Accepted, Trust};

use crate::{
    base::{
        environ::Environ,
        error::{Error, Result},
        event::Progress,
    },
    store::Store,
};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Options {
    /// In the order in which they are tried. The first is the one that is written to.
    pub addresses: Vec<Address>,
    pub trust: Trust,
    pub signing_key: Option<SigningKey>,
    /// Push a prefix although it links host libraries that no recipe declares.
    pub allow_undeclared: bool,
    pub offline: bool,
}

pub struct Remotes {
    connections: Vec<Connection>,
    options: Options,
    store: Store,
}

impl Remotes {
    pub fn new(options: Options, store: &Store, environ: &Environ, progress: &Progress) -> Result<Self> {
        let timeout = environ.seconds("STACK_REMOTE_TIMEOUT", DEFAULT_TIMEOUT)?;
        let connect = |address: &Address| Connection::new(address.clone(), environ.clone(), timeout, progress.clone());
        Ok(Self { connections: options.addresses.iter().map(connect).collect(), options, store: store.clone() })
    }

    pub fn is_empty(&self) -> bool {
        self.connections.is_empty()
    }

    /// The remote that is written to.
    pub fn target(&self) -> Result<&Address> {
        self.writable().map(|connection| &connection.address)
    }

    fn writable(&self) -> Result<&Connection> {
        let first = self.connections.first().ok_or_else(no_remote)?;
        if self.options.offline && first.address.is_network() {
            return Err(Error::usage(format!("the remote {} cannot be reached with `--offline`", first.address)));
        }
        Ok(first)
    }
}

fn no_remote() -> Error {
    Error::usage("no remote is named")
        .help("pass `--remote URL|DIR`, set STACK_REMOTE, or list `remotes` in stack.toml")
}
