//! A prefix works wherever it is restored, or is a miss there.

use std::fs;

use crate::{
    removals::wait_for_removals,
    support::{Site, bare, read, remotes::files_naming, run, write},
};

const PLUG_IN_HOST: &str = r#"#include <dlfcn.h>
#include <stdio.h>
int main(void) { void *it = dlopen(PREFIX "/lib/plug.so", RTLD_NOW); printf("%d\n", ((int (*)(void))dlsym(it, "plug"))()); }"#;

const BUILD: &str = r#"mkdir -p "$PREFIX/bin" "$PREFIX/lib" "$PREFIX/empty"
$CC -shared -fPIC plug.c -o "$PREFIX/lib/plug.so"
$CC -g -DPREFIX="\"$PREFIX\"" host.c -o "$PREFIX/bin/host" -ldl
printf '#!/bin/sh\nexec %s/bin/host\n' "$PREFIX" >"$PREFIX/bin/script"
chmod +x "$PREFIX/bin/script"
ln -s "$PREFIX/bin/script" "$PREFIX/bin/absolute"
ln -s script "$PREFIX/bin/relative"
touch "$PREFIX/lib/$(printf 'long é %0200d' 0)"
"#;

fn compiled_package(site: &Site, name: &str, files: &[(&str, &str)]) {
    site.package(
        name,
        "build = 'script'\nlanguages = ['c']\nsteps = [['sh', '-e', 'build.sh']]",
        files,
    );
}

#[test]
fn everything_works_under_a_longer_a_shorter_and_a_deeper_cache() {
    let site = Site::new();
    site.cmake_library("low", 2, &[]);
    site.cmake_library("high", 40, &["low"]);
    compiled_package(
        &site,
        "app",
        &[
            ("build.sh", BUILD),
            ("host.c", PLUG_IN_HOST),
            ("plug.c", "int plug(void) { return 7; }"),
        ],
    );
    site.stack("cache warm high app --remote ../remote").ok();
    site.remove_cache();
    write(
        site.work.join("main.c"),
        "#include <high.h>\nint main(void) { return high() != 42; }",
    );
    let lists = "cmake_minimum_required(VERSION 3.16)\nproject(user C)\nfind_package(high CONFIG REQUIRED)\n\
        add_executable(user main.c)\ntarget_link_libraries(user high::high)\n";
    write(site.work.join("CMakeLists.txt"), lists);
    for (index, cache) in ["a-much-longer-name-for-the-same-thing", "c", "d/e/e/p/e/r"]
        .into_iter()
        .enumerate()
    {
        let installed = site
            .install(&format!("high app --remote ../remote --cache-dir ../{cache}"))
            .restored(&["app", "high", "low"]);
        let (high, app) = (installed.prefix("high"), installed.prefix("app"));
        assert_eq!(bare(high.join("bin/high-tool")), "42");
        assert_eq!(
            ["host", "script", "absolute", "relative"].map(|name| bare(app.join("bin").join(name))),
            ["7"; 4]
        );
        assert!(app.join("empty").is_dir());
        assert!(read(high.join("lib/pkgconfig/high.pc")).contains(high.canonicalize().unwrap().to_str().unwrap()));
        let build = format!("build{index}");
        run(site
            .program("cmake")
            .args(["-B", &build])
            .arg(format!("-DCMAKE_PREFIX_PATH={}", high.display())))
        .ok();
        run(site.program("cmake").args(["--build", &build])).ok();
        bare(site.work.join(build).join("user"));
        assert_eq!(
            files_naming(&site.top.join(cache), &format!("{}/", site.cache.display())),
            [""; 0].map(std::path::PathBuf::from)
        );
        site.stack(&format!("cache verify --cache-dir ../{cache}")).ok();
    }
}

#[test]
fn a_path_that_the_compiler_cut_up_is_a_miss_elsewhere() {
    let site = Site::new();
    let source = "#include <stdio.h>\nint main(void) { char path[] = PREFIX; puts(path); }";
    let build = r#"$CC -O0 -DPREFIX="\"$PREFIX\"" cut.c -o "$PREFIX/cut""#;
    compiled_package(&site, "cut", &[("build.sh", build), ("cut.c", source)]);
    site.stack("cache warm cut --remote ../remote").ok();
    site.stack("cache warm --json cut --remote ../remote --cache-dir ../b")
        .ok()
        .built(&["cut"])
        .says("`cut` has a path that was cut into pieces");
    for cache in ["cache", "b"] {
        fs::remove_dir_all(site.top.join(cache)).unwrap();
        let prefix = site
            .install(&format!("cut --remote ../remote --cache-dir ../{cache}"))
            .restored(&["cut"])
            .prefix("cut");
        assert_eq!(
            bare(prefix.join("cut")),
            prefix.canonicalize().unwrap().to_str().unwrap()
        );
    }
    fs::rename(site.top.join("b"), site.top.join("moved")).unwrap();
    site.install("cut --cache-dir ../moved")
        .built(&["cut"])
        .says("the cache was moved")
        .says("cut into pieces");
}

#[test]
fn a_cache_that_was_copied_whole_is_adopted() {
    let site = Site::with_graph();
    site.install("top");
    wait_for_removals(&site);
    for copy in ["equal", "of-another-length"] {
        run(site.program("cp").arg("-a").arg(&site.cache).arg(site.top.join(copy))).ok();
        let prefix = site
            .install(&format!("top --cache-only --cache-dir ../{copy}"))
            .restored(&["base", "top"])
            .prefix("top");
        assert!(read(prefix.join("where")).starts_with(site.top.join(copy).to_str().unwrap()));
        site.stack(&format!("cache verify --cache-dir ../{copy}"))
            .ok()
            .says("2 intact");
    }
    site.stack("cache verify").ok().says("3 intact");
}

#[test]
fn pushed_and_restored_files_follow_the_umask() {
    use std::os::unix::fs::PermissionsExt;
    let site = Site::with_graph();
    let script = "umask 002 && \"$0\" cache warm base --remote ../remote && \"$0\" install base --remote ../remote --cache-dir ../b";
    run(site.program("sh").args(["-c", script, crate::support::STACK])).ok();
    let (record, archive) = site.remote_files("base");
    let prefix = site.install("base --cache-dir ../b").prefix("base");
    // The files of a prefix are read-only, and its directories are not.
    for (path, mode) in [
        (record, 0o664),
        (archive, 0o664),
        (prefix.join("where"), 0o444),
        (prefix, 0o775),
    ] {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, mode, "{path:?}");
    }
}
