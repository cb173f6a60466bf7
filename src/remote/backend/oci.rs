//! An OCI registry as a remote. Each record has a tag. The tag's manifest has the record as its config and the archive as
//! its only layer.
//!
//! The OCI library makes its own HTTP client, so the log has one line for each operation and not for each HTTP request.

use std::{
    collections::BTreeSet,
    fs::File,
    io::{Read, Seek},
};

use futures_util::TryStreamExt;
use oci_client::{
    Client, Reference, RegistryOperation,
    client::{ClientConfig, ClientProtocol},
    errors::{OciDistributionError as OciError, OciErrorCode as Code},
    manifest::{OCI_IMAGE_MEDIA_TYPE, OciDescriptor, OciImageManifest},
    secrets::RegistryAuth,
};
use reqwest::{StatusCode, Url};

use super::{Backend, Blob, MIN_DOWNLOAD_BYTES, RecordPath, RemoteError, RemoteResult, docker_login};
use crate::{
    base::{digest::Digest, environ::Environ, limits, url::USER_AGENT},
    net::{self, Network, RequestError, UploadProgress},
    remote::address::host_and_port,
};

const RECORD_TYPE: &str = "application/vnd.stack.record.v1+jsonl";
const ARCHIVE_TYPE: &str = "application/vnd.stack.prefix.v1.tar+zstd";
const TAGS_PER_PAGE: usize = 1000;
const LOGIN_HINT: &str = "`docker login` gives the login";

pub struct OciBackend {
    registry: String,
    repository: String,
    protocol: ClientProtocol,
    login: RegistryAuth,
    client: Client,
    network: Network,
}

impl OciBackend {
    pub fn new(url: &Url, environ: &Environ, network: Network) -> RemoteResult<Self> {
        let registry = host_and_port(url);
        // Docker also uses plain HTTP for a registry on this machine.
        let is_local = matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"));
        let protocol = if is_local || url.scheme() == "oci+http" {
            ClientProtocol::Http
        } else {
            ClientProtocol::Https
        };
        let login = docker_login::find(&registry, environ, network)?;
        let repository = url.path().trim_matches('/').to_lowercase();
        let oci = Self {
            client: client(&protocol, true)?,
            registry,
            repository,
            protocol,
            login,
            network,
        };
        network.wait(async {
            let image = oci.image("latest");
            oci.client
                .store_auth_if_needed(image.resolve_registry(), &oci.login)
                .await;
            RemoteResult::Ok(())
        })?;
        Ok(oci)
    }

    fn image(&self, tag: &str) -> Reference {
        Reference::with_tag(self.registry.clone(), self.repository.clone(), tag.to_owned())
    }

    fn log(&self, method: &str, path: &str) {
        net::log_request(method, &format!("oci://{}/{}/{path}", self.registry, self.repository));
    }

    fn log_blob(&self, method: &str, digest: &str) {
        self.log(method, &format!("blobs/{digest}"));
    }

    async fn put(
        &self,
        client: &Client,
        archive: &Blob,
        mut content: File,
        progress: &UploadProgress,
    ) -> Result<(), OciError> {
        let image = self.image("latest");
        self.log_blob("PUT", &oci_digest(archive));
        client.auth(&image, &self.login, RegistryOperation::Push).await?;
        content.rewind()?;
        let chunks = progress.stream(content, 2 << 20).map_err(OciError::from);
        client
            .push_blob_stream(&image, chunks, &oci_digest(archive), Some(archive.size))
            .await
            .map(drop)
    }
}

fn client(protocol: &ClientProtocol, use_monolithic_push: bool) -> RemoteResult<Client> {
    let (protocol, user_agent) = (protocol.clone(), USER_AGENT);
    Client::try_from(ClientConfig {
        protocol,
        use_monolithic_push,
        user_agent,
        ..ClientConfig::default()
    })
    .map_err(remote_error)
}

fn oci_digest(blob: &Blob) -> String {
    format!("sha256:{}", blob.digest)
}

fn descriptor(media_type: &str, blob: &Blob) -> OciDescriptor {
    let (media_type, digest) = (media_type.to_owned(), oci_digest(blob));
    OciDescriptor {
        media_type,
        digest,
        size: blob.size as i64,
        ..OciDescriptor::default()
    }
}

fn status_of(cause: &OciError) -> Option<StatusCode> {
    match cause {
        OciError::ServerError { code, .. } => StatusCode::from_u16(*code).ok(),
        OciError::RequestError(cause) => cause.status(),
        OciError::UnauthorizedError { .. } | OciError::AuthenticationFailure(_) => Some(StatusCode::UNAUTHORIZED),
        OciError::RegistryError { envelope, .. } => envelope.errors.iter().find_map(|error| match error.code {
            Code::ManifestUnknown | Code::BlobUnknown | Code::NameUnknown | Code::NotFound => {
                Some(StatusCode::NOT_FOUND)
            }
            Code::Denied => Some(StatusCode::FORBIDDEN),
            Code::Toomanyrequests => Some(StatusCode::TOO_MANY_REQUESTS),
            _ => None,
        }),
        _ => None,
    }
}

fn remote_error(cause: OciError) -> RemoteError {
    match (status_of(&cause), cause) {
        (Some(status), _) => RemoteError::from_status(status, LOGIN_HINT),
        (None, OciError::RequestError(cause)) => RequestError::from(cause).into(),
        (None, OciError::RegistryError { envelope, .. }) => {
            RemoteError::Unavailable(envelope.to_string().replace(char::is_control, " "))
        }
        (None, cause @ OciError::DigestError(_)) => RemoteError::Rejected(net::root_cause(&cause)),
        (None, cause) => RemoteError::Unavailable(net::root_cause(&cause)),
    }
}

fn none_if_missing<T>(result: Result<T, OciError>) -> RemoteResult<Option<T>> {
    match result {
        Ok(found) => Ok(Some(found)),
        Err(cause) if status_of(&cause) == Some(StatusCode::NOT_FOUND) => Ok(None),
        Err(cause) => Err(remote_error(cause)),
    }
}

impl Backend for OciBackend {
    fn read(&self, record_path: &RecordPath) -> RemoteResult<Option<Vec<u8>>> {
        let image = self.image(&record_path.tag());
        self.network.wait(async {
            self.log("GET", &format!("manifests/{}", record_path.tag()));
            let answer = self
                .client
                .pull_manifest_raw(&image, &self.login, &[OCI_IMAGE_MEDIA_TYPE])
                .await;
            let Some((manifest, _)) = none_if_missing(answer)? else {
                return Ok(None);
            };
            // A manifest or a blob that is damaged is returned as an empty record, which the caller reports as damaged.
            let Ok(manifest) = serde_json::from_slice::<OciImageManifest>(&manifest) else {
                return Ok(Some(Vec::new()));
            };
            self.log_blob("GET", &manifest.config.digest);
            // Only the digest is passed on, because a whole descriptor could send the client to other URLs.
            match none_if_missing(
                self.client
                    .pull_blob_stream(&image, manifest.config.digest.as_str())
                    .await,
            )? {
                Some(record) => Ok(Some(
                    net::read_limited(record.stream, limits::RECORD_BYTES)
                        .await
                        .unwrap_or_default(),
                )),
                None => Ok(None),
            }
        })
    }

    fn write(&self, record_path: &RecordPath, record: &[u8], archive: &Blob) -> RemoteResult<()> {
        let (image, blob) = (
            self.image(&record_path.tag()),
            Blob {
                digest: Digest::of(record),
                size: record.len() as u64,
            },
        );
        let manifest = OciImageManifest {
            media_type: Some(OCI_IMAGE_MEDIA_TYPE.to_owned()),
            config: descriptor(RECORD_TYPE, &blob),
            layers: vec![descriptor(ARCHIVE_TYPE, archive)],
            ..OciImageManifest::default()
        };
        self.log_blob("PUT", &oci_digest(&blob));
        self.network.wait(async {
            self.client
                .push_blob(&image, record.to_vec(), &oci_digest(&blob))
                .await
                .map_err(remote_error)
        })?;
        self.log("PUT", &format!("manifests/{}", record_path.tag()));
        self.network.wait(async {
            self.client
                .push_manifest(&image, &manifest.into())
                .await
                .map(drop)
                .map_err(remote_error)
        })
    }

    fn download(&self, archive: &Blob) -> RemoteResult<Option<Box<dyn Read>>> {
        let (image, name) = (self.image("latest"), oci_digest(archive));
        self.log_blob("GET", &name);
        let found = self
            .network
            .wait(async { none_if_missing(self.client.pull_blob_stream(&image, name.as_str()).await) })?;
        Ok(found.map(|found| self.network.reader(found.stream, MIN_DOWNLOAD_BYTES)))
    }

    fn has(&self, archive: &Blob) -> RemoteResult<bool> {
        self.log_blob("HEAD", &oci_digest(archive));
        self.network.wait(async {
            self.client
                .blob_exists(&self.image("latest"), &oci_digest(archive))
                .await
                .map_err(remote_error)
        })
    }

    fn list_hashes(&self) -> RemoteResult<Option<Vec<Digest>>> {
        let image = self.image("latest");
        let mut tags = BTreeSet::new();
        let mut last: Option<String> = None;
        loop {
            self.log("GET", "tags/list");
            let request = self
                .client
                .list_tags(&image, &self.login, Some(TAGS_PER_PAGE), last.as_deref());
            let page = self
                .network
                .wait(async { none_if_missing(request.await) })?
                .map(|page| page.tags)
                .unwrap_or_default();
            // A registry may send shorter pages than it was asked for, or ignore `last`. So the list ends with the
            // first page that adds nothing.
            let count_before = tags.len();
            last = page.last().cloned();
            tags.extend(page);
            if tags.len() == count_before {
                return Ok(Some(
                    tags.iter()
                        .filter_map(|tag| RecordPath::from_tag(tag)?.hash())
                        .collect(),
                ));
            }
        }
    }

    /// The archive is sent in one request, because registries disagree on the allowed size of a chunk. It is sent in chunks
    /// only if the registry refuses such a large body.
    fn upload(&self, archive: &Blob, content: File) -> RemoteResult<()> {
        let (progress, again) = (
            UploadProgress::default(),
            content
                .try_clone()
                .map_err(|cause| RemoteError::Rejected(cause.to_string()))?,
        );
        self.network.wait_for_upload(&progress, async {
            match self.put(&self.client, archive, content, &progress).await {
                Err(OciError::ServerError { code: 413 | 416, .. }) => self
                    .put(&client(&self.protocol, false)?, archive, again, &progress)
                    .await
                    .map_err(remote_error),
                done => done.map_err(remote_error),
            }
        })
    }
}
