//! Each build system, the environment that it runs in, and what is mended or refused afterwards.

use crate::support::{Site, bare, read, run, write};

/// Prints what the settings made of the compiler's flags.
const SHOW: &str = "#include <cstdio>\n#ifndef MARK\n#define MARK 0\n#endif\n\
    int main() {\n  int optimized = 0, avx2 = 0;\n#ifdef __OPTIMIZE__\n  optimized = 1;\n#endif\n#ifdef __AVX2__\n  avx2 = 1;\n#endif\n\
    std::printf(\"mark=%d std=%ld optimized=%d avx2=%d\", MARK, __cplusplus, optimized, avx2);\n}\n";

fn packages(site: &Site) -> [&'static str; 4] {
    let lists = "cmake_minimum_required(VERSION 3.5)\nproject(show CXX)\nadd_executable(show show.cc)\ninstall(TARGETS show DESTINATION bin)\n";
    site.package(
        "by-cmake",
        "build = \"cmake\"\nsubdir = \"inner\"",
        &[("inner/CMakeLists.txt", lists), ("inner/show.cc", SHOW)],
    );
    let configure =
        "AC_INIT([show], [1])\nAM_INIT_AUTOMAKE([foreign])\nAC_PROG_CXX\nAC_CONFIG_FILES([Makefile])\nAC_OUTPUT\n";
    let automake = "bin_PROGRAMS = show\nshow_SOURCES = show.cc\n";
    site.package(
        "by-autotools",
        "build = \"autotools\"",
        &[
            ("configure.ac", configure),
            ("Makefile.am", automake),
            ("show.cc", SHOW),
        ],
    );
    site.package(
        "by-make",
        "build = \"make\"",
        &[
            ("Makefile", "show:\ninstall:\n\tinstall -D show $(PREFIX)/bin/show\n"),
            ("show.cc", SHOW),
        ],
    );
    let steps = r#"steps = [["mkdir", "{{ prefix }}/bin"], ["sh", "-c", "$CXX $CXXFLAGS show.cc $LDFLAGS -o $0", "{{ prefix }}/bin/show"]]"#;
    site.package(
        "by-script",
        &format!("build = \"script\"\n{steps}"),
        &[("show.cc", SHOW)],
    );
    ["by-autotools", "by-cmake", "by-make", "by-script"]
}

#[test]
#[cfg(target_arch = "x86_64")]
fn settings_reach_every_build_system() {
    let site = Site::new();
    let names = packages(&site);
    let usual = site.install(&names.join(" "));
    let settings =
        "'cxxflags=-DOTHER -DMARK=7' cxxstd=14 build_type=debug target=x86_64_v3 ldflags=-Wl,-rpath,/from/ldflags";
    let changed = site
        .install(&format!("{} {settings} %clang", names.join(" ")))
        .built(&names);
    for name in names {
        assert_eq!(
            bare(usual.prefix(name).join("bin/show")),
            "mark=0 std=201703 optimized=1 avx2=0",
            "{name}"
        );
        let program = changed.prefix(name).join("bin/show");
        assert_eq!(bare(&program), "mark=7 std=201402 optimized=0 avx2=1", "{name}");
        run(site.program("readelf").args(["-d", "-p", ".comment"]).arg(&program))
            .prints("/from/ldflags")
            .prints("clang version");
    }
}

#[test]
fn a_flag_with_an_open_quote_is_not_dropped_from_a_b2_build() {
    let site = Site::new();
    let keys = "build = 'b2'\nenv.CXXFLAGS = '-DNAME=\"open'";
    site.package("parts", keys, &[("bootstrap.sh", ""), ("Jamroot", "")]);
    site.stack("install parts")
        .fails(2, &["has a quote that is not closed"]);
}

#[test]
fn the_users_shell_does_not_reach_a_build() {
    let site = Site::new();
    site.plain("base", "exports.env.BASE_HOME = \"{{ prefix }}\"");
    let record =
        "env > \"$PREFIX/env\"; ! git describe --always; find . -type f -printf '%T@\\n' | sort -u > \"$PREFIX/times\"";
    site.script("lib", "depends = [\"base\"]", record);
    crate::support::Repo { path: site.top.clone() }.git(&["init", "-q"]);
    let clean = site.resolve("lib");
    let stray = [
        "CPATH",
        "CFLAGS",
        "LD_LIBRARY_PATH",
        "CMAKE_PREFIX_PATH",
        "PKG_CONFIG_PATH",
        "CUDACXX",
        "CONDA_PREFIX",
        "MAKEFLAGS",
    ];
    let dirty = run(site
        .command("install lib --json")
        .envs(stray.map(|name| (name, "/stray")))
        .env("PATH", "/stray/bin:/usr/bin"))
    .ok();
    assert_eq!(dirty.hash("lib"), clean.hash("lib"));
    let env = read(dirty.prefix("lib").join("env"));
    assert!(!env.contains("/stray") && !env.contains("STACK_"), "{env}");
    assert!(
        env.contains(&format!(
            "BASE_HOME={}\n",
            dirty.prefix("base").canonicalize().unwrap().display()
        )),
        "{env}"
    );
    assert_eq!(read(dirty.prefix("lib").join("times")).lines().count(), 1);
}

#[test]
fn a_copy_beside_cmake_or_in_an_external_does_not_win() {
    let site = Site::new();
    site.cmake_library("mesh", 2, &[]);
    site.cmake_library("heat", 40, &["mesh"]);
    let conda = site.top.join("conda");
    write(
        conda.join("lib/cmake/mesh/mesh-config.cmake"),
        "message(FATAL_ERROR \"the wrong mesh\")\n",
    );
    write(conda.join("include/mesh.h"), "#error the wrong mesh\n");
    write(conda.join("bin/cmake"), "#!/bin/sh\nexec /usr/bin/cmake \"$@\"\n");
    write(conda.join("bin/make"), "#!/bin/sh\nexec /usr/bin/make \"$@\"\n");
    site.recipe("apack", &format!("[detect]\nsearch = [{conda:?}]\n"));
    site.recipe(
        "heat",
        &read(site.recipes.join("heat.toml")).replace("[\"mesh\"]", "[\"apack\", \"mesh\"]"),
    );
    let installed = run(site
        .command("install heat --json")
        .env("PATH", format!("{}/bin:/usr/bin", conda.display())))
    .ok();
    assert_eq!(bare(installed.prefix("heat").join("bin/heat-tool")), "42");
}

#[test]
fn patches_apply_in_order_and_a_bad_one_is_shown() {
    let site = Site::new();
    let patch = |old: &str, new: &str| format!("--- a/data\n+++ b/data\n@@ -1 +1 @@\n-{old}\n+{new}\n");
    write(site.recipes.join("lib/1.patch"), patch("one", "two"));
    write(site.recipes.join("lib/2.patch"), patch("two", "three"));
    site.plain("lib", "patches = [\"lib/1.patch\", \"lib/2.patch\"]");
    assert_eq!(read(site.install("lib").prefix("lib").join("data")), "three\n");
    write(site.recipes.join("lib/2.patch"), patch("other", "three"));
    site.stack("install lib")
        .exits(5)
        .says("patch 2 changed")
        .says("failed in its patch phase")
        .says("2-2.patch");
}

#[test]
fn a_prefix_is_mended_to_work_outside_its_build() {
    let site = Site::new();
    let script = "cd \"$PREFIX\"; mkdir bin lib; touch lib/libx.la; cp /bin/sh bin/shell\n\
                  printf '#!%s/bin/shell -e\\necho \"ran $1\"\\n' \"$PREFIX\" > bin/tool; chmod +x bin/tool\n\
                  echo \"set(AWK $(command -v awk))\" > lib/x-config.cmake";
    site.script("lib", "tools = [\"awk\"]", script);
    let prefix = site.install("lib").prefix("lib");
    assert!(!prefix.join("lib/libx.la").exists());
    assert_eq!(read(prefix.join("lib/x-config.cmake")), "set(AWK /usr/bin/awk)\n");
    assert!(read(prefix.join("bin/tool")).starts_with("#!/bin/sh\n"));
    run(site.program(prefix.join("bin/tool")).arg("it"))
        .ok()
        .prints("ran it");
}

#[test]
fn a_config_file_that_names_the_build_directory_is_refused() {
    let site = Site::new();
    let script = "echo \"set(X_INCLUDE $PWD/include)\" > \"$PREFIX/x-config.cmake\"";
    site.script("lib", "", script);
    site.stack("install lib")
        .exits(5)
        .says("names its build directory in `x-config.cmake`")
        .says("BUILD/source/include");
    site.script("lib", "may-name-build-dir = [\"*.cmake\"]", script);
    site.install("lib").built(&["lib"]);
}

#[test]
fn an_undeclared_host_library_is_reported() {
    let site = Site::new();
    let host = site.top.join("host/libsecret.so.3");
    write(site.top.join("host/secret.c"), "int secret(void) { return 1; }\n");
    run(site
        .program("cc")
        .args(["-shared", "-Wl,-soname,libsecret.so.3", "-o"])
        .arg(&host)
        .arg(host.with_file_name("secret.c")))
    .ok();
    let keys = format!(
        "build = \"script\"\nsteps = [[\"cc\", \"main.c\", {host:?}, \"-lm\", \"-o\", \"{{{{ prefix }}}}/tool\"]]"
    );
    site.package(
        "lib",
        &keys,
        &[("main.c", "int secret(void); int main(void) { return secret(); }\n")],
    );
    let installed = site
        .install("lib")
        .says("links host libraries")
        .says("libsecret.so.3 (needed by tool)");
    assert!(!installed.stderr.contains("libc.so"));
}
