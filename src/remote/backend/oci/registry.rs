//! Sends requests about one repository, as the OCI distribution specification describes them.

use std::{
    fs::File,
    io::Seek,
    os::unix::fs::FileExt,
    sync::{Mutex, PoisonError},
};

use reqwest::{
    Body, Method, RequestBuilder, Response, StatusCode, Url,
    header::{AUTHORIZATION, CONTENT_LENGTH, CONTENT_RANGE, CONTENT_TYPE, HeaderValue, LOCATION},
};
use serde_json::Value;

use super::token::{Rights, SignIn};
use crate::{
    base::environ::Environ,
    net::{self, Network, UploadProgress},
    remote::{
        address::host_and_port,
        backend::{Access, RemoteError, RemoteResult},
        record::Blob,
    },
};

const LOGIN_HINT: &str = "`docker login` gives the login";
const CHUNK_BYTES: u64 = 2 << 20;
const MAX_REASON_BYTES: u64 = 64 << 10;

/// Adds headers and a body. It may be called again after a new login.
type Prepare<'a> = &'a dyn Fn(RequestBuilder) -> RequestBuilder;

pub enum Upload<'a> {
    Bytes(&'a [u8]),
    File(File),
}

pub struct Registry {
    /// It ends with `/v2/REPOSITORY/`.
    base: Url,
    network: Network,
    access: Access,
    sign_in: SignIn,
    /// The header from the latest login. It is locked during a login, so that parallel requests share one.
    authorization: Mutex<Option<HeaderValue>>,
}

impl Registry {
    pub fn new(url: &Url, environ: &Environ, network: Network, access: Access) -> RemoteResult<Self> {
        let host = host_and_port(url);
        // Docker also uses plain HTTP for a registry on this machine.
        let is_local = matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"));
        let scheme = if is_local || url.scheme() == "oci+http" {
            "http"
        } else {
            "https"
        };
        let repository = url.path().trim_matches('/').to_lowercase();
        // Docker Hub's registry is not at the name by which it is known.
        let server = if host == "docker.io" {
            "registry-1.docker.io"
        } else {
            &host
        };
        let base = Url::parse(&format!("{scheme}://{server}/v2/{repository}/"))
            .map_err(|cause| RemoteError::Unavailable(cause.to_string()))?;
        let sign_in = SignIn {
            host,
            repository,
            environ: environ.clone(),
            network,
        };
        Ok(Self {
            base,
            network,
            access,
            sign_in,
            authorization: Mutex::new(None),
        })
    }

    /// Reads something. Returns `None` if it does not exist.
    pub fn find(&self, method: Method, path: &str, prepare: Prepare<'_>) -> RemoteResult<Option<Response>> {
        let response = self.send(method, path, prepare, None)?;
        match response.status() {
            StatusCode::NOT_FOUND => Ok(None),
            status if status.is_success() => Ok(Some(response)),
            _ => Err(refusal(self.network, response)),
        }
    }

    pub fn change(&self, method: Method, path: &str, prepare: Prepare<'_>) -> RemoteResult<Response> {
        self.accepted(self.send(method, path, prepare, None)?)
    }

    /// It is no error if there is nothing to delete.
    pub fn delete(&self, path: &str) -> RemoteResult<()> {
        self.find(Method::DELETE, path, &|request| request).map(drop)
    }

    /// Returns the address to which the content goes.
    pub fn start_upload(&self) -> RemoteResult<Url> {
        next_location(&self.change(Method::POST, "blobs/uploads/", &|request| {
            request.header(CONTENT_LENGTH, 0)
        })?)
    }

    /// A blob is sent in one request, because registries disagree on the allowed size of a chunk. It is sent in chunks only if
    /// the registry refuses such a large body.
    pub fn upload(&self, blob: &Blob, content: &Upload<'_>) -> RemoteResult<()> {
        let progress = UploadProgress::default();
        let with_content = |request: RequestBuilder| {
            let request = request
                .header(CONTENT_TYPE, "application/octet-stream")
                .header(CONTENT_LENGTH, blob.size);
            match content {
                Upload::Bytes(bytes) => request.body(bytes.to_vec()),
                Upload::File(file) => match file.try_clone().and_then(|mut file| file.rewind().map(|()| file)) {
                    Ok(file) => request.body(Body::wrap_stream(progress.stream(file, CHUNK_BYTES as usize))),
                    Err(cause) => request.body(Body::wrap_stream(futures_util::stream::iter([Err::<Vec<u8>, _>(
                        cause,
                    )]))),
                },
            }
        };
        let location = with_digest(self.start_upload()?, blob);
        let response = self.send(Method::PUT, location.as_str(), &with_content, Some(&progress))?;
        match (response.status().as_u16(), content) {
            (413 | 416, Upload::File(file)) => self.upload_in_chunks(blob, file),
            _ => self.accepted(response).map(drop),
        }
    }

    fn upload_in_chunks(&self, blob: &Blob, file: &File) -> RemoteResult<()> {
        let (mut location, progress) = (self.start_upload()?, UploadProgress::default());
        for start in (0..blob.size).step_by(CHUNK_BYTES as usize) {
            let end = blob.size.min(start + CHUNK_BYTES);
            let mut chunk = vec![0; (end - start) as usize];
            file.read_exact_at(&mut chunk, start)
                .map_err(|cause| RemoteError::Rejected(cause.to_string()))?;
            let with_chunk = |request: RequestBuilder| {
                let request = request.header(CONTENT_TYPE, "application/octet-stream");
                request
                    .header(CONTENT_RANGE, format!("{start}-{}", end - 1))
                    .body(chunk.clone())
            };
            let response = self.send(Method::PATCH, location.as_str(), &with_chunk, Some(&progress))?;
            location = next_location(&self.accepted(response)?)?;
        }
        let location = with_digest(location, blob);
        let response = self.send(
            Method::PUT,
            location.as_str(),
            &|request| request.header(CONTENT_LENGTH, 0),
            Some(&progress),
        )?;
        self.accepted(response).map(drop)
    }

    fn accepted(&self, response: Response) -> RemoteResult<Response> {
        if response.status() == StatusCode::OK && net::is_web_page(&response) {
            return Err(RemoteError::Unavailable(
                "the server answers with a web page, as a login gateway does".to_owned(),
            ));
        }
        if response.status().is_success() {
            Ok(response)
        } else {
            Err(refusal(self.network, response))
        }
    }

    /// Sends a request. If the registry asks for a login, as it does when a token has expired, it logs in and sends it again.
    fn send(
        &self,
        method: Method,
        path: &str,
        prepare: Prepare<'_>,
        upload: Option<&UploadProgress>,
    ) -> RemoteResult<Response> {
        let url = self
            .base
            .join(path)
            .map_err(|cause| RemoteError::Unavailable(cause.to_string()))?;
        // An upload may be sent on to other storage, which must not see the login.
        let is_own_server = url.origin() == self.base.origin();
        let attempt = |authorization: Option<&HeaderValue>| -> RemoteResult<Response> {
            let mut request = prepare(net::client()?.request(method.clone(), url.clone()));
            if let Some(value) = authorization.filter(|_| is_own_server) {
                request = request.header(AUTHORIZATION, value);
            }
            Ok(match upload {
                Some(progress) => self.network.wait_for_upload(progress, net::send(request))?,
                None => self.network.wait(net::send(request))?,
            })
        };
        let lock = || self.authorization.lock().unwrap_or_else(PoisonError::into_inner);
        let used = lock().clone();
        let response = attempt(used.as_ref())?;
        if response.status() != StatusCode::UNAUTHORIZED || response.url().origin() != self.base.origin() {
            return Ok(response);
        }
        let rights = match method {
            Method::DELETE => Rights::Delete,
            _ if !method.is_safe() => Rights::Push,
            _ if self.access == Access::Write => Rights::PushIfAllowed,
            _ => Rights::Pull,
        };
        let mut current = lock();
        if *current == used || !method.is_safe() {
            let Some(fresh) = self.sign_in.answer(&response, rights)? else {
                return Ok(response);
            };
            *current = Some(fresh);
        }
        let fresh = current.clone();
        drop(current);
        attempt(fresh.as_ref())
    }
}

fn with_digest(mut location: Url, blob: &Blob) -> Url {
    location.query_pairs_mut().append_pair("digest", &blob.digest.to_oci());
    location
}

fn next_location(response: &Response) -> RemoteResult<Url> {
    let location = response.headers().get(LOCATION).and_then(|value| value.to_str().ok());
    location
        .and_then(|location| response.url().join(location).ok())
        .ok_or_else(|| {
            RemoteError::Unavailable("the server names no address for an upload, so it is no registry".to_owned())
        })
}

/// The error for a response that is no success, with the reason that the server gives.
pub fn refusal(network: Network, response: Response) -> RemoteError {
    let error = RemoteError::from_response(&response, LOGIN_HINT);
    let body = network.wait(net::read_limited(response.bytes_stream(), MAX_REASON_BYTES));
    let body: Value = serde_json::from_slice(&body.unwrap_or_default()).unwrap_or_default();
    let first = &body["errors"][0];
    // The last three are what token services send.
    let parts = [
        &first["code"],
        &first["message"],
        &first["detail"],
        &body["error"],
        &body["error_description"],
        &body["details"],
    ];
    let texts = parts.into_iter().filter(|part| !part.is_null());
    let texts: Vec<String> = texts
        .map(|part| part.as_str().map_or_else(|| part.to_string(), str::to_owned))
        .collect();
    if texts.is_empty() {
        return error;
    }
    error.map(|text| format!("{text}; it says: {}", net::one_short_line(&texts.join(": "))))
}
