//! How many jobs run at once, as the jobs themselves count it, and the message when memory runs out.

use crate::support::{Site, background::Board, read, run, write};

const RECORDS_ITS_JOBS: &str =
    "build = \"script\"\nlanguages = []\nsteps = [[\"sh\", \"-c\", \"echo {{ jobs }} > $PREFIX/jobs\"]]";

/// A make package of six jobs. Each job logs its start and its end, and none ends until `together` have started.
fn counting_package(site: &Site, board: &Board, name: &str, keys: &str, together: usize) {
    let job = format!(
        "cd {}\necho + >> jobs\nuntil [ $(grep -c + jobs) -ge {together} ]; do sleep 0.02; done\nsleep 0.1\necho - >> jobs\n",
        board.0.display()
    );
    let makefile = "all: 1 2 3 4 5 6\n1 2 3 4 5 6:\n\tsh job.sh && touch $@\ninstall:\n\tcp 1 $(PREFIX)\n";
    site.package(
        name,
        &format!("build = \"make\"\nlanguages = []\n{keys}"),
        &[("Makefile", makefile), ("job.sh", &job)],
    );
}

fn most_at_once(board: &Board) -> i32 {
    let (mut running, mut most) = (0, 0);
    for line in board.lines("jobs") {
        running += if line == "+" { 1 } else { -1 };
        most = most.max(running);
    }
    most
}

#[test]
fn one_budget_applies_to_all_builds() {
    for (packages, jobs) in [("a", 4), ("a b c", 4), ("a b c", 2), ("a b", 1)] {
        let site = Site::new();
        let board = Board::new(&site);
        for name in packages.split(' ') {
            counting_package(&site, &board, name, "", jobs);
        }
        board
            .start(&site, &format!("install -j {jobs} {packages}"))
            .finish()
            .ok();
        assert_eq!(most_at_once(&board), jobs as i32, "{packages}");
    }
}

#[test]
fn memory_per_job_lowers_the_count_of_its_package() {
    let site = Site::new();
    let board = Board::new(&site);
    counting_package(&site, &board, "hungry", "memory-per-job = \"100TiB\"", 1);
    board.start(&site, "install -j 4 hungry").finish().ok();
    assert_eq!(most_at_once(&board), 1);
}

#[test]
fn the_default_follows_the_affinity_mask() {
    let site = Site::new();
    site.package("lib", RECORDS_ITS_JOBS, &[("data", "")]);
    let allowed = rustix::thread::sched_getaffinity(None).unwrap();
    let cpu = (0..).find(|cpu| allowed.is_set(*cpu)).unwrap().to_string();
    let pinned = run(site
        .program("taskset")
        .args(["-c", &cpu, crate::support::STACK, "install", "--json", "lib"]));
    assert_eq!(read(pinned.ok().prefix("lib").join("jobs")), "1\n");
}

#[test]
fn the_default_follows_the_cpu_quota_and_the_memory_of_the_cgroup() {
    // This writes the files of cgroup v1 and v2. It runs in a mount namespace, so that no real cgroup is touched.
    const CGROUP: &str = r#"mount -t tmpfs none /sys/fs/cgroup && cd /sys/fs/cgroup
        for group in $(awk -F: '{ print "./" $2 $3 }' /proc/self/cgroup); do
            mkdir -p $group && cd $group && touch cgroup.controllers
            echo $QUOTA 100000 > cpu.max; echo $QUOTA > cpu.cfs_quota_us; echo 100000 > cpu.cfs_period_us
            echo $MEMORY | tee memory.max > memory.limit_in_bytes
            cd /sys/fs/cgroup
        done
        exec "$0" install --json lib"#;
    let most = std::thread::available_parallelism().unwrap().get().min(2);
    for (cpus, gibibytes, jobs) in [(2, 8_u64, most), (1, 8, 1), (2, 1, 1)] {
        let site = Site::new();
        site.package("lib", RECORDS_ITS_JOBS, &[("data", "")]);
        let mut command = site.program("unshare");
        command
            .env("QUOTA", (cpus * 100_000).to_string())
            .env("MEMORY", (gibibytes << 30).to_string());
        let limited = run(command.args(["-rm", "sh", "-ec", CGROUP, crate::support::STACK]));
        assert_eq!(
            read(limited.ok().prefix("lib").join("jobs")),
            format!("{jobs}\n"),
            "{cpus} CPUs, {gibibytes} GiB"
        );
    }
}

#[test]
fn a_killed_compiler_is_called_a_lack_of_memory() {
    let site = Site::new();
    // The real driver reports the death of its back end, as it does after the kernel's out-of-memory killer.
    write(site.top.join("back-end/cc1"), "#!/bin/sh\nkill -9 $$\n");
    let makefile = format!("all:\n\tgcc -B{}/back-end/ -c lib.c\n", site.top.display());
    site.package(
        "lib",
        "build = \"make\"\nlanguages = []",
        &[("Makefile", &makefile), ("lib.c", "")],
    );
    site.stack("install -j 8 lib")
        .exits(5)
        .says("lack of memory")
        .says("`-j 4`");

    site.script("shell", "", "sh -c 'kill -9 $$'");
    site.stack("install -j 2 shell")
        .exits(5)
        .says("lack of memory")
        .says("`-j 1`");
    site.script("broken", "", "exit 1");
    assert!(!site.stack("install broken").exits(5).stderr.contains("memory"));
}
