//! Libraries of numerics and data, each built, restored under another cache directory, and called by a small program.

use std::{path::PathBuf, process::Command};

use crate::support::{Site, bare, real::in_repository, run};

struct Caller {
    site: Site,
    program: PathBuf,
}

impl Caller {
    /// Builds `tests/fixtures/calls/LIBRARY.cpp` against restored copies of what `specs` asks for.
    fn new(library: &str, specs: &str) -> Self {
        let mut site = Site::real();
        site.install(specs);
        site.stack(&format!("cache push --remote ../remote {specs}")).ok();
        site.cache = site.top.join("elsewhere");
        site.install(&format!("--cache-only --remote ../remote {specs}"))
            .built(&[]);
        let definitions = site.stack(&format!("cmake-args {specs}")).ok().stdout;
        let mut configure = site.program("cmake");
        configure
            .arg("-S")
            .arg(in_repository("tests/fixtures/calls"))
            .args(["-B", "build"]);
        run(configure.arg(format!("-DLIBRARY={library}")).args(definitions.lines())).ok();
        run(site.program("cmake").args(["--build", "build"])).ok();
        Self {
            program: site.work.join("build/call"),
            site,
        }
    }

    /// Asserts that the program takes these libraries from the restored prefixes, and not from the system or the first cache.
    #[track_caller]
    fn loads(self, libraries: &[&str]) -> Self {
        let loaded = run(self.site.program("ldd").arg(&self.program)).ok().stdout;
        for library in libraries {
            let line = loaded
                .lines()
                .find(|line| line.trim_start().starts_with(&format!("{library}.so")));
            assert!(
                line.is_some_and(|line| line.contains(self.site.cache.to_str().unwrap())),
                "{library}:\n{loaded}"
            );
        }
        self
    }

    fn output(&self) -> String {
        bare(&self.program)
    }
}

#[test]
#[ignore = "builds real libraries"]
fn onetbb_reduces() {
    let caller = Caller::new("onetbb", "onetbb@2021.8.0").loads(&["libtbb", "libtbbmalloc"]);
    assert_eq!(caller.output(), "2021.8 5000050000");
}

#[test]
#[ignore = "builds real libraries"]
fn onednn_runs_the_primitives_that_were_chosen_and_no_other() {
    // Optimising its templates would take three times as long.
    let specs = "onednn@3.7.2 ~jit workload=inference primitives=eltwise,matmul build_type=Debug";
    assert_eq!(
        Caller::new("onednn", specs).loads(&["libdnnl"]).output(),
        "19 22 0 0 without softmax"
    );
}

#[test]
#[ignore = "builds real libraries"]
fn protobuf_compiles_a_message_and_compresses_it_with_its_own_zlib() {
    let caller = Caller::new("protobuf", "protobuf@3.21.12 ^zlib@1.3.1").loads(&["libprotobuf", "libz"]);
    assert_eq!(caller.output(), "summit 4808");
}

#[test]
#[ignore = "builds real libraries"]
fn openblas_multiplies_and_takes_nothing_from_the_machine_that_built_it() {
    let specs = "openblas@0.3.29 ~lapack ~dynamic_arch cpu=nehalem +ilp64 threads=openmp";
    let printed = Caller::new("openblas", specs).loads(&["libopenblas"]).output();
    for word in ["48000000", "USE64BITINT", "USE_OPENMP", "NEHALEM", "MAX_THREADS=256"] {
        assert!(printed.split(' ').any(|other| other == word), "no {word} in {printed}");
    }
}

#[test]
#[ignore = "builds real libraries"]
fn abseil_encodes_text() {
    assert_eq!(
        Caller::new("abseil", "abseil@20240722.0")
            .loads(&["libabsl_strings"])
            .output(),
        "c3RhY2s= ff"
    );
}

#[test]
#[ignore = "builds real libraries"]
fn benchmark_asks_libpfm_for_its_counters() {
    let caller = Caller::new("benchmark", "benchmark@1.9.1 +shared +libpfm").loads(&["libbenchmark", "libpfm"]);
    // A counter that exists would need a permission and a CPU that test machines often lack.
    let asked = run(Command::new(&caller.program)
        .env_clear()
        .arg("--benchmark_perf_counters=NO_SUCH_COUNTER"));
    asked
        .ok()
        .says("Unknown performance counter name: NO_SUCH_COUNTER")
        .prints("count/iterations:10");
}
