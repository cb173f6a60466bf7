//! Downloaded toolchains from the real channel, with the real libraries, on bare Debian systems.

use std::{
    fs,
    path::{Path, PathBuf},
};

use crate::{
    bare_machine::{BareMachine, REMOTE},
    communication::ON_ONE_MACHINE,
    shipped::Shipped,
    support::{
        Run, STACK, Site, bare, read,
        real::{in_repository, mirrors},
        remotes::files_naming,
        run, source, write,
    },
};

const CI: (&str, u32) = ("ci", 0);
const DEVELOPER: (&str, u32) = ("developer", 1234);
const WITH_A_LONGER_HOME: (&str, u32) = ("another.developer-with-a-longer-name", 4321);

const PORTABLE: &str = "\n[toolchain]\nportable = true\n";
const BUILD_PROJECT: &str = "stack run --locked -- cmake --preset stack-default
    stack run --locked -- cmake --build build/default --parallel 2";

/// Headers and libraries that the real stack looks for. A build fails or differs if it takes one of them.
fn plant(site: &Site) -> PathBuf {
    let headers = "numa.h bfd.h fuse.h zlib.h bzlib.h lzma.h zstd.h uv.h mpi.h hwloc.h cuda.h stdint.h infiniband/verbs.h \
                   hiredis/hiredis.h openssl/ssl.h perfmon/pfmlib.h unicode/uversion.h boost/version.hpp planted.h";
    for header in headers.split_whitespace() {
        for directory in ["include", "local/include"] {
            site.write(
                &format!("planted/{directory}/{header}"),
                "#error the host's header was used\n",
            );
        }
    }
    for library in [
        "numa", "z", "rt", "dl", "pthread", "uv", "hwloc", "ibverbs", "pfm", "stdc++",
    ] {
        site.write(
            &format!("planted/local/lib/lib{library}.so"),
            "the host's library was used\n",
        );
    }
    site.write(
        "planted/local/lib/pkgconfig/fuse3.pc",
        "Name: fuse3\nDescription: planted\nVersion: 3\nLibs: -lplanted\n",
    );
    site.write(
        "planted/local/lib/cmake/Threads/ThreadsConfig.cmake",
        "message(FATAL_ERROR \"the host's package was used\")\n",
    );
    for program in ["python3", "git", "ccache", "cmake", "gcc"] {
        site.write(
            &format!("planted/local/sbin/{program}"),
            "#!/bin/sh\necho the host\\'s program was used; exit 1\n",
        );
    }
    site.path("planted")
}

/// Copies a project of this repository to a machine, with `manifest` as its `stack.toml`.
fn check_out(site: &Site, machine: &BareMachine<'_>, project: &str, manifest: &str) {
    site.copy(project, &machine.project());
    machine.sh("rm -rf .stack build stack.lock CMakeUserPresets.json").ok();
    write(machine.project().join("stack.toml"), manifest);
}

fn copy_lock(from: &BareMachine<'_>, to: &BareMachine<'_>) {
    fs::copy(from.project().join("stack.lock"), to.project().join("stack.lock")).unwrap();
}

/// Warms the remote, and asserts that there is no warning and that everything is pushed.
#[track_caller]
fn warm(machine: &BareMachine<'_>, remote: &str, built: &[&str]) -> Run {
    let warmed = machine
        .sh(&format!(
            "stack lock >&2; stack cache warm --json --locked --remote {remote}"
        ))
        .ok()
        .built(built);
    assert!(!warmed.stderr.contains("warning"), "{}", warmed.stderr);
    for name in built {
        assert_eq!(warmed.field(name, "remote"), "pushed");
    }
    warmed
}

#[track_caller]
fn restore(machine: &BareMachine<'_>, remote: &str, names: &[&str]) -> Run {
    let restored = machine
        .sh(&format!("stack install --json --locked --cache-only --remote {remote}"))
        .ok()
        .restored(names);
    assert_eq!(
        files_naming(&machine.home.join(".cache/stack"), "/home/ci/"),
        Vec::<PathBuf>::new()
    );
    restored
}

fn files_below(prefix: &Path) -> Vec<PathBuf> {
    let entries = walkdir::WalkDir::new(prefix).sort_by_file_name().into_iter().flatten();
    entries
        .map(|entry| entry.path().strip_prefix(prefix).unwrap().to_owned())
        .collect()
}

/// A prefix that a machine has printed, as this test sees it.
fn outside(machine: &BareMachine<'_>, link: &Path) -> PathBuf {
    let translate = |path: &Path| machine.home.join(path.strip_prefix(&machine.home_inside).unwrap());
    translate(&fs::read_link(translate(link)).unwrap())
}

#[test]
#[ignore = "downloads a toolchain and builds UCX"]
fn a_machine_with_only_the_binary_builds_ucx_with_cuda() {
    let site = Site::real();
    let machine = BareMachine::new(&site, "trixie", CI);
    machine
        .sh("! command -v gcc && ! command -v make && ! command -v git && ! command -v nvcc")
        .ok();

    let installed = machine.sh("stack install --json ucx@1.13.1 +cuda").ok().built(&["ucx"]);
    assert_eq!(installed.field("cuda", "status"), "downloaded");
    let installed = installed.says("docs.nvidia.com/cuda/eula");
    assert!(!installed.stderr.contains("warning"), "{}", installed.stderr);
    let prefix = installed.prefix("ucx").display().to_string();
    machine
        .sh_offline(&format!("env -i {prefix}/bin/ucx_info -v; ls {prefix}/lib/ucx"))
        .ok()
        .prints("1.13.1")
        .prints("libuct_cuda.so");
    machine
        .sh_offline("stack install --json ucx@1.13.1 +cuda")
        .ok()
        .built(&[]);

    // Only the graph of UCC is asked for, so empty repositories stand in for its source and for the newest UCX.
    let graph_only = Site::new();
    let ucx: toml::Value = toml::from_str(&read(in_repository("recipes/ucx.toml"))).unwrap();
    let newest_ucx = ucx["source"]["versions"][0].as_str().unwrap();
    for (name, command, reference) in [
        ("ucc", "branch", "master".to_owned()),
        ("ucx", "tag", format!("v{newest_ucx}")),
    ] {
        graph_only.repo(name).commit(&[("README", "This is not the library.")]);
        graph_only.repo(name).git(&[command, &reference]);
    }
    let graph = BareMachine::new(&graph_only, "trixie", CI)
        .sh("stack resolve ucc@master +cuda")
        .ok();
    graph
        .prints("ucc@master")
        .prints(&format!("^ucx@{newest_ucx}"))
        .prints("^cuda@12.")
        .prints("gcc@");
}

#[test]
#[ignore = "builds PETSc, HDF5 and Open MPI, unless scripts/test-recipes has"]
fn heat_runs_on_two_processes_and_again_after_a_restore_on_a_bare_debian_11() {
    let mut site = Site::real().with_real_channel();
    site.cache = mirrors().with_file_name("recipe-cache");
    let laptop = BareMachine::new(&site, "bullseye", DEVELOPER);
    let script = format!(
        "{BUILD_PROJECT}
        stack run --locked -- env {} mpiexec -n 2 build/default/heat
        stack run --locked -- h5dump --dataset temperature --start 149,99 --count 1,1 --format %.3f temperature.h5",
        ON_ONE_MACHINE.map(|(name, value)| format!("{name}={value}")).join(" ")
    );
    // That point belongs to the second process.
    let is_right = |ran: Run| ran.ok().prints("40000 points on 2 processes").prints("(149,99): 0.715");

    site.copy("examples/heat", &site.work);
    site.stack("lock").ok();
    let warmed = site.stack("cache warm --json --locked --remote ../remote").ok();
    let script_here = script.replace("stack run", &format!("{STACK} run"));
    is_right(run(site.program("sh").args(["-ec", &script_here])));

    site.copy("examples/heat", &laptop.project());
    fs::copy(site.work.join("stack.lock"), laptop.project().join("stack.lock")).unwrap();
    let packages = warmed.json()["packages"].take();
    let names = packages
        .as_array()
        .unwrap()
        .iter()
        .map(|package| package["name"].as_str().unwrap());
    let mut names: Vec<&str> = names.collect();
    names.sort_unstable();
    restore(&laptop, REMOTE, &names);
    is_right(laptop.sh_offline(&script));

    let variables = ON_ONE_MACHINE.map(|(name, value)| format!("{name}={value}"));
    let shipped = Shipped::new(&site, &laptop, "mpiexec -n 2 heat");
    let solved = "40000 points on 2 processes";
    let script = format!("env {} bin/mpiexec -n 2 bin/heat", variables.join(" "));
    shipped.run_bundle(&script).ok().prints(solved);
    shipped.image.run(&site, &variables).ok().prints(solved);
}

#[test]
#[ignore = "downloads a toolchain and builds the real stack"]
fn hello_hpc_runs_from_a_moved_bundle_and_from_an_image() {
    let mut site = Site::real().with_real_channel();
    site.cache = mirrors().with_file_name("recipe-cache");
    let manifest = read(in_repository("examples/hello-hpc/stack.toml")) + PORTABLE;
    site.write("work/stack.toml", &manifest);
    site.stack("cache warm --remote ../remote").ok();

    let laptop = BareMachine::new(&site, "bullseye", DEVELOPER);
    check_out(&site, &laptop, "examples/hello-hpc", &manifest);
    fs::copy(site.work.join("stack.lock"), laptop.project().join("stack.lock")).unwrap();
    restore(&laptop, REMOTE, &["benchmark", "boost", "gloo", "kokkos", "ucx"]);
    laptop.sh_offline(BUILD_PROJECT).ok();
    let shipped = Shipped::new(&site, &laptop, "hello-hpc");
    for ran in [
        shipped.run_bundle("env -i bin/hello-hpc"),
        shipped.image.run(&site, &[]),
    ] {
        let output = ran.ok().stdout;
        assert_eq!(output.matches(": 5050 ok").count(), 6, "{output}");
    }
}

#[test]
#[ignore = "downloads a toolchain and builds the real stack twice"]
fn hello_hpc_is_built_once_and_runs_on_older_systems_whatever_the_host_has() {
    const LIBRARIES: [&str; 5] = ["benchmark", "boost", "gloo", "kokkos", "ucx"];
    let site = Site::real();
    let manifest = read(in_repository("examples/hello-hpc/stack.toml")) + PORTABLE;
    let hello_hpc = |machine: &BareMachine<'_>| check_out(&site, machine, "examples/hello-hpc", &manifest);
    let runs = |machine: &BareMachine<'_>| {
        machine.sh_offline(BUILD_PROJECT).ok();
        let output = machine.sh_offline("env -i build/default/hello-hpc").ok().stdout;
        assert_eq!(output.matches(": 5050 ok").count(), 6, "{output}");
    };

    let planted = plant(&site);
    let ci = BareMachine::new(&site, "trixie", CI).with_planted(&planted);
    hello_hpc(&ci);
    let warmed = warm(&ci, &format!("{REMOTE}/first"), &LIBRARIES);
    for (suite, user) in [("bullseye", DEVELOPER), ("bookworm", WITH_A_LONGER_HOME)] {
        let laptop = BareMachine::new(&site, suite, user);
        hello_hpc(&laptop);
        copy_lock(&ci, &laptop);
        restore(&laptop, &format!("{REMOTE}/first"), &LIBRARIES);
        runs(&laptop);
    }

    // Under Landlock the planted files exist for the builds, and cannot be read.
    let container = BareMachine::new(&site, "trixie", ("container", 0))
        .with_planted(&planted)
        .without_namespaces();
    hello_hpc(&container);
    copy_lock(&ci, &container);
    let in_container = warm(&container, &format!("{REMOTE}/second"), &LIBRARIES);
    for name in LIBRARIES {
        assert_eq!(in_container.hash(name), warmed.hash(name));
        assert_eq!(
            files_below(&outside(&container, &in_container.prefix(name))),
            files_below(&outside(&ci, &warmed.prefix(name)))
        );
    }
    let laptop = BareMachine::new(&site, "bullseye", DEVELOPER);
    laptop
        .sh("rm -rf build; stack uninstall --all benchmark boost gloo kokkos ucx")
        .ok();
    restore(&laptop, &format!("{REMOTE}/second"), &LIBRARIES);
    runs(&laptop);

    site.repo("greedy")
        .commit(&[("main.c", "#include </usr/local/include/planted.h>\n")]);
    let recipe = format!(
        "build = 'script'\nsteps = [['cc', '-c', 'main.c']]\n{}",
        source("greedy")
    );
    for (machine, cause) in [(&ci, "No such file or directory"), (&container, "Permission denied")] {
        write(machine.project().join("recipes/greedy.toml"), &recipe);
        machine
            .sh("stack install --portable --recipes recipes greedy@main")
            .fails(5, &[&format!("planted.h: {cause}"), "cannot read the machine's files"]);
    }
}

fn two_processes(program: &str) -> String {
    let variables = ON_ONE_MACHINE.map(|(name, value)| format!("{name}={value}")).join(" ");
    format!("stack run --locked -- env {variables} OMPI_MCA_pml=ob1 mpiexec -n 2 {program}")
}

#[test]
#[ignore = "downloads a toolchain and builds Gloo"]
fn gloo_over_a_prebuilt_open_mpi_is_restored_elsewhere_and_ucc_runs_a_collective() {
    let site = Site::real();
    let manifest = format!("specs = ['gloo +mpi']\nprebuilt = ['openmpi@5', 'ucc']\n{PORTABLE}");
    let ci = BareMachine::new(&site, "trixie", CI);
    check_out(&site, &ci, "tests/fixtures/gloo-allreduce", &manifest);
    warm(&ci, REMOTE, &["gloo"]);

    let laptop = BareMachine::new(&site, "bullseye", DEVELOPER);
    check_out(&site, &laptop, "tests/fixtures/gloo-allreduce", &manifest);
    copy_lock(&ci, &laptop);
    assert_eq!(
        restore(&laptop, REMOTE, &["gloo"]).with_status("downloaded"),
        ["openmpi", "ucc"]
    );
    laptop.sh_offline(BUILD_PROJECT).ok();
    let allreduce = laptop.sh_offline(&two_processes("build/default/gloo-allreduce")).ok();
    allreduce.prints("rank 0 of 2: ok").prints("rank 1 of 2: ok");

    check_out(&site, &laptop, "tests/fixtures/ucc-allreduce", &manifest);
    copy_lock(&ci, &laptop);
    laptop.sh_offline(BUILD_PROJECT).ok();
    let collective = laptop.sh_offline(&two_processes("build/default/ucc-allreduce")).ok();
    collective.prints("rank 0: 3\n").prints("rank 1: 3\n");
}

#[test]
#[ignore = "downloads CUDA and builds Kokkos"]
fn kokkos_builds_with_the_downloaded_nvcc_and_a_kernel_compiles_against_it() {
    let site = Site::real();
    let manifest = format!("specs = ['kokkos@3.4.01 +cuda cuda_arch=70']\n{PORTABLE}");
    let ci = BareMachine::new(&site, "trixie", CI);
    check_out(&site, &ci, "tests/fixtures/kokkos-reduce", &manifest);
    warm(&ci, REMOTE, &["kokkos"]);

    let laptop = BareMachine::new(&site, "bookworm", DEVELOPER);
    check_out(&site, &laptop, "tests/fixtures/kokkos-reduce", &manifest);
    copy_lock(&ci, &laptop);
    restore(&laptop, REMOTE, &["kokkos"]);
    laptop.sh_offline(BUILD_PROJECT).ok();
    let program = "build/default/kokkos-reduce";
    laptop
        .sh_offline(&format!("stack run --locked -- cuobjdump --list-elf {program}"))
        .ok()
        .prints("sm_70");
    let dynamic = laptop
        .sh_offline(&format!("stack run --locked -- readelf -d {program}"))
        .ok()
        .stdout;
    assert!(!dynamic.contains("stubs"), "{dynamic}");
}

#[test]
#[ignore = "downloads Clang, and builds zlib and benchmark"]
fn the_downloaded_clang_builds_c_and_cxx_that_run_without_the_compiler() {
    let site = Site::real();
    let machine = BareMachine::new(&site, "bookworm", CI);
    let specs = "--portable %clang zlib@1.3.1 benchmark@1.9.1 +shared";
    let installed = machine
        .sh(&format!("stack install --json {specs}"))
        .ok()
        .built(&["benchmark", "zlib"]);
    assert!(!installed.stderr.contains("warning"), "{}", installed.stderr);
    let program = "#include <iostream>\n#include <omp.h>\n#include <zlib.h>\n\
                   int main() { std::cout << zlibVersion() << ' ' << (omp_get_max_threads() > 0) << std::endl; }\n";
    write(machine.project().join("main.cpp"), program);
    write(machine.project().join("main.f90"), "print '(i0)', 6 * 7\nend\n");
    let zlib = installed.prefix("zlib").display().to_string();
    let compile = format!(
        "$CXX -fopenmp main.cpp $(pkg-config --cflags --libs zlib) -Wl,-rpath,{zlib}/lib -o cxx; $FC main.f90 -o fortran"
    );
    machine.sh(&format!("stack run {specs} -- sh -ec '{compile}'")).ok();
    machine.sh("stack uninstall clang").ok();
    machine
        .sh_offline("env -i ./cxx; env -i ./fortran")
        .ok()
        .prints("1.3.1 1\n42\n");
}

/// CMake tells the linker about no library that is private and is reached through an interface library.
#[test]
#[ignore = "downloads a toolchain"]
fn the_downloaded_linker_finds_a_private_library_of_a_package_and_of_a_project() {
    let project = "cmake_minimum_required(VERSION 3.16)\nproject(layers C)\n\
        add_library(inner SHARED inner.c)\nadd_library(outer SHARED outer.c)\nadd_executable(tool tool.c)\n\
        add_library(between INTERFACE)\ntarget_link_libraries(between INTERFACE inner)\n\
        target_link_libraries(outer PRIVATE between)\ntarget_link_libraries(tool outer)\n\
        install(TARGETS inner outer tool)\n";
    let files = [
        ("CMakeLists.txt", project),
        ("inner.c", "int inner(void) { return 41; }\n"),
        ("outer.c", "int inner(void);\nint outer(void) { return inner() + 1; }\n"),
        (
            "tool.c",
            "#include <stdio.h>\nint outer(void);\nint main(void) { printf(\"%d\", outer()); }\n",
        ),
    ];
    let mut site = Site::new().with_real_channel();
    site.set_env("STACK_PORTABLE", "1");
    site.package("layers", "build = 'cmake'\nlanguages = ['c']", &files);
    assert_eq!(bare(site.install("layers").prefix("layers").join("bin/tool")), "42");

    for (name, content) in files {
        write(site.work.join(name), content);
    }
    let script = format!("cmake -B build $({STACK} cmake-args layers) && cmake --build build");
    run(site.command("run layers -- sh -ec").arg(script)).ok();
    assert_eq!(bare(site.work.join("build/tool")), "42");
}
