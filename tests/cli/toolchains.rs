//! Choosing compilers, seeing through wrappers, and families that users add.

use std::process::Command;

use crate::support::{Site, bare, run, write};

fn site() -> Site {
    let site = Site::new();
    // It calls the compiler by its usual name, as careless builds do.
    let keys = "build = \"script\"\nsteps = [[\"c++\", \"main.cc\", \"-o\", \"{{ prefix }}/version\"]]";
    site.package(
        "lib",
        keys,
        &[("main.cc", "#include <cstdio>\nint main() { std::puts(__VERSION__); }\n")],
    );
    site
}

#[test]
fn a_spec_or_a_variable_picks_among_the_compilers() {
    let site = site();
    site.stack("toolchain list")
        .ok()
        .prints("gcc@11.")
        .prints("gcc@12.")
        .prints("clang@")
        .prints("(default)");
    let version = |command: &mut Command| bare(run(command).ok().prefix("lib").join("version"));
    assert!(version(&mut site.command("install --json lib %gcc@11")).starts_with("11."));
    assert!(version(site.command("install --json lib %gcc@12").env("CC", "clang")).starts_with("12."));
    assert!(version(site.command("install --json lib").env("CC", "clang")).contains("Clang"));
    site.stack("install lib %gcc@5").exits(3).says("found: gcc@");
    run(site.command("install lib").env("CXX", "g+++"))
        .exits(2)
        .says("CXX is `g+++`");
}

#[test]
fn ccache_is_looked_through() {
    let site = site();
    let hash = |variables: &[(&str, &str)]| {
        run(site.command("resolve --json lib").envs(variables.iter().copied()))
            .ok()
            .hash("lib")
    };
    assert_eq!(hash(&[("CC", "ccache gcc"), ("CXX", "ccache g++")]), hash(&[]));
    assert_eq!(hash(&[("PATH", "/usr/lib/ccache:/usr/bin")]), hash(&[]));
    assert_eq!(hash(&[("CC", "/usr/lib/ccache/gcc-11")]), hash(&[("CC", "gcc-11")]));
    assert_ne!(hash(&[("CC", "gcc-11")]), hash(&[]));
}

#[test]
fn what_stands_behind_a_script_is_hashed() {
    let site = site();
    let bin = site.top.join("bin");
    write(
        bin.join("outer"),
        "#!/bin/sh\nexec \"$(dirname \"$0\")/inner\" \"$@\"\n",
    );
    write(
        bin.join("inner"),
        format!("#!/bin/sh\n. {}/settings\nexec $REAL \"$@\"\n", bin.display()),
    );
    write(bin.join("settings"), "REAL=g++-11\n");
    let install = || run(site.command("install --json lib").env("CXX", bin.join("outer"))).ok();
    assert!(bare(install().prefix("lib").join("version")).starts_with("11."));
    install().built(&[]);
    write(bin.join("settings"), "REAL=g++-12\n");
    assert!(bare(install().says("compiler changed: gcc@11").prefix("lib").join("version")).starts_with("12."));
}

#[test]
fn a_user_adds_a_family_and_a_compiler_at_an_odd_path() {
    let site = site();
    for (name, real) in [("acmecc", "gcc"), ("acme++", "g++")] {
        write(
            site.top.join("odd").join(name),
            format!("#!/bin/sh\nexec {real} -D__ACME__=7 \"$@\"\n"),
        );
    }
    let config = site.top.join("home/.config/stack");
    write(
        config.join("toolchains/acme.toml"),
        "[host]\nprograms = { c = \"acmecc\", \"c++\" = \"acme++\" }\nversion = ['__ACME__ (\\d+)']\n",
    );
    write(
        config.join("config.toml"),
        format!("compilers = [{:?}]\n", site.top.join("odd")),
    );
    site.stack("toolchain list").ok().prints("acme@7");
    site.install("lib %acme@7").built(&["lib"]);
    site.stack("list %acme").ok().prints("%acme@7");
}

#[test]
fn a_compiler_with_intels_macros_is_of_the_oneapi_family() {
    let site = site();
    write(
        site.top.join("bin/icx"),
        "#!/bin/sh\nexec clang -D__INTEL_LLVM_COMPILER=20240201 \"$@\"\n",
    );
    run(site.command("toolchain list").env("PATH", site.top.join("bin")))
        .ok()
        .prints("oneapi@2024.2.1");
}

#[test]
fn the_machine_can_refuse_a_graph_and_never_chooses_a_version() {
    let site = Site::new();
    site.plain(
        "lib",
        "[[when]]\nif = \"@1.0 %gcc@:11\"\nconflict = \"it needs C++20 modules\"",
    );
    site.stack("install lib %gcc@11")
        .exits(3)
        .says("it needs C++20 modules")
        .says("this machine gives %gcc@11");
    site.install("lib %gcc@12").built(&["lib"]);
}

#[test]
fn a_compiler_that_is_there_and_does_not_work_is_not_called_missing() {
    let site = site();
    for name in ["gcc", "clang"] {
        write(
            site.top.join("bin").join(name),
            "#!/bin/sh\necho 'no licence' >&2; exit 1\n",
        );
    }
    let mut command = site.command("install lib");
    run(command.env("PATH", site.top.join("bin")))
        .exits(1)
        .says("a compiler does not work")
        .says("no licence");
}

#[test]
fn a_probe_that_could_not_run_is_not_remembered() {
    let mut site = site();
    site.cmake_library("probed", 1, &[]);
    let right = site.resolve("probed --cache-dir ../other-cache").hash("probed");
    site.set_env("TMPDIR", "../gone");
    site.stack("doctor");
    site.stack("resolve probed");
    site.unset_env("TMPDIR");
    assert_eq!(site.resolve("probed").hash("probed"), right);
}
