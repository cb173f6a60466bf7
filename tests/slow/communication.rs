//! MPI, Gloo, Kokkos on CUDA and their dependencies, each called by a small program.

use std::{
    path::{Path, PathBuf},
    process::Stdio,
};

use crate::{
    libraries::{build, dynamic_section},
    support::{
        Run, STACK, Site, bare, conda,
        examples::Example,
        read,
        real::{cuda, in_repository},
        remotes::files_naming,
        run,
        servers::Server,
        write,
    },
};

const OPEN_MPI: &str = "openmpi@4.1.4 +ucx ^ucx@1.13.1 ^hwloc@2.9.0";

/// These variables let Open MPI 4 and 5 run as root, on one core, with no ssh, and with messages on loopback or in shared memory.
pub const ON_ONE_MACHINE: [(&str, &str); 8] = [
    ("OMPI_ALLOW_RUN_AS_ROOT", "1"),
    ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"),
    ("OMPI_MCA_rmaps_base_oversubscribe", "1"),
    ("PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe"),
    ("OMPI_MCA_plm", "isolated"),
    ("OMPI_MCA_btl", "self,tcp"),
    ("OMPI_MCA_btl_tcp_if_include", "lo"),
    ("UCX_TLS", "self,posix"),
];

/// A site with a cache of its own, into which `specs` were restored, and in which no file names the first cache.
fn restored_elsewhere(first: &Site, specs: &str, names: &[&str]) -> Site {
    let remote = first.top.join("remote");
    first
        .stack(&format!("cache push {specs} --remote {}", remote.display()))
        .ok();
    let mut second = Site::real();
    second.cache = second.top.join("another/cache");
    second
        .install(&format!("{specs} --cache-only --remote {}", remote.display()))
        .restored(names);
    assert_eq!(
        files_naming(&second.cache, first.cache.to_str().unwrap()),
        Vec::<PathBuf>::new()
    );
    second
}

/// Compiles with the MPI's own wrapper, and returns what two processes print. Only the full paths lead to the prefix.
fn two_processes(site: &Site, mpi: &Path, options: &str) -> Run {
    let source = in_repository("tests/fixtures/mpi-allreduce/main.c");
    run(site
        .program(mpi.join("bin/mpicc"))
        .arg(source)
        .args(["-o", "allreduce"]))
    .ok();
    let mut launch = site.program(mpi.join("bin/mpiexec"));
    launch
        .envs(ON_ONE_MACHINE)
        .args(options.split(' '))
        .args(["-n", "2", "./allreduce"]);
    run(&mut launch).ok().prints("2 processes add up to 3\n")
}

/// Asserts that a memory map contains each of these libraries, and only from the site's cache.
#[track_caller]
fn loads_from_cache(site: &Site, map: &str, libraries: &[&str]) {
    for library in libraries {
        let lines: Vec<&str> = map
            .lines()
            .filter(|line| line.contains(&format!("/{library}.so")))
            .collect();
        let is_own = |line: &&str| line.contains(&format!(" {}/", site.cache.display()));
        assert!(!lines.is_empty() && lines.iter().all(is_own), "{library} in:\n{map}");
    }
}

/// What `tests/fixtures/calls/NAME.c` prints, linked through these pkg-config modules.
fn call(site: &Site, specs: &str, name: &str, modules: &str) -> String {
    let (source, lib) = (
        in_repository(&format!("tests/fixtures/calls/{name}.c")),
        site.install(specs).prefix(name),
    );
    let (source, lib) = (source.display(), lib.display());
    let script = format!("$CC {source} $(pkg-config --cflags --libs {modules}) -Wl,-rpath,{lib}/lib -o {name}");
    run(site.command(&format!("run {specs} -- sh -c")).arg(script)).ok();
    bare(site.work.join(name))
}

#[test]
#[ignore = "builds real libraries"]
fn open_mpi_runs_two_processes_over_ucx_also_after_a_restore_elsewhere() {
    let first = Site::real();
    let installed = first.install(OPEN_MPI);
    assert!(!installed.stderr.contains("warning"), "{}", installed.stderr);
    let second = restored_elsewhere(&first, OPEN_MPI, &["hwloc", "libevent", "openmpi", "ucx"]);
    // Open MPI takes UCX only with InfiniBand unless it is told otherwise.
    let options = "--mca pml ucx --mca pml_ucx_tls any --mca pml_ucx_devices any --mca pml_base_verbose 10 \
                   --mca oob_tcp_if_include lo";
    for site in [&first, &second] {
        let job = two_processes(site, &site.install(OPEN_MPI).prefix("openmpi"), options);
        assert_eq!(
            job.stderr.matches("select: component ucx selected").count(),
            2,
            "{}",
            job.stderr
        );
        loads_from_cache(
            site,
            &job.stdout,
            &["libmpi", "mca_pml_ucx", "libucp", "libhwloc", "libevent_core-2.1"],
        );
    }
}

#[test]
#[ignore = "builds real libraries"]
fn mpich_runs_two_processes_over_sockets() {
    let site = Site::real();
    let mpich = site
        .install("mpich@4.0.2 device=sock ~romio ^hwloc@2.9.0")
        .prefix("mpich");
    let job = two_processes(&site, &mpich, "-launcher fork -iface lo -hosts 127.0.0.1");
    loads_from_cache(&site, &job.stdout, &["libmpi", "libhwloc"]);
}

/// Debian's and conda's builds have variants that the tests do not build. They show that each install check tells on from off.
#[test]
#[ignore = "needs Debian's and conda's MPI"]
fn the_install_checks_of_variants_work_on_debians_and_condas_builds() {
    let site = Site::real();
    let ask = |spec: &str, prefix: &Path| {
        let name = spec.split(' ').next().unwrap();
        site.stack(&format!("resolve {spec} --external {name}={}", prefix.display()))
    };
    let (debian, openmpi, mpich) = (Path::new("/usr"), conda("openmpi"), conda("mpich"));
    ask("openmpi +ucx +libfabric +fortran +romio", debian).ok();
    ask("openmpi +cuda", debian)
        .exits(3)
        .says("does not contain `openmpi +cuda`");
    ask("openmpi +ucx +ucc +libfabric +cuda +fortran +romio", &openmpi).ok();
    ask("mpich device=ofi +romio +fortran", &mpich).ok();
    ask("mpich device=sock", &mpich)
        .exits(3)
        .says("does not contain `mpich device=sock`");
    ask("ucx +cuda +verbs +rdmacm +cma +mt", &openmpi).ok();
    ask("ucc +cuda +nccl", &openmpi).ok();
    ask("ucx +rocm", &openmpi).exits(3).says("does not contain `ucx +rocm`");
}

#[test]
#[ignore = "builds real libraries"]
fn hwloc_counts_the_processors_and_libevent_wakes_a_reader() {
    let site = Site::real();
    assert_eq!(call(&site, "hwloc@2.9.0", "hwloc", "hwloc"), bare("/usr/bin/nproc"));
    assert_eq!(call(&site, "libevent@2.1.12", "libevent", "libevent_core"), "woken");
}

#[test]
#[ignore = "builds real libraries"]
fn rdma_core_is_called_and_libfabric_over_it_opens_a_domain() {
    let site = Site::real();
    let names = call(&site, "rdma-core@56.1", "rdma-core", "libibverbs librdmacm");
    assert_eq!(names, "active RDMA_CM_EVENT_ESTABLISHED");
    assert_eq!(
        call(
            &site,
            "libfabric@2.1.0 +verbs ^rdma-core@56.1",
            "libfabric",
            "libfabric"
        ),
        "tcp lo"
    );
}

#[test]
#[ignore = "builds real libraries"]
fn gloo_meets_through_a_real_redis() {
    let site = Site::real();
    let program = build(&site, "gloo +redis ^hiredis@1.2.0", "tests/fixtures/gloo-redis").join("gloo-redis");
    let redis = Server::redis();
    let port = redis.port.to_string();
    let keys = || {
        run(site
            .program("redis-cli")
            .args(["-h", "127.0.0.1", "-p", &port, "dbsize"]))
        .ok()
        .stdout
    };
    assert_eq!(keys(), "0\n");
    let start = |rank: &str| {
        site.program(&program)
            .args([port.as_str(), rank])
            .stdout(Stdio::piped())
            .spawn()
            .unwrap()
    };
    for (rank, process) in ["0", "1"].map(start).into_iter().enumerate() {
        assert_eq!(
            Run::from(process.wait_with_output().unwrap()).ok().stdout,
            format!("rank {rank}: 41\n")
        );
    }
    assert_ne!(keys(), "0\n");
}

#[test]
#[ignore = "builds real libraries"]
fn gloo_builds_with_cuda_and_no_gpu() {
    let site = Site::real();
    let gloo = site
        .install(&format!("gloo +shared +cuda cuda_arch=70 {}", cuda()))
        .prefix("gloo");
    let library = gloo.join("lib/libgloo_cuda.so");
    assert!(!dynamic_section(&site, &library).contains("stubs"));
    // -r resolves every symbol, as a program that starts would.
    let loaded = run(site.program("ldd").arg("-r").arg(&library)).ok().stdout;
    assert!(
        !loaded.contains("not found") && !loaded.contains("undefined"),
        "{loaded}"
    );
    let runtime = loaded.lines().find(|line| line.contains("libcudart")).unwrap();
    assert!(runtime.contains(conda("cuda").to_str().unwrap()), "{loaded}");
}

#[test]
#[ignore = "builds real libraries"]
fn a_cuda_program_links_against_kokkos_with_no_gpu_also_after_a_restore_elsewhere() {
    let first = Site::real();
    let specs = format!("kokkos@3.4.01 +cuda cuda_arch=70 {}", cuda());
    first.install(&specs);
    for site in [&first, &restored_elsewhere(&first, &specs, &["kokkos"])] {
        let directory = build(site, &specs, "tests/fixtures/kokkos-reduce");
        let program = directory.join("kokkos-reduce");
        let dynamic = dynamic_section(site, &program);
        let runpath = dynamic.lines().find(|line| line.contains("RUNPATH")).unwrap();
        assert!(
            runpath.contains(conda("cuda").to_str().unwrap()) && !runpath.contains("stubs"),
            "{dynamic}"
        );
        // The program's own kernel, and not only the library's, was compiled for the GPU.
        let object = directory.join("CMakeFiles/kokkos-reduce.dir/main.cpp.o");
        run(site.program("readelf").arg("-SW").arg(object))
            .ok()
            .prints(".nv_fatbin");
        if site.cache != first.cache {
            assert_eq!(
                files_naming(&directory, first.cache.to_str().unwrap()),
                Vec::<PathBuf>::new()
            );
        }
    }
}

/// Builds an example's program as its README says, with no warning from CMake.
fn example(name: &str, lane: &str) -> Site {
    let mut site = Site::real().with_real_channel();
    site.set_env("STACK_LANE", lane);
    site.copy_example(name);
    // The sources of the other lanes are not in the mirrors, so those lanes stay locked against stand-ins.
    let mut lock: toml_edit::DocumentMut = read(Example::lock(name).site.work.join("stack.lock")).parse().unwrap();
    lock["lanes"].as_table_mut().unwrap().remove(lane).unwrap();
    write(site.work.join("stack.lock"), lock.to_string());
    let script = format!("{STACK} run -- cmake -B build $({STACK} cmake-args) && {STACK} run -- cmake --build build");
    let built = run(site.program("sh").args(["-ec", &script])).ok();
    assert!(!built.stderr.contains("CMake Warning"), "{}", built.stderr);
    site
}

#[test]
#[ignore = "builds real libraries"]
fn the_cylon_example_counts_rows_with_the_ucx_that_was_built() {
    let site = example("cylon", "without-ucc");
    let mut launch = site.command("run -- mpiexec --mca pml ob1 -n 2 build/row-count");
    run(launch.envs(ON_ONE_MACHINE))
        .ok()
        .prints("300 rows in 2 processes, UCX 1.13.1\n");
}

#[test]
#[ignore = "builds real libraries"]
fn the_arborx_example_counts_neighbours() {
    let site = example("arborx", "kokkos-3");
    let search = run(site
        .program("build/neighbours")
        .args(["--radius", "5", "--benchmark_min_time=1x"]));
    search.ok().prints("Serial: 26 neighbours\n").prints("\nsearch ");
}
