//! Several processes on one cache, and file systems without locks.

use rustix::process::Signal;

use crate::support::{Site, background::Board, run, write};

const GATED: &str = "echo $$ >> \"$BOARD/builds\"; await go";

#[test]
fn a_second_process_names_the_holder_and_builds_nothing_twice() {
    let site = Site::new();
    let board = Board::new(&site);
    site.script("slow", "", &board.script(GATED));
    site.plain("left", "depends = [\"slow\"]");
    site.plain("right", "depends = [\"slow\"]");
    let first = board.start(&site, "install --json left");
    board.wait_for_lines("builds", 1);
    let second = board.start(&site, "install --json right");
    second.wait_until_it_says(&format!("for process {} on ", first.id()));
    board.post("go");
    first.finish().ok().built(&["left", "slow"]);
    second.finish().ok().says("slow@1.0").built(&["right"]);
    assert_eq!(board.lines("builds").len(), 1);
}

#[test]
fn a_lock_ends_with_its_killed_holder() {
    let site = Site::new();
    let board = Board::new(&site);
    site.script("slow", "", &board.script(GATED));
    let holder = board.start(&site, "install slow");
    board.wait_for_lines("builds", 1);
    let waiter = board.start(&site, "install --json slow");
    waiter.wait_until_it_says("Waiting");
    holder.signal(Signal::KILL);
    board.wait_for_lines("builds", 2);
    board.post("go");
    waiter.finish().ok().built(&["slow"]);
}

#[test]
fn ctrl_c_on_a_waiter_leaves_the_holder_alone() {
    let site = Site::new();
    let board = Board::new(&site);
    site.script("slow", "", &board.script(GATED));
    let holder = board.start(&site, "install --json slow");
    board.wait_for_lines("builds", 1);
    let waiter = board.start(&site, "install slow");
    waiter.wait_until_it_says("Waiting");
    waiter.signal_group(Signal::INT);
    waiter.finish().exits(130);
    board.post("go");
    holder.finish().ok().built(&["slow"]);
}

#[test]
fn without_locks_reading_works_and_installing_names_the_setting() {
    for cause in ["ENOLCK", "ENOSYS"] {
        let site = Site::new();
        let shim = format!("#include <errno.h>\nint flock(int file, int how) {{ errno = {cause}; return -1; }}\n");
        write(site.work.join("shim.c"), shim);
        run(site.program("cc").args(["-shared", "-fPIC", "-o", "shim.so", "shim.c"])).ok();
        let lockless = |arguments: &str, setting: &str| {
            run(site
                .command(arguments)
                .env("LD_PRELOAD", site.work.join("shim.so"))
                .env("STACK_NO_LOCKS", setting))
        };
        site.plain("old", "");
        site.plain("new", "depends = [\"old\"]");
        site.install("old");
        for reading in ["list", "prefix old", "resolve new", "install old", "log old"] {
            lockless(reading, "").ok().prints("old");
        }
        lockless("install new", "")
            .exits(1)
            .says(site.cache.to_str().unwrap())
            .says("STACK_NO_LOCKS=1");
        lockless("install --json new", "1").ok().built(&["new"]);
    }
}
