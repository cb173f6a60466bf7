//! An S3 bucket as a remote, set up by the `AWS_*` variables.

use std::{
    fs::File,
    io::Read,
    sync::atomic::{AtomicBool, Ordering},
    time::SystemTime,
};

use futures_util::{StreamExt, TryStreamExt};
use object_store::{
    ClientOptions, ObjectStore, ObjectStoreExt, RetryConfig, WriteMultipart,
    aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey as BuildSetting},
    path::Path,
};
use reqwest::Url;

use super::{
    Backend, Blob, Collectable, Fault, Listed, Outcome, Slot, archive_path,
    network::{self, Network, Pulse},
};
use crate::base::environ::Environ;

/// S3 takes up to 10,000 parts of 5 MiB to 5 GiB each, and no more than 5 GB in one plain PUT.
const PART_BYTES: u64 = 8 << 20;
const MOST_PARTS: u64 = 10_000;
const PARTS_AT_ONCE: usize = 4;
const LOGIN: &str = "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY give the login";

pub struct S3 {
    bucket: AmazonS3,
    prefix: Path,
    network: Network,
    marks_use: AtomicBool,
}

impl S3 {
    pub fn new(url: &Url, environ: &Environ, network: Network) -> Outcome<Self> {
        let builder = configure(url, environ);
        let marks_use = AtomicBool::new(!is_anonymous(&builder));
        let prefix = Path::from_url_path(url.path()).map_err(|cause| Fault::Down(cause.to_string()))?;
        let bucket = builder.build().map_err(|cause| Fault::Down(network::root_cause(&cause)))?;
        Ok(Self { bucket, prefix, network, marks_use })
    }

    fn path(&self, path: &str) -> Path {
        self.prefix.parts().chain(path.split('/').map(Into::into)).collect()
    }

    async fn put(&self, path: &str, content: Vec<u8>) -> Outcome<()> {
        self.bucket.put(&self.path(path), content.into()).await.map(drop).map_err(unwritable)
    }
}

fn configure(url: &Url, environ: &Environ) -> AmazonS3Builder {
    // `Network` bounds the waits. The client's own limit would end a long transfer that is going well.
    let options = ClientOptions::new().with_timeout_disabled().with_connect_timeout_disabled().with_allow_http(true);
    let retry = RetryConfig { max_retries: 2, ..RetryConfig::default() };
    let mut builder = AmazonS3Builder::new().with_client_options(options).with_retry(retry);
    for (name, value) in environ.variables().filter(|(name, _)| name.starts_with("AWS_")) {
        if let Ok(setting) = name.to_ascii_lowercase().parse() {
            builder = builder.with_config(setting, value.trim());
        }
    }
    let is_set = |setting| builder.get_config_value(&setting).is_some();
    let has_login =
        [BuildSetting::AccessKeyId, BuildSetting::SecretAccessKey, BuildSetting::ContainerCredentialsRelativeUri]
            .into_iter()
            .any(is_set)
            || is_set(BuildSetting::WebIdentityTokenFile) && is_set(BuildSetting::RoleArn)
            || is_set(BuildSetting::ContainerCredentialsFullUri)
                && is_set(BuildSetting::ContainerAuthorizationTokenFile);
    // Left alone, the client would ask the instance's metadata service, which most machines lack.
    if !has_login && !environ.is_on("STACK_S3_INSTANCE_ROLE") {
        builder = builder.with_skip_signature(true);
    }
    builder.with_bucket_name(url.host_str().unwrap_or_default())
}

fn is_anonymous(builder: &AmazonS3Builder) -> bool {
    builder.get_config_value(&BuildSetting::SkipSignature).is_some_and(|value| value == "true")
}

/// The client has already repeated what was worth repeating.
fn fault(cause: object_store::Error) -> Fault {
    match cause {
        object_store::Error::PermissionDenied { .. } => network::refused(reqwest::StatusCode::FORBIDDEN, LOGIN),
        object_store::Error::Unauthenticated { .. } => network::refused(reqwest::StatusCode::UNAUTHORIZED, LOGIN),
        cause => Fault::Down(network::root_cause(&cause)),
    }
}

fn unwritable(cause: object_store::Error) -> Fault {
    Fault::Down(fault(cause).to_string())
}

fn optional<T>(result: object_store::Result<T>) -> Outcome<Option<T>> {
    match result {
        Ok(found) => Ok(Some(found)),
        Err(object_store::Error::NotFound { source, .. }) if network::root_cause(&*source).contains("NoSuchBucket") => {
            Err(Fault::Down("there is no such bucket".to_owned()))
        }
        Err(object_store::Error::NotFound { .. }) => Ok(None),
        Err(cause) => Err(fault(cause)),
    }
}

impl Backend for S3 {
    fn read(&self, slot: &Slot) -> Outcome<Option<Vec<u8>>> {
        self.network.ask(async {
            match optional(self.bucket.get(&self.path(&slot.path())).await)? {
                Some(found) => network::small(found.into_stream()).await.map(Some),
                None => Ok(None),
            }
        })
    }

    fn write(&self, slot: &Slot, record: &[u8], _archive: &Blob) -> Outcome<()> {
        self.network.ask(self.put(&slot.path(), record.to_vec()))
    }

    fn download(&self, archive: &Blob) -> Outcome<Option<Box<dyn Read>>> {
        let found = self.network.ask(async { optional(self.bucket.get(&self.path(&archive_path(archive))).await) })?;
        Ok(found.map(|found| self.network.reader(found.into_stream())))
    }

    fn has(&self, archive: &Blob) -> Outcome<bool> {
        let found = self.network.ask(async { optional(self.bucket.head(&self.path(&archive_path(archive))).await) })?;
        Ok(found.is_some_and(|found| found.size == archive.size))
    }

    fn upload(&self, archive: &Blob, mut content: File) -> Outcome<()> {
        let (path, pulse) = (archive_path(archive), Pulse::default());
        let unreadable = |cause: std::io::Error| Fault::Denied(cause.to_string());
        if archive.size <= PART_BYTES {
            let mut bytes = Vec::new();
            content.read_to_end(&mut bytes).map_err(unreadable)?;
            return self.network.send(&pulse, self.put(&path, bytes));
        }
        let part = PART_BYTES.max(archive.size.div_ceil(MOST_PARTS)) as usize;
        self.network.send(&pulse, async {
            let upload = self.bucket.put_multipart(&self.path(&path)).await.map_err(unwritable)?;
            let mut parts = WriteMultipart::new_with_chunk_size(upload, part);
            let mut chunks = network::chunks(content, 1 << 20, &pulse).boxed();
            let sent = async {
                while let Some(chunk) = chunks.try_next().await.map_err(unreadable)? {
                    parts.wait_for_capacity(PARTS_AT_ONCE).await.map_err(unwritable)?;
                    parts.put(chunk);
                }
                parts.wait_for_capacity(0).await.map_err(unwritable)
            };
            if let Err(fault) = sent.await {
                // Parts that are left behind are billed, and no listing shows them.
                let _ = parts.abort().await;
                return Err(fault);
            }
            parts.finish().await.map(drop).map_err(unwritable)
        })
    }

    fn mark_used(&self, slot: &Slot) {
        if self.marks_use.load(Ordering::Relaxed) && self.network.ask(self.put(&slot.use_path(), vec![b'\n'])).is_err()
        {
            self.marks_use.store(false, Ordering::Relaxed);
        }
    }

    fn collectable(&self) -> Option<&dyn Collectable> {
        Some(self)
    }
}

impl Collectable for S3 {
    /// The client asks for one page after another, and each gets its own time.
    fn list(&self, directory: &str) -> Outcome<Vec<Listed>> {
        let start = self.path(directory);
        let (mut objects, mut listed) = (self.bucket.list(Some(&start)), Vec::new());
        while let Some(object) = self.network.ask(async { objects.try_next().await.map_err(fault) })? {
            let name = object.location.as_ref().strip_prefix(start.as_ref()).unwrap_or_default();
            listed.push(Listed {
                path: format!("{directory}{name}"),
                size: object.size,
                modified: object.last_modified.into(),
            });
        }
        Ok(listed)
    }

    fn modified(&self, path: &str) -> Outcome<Option<SystemTime>> {
        let found = self.network.ask(async { optional(self.bucket.head(&self.path(path)).await) })?;
        Ok(found.map(|found| found.last_modified.into()))
    }

    fn delete(&self, path: &str) -> Outcome<()> {
        self.network.ask(async { optional(self.bucket.delete(&self.path(path)).await).map(drop) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn without_a_login_requests_are_anonymous() {
        assert!(is_anonymous(&configure(&Url::parse("s3://bucket/path").unwrap(), &Environ::default())));
    }
}
