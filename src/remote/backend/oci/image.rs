//! The image that holds a record. It has only the media types of a container image, since GitLab and Quay refuse others.

use serde_json::{Value, json};

use crate::{
    base::digest::Digest,
    remote::{
        images::{CONFIG_TYPE, MANIFEST_TYPE, descriptor},
        record::Blob,
    },
};

pub const ACCEPTED_TYPES: &str = "application/vnd.oci.image.manifest.v1+json, */*";
const LAYER_TYPE: &str = "application/vnd.oci.image.layer.v1.tar+zstd";
/// In release 1, the config had this type and was the record itself.
const BARE_RECORD_TYPE: &str = "application/vnd.stack.record.v1+jsonl";
const RECORD_KEY: &str = "stack.record";

pub struct Image {
    pub config: Vec<u8>,
    pub manifest: Vec<u8>,
}

/// Where a manifest has its config.
pub struct Config {
    pub digest: Digest,
    is_bare_record: bool,
}

impl Image {
    /// Quay checks that the config has a platform and a file system. No engine runs an image for the platform `unknown`.
    pub fn new(record: &[u8], archive: &Blob) -> Self {
        let config = json!({
            "architecture": "unknown",
            "os": "unknown",
            "rootfs": {"type": "layers", "diff_ids": [archive.digest.to_oci()]},
            RECORD_KEY: String::from_utf8_lossy(record),
        });
        let config = config.to_string().into_bytes();
        let manifest = json!({
            "schemaVersion": 2,
            "mediaType": MANIFEST_TYPE,
            "config": descriptor(CONFIG_TYPE, &Blob::of(&config)),
            "layers": [descriptor(LAYER_TYPE, archive)],
        });
        Self {
            config,
            manifest: manifest.to_string().into_bytes(),
        }
    }
}

/// Returns `None` if the manifest is damaged.
pub fn config_of(manifest: &[u8]) -> Option<Config> {
    let manifest: Value = serde_json::from_slice(manifest).ok()?;
    Some(Config {
        digest: Digest::from_oci(manifest["config"]["digest"].as_str()?)?,
        is_bare_record: manifest["config"]["mediaType"] == BARE_RECORD_TYPE,
    })
}

impl Config {
    /// The result is empty if `content` has no record.
    pub fn record_in(&self, content: Vec<u8>) -> Vec<u8> {
        if self.is_bare_record {
            return content;
        }
        let config: Value = serde_json::from_slice(&content).unwrap_or_default();
        config[RECORD_KEY].as_str().unwrap_or_default().into()
    }
}
