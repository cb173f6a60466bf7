//! Limits that take gigabytes to reach.

use std::io::Write;

use sha2::{Digest, Sha256};

use crate::support::{STACK, Site, run, write};

#[test]
#[ignore = "slow"]
fn an_archive_with_too_many_entries_is_refused() {
    let site = Site::new();
    let mut directory = tar::Header::new_gnu();
    directory.set_path("again").unwrap();
    directory.set_entry_type(tar::EntryType::Directory);
    directory.set_mode(0o755);
    directory.set_size(0);
    directory.set_cksum();
    let mut archive = zstd::Encoder::new(Vec::new(), 1).unwrap();
    let thousand = directory.as_bytes().repeat(1000);
    for _ in 0..2001 {
        archive.write_all(&thousand).unwrap();
    }
    let archive = archive.finish().unwrap();
    write(site.top.join("served/lib"), &archive);
    let (url, sha256) = (
        format!("file://{}/served", site.top.display()),
        hex::encode(Sha256::digest(&archive)),
    );
    let release = format!("{{ version = '1', url = '{url}/lib', sha256 = '{sha256}' }}");
    site.recipe("lib", &format!("build = 'make'\n[source]\nversions = [{release}]\n"));
    site.stack("install lib").exits(4).says("limit of 2000000");
}

#[test]
#[ignore = "slow"]
fn gigabytes_of_output_do_not_grow_memory() {
    let site = Site::new();
    site.script(
        "loud",
        "",
        "head -c 2G /dev/zero\nyes \"error: $(seq -s ' ' 999)\" | head -c 200M\ncp data \"$PREFIX\"\n",
    );
    run(site
        .program("prlimit")
        .args(["--data=134217728", STACK, "install", "loud"]))
    .ok();
}
