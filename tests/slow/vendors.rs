//! Externals, detected in the real packages of NVIDIA, Intel and AMD, and the examples that use them.

use std::path::PathBuf;

use crate::support::{
    Repo, Site, bare, conda,
    real::{cuda, in_repository},
    run,
};

/// The prefix that one of the scripts makes for `name`.
fn made_by(script: &str, name: &str) -> PathBuf {
    let mut command = std::process::Command::new(in_repository("scripts").join(script));
    run(command.arg(name)).ok().stdout.trim().into()
}

#[test]
#[ignore = "needs NVIDIA's wheel"]
fn cudnn_is_found_in_an_active_venv() {
    let (site, venv) = (Site::new(), made_by("python-env", "cudnn"));
    let resolve = |specs: &str| {
        run(site
            .command(&format!("resolve --json {specs}"))
            .env("VIRTUAL_ENV", &venv))
    };
    assert!(
        resolve("cudnn")
            .ok()
            .detected("cudnn", "9.1.0")
            .prefix("cudnn")
            .starts_with(&venv)
    );
    resolve("cudnn@8").exits(3).says("9.1.0");
}

#[test]
#[ignore = "needs Intel's wheels"]
fn intels_libraries_are_found_in_an_active_venv_with_their_variants() {
    let (site, venv) = (Site::new(), made_by("python-env", "oneapi"));
    let specs = "onedal +sycl oneapi-mpi onetbb +malloc +hwloc oneccl +mpi --external onetbb --external oneccl";
    let mut graph = run(site
        .command(&format!("resolve --json {specs}"))
        .env("VIRTUAL_ENV", &venv))
    .ok();
    for (name, version) in [
        ("onedal", "2023.0.0"),
        ("oneapi-mpi", "2021.8.0"),
        ("onetbb", "2021.8.0"),
        ("oneccl", "2021.8.0"),
    ] {
        graph = graph.detected(name, version);
        assert_eq!(graph.prefix(name), venv);
    }
}

#[test]
#[ignore = "needs Intel's wheels"]
fn a_cmake_package_that_needs_mpi_builds_with_intels() {
    let (site, venv) = (Site::new(), made_by("python-env", "oneapi"));
    let lists = "cmake_minimum_required(VERSION 3.16)\nproject(app C)\nfind_package(MPI REQUIRED)\n\
                 add_executable(app app.c)\ntarget_link_libraries(app MPI::MPI_C)\ninstall(TARGETS app)\n";
    let program = "#include <mpi.h>\n#include <stdio.h>\nint main(void) {\n\
                   char text[MPI_MAX_LIBRARY_VERSION_STRING]; int length;\n\
                   MPI_Get_library_version(text, &length); puts(text); }\n";
    let keys = "build = 'cmake'\nlanguages = ['c']\ndepends = ['mpi']";
    site.package("app", keys, &[("CMakeLists.txt", lists), ("app.c", program)]);
    let installed = site.install(&format!("app ^oneapi-mpi --external oneapi-mpi={}", venv.display()));
    let printed = bare(installed.prefix("app").join("bin/app"));
    assert!(printed.starts_with("Intel(R) MPI Library 2021.8"), "{printed}");
}

#[test]
#[ignore = "needs conda's MPI"]
fn communication_libraries_are_found_in_an_active_conda_environment() {
    let site = Site::new();
    for (name, environment) in [
        ("mpich", "mpich"),
        ("ucx", "openmpi"),
        ("ucc", "openmpi"),
        ("hwloc", "openmpi"),
    ] {
        let mut resolve = site.command(&format!("resolve --json {name} --external {name}"));
        assert_eq!(
            run(resolve.env("CONDA_PREFIX", conda(environment))).ok().prefix(name),
            conda(environment)
        );
    }
}

#[test]
#[ignore = "needs Debian's ROCm packages"]
fn rocm_is_found_as_debian_lays_it_out() {
    let (site, prefix) = (Site::new(), made_by("debian-files", "rocm"));
    let graph = run(site.command("resolve --json rocm").env("ROCM_PATH", &prefix)).ok();
    assert_eq!(graph.detected("rocm", "5.2").prefix("rocm"), prefix);
}

#[test]
#[ignore = "builds real libraries"]
fn the_mxnet_example_links_openblas_cudnn_protobuf_and_zeromq() {
    let (site, venv) = (Site::real(), made_by("python-env", "cudnn"));
    site.copy_example("mxnet");
    // A lock covers every lane. The versions of the other lanes are not in the mirrors, so they are locked and never built.
    for (name, tag) in [("openblas", "v0.3.10"), ("zeromq", "v4.3.5")] {
        let copy = Repo {
            path: site.mirror.join(format!("{name}.git")),
        };
        let mirror = copy.path.canonicalize().unwrap();
        std::fs::remove_file(&copy.path).unwrap();
        run(site
            .program("git")
            .args(["clone", "-q", "--bare"])
            .arg(mirror)
            .arg(&copy.path))
        .ok();
        copy.git(&["tag", tag, &copy.git(&["commit-tree", "-m", "Stand-in", "HEAD^{tree}"])]);
    }
    run(site
        .command(&format!("install --lane local {}", cuda()))
        .env("VIRTUAL_ENV", &venv))
    .ok();
    run(site
        .program("cmake")
        .args(["-B", "build", "--toolchain", ".stack/local/toolchain.cmake"]))
    .ok();
    run(site.program("cmake").args(["--build", "build"])).ok();
    let printed = bare(site.work.join("build/check"));
    for line in ["MAX_THREADS=256: ok", "cuDNN 90100: ok", "protobuf over ZeroMQ: ok"] {
        assert!(printed.contains(line), "{printed}");
    }
    let loaded = run(site.program("ldd").arg("build/check")).ok().stdout;
    for name in ["libopenblas.", "libprotobuf.", "libzmq.", "libz."] {
        let is_ours = |line: &str| line.contains(name) && line.contains(site.cache.to_str().unwrap());
        assert!(loaded.lines().any(is_ours), "{name}\n{loaded}");
    }
}

#[test]
#[ignore = "builds oneTBB, and needs Intel's wheels"]
fn the_oap_mllib_example_sums_over_two_processes_with_either_onetbb() {
    let (site, venv) = (Site::real(), made_by("python-env", "oneapi"));
    site.copy_example("oap-mllib");
    for (lane, onetbb) in [("default", &venv), ("tbb-from-source", &site.cache)] {
        let in_lane = |command: &str| {
            run(site
                .command(&format!("run --lane {lane} -- {command}"))
                .env("VIRTUAL_ENV", &venv))
            .ok()
        };
        in_lane("make --always-make");
        let loaded = in_lane("ldd check").stdout;
        let is_chosen = |line: &str| line.contains("libtbb.so") && line.contains(onetbb.to_str().unwrap());
        assert!(loaded.lines().any(is_chosen), "{loaded}");
        // This runs in its own network namespace, because Intel's launcher and libraries listen on whatever interface they find.
        let job = "CCL_KVS_IFACE=lo I_MPI_DEBUG=1 \
            timeout 120 mpiexec -launcher fork -hosts 127.0.0.1 -localhost 127.0.0.1 -n 2 ./check";
        in_lane(&format!(
            "unshare -rn sh -c 'PATH=$PATH:/usr/sbin; ip link set lo up; {job}'"
        ))
        .prints("2 processes with oneTBB 2021.8: 5050")
        .prints("-impi");
    }
}
