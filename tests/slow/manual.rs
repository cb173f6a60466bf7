//! The manual's first pages, followed with the real libraries and the real channel.

use std::fs;

use crate::support::{
    Repo, Run, Site, bare,
    manual::{Page, WITH_REAL_LIBRARIES},
    read, real, run,
};

/// Runs a page, and asserts that it succeeds and prints what it shows.
#[track_caller]
fn follow(site: &Site, path: &str) -> Run {
    let page = Page::read(path);
    let run = site.follow(&page.script().unwrap());
    let differences = page.differences(&run);
    assert!(differences.is_empty(), "{}", differences.join("\n"));
    run
}

/// The fork's branch points at the release, so the test reuses that build.
fn with_fork() -> Site {
    let site = Site::real().with_real_channel();
    let fork = Repo {
        path: site.mirror.join("kokkos.git"),
    };
    fs::remove_file(&fork.path).unwrap();
    let upstream = real::mirrors().join("kokkos.git");
    run(site
        .program("git")
        .args(["clone", "-q", "--bare"])
        .arg(upstream)
        .arg(&fork.path))
    .ok();
    fork.git(&["branch", "my-fix", "3.4.01"]);
    site
}

#[test]
#[ignore = "builds real libraries"]
fn the_readme_installs_a_library_and_configures_a_project_with_a_fork() {
    let site = with_fork();
    site.copy("tests/fixtures/kokkos-reduce", &site.work);
    follow(&site, WITH_REAL_LIBRARIES[0]);
    assert!(read(site.work.join("stack.lock")).contains("my-fix"));
    site.stack("run -- cmake --build build/default").ok();
    assert!(bare(site.work.join("build/default/kokkos-reduce")).contains("OpenMP: 333833500 ok"));
}

#[test]
#[ignore = "builds real libraries"]
fn getting_started_ends_with_a_program_a_fork_and_a_restore() {
    let site = with_fork();
    follow(&site, WITH_REAL_LIBRARIES[1])
        .prints("libkokkoscore.so")
        .says("1 restored");
    assert!(read(site.work.join("stack.lock")).contains("my-fix"));
}

#[test]
#[ignore = "downloads a toolchain and builds Gloo"]
fn the_page_on_portable_toolchains_restores_gloo_and_downloads_open_mpi() {
    let site = Site::real().with_real_channel();
    follow(&site, WITH_REAL_LIBRARIES[2])
        .says("1 restored")
        .prints("conda-forge gcc");
}
