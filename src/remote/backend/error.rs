//! What a failed request means for the rest of the run: retry it, give up on the request, or give up on the remote.

use std::io;

use reqwest::StatusCode;

use crate::net::{RequestError, Retryable};

pub type RemoteResult<T> = Result<T, RemoteError>;

#[derive(Clone, Debug, thiserror::Error)]
pub enum RemoteError {
    /// The same request may succeed a moment later.
    #[error("{0}")]
    Transient(String),
    /// Only this request failed. Others may succeed.
    #[error("{0}")]
    Rejected(String),
    /// The whole remote is unusable.
    #[error("{0}")]
    Unavailable(String),
}

impl RemoteError {
    /// `login_hint` says where the credentials for this kind of remote come from.
    pub(super) fn from_status(status: StatusCode, login_hint: &str) -> Self {
        let error = RequestError::Status(status);
        match status {
            StatusCode::UNAUTHORIZED => Self::Unavailable(format!("{error} ({login_hint})")),
            // A bucket also answers 403 for a missing file, if the user may not list the bucket.
            StatusCode::FORBIDDEN => Self::Rejected(format!("{error} ({login_hint})")),
            StatusCode::PAYLOAD_TOO_LARGE => Self::Rejected(error.to_string()),
            _ if status.is_redirection() => Self::Unavailable(format!("{error} (name the address that it leads to)")),
            _ => error.into(),
        }
    }

    /// The network's failure behind an error that came up while an archive was read. Returns `None` if the network is
    /// not the cause.
    pub fn of_transfer(error: &io::Error) -> Option<Self> {
        Some(match RequestError::inside(error)? {
            RequestError::Connection(cause) => Self::Transient(format!("the transfer broke off: {cause}")),
            other => other.clone().into(),
        })
    }
}

impl From<RequestError> for RemoteError {
    fn from(error: RequestError) -> Self {
        match error {
            // A silent remote is not tried again. Each attempt would cost the whole timeout, and a build can replace it.
            RequestError::Timeout(_) => Self::Unavailable(format!("{error} (STACK_REMOTE_TIMEOUT sets this limit)")),
            _ if error.is_transient() => Self::Transient(error.to_string()),
            _ => Self::Unavailable(error.to_string()),
        }
    }
}

impl Retryable for RemoteError {
    fn is_transient(&self) -> bool {
        matches!(self, Self::Transient(_))
    }
}
