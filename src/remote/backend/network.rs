//! What the network remotes share: a runtime that starts on first use, and a bound on every wait.

use std::{
    fs::File,
    io::{self, Read},
    pin::pin,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use bytes::{Buf, Bytes};
use futures_util::{Stream, StreamExt, TryStreamExt, stream::BoxStream};
use reqwest::StatusCode;
use tokio::runtime::Runtime;
use tokio_util::io::ReaderStream;

use super::{Fault, Outcome};
use crate::base::limits;

/// A download that brings less than this within the timeout counts as stalled.
const LEAST_BYTES: usize = 64 << 10;
/// An upload may stand still for this many timeouts, since buffers hide its progress and servers digest it at the end.
const UPLOAD_PATIENCE: u32 = 12;

#[derive(Clone, Copy)]
pub struct Network {
    runtime: &'static Runtime,
    timeout: Duration,
}

/// Set each time that an upload has moved on.
pub type Pulse = Arc<AtomicBool>;

impl Network {
    pub fn new(timeout: Duration) -> Outcome<Self> {
        static RUNTIME: OnceLock<io::Result<Runtime>> = OnceLock::new();
        let runtime =
            RUNTIME.get_or_init(|| tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build());
        Ok(Self { runtime: runtime.as_ref().map_err(|cause| Fault::Down(cause.to_string()))?, timeout })
    }

    /// Waits for a request that moves little data.
    pub fn ask<T>(self, request: impl Future<Output = Outcome<T>>) -> Outcome<T> {
        let answer = self.runtime.block_on(async { tokio::time::timeout(self.timeout, request).await });
        answer.unwrap_or_else(|_| Err(stalled(self.timeout)))
    }

    /// Waits for an upload for as long as it moves.
    pub fn send<T>(self, pulse: &Pulse, upload: impl Future<Output = Outcome<T>>) -> Outcome<T> {
        let patience = self.timeout * UPLOAD_PATIENCE;
        self.runtime.block_on(async {
            let (mut upload, mut moved) = (pin!(upload), Instant::now());
            loop {
                match tokio::time::timeout(self.timeout, &mut upload).await {
                    Ok(done) => return done,
                    Err(_) if pulse.swap(false, Ordering::Relaxed) => moved = Instant::now(),
                    Err(_) if moved.elapsed() >= patience => return Err(stalled(patience)),
                    Err(_) => {}
                }
            }
        })
    }

    pub fn reader<E: std::error::Error + 'static>(
        self,
        body: impl Stream<Item = Result<Bytes, E>> + Send + 'static,
    ) -> Box<dyn Read> {
        let body = body.map_err(|cause| Fault::Transient(format!("the transfer broke off: {}", root_cause(&cause))));
        Box::new(Download {
            network: self,
            body: body.fuse().boxed(),
            chunk: Bytes::new(),
            waited: Duration::ZERO,
            brought: 0,
        })
    }
}

struct Download {
    network: Network,
    body: BoxStream<'static, Outcome<Bytes>>,
    chunk: Bytes,
    /// Both count from when [`LEAST_BYTES`] had last come.
    waited: Duration,
    brought: usize,
}

impl Read for Download {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.chunk.is_empty() {
            let (started, timeout) = (Instant::now(), self.network.timeout);
            let left = timeout.checked_sub(self.waited).ok_or_else(|| io::Error::other(stalled(timeout)))?;
            let next = self.network.runtime.block_on(async { tokio::time::timeout(left, self.body.try_next()).await });
            let Some(chunk) = next.unwrap_or_else(|_| Err(stalled(timeout))).map_err(io::Error::other)? else {
                return Ok(0);
            };
            (self.waited, self.brought) = match self.brought + chunk.len() {
                LEAST_BYTES.. => (Duration::ZERO, 0),
                brought => (self.waited + started.elapsed(), brought),
            };
            self.chunk = chunk;
        }
        let count = buffer.len().min(self.chunk.len());
        self.chunk.copy_to_slice(&mut buffer[..count]);
        Ok(count)
    }
}

/// Reads a record. One that is too long is cut just past the limit.
pub async fn small<E: std::error::Error + 'static>(body: impl Stream<Item = Result<Bytes, E>>) -> Outcome<Vec<u8>> {
    let (mut body, mut bytes) = (pin!(body), Vec::new());
    while bytes.len() as u64 <= limits::RECORD_BYTES
        && let Some(chunk) = body.next().await
    {
        bytes.extend_from_slice(&chunk.map_err(|cause| Fault::Transient(root_cause(&cause)))?);
    }
    Ok(bytes)
}

pub fn chunks(content: File, size: usize, pulse: &Pulse) -> impl Stream<Item = io::Result<Bytes>> + Send + use<> {
    let pulse = Arc::clone(pulse);
    ReaderStream::with_capacity(tokio::fs::File::from_std(content), size)
        .inspect(move |_| pulse.store(true, Ordering::Relaxed))
}

/// `login` says where the credentials for this kind of remote come from.
pub fn refused(status: StatusCode, login: &str) -> Fault {
    let answer = format!("the server answers {status}");
    match status.as_u16() {
        401 => Fault::Down(format!("{answer} ({login})")),
        // Buckets answer so for a missing file too, to those who may not list them.
        403 => Fault::Denied(format!("{answer} ({login})")),
        413 => Fault::Denied(answer),
        _ if status.is_redirection() => Fault::Down(format!("{answer} (name the address that it leads to)")),
        408 | 409 | 423 | 429 | 500 | 502..=504 => Fault::Transient(answer),
        _ => Fault::Down(answer),
    }
}

pub fn unreachable(cause: reqwest::Error) -> Fault {
    let cause = cause.without_url();
    if cause.is_builder() || cause.is_redirect() {
        Fault::Down(root_cause(&cause))
    } else {
        Fault::Transient(root_cause(&cause))
    }
}

/// The outer errors repeat the URL, which can hold a credential.
pub fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    let text = std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string();
    text.replace(char::is_control, " ").chars().take(300).collect()
}

fn stalled(wait: Duration) -> Fault {
    Fault::Down(format!(
        "it gave no answer, or next to none, for {} s (STACK_REMOTE_TIMEOUT sets this limit)",
        wait.as_secs()
    ))
}
