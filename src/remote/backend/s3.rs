//! An S3 bucket as a remote, set up by the `AWS_*` variables.

use std::{
    fs::File,
    io::Read,
    sync::atomic::{AtomicBool, Ordering},
    time::SystemTime,
};

use futures_util::{StreamExt, TryStreamExt};
use object_store::{ObjectStore, ObjectStoreExt, WriteMultipart, aws::AmazonS3, path::Path};
use reqwest::{StatusCode, Url};

use super::{
    Backend, Blob, Listable, ListedFile, MIN_DOWNLOAD_BYTES, RecordPath, RemoteError, RemoteResult, archive_path,
    s3_client,
};
use crate::{
    base::{environ::Environ, limits},
    net::{self, Network, UploadProgress},
};

/// S3 takes up to 10,000 parts of 5 MiB to 5 GiB each, and no more than 5 GB in one plain PUT.
const PART_BYTES: u64 = 8 << 20;
const MAX_PARTS: u64 = 10_000;
const PARTS_AT_ONCE: usize = 4;
const LOGIN_HINT: &str = "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY give the login";

pub struct S3Backend {
    bucket: AmazonS3,
    prefix: Path,
    network: Network,
    /// This turns false when a write is rejected, so that a read-only user tries it only once.
    can_mark_used: AtomicBool,
}

impl S3Backend {
    pub fn new(url: &Url, environ: &Environ, network: Network) -> RemoteResult<Self> {
        let builder = s3_client::configure(url.host_str().unwrap_or_default(), environ);
        let can_mark_used = AtomicBool::new(!s3_client::is_anonymous(&builder));
        let prefix = Path::from_url_path(url.path()).map_err(|cause| RemoteError::Unavailable(cause.to_string()))?;
        let bucket = builder
            .build()
            .map_err(|cause| RemoteError::Unavailable(net::root_cause(&cause)))?;
        Ok(Self {
            bucket,
            prefix,
            network,
            can_mark_used,
        })
    }

    fn path(&self, path: &str) -> Path {
        self.prefix.parts().chain(path.split('/').map(Into::into)).collect()
    }

    async fn put(&self, path: &str, content: Vec<u8>) -> RemoteResult<()> {
        self.bucket
            .put(&self.path(path), content.into())
            .await
            .map(drop)
            .map_err(write_error)
    }
}

/// No error is transient, because the S3 client has already done the retries.
fn remote_error(cause: object_store::Error) -> RemoteError {
    match cause {
        object_store::Error::PermissionDenied { .. } => RemoteError::from_status(StatusCode::FORBIDDEN, LOGIN_HINT),
        object_store::Error::Unauthenticated { .. } => RemoteError::from_status(StatusCode::UNAUTHORIZED, LOGIN_HINT),
        cause => RemoteError::Unavailable(net::root_cause(&cause)),
    }
}

/// A bucket that rejects one upload rejects the next too, so no further archive is packed for it.
fn write_error(cause: object_store::Error) -> RemoteError {
    RemoteError::Unavailable(remote_error(cause).to_string())
}

fn none_if_missing<T>(result: object_store::Result<T>) -> RemoteResult<Option<T>> {
    match result {
        Ok(found) => Ok(Some(found)),
        // Only the error code in the body tells a missing bucket from a missing object.
        Err(object_store::Error::NotFound { source, .. }) if net::root_cause(&*source).contains("NoSuchBucket") => {
            Err(RemoteError::Unavailable("there is no such bucket".to_owned()))
        }
        Err(object_store::Error::NotFound { .. }) => Ok(None),
        Err(cause) => Err(remote_error(cause)),
    }
}

impl Backend for S3Backend {
    fn read(&self, record_path: &RecordPath) -> RemoteResult<Option<Vec<u8>>> {
        self.network.wait(async {
            match none_if_missing(self.bucket.get(&self.path(&record_path.path())).await)? {
                Some(found) => Ok(Some(
                    net::read_limited(found.into_stream(), limits::RECORD_BYTES).await?,
                )),
                None => Ok(None),
            }
        })
    }

    fn write(&self, record_path: &RecordPath, record: &[u8], _archive: &Blob) -> RemoteResult<()> {
        self.network.wait(self.put(&record_path.path(), record.to_vec()))
    }

    fn download(&self, archive: &Blob) -> RemoteResult<Option<Box<dyn Read>>> {
        let found = self
            .network
            .wait(async { none_if_missing(self.bucket.get(&self.path(&archive_path(archive))).await) })?;
        Ok(found.map(|found| self.network.reader(found.into_stream(), MIN_DOWNLOAD_BYTES)))
    }

    fn has(&self, archive: &Blob) -> RemoteResult<bool> {
        let found = self
            .network
            .wait(async { none_if_missing(self.bucket.head(&self.path(&archive_path(archive))).await) })?;
        Ok(found.is_some_and(|found| found.size == archive.size))
    }

    fn upload(&self, archive: &Blob, mut content: File) -> RemoteResult<()> {
        let (path, progress) = (archive_path(archive), UploadProgress::default());
        let unreadable = |cause: std::io::Error| RemoteError::Rejected(cause.to_string());
        if archive.size <= PART_BYTES {
            let mut bytes = Vec::new();
            content.read_to_end(&mut bytes).map_err(unreadable)?;
            return self.network.wait_for_upload(&progress, self.put(&path, bytes));
        }
        let part = PART_BYTES.max(archive.size.div_ceil(MAX_PARTS)) as usize;
        self.network.wait_for_upload(&progress, async {
            let upload = self
                .bucket
                .put_multipart(&self.path(&path))
                .await
                .map_err(write_error)?;
            let mut parts = WriteMultipart::new_with_chunk_size(upload, part);
            let mut chunks = progress.stream(content, 1 << 20).boxed();
            let sent = async {
                while let Some(chunk) = chunks.try_next().await.map_err(unreadable)? {
                    parts.wait_for_capacity(PARTS_AT_ONCE).await.map_err(write_error)?;
                    parts.put(chunk);
                }
                parts.wait_for_capacity(0).await.map_err(write_error)
            };
            if let Err(error) = sent.await {
                // The parts of an unfinished upload cost money, and no listing shows them.
                let _ = parts.abort().await;
                return Err(error);
            }
            parts.finish().await.map(drop).map_err(write_error)
        })
    }

    fn mark_used(&self, record_path: &RecordPath) {
        if self.can_mark_used.load(Ordering::Relaxed)
            && self
                .network
                .wait(self.put(&record_path.last_use_path(), vec![b'\n']))
                .is_err()
        {
            self.can_mark_used.store(false, Ordering::Relaxed);
        }
    }

    fn as_listable(&self) -> Option<&dyn Listable> {
        Some(self)
    }
}

impl Listable for S3Backend {
    /// The client requests the listing page by page, and the timeout applies to each page.
    fn list(&self, directory: &str) -> RemoteResult<Vec<ListedFile>> {
        let start = self.path(directory);
        let (mut objects, mut listed) = (self.bucket.list(Some(&start)), Vec::new());
        while let Some(object) = self
            .network
            .wait(async { objects.try_next().await.map_err(remote_error) })?
        {
            let name = object
                .location
                .as_ref()
                .strip_prefix(start.as_ref())
                .unwrap_or_default();
            listed.push(ListedFile {
                path: format!("{directory}{name}"),
                size: object.size,
                modified: object.last_modified.into(),
            });
        }
        Ok(listed)
    }

    fn modified(&self, path: &str) -> RemoteResult<Option<SystemTime>> {
        let found = self
            .network
            .wait(async { none_if_missing(self.bucket.head(&self.path(path)).await) })?;
        Ok(found.map(|found| found.last_modified.into()))
    }

    fn delete(&self, path: &str) -> RemoteResult<()> {
        self.network
            .wait(async { none_if_missing(self.bucket.delete(&self.path(path)).await).map(drop) })
    }
}
