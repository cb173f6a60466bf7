//! Kills, races and full disks, many times over.

use std::{
    collections::BTreeSet,
    fs,
    io::Write,
    path::{Path, PathBuf},
    process::Command,
    time::{Duration, Instant},
};

use rustix::process::Signal;
use sha2::{Digest, Sha256};

use crate::support::{
    Run, STACK, Site,
    background::{Background, Board},
    read, run,
};

/// Pseudo-random numbers that are the same in every run.
struct Random(u64);

impl Random {
    fn below(&mut self, end: u64) -> u64 {
        self.0 += 1;
        u64::from_le_bytes(Sha256::digest(self.0.to_le_bytes())[..8].try_into().unwrap()) % end
    }

    /// Text that compresses badly.
    fn text(&mut self, bytes: usize) -> String {
        (0..bytes / 16)
            .map(|_| format!("{:016x}", self.below(u64::MAX)))
            .collect()
    }
}

/// A site whose cache is in memory, so that thousands of installs do not each wait for the disk.
fn quick_site() -> (Site, tempfile::TempDir) {
    let (mut site, memory) = (Site::new(), tempfile::tempdir_in("/dev/shm").unwrap());
    site.cache = memory.path().join("cache");
    (site, memory)
}

fn clear(directory: &Path) {
    run(Command::new("rm").arg("-rf").arg(directory)).ok();
}

/// Empties a cache except for the compilers' fingerprints, which take longer to make than all the rest.
fn clear_cache(cache: &Path) {
    let paths = fs::read_dir(cache)
        .into_iter()
        .flatten()
        .map(|entry| entry.unwrap().path());
    run(Command::new("rm")
        .arg("-rf")
        .args(paths.filter(|path| !path.ends_with("fingerprints"))))
    .ok();
}

/// `above` and `below`, which each install `data` in `pieces` files, and a file that names the prefix. Returns `data`.
fn two_packages(site: &Site, bytes: usize, pieces: usize) -> String {
    let data = Random(0).text(bytes);
    let script = format!("split -n {pieces} data \"$PREFIX/piece-\"\necho \"$PREFIX\" > \"$PREFIX/place\"\n");
    for (name, keys) in [("below", ""), ("above", "depends = [\"below\"]")] {
        let keys = format!("build = \"script\"\nlanguages = []\nsteps = [[\"sh\", \"-e\", \"build.sh\"]]\n{keys}");
        site.package(name, &keys, &[("build.sh", &script), ("data", &data), ("name", name)]);
    }
    data
}

#[track_caller]
fn assert_whole(prefix: &Path, data: &str) {
    let paths: BTreeSet<PathBuf> = fs::read_dir(prefix)
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect();
    let pieces: String = paths.iter().filter(|path| !path.ends_with("place")).map(read).collect();
    assert!(pieces == data, "{} is not whole", prefix.display());
    assert_eq!(
        Path::new(read(prefix.join("place")).trim()),
        prefix.canonicalize().unwrap()
    );
}

/// One phase of a command's work, during which the command is killed.
struct Phase<'a> {
    name: &'a str,
    command: &'a str,
    prepare: &'a dyn Fn(),
    has_begun: &'a dyn Fn() -> bool,
    has_ended: &'a dyn Fn() -> bool,
}

impl Phase<'_> {
    /// Runs the command, and kills it `delay` into the phase. Returns how long the phase took, if it ended first.
    fn run_for(&self, site: &Site, delay: Duration) -> Option<Duration> {
        (self.prepare)();
        let mut command = Background::start(&mut site.command(self.command));
        let pause = || std::thread::sleep(Duration::from_micros(100));
        while !(self.has_begun)() && !command.has_ended() {
            pause();
        }
        let begun = Instant::now();
        while !(self.has_ended)() && !command.has_ended() {
            if begun.elapsed() >= delay {
                command.signal(Signal::KILL);
                return command.finish().code.map(|_| delay);
            }
            pause();
        }
        let took = begun.elapsed();
        command.finish().ok();
        Some(took)
    }
}

#[test]
#[ignore = "it takes minutes"]
fn two_hundred_kills_leave_nothing_in_the_way() {
    let (site, memory) = quick_site();
    let data = two_packages(&site, 200_000, 50);
    let [filled, pushed] = ["filled", "pushed"].map(|name| memory.path().join(name));
    let [restore, push] = [("install", &filled), ("cache push", &pushed)]
        .map(|(command, remote)| format!("{command} above --remote {}", remote.display()));
    site.install("above");
    site.stack(&format!("cache push above --remote {}", filled.display()))
        .ok();

    let count = |directory: &str| fs::read_dir(site.cache.join(directory)).map_or(0, Iterator::count);
    let (empty, never) = (|| clear_cache(&site.cache), || false);
    let phases = [
        Phase {
            name: "fetch",
            command: "install above",
            prepare: &empty,
            has_begun: &|| count("sources/locks") > 0,
            has_ended: &|| count("sources/commits") == 2,
        },
        Phase {
            name: "build",
            command: "install above",
            prepare: &empty,
            has_begun: &|| site.cache.join("format").exists(),
            has_ended: &never,
        },
        Phase {
            name: "restore",
            command: &restore,
            prepare: &empty,
            has_begun: &|| count("locks") > 1,
            has_ended: &never,
        },
        Phase {
            name: "push",
            command: &push,
            prepare: &|| clear(&pushed),
            has_begun: &|| pushed.exists(),
            has_ended: &never,
        },
        Phase {
            name: "gc",
            command: "cache gc --max-size 0",
            prepare: &|| drop(site.install("above")),
            has_begun: &|| count("store") < 2,
            has_ended: &never,
        },
    ];
    let mut dice = Random(1 << 32);
    for phase in phases {
        let mut length = phase.run_for(&site, Duration::MAX).unwrap();
        let (mut kills, mut attempts) = (0, 0);
        while kills < 40 {
            attempts += 1;
            assert!(attempts < 400, "too few kills land in the {} phase", phase.name);
            let delay = length * dice.below(1000) as u32 / 1000;
            if let Some(took) = phase.run_for(&site, delay) {
                length = (length + took) / 2;
                continue;
            }
            kills += 1;
            println!("killed {delay:?} into the {} phase", phase.name);
            for published in fs::read_dir(site.cache.join("store")).into_iter().flatten() {
                assert_whole(&published.unwrap().path(), &data);
            }
            let mut next = "above".to_owned();
            if phase.name == "push" {
                empty();
                next += &format!(" --remote {}", pushed.display());
            }
            let installed = site.install(&next);
            assert!(!installed.stderr.contains("damaged"), "{}", installed.stderr);
            for name in ["above", "below"] {
                assert_whole(&installed.prefix(name), &data);
            }
            site.stack("cache verify").ok();
            if phase.name == "push" {
                site.stack(&push).ok();
                empty();
                site.install(&format!("{next} --cache-only"));
            }
        }
    }
}

#[test]
#[ignore = "it takes minutes"]
fn sixteen_processes_and_a_gc_build_each_package_once() {
    let (site, _memory) = quick_site();
    let board = Board::new(&site);
    let graph: [(&str, &[&str]); 7] = [
        ("base", &[]),
        ("net", &["base"]),
        ("io", &["base"]),
        ("math", &[]),
        ("solver", &["net", "math"]),
        ("mesh", &["io", "math"]),
        ("app", &["solver", "mesh"]),
    ];
    for (name, depends) in graph {
        let script = format!(
            "echo {name} >> \"$BOARD/builds\"\nsleep 0.02\n\
             for below in $(echo \"$CMAKE_PREFIX_PATH\" | tr : ' '); do cmp data \"$below/data\"; done"
        );
        site.script(name, &format!("depends = {depends:?}"), &board.script(&script));
    }
    // This package depends on the whole graph and waits, which keeps the graph in use until the builds of the round are counted.
    site.script("user", "depends = [\"app\"]", &board.script("await go"));
    site.plain("unused", "");
    let mut dice = Random(2 << 32);
    for _ in 0..20 {
        clear_cache(&site.cache);
        clear(&board.0.join("builds"));
        clear(&board.0.join("go"));
        let unused = site.install("unused").prefix("unused");
        let user = board.start(&site, "install --json user");
        user.wait_until_it_says("@1.0");
        let mut installs: Vec<Background> = (1..16)
            .map(|_| {
                let [one, other] = [(); 2].map(|()| graph[dice.below(7) as usize].0);
                board.start(&site, &format!("install --json {one} {other}"))
            })
            .collect();
        loop {
            site.stack("cache gc --max-size 0").ok();
            if installs.iter_mut().all(Background::has_ended) {
                break;
            }
        }
        let mut runs: Vec<Run> = installs.into_iter().map(|install| install.finish().ok()).collect();
        board.post("go");
        runs.push(user.finish().ok());
        let mut builds = board.lines("builds");
        builds.sort();
        assert_eq!(builds, ["app", "base", "io", "math", "mesh", "net", "solver"]);
        assert_eq!(
            runs.iter().map(|run| run.with_status("built").len()).sum::<usize>(),
            graph.len() + 1
        );
        for (name, _) in &graph {
            assert_eq!(read(runs[15].prefix(name).join("data")), "one\n");
        }
        assert!(!unused.exists(), "the gc removed nothing");
        site.stack("cache verify").ok();
    }
}

/// A small tmpfs in its own mount namespace.
struct SmallDisk<'a> {
    site: &'a Site,
    path: PathBuf,
    namespace: Background,
}

impl<'a> SmallDisk<'a> {
    const PAGE: u64 = 4096;

    fn mount(site: &'a Site, path: PathBuf) -> Self {
        fs::create_dir(&path).unwrap();
        let mount = |then: &str| {
            let mut command = site.program("unshare");
            command
                .args([
                    "-rm",
                    "sh",
                    "-c",
                    &format!("mount -t tmpfs -o size=4m tmpfs \"$0\" && {then}"),
                ])
                .arg(&path);
            command
        };
        assert_eq!(
            run(&mut mount("true")).code,
            Some(0),
            "a small tmpfs needs user namespaces"
        );
        let namespace = Background::start(&mut mount("echo mounted >&2 && exec sleep 3600"));
        namespace.wait_until_it_says("mounted");
        Self { site, path, namespace }
    }

    fn seen_from_outside(&self, name: &str) -> PathBuf {
        format!("/proc/{}/root{}/{name}", self.namespace.id(), self.path.display()).into()
    }

    fn stack(&self, arguments: &str) -> Run {
        let mut command = self.site.program("nsenter");
        command.args([
            "-U",
            "-m",
            "--preserve-credentials",
            "-t",
            &self.namespace.id().to_string(),
            STACK,
        ]);
        run(command.args(arguments.split(' ')))
    }

    fn with_free_pages(&self, pages: u64, arguments: &str) -> Run {
        let path = self.seen_from_outside("filler");
        let mut filler = fs::File::create(&path).unwrap();
        filler.write_all(&vec![1; 5 << 20]).unwrap_err();
        filler
            .set_len(filler.metadata().unwrap().len() - pages * Self::PAGE)
            .unwrap();
        let run = self.stack(arguments);
        filler.set_len(0).unwrap();
        run
    }

    /// Runs the command with 0, 1, 2, … free pages until it succeeds. Returns the messages of all failures.
    fn fail_at_each_page(&self, arguments: &str, prepare: impl Fn(), check: impl Fn()) -> String {
        let mut messages = String::new();
        for pages in 0.. {
            prepare();
            let full = self.with_free_pages(pages, arguments);
            if full.code == Some(0) {
                check();
                break;
            }
            let case = format!(
                "`{arguments}` with {pages} free pages ended with {:?}:\n{}",
                full.code, full.stderr
            );
            assert!(matches!(full.code, Some(1 | 4 | 5)), "{case}");
            let names_the_cause = ["No space left", "is full"]
                .iter()
                .any(|cause| full.stderr.contains(cause));
            assert!(
                names_the_cause && full.stderr.contains(self.path.to_str().unwrap()),
                "{case}"
            );
            messages += &full.stderr;
            self.stack(arguments).ok();
            check();
        }
        messages
    }
}

#[test]
#[ignore = "it takes minutes"]
fn a_full_disk_in_each_phase_names_the_path_and_passes() {
    let mut site = Site::new();
    site.cache = site.top.join("disk/cache");
    let disk = SmallDisk::mount(&site, site.top.join("disk"));
    two_packages(&site, 12_000, 2);
    let empty = || clear_cache(&disk.seen_from_outside("cache"));
    let verify = || {
        disk.stack("prefix above").ok();
        disk.stack("cache verify").ok();
    };

    let messages = disk.fail_at_each_page("install above", empty, verify);
    assert!(
        messages.contains("cannot get the source") && messages.contains("failed in its"),
        "a phase was not reached"
    );

    let [roomy, tight] = [site.top.join("remote"), disk.path.join("remote")].map(|path| path.display().to_string());
    disk.stack(&format!("cache push above --remote {roomy}")).ok();
    assert!(
        !disk
            .fail_at_each_page(&format!("install above --cache-only --remote {roomy}"), empty, verify)
            .is_empty()
    );

    let restores = || {
        empty();
        disk.stack(&format!("install above --cache-only --remote {tight}")).ok();
        verify();
    };
    let push = format!("cache push above --remote {tight}");
    assert!(
        !disk
            .fail_at_each_page(&push, || clear(&disk.seen_from_outside("remote")), restores)
            .is_empty()
    );

    // `gc` is how users free space, so it must work on a full disk.
    disk.with_free_pages(0, "cache gc --max-size 0").ok();
    assert_ne!(disk.stack("prefix above").code, Some(0));
    disk.stack("install above").ok();
}
