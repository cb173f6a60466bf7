//! After a signal or a failure, no child process survives, no partial prefix is visible, and the next run works.

use rustix::process::Signal;

use crate::support::{
    Site,
    background::{Background, Board, is_alive},
    wait_until,
};

/// This build installs one file and then waits. It has a plain child, a child that ignores signals, and a daemon in a new session.
const HARD_TO_STOP: &str = r#"
if [ ! -e "$BOARD/again" ]; then
    touch "$PREFIX/partial"
    echo "$TMPDIR" > "$BOARD/temporary"
    sleep 100 & echo $! >> "$BOARD/pids"
    (trap '' INT TERM HUP; exec sleep 100) & echo $! >> "$BOARD/pids"
    (setsid sleep 100 >/dev/null 2>&1 & echo $! >> "$BOARD/pids")
    echo $$ >> "$BOARD/pids"
    await never
fi"#;

/// Stops an install in mid-build, and returns its exit code.
fn stopped_by(stop: impl FnOnce(&Background)) -> Option<i32> {
    let site = Site::new();
    let board = Board::new(&site);
    site.script("slow", "", &board.script(HARD_TO_STOP));
    let install = board.start(&site, "install slow");
    let children = board.wait_for_lines("pids", 4);
    assert!(children.iter().all(|child| is_alive(child)));
    let temporary = std::path::PathBuf::from(&board.lines("temporary")[0]);
    assert!(temporary.is_absolute(), "the build has no TMPDIR");
    stop(&install);
    let code = install.finish().code;
    wait_until("every child is dead", || !children.iter().any(|child| is_alive(child)));
    wait_until("TMPDIR is gone", || !temporary.exists());
    assert!(!site.stack("list").ok().stdout.contains("slow"));
    assert_ne!(site.stack("prefix slow").code, Some(0));

    board.post("again");
    let prefix = site.install("slow").built(&["slow"]).prefix("slow");
    assert!(prefix.join("data").exists() && !prefix.join("partial").exists());
    code
}

#[test]
fn ctrl_c_stops_every_child_and_exits_130() {
    assert_eq!(stopped_by(|install| install.signal_group(Signal::INT)), Some(130));
}

#[test]
fn a_cancelled_job_stops_every_child() {
    assert_eq!(stopped_by(|install| install.signal(Signal::TERM)), Some(130));
}

#[test]
fn no_child_outlives_a_killed_stack() {
    assert_eq!(stopped_by(|install| install.signal(Signal::KILL)), None);
    assert_eq!(stopped_by(|install| install.signal_group(Signal::KILL)), None);
}

#[test]
fn a_daemon_of_a_good_build_does_not_live_on() {
    let site = Site::new();
    let board = Board::new(&site);
    site.script(
        "lib",
        "",
        &board.script("(setsid sleep 1000 & echo $! > \"$BOARD/pids\")"),
    );
    board.start(&site, "install lib").finish().ok();
    assert!(!is_alive(&board.lines("pids")[0]));
}

#[test]
fn a_failure_stops_the_other_builds() {
    let site = Site::new();
    let board = Board::new(&site);
    site.script(
        "slow",
        "",
        &board.script(&HARD_TO_STOP.replace("await never", "touch \"$BOARD/begun\"; await never")),
    );
    site.script("bad", "", &board.script("await begun; exit 1"));
    let run = board.start(&site, "install --json -j 2 slow bad").finish().exits(5);
    assert_eq!(
        [run.with_status("failed"), run.with_status("skipped")],
        [["bad"], ["slow"]]
    );
    assert!(!board.lines("pids").iter().any(|child| is_alive(child)));
}

#[test]
fn keep_going_builds_all_that_does_not_depend_on_a_failure() {
    let site = Site::new();
    site.script("bad", "", "exit 1");
    site.plain("above-bad", "depends = [\"bad\"]");
    site.plain("good", "");
    site.plain("above-good", "depends = [\"good\"]");
    let run = site
        .stack("install --json -j 1 --keep-going above-bad above-good")
        .exits(5);
    assert_eq!(
        [run.with_status("failed"), run.with_status("skipped")],
        [["bad"], ["above-bad"]]
    );
    run.built(&["above-good", "good"]);
}
