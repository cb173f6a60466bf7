//! Logins to a channel, and what is left when a download goes wrong.

use std::fs;

use base64::{Engine, prelude::BASE64_STANDARD};
use rustix::process::Signal;

use crate::{
    removals::wait_for_removals,
    support::{
        STACK, Site,
        background::Background,
        channel::{Channel, Package},
        channel_server::{ChannelServer, Transfer},
        remotes::{files_in, files_naming, spoil},
        run, wait_until,
    },
};

const INSTALL: &str = "install --json --prebuilt conda:data";

/// The channel has the package `data`, which needs `more`.
fn site_with_server() -> (Site, Channel, ChannelServer) {
    let mut site = Site::new();
    let channel = Channel::empty(&mut site);
    channel.add([
        Package::new("data", "1.0").depends(&["more"]).file("data", "one\n"),
        Package::new("more", "1.0").file("more", "two\n"),
    ]);
    let server = ChannelServer::new(&channel);
    site.set_env("STACK_CHANNEL", server.url());
    (site, channel, server)
}

#[track_caller]
fn assert_nothing_is_installed(site: &Site) {
    assert_eq!(site.stack("list --json").ok().with_status("present"), [""; 0]);
}

#[track_caller]
fn assert_it_installs(site: &Site) {
    let installed = site.stack(INSTALL).ok();
    let files = ["data", "more"].map(|file| installed.installed_text("data", file));
    assert_eq!(files, ["one\n", "two\n"]);
    site.stack("cache verify").ok().says("1 intact, 0 damaged");
}

/// Starts an install, and returns when the server has sent it half of a file.
fn start_held_install(site: &Site, server: &ChannelServer) -> Background {
    server.set_transfer(Transfer::Held);
    let install = Background::start(&mut site.command(INSTALL));
    wait_until("a download has started", || !server.package_requests().is_empty());
    install
}

#[test]
fn a_login_in_the_url_is_used_and_is_never_shown_or_stored() {
    let (mut site, _channel, server) = site_with_server();
    let encoded = BASE64_STANDARD.encode("me:secret");
    server.require(&format!("Basic {encoded}"));
    site.write("work/stack.toml", "prebuilt = ['conda:data']\n");
    site.stack("install").fails(4, &["401", "put the login"]);
    site.set_env("STACK_CHANNEL", format!("http://me:mistyped@{}", server.address));
    site.stack("install -vv").exits(4).never_says("mistyped");

    site.set_env("STACK_CHANNEL", format!("http://me:secret@{}", server.address));
    let mut installed = site.install("-vv").says("data-1.0-0.conda");
    wait_for_removals(&site);
    for secret in ["secret", &encoded] {
        installed = installed.never_says(secret);
        assert!(files_naming(&site.top, secret).is_empty());
    }
    assert!(!site.read("work/stack.lock").contains("127.0.0.1"));
}

#[test]
fn the_token_goes_only_to_a_channel_that_asks_for_a_login() {
    let (mut site, _channel, server) = site_with_server();
    site.set_env("STACK_REMOTE_TOKEN", "secret");
    assert_it_installs(&site);
    assert!(server.requests().iter().all(|request| request.authorization.is_none()));

    site.remove_cache();
    server.require("Bearer secret");
    site.stack(&format!("{INSTALL} -vv")).ok().never_says("secret");
    wait_for_removals(&site);
    assert!(files_naming(&site.top, "secret").is_empty());
}

#[test]
fn a_channel_that_is_dead_or_is_no_channel_is_named() {
    let (site, _channel, server) = site_with_server();
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let hangs_up = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || listener.incoming().for_each(drop));
    site.write("garbage/noarch/repodata.json", "<html>Please sign in</html>");
    for (channel, code, message) in [
        (hangs_up, 4, "check the network"),
        (format!("{}/elsewhere", server.url()), 4, "no noarch/repodata.json"),
        (site.path_text("home"), 4, "no noarch/repodata.json"),
        (site.path_text("nowhere"), 4, "no noarch/repodata.json"),
        (site.path_text("garbage"), 4, "cannot read the channel"),
        (
            format!("ftp://{}", server.address),
            2,
            "not a directory or an HTTP address",
        ),
    ] {
        site.stack(&format!("{INSTALL} --channel {channel}"))
            .fails(code, &[&channel, message]);
    }
    assert_it_installs(&site);
}

#[test]
fn offline_uses_the_files_in_the_cache_and_makes_no_request() {
    let (site, _channel, server) = site_with_server();
    site.stack(&format!("{INSTALL} --offline")).fails(4, &["`--offline`"]);
    assert!(server.requests().is_empty());
    assert_it_installs(&site);
    site.stack("uninstall data").ok();
    let requests = server.requests().len();
    site.stack(&format!("{INSTALL} --offline"))
        .ok()
        .says("Unpacking data@1.0");
    assert_eq!(server.requests().len(), requests);
}

#[test]
fn a_file_that_differs_from_the_lock_or_is_gone_is_not_installed() {
    let (site, channel, _server) = site_with_server();
    site.write("work/stack.toml", "prebuilt = ['conda:data']\n");
    site.stack("lock").ok();
    let (lock, file) = (site.read("work/stack.lock"), channel.file("more", "1.0"));
    let original = fs::read(&file).unwrap();

    // The index has the new digest too, so only the lock can tell.
    channel.add([Package::new("more", "1.0").file("more", "six\n")]);
    site.stack("install")
        .fails(4, &["more-1.0-0.conda", "has the wrong digest"]);
    fs::remove_file(&file).unwrap();
    site.stack("install")
        .fails(4, &["does not have", "more-1.0-0.conda", "`stack update`"]);
    assert_nothing_is_installed(&site);
    assert_eq!(site.read("work/stack.lock"), lock);

    fs::write(&file, original).unwrap();
    assert_eq!(site.install("").installed_text("data", "more"), "two\n");
}

#[test]
fn a_remembered_file_that_the_channel_dropped_is_chosen_again() {
    let (site, channel, _server) = site_with_server();
    site.resolve("--prebuilt conda:data");
    channel.add([Package::new("more", "1.1").file("more", "two\n")]);
    fs::remove_file(channel.file("more", "1.0")).unwrap();
    site.stack(INSTALL).fails(4, &["more-1.0-0.conda"]);
    assert_it_installs(&site);
}

#[test]
fn a_damaged_file_in_the_cache_is_downloaded_again() {
    let (site, _channel, _server) = site_with_server();
    assert_it_installs(&site);
    site.stack("uninstall data").ok();
    files_in(&site.cache.join("channel/archives"))
        .iter()
        .for_each(|file| spoil(file));
    assert_it_installs(&site);
}

#[test]
fn a_cut_transfer_is_tried_again_and_leaves_nothing() {
    let (site, _channel, server) = site_with_server();
    server.set_transfer(Transfer::Cut);
    site.stack(INSTALL).fails(4, &["cannot get", "-1.0-0.conda"]);
    assert!(server.package_requests().len() > 2);
    assert_nothing_is_installed(&site);
    assert!(files_in(&site.cache.join("channel/archives")).is_empty());
    server.set_transfer(Transfer::Whole);
    assert_it_installs(&site);
}

#[test]
fn an_interrupted_or_killed_download_is_finished_by_the_next_run() {
    for (signal, code) in [(Signal::INT, Some(130)), (Signal::KILL, None)] {
        let (site, _channel, server) = site_with_server();
        let install = start_held_install(&site, &server);
        install.signal_group(signal);
        assert_eq!(install.finish().code, code);
        assert_nothing_is_installed(&site);
        server.set_transfer(Transfer::Whole);
        assert_it_installs(&site);
    }
}

#[test]
fn of_two_racing_installs_only_one_downloads() {
    let (site, _channel, server) = site_with_server();
    let first = start_held_install(&site, &server);
    let second = Background::start(&mut site.command(INSTALL));
    second.wait_until_it_says("aiting");
    server.set_transfer(Transfer::Whole);
    let statuses = [first, second].map(|install| install.finish().ok().field("data", "status"));
    assert_eq!(statuses, ["downloaded", "present"]);
    assert_eq!(server.package_requests().len(), 2);
}

#[test]
fn gc_during_a_download_takes_nothing_from_it() {
    let (site, _channel, server) = site_with_server();
    let install = start_held_install(&site, &server);
    site.stack("cache gc --max-size 0").ok();
    server.set_transfer(Transfer::Whole);
    assert_eq!(install.finish().ok().installed_text("data", "more"), "two\n");
}

#[test]
fn a_full_disk_is_named_and_is_not_left_full() {
    let mut site = Site::new();
    let mut noise = vec![0; 1 << 20];
    blake3::Hasher::new().finalize_xof().fill(&mut noise);
    Channel::empty(&mut site).add([Package::new("data", "1.0").file("data", noise)]);
    // The first size has no room for the archive, and the second has none for its content.
    let script = r#"mkdir disk; mount -t tmpfs none disk; export STACK_CACHE_DIR=$PWD/disk/cache
        for size in 700k 1700k; do
            mount -o remount,size=$size disk
            if "$0" "$@" >/dev/null; then exit 9; fi
            test -z "$(find disk -type f -size +100k ! -name '*.conda')"
        done
        mount -o remount,size=4m disk; "$0" "$@""#;
    let mut command = site.program("unshare");
    command
        .args(["-rm", "sh", "-ec", script, STACK])
        .args(INSTALL.split(' '));
    let finished = run(&mut command).ok();
    assert_eq!(
        finished.stderr.matches("No space left").count(),
        2,
        "{}",
        finished.stderr
    );
    assert_eq!(finished.field("data", "status"), "downloaded");
}
