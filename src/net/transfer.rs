//! Runs async requests for blocking callers, with a time limit on every wait.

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
use tokio::runtime::Runtime;
use tokio_util::io::ReaderStream;

use super::{RequestError, root_cause};

/// The workers only move bytes between sockets and the callers' threads, which do the hashing and unpacking.
const WORKER_THREADS: usize = 2;
/// An upload may show no progress for this many timeouts. Buffers hide its progress, and a server may hash the whole
/// file before it answers.
const UPLOAD_TIMEOUT_FACTOR: u32 = 12;

/// A handle to the shared runtime, with the time for which a server may be silent.
#[derive(Clone, Copy)]
pub struct Network {
    runtime: &'static Runtime,
    timeout: Duration,
}

impl Network {
    /// Starts the runtime, unless it is running already.
    pub fn new(timeout: Duration) -> Result<Self, RequestError> {
        static RUNTIME: OnceLock<io::Result<Runtime>> = OnceLock::new();
        let start = || {
            tokio::runtime::Builder::new_multi_thread()
                .worker_threads(WORKER_THREADS)
                .enable_all()
                .build()
        };
        let runtime = RUNTIME
            .get_or_init(start)
            .as_ref()
            .map_err(|cause| RequestError::Invalid(cause.to_string()))?;
        Ok(Self { runtime, timeout })
    }

    /// Waits for a request that moves little data. All of it must end within the timeout.
    pub fn wait<T, E: From<RequestError>>(self, request: impl Future<Output = Result<T, E>>) -> Result<T, E> {
        let result = self
            .runtime
            .block_on(async { tokio::time::timeout(self.timeout, request).await });
        result.unwrap_or_else(|_| Err(RequestError::Timeout(self.timeout).into()))
    }

    /// Waits for work that limits its own waits, as one does that uses [`super::client_with_timeout`].
    pub fn run<T>(self, work: impl Future<Output = T>) -> T {
        self.runtime.block_on(work)
    }

    /// Waits for an upload for as long as it makes progress.
    pub fn wait_for_upload<T, E: From<RequestError>>(
        self,
        progress: &UploadProgress,
        upload: impl Future<Output = Result<T, E>>,
    ) -> Result<T, E> {
        let limit = self.timeout * UPLOAD_TIMEOUT_FACTOR;
        self.runtime.block_on(async {
            let mut upload = pin!(upload);
            let mut last_progress = Instant::now();
            loop {
                if let Ok(result) = tokio::time::timeout(self.timeout, &mut upload).await {
                    return result;
                }
                if progress.has_advanced.swap(false, Ordering::Relaxed) {
                    last_progress = Instant::now();
                } else if last_progress.elapsed() >= limit {
                    return Err(RequestError::Timeout(limit).into());
                }
            }
        })
    }

    /// Makes a blocking reader of a response's body. It fails if fewer than `min_bytes` arrive within the timeout.
    /// [`RequestError::inside`] gives the cause of each of its errors.
    pub fn reader<E: std::error::Error + 'static>(
        self,
        body: impl Stream<Item = Result<Bytes, E>> + Send + 'static,
        min_bytes: usize,
    ) -> Box<dyn Read> {
        let body = body
            .map_err(|cause| RequestError::Connection(root_cause(&cause)))
            .fuse()
            .boxed();
        Box::new(Download {
            network: self,
            body,
            min_bytes,
            chunk: Bytes::new(),
            waited: Duration::ZERO,
            received: 0,
        })
    }
}

/// Tells [`Network::wait_for_upload`] that an upload is still moving.
#[derive(Default)]
pub struct UploadProgress {
    has_advanced: Arc<AtomicBool>,
}

impl UploadProgress {
    /// Streams `file` as a request's body. Each chunk that the client takes counts as progress.
    pub fn stream(&self, file: File, chunk_bytes: usize) -> impl Stream<Item = io::Result<Bytes>> + Send + use<> {
        let has_advanced = Arc::clone(&self.has_advanced);
        ReaderStream::with_capacity(tokio::fs::File::from_std(file), chunk_bytes)
            .inspect(move |_| has_advanced.store(true, Ordering::Relaxed))
    }
}

struct Download {
    network: Network,
    body: BoxStream<'static, Result<Bytes, RequestError>>,
    min_bytes: usize,
    /// The bytes that have arrived and were not read yet.
    chunk: Bytes,
    /// `waited` and `received` go back to zero whenever `min_bytes` have arrived. The time that the caller spends
    /// between two reads is not the server's fault, so it does not count.
    waited: Duration,
    received: usize,
}

impl Download {
    fn next_chunk(&mut self) -> Result<Option<Bytes>, RequestError> {
        let Network { runtime, timeout } = self.network;
        let time_left = timeout.checked_sub(self.waited).ok_or(RequestError::Timeout(timeout))?;
        let started = Instant::now();
        let next = runtime.block_on(async { tokio::time::timeout(time_left, self.body.try_next()).await });
        let chunk = next.map_err(|_| RequestError::Timeout(timeout))??;
        self.waited += started.elapsed();
        self.received += chunk.as_ref().map_or(0, Bytes::len);
        if self.received >= self.min_bytes {
            self.waited = Duration::ZERO;
            self.received = 0;
        }
        Ok(chunk)
    }
}

impl Read for Download {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.chunk.is_empty() {
            match self.next_chunk().map_err(io::Error::other)? {
                Some(chunk) => self.chunk = chunk,
                None => return Ok(0),
            }
        }
        let count = buffer.len().min(self.chunk.len());
        self.chunk.copy_to_slice(&mut buffer[..count]);
        Ok(count)
    }
}

/// Reads a body into memory. It stops at the first chunk past `limit`, so the caller can tell that the body is too long.
pub async fn read_limited<E: std::error::Error + 'static>(
    body: impl Stream<Item = Result<Bytes, E>>,
    limit: u64,
) -> Result<Vec<u8>, RequestError> {
    let mut body = pin!(body);
    let mut bytes = Vec::new();
    while bytes.len() as u64 <= limit
        && let Some(chunk) = body.next().await
    {
        bytes.extend_from_slice(&chunk.map_err(|cause| RequestError::Connection(root_cause(&cause)))?);
    }
    Ok(bytes)
}
