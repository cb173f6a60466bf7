//! Finds the login that `docker login` saved for a registry.

use std::{
    collections::BTreeMap,
    io::{Seek, Write},
    process::{Command, Stdio},
};

use base64::{Engine, engine::general_purpose::STANDARD};
use oci_client::secrets::RegistryAuth;
use serde::Deserialize;

use super::{RemoteError, RemoteResult};
use crate::{
    base::{environ::Environ, limits, text::Text},
    net::Network,
};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct DockerConfig {
    auths: BTreeMap<String, Login>,
    cred_helpers: BTreeMap<String, String>,
    creds_store: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Login {
    /// `USER:PASSWORD` in base 64.
    auth: String,
    #[serde(alias = "Username")]
    username: String,
    #[serde(alias = "Secret")]
    password: String,
    identitytoken: String,
    registrytoken: String,
}

pub fn find(registry: &str, environ: &Environ, network: Network) -> RemoteResult<RegistryAuth> {
    let path = environ
        .absolute(environ.get("DOCKER_CONFIG").unwrap_or("~/.docker"))
        .join("config.json");
    if !path.exists() {
        return Ok(RegistryAuth::Anonymous);
    }
    let text = Text::read(&path, limits::FILE_BYTES).map_err(|error| RemoteError::Unavailable(error.to_string()))?;
    // The parser's own message could quote a password.
    let mut config: DockerConfig = serde_json::from_str(&text.content).map_err(|cause| {
        RemoteError::Unavailable(format!(
            "{} is not a Docker login file, from line {} on",
            path.display(),
            cause.line()
        ))
    })?;
    let server = config
        .auths
        .keys()
        .find(|server| host_of(server) == host_of(registry))
        .cloned();
    let helper = config.cred_helpers.remove(registry).or(config.creds_store);
    let from_helper =
        helper.and_then(|helper| ask_helper(&helper, server.as_deref().unwrap_or(registry), environ, network));
    let login = from_helper
        .or_else(|| config.auths.remove(&server?))
        .unwrap_or_default();
    let pair = STANDARD
        .decode(&login.auth)
        .ok()
        .and_then(|bytes| String::from_utf8(bytes).ok())
        .unwrap_or_default();
    let (user, password) = pair.split_once(':').unwrap_or((&login.username, &login.password));
    let password = if login.identitytoken.is_empty() {
        password
    } else {
        &login.identitytoken
    };
    Ok(
        if !login.registrytoken.is_empty() && login.registrytoken.bytes().all(|byte| byte.is_ascii_graphic()) {
            RegistryAuth::Bearer(login.registrytoken)
        } else if password.is_empty() {
            RegistryAuth::Anonymous
        } else {
            RegistryAuth::Basic(user.to_owned(), password.to_owned())
        },
    )
}

/// Returns `None` if the credential helper has no login for this server. That is no error, because a public repository
/// needs none.
fn ask_helper(helper: &str, server: &str, environ: &Environ, network: Network) -> Option<Login> {
    let mut input = tempfile::tempfile().ok()?;
    input.write_all(server.as_bytes()).and_then(|()| input.rewind()).ok()?;
    let program = environ.which(&format!("docker-credential-{helper}"))?;
    crate::process::ProcessLog::start(&[program.display().to_string(), "get".to_owned()], &environ.working_dir);
    let mut command = Command::new(program);
    command.arg("get").stdin(input).stderr(Stdio::null());
    let run = async { RemoteResult::Ok(tokio::process::Command::from(command).kill_on_drop(true).output().await) };
    serde_json::from_slice(&network.wait(run).ok()?.ok()?.stdout).ok()
}

/// Old versions of Docker save a URL in place of a host name, and Docker Hub has several host names.
fn host_of(server: &str) -> &str {
    let host = server
        .split_once("://")
        .map_or(server, |(_, rest)| rest)
        .split('/')
        .next()
        .unwrap_or(server);
    if matches!(host, "index.docker.io" | "registry-1.docker.io") {
        "docker.io"
    } else {
        host
    }
}
