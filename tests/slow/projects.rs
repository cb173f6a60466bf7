//! `examples/hello-hpc` as a project. Each test locks a copy, since the mirrors' commits are not upstream's.

use std::{fs, path::Path};

use crate::support::{Repo, STACK, Site, bare, conda, read, real, run, write};

const LIBRARIES: [&str; 5] = ["benchmark", "boost", "gloo", "kokkos", "ucx"];

fn hello_hpc() -> Site {
    let site = Site::real();
    site.copy_example("hello-hpc");
    site
}

#[track_caller]
fn builds_and_runs(site: &Site, cmake: &Path, configure: &str, build: &str) {
    run(site
        .program(cmake)
        .args(configure.split_whitespace())
        .env("STACK_EXECUTABLE", STACK))
    .ok();
    run(site.program(cmake).args(["--build", build, "--parallel", "2"])).ok();
    assert_eq!(
        bare(site.work.join(build).join("hello-hpc"))
            .matches(": 5050 ok")
            .count(),
        6
    );
}

#[test]
#[ignore = "builds the real libraries"]
fn hello_hpc_builds_and_runs_through_each_of_the_four_ways() {
    let site = hello_hpc();
    let (system, newest) = (Path::new("cmake"), conda("cmake4").join("bin/cmake"));
    site.install("");
    builds_and_runs(
        &site,
        system,
        "-B build/file --toolchain .stack/default/toolchain.cmake",
        "build/file",
    );
    builds_and_runs(&site, &newest, "--preset stack-default", "build/default");
    builds_and_runs(
        &site,
        system,
        &format!("-B build/args {}", site.stack("cmake-args").ok().stdout),
        "build/args",
    );

    site.stack("init --cmake").ok();
    fs::remove_dir_all(site.work.join(".stack")).unwrap();
    let lists = site.work.join("CMakeLists.txt");
    write(
        &lists,
        read(&lists).replace("\nproject(", "\ninclude(stack.cmake)\nproject("),
    );
    builds_and_runs(&site, &newest, "-B build/include", "build/include");
}

/// One test, so that a single empty cache shows both the locked commit and the offline build.
#[test]
#[ignore = "builds the real libraries in an empty cache, and UCX twice"]
fn a_locked_fork_of_ucx_is_built_offline_from_a_mirror_and_moves_only_on_update() {
    let mut site = hello_hpc();
    let fork = Repo {
        path: site.mirror.join("ucx.git"),
    };
    fs::remove_file(&fork.path).unwrap();
    run(site
        .program("git")
        .args(["clone", "-q"])
        .arg(real::mirrors().join("ucx.git"))
        .arg(&fork.path))
    .ok();
    fork.git(&["checkout", "-q", "-b", "fix", "v1.13.1"]);
    let header = "src/ucp/api/ucp.h";
    let mark = |text: &str| fork.commit(&[(header, &format!("{}/* {text} */\n", read(fork.path.join(header))))]);
    let locked = mark("locked");
    site.plain("above", "depends = ['ucx']");
    site.cache = site.top.join("laptop");
    site.stack("add above --source 'ucx=https://stack.invalid/fork/ucx.git#fix=1.13.1'")
        .ok();
    let moved = mark("moved");

    site.cache = site.top.join("login-node");
    site.stack("mirror --locked ../carried").ok();
    site.cache = site.top.join("cluster");
    let first = site
        .install("--locked --offline --git-mirror ../carried")
        .built(&[&["above"], &LIBRARIES[..]].concat());
    assert_eq!(first.field("ucx", "commit"), locked);
    assert!(read(first.prefix("ucx").join("include/ucp/api/ucp.h")).ends_with("/* locked */\n"));
    let configure = "-B build --toolchain .stack/default/toolchain.cmake";
    builds_and_runs(&site, Path::new("cmake"), configure, "build");

    site.stack("update ucx")
        .ok()
        .prints(&format!("{} → fix {} (1 commit)", &locked[..10], &moved[..10]));
    let second = site.install("--locked").built(&["above", "ucx"]);
    assert!(read(second.prefix("ucx").join("include/ucp/api/ucp.h")).ends_with("/* moved */\n"));
    builds_and_runs(&site, Path::new("cmake"), configure, "build");
    let found = read(site.work.join("build/CMakeCache.txt"));
    assert!(found.contains(&second.hash("ucx")[..16]) && !found.contains(&first.hash("ucx")[..16]));
}
