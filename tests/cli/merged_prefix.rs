//! `export prefix`. `tests/slow/merged_prefix.rs` does it with the real stack.

use std::{fs, os::unix::fs::PermissionsExt, path::PathBuf};

use crate::support::{
    STACK, Site, bare, read,
    remotes::{files_naming, spoil},
    run, write,
};

/// This program loads a plug-in from a path that is compiled in. It also checks that the length of the path has not changed.
const HOST: &str = r#"#include <dlfcn.h>
#include <stdio.h>
int main(void) {
    static const char prefix[] = PREFIX;
    char path[999];
    snprintf(path, sizeof path, "%s%s", prefix, "/lib/plug.so");
    if (prefix[sizeof prefix - 2] == 0) return 1;
    printf("%d\n", ((int (*)(void))dlsym(dlopen(path, RTLD_NOW), "plug"))());
}"#;

const BUILD: &str = r#"mkdir -p "$PREFIX/bin" "$PREFIX/lib" "$PREFIX/empty"
$CC -shared -fPIC plug.c -o "$PREFIX/lib/plug.so"
$CC -g -DPREFIX="\"$PREFIX\"" host.c -o "$PREFIX/bin/host" -ldl
printf '#!/bin/sh\nexec %s/bin/host\n' "$PREFIX" >"$PREFIX/bin/script"
chmod +x "$PREFIX/bin/script"
ln -s "$PREFIX/bin/script" "$PREFIX/bin/absolute"
ln -s script "$PREFIX/bin/relative"
ln -s "$(command -v low-tool)" "$PREFIX/bin/below"
ln -sr "$(command -v low-tool)" "$PREFIX/bin/beside"
"#;

fn compiled_package(site: &Site, name: &str, keys: &str, files: &[(&str, &str)]) {
    site.package(
        name,
        &format!("build = 'script'\nlanguages = ['c']\nsteps = [['sh', '-e', 'build.sh']]\n{keys}"),
        files,
    );
}

#[test]
fn programs_links_cmake_and_pkg_config_work_where_it_is_put_with_the_cache_deleted() {
    let site = Site::new();
    site.cmake_library("low", 2, &[]);
    site.cmake_library("high", 40, &["low"]);
    let files = [
        ("build.sh", BUILD),
        ("host.c", HOST),
        ("plug.c", "int plug(void) { return 7; }"),
    ];
    compiled_package(&site, "app", "depends = ['low']", &files);
    write(
        site.work.join("stack.toml"),
        "specs = ['high', 'app']\nenv.LOW = '{{ deps.low.prefix }}/lib'",
    );
    let (direct, image) = (site.top.join("direct"), site.top.join("image"));
    site.stack("export prefix ../direct")
        .ok()
        .warns(1)
        .says("no licence file was found")
        .says("of 3 packages");
    site.stack("export prefix '../staged here' --at ../image").ok();
    fs::rename(site.top.join("staged here"), &image).unwrap();
    site.remove_cache();

    write(
        site.work.join("main.c"),
        "#include <high.h>\nint main(void) { return high() != 42; }",
    );
    let lists = "cmake_minimum_required(VERSION 3.16)\nproject(user C)\nfind_package(high CONFIG REQUIRED)\n\
        add_executable(user main.c)\ntarget_link_libraries(user high::high)\n";
    write(site.work.join("CMakeLists.txt"), lists);
    for (tree, way) in [
        (&direct, "-DCMAKE_PREFIX_PATH={}"),
        (&image, "--toolchain={}/share/stack/toolchain.cmake"),
    ] {
        let programs = ["high-tool", "host", "script", "absolute", "relative", "below", "beside"];
        assert_eq!(
            programs.map(|name| bare(tree.join("bin").join(name))),
            ["42", "7", "7", "7", "7", "2", "2"]
        );
        assert!(tree.join("empty").is_dir());
        assert_eq!(
            files_naming(tree, site.cache.to_str().unwrap()),
            [""; 0].map(PathBuf::from)
        );
        let (build, tree) = (tree.with_extension("build"), tree.to_str().unwrap());
        run(site.program("cmake").arg("-B").arg(&build).arg(way.replace("{}", tree))).ok();
        run(site.program("cmake").arg("--build").arg(&build)).ok();
        bare(build.join("user"));
        let script = format!(". {tree}/share/stack/env.sh; echo $LOW $PATH $(pkg-config --libs high)");
        let expected = format!("{tree}/lib {tree}/bin:/usr/bin:/bin -L{tree}/lib -lhigh\n");
        assert_eq!(run(site.program("sh").args(["-c", &script])).ok().stdout, expected);
    }
}

#[test]
fn exported_files_are_writable_and_follow_the_umask() {
    let site = Site::new();
    site.script(
        "lib",
        "",
        "install -D -m 555 data \"$PREFIX/bin/tool\"\ninstall -m 444 data \"$PREFIX\"",
    );
    site.install("lib");
    run(site
        .program("sh")
        .args(["-c", "umask 027 && \"$0\" export prefix tree lib", STACK]))
    .ok();
    for (path, mode) in [
        ("bin", 0o750),
        ("bin/tool", 0o750),
        ("data", 0o640),
        ("share/stack/env.sh", 0o640),
    ] {
        assert_eq!(
            site.work
                .join("tree")
                .join(path)
                .metadata()
                .unwrap()
                .permissions()
                .mode()
                & 0o777,
            mode,
            "{path}"
        );
    }
}

#[test]
fn a_conflict_is_named_and_leaves_nothing_until_one_side_is_preferred() {
    let site = Site::new();
    let shared = "cd \"$PREFIX\"\necho same >COPYING\nln -s \"$PREFIX/COPYING\" LICENCE\n";
    site.script(
        "one",
        "",
        &format!("{shared}echo one >NEWS\nmkdir lib\nln -s lib lib64"),
    );
    site.script(
        "two",
        "",
        &format!("{shared}echo two >NEWS\nmkdir lib64\ntouch lib64/file"),
    );
    let refused = site.stack("export prefix out one two").exits(1);
    let refused = refused
        .says("NEWS: one@1.0 and two@1.0")
        .says("lib64: one@1.0 and two@1.0");
    assert!(
        !refused.stderr.contains("COPYING") && !refused.stderr.contains("LICENCE") && !site.work.join("out").exists()
    );
    site.stack("export prefix out one two --prefer tow")
        .exits(2)
        .says("did you mean `two`");
    site.stack("export prefix out one two --prefer one")
        .ok()
        .says("lib64: that of one@1.0 overrides that of two@1.0");
    assert!(read(site.work.join("out/NEWS")) == "one\n" && !site.work.join("out/lib/file").exists());
}

#[test]
fn what_cannot_be_moved_is_named() {
    let site = Site::new();
    let source = "#include <stdio.h>\nint main(void) { char path[] = PREFIX; puts(path); }";
    let build = r#"$CC -O0 -DPREFIX="\"$PREFIX\"" cut.c -o "$PREFIX/cut""#;
    compiled_package(&site, "cut", "", &[("build.sh", build), ("cut.c", source)]);
    let cause = "cut@1.0: `cut` has a path that was cut into pieces";
    site.stack("export prefix a cut")
        .exits(1)
        .says(cause)
        .says("--allow-immovable");
    site.stack("export prefix a cut --allow-immovable").ok().says(&format!(
        "warning: some files name the cache in a way that cannot be changed\n  {cause}"
    ));

    site.plain("tool", "");
    site.recipe("found", "[detect]\nfiles = ['file']");
    write(site.top.join("found/file"), "");
    site.script(
        "top",
        "depends = ['found']\nbuild-depends = ['tool']\nenv.TOOL = '{{ deps.tool.prefix }}'",
        "echo $TOOL >$PREFIX/made-by",
    );
    let exported = site.stack("export prefix b top --external found=../found").ok();
    exported
        .says("`made-by` of top@1.0 names tool@1.0")
        .says(&format!("Still needs found@system in {}/found", site.top.display()));
    assert!(!site.work.join("b/data").exists());
}

#[test]
fn it_writes_only_a_complete_tree_and_only_into_an_empty_directory() {
    let site = Site::new();
    site.plain("lib", "");
    write(site.work.join("mine/notes"), "mine");
    for (directory, cause) in [
        ("mine", "is not an empty directory"),
        ("mine/notes", "is not an empty directory"),
        ("../cache/tree", "is in the cache"),
        ("a:b", "has the character ':'"),
        (&"x".repeat(130), "the limit is 128"),
    ] {
        site.stack(&format!("export prefix {directory} lib"))
            .exits(2)
            .says(cause);
    }
    assert!(read(site.work.join("mine/notes")) == "mine" && !site.cache.join("store").exists());

    write(site.work.join("killed/.stack-export-draft/half"), "");
    site.stack("export prefix killed lib").ok();
    let mut names: Vec<_> = fs::read_dir(site.work.join("killed"))
        .unwrap()
        .map(|entry| entry.unwrap().file_name())
        .collect();
    names.sort();
    assert_eq!(names, ["data", "share"]);

    spoil(&site.install("lib").prefix("lib").join("data"));
    site.stack("export prefix damaged lib")
        .exits(1)
        .says("`data` differs from the manifest")
        .says("--repair");
    assert!(!site.work.join("damaged").exists());
}

#[test]
fn the_links_to_a_toolkits_stubs_come_along() {
    let site = Site::new();
    site.plain("lib", "depends = ['cuda']");
    write(site.top.join("cuda/bin/nvcc"), "#!/bin/sh\necho V12.4.131\n");
    for file in [
        "include/cuda_runtime_api.h",
        "lib64/libcudart.so",
        "lib64/stubs/libcuda.so",
    ] {
        write(site.top.join("cuda").join(file), file);
    }
    site.stack("export prefix tree lib --external cuda=../cuda")
        .ok()
        .says("Still needs cuda@12.4.131");
    site.remove_cache();
    assert_eq!(
        files_naming(&site.work.join("tree"), site.cache.to_str().unwrap()),
        [""; 0].map(PathBuf::from)
    );
    let script = ". tree/share/stack/env.sh; cat ${LDFLAGS##*,}/libcuda.so.1";
    assert_eq!(
        run(site.program("sh").args(["-c", script])).ok().stdout,
        "lib64/stubs/libcuda.so"
    );
}

#[test]
fn files_have_the_time_of_the_export_and_indexes_do_not_clash() {
    let site = Site::new();
    for name in ["one", "two"] {
        let script = format!(
            "mkdir -p \"$PREFIX/share/info\"; echo {name} >\"$PREFIX/share/info/dir\"; cp -p data \"$PREFIX/{name}.h\""
        );
        site.script(name, "", &script);
    }
    site.write("before", "");
    site.stack("export prefix ../out one two").ok();
    let time_of = |name: &str| fs::metadata(site.path(name)).unwrap().modified().unwrap();
    assert!(time_of("out/one.h") >= time_of("before"));
    for at in ["$ORIGIN/..", "${ORIGIN}/../deps"] {
        site.stack(&format!("export prefix ../other one --at '{at}'"))
            .fails(2, &["ORIGIN", "export bundle"]);
    }
}
