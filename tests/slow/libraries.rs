//! The built-in recipes on the real libraries.

use std::path::{Path, PathBuf};

use crate::support::{
    Site, bare, conda, read,
    real::{STACK_SPECS, cuda, in_repository},
    run, write,
};

/// Builds a CMake project of this repository in the environment of `specs`, and returns its build directory.
pub fn build(site: &Site, specs: &str, project: &str) -> PathBuf {
    let directory = tempfile::tempdir_in(&site.top).unwrap().keep();
    let definitions = site.stack(&format!("cmake-args {specs}")).ok().stdout;
    let script = format!(
        "cmake -S {} -B {1} {2} && cmake --build {1} -j2",
        in_repository(project).display(),
        directory.display(),
        definitions.replace('\n', " ").replace(';', "\\;")
    );
    run(site.command(&format!("run {specs} -- sh -c")).arg(script)).ok();
    directory
}

pub fn dynamic_section(site: &Site, file: &Path) -> String {
    run(site.program("readelf").arg("-d").arg(file)).ok().stdout
}

#[test]
#[ignore = "builds real libraries"]
fn the_whole_stack_builds_and_a_program_runs_against_it() {
    let site = Site::real();
    site.install(STACK_SPECS);
    site.install(STACK_SPECS).built(&[]);
    let printed = bare(build(&site, STACK_SPECS, "examples/hello-hpc").join("hello-hpc")).to_lowercase();
    for name in ["ucx", "gloo", "kokkos", "boost", "benchmark"] {
        assert!(printed.contains(name), "{printed}");
    }
}

#[test]
#[ignore = "builds real libraries"]
fn ucx_builds_with_cuda_and_no_gpu() {
    let site = Site::real();
    let module = site
        .install(&format!("ucx@1.13 +cuda {}", cuda()))
        .prefix("ucx")
        .join("lib/ucx/libuct_cuda.so");
    assert!(!dynamic_section(&site, &module).contains("stubs"));
    let loaded = run(site.program("ldd").arg(&module)).ok().stdout;
    assert!(
        loaded
            .lines()
            .any(|line| line.contains("libcudart") && line.contains(conda("cuda").to_str().unwrap())),
        "{loaded}"
    );
}

#[test]
#[ignore = "builds real libraries"]
fn the_ucc_recipe_builds_a_stand_in_over_the_real_ucx() {
    let site = Site::real();
    let stand_in = site.repo("ucc");
    site.copy("tests/fixtures/ucc-stand-in", &stand_in.path);
    stand_in.git(&["checkout", "-q", "-b", "master"]);
    let commit = stand_in.commit(&[]);
    let specs = format!("ucc@master +cuda cuda_arch=70,80 ^ucx@master {}", cuda());
    let graph = site.resolve(&specs);
    assert_eq!(graph.field("ucc", "commit"), commit);
    assert_eq!(graph.package("ucc")["depends"], serde_json::json!(["cuda", "ucx"]));
    assert_eq!(
        (
            graph.package("ucx")["variants"]["cuda"].clone(),
            graph.field("cuda", "status")
        ),
        (true.into(), "external".into())
    );
    let installed = site.install(&specs);
    let transport = dynamic_section(&site, &installed.prefix("ucc").join("lib/ucc/libucc_tl_cuda.so"));
    assert!(
        transport.contains("libnvidia-ml.so.1") && !transport.contains("stubs"),
        "{transport}"
    );
    site.stack(&format!("uninstall /{}", installed.hash("ucc"))).ok();
}

#[test]
#[ignore = "needs the CUDA toolkit"]
fn a_library_that_needs_the_driver_can_be_linked_without_one() {
    let site = Site::new();
    let keys = |depends: &str, command: &str| {
        format!(
            "build = \"script\"\ndepends = [\"{depends}\"]\nsteps = [[\"sh\", \"-c\", \"mkdir $PREFIX/lib; $CC $CFLAGS $CPPFLAGS x.c $LDFLAGS {command}\"]]"
        )
    };
    site.package(
        "gpu",
        &keys("cuda", "-shared -lcuda -o $PREFIX/lib/libgpu.so"),
        &[("x.c", "#include <cuda.h>\nint gpu(void) { return cuInit(0); }\n")],
    );
    site.package(
        "app",
        &keys("gpu", "-lgpu -o $PREFIX/app"),
        &[("x.c", "int gpu(void);\nint main(void) { return gpu(); }\n")],
    );
    let installed = site.install(&format!("app {}", cuda()));
    assert!(!installed.stderr.contains("warning"), "{}", installed.stderr);
    assert!(!dynamic_section(&site, &installed.prefix("app").join("app")).contains("stubs"));
}

#[test]
#[ignore = "builds real libraries"]
fn gloo_allreduces_over_debians_and_condas_open_mpi() {
    let site = Site::real();
    let hashes = [PathBuf::from("/usr"), conda("openmpi")].map(|mpi| {
        let specs = format!("gloo +mpi +shared --external openmpi={}", mpi.display());
        let installed = site.install(&specs);
        let directory = build(&site, &specs, "tests/fixtures/gloo-allreduce");
        let loaded = run(site.program("ldd").arg(installed.prefix("gloo").join("lib/libgloo.so")))
            .ok()
            .stdout;
        let libmpi = loaded
            .lines()
            .find(|line| line.contains("libmpi.so"))
            .unwrap()
            .split_whitespace()
            .nth(2)
            .unwrap();
        assert!(Path::new(libmpi).canonicalize().unwrap().starts_with(&mpi), "{loaded}");
        run(site
            .program("ctest")
            .args(["--output-on-failure", "--no-tests=error"])
            .current_dir(directory))
        .ok();
        installed.hash("gloo")
    });
    assert_ne!(hashes[0], hashes[1]);
}

#[test]
#[ignore = "needs conda's MPICH"]
fn mpich_is_found_in_an_active_conda_environment() {
    let site = Site::real();
    let graph = run(site
        .command("resolve --json gloo ^mpich --external mpich")
        .env("CONDA_PREFIX", conda("mpich")))
    .ok();
    assert_eq!(graph.prefix("mpich"), conda("mpich"));
    assert_eq!(graph.package("gloo")["variants"]["mpi"], true);
}

#[test]
#[ignore = "builds real libraries"]
fn kokkos_reduces_with_each_compiler_and_back_end() {
    let site = Site::real();
    for compiler in ["%gcc", "%clang"] {
        for (variants, space) in [("", "Serial"), ("+openmp", "OpenMP")] {
            let directory = build(
                &site,
                &format!("kokkos@3.4.01 +shared {variants} {compiler}"),
                "tests/fixtures/kokkos-reduce",
            );
            assert!(bare(directory.join("kokkos-reduce")).contains(&format!("{space}: 333833500 ok")));
            assert_eq!(
                read(directory.join("CMakeCache.txt")).contains("clang++"),
                compiler == "%clang"
            );
        }
    }
}

#[test]
#[ignore = "builds real libraries"]
fn a_dirty_shell_gives_the_same_ucx_and_gloo() {
    let site = Site::real();
    let specs = "ucx@1.13.1 gloo +shared";
    let clean = site.install(specs);
    let (active, stray) = (conda("dirty"), site.top.join("stray"));
    write(stray.join("stdio.h"), "#error a stray header\n");
    let dirty = |arguments: &str| {
        let mut command = site.command(&format!("{arguments} --json {specs} --cache-dir ../dirty"));
        command
            .env("PATH", format!("{}/bin:/usr/bin:/bin", active.display()))
            .env("CONDA_PREFIX", &active)
            .env("CMAKE_PREFIX_PATH", &active);
        command
            .env("CPATH", &stray)
            .env("CFLAGS", "-DSTRAY -m16")
            .env("LD_LIBRARY_PATH", active.join("lib"));
        command
    };
    let built = run(&mut dirty("install")).ok().built(&["gloo", "ucx"]);
    for (name, file) in [
        ("ucx", "lib/libucs.so"),
        ("ucx", "lib/libuct.so"),
        ("ucx", "lib/libucp.so"),
        ("ucx", "bin/ucx_info"),
        ("gloo", "lib/libgloo.so"),
    ] {
        assert_eq!(built.hash(name), clean.hash(name));
        let sections = [&clean, &built].map(|installed| dynamic_section(&site, &installed.prefix(name).join(file)));
        let needed = |section: &String| {
            section
                .lines()
                .filter(|line| line.contains("NEEDED"))
                .map(str::to_owned)
                .collect::<Vec<_>>()
        };
        assert_eq!(needed(&sections[0]), needed(&sections[1]));
        assert!(!sections[1].contains(active.to_str().unwrap()), "{}", sections[1]);
    }
}

#[test]
#[ignore = "needs conda's compilers"]
fn condas_compilers_give_another_hash_and_a_program_that_finds_their_runtime() {
    let site = Site::new();
    let keys = "build = \"script\"\nsteps = [[\"sh\", \"-c\", \"$CXX $CXXFLAGS main.cc $LDFLAGS -o $PREFIX/tool\"]]";
    site.package(
        "lib",
        keys,
        &[("main.cc", "#include <iostream>\nint main() { std::cout << 42; }\n")],
    );
    site.install("lib");
    let named = |name: &str| conda("compilers").join(format!("bin/{}-conda-linux-gnu-{name}", std::env::consts::ARCH));
    let installed = run(site
        .command("install --json lib")
        .env("CC", named("cc"))
        .env("CXX", named("c++")))
    .ok()
    .built(&["lib"]);
    let tool = installed
        .says("Rebuilding lib@1.0: compiler changed")
        .prefix("lib")
        .join("tool");
    assert_eq!(bare(&tool), "42");
    let loaded = run(site.program("ldd").arg(&tool)).ok().stdout;
    assert!(
        loaded
            .lines()
            .any(|line| line.contains("libstdc++") && line.contains(conda("compilers").to_str().unwrap())),
        "{loaded}"
    );
}
