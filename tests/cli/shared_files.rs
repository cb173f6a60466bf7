//! Equal files take their room once, and an edit of one reaches no build and no remote.

use std::{
    fs,
    os::unix::fs::{MetadataExt, symlink},
    path::Path,
};

use sha2::{Digest, Sha256};

use crate::{
    removals::wait_for_removals,
    support::{
        STACK, Site, read,
        remotes::{files_in, spoil},
        run,
    },
};

const MEGABYTE: u64 = 1_000_000;

/// A megabyte of text that is the same in each run, and compresses to half.
fn noise() -> String {
    (0..MEGABYTE / 64)
        .map(|line| hex::encode(Sha256::digest(line.to_le_bytes())))
        .collect()
}

/// `one` and `two` install the same file `large`, and `above` depends on `two`.
fn twins() -> Site {
    let site = Site::new();
    for name in ["one", "two"] {
        let repo = site.script(name, "", &format!("cp large \"$PREFIX\"\necho {name} >\"$PREFIX/own\""));
        repo.commit(&[("large", &noise())]);
        repo.git(&["tag", "-f", "v1.0"]);
    }
    site.plain("above", "depends = ['two']");
    site
}

fn inode(path: impl AsRef<Path>) -> u64 {
    path.as_ref().metadata().unwrap().ino()
}

fn disk_use(site: &Site, path: &Path) -> u64 {
    wait_for_removals(site);
    let output = run(site.program("du").args(["-s", "-B1"]).arg(path)).ok().stdout;
    output.split('\t').next().unwrap().parse().unwrap()
}

#[test]
fn built_and_restored_prefixes_share_and_each_outlives_the_other() {
    let site = twins();
    site.stack("cache warm one two --remote ../remote -j1").ok();
    for cache in ["cache", "other"] {
        let options = format!("--remote ../remote --cache-dir ../{cache}");
        site.stack(&format!("uninstall two --cache-dir ../{cache}"));
        let [one, two] = ["one", "two"].map(|name| site.install(&format!("{name} {options}")).prefix(name));
        assert_eq!(inode(one.join("large")), inode(two.join("large")));
        assert_ne!(inode(one.join("own")), inode(two.join("own")));
        // The new link has changed the file's change time, and so does the removal.
        site.stack(&format!("uninstall one --cache-dir ../{cache}")).ok();
        site.install(&format!("above {options}")).built(&["above"]);
        assert_eq!(read(two.join("large")), noise());
    }
}

#[test]
fn packages_that_are_built_at_the_same_time_share_too() {
    let site = twins();
    let both = site.install("one two -j2");
    assert_eq!(
        inode(both.prefix("one").join("large")),
        inode(both.prefix("two").join("large"))
    );
    site.stack("cache push one two --remote ../remote").ok();
    let both = site.install("one two --remote ../remote --cache-dir ../other");
    assert_eq!(
        inode(both.prefix("one").join("large")),
        inode(both.prefix("two").join("large"))
    );
}

#[test]
fn a_restore_creates_no_file_that_the_cache_has() {
    let site = twins();
    site.stack("cache warm two --remote ../remote --cache-dir ../other")
        .ok();
    site.install("one");
    let mut traced = site.program("strace");
    traced.args([
        "-f",
        "-o",
        "../trace",
        "-e",
        "trace=openat,syncfs,sync",
        STACK,
        "install",
        "two",
        "--remote",
        "../remote",
    ]);
    run(&mut traced).ok().says("1 restored");
    let trace = site.read("trace");
    let creates = |name: &str| {
        trace
            .lines()
            .filter(|line| line.contains(name) && line.contains("O_CREAT"))
            .count()
    };
    // At most one empty file is made, to find out whether the file system has reflinks.
    assert!(
        creates("/own\"") == 1 && creates("/large\"") <= 1 && !trace.contains("sync"),
        "{trace}"
    );
    assert_eq!(
        site.install("two")
            .prefix("two")
            .join("large")
            .metadata()
            .unwrap()
            .nlink(),
        2
    );
}

#[test]
fn an_edit_is_noticed_in_every_prefix_and_is_not_taken_into_a_new_one() {
    let site = twins();
    site.install("two");
    site.stack("cache warm one --remote ../remote").ok();
    site.install("above");
    site.stack("uninstall above").ok();
    // The size and the modification time stay as they were.
    let large = site.install("one").prefix("one").join("large");
    let before = large.metadata().unwrap().modified().unwrap();
    spoil(&large);
    fs::File::open(&large).unwrap().set_modified(before).unwrap();

    site.stack("install above")
        .fails(1, &["two@1.0", "large was changed, here or under another path"]);
    site.stack("cache push two --remote ../remote")
        .fails(1, &["differs from the manifest"]);
    for options in ["--remote ../remote", ""] {
        site.stack("uninstall one").ok();
        assert!(read(site.install(&format!("one {options}")).prefix("one").join("large")) == noise());
    }
    site.stack("cache verify --repair").ok();
    site.install("above").built(&["above", "two"]);
}

#[test]
fn repeats_within_a_prefix_are_stored_pushed_and_restored_once() {
    let site = Site::new();
    let script = "cd \"$PREFIX\"\nhead -c 5000000 /dev/urandom >a\nln a b\ncp a c\ncp a d\nchmod +x d\necho last >e";
    site.script("lib", "", script);
    site.stack("cache warm lib --remote ../remote").ok();
    assert!(disk_use(&site, &site.path("remote")) < 11 * MEGABYTE);
    for cache in ["cache", "other"] {
        let prefix = site
            .install(&format!("lib --remote ../remote --cache-dir ../{cache}"))
            .prefix("lib");
        let [a, b, c, d] = ["a", "b", "c", "d"].map(|name| inode(prefix.join(name)));
        assert!(a == b && a == c && a != d);
        site.stack(&format!("cache verify --cache-dir ../{cache}")).ok();
    }
}

#[test]
fn a_python_source_keeps_the_time_that_its_byte_code_knows() {
    let site = Site::new();
    for (name, year) in [("one", 2001), ("two", 2002)] {
        site.script(
            name,
            "",
            &format!("cd \"$PREFIX\"\necho 'x = 1' >m.py\ntouch -d {year}-01-01 m.py\necho {name} >m.pyc"),
        );
    }
    let modified = |name: &str| site.install(name).prefix(name).join("m.py").metadata().unwrap().mtime();
    assert_eq!(-modified("one") + modified("two"), 365 * 24 * 60 * 60);
}

#[test]
fn gc_and_doctor_count_a_shared_file_once_and_free_it_with_its_last_prefix() {
    let site = twins();
    site.install("one");
    site.install("two");
    let diagnosis = site.stack("doctor");
    let kept = site.stack("cache gc --json --max-size 1GB").ok().json()["kept_bytes"]
        .as_u64()
        .unwrap();
    assert!(kept.abs_diff(disk_use(&site, &site.cache)) < MEGABYTE / 4, "{kept}");
    diagnosis.prints(&format!("room taken  {}", bytesize::ByteSize(kept)));
    let report = site.stack("cache gc --json --max-size 0").ok().json();
    let prefixes = report["removed"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|item| item["kind"] == "prefix");
    assert_eq!(
        Vec::from_iter(prefixes.map(|item| item["bytes"].as_u64().unwrap() / MEGABYTE)),
        [0, 1]
    );
    assert!(files_in(&site.cache.join("contents")).is_empty());
}

#[test]
fn commits_share_their_source_and_each_is_whole_alone() {
    let site = twins();
    let repo = site.repo("one");
    let commits: Vec<String> = (0..4)
        .map(|number| repo.commit(&[("data", &number.to_string())]))
        .collect();
    let sources = site.cache.join("sources");
    site.install(&format!("one@git.{}", commits[0]));
    let first = disk_use(&site, &sources);
    for commit in &commits[1..] {
        site.install(&format!("one@git.{commit}"));
    }
    assert!(disk_use(&site, &sources) < first * 3 / 2);

    for commit in &commits[..3] {
        site.remove(&format!("cache/sources/commits/{commit}"));
    }
    site.stack("uninstall --all one");
    site.write("work/stack.toml", format!("specs = ['one@git.{}']\n", commits[3]));
    site.stack("mirror ../copy").ok();
    let in_copy = |arguments: &[&str]| {
        run(site
            .program("git")
            .arg("-C")
            .arg(site.path("copy/one.git"))
            .args(arguments))
    };
    in_copy(&["fsck", "--strict"]).ok();
    in_copy(&["cat-file", "-e", &commits[0]]).exits(1);
    assert!(
        read(
            site.install("--git-mirror ../copy --cache-dir ../other")
                .prefix("one")
                .join("large")
        ) == noise()
    );
}

#[test]
fn a_prefix_that_a_power_cut_has_torn_is_installed_again_and_an_edited_one_is_not() {
    let site = twins();
    site.script("three", "", "echo 3 >\"$PREFIX/own\"");
    let installed = site.install("one two three");
    let empty = |name: &str| {
        let path = installed.prefix(name).join("own");
        fs::remove_file(&path).unwrap();
        fs::File::create(path).unwrap()
    };
    empty("one").set_modified(std::time::UNIX_EPOCH).unwrap();
    empty("three")
        .set_modified(std::time::SystemTime::now() + std::time::Duration::from_secs(60))
        .unwrap();
    site.install("one two three").built(&[]);
    // The marks now say that the prefixes were written before the machine last started.
    for mark in files_in(&site.cache.join("unflushed")) {
        let written = mark.symlink_metadata().unwrap().mtime();
        fs::remove_file(&mark).unwrap();
        symlink("another-boot", &mark).unwrap();
        run(site
            .program("touch")
            .args(["-h", "-d", &format!("@{}", written + 1)])
            .arg(&mark))
        .ok();
    }
    site.install("one two three").built(&["one"]);
    assert_eq!(files_in(&site.cache.join("unflushed")).len(), 1);
}

#[test]
#[ignore = "needs root, to mount a file system with reflinks"]
fn with_reflinks_an_edit_stays_in_its_own_prefix() {
    let site = twins();
    let script = r#"truncate -s 300M ../disk; mkfs.xfs -q -m reflink=1 ../disk; mkdir ../cache; mount -o loop ../disk ../cache
        "$0" cache warm two --remote ../remote --cache-dir ../other; "$0" install one
        blocks_of() { sync -f ../cache; xfs_bmap "$("$0" prefix "$1")/large" | grep -E '^\s+[0-9]+: '; }
        for options in "" "--remote ../remote"; do
            "$0" install two $options; rm -rf ../cache/sources
            blocks_of one >../blocks; blocks_of two | cmp - ../blocks
            "$0" cache gc --json --max-size 1GB | grep -E '"kept_bytes": ?1[0-9]{6}\b'
            echo edit >>"$("$0" prefix two)/large"; "$0" cache verify one; "$0" uninstall two
        done"#;
    run(site
        .program("unshare")
        .args(["-m", "sh", "-exc", script, STACK])
        .env("PATH", "/usr/bin:/usr/sbin"))
    .ok();
}
