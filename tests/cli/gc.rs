//! `cache gc`, on the local cache and on a directory remote.

use std::{
    fs::{self, File},
    path::Path,
    process::Stdio,
    time::{Duration, SystemTime},
};

use crate::support::{
    Run, STACK, Site,
    background::{Background, Board},
    read,
    remotes::files_in,
    run, wait_until, write,
};

/// Makes all files under `path` look `days` old.
fn age(path: &Path, days: u64) {
    for file in files_in(path) {
        File::open(file)
            .unwrap()
            .set_modified(SystemTime::now() - Duration::from_secs(days * 24 * 60 * 60))
            .unwrap();
    }
}

fn installed(site: &Site) -> Vec<String> {
    site.stack("list --json").ok().with_status("present")
}

#[test]
fn by_age_it_keeps_what_was_used_and_what_that_needs() {
    let site = Site::with_graph();
    site.install("top");
    age(&site.cache.join("entries"), 40);
    site.install("base");
    site.stack("cache gc --dry-run")
        .ok()
        .prints("top-1.0")
        .prints("tool-1.0");
    assert_eq!(installed(&site), ["base", "tool", "top"]);
    age(&site.cache.join("entries/base"), 40);
    age(&site.cache.join("entries/top"), 1);
    site.stack("cache gc").ok();
    assert_eq!(installed(&site), ["base", "top"]);
}

#[test]
fn by_size_the_least_recently_used_goes_first() {
    let site = Site::new();
    for (name, days) in [("new", 1), ("old", 3), ("middle", 2)] {
        site.script(name, "", "head -c 1000000 /dev/urandom >\"$PREFIX/data\"");
        site.install(name);
        age(&site.cache.join("entries").join(name), days);
    }
    site.stack("cache gc --max-size 2.5MB").ok();
    assert_eq!(installed(&site), ["middle", "new"]);
    site.stack("cache gc --max-size lots").exits(2);
}

#[test]
fn failed_builds_logs_and_sources_go_too() {
    let site = Site::new();
    site.script("good", "", "head -c 100000 /dev/zero >\"$PREFIX/data\"");
    site.script("bad", "", "head -c 100000 /dev/zero | tee object; exit 1");
    site.install("good");
    site.stack("install bad").exits(5);
    let table = site.stack("cache gc --max-size 0").ok().stdout;
    let words = table.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(
        words.contains("log bad-1.0") && words.contains("source commits/"),
        "{table}"
    );
    let left = files_in(&site.cache)
        .into_iter()
        .filter(|path| path.symlink_metadata().unwrap().len() > 20_000 || path.is_symlink());
    assert_eq!(left.count(), 0);
    site.install("good").built(&["good"]);
}

#[test]
fn a_project_keeps_its_prefixes_for_as_long_as_it_is_there() {
    let site = Site::with_graph();
    site.install("tool");
    write(site.work.join("stack.toml"), "specs = ['base']\n");
    site.install("");
    site.stack("cache gc --max-size 0").ok();
    assert_eq!(installed(&site), ["base"]);
    fs::remove_file(site.work.join("stack.toml")).unwrap();
    site.stack("cache gc --max-size 0").ok();
    assert!(installed(&site).is_empty());
}

#[test]
fn a_lane_that_is_gone_keeps_nothing() {
    let site = Site::new();
    site.plain("kept", "");
    site.plain("extra", "");
    site.write("work/stack.toml", "specs = ['kept']\n[lanes.more]\nspecs = ['extra']\n");
    site.install("--all-lanes");
    site.write("work/stack.toml", "specs = ['kept']\n");
    site.install("");
    site.stack("cache gc --max-size 0").ok();
    assert_eq!(installed(&site), ["kept"]);
}

#[test]
fn a_prefix_that_another_process_has_locked_keeps_its_dependencies() {
    let site = Site::with_graph();
    let prefix = site.install("top").prefix("top");
    let lock = File::create(site.cache.join("locks").join(prefix.file_name().unwrap())).unwrap();
    lock.lock().unwrap();
    site.stack("cache gc --max-size 0").ok();
    assert_eq!(installed(&site), ["base", "top"]);
}

#[test]
fn a_directory_that_is_no_cache_is_left_alone() {
    let site = Site::new();
    // In a cache, `gc` would remove each of these, because they have the names that it gives its own files.
    for file in [
        "logs/lib-1.0-0123456789abcdef.log",
        "manifests/lib-1.0-0123456789abcdef.json",
        "trash/0123456789abcdef",
    ] {
        write(site.cache.join(file), "mine");
    }
    let before = files_in(&site.cache);
    site.stack("cache gc --max-size 0").ok();
    assert_eq!(files_in(&site.cache), before);
}

#[test]
fn a_running_build_keeps_all_that_it_uses() {
    let site = Site::with_graph();
    let go = site.top.join("go");
    let script = format!(
        "touch \"$PREFIX/started\"\nuntil [ -e {} ]; do sleep 0.05; done\ncp data \"$PREFIX\"",
        go.display()
    );
    site.script("slow", "depends = ['base']", &script);
    site.install("top");
    let child = site
        .command("install slow")
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    wait_until("the build runs", || {
        files_in(&site.cache).iter().any(|path| path.ends_with("started"))
    });
    let collected = site.stack("cache gc --max-size 0");
    write(go, "");
    Run::from(child.wait_with_output().unwrap()).ok();
    collected.ok().says("over the limit");
    assert_eq!(installed(&site), ["base", "slow"]);
    site.stack("cache verify").ok();
}

#[test]
fn a_remote_loses_what_is_unused_and_not_a_push_under_way() {
    let site = Site::with_pushed_graph();
    let remote = site.top.join("remote");
    let [abandoned, under_way] = ["0", "1"].map(|digit| remote.join(format!("archives/{}.tar.zst", digit.repeat(64))));
    write(&abandoned, "half");
    write(remote.join("archives/notes.txt"), "someone's own");
    age(&remote, 40);
    write(&under_way, "whole, with its record still to come");
    site.install("top --remote ../remote --cache-dir ../b")
        .restored(&["base", "top"]);
    age(&site.remote_files("base").0, 40);

    let before = files_in(&remote);
    site.stack_with(&[("STACK_REMOTE", "../remote")], "cache gc").ok();
    site.stack("cache gc --dry-run --remote ../remote")
        .ok()
        .prints("tool-1.0");
    assert_eq!(files_in(&remote), before);
    site.stack("cache gc --remote ../remote").ok();
    assert!(!abandoned.exists() && under_way.exists() && remote.join("archives/notes.txt").exists());
    assert_eq!(files_in(&remote).len(), before.len() - 5);
    site.remove_cache();
    site.install("top tool --remote ../remote")
        .restored(&["base", "top"])
        .built(&["tool"])
        .warns(0);
}

#[test]
fn a_command_that_run_started_keeps_its_prefixes() {
    let site = Site::new();
    site.plain("lib", "");
    site.stack(&format!("run lib -- {} cache gc --max-size 0", STACK)).ok();
    assert_eq!(installed(&site).len(), 1);
    site.stack("cache gc --max-size 0").ok();
    assert_eq!(installed(&site).len(), 0);
}

#[test]
fn files_of_the_directorys_owner_stay() {
    let site = Site::new();
    site.plain("lib", "");
    let own = [
        "manifests/deploy.json",
        "trash/thesis.tex",
        "leases/flat.pdf",
        "logs/run.log",
        "logs/run.sh",
    ];
    for file in own {
        write(site.cache.join(file), "mine");
    }
    site.install("lib");
    site.stack("cache gc --max-size 0").ok().prints("lib-1.0-");
    assert!(own.iter().all(|file| site.cache.join(file).exists()));

    write(site.work.join("sources/archives/mine.tar"), "");
    site.stack("install lib --cache-dir .")
        .exits(2)
        .says("is not a cache of stack");
}

#[test]
fn a_running_command_keeps_only_the_sources_that_it_may_still_need() {
    let site = Site::new();
    let board = Board::new(&site);
    let old = site.script("old", "", "cp data \"$PREFIX\" # old").head();
    let needed = site
        .script("slow", "", &board.script("echo >>$BOARD/started\nawait go"))
        .head();
    site.install("old");
    let has = |commit: &str| site.cache.join("sources/commits").join(commit).exists();
    File::open(site.cache.join("sources/commits").join(&old))
        .unwrap()
        .set_modified(SystemTime::UNIX_EPOCH)
        .unwrap();
    let command = board.start(&site, "run slow -- sh -c 'echo >>../board/started; sleep 600'");
    board.wait_for_lines("started", 1);
    site.stack("cache gc --max-size 0").ok();
    assert!(!has(&old) && has(&needed));
    board.post("go");
    board.wait_for_lines("started", 2);
    site.stack("cache gc --max-size 0").ok();
    assert!(!has(&needed) && installed(&site) == ["slow"]);
    command.signal_group(rustix::process::Signal::KILL);
}

#[test]
fn it_needs_no_free_inode() {
    let site = Site::new();
    // A build that is not strict would need an inode for each entry of `/tmp`.
    site.plain("lib", "format = 2");
    let script = r#"mkdir ../cache; mount -t tmpfs -o nr_inodes=300 none ../cache; "$0" install lib
        rm ../cache/locks/*; i=0; while true >../cache/filler$i; do i=$((i + 1)); done
        "$0" cache gc --max-size 0; ls ../cache/store | wc -l"#;
    run(site.program("unshare").args(["-rm", "bash", "-ec", script, STACK]))
        .ok()
        .prints("lib-1.0-")
        .prints("\n0\n");
}

#[test]
fn verify_beside_it_reports_no_damage() {
    let site = Site::with_graph();
    site.install("top");
    // `verify` lists the prefixes, and then waits for this lock as it would for a running `gc`.
    let removal = File::open(site.cache.join("locks/removal")).unwrap();
    removal.lock().unwrap();
    let verify = Background::start(&mut site.command("cache verify"));
    wait_until("it waits", || {
        read("/proc/locks")
            .lines()
            .any(|line| line.contains("->") && line.contains(&format!(" {} ", verify.id())))
    });
    let link = files_in(&site.cache.join("store")).pop().unwrap();
    let prefix = link.read_link().unwrap();
    fs::remove_file(link).and_then(|()| fs::remove_dir_all(prefix)).unwrap();
    drop(removal);
    verify.finish().ok().says("2 intact, 0 damaged");
}
