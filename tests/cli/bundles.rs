//! `export bundle`. The slow suite does it with the real libraries, on a bare system.

use std::{fs, path::Path};

use rustix::process::Signal;
use serde_json::json;

use crate::support::{
    STACK, Site,
    background::Background,
    bare,
    remotes::{files_in, files_naming},
    run, wait_until,
};

/// It finds its plug-in by a variable, or else where it was installed.
const HOST: &str = r#"#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
int host(void) {
    char path[999];
    snprintf(path, sizeof path, "%s/plug.so", getenv("HOST_PLUGINS") ? getenv("HOST_PLUGINS") : PREFIX "/lib/host");
    void *plug = dlopen(path, RTLD_NOW);
    return plug ? ((int (*)(void))dlsym(plug, "plug"))() : -1;
}"#;
const BUILD: &str = r#"cd "$PREFIX"; mkdir -p bin include lib/host share/host share/man; cd "$OLDPWD"
$CC -shared -fPIC plug.c -o "$PREFIX/lib/host/plug.so" $LDFLAGS -llow
$CC -shared -fPIC -DPREFIX="\"$PREFIX\"" host.c -o "$PREFIX/lib/libhost.so" $LDFLAGS -ldl
cd "$PREFIX"; touch include/host.h lib/libhost.a share/man/host.1 share/host/data share/host/template.h bin/hostcc
ln -s hostcc bin/hostcxx
"#;
const APP: &str = r#"#include <stdio.h>
#include <stdlib.h>
int host(void), own(void);
int main(int count, char **words) { printf("%d %d %s %s", host(), own(), words[count - 1], getenv("OTHER")); return 3; }"#;
pub const RULES: &str = "[bundle]\nvariables = { HOST_PLUGINS = 'lib/host', HOST_TOP = '.' }\nomit = ['bin/hostcc']\nkeep = ['share/host/*.h']";

/// A project with `host`, which loads a plug-in, and `high`. Both are above `low`.
pub fn project(host_keys: &str) -> Site {
    let site = Site::new();
    site.cmake_library("low", 2, &[]);
    site.cmake_library("high", 40, &["low"]);
    let keys = format!(
        "build = 'script'\nlanguages = ['c']\ndepends = ['low']\nsteps = [['sh', '-e', 'build.sh']]\n{host_keys}"
    );
    let plug = "int low(void);\nint plug(void) { return low() + 5; }";
    site.package(
        "host",
        &keys,
        &[
            ("build.sh", BUILD),
            ("host.c", HOST),
            ("plug.c", plug),
            ("LICENSE", "Mine"),
        ],
    );
    site.write("work/stack.toml", "specs = ['high', 'host']\n");
    site
}

/// Builds `work/own` with `bin/app` and `lib/app/libown.so`. Neither has a run path.
pub fn install_own_tree(site: &Site, number: u32, flags: &str) {
    let installed = site.install("");
    let [host, low, high] =
        ["host", "low", "high"].map(|name| installed.prefix(name).join("lib").display().to_string());
    site.write("work/app.c", APP);
    site.write(
        "work/own.c",
        format!("int high(void);\nint own(void) {{ return high() + {number}; }}"),
    );
    site.write("work/own/include/own.h", "");
    let script = format!(
        "mkdir -p own/bin own/lib/app; ln -sf $PWD/own/bin/app own/bin/link
        cc -g -shared -fPIC own.c -o own/lib/app/libown.so -Wl,--build-id=none -L{high} -lhigh
        cc -g {flags} app.c -o own/bin/app -Lown/lib/app -lown -L{host} -lhost -Wl,-rpath-link,{low}:{high}"
    );
    run(site.program("sh").args(["-ec", &script])).ok();
}

#[track_caller]
fn app_prints(site: &Site, program: &Path, expected: &str) {
    let mut app = site.program(program);
    app.env_clear()
        .env("HOST_PLUGINS", "/another/installation")
        .env("OTHER", "kept");
    assert_eq!(
        run(app.arg("last word")).exits(3).stdout,
        format!("{expected} last word kept")
    );
}

fn names_in(tree: &Path) -> Vec<String> {
    let paths = files_in(tree).into_iter();
    let mut names: Vec<String> = paths
        .map(|path| path.strip_prefix(tree).unwrap().display().to_string())
        .collect();
    names.sort();
    names
}

#[test]
fn it_has_only_what_runs_and_runs_when_it_is_moved_and_the_cache_is_gone() {
    for flags in [
        "-pie",
        "-no-pie -Wl,-rpath,/a",
        "-Wl,--disable-new-dtags,-rpath,$PWD/own/lib/app",
    ] {
        let site = project(RULES);
        install_own_tree(&site, 1, flags);
        let exported = site
            .stack("export bundle ../out --with own --json")
            .ok()
            .says("Still needs glibc 2.");
        assert_eq!(exported.json()["fixed_paths"], json!([]));
        assert_eq!(exported.json()["needs"], json!([]));
        let moved = site.path("a path/with spaces");
        fs::create_dir(site.path("a path")).unwrap();
        fs::rename(site.path("out"), &moved).unwrap();
        site.remove_cache();
        site.remove("work/own");

        app_prints(&site, &moved.join("bin/app"), "7 43");
        app_prints(&site, &moved.join("bin/link"), "7 43");
        assert_eq!(bare(moved.join("bin/high-tool")), "42");
        let expected = "bin/.app-real bin/.high-tool-real bin/.low-tool-real bin/app bin/high-tool bin/link bin/low-tool \
            lib/app/libown.so lib/host/plug.so lib/libhigh.so lib/libhost.so lib/liblow.so share/host/data \
            share/host/template.h share/licenses/SUMMARY.txt share/licenses/host/LICENSE";
        assert_eq!(names_in(&moved).join(" "), expected);
        assert!(!moved.join("bin/hostcxx").is_symlink() && !moved.join("include").exists());
        assert!(files_naming(&moved, &site.path_text("cache")).is_empty());
        for file in ["bin/.app-real", "lib/app/libown.so"] {
            let checked = run(site.program("readelf").arg("--all").arg(moved.join(file))).ok();
            assert_eq!(checked.prints("$ORIGIN/").stderr, "");
        }
        let launcher = run(site.program("readelf").arg("-d").arg(moved.join("bin/app")));
        launcher.ok().prints("no dynamic section");
    }
}

#[test]
fn what_cannot_move_and_what_the_machine_must_bring_is_listed() {
    let site = project("");
    install_own_tree(&site, 1, "-Wl,--no-as-needed -lstdc++");
    site.stack("export bundle ../out --with own")
        .ok()
        .says("Fixed path host@1.0: lib/libhost.so names /opt/stack-bundle")
        .says("Still needs libstdc++.so.6 (needed by bin/app)");
    assert!(!site.path("out/bin/.app-real").exists());

    let old = site.install("low cflags=-O1").prefix("low");
    install_own_tree(&site, 1, &format!("-Wl,-rpath,{}/lib", old.display()));
    site.stack("export bundle ../stale --with own")
        .ok()
        .says("bin/app was linked with a prefix that the graph does not have");
}

#[test]
fn strip_drops_the_debug_data_and_the_programs_still_run() {
    let site = project(RULES);
    site.stack("add build_type=Debug").ok();
    install_own_tree(&site, 1, "");
    for (name, flag, has_debug_data) in [("whole", "", true), ("small", "--strip", false)] {
        site.stack(&format!("export bundle ../{name} --with own {flag}")).ok();
        app_prints(&site, &site.path(name).join("bin/app"), "7 43");
        for file in ["bin/.app-real", "lib/liblow.so", "lib/app/libown.so"] {
            let sections = run(site.program("readelf").arg("--all").arg(site.path(name).join(file))).ok();
            assert_eq!(
                (sections.stdout.contains(".debug_info"), &*sections.stderr),
                (has_debug_data, "")
            );
        }
        assert!(!site.path(name).join("s").exists());
    }
    let size = |tree: &str| fs::metadata(site.path(tree).join("lib/liblow.so")).unwrap().len();
    assert!(size("small") < size("whole"));
}

#[test]
fn an_sdk_is_found_by_cmake_and_pkg_config_wherever_it_is() {
    let site = Site::with_libraries("specs = ['mesh']");
    site.stack("export bundle ../out --dev").ok().never_says("Fixed path");
    fs::rename(site.path("out"), site.path("the sdk")).unwrap();
    site.remove_cache();
    site.write(
        "work/main.c",
        "#include <mesh.h>\nint main(void) { return mesh() != 11; }",
    );
    let lists = "cmake_minimum_required(VERSION 3.16)\nproject(user C)\nfind_package(mesh CONFIG REQUIRED)\n\
        find_package(PkgConfig REQUIRED)\npkg_check_modules(UNITS REQUIRED IMPORTED_TARGET units)\n\
        find_path(HEADERS mesh.h REQUIRED)\nadd_executable(user main.c)\ntarget_include_directories(user PRIVATE ${HEADERS})\n\
        target_link_libraries(user mesh::mesh PkgConfig::UNITS)\n";
    site.write("work/CMakeLists.txt", lists);
    let prefix_path = format!("-DCMAKE_PREFIX_PATH={}", site.path_text("the sdk"));
    run(site.program("cmake").args(["-B", "build", &prefix_path])).ok();
    run(site.program("cmake").args(["--build", "build"])).ok();
    bare(site.path("work/build/user"));
}

#[test]
fn the_same_prefixes_give_the_same_archive_also_from_another_cache() {
    let mut site = project(RULES);
    site.stack("export bundle ../first.tar.zst").ok();
    site.stack("cache push --remote ../remote").ok();
    site.cache = site.path("a/longer/cache");
    let script = format!("umask 077; {STACK} export bundle ../second.tar.zst --cache-only --remote ../remote");
    run(site.program("sh").args(["-ec", &script])).ok();
    assert!(fs::read(site.path("first.tar.zst")).unwrap() == fs::read(site.path("second.tar.zst")).unwrap());
    run(site.program("tar").args(["-xf", "../second.tar.zst"])).ok();
    assert_eq!(bare(site.path("work/bin/high-tool")), "42");
}

#[test]
fn it_has_the_runtime_of_a_downloaded_compiler_and_prebuilt_libraries_and_no_compiler() {
    let (site, _channel) = Site::with_portable_project();
    site.stack("export bundle ../out").ok();
    site.remove_cache();
    assert_eq!(bare(site.path("out/bin/top-tool")), "42");
    let expected = "bin/top-tool lib/libfoo.so lib/libstandin.so lib/libtop.so share/licenses/SUMMARY.txt";
    assert_eq!(names_in(&site.path("out")).join(" "), expected);
    assert!(site.read("out/share/licenses/SUMMARY.txt").contains("libgcc"));
}

#[test]
fn a_clash_or_a_full_disk_leaves_nothing() {
    let site = project(RULES);
    site.write("work/own/lib/liblow.so", "another");
    site.write("old.tar.zst", "old");
    for output in ["new/out", "old.tar.zst"] {
        site.stack(&format!("export bundle ../{output} --with own"))
            .fails(1, &["lib/liblow.so: low@1.0 has it too"]);
    }
    assert!(!site.path("new").exists() && site.read("old.tar.zst") == "old");

    for output in ["bundle disk/out", "bundle disk/out.tar.zst"] {
        let script =
            format!("mkdir -p disk; mount -t tmpfs -o size=48k none disk; ! {STACK} export {output}; ls -A disk");
        let ran = run(site.program("unshare").args(["-rm", "sh", "-ec", &script])).ok();
        assert_eq!(ran.says("No space left").stdout, "");
    }
}

#[test]
fn mistakes_are_named_before_anything_is_built() {
    let site = project("");
    site.write("work/own/file", "");
    for (arguments, cause) in [
        ("../out.tar.gz", "`.tar.zst`"),
        ("../out --with missing", "cmake --install"),
        ("own/out --with own", "is inside the tree"),
        ("own", "not an empty directory"),
    ] {
        site.stack(&format!("export bundle {arguments}")).fails(2, &[cause]);
    }
    assert!(site.listed().is_empty());
    for (keys, cause) in [
        (
            "bundle.variables.HOME_DIR = '{{ prefix }}'",
            "not a path below the prefix",
        ),
        ("bundle.variables.'A=B' = '.'", "not the name of a variable"),
        ("bundle.omit = ['a/***']", "not a glob"),
        ("cpe = 'gnu:gsl'", "cpe:2.3:a:VENDOR:PRODUCT"),
    ] {
        site.plain("odd", keys);
        site.stack("info odd").fails(2, &[cause, "odd.toml:4"]);
    }
}

#[test]
fn odd_parts_of_an_own_tree_work_or_are_named() {
    let site = project(RULES);
    let own = site.path_text("work/own");
    let main = "#include <dlfcn.h>\n#include <stdio.h>\n#include <stdlib.h>\nint main(void) {\n#ifdef OPEN\n\
        return !dlopen(\"liblow.so\", RTLD_NOW);\n#endif\nreturn !getenv(\"HOST_TOP\"); }";
    site.write("work/main.c", main);
    site.write(
        "work/own/bin/app-config",
        format!("#!/bin/sh\ncat {own}/share/app/kernel.h\n"),
    );
    site.write("work/own/share/app/kernel.h", "");
    let script =
        "cc -static-pie main.c -o own/bin/static; cc -DOPEN -Wl,-z,pack-relative-relocs main.c -o own/bin/opens
        cc -g main.c -o own/bin/packed; echo payload >>own/bin/packed; ln -s ../../main.c own/bin/outside";
    run(site.program("sh").args(["-ec", script])).ok();
    site.stack("export bundle ../out --with own --strip")
        .ok()
        .says("Fixed path your own tree: bin/app-config names")
        .says("Still needs ../../main.c (bin/outside links to it)");
    for program in ["static", "opens", "packed"] {
        bare(site.path("out/bin").join(program));
    }
    assert!(site.path("out/share/app/kernel.h").exists());
    assert_eq!(
        files_naming(&site.path("out"), "payload"),
        [site.path("out/bin/.packed-real")]
    );

    site.write("work/staged/usr/local/bin/app", "");
    site.stack("export bundle ../other --with staged")
        .fails(2, &["staged/usr/local`"]);
    site.remove("work/own/share");
    std::os::unix::fs::symlink("bin", site.path("work/own/share")).unwrap();
    site.stack("export bundle ../other --with own")
        .fails(1, &["share: the bundle has it too"]);
}

#[test]
fn ctrl_c_leaves_nothing() {
    let site = Site::new();
    site.plain("mesh", "");
    site.write("work/own/bin/large", "");
    // Each link is read as a file of its own, so the export lasts long enough and takes no room before it starts.
    let script = "truncate -s 20M own/bin/large; for number in $(seq 500); do ln own/bin/large own/bin/$number; done";
    run(site.program("sh").args(["-ec", script])).ok();
    for output in ["new/out", "new/out.tar.zst"] {
        let export = Background::start(&mut site.command(&format!("export bundle ../{output} mesh --with own")));
        wait_until("it writes", || !files_in(&site.path("new")).is_empty());
        export.signal(Signal::INT);
        export.finish().exits(130);
        assert!(!site.path("new").exists());
    }
}
