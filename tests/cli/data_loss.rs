//! No prefix is removed before its replacement is whole, or while it is used, and no edit of one goes unnoticed.

use std::{
    fs,
    os::unix::fs::{PermissionsExt, symlink},
    path::Path,
    process::Command,
};

use rustix::process::Signal;

use crate::{
    removals::wait_for_removals,
    support::{
        Run, STACK, Site,
        background::{Background, Board},
        read,
        remotes::{files_in, spoil, while_writable},
        run, wait_until, write,
    },
};

/// A name of the same length as `cache`, which gives the same padding, and a name of another length.
const OTHER_NAMES: [&str; 2] = ["other", "elsewhere"];

/// Runs `stack` in a mount namespace where the cache is also at `name`, as in a container.
fn in_container(site: &Site, name: &str, arguments: &str) -> Run {
    let mount = site.top.join(name);
    fs::create_dir_all(&mount).unwrap();
    let script = format!(r#"mount --bind "$STACK_CACHE_DIR" "$1" && "$0" {arguments} --cache-dir "$1""#);
    run(site
        .program("unshare")
        .args(["-rm", "sh", "-c", &script, STACK])
        .arg(mount))
}

/// A `stack run` whose program waits, and then reads `file`.
struct RunningProgram(Background);

impl RunningProgram {
    fn start(site: &Site, command: &mut Command, file: &Path) -> Self {
        let script = r#"touch started; until [ -e go ]; do sleep 0.02; done; cat "$0" >/dev/null"#;
        let program = Background::start(command.args(["--", "sh", "-c", script]).arg(file));
        wait_until("the program runs", || site.work.join("started").exists());
        Self(program)
    }

    #[track_caller]
    fn finish(self, site: &Site) {
        write(site.work.join("go"), "");
        self.0.finish().ok();
    }
}

fn installed(site: &Site) -> Vec<String> {
    site.stack("list --json").ok().with_status("present")
}

#[test]
fn a_moved_cache_on_a_full_disk_keeps_its_only_copy() {
    for name in OTHER_NAMES {
        let site = Site::new();
        site.script("big", "", r#"head -c 3000000 /dev/urandom >"$PREFIX/big""#);
        let script = r#"mkdir disk; mount -t tmpfs -o size=8m none disk; head -c 3000000 /dev/zero >disk/filler
            "$0" install big --cache-dir disk/cache >&2; cp disk/cache/store/*/big original; mv disk/cache "disk/$1"
            if "$0" install big --cache-dir "disk/$1"; then exit 9; fi
            "$0" cache gc --cache-dir "disk/$1" >&2
            rm disk/filler
            "$0" install big --json --cache-only --cache-dir "disk/$1"
            cmp original "disk/$1"/store/*/big; test "$(find disk -name big -type f | wc -l)" = 1"#;
        run(site.program("unshare").args(["-rm", "sh", "-ec", script, STACK, name]))
            .ok()
            .says("No space left")
            .restored(&["big"]);
    }
}

#[test]
fn a_second_path_of_the_cache_does_not_take_a_prefix_in_use() {
    for name in OTHER_NAMES {
        let site = Site::with_graph();
        let file = site.install("base").prefix("base").join("where");
        let program = RunningProgram::start(&site, &mut site.command("run base"), &file);
        in_container(&site, name, "install base")
            .exits(1)
            .says("a running `stack` command uses base-1.0")
            .says(&format!("it sees this cache at {}", site.cache.display()));
        in_container(&site, name, "cache gc --max-size 0").ok();
        program.finish(&site);
        site.stack("cache verify").ok().says("1 intact");

        in_container(&site, name, "install --json base")
            .ok()
            .restored(&["base"]);
        site.install("base --cache-only").restored(&["base"]);
    }
}

#[test]
fn an_immovable_prefix_survives_a_failed_or_killed_rebuild_in_a_moved_cache() {
    for (name, is_killed) in OTHER_NAMES.into_iter().flat_map(|name| [(name, false), (name, true)]) {
        let site = Site::new();
        let board = Board::new(&site);
        let script = r#"echo "$PREFIX" | gzip >"$PREFIX/where.gz"
            if [ -e "$BOARD/moved" ]; then echo >>"$BOARD/rebuilds"; await fail; exit 1; fi"#;
        site.script("lib", "", &board.script(script));
        site.install("lib");
        board.post("moved");
        fs::rename(&site.cache, site.top.join(name)).unwrap();
        let rebuild = board.start(&site, &format!("install lib --cache-dir ../{name}"));
        board.wait_for_lines("rebuilds", 1);
        if is_killed {
            rebuild.signal(Signal::KILL);
        } else {
            board.post("fail");
        }
        assert_ne!(rebuild.finish().code, Some(0));
        site.stack(&format!("cache gc --cache-dir ../{name}")).ok();

        fs::rename(site.top.join(name), &site.cache).unwrap();
        site.install("lib --cache-only");
        site.stack("cache verify").ok().says("1 intact");
    }
}

#[test]
fn a_repair_leaves_a_prefix_in_use_alone() {
    for (remote, status) in [("", "removed"), ("--remote ../remote", "restored")] {
        let site = Site::with_pushed_graph();
        let prefix = site.install("base").prefix("base");
        let program = RunningProgram::start(&site, &mut site.command("run base"), &prefix.join("where"));
        write(prefix.join("run.log"), "");
        site.stack(&format!("cache verify --mend {remote}"))
            .exits(1)
            .says("a running `stack` command uses base");
        program.finish(&site);
        assert_eq!(
            site.stack(&format!("cache verify --json --mend {remote}"))
                .ok()
                .with_status(status),
            ["base"]
        );
    }
}

#[test]
fn a_failed_restore_keeps_the_copy_of_a_moved_cache() {
    let site = Site::new();
    site.script("lib", "", r#"echo "$PREFIX" | gzip >"$PREFIX/where.gz""#);
    site.stack("cache warm lib --remote ../remote --cache-dir ../other")
        .ok();
    fs::remove_dir_all(site.top.join("other")).unwrap();
    fs::remove_file(site.remote_files("lib").1).unwrap();
    site.install("lib");
    fs::rename(&site.cache, site.top.join("other")).unwrap();
    site.stack("install lib --cache-only --remote ../remote --cache-dir ../other")
        .exits(6);
    fs::rename(site.top.join("other"), &site.cache).unwrap();
    site.stack("cache verify").ok().says("1 intact");
}

#[test]
fn without_locks_a_lease_lasts_as_long_as_its_program() {
    let site = Site::new();
    site.plain("lib", "");
    let file = site.install("lib").prefix("lib").join("data");
    let gc = |no_locks: &str| {
        site.stack_with(&[("STACK_NO_LOCKS", no_locks)], "cache gc --max-size 0")
            .ok()
    };
    let program = RunningProgram::start(&site, site.command("run lib").env("STACK_NO_LOCKS", "1"), &file);
    gc("1");
    gc("");
    program.finish(&site);
    gc("1");
    assert!(installed(&site).is_empty());
}

#[test]
fn built_restored_and_relocated_files_are_read_only() {
    let site = Site::new();
    site.script(
        "lib",
        "",
        r#"install -m 777 data "$PREFIX/program"; head -c 300000 /dev/zero >"$PREFIX/large""#,
    );
    site.stack("cache warm lib --remote ../remote").ok();
    wait_for_removals(&site);
    run(site.program("cp").arg("-a").arg(&site.cache).arg(site.top.join("copy"))).ok();
    for cache in ["cache", "restored", "copy"] {
        let prefix = site
            .install(&format!("lib --cache-only --remote ../remote --cache-dir ../{cache}"))
            .prefix("lib");
        let mode = |name: &str| prefix.join(name).metadata().unwrap().permissions().mode();
        assert_eq!(
            [mode("program") & 0o722, mode("large") & 0o722],
            [0o500, 0o400],
            "{cache}"
        );
    }
    site.stack("export prefix ../tree lib").ok();
    assert!(!site.top.join("tree/large").metadata().unwrap().permissions().readonly());
}

#[test]
fn nothing_is_built_on_an_edited_dependency() {
    let keep_size_and_time = |prefix: &Path| {
        let (path, time) = (
            prefix.join("data"),
            prefix.join("data").metadata().unwrap().modified().unwrap(),
        );
        spoil(&path);
        while_writable(&path, || fs::File::open(&path).unwrap().set_modified(time).unwrap());
    };
    let retarget = |prefix: &Path| {
        fs::remove_file(prefix.join("link")).unwrap();
        symlink("other", prefix.join("link")).unwrap();
    };
    type Edit<'a> = &'a dyn Fn(&Path);
    let edits: [(&str, Edit); 4] = [
        ("data was changed", &keep_size_and_time),
        ("link was changed", &retarget),
        ("data is missing", &|prefix| {
            fs::remove_file(prefix.join("data")).unwrap()
        }),
        ("extra was added", &|prefix| write(prefix.join("extra"), "")),
    ];
    for (difference, edit) in edits {
        let site = Site::new();
        site.script("low", "", r#"cp data "$PREFIX"; ln -s data "$PREFIX/link""#);
        site.plain("high", "depends = ['low']");
        edit(&site.install("low").prefix("low"));
        let refused = site
            .stack("install high")
            .says("low@1.0")
            .says(difference)
            .says("stack cache verify --repair");
        assert_ne!(refused.code, Some(0));
        // Release 1 saved no stamps.
        fs::remove_dir_all(site.cache.join("stamps")).unwrap();
        site.stack("install high").says(difference);
        assert_eq!(installed(&site), ["low"]);
    }
}

#[test]
fn new_metadata_and_pythons_caches_are_no_edits() {
    let site = Site::new();
    site.plain("low", "");
    site.plain("high", "depends = ['low']");
    let prefix = site.install("low").prefix("low");
    write(prefix.join("__pycache__/module.pyc"), "");
    while_writable(&prefix.join("data"), || {
        write(prefix.join("data"), read(prefix.join("data")))
    });
    site.install("high").built(&["high"]);
}

#[test]
fn gc_covers_every_directory_of_the_cache() {
    let site = Site::new();
    site.package(
        "lib",
        "build = 'script'\nlanguages = ['c']\nsteps = [['cp', 'data', '{{ prefix }}']]",
        &[("data", "")],
    );
    let prefix = site.install("lib").prefix("lib").canonicalize().unwrap();
    let root = prefix.ancestors().nth(2).unwrap();
    write(root.join("stubs/cuda-12-0123456789abcdef/libcuda.so.1"), "");
    write(site.cache.join("slurm/0123456789abcdef/order.json"), "{}");
    write(site.cache.join("timings.html"), "report");
    let arguments = site.stack("cmake-args lib").ok().stdout;
    let toolchain_file = arguments.split_whitespace().next().unwrap().split_once('=').unwrap().1;

    write(site.work.join("stack.toml"), "specs = ['lib']\n");
    site.install("");
    site.stack("cache gc --max-size 0")
        .ok()
        .prints("fingerprints")
        .prints("cuda-12");
    assert!(Path::new(toolchain_file).exists());

    fs::remove_file(site.work.join("stack.toml")).unwrap();
    assert_eq!(site.stack("cache gc --json --max-size 0").ok().json()["kept_bytes"], 0);
    let mut left = files_in(&site.cache);
    left.retain(|path| !path.starts_with(site.cache.join("sources/refs")));
    assert_eq!(
        left,
        ["format", "locks/removal", "locks/trash"].map(|name| site.cache.join(name))
    );
}
