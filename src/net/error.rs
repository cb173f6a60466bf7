//! The ways in which a request can fail, and which of them are worth another attempt.

use std::{io, time::Duration};

use reqwest::StatusCode;

use crate::base::url::redact_all;

/// A server's own text is cut to this length in messages.
const MAX_CAUSE_CHARS: usize = 300;

/// No variant contains the URL, because a URL can contain a credential.
#[derive(Clone, Debug, thiserror::Error)]
pub enum RequestError {
    #[error("the server answers {0}")]
    Status(StatusCode),
    /// The server sent too little in this time.
    #[error("it gave no answer, or next to none, for {} s", .0.as_secs())]
    Timeout(Duration),
    /// The connection could not be made, or it ended early.
    #[error("{0}")]
    Connection(String),
    /// The request cannot be made at all, for example because its redirects form a loop.
    #[error("{0}")]
    Invalid(String),
}

impl RequestError {
    /// Whether the same request may succeed a moment later.
    pub fn is_transient(&self) -> bool {
        match self {
            // 409 and 423 come from two uploads at once, and 520 to 524 from proxies in front of a busy server.
            Self::Status(status) => matches!(status.as_u16(), 408 | 409 | 423 | 429 | 500 | 502..=504 | 520..=524),
            Self::Timeout(_) | Self::Connection(_) => true,
            Self::Invalid(_) => false,
        }
    }

    /// The failure of the transfer behind an error of a download's reader. Returns `None` for any other error.
    pub fn inside(error: &io::Error) -> Option<&Self> {
        error.get_ref()?.downcast_ref()
    }
}

impl From<reqwest::Error> for RequestError {
    fn from(cause: reqwest::Error) -> Self {
        let cause = cause.without_url();
        match cause.status() {
            Some(status) => Self::Status(status),
            None if cause.is_builder() || cause.is_redirect() => Self::Invalid(root_cause(&cause)),
            None => Self::Connection(root_cause(&cause)),
        }
    }
}

/// The innermost cause of an error, as one short line. The outer errors only add the URL.
pub fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    let innermost = std::iter::successors(Some(error), |error| error.source())
        .last()
        .unwrap_or(error);
    redact_all(&innermost.to_string())
        .replace(char::is_control, " ")
        .chars()
        .take(MAX_CAUSE_CHARS)
        .collect()
}
