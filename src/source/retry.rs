//! How long a transfer may be silent, and how often a broken one is tried.

use std::time::Duration;

use super::Sources;
use crate::base::error::{Error, Result};

/// The pause before each further attempt.
const PAUSES: [Duration; 2] = [Duration::from_millis(250), Duration::from_millis(1000)];
const TIMEOUT_VARIABLE: &str = "STACK_FETCH_TIMEOUT";
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

/// How one attempt failed.
pub enum Failure {
    /// Another attempt may do better.
    Broken(Error),
    Final(Error),
}

impl<E: Into<Error>> From<E> for Failure {
    fn from(cause: E) -> Self {
        Self::Final(cause.into())
    }
}

impl Sources {
    pub(super) fn with_retries<T>(&self, url: &str, mut attempt: impl FnMut() -> Result<T, Failure>) -> Result<T> {
        let mut pauses = PAUSES.iter();
        loop {
            match (attempt(), pauses.next()) {
                (Ok(done), _) => return Ok(done),
                (Err(Failure::Final(error)), _) => return Err(error),
                (Err(Failure::Broken(error)), None) => {
                    return Err(error
                        .note(format!("it was tried {} times", PAUSES.len() + 1))
                        .help("check the network and the proxy; `--git-mirror` takes sources from elsewhere"));
                }
                (Err(Failure::Broken(_)), Some(pause)) => {
                    self.progress.status("Retrying", super::redact(url));
                    std::thread::sleep(*pause);
                }
            }
        }
    }

    /// The silence after which a transfer counts as broken.
    pub(super) fn timeout(&self) -> Result<Duration> {
        self.environ.seconds(TIMEOUT_VARIABLE, DEFAULT_TIMEOUT)
    }
}

pub fn silent_for(timeout: Duration) -> String {
    format!("nothing came for {} s ({TIMEOUT_VARIABLE} sets this limit)", timeout.as_secs())
}
