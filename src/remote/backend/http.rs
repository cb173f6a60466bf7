//! A web server as a remote: GET and HEAD to read, PUT to write.

use std::{fs::File, io::Read};

use reqwest::{Body, Client, Method, RequestBuilder, Response, StatusCode, Url, header::CONTENT_LENGTH};

use super::{
    Backend, Blob, Fault, Outcome, Slot, archive_path,
    network::{self, Network, Pulse},
};
use crate::base::{environ::Environ, url::USER_AGENT};

const LOGIN: &str = "STACK_REMOTE_TOKEN gives the token";

pub struct Http {
    base: Url,
    token: Option<String>,
    /// It follows redirects, and drops the token on the way to another host.
    client: Client,
    network: Network,
}

impl Http {
    pub fn new(base: &Url, environ: &Environ, network: Network) -> Outcome<Self> {
        let client = Client::builder().user_agent(USER_AGENT).referer(false).build();
        // A login in the URL is sent in the token's place.
        let token = environ.get("STACK_REMOTE_TOKEN").filter(|_| base.username().is_empty());
        let token = token.map(|token| token.trim().to_owned());
        Ok(Self { base: base.clone(), token, client: client.map_err(network::unreachable)?, network })
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let mut url = self.base.clone();
        url.set_path(&format!("{}/{path}", self.base.path().trim_end_matches('/')));
        let request = self.client.request(method, url);
        match &self.token {
            Some(token) => request.bearer_auth(token),
            None => request,
        }
    }

    async fn get(&self, path: &str) -> Outcome<Option<Response>> {
        found(self.request(Method::GET, path).send().await.map_err(network::unreachable)?)
    }

    async fn put(&self, path: &str, size: u64, body: Body) -> Outcome<()> {
        let request = self.request(Method::PUT, path).header(CONTENT_LENGTH, size).body(body);
        match request.send().await.map_err(network::unreachable)?.status() {
            status if status.is_success() => Ok(()),
            StatusCode::FORBIDDEN => Err(Fault::Down(network::refused(StatusCode::FORBIDDEN, LOGIN).to_string())),
            status => Err(network::refused(status, LOGIN)),
        }
    }
}

fn found(response: Response) -> Outcome<Option<Response>> {
    match response.status() {
        StatusCode::NOT_FOUND | StatusCode::GONE => Ok(None),
        status if status.is_success() => Ok(Some(response)),
        status => Err(network::refused(status, LOGIN)),
    }
}

impl Backend for Http {
    fn read(&self, slot: &Slot) -> Outcome<Option<Vec<u8>>> {
        self.network.ask(async {
            match self.get(&slot.path()).await? {
                Some(response) => network::small(response.bytes_stream()).await.map(Some),
                None => Ok(None),
            }
        })
    }

    fn write(&self, slot: &Slot, record: &[u8], _archive: &Blob) -> Outcome<()> {
        self.network.ask(self.put(&slot.path(), record.len() as u64, record.to_vec().into()))
    }

    fn download(&self, archive: &Blob) -> Outcome<Option<Box<dyn Read>>> {
        let response = self.network.ask(self.get(&archive_path(archive)))?;
        Ok(response.map(|response| self.network.reader(response.bytes_stream())))
    }

    fn has(&self, archive: &Blob) -> Outcome<bool> {
        let path = archive_path(archive);
        let response = self.network.ask(async {
            let response = self.request(Method::HEAD, &path).send().await.map_err(network::unreachable)?;
            match response.status() {
                StatusCode::METHOD_NOT_ALLOWED | StatusCode::NOT_IMPLEMENTED => self.get(&path).await,
                _ => found(response),
            }
        })?;
        let size = |response: &Response| response.headers().get(CONTENT_LENGTH)?.to_str().ok()?.parse::<u64>().ok();
        Ok(response.is_some_and(|response| size(&response).is_none_or(|size| size == archive.size)))
    }

    fn upload(&self, archive: &Blob, content: File) -> Outcome<()> {
        let pulse = Pulse::default();
        let body = Body::wrap_stream(network::chunks(content, 256 << 10, &pulse));
        self.network.send(&pulse, self.put(&archive_path(archive), archive.size, body))
    }
}
