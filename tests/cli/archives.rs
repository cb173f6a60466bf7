//! Versions that come as an archive.

use std::{fs, io::Write, os::unix::fs::MetadataExt, process::Command};

use sha2::{Digest, Sha256};
use tar::EntryType::{self, Directory, Link, Regular, Symlink};

use crate::{
    removals::wait_for_removals,
    source_servers::{Fault, HttpServer},
    support::{Site, remotes::files_naming},
};

/// Builds a tar file. Each entry has a kind, a path that is not validated, and the content or the link's target.
pub fn tar(entries: &[(EntryType, &str, &str)]) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for &(kind, path, text) in entries {
        let mut header = tar::Header::new_gnu();
        let (content, target) = if kind == Regular { (text, "") } else { ("", text) };
        header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
        header.as_old_mut().linkname[..target.len()].copy_from_slice(target.as_bytes());
        header.set_entry_type(kind);
        header.set_mode(if path.ends_with(".sh") { 0o700 } else { 0o400 });
        header.set_size(content.len() as u64);
        header.set_cksum();
        archive.append(&header, content.as_bytes()).unwrap();
    }
    archive.into_inner().unwrap()
}

/// Serves `archive` as the release 1.0 of `lib`, at `base`.
pub fn release(site: &Site, base: &str, archive: &[u8]) {
    site.write("served/download", archive);
    let sha256 = hex::encode(Sha256::digest(archive));
    site.lib_recipe_with(
        "",
        &format!("versions = [{{ version = '1.0', url = '{base}/download', sha256 = '{sha256}' }}]"),
    );
}

fn served() -> (Site, HttpServer) {
    let site = Site::without_mirror();
    let server = HttpServer::start(&site.path("served"));
    release(&site, &server.url, &tar(&[(Regular, "id", "lib")]));
    (site, server)
}

#[test]
fn each_compression_unpacks_without_its_top_directory() {
    let (site, server) = served();
    let plain = tar(&[
        (Directory, "./lib/", ""),
        (Regular, "lib/lib/id", "inner"),
        (Regular, "lib/run.sh", "true"),
        (Symlink, "lib/soft", "lib/id"),
        (Link, "lib/hard", "lib/run.sh"),
    ]);
    site.write("plain", &plain);
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(&plain).unwrap();
    let by = |program: &str| {
        Command::new(program)
            .arg("-c")
            .arg(site.path("plain"))
            .output()
            .unwrap()
            .stdout
    };
    for archive in [
        gzip.finish().unwrap(),
        zstd::encode_all(&*plain, 1).unwrap(),
        by("xz"),
        by("bzip2"),
        plain,
    ] {
        release(&site, &server.url, &archive);
        let installed = site.install("lib");
        assert_eq!(installed.source_files(), ["hard", "lib/id", "run.sh", "soft"]);
        assert_eq!(
            [installed.source_file("soft"), installed.source_file("hard")],
            ["inner", "true"]
        );
        assert_ne!(
            installed.source_tree().join("run.sh").metadata().unwrap().mode() & 0o100,
            0
        );
    }
}

#[test]
fn a_wrong_or_missing_download_is_refused_and_not_kept() {
    let (site, server) = served();
    let right = fs::read(site.path("served/download")).unwrap();
    site.write("served/download", "other");
    site.stack("install lib")
        .fails(4, &["sha256", &hex::encode(Sha256::digest("other"))]);
    fs::remove_file(site.path("served/download")).unwrap();
    site.stack("install lib").fails(4, &["404"]);
    site.write("served/download", right);
    site.stack("install lib --offline").fails(4, &["--offline"]);
    assert_eq!(server.behaviour().requests.len(), 2);
    assert_eq!(site.install("lib").source_file("id"), "lib");
    release(&site, &server.url, "<html>".repeat(200).as_bytes());
    site.stack("install lib").fails(4, &["cannot be read as a tar file"]);
}

#[test]
fn a_broken_download_is_tried_three_times() {
    let (mut site, server) = served();
    server.behaviour().faults = vec![Fault::CutShort, Fault::CutShort, Fault::ServerError, Fault::Stall];
    site.stack("install lib").fails(4, &["503", "tried 3 times"]);
    site.set_env("STACK_FETCH_TIMEOUT", "2");
    assert_eq!(site.install("lib").source_file("id"), "lib");
}

#[test]
fn https_takes_the_systems_certificates_and_shows_no_credentials() {
    let mut site = Site::without_mirror();
    let (server, certificate) = HttpServer::start_with_tls(&site.path("served"), &site.path("home"));
    release(
        &site,
        &server.url.replace("://", "://me:s3cret@"),
        &tar(&[(Regular, "id", "lib")]),
    );
    site.set_env("SSL_CERT_FILE", certificate.clone());
    server.behaviour().login = Some("me:other");
    assert!(!site.stack("install lib").fails(4, &["401"]).stderr.contains("s3cret"));
    server.behaviour().login = Some("me:s3cret");
    assert_eq!(site.install("lib").source_file("id"), "lib");
    wait_for_removals(&site);
    assert!(files_naming(&site.cache, "s3cret").is_empty());
}

#[test]
fn nothing_is_written_outside_the_source() {
    let (site, server) = served();
    site.write("outside/file", "mine");
    let (outside, file) = (site.path_text("outside"), site.path_text("outside/file"));
    for (entries, phrase) in [
        (&[(Regular, "a/../../file", "x")][..], "leads out"),
        (&[(Regular, &file, "x")], "leads out"),
        (&[(Link, "a", &file)], "leads out"),
        (
            &[(Symlink, "a", &outside), (Regular, "a/file", "x")],
            "writes through `a`",
        ),
        (&[(Symlink, "a", &outside), (Link, "b", "a/file")], "writes through `a`"),
    ] {
        release(&site, &server.url, &tar(entries));
        site.stack("install lib").fails(4, &[phrase]);
    }
    release(&site, &server.url, &tar(&[(Symlink, "a", &file), (Regular, "a", "x")]));
    assert_eq!(site.install("lib").source_file("a"), "x");
    assert_eq!(fs::read_to_string(file).unwrap(), "mine");
}

#[test]
fn a_file_past_the_size_limit_is_refused_before_it_is_written() {
    let (site, server) = served();
    let mut header = tar::Header::new_gnu();
    header.set_path("huge").unwrap();
    header.set_mode(0o644);
    header.set_size(1 << 40);
    header.set_cksum();
    release(&site, &server.url, header.as_bytes());
    site.stack("install lib").fails(4, &["more than the limit"]);
}

#[test]
fn a_mirror_contains_archives() {
    let (site, _server) = served();
    site.write("work/stack.toml", "specs = ['lib']");
    site.stack("mirror ../mirror").ok();
    site.remove_cache();
    assert_eq!(
        site.install("--git-mirror ../mirror --offline").source_file("id"),
        "lib"
    );
}
