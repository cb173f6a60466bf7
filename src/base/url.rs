//! URLs as git reads them: `scheme://host/path`, `host:path`, or a path.

use std::path::PathBuf;

pub const USER_AGENT: &str = concat!("stack/", env!("CARGO_PKG_VERSION"));
/// A query parameter is a credential if its name contains one of these words.
const SECRET_WORDS: [&str; 7] = ["token", "sig", "secret", "password", "credential", "key", "auth"];

/// Returns `url` without credentials. The user name is kept for ssh. It is dropped for HTTP, where it is often a token.
pub fn redact(url: &str) -> String {
    let Some((scheme, rest)) = url.split_once("://") else {
        return url.to_owned();
    };
    let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    let authority = match authority.rsplit_once('@') {
        Some((user, host)) if scheme.contains("ssh") => format!("{}@{host}", user.split(':').next().unwrap_or(user)),
        Some((_, host)) => host.to_owned(),
        None => authority.to_owned(),
    };
    let (path, query) = path.split_once('?').unwrap_or((path, ""));
    let is_public = |parameter: &&str| {
        let name = parameter.split('=').next().unwrap_or_default().to_lowercase();
        !name.is_empty() && !SECRET_WORDS.iter().any(|word| name.contains(word))
    };
    let query = query.split('&').filter(is_public).collect::<Vec<_>>().join("&");
    format!(
        "{scheme}://{authority}{path}{}{query}",
        if query.is_empty() { "" } else { "?" }
    )
}

/// Returns `url` without credentials and without its whole query. A log also shows URLs that servers chose, and their
/// secret parameters can have any name.
pub fn for_log(url: &str) -> String {
    redact_channel(url)
        .split(['?', '#'])
        .next()
        .unwrap_or_default()
        .to_owned()
}

/// As [`redact`], for the address of a conda channel, which may also have a token in its path: `https://HOST/t/TOKEN/…`.
pub fn redact_channel(url: &str) -> String {
    let clean = redact(url);
    let mut parts: Vec<&str> = clean.split('/').collect();
    if clean.starts_with("http") && parts.len() > 4 && parts[3] == "t" {
        parts.drain(3..5);
    }
    parts.join("/")
}

/// Removes the credentials from every URL in `text`.
pub fn redact_all(text: &str) -> String {
    text.split_inclusive(char::is_whitespace).map(redact).collect()
}

/// The path that `url` names, if it is on this machine.
pub fn local_path(url: &str) -> Option<PathBuf> {
    if url.starts_with("file://") {
        return reqwest::Url::parse(url).ok()?.to_file_path().ok();
    }
    (!has_host(url)).then(|| url.into())
}

/// Whether `url` starts with a scheme, or with a host as in `host:path`. Otherwise it is a plain path.
pub fn has_host(url: &str) -> bool {
    url.split('/').next().is_some_and(|first| first.contains(':'))
}

pub fn has_login(url: &str) -> bool {
    redact(url) != url
}

pub fn is_relative(url: &str) -> bool {
    url.starts_with("./") || url.starts_with("../")
}

/// Resolves `relative` against `base`. `base` is treated as a directory, as git does for a submodule's URL.
pub fn join(base: &str, relative: &str) -> String {
    let path_start = match base.split_once("://") {
        Some((scheme, rest)) => rest.find('/').map_or(base.len(), |slash| scheme.len() + 3 + slash),
        None if local_path(base).is_some() => 0,
        None => base.find(':').map_or(0, |colon| colon + 1),
    };
    let (host, path) = base.split_at(path_start);
    let mut parts = Vec::new();
    for part in path.split('/').chain(relative.split('/')) {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()),
            part => parts.push(part),
        }
    }
    let root = if path.starts_with('/') || host.contains("://") {
        "/"
    } else {
        ""
    };
    format!("{host}{root}{}", parts.join("/"))
}

/// The name of the file without its extension, if `url` names an archive.
pub fn archive_stem(url: &str) -> Option<&str> {
    const EXTENSIONS: [&str; 9] = [
        ".tar.gz", ".tgz", ".tar.bz2", ".tbz2", ".tar.xz", ".txz", ".tar.zst", ".tar", ".zip",
    ];
    let file = url.trim().split('?').next()?.rsplit('/').next()?;
    let extension = EXTENSIONS
        .iter()
        .find(|extension| file.to_ascii_lowercase().ends_with(**extension))?;
    Some(&file[..file.len() - extension.len()])
}

/// The name of the directory that `git clone` would create.
pub fn repository_name(url: &str) -> &str {
    let path = url.trim_end_matches('/').trim_end_matches(".git").trim_end_matches('/');
    path.rsplit(['/', ':']).next().unwrap_or(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_are_dropped_and_addresses_kept() {
        for (url, clean) in [
            ("https://me:p@ss@host:8/a@b.git", "https://host:8/a@b.git"),
            ("https://token@host", "https://host"),
            ("ssh://git:word@host/a", "ssh://git@host/a"),
            ("git@host:a/b.git", "git@host:a/b.git"),
            ("https://host/a.tgz?sha=1&private_token=x", "https://host/a.tgz?sha=1"),
            ("/srv/a@b", "/srv/a@b"),
        ] {
            assert_eq!(redact(url), clean);
        }
        assert_eq!(redact_all("no 'http://a:b@host/c': 401\n"), "no 'http://host/c': 401\n");
        assert_eq!(
            redact_channel("https://host/t/secret/conda-forge"),
            "https://host/conda-forge"
        );
        assert_eq!(for_log("https://me:word@host/a.tgz?e=1&h=x#y"), "https://host/a.tgz");
    }

    #[test]
    fn relative_urls_stay_on_their_host() {
        for (base, relative, whole) in [
            ("https://host/org/a.git", "../b.git", "https://host/org/b.git"),
            ("https://host/org/a/", "../../../../b", "https://host/b"),
            ("https://host", "a.git", "https://host/a.git"),
            ("git@host:a.git", "../b.git", "git@host:b.git"),
            ("git@host:/srv/a.git", "./b", "git@host:/srv/a.git/b"),
            ("/srv/x:y/a.git", "../b.git", "/srv/x:y/b.git"),
            ("file:///srv/a", "../b", "file:///srv/b"),
        ] {
            assert_eq!(join(base, relative), whole);
        }
    }
}
