//! The scheduler: what runs at the same time, what a failure cancels, and references to build-only dependencies.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    net::{TcpListener, TcpStream},
    path::{Path, PathBuf},
    thread,
};

use serde_json::{Value, json};

use crate::support::{
    PATH, Site,
    background::{Background, Board},
    read,
    remotes::{files_in, spoil},
    wait_until, write,
};

/// Serves `../remote` over HTTP and returns the URL. The archive of `package` is sent only when the board has `release`.
fn serve_withholding(site: &Site, board: &Board, package: &str) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let (remote, withheld, release) = (
        site.path("remote"),
        site.remote_files(package).1,
        board.0.join("release"),
    );
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let (remote, withheld, release) = (remote.clone(), withheld.clone(), release.clone());
            thread::spawn(move || answer(stream, &remote, &withheld, &release));
        }
    });
    url
}

fn answer(mut stream: TcpStream, remote: &Path, withheld: &Path, release: &Path) -> std::io::Result<()> {
    let head: Vec<String> = BufReader::new(&stream)
        .lines()
        .map_while(Result::ok)
        .take_while(|line| !line.is_empty())
        .collect();
    let file = remote.join(
        head.first()
            .and_then(|line| line.split(' ').nth(1))
            .unwrap_or("/")
            .trim_start_matches('/'),
    );
    if file == withheld {
        wait_until("the archive is released", || release.exists());
    }
    let (status, body) = fs::read(file).map_or((404, Vec::new()), |body| (200, body));
    write!(
        stream,
        "HTTP/1.1 {status} Test\r\nContent-Length: {}\r\nConnection: close\r\n\r\n",
        body.len()
    )?;
    stream.write_all(&body)
}

/// Installs into the empty cache `../b`, from a remote that never times out.
fn start_install(site: &Site, board: &Board, url: &str, specs: &str) -> Background {
    let mut command = site.command(&format!(
        "install --json {specs} --allow-unsigned --cache-dir ../b --remote {url}"
    ));
    Background::start(command.env("CCACHE_DIR", &board.0).env("STACK_REMOTE_TIMEOUT", "600"))
}

/// The names of the packages that are published in a cache.
fn published(cache: PathBuf) -> Vec<String> {
    let name = |link: &PathBuf| {
        link.file_name()
            .unwrap()
            .to_str()
            .unwrap()
            .split('-')
            .next()
            .unwrap()
            .to_owned()
    };
    files_in(&cache.join("store")).iter().map(name).collect()
}

fn key_of(site: &Site, name: &str) -> Value {
    json!({ "name": name, "version": "1.0", "hash": site.resolve(name).hash(name) })
}

/// Adds a reference to the record of `package` in `../remote`.
fn add_reference_to_record(site: &Site, package: &str, reference: Value) {
    let (path, _) = site.remote_files(package);
    let mut record: Value = serde_json::from_str(&read(&path)).unwrap();
    record["entry"]["needs"].as_array_mut().unwrap().push(reference);
    write(path, record.to_string());
}

/// In the remote of this site, `top` refers to its build-only dependency `tool`.
fn site_with_reference() -> Site {
    let site = Site::with_pushed_graph();
    add_reference_to_record(&site, "top", key_of(&site, "tool"));
    site
}

#[test]
fn a_build_starts_while_an_unrelated_restore_is_running() {
    let site = Site::with_pushed_graph();
    let board = Board::new(&site);
    // `aside` needs a restore of its own, and only its build releases the archive of `base`.
    site.script("aside", "depends = ['tool']", &board.script("touch \"$BOARD/release\""));
    let url = serve_withholding(&site, &board, "base");
    let run = start_install(&site, &board, &url, "top aside").finish();
    run.ok().built(&["aside"]).restored(&["base", "tool", "top"]).warns(0);
}

#[test]
fn restores_run_together_and_are_published_after_their_references() {
    let site = site_with_reference();
    let board = Board::new(&site);
    let install = start_install(&site, &board, &serve_withholding(&site, &board, "tool"), "top");
    install.wait_until_it_says("Restored base@1.0");
    wait_until("top is unpacked", || !files_in(&site.path("b/entries/top")).is_empty());
    assert_eq!(published(site.path("b")), ["base"]);
    board.post("release");
    let run = install.finish().ok().restored(&["base", "tool", "top"]);
    assert!(
        run.stderr.find("Restored tool") < run.stderr.find("Restored top"),
        "{}",
        run.stderr
    );
}

#[test]
fn a_restore_is_repeated_after_its_damaged_dependency_is_built() {
    let site = Site::with_pushed_graph();
    spoil(&site.remote_files("base").1);
    let arguments = "top --remote ../remote --cache-dir ../b";
    site.stack(&format!("install --json --cache-only {arguments}"))
        .exits(6)
        .restored(&[]);
    assert_eq!(published(site.path("b")), [""; 0]);
    let run = site.install(arguments).built(&["base"]).restored(&["top"]);
    assert_eq!(run.with_status("skipped"), ["tool"]);
}

#[test]
fn a_failure_ends_the_wait_for_another_process() {
    let site = Site::new();
    let board = Board::new(&site);
    site.script("slow", "", &board.script("echo $$ >> \"$BOARD/builds\"; await go"));
    site.script("bad", "", &board.script("await fail; exit 1"));
    let other = board.start(&site, "install --json slow");
    board.wait_for_lines("builds", 1);
    let failing = board.start(&site, "install --json slow bad");
    failing.wait_until_it_says("which is installing slow@1.0");
    board.post("fail");
    let failed = failing.finish().exits(5);
    assert_eq!(
        [failed.with_status("failed"), failed.with_status("skipped")],
        [["bad"], ["slow"]]
    );
    board.post("go");
    other.finish().ok().built(&["slow"]);
}

#[test]
fn a_failure_stops_the_builds_and_still_pushes_what_was_built() {
    let site = Site::new();
    let board = Board::new(&site);
    site.plain("base", "");
    site.script(
        "endless",
        "depends = ['base']",
        &board.script("touch \"$BOARD/started\"; await never"),
    );
    site.script("bad", "", &board.script("await started; exit 1"));
    let failed = board
        .start(&site, "cache warm --json endless bad -j2 --remote ../remote")
        .finish()
        .exits(5);
    assert_eq!(
        [failed.field("base", "remote"), failed.field("endless", "status")],
        ["pushed", "skipped"]
    );
}

#[test]
fn a_referenced_build_dependency_is_built_if_no_remote_has_it() {
    let site = site_with_reference();
    fs::remove_file(site.remote_files("tool").0).unwrap();
    let arguments = "top --remote ../remote --cache-dir ../b";
    site.stack(&format!("install --json --cache-only {arguments}"))
        .exits(6)
        .restored(&["base"])
        .says("tool@1.0: ");
    site.install(arguments).built(&["tool"]).restored(&["top"]);
}

#[test]
fn a_reference_of_a_present_prefix_is_installed_again() {
    let site = site_with_reference();
    let arguments = "top --remote ../remote --cache-dir ../b";
    let link = site
        .install(arguments)
        .restored(&["base", "tool", "top"])
        .prefix("tool");
    fs::remove_file(link).unwrap();
    site.stack("cache push top --remote ../second --cache-dir ../b")
        .exits(1)
        .says("not pushed: tool@1.0");
    site.install(arguments).restored(&["tool"]).built(&[]);
}

#[test]
fn warm_pushes_the_references_of_what_it_pushes_or_finds_on_the_remote() {
    let site = site_with_reference();
    let run = site.stack("cache warm --json top --remote ../second --remote ../remote --cache-dir ../b");
    run.ok().restored(&["base", "tool", "top"]).says("3 pushed");
    fs::remove_file(site.remote_files("tool").0).unwrap();
    let run = site.stack("cache warm --json top --remote ../remote --cache-dir ../c");
    run.ok().built(&["tool"]).restored(&[]).says("1 pushed");
}

#[test]
fn a_reference_outside_the_plan_is_restored_or_named() {
    let site = Site::with_pushed_graph();
    add_reference_to_record(&site, "base", key_of(&site, "tool"));
    site.install("base --remote ../remote --cache-dir ../b")
        .restored(&["base"]);
    assert_eq!(published(site.path("b")), ["base", "tool"]);
    fs::remove_file(site.remote_files("tool").0).unwrap();
    site.stack("install base --remote ../remote --cache-dir ../c")
        .exits(6)
        .says("tool@1.0 /");
    assert_eq!(published(site.path("c")), [""; 0]);
}

#[test]
fn records_that_refer_to_each_other_do_not_block_a_restore() {
    let site = Site::with_pushed_graph();
    add_reference_to_record(&site, "base", key_of(&site, "top"));
    add_reference_to_record(&site, "base", key_of(&site, "base"));
    let install = Background::start(&mut site.command("install --json top --remote ../remote --cache-dir ../b"));
    install.finish().ok().restored(&["base", "top"]);
}

/// Runs `install --slurm` with stand-ins for Slurm's programs. They log their arguments in files of their own names.
fn install_with_fake_slurm(site: &Site, sbatch: &str, squeue: &str, specs: &str) -> crate::support::Run {
    for (name, script) in [("sinfo", ""), ("sbatch", sbatch), ("squeue", squeue), ("scancel", "")] {
        site.write(
            &format!("bin/{name}"),
            format!("#!/bin/sh\ncd {}\necho \"$@\" >>{name}\n{script}\n", site.top.display()),
        );
    }
    site.stack_with(
        &[("PATH", format!("{}:{PATH}", site.path_text("bin")))],
        &format!("install --json --slurm {specs}"),
    )
}

#[test]
fn slurm_jobs_wait_for_their_dependencies_and_are_cancelled_with_them() {
    let site = Site::new();
    site.plain("base", "");
    site.plain("middle", "depends = ['base']");
    site.plain("top", "build-depends = ['middle']");
    let squeue = "[ $(wc -l <sbatch) = 3 ] && state=FAILED || state=RUNNING\n\
                  printf '%s\\n' \"1|$state|n1|None\" '2|PENDING||Dependency' '3|PENDING||Dependency'";
    let run = install_with_fake_slurm(&site, "wc -l <sbatch", squeue, "top")
        .exits(5)
        .says("it needs base@1.0");
    assert_eq!(run.with_status("skipped"), ["middle", "top"]);
    let submitted = site.read("sbatch");
    let dependencies = submitted
        .lines()
        .map(|line| line.split(' ').find_map(|word| word.strip_prefix("--dependency=")));
    assert_eq!(
        Vec::from_iter(dependencies),
        [None, Some("afterok:1"), Some("afterok:2")]
    );
    assert_eq!(site.read("scancel"), "--quiet 2 3\n");
}

#[test]
fn a_rejection_that_applies_to_every_slurm_job_is_shown_once() {
    let site = Site::with_graph();
    let run = install_with_fake_slurm(&site, "echo 'invalid partition' >&2; exit 1", "", "top").exits(1);
    assert_eq!(run.stderr.matches("invalid partition").count(), 1, "{}", run.stderr);
    assert_eq!(run.with_status("failed"), ["base", "tool"]);
    assert_eq!(site.read("sbatch").lines().count(), 2);
}

#[test]
fn a_source_that_cannot_be_fetched_cancels_the_submitted_slurm_jobs() {
    let site = Site::new();
    site.plain("good", "");
    // The server answers only after the job of `good` is queued.
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, sha256) = (listener.local_addr().unwrap(), "0".repeat(64));
    let release = format!("{{ version = '1.0', url = 'http://{address}/gone.tar', sha256 = '{sha256}' }}");
    site.plain("gone", "");
    site.edit("recipes/gone.toml", "[\"1.0\"]", &format!("[{release}]"));
    let (empty, submitted) = (site.path("empty"), site.path("sbatch"));
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let _ = answer(stream, &empty, &empty.join("gone.tar"), &submitted);
        }
    });
    let run = install_with_fake_slurm(&site, "echo 7", "echo '7|RUNNING|n1|None'", "good gone").exits(4);
    assert_eq!(
        [run.with_status("failed"), run.with_status("skipped")],
        [["gone"], ["good"]]
    );
    assert_eq!(site.read("scancel"), "--quiet 7\n");
}

#[test]
fn the_most_verbose_log_has_the_directory_and_the_exit_status_of_a_process() {
    let site = Site::new();
    site.script("lib", "", "exit 7");
    let run = site.stack("install -vv lib").exits(5).says("run sh -e build.sh");
    let line = run
        .stderr
        .lines()
        .find(|line| line.contains(" exited with code 7 after "));
    assert!(
        line.is_some_and(|line| line.contains("debug sh in /") && line.contains("/lib-1.0-")),
        "{}",
        run.stderr
    );
}
