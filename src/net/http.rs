//! The shared HTTP client, and the log of requests.

use std::{
    fmt::Display,
    sync::OnceLock,
    time::{Duration, Instant},
};

use reqwest::{Client, ClientBuilder, RequestBuilder, Response, StatusCode, redirect::Policy};

use super::RequestError;
use crate::base::url::{USER_AGENT, for_log};

/// The client that all requests share, so that they also share connections.
///
/// It follows redirects, and drops the login when a redirect leads to another host. It has no timeout of its own:
/// [`super::Network`] limits each wait, and lets a long transfer go on while data moves.
pub fn client() -> Result<&'static Client, RequestError> {
    static CLIENT: OnceLock<Result<Client, RequestError>> = OnceLock::new();
    let build = || Ok(builder().build()?);
    CLIENT.get_or_init(build).as_ref().map_err(RequestError::clone)
}

/// A client for a library that reads the responses itself, where [`super::Network`] cannot limit each wait.
pub fn client_with_timeout(timeout: Duration) -> Result<Client, RequestError> {
    Ok(builder().connect_timeout(timeout).read_timeout(timeout).build()?)
}

fn builder() -> ClientBuilder {
    let redirects = Policy::custom(|attempt| {
        tracing::info!("redirected to {}", for_log(attempt.url().as_str()));
        Policy::default().redirect(attempt)
    });
    let builder = Client::builder()
        .user_agent(USER_AGENT)
        .referer(false)
        .redirect(redirects);
    // Digests and sizes are those of the bytes as stored, so no body may be decompressed on the way.
    builder.no_gzip().no_brotli().no_zstd().no_deflate()
}

/// Logs and sends a request. A response with any status counts as a success.
pub async fn send(request: RequestBuilder) -> Result<Response, RequestError> {
    let (client, request) = request.build_split();
    let request = request?;
    let url = request.url().to_string();
    log_request(request.method(), &url);
    let started = Instant::now();
    let response = client.execute(request).await?;
    log_response(&url, response.status(), started);
    Ok(response)
}

/// Logs a request. Code that sends through another library's client calls this itself.
pub fn log_request(method: impl Display, url: &str) {
    tracing::info!("{method} {}", for_log(url));
}

pub fn log_response(url: &str, status: StatusCode, started: Instant) {
    tracing::debug!(
        "{} answered {status} after {} ms",
        for_log(url),
        started.elapsed().as_millis()
    );
}
