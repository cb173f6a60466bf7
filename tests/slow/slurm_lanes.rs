//! Two lanes through Slurm on two nodes, from an empty cache to a program that runs.

use std::collections::BTreeSet;

use crate::support::{Site, bare, read, run, slurm::Cluster, write};

/// The project's lane `other` differs in one package. `built` has each name once for each build of it, in order.
/// Returns what the project's `hello-hpc` prints in each lane.
fn through_slurm(site: &Site, built: &[&str]) -> [String; 2] {
    assert!(!site.cache.exists());
    let cluster = Cluster::start();
    let stack =
        |arguments: &str| run(&mut cluster.command(site, &format!("{arguments} --json --slurm --all-lanes"))).ok();
    stack("cache warm --remote ../remote")
        .built(built)
        .says(&format!("{} pushed", built.len()));
    let installed = stack("install").built(&[]).json();

    let jobs = cluster.jobs();
    let mut done: Vec<_> = jobs
        .iter()
        .map(|job| (job.get("JobName").to_owned(), job.state()))
        .collect();
    let prefixes = installed["packages"]
        .as_array()
        .unwrap()
        .iter()
        .map(|package| package["prefix"].as_str().unwrap());
    let mut wanted: Vec<_> = prefixes
        .map(|prefix| (format!("stack-{}", prefix.rsplit('/').next().unwrap()), "COMPLETED"))
        .collect();
    done.sort();
    wanted.sort();
    assert_eq!(done, wanted);
    assert_eq!(
        jobs.iter().map(|job| job.get("NodeList")).collect::<BTreeSet<_>>(),
        BTreeSet::from(["n1", "n2"])
    );
    ["default", "other"].map(|lane| {
        let build = format!("build/{lane}");
        run(site
            .program("cmake")
            .args(["-B", &build, "--toolchain", &format!(".stack/{lane}/toolchain.cmake")]))
        .ok();
        run(site.program("cmake").args(["--build", &build, "--parallel", "2"])).ok();
        bare(site.work.join(build).join("hello-hpc"))
    })
}

#[test]
#[ignore = "builds the real libraries in an empty cache"]
fn the_real_stack_is_built_in_two_lanes_on_two_nodes() {
    let mut site = Site::real();
    site.cache = site.top.join("cache");
    site.copy("examples/hello-hpc", &site.work);
    // A developer's own run may have left these files there.
    run(site
        .program("rm")
        .args(["-rf", ".stack", "build", "stack.lock", "CMakeUserPresets.json"]))
    .ok();
    let manifest = site.work.join("stack.toml");
    write(
        &manifest,
        read(&manifest) + "\n[lanes.other]\nspecs = ['benchmark@1.9.1 ~shared']\nslurm.partition = 'two'\n",
    );
    for output in through_slurm(&site, &["benchmark", "benchmark", "boost", "gloo", "kokkos", "ucx"]) {
        assert_eq!(output.matches(": 5050 ok").count(), 6, "{output}");
    }
}

#[test]
#[ignore = "starts Slurm"]
fn tiny_libraries_are_built_in_two_lanes_on_two_nodes() {
    let site = Site::new();
    site.cmake_library("base", 1, &[]);
    let upstream = site.cmake_library("lib", 10, &["base"]);
    upstream.commit(&[("lib.c", "#include <base.h>\nint lib(void) { return 20 + base(); }\n")]);
    write(
        site.work.join("stack.toml"),
        "specs = ['lib']\n[lanes.other]\nspecs = ['lib@main']\nslurm.partition = 'two'\n",
    );
    write(site.work.join("main.c"), read(upstream.path.join("tool.c")));
    write(
        site.work.join("CMakeLists.txt"),
        "cmake_minimum_required(VERSION 3.16)\nproject(hello C)\nfind_package(base CONFIG REQUIRED)\nfind_package(lib CONFIG REQUIRED)\n\
         add_executable(hello-hpc main.c)\ntarget_link_libraries(hello-hpc lib::lib)\n",
    );
    assert_eq!(through_slurm(&site, &["base", "lib", "lib"]), ["11", "21"]);
}
