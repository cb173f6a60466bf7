//! Versions that come as an archive.

use std::{fs, io::Write, os::unix::fs::MetadataExt, process::Command};

use sha2::{Digest, Sha256};
use tar::EntryType::{self, Directory, Link, Regular, Symlink};

use crate::{
    forge::Forge,
    source_servers::{Fault, HttpServer},
};

/// Each entry is a kind, a path that is written unchecked, and the content or the link's target.
fn tar(entries: &[(EntryType, &str, &str)]) -> Vec<u8> {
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

fn release(forge: &Forge, base: &str, archive: &[u8]) {
    forge.write("served/download", archive);
    let sha256 = hex::encode(Sha256::digest(archive));
    forge.recipe_with("", &format!("versions = [{{ version = '1.0', url = '{base}/download', sha256 = '{sha256}' }}]"));
}

fn served() -> (Forge, HttpServer) {
    let forge = Forge::new();
    let server = HttpServer::start(&forge.path("served"));
    release(&forge, &server.url, &tar(&[(Regular, "id", "lib")]));
    (forge, server)
}

#[test]
fn each_compression_unpacks_without_its_top_directory() {
    let (forge, server) = served();
    let plain = tar(&[
        (Directory, "./lib/", ""),
        (Regular, "lib/lib/id", "inner"),
        (Regular, "lib/run.sh", "true"),
        (Symlink, "lib/soft", "lib/id"),
        (Link, "lib/hard", "lib/run.sh"),
    ]);
    forge.write("plain", &plain);
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(&plain).unwrap();
    let by = |program: &str| Command::new(program).arg("-c").arg(forge.path("plain")).output().unwrap().stdout;
    for archive in [gzip.finish().unwrap(), zstd::encode_all(&*plain, 1).unwrap(), by("xz"), by("bzip2"), plain] {
        release(&forge, &server.url, &archive);
        let installed = forge.install(&["lib"]);
        assert_eq!(installed.files(), ["hard", "lib/id", "run.sh", "soft"]);
        assert_eq!([installed.read("soft"), installed.read("hard")], ["inner", "true"]);
        assert_ne!(installed.tree.join("run.sh").metadata().unwrap().mode() & 0o100, 0);
    }
}

#[test]
fn a_wrong_or_missing_download_is_refused_and_not_kept() {
    let (forge, server) = served();
    let right = fs::read(forge.path("served/download")).unwrap();
    forge.write("served/download", "other");
    forge.refuses(&["lib"], &["sha256", &hex::encode(Sha256::digest("other"))]);
    fs::remove_file(forge.path("served/download")).unwrap();
    forge.refuses(&["lib"], &["404"]);
    forge.write("served/download", right);
    forge.refuses(&["lib", "--offline"], &["--offline"]);
    assert_eq!(server.behaviour().requests.len(), 2);
    assert_eq!(forge.install(&["lib"]).read("id"), "lib");
    release(&forge, &server.url, "<html>".repeat(200).as_bytes());
    forge.refuses(&["lib"], &["cannot be read as a tar file"]);
}

#[test]
fn a_broken_download_is_tried_three_times() {
    let (mut forge, server) = served();
    server.behaviour().faults = vec![Fault::CutShort, Fault::CutShort, Fault::ServerError, Fault::Stall];
    forge.refuses(&["lib"], &["503", "tried 3 times"]);
    forge.variables.push(("STACK_FETCH_TIMEOUT", "2".to_owned()));
    assert_eq!(forge.install(&["lib"]).read("id"), "lib");
}

#[test]
fn https_takes_the_systems_certificates_and_shows_no_credentials() {
    let mut forge = Forge::new();
    let (server, certificate) = HttpServer::start_with_tls(&forge.path("served"), &forge.path("home"));
    release(&forge, &server.url.replace("://", "://me:s3cret@"), &tar(&[(Regular, "id", "lib")]));
    forge.variables.push(("SSL_CERT_FILE", certificate.display().to_string()));
    server.behaviour().login = Some("me:other");
    assert!(!forge.refuses(&["lib"], &["401"]).contains("s3cret"));
    server.behaviour().login = Some("me:s3cret");
    assert_eq!(forge.install(&["lib"]).read("id"), "lib");
    assert!(forge.files_with("cache", "s3cret").is_empty());
}

#[test]
fn nothing_is_written_outside_the_source() {
    let (forge, server) = served();
    forge.write("outside/file", "mine");
    let (outside, file) = (forge.text("outside"), forge.text("outside/file"));
    for (entries, phrase) in [
        (&[(Regular, "a/../../file", "x")][..], "leads out"),
        (&[(Regular, &file, "x")], "leads out"),
        (&[(Link, "a", &file)], "leads out"),
        (&[(Symlink, "a", &outside), (Regular, "a/file", "x")], "writes through `a`"),
        (&[(Symlink, "a", &outside), (Link, "b", "a/file")], "writes through `a`"),
    ] {
        release(&forge, &server.url, &tar(entries));
        forge.refuses(&["lib"], &[phrase]);
    }
    release(&forge, &server.url, &tar(&[(Symlink, "a", &file), (Regular, "a", "x")]));
    assert_eq!(forge.install(&["lib"]).read("a"), "x");
    assert_eq!(fs::read_to_string(file).unwrap(), "mine");
}

#[test]
fn a_file_past_the_size_limit_is_refused_before_it_is_written() {
    let (forge, server) = served();
    let mut header = tar::Header::new_gnu();
    header.set_path("huge").unwrap();
    header.set_mode(0o644);
    header.set_size(1 << 40);
    header.set_cksum();
    release(&forge, &server.url, header.as_bytes());
    forge.refuses(&["lib"], &["more than the limit"]);
}

#[test]
fn a_mirror_holds_archives() {
    let (forge, _server) = served();
    forge.write("work/stack.toml", "specs = ['lib']");
    forge.run(&["mirror", &forge.text("mirror")]);
    forge.remove("cache");
    assert_eq!(forge.install(&["--git-mirror", &forge.text("mirror"), "--offline"]).read("id"), "lib");
}
