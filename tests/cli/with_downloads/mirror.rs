//! `mirror` copies the channel's files, and the copy is a channel.

use std::fs;

use serde_json::Value;

use crate::support::{
    Run, Site, bare,
    channel::{OTHER_PLATFORM, PLATFORM, Package},
    remotes::{files_in, spoil},
};

/// Installs into an empty cache, with nothing but the directory `copy`.
fn install_offline(site: &mut Site) -> Run {
    for directory in ["cache", "channel", "mirror"] {
        site.remove(directory);
    }
    site.unset_env("STACK_CHANNEL");
    site.stack("install --json --locked --offline --git-mirror ../copy")
        .ok()
}

fn index(site: &Site, subdir: &str) -> Value {
    serde_json::from_str(&site.read(&format!("copy/conda-forge/{subdir}/repodata.json"))).unwrap()
}

#[test]
fn a_portable_project_installs_offline_from_the_mirror_alone() {
    let (mut site, _channel) = Site::with_portable_project();
    site.stack("mirror ../copy").ok().says("files of conda-forge");
    assert!(!site.cache.join("channel/archives").exists());
    for subdir in [PLATFORM, OTHER_PLATFORM] {
        let record = &index(&site, subdir)["packages.conda"]["libfoo-1.0-0.conda"];
        assert_eq!(record["depends"][0], "libgcc");
        assert!(
            site.read("work/stack.lock")
                .contains(record["sha256"].as_str().unwrap())
        );
    }
    assert_eq!(index(&site, "noarch")["info"]["subdir"], "noarch");
    assert!(index(&site, PLATFORM)["packages.conda"]["git-2.51.0-0.conda"].is_object());

    let run = install_offline(&mut site).built(&["top"]);
    assert_eq!(bare(run.prefix("top").join("bin/top-tool")), "42");
}

#[test]
fn a_project_that_is_not_portable_gets_what_this_machine_lacks() {
    let (mut site, channel) = Site::with_portable_project();
    // The file asks for a package that does not exist, and the channel's index corrects that.
    channel.add([Package::new("cmake", "99.0")
        .depends(&["libgcc 1"])
        .file("bin/cmake", "#!/bin/sh\necho 99.0\n")]);
    site.edit(&format!("channel/{PLATFORM}/repodata.json"), "libgcc 1", "libgcc");
    site.plain("lib", "tools = ['cmake@99:']");
    site.write("work/stack.toml", "specs = ['lib']\n");
    site.stack("mirror ../copy").ok().warns(0);
    assert!(!site.read("work/stack.lock").contains("cmake"));

    let run = install_offline(&mut site).built(&["lib"]);
    assert_eq!(run.json()["toolchain"][0]["version"], "99.0");
}

#[test]
fn a_project_without_downloads_makes_no_channel() {
    let (site, _channel) = Site::with_portable_project();
    site.write("work/stack.toml", "specs = ['top']\n");
    site.stack("mirror ../copy").ok().warns(0);
    assert!(site.path("copy/top.git").exists() && !site.path("copy/conda-forge").exists());
}

#[test]
fn a_wrong_file_is_refused_and_another_run_copies_only_what_is_missing() {
    let (site, channel) = Site::with_portable_project();
    let (original, copy) = (
        channel.file("libfoo", "1.0"),
        site.path(&format!("copy/conda-forge/{PLATFORM}/libfoo-1.0-0.conda")),
    );
    spoil(&original);
    site.stack("mirror ../copy").exits(4).says("has the wrong digest");
    assert!(!copy.exists());
    // The same bit is changed back.
    spoil(&original);
    site.stack("mirror ../copy").ok();

    let whole = files_in(&site.path("copy/conda-forge"));
    spoil(&copy);
    site.stack("mirror ../copy").ok().says("1 file of");
    assert_eq!(fs::read(&copy).unwrap(), fs::read(&original).unwrap());
    assert_eq!(files_in(&site.path("copy/conda-forge")), whole);

    // A second project adds its files, and those of the first stay in the index.
    channel.add([Package::new("libbar", "2")]);
    site.write("work/stack.toml", "prebuilt = ['conda:libbar']\n");
    site.stack("mirror ../copy").ok().says("2 files of");
    let packages = &index(&site, PLATFORM)["packages.conda"];
    assert!(packages["libbar-2-0.conda"].is_object() && packages["libfoo-1.0-0.conda"].is_object());
}
