//! Brings source archives into the cache.

use std::{
    io::Write,
    path::{Path, PathBuf},
    time::Duration,
};

use reqwest::StatusCode;

use super::{
    Sources,
    retry::{self, Failure},
    unavailable,
};
use crate::base::{
    digest::Digest,
    error::{ErrorKind, Result},
    files, limits, url,
};

/// The directory of a mirror that holds archives, each named by its digest.
pub const MIRROR_DIRECTORY: &str = "archives";

impl Sources {
    pub(super) fn archive_path(&self, sha256: &Digest) -> PathBuf {
        self.path("archives", sha256.as_str())
    }

    pub(super) fn fetch_archive(&self, url: &str, sha256: &Digest) -> Result<()> {
        let kept = self.archive_path(sha256);
        if kept.exists() {
            return Ok(());
        }
        let _lock = self.lock(sha256.as_str(), &url::redact(url))?;
        if kept.exists() {
            return Ok(());
        }
        let draft = self.path("drafts", sha256.as_str());
        for directory in ["drafts", "archives"] {
            fs_err::create_dir_all(self.options.dir.join(directory))?;
        }
        let get = |url: &str| files::remove(&draft).and_then(|()| self.download(url, sha256, &draft));
        let mirrored =
            self.options.mirror.as_ref().map(|mirror| url::join(mirror, &format!("{MIRROR_DIRECTORY}/{sha256}")));
        let result = match mirrored.as_deref().map(get) {
            None => get(url),
            Some(Err(first)) if first.kind == ErrorKind::Source => {
                get(url).map_err(|error| error.note(format!("before that, {first}")))
            }
            Some(result) => result,
        };
        let result = result.and_then(|()| Ok(fs_err::rename(&draft, &kept)?));
        result.and(files::remove(&draft))
    }

    fn download(&self, url: &str, sha256: &Digest, draft: &Path) -> Result<()> {
        let upstream = self.upstream_at(url);
        self.check_reach(&upstream, "the archive")?;
        match &upstream.path {
            Some(path) if !path.is_file() => return Err(unavailable(format!("there is no archive at {upstream}"))),
            Some(path) => drop(std::io::copy(&mut fs_err::File::open(path)?, &mut fs_err::File::create(draft)?)?),
            None => {
                let timeout = self.timeout()?;
                let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
                self.with_retries(url, || runtime.block_on(get(url, timeout, draft)))?;
            }
        }
        let found = Digest::of_file(draft)?;
        if found != *sha256 {
            return Err(unavailable(format!("{upstream} does not have the sha256 that the recipe gives"))
                .note(format!("expected {sha256}"))
                .note(format!("found    {found}"))
                .help("check the URL; change `sha256` only if you trust the new file"));
        }
        Ok(())
    }
}

async fn get(url: &str, timeout: Duration, draft: &Path) -> Result<(), Failure> {
    let failed = |cause| classify(url, timeout, cause);
    let client = reqwest::Client::builder()
        .user_agent(url::USER_AGENT)
        .connect_timeout(timeout)
        .read_timeout(timeout)
        .build()
        .map_err(failed)?;
    let mut response = client.get(url).send().await.and_then(reqwest::Response::error_for_status).map_err(failed)?;
    let mut file = fs_err::File::create(draft)?;
    let mut size = 0;
    while let Some(chunk) = response.chunk().await.map_err(failed)? {
        size += chunk.len() as u64;
        if size > limits::UNPACKED_BYTES {
            let limit = bytesize::ByteSize(limits::UNPACKED_BYTES);
            return Err(unavailable(format!("{} is larger than the limit of {limit}", url::redact(url))).into());
        }
        file.write_all(&chunk)?;
    }
    Ok(())
}

fn classify(url: &str, timeout: Duration, cause: reqwest::Error) -> Failure {
    let cause = cause.without_url();
    let chain = std::iter::successors(Some(&cause as &dyn std::error::Error), |cause| cause.source());
    let reason = match cause.status() {
        Some(status) => format!("the server answers {status}"),
        None if cause.is_timeout() => retry::silent_for(timeout),
        None => url::redact_all(&chain.last().map(ToString::to_string).unwrap_or_default()),
    };
    let error = unavailable(format!("cannot download {}: {reason}", url::redact(url)));
    let is_refusal = |status: StatusCode| status.is_client_error() && status != StatusCode::TOO_MANY_REQUESTS;
    if cause.is_builder() || cause.is_redirect() || cause.status().is_some_and(is_refusal) {
        return Failure::Final(error.help("check the `url` in the recipe"));
    }
    Failure::Broken(error)
}
