//! The name of an image in a registry.

use std::{fmt, path::Path};

use reqwest::Url;

use crate::{
    base::{
        environ::Environ,
        error::{Error, Result},
    },
    remote::Address,
};

const LONGEST_TAG: usize = 128;

pub struct ImageName {
    pub(super) repository: Url,
    /// A tag, or `sha256:DIGEST`.
    pub(super) reference: String,
}

impl ImageName {
    /// It takes `oci://HOST/REPOSITORY:TAG`, and also the shorter forms that container engines take.
    pub fn parse(text: &str, environ: &Environ) -> Result<Self> {
        let invalid =
            |why: &str| Error::usage(format!("the name of an image {why}")).help("write oci://HOST/REPOSITORY:TAG");
        let text = text.trim();
        let whole = match (text.split_once("://"), text.split_once('/')) {
            (Some(("docker", rest)), _) => return Self::parse(rest, environ),
            (Some(_), _) => text.to_owned(),
            (None, Some((host, _))) if host.contains(['.', ':']) || host == "localhost" => format!("oci://{text}"),
            (None, Some(_)) => format!("oci://docker.io/{text}"),
            (None, None) => format!("oci://docker.io/library/{text}"),
        };
        let (start, last) = whole.rsplit_once('/').unwrap_or_default();
        let (last, digest) = last
            .split_once('@')
            .map_or((last, None), |(rest, digest)| (rest, Some(digest)));
        let (last, tag) = last.split_once(':').unwrap_or((last, "latest"));
        let is_allowed = |letter: char| letter.is_ascii_alphanumeric() || "._-".contains(letter);
        if tag.is_empty() || tag.len() > LONGEST_TAG || tag.starts_with(['.', '-']) || !tag.chars().all(is_allowed) {
            return Err(invalid("has a tag that registries do not take"));
        }
        if digest.is_some_and(|digest| super::Digest::from_oci(digest).is_none()) {
            return Err(invalid("has something other than `sha256:DIGEST` after its `@`"));
        }
        match Address::parse(&format!("{start}/{last}").to_lowercase(), Path::new("/"), environ) {
            Ok(Address::Oci(repository)) => Ok(Self {
                repository,
                reference: digest.unwrap_or(tag).to_owned(),
            }),
            _ => Err(invalid("needs a host and a repository, and takes no login")),
        }
    }

    pub fn has_digest(&self) -> bool {
        self.reference.contains(':')
    }
}

impl fmt::Display for ImageName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mark = if self.has_digest() { '@' } else { ':' };
        write!(f, "{}{mark}{}", Address::Oci(self.repository.clone()), self.reference)
    }
}
