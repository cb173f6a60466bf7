//! An OCI registry as a remote. A slot is a tag, whose manifest has the record as its config and the archive as its layer.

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

use super::{
    Backend, Blob, Fault, Outcome, Slot, docker_login, leading_hash,
    network::{self, Network, Pulse},
};
use crate::{
    base::{digest::Digest, environ::Environ, url::USER_AGENT},
    remote::address::host_and_port,
};

const RECORD_TYPE: &str = "application/vnd.stack.record.v1+jsonl";
const ARCHIVE_TYPE: &str = "application/vnd.stack.prefix.v1.tar+zstd";
const TAGS_PER_PAGE: usize = 1000;
const LOGIN: &str = "`docker login` gives the login";

pub struct Oci {
    registry: String,
    repository: String,
    protocol: ClientProtocol,
    login: RegistryAuth,
    client: Client,
    network: Network,
}

impl Oci {
    pub fn new(url: &Url, environ: &Environ, network: Network) -> Outcome<Self> {
        let registry = host_and_port(url);
        // As for Docker, a registry on this machine needs no TLS.
        let is_local = matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"));
        let protocol =
            if is_local || url.scheme() == "oci+http" { ClientProtocol::Http } else { ClientProtocol::Https };
        let login = docker_login::find(&registry, environ, network)?;
        let repository = url.path().trim_matches('/').to_lowercase();
        let oci = Self { client: client(&protocol, true)?, registry, repository, protocol, login, network };
        network.ask(async {
            let image = oci.image("latest");
            oci.client.store_auth_if_needed(image.resolve_registry(), &oci.login).await;
            Ok(())
        })?;
        Ok(oci)
    }

    fn image(&self, tag: &str) -> Reference {
        Reference::with_tag(self.registry.clone(), self.repository.clone(), tag.to_owned())
    }

    fn tagged(&self, slot: &Slot) -> Reference {
        self.image(&format!("{}-{}", slot.directory, slot.name))
    }

    async fn put(&self, client: &Client, archive: &Blob, mut content: File, pulse: &Pulse) -> Result<(), OciError> {
        let image = self.image("latest");
        client.auth(&image, &self.login, RegistryOperation::Push).await?;
        content.rewind()?;
        let chunks = network::chunks(content, 2 << 20, pulse).map_err(OciError::from);
        client.push_blob_stream(&image, chunks, &name_of(archive), Some(archive.size)).await.map(drop)
    }
}

fn client(protocol: &ClientProtocol, use_monolithic_push: bool) -> Outcome<Client> {
    let (protocol, user_agent) = (protocol.clone(), USER_AGENT);
    Client::try_from(ClientConfig { protocol, use_monolithic_push, user_agent, ..ClientConfig::default() })
        .map_err(fault)
}

fn name_of(blob: &Blob) -> String {
    format!("sha256:{}", blob.digest)
}

fn describe(media_type: &str, blob: &Blob) -> OciDescriptor {
    let (media_type, digest) = (media_type.to_owned(), name_of(blob));
    OciDescriptor { media_type, digest, size: blob.size as i64, ..OciDescriptor::default() }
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

fn fault(cause: OciError) -> Fault {
    match (status_of(&cause), cause) {
        (Some(status), _) => network::refused(status, LOGIN),
        (None, OciError::RequestError(cause)) => network::unreachable(cause),
        (None, OciError::RegistryError { envelope, .. }) => {
            Fault::Down(envelope.to_string().replace(char::is_control, " "))
        }
        (None, cause @ OciError::DigestError(_)) => Fault::Denied(network::root_cause(&cause)),
        (None, cause) => Fault::Down(network::root_cause(&cause)),
    }
}

fn optional<T>(result: Result<T, OciError>) -> Outcome<Option<T>> {
    match result {
        Ok(found) => Ok(Some(found)),
        Err(cause) if status_of(&cause) == Some(StatusCode::NOT_FOUND) => Ok(None),
        Err(cause) => Err(fault(cause)),
    }
}

impl Backend for Oci {
    fn read(&self, slot: &Slot) -> Outcome<Option<Vec<u8>>> {
        let image = self.tagged(slot);
        self.network.ask(async {
            let answer = self.client.pull_manifest_raw(&image, &self.login, &[OCI_IMAGE_MEDIA_TYPE]).await;
            let Some((manifest, _)) = optional(answer)? else {
                return Ok(None);
            };
            let Ok(manifest) = serde_json::from_slice::<OciImageManifest>(&manifest) else {
                return Ok(Some(Vec::new()));
            };
            // By its digest alone: a descriptor could send the client to other URLs.
            match optional(self.client.pull_blob_stream(&image, manifest.config.digest.as_str()).await)? {
                // A record that fails its digest reads as an empty one, which is garbage.
                Some(record) => Ok(Some(network::small(record.stream).await.unwrap_or_default())),
                None => Ok(None),
            }
        })
    }

    fn write(&self, slot: &Slot, record: &[u8], archive: &Blob) -> Outcome<()> {
        let (image, blob) = (self.tagged(slot), Blob { digest: Digest::of(record), size: record.len() as u64 });
        let manifest = OciImageManifest {
            media_type: Some(OCI_IMAGE_MEDIA_TYPE.to_owned()),
            config: describe(RECORD_TYPE, &blob),
            layers: vec![describe(ARCHIVE_TYPE, archive)],
            ..OciImageManifest::default()
        };
        self.network
            .ask(async { self.client.push_blob(&image, record.to_vec(), &name_of(&blob)).await.map_err(fault) })?;
        self.network.ask(async { self.client.push_manifest(&image, &manifest.into()).await.map(drop).map_err(fault) })
    }

    fn download(&self, archive: &Blob) -> Outcome<Option<Box<dyn Read>>> {
        let (image, name) = (self.image("latest"), name_of(archive));
        let found = self.network.ask(async { optional(self.client.pull_blob_stream(&image, name.as_str()).await) })?;
        Ok(found.map(|found| self.network.reader(found.stream)))
    }

    fn has(&self, archive: &Blob) -> Outcome<bool> {
        self.network
            .ask(async { self.client.blob_exists(&self.image("latest"), &name_of(archive)).await.map_err(fault) })
    }

    fn list_hashes(&self) -> Outcome<Option<Vec<Digest>>> {
        let image = self.image("latest");
        let mut tags = BTreeSet::new();
        let mut last: Option<String> = None;
        loop {
            let request = self.client.list_tags(&image, &self.login, Some(TAGS_PER_PAGE), last.as_deref());
            let page = self.network.ask(async { optional(request.await) })?.map(|page| page.tags).unwrap_or_default();
            // A registry may send shorter pages than it was asked for, or ignore `last`. So the list ends with the
            // first page that adds nothing.
            let count_before = tags.len();
            last = page.last().cloned();
            tags.extend(page);
            if tags.len() == count_before {
                return Ok(Some(tags.iter().filter_map(|tag| leading_hash(tag.strip_prefix("records-")?)).collect()));
            }
        }
    }

    /// In one request, since registries disagree on the size of a chunk. Chunks are for those that refuse a large body.
    fn upload(&self, archive: &Blob, content: File) -> Outcome<()> {
        let (pulse, again) = (Pulse::default(), content.try_clone().map_err(|cause| Fault::Denied(cause.to_string()))?);
        self.network.send(&pulse, async {
            match self.put(&self.client, archive, content, &pulse).await {
                Err(OciError::ServerError { code: 413 | 416, .. }) => {
                    self.put(&client(&self.protocol, false)?, archive, again, &pulse).await.map_err(fault)
                }
                done => done.map_err(fault),
            }
        })
    }
}
