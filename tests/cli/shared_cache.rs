//! One cache with several users. The tests need root to become other users.

use std::{
    fs::Permissions,
    os::unix::fs::{PermissionsExt, chown},
    process::Command,
};

use rustix::process::Signal;

use crate::{
    removals::wait_for_removals,
    support::{
        Run, STACK, Site,
        background::{Background, Board},
        read, run, write,
    },
};

const GROUP: u32 = 61000;
const FIRST: u32 = 61001;
const SECOND: u32 = 61002;

/// A site that other users can enter, with a `stack` that they can run.
fn open_site() -> Site {
    let site = Site::new();
    std::fs::set_permissions(&site.top, Permissions::from_mode(0o755)).unwrap();
    run(site
        .program("install")
        .args(["-m", "755", STACK])
        .arg(site.top.join("stack")))
    .ok();
    site
}

/// `stack` as a user whose own group is not the shared one, and whose umask shares nothing.
fn command_of(user: u32, site: &Site, arguments: &str) -> Command {
    let mut command = site.program("setpriv");
    command.args([
        format!("--reuid={user}"),
        format!("--regid={user}"),
        format!("--groups={GROUP}"),
    ]);
    command
        .args(["sh", "-c", "umask 077; exec \"$0\" \"$@\""])
        .arg(site.top.join("stack"));
    command.args(shlex::split(arguments).unwrap());
    command
}

fn stack_of(user: u32, site: &Site, arguments: &str) -> Run {
    run(&mut command_of(user, site, arguments))
}

fn share(directory: &std::path::Path) {
    std::fs::create_dir_all(directory).unwrap();
    chown(directory, None, Some(GROUP)).unwrap();
    std::fs::set_permissions(directory, Permissions::from_mode(0o2770)).unwrap();
}

#[test]
#[ignore = "needs root, to become other users"]
fn others_can_use_a_read_only_cache() {
    let site = open_site();
    site.plain("below", "");
    site.plain("above", "depends = [\"below\"]");
    site.plain("absent", "");
    let prefix = site.install("above").prefix("above");
    assert_eq!(
        stack_of(FIRST, &site, "install --json above")
            .ok()
            .with_status("present"),
        ["above", "below"]
    );
    stack_of(FIRST, &site, "prefix above")
        .ok()
        .prints(prefix.to_str().unwrap());
    stack_of(FIRST, &site, "list").ok().prints("below");
    stack_of(FIRST, &site, "install absent")
        .exits(1)
        .says(site.cache.to_str().unwrap())
        .says("--cache-dir");
    stack_of(FIRST, &site, "uninstall above")
        .exits(1)
        .says(site.cache.to_str().unwrap());
    assert_eq!(read(prefix.join("data")), "one\n");
}

#[test]
#[ignore = "needs root, to become other users"]
fn a_group_shares_a_writable_cache_whatever_the_umask() {
    let site = open_site();
    share(&site.cache);
    site.script(
        "below",
        "",
        "install -d -m 755 \"$PREFIX\" \"$PREFIX/share\"\ninstall -m 600 data \"$PREFIX/share\"\n",
    );
    site.script(
        "above",
        "depends = [\"below\"]",
        "cp \"$CMAKE_PREFIX_PATH/share/data\" \"$PREFIX\"\n",
    );
    stack_of(FIRST, &site, "install --json below").ok().built(&["below"]);
    stack_of(SECOND, &site, "install --json above").ok().built(&["above"]);
    stack_of(SECOND, &site, "uninstall below --dependents").ok();
    stack_of(SECOND, &site, "install --json below").ok().built(&["below"]);
    stack_of(FIRST, &site, "install --json above").ok().built(&["above"]);
}

#[test]
fn a_shared_cache_leaves_the_umask_of_everything_else_alone() {
    let site = Site::new();
    std::fs::create_dir(&site.cache).unwrap();
    std::fs::set_permissions(&site.cache, Permissions::from_mode(0o2770)).unwrap();
    site.plain("lib", "");
    write(site.work.join("stack.toml"), "specs = [\"lib\"]\n");
    let script =
        "umask 077; chmod 600 stack.toml && $0 install && $0 cache push --remote remote && $0 run -- sh -c umask";
    run(site.program("sh").args(["-c", script, STACK])).ok().prints("0077");
    wait_for_removals(&site);
    let open = run(site
        .program("find")
        .args(["-mindepth", "1", "!", "-type", "l", "-perm", "/077"]))
    .ok()
    .stdout;
    assert_eq!(open, "");
}

#[test]
fn a_build_in_a_shared_cache_opens_nothing_else_in_tmp_to_the_group() {
    let site = Site::new();
    std::fs::create_dir(&site.cache).unwrap();
    std::fs::set_permissions(&site.cache, Permissions::from_mode(0o2770)).unwrap();
    site.plain("lib", "");
    // The test has a `/tmp` of its own, so a failure harms nothing else. The binary and the site are carried over.
    let script = r#"exec 3<"$0"; cd "$1"; mount -t tmpfs none /tmp; mkdir "$1"; mount --no-canonicalize --rbind . "$1"; cd "$1/work"
        cat <&3 >/tmp/stack; chmod +x /tmp/stack; mkdir -m 700 /tmp/private
        /tmp/stack install lib >&2; stat -c %a /tmp /tmp/private"#;
    let mut command = site.program("unshare");
    let modes = run(command.args(["-rm", "sh", "-ec", script, STACK]).arg(&site.top))
        .ok()
        .stdout;
    assert_eq!(modes, "1777\n700\n");
}

#[test]
#[ignore = "needs root, to become other users"]
fn a_member_of_the_group_takes_over_the_killed_build_of_another() {
    let site = open_site();
    let board = Board::new(&site);
    share(&site.cache);
    share(&board.0);
    let script = "mkdir -m 700 closed \"$PREFIX/closed\"\ntouch closed/file \"$PREFIX/closed/file\"\n\
                  echo >> \"$BOARD/$(id -u)\"\nawait go";
    site.script("slow", "", &board.script(script));
    let start = |user| Background::start(command_of(user, &site, "install --json slow").env("CCACHE_DIR", &board.0));
    let holder = start(FIRST);
    board.wait_for_lines(&FIRST.to_string(), 1);
    let waiter = start(SECOND);
    waiter.wait_until_it_says(&format!("for process {}", holder.id()));
    holder.signal(Signal::KILL);
    holder.finish();
    board.post("go");
    waiter.finish().ok().built(&["slow"]);
}

#[test]
#[ignore = "needs root, to become other users"]
fn members_of_a_group_build_and_restore_equal_files_whether_or_not_they_may_link_them() {
    let site = open_site();
    share(&site.cache);
    share(&site.path("remote"));
    site.plain("one", "");
    site.plain("two", "");
    site.plain("above", "depends = ['one', 'two']");
    stack_of(FIRST, &site, "install one").ok();
    stack_of(SECOND, &site, "cache warm two --remote ../remote").ok();
    stack_of(FIRST, &site, "uninstall two").ok();
    stack_of(SECOND, &site, "install --json above --remote ../remote")
        .ok()
        .restored(&["two"])
        .built(&["above"]);
    stack_of(FIRST, &site, "cache verify").ok().says("3 intact");
    stack_of(SECOND, &site, "cache gc --max-size 0").ok().prints("one-1.0");
}

#[test]
#[ignore = "needs root, to become other users"]
fn cmake_args_works_with_a_read_only_cache() {
    let site = open_site();
    site.plain("lib", "");
    let prefix = site.install("lib").prefix("lib");
    share(&site.path("home"));
    let argument = stack_of(FIRST, &site, "cmake-args lib").ok().stdout;
    let file = argument.split_whitespace().next().unwrap().split_once('=').unwrap().1;
    assert!(read(file).contains(prefix.to_str().unwrap()));
}

#[test]
#[ignore = "needs root, to become other users"]
fn a_low_limit_on_processes_is_named() {
    // No other test's processes count against the limit of this user.
    const ALONE: u32 = 61003;
    let site = open_site();
    share(&site.cache);
    site.script("lib", "", "for i in $(seq 200); do echo $i >\"$PREFIX/$i\"; done");
    site.stack("cache warm lib --remote ../remote --cache-dir ../other")
        .ok();
    let server = crate::support::servers::Mock::new(&site.path("remote"), crate::support::servers::Fault::Status(404));
    for limit in [1, 2, 3, 4, 5, 6, 8] {
        for remote in [server.url.as_str(), "../remote"] {
            let inner = command_of(ALONE, &site, &format!("install lib --allow-unsigned --remote {remote}"));
            let mut limited = site.program("prlimit");
            let run = run(limited
                .arg(format!("--nproc={limit}"))
                .arg(inner.get_program())
                .args(inner.get_args()));
            let is_named = ["ulimit -u", "fork"].iter().any(|text| run.stderr.contains(text));
            assert!(
                !run.stderr.contains("panicked") && (run.code == Some(0) || is_named),
                "{limit}: {}",
                run.stderr
            );
            site.stack("cache gc --max-size 0").ok();
        }
    }
}
