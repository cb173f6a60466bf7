//! Container images in a registry: reads a base image, and pushes a new one.

mod name;

use std::{io, path::Path};

pub use name::ImageName;
use serde_json::{Value, json};

use super::{
    DEFAULT_TIMEOUT, TIMEOUT_VARIABLE,
    backend::{Access, Backend, OciBackend, RemoteError, RemoteResult},
    record::Blob,
};
use crate::{
    base::{
        cancel::CancellationToken,
        digest::{Digest, DigestStream},
        environ::Environ,
        error::{Error, Result},
        files,
    },
    net::{self, Network},
};

pub const MANIFEST_TYPE: &str = "application/vnd.oci.image.manifest.v1+json";
pub const CONFIG_TYPE: &str = "application/vnd.oci.image.config.v1+json";
pub const GZIP_LAYER_TYPE: &str = "application/vnd.oci.image.layer.v1.tar+gzip";
/// Its content is the same, but an OCI manifest cannot have Docker's name for it.
const DOCKER_LAYER_TYPE: &str = "application/vnd.docker.image.rootfs.diff.tar.gzip";
const ACCEPTED_TYPES: &str = "application/vnd.oci.image.manifest.v1+json, application/vnd.oci.image.index.v1+json, \
    application/vnd.docker.distribution.manifest.v2+json, application/vnd.docker.distribution.manifest.list.v2+json";

#[derive(Clone)]
pub struct Layer {
    pub media_type: String,
    pub blob: Blob,
}

pub struct BaseImage {
    /// It is an object, and so are its `config` and its `rootfs`.
    pub config: Value,
    pub layers: Vec<Layer>,
}

/// One image of one repository.
pub struct RemoteImage {
    pub name: ImageName,
    backend: OciBackend,
    /// What is done with it, in messages.
    verb: &'static str,
}

/// How a manifest names a blob.
pub fn descriptor(media_type: &str, blob: &Blob) -> Value {
    json!({ "mediaType": media_type, "digest": blob.digest.to_oci(), "size": blob.size })
}

fn parse_layer(described: &Value) -> Option<Layer> {
    Some(Layer {
        media_type: described["mediaType"]
            .as_str()?
            .replace(DOCKER_LAYER_TYPE, GZIP_LAYER_TYPE),
        blob: Blob {
            digest: Digest::from_oci(described["digest"].as_str()?)?,
            size: described["size"].as_u64()?,
        },
    })
}

impl RemoteImage {
    pub fn for_reading(name: ImageName, environ: &Environ) -> Result<Self> {
        Self::new(name, environ, Access::Read, "read")
    }

    /// It fails now if the registry would refuse the push, so that nothing is built in vain.
    pub fn for_pushing(name: ImageName, environ: &Environ) -> Result<Self> {
        if name.has_digest() {
            return Err(Error::usage(format!("{name} has a digest")).help("an image is pushed to a tag"));
        }
        let image = Self::new(name, environ, Access::Write, "push")?;
        image.request(|backend| backend.start_and_cancel_upload(&Blob::of(&[])))?;
        Ok(image)
    }

    fn new(name: ImageName, environ: &Environ, access: Access, verb: &'static str) -> Result<Self> {
        let timeout = environ.seconds(TIMEOUT_VARIABLE, DEFAULT_TIMEOUT)?;
        let connect = || OciBackend::new(&name.repository, environ, Network::new(timeout)?, access);
        let backend = connect().map_err(|cause| Error::other(format!("cannot {verb} {name}: {cause}")))?;
        Ok(Self { name, backend, verb })
    }

    fn failure(&self, cause: impl std::fmt::Display) -> Error {
        Error::other(format!("cannot {} {}: {cause}", self.verb, self.name))
    }

    fn request<T>(&self, mut request: impl FnMut(&OciBackend) -> RemoteResult<T>) -> Result<T> {
        let result = net::retry(&self.name, |_| request(&self.backend));
        CancellationToken::current().check()?;
        result.map_err(|cause| self.failure(cause))
    }

    /// `kind` is `manifests` or `blobs`. What is asked for by its digest is checked against it.
    fn read_json(&self, kind: &str, reference: &str) -> Result<Value> {
        let content = self.request(|backend| backend.get_as(&format!("{kind}/{reference}"), ACCEPTED_TYPES))?;
        let content = content.ok_or_else(|| {
            self.failure("the registry has no such image")
                .help("check its name and its tag")
        })?;
        if Digest::from_oci(reference).is_some_and(|digest| digest != Digest::of(&content)) {
            return Err(self.failure(format_args!("what the registry sent is not {reference}")));
        }
        serde_json::from_slice(&content).map_err(|cause| self.failure(cause))
    }

    /// If the name stands for several platforms, this takes the image for Linux on `architecture`.
    pub fn read_base(&self, architecture: &str) -> Result<BaseImage> {
        let fits = |platform: &Value| platform["os"] == "linux" && platform["architecture"] == architecture;
        let unfit = || {
            self.failure(format_args!("it has no image for linux/{architecture}"))
                .help("name another base")
        };
        let damaged = || self.failure("its manifest is not that of a container image");
        let read = |kind, described: &Value| {
            let layer = parse_layer(described).ok_or_else(damaged)?;
            self.read_json(kind, &layer.blob.digest.to_oci())
        };
        let mut manifest = self.read_json("manifests", &self.name.reference)?;
        if let Some(choices) = manifest["manifests"].as_array() {
            let chosen = choices.iter().find(|choice| fits(&choice["platform"]));
            manifest = read("manifests", chosen.ok_or_else(unfit)?)?;
        }
        let mut config = read("blobs", &manifest["config"])?;
        if !fits(&config) {
            return Err(unfit());
        }
        if !config["config"].is_object() {
            config["config"] = json!({});
        }
        let layers = manifest["layers"].as_array().filter(|_| config["rootfs"].is_object());
        let layers = layers.and_then(|layers| layers.iter().map(parse_layer).collect());
        Ok(BaseImage {
            layers: layers.ok_or_else(damaged)?,
            config,
        })
    }

    pub fn download(&self, blob: &Blob, path: &Path) -> Result<()> {
        let copied = self.request(|backend| {
            let missing = || RemoteError::Rejected(format!("the registry lacks its layer sha256:{}", blob.digest));
            let mut content =
                DigestStream::new(io::Read::take(backend.download(blob)?.ok_or_else(missing)?, blob.size));
            match std::fs::File::create(path).and_then(|mut file| io::copy(&mut content, &mut file)) {
                Ok(_) => Ok(Ok(content.finish().0)),
                Err(cause) => RemoteError::of_transfer(&cause).map_or(Ok(Err(cause)), Err),
            }
        })?;
        if copied.map_err(files::failed("write", path))? != blob.digest {
            return Err(self.failure(format_args!("its layer sha256:{} is damaged", blob.digest)));
        }
        Ok(())
    }

    pub fn has(&self, blob: &Blob) -> Result<bool> {
        self.request(|backend| backend.has(blob))
    }

    pub fn upload(&self, blob: &Blob, path: &Path) -> Result<()> {
        let unreadable = |cause: io::Error| RemoteError::Rejected(cause.to_string());
        self.request(|backend| backend.upload(blob, fs_err::File::open(path).map_err(unreadable)?.into()))
    }

    /// The tag names the new image only after this, so a push that fails earlier changes nothing that anyone sees.
    pub fn publish(&self, manifest: &[u8]) -> Result<()> {
        self.request(|backend| backend.put_manifest(&self.name.reference, manifest))
    }
}
