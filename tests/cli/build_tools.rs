//! The tools that builds run behave as they do outside `stack`: temporary files, flags, job counts and long commands.

use std::{fs, path::Path, thread};

use crate::support::{Site, bare, channel::Channel, conda, sandboxes::Allowed, source};

const USES_TMPFILE: &str = "#include <stdio.h>\nint main(void) { return tmpfile() ? 0 : (perror(\"tmpfile\"), 1); }\n";

fn compiled_script(site: &Site, keys: &str, files: &[(&str, &str)]) {
    let keys = format!("build = 'script'\nlanguages = ['c']\nsteps = [['sh', '-e', 'build.sh']]\n{keys}");
    site.package("lib", &keys, files);
}

#[test]
fn a_build_has_a_tmp_of_its_own_and_cannot_change_the_shared_one() {
    let shared = tempfile::tempdir_in("/tmp").unwrap();
    let (shared, own) = (shared.path().display(), format!("{}-own", shared.path().display()));
    for allowed in [Allowed::Namespaces, Allowed::UserNamespaces] {
        for (format, sees_shared) in [(1, "yes\n"), (2, "no\n")] {
            let site = Site::new();
            let script = format!(
                "$CC main.c; ./a.out; printf 'all:\\n\\ttrue' >Makefile; make -j2 --output-sync; touch {own}\n\
                 if touch {shared}/new || touch {}/new; then exit 1; fi\n\
                 if test -d {shared}; then echo yes; else echo no; fi >$PREFIX/sees",
                site.top.display()
            );
            compiled_script(
                &site,
                &format!("format = {format}"),
                &[("main.c", USES_TMPFILE), ("build.sh", &script)],
            );
            assert_eq!(
                allowed
                    .stack(&site, "install --json lib")
                    .ok()
                    .installed_text("lib", "sees"),
                sees_shared
            );
            assert!(!Path::new(&own).exists());
        }
    }
}

/// In a cache under `/tmp`, each prefix of another package is mounted read-only when a command starts.
#[test]
fn what_others_remove_from_a_cache_in_tmp_stops_no_build_and_does_not_come_back() {
    let site = Site::new();
    site.plain("first", "");
    let first = site.install("first").prefix("first").canonicalize().unwrap();
    let steps = "['true'], ".repeat(20);
    let keys = format!("build = 'script'\nlanguages = []\nsteps = [{steps}['cp', 'data', '{{{{ prefix }}}}']]");
    let names: Vec<_> = (0..8).map(|index| format!("lib{index}")).collect();
    for name in &names {
        site.package(name, &keys, &[("data", "")]);
    }
    let paths: Vec<_> = (0..40)
        .map(|index| first.with_file_name(format!("other-{index}")))
        .collect();
    let (directories, files) = paths.split_at(20);
    thread::scope(|scope| {
        let install = scope.spawn(|| site.install(&format!("-j 8 {}", names.join(" "))));
        while !install.is_finished() {
            for (directory, file) in directories.iter().zip(files) {
                fs::create_dir(directory).expect("a removed directory came back");
                fs::File::create_new(file).expect("a removed file came back");
            }
            for (directory, file) in directories.iter().zip(files) {
                fs::remove_dir(directory).and_then(|()| fs::remove_file(file)).unwrap();
            }
        }
    });
}

#[test]
fn a_portable_build_has_a_tmp_of_its_own() {
    let mut site = Site::new();
    Channel::with_toolchain(&mut site);
    site.script("lib", "", "echo own >/tmp/file; cp /tmp/file $PREFIX");
    assert_eq!(site.install("--portable lib").installed_text("lib", "file"), "own\n");
}

#[test]
fn without_namespaces_a_denied_tmpfile_is_explained() {
    let site = Site::new();
    compiled_script(
        &site,
        "",
        &[("main.c", USES_TMPFILE), ("build.sh", "$CC main.c; ./a.out")],
    );
    Allowed::LandlockAlone
        .stack(&site, "install lib")
        .fails(5, &["the build cannot write to /tmp", "allow user namespaces"]);
}

#[test]
fn the_users_flags_beat_those_of_the_build_type() {
    let code = "#if defined __OPTIMIZE__ || defined NDEBUG\n#error the build type has won\n#endif\nint main(void) { return 0; }\n";
    // Many projects replace the build type's flags with their own.
    let lists = "cmake_minimum_required(VERSION 3.16)\nproject(lib C CXX)\nset(CMAKE_CXX_FLAGS_RELEASE \"-O3 -DNDEBUG\")\n\
                 add_executable(c main.c)\nadd_executable(cxx main.cc)\ninstall(TARGETS c cxx)\n";
    let meson = "project('lib', 'c', 'cpp', default_options: 'b_ndebug=true')\nexecutable('c', 'main.c', install: true)\nexecutable('cxx', 'main.cc')\n";
    let site = Site::new();
    for system in ["cmake", "meson"] {
        let files = [
            ("main.c", code),
            ("main.cc", code),
            ("CMakeLists.txt", lists),
            ("meson.build", meson),
        ];
        site.package("lib", &format!("build = '{system}'"), &files);
        site.install("lib@main 'cflags=-O0 -UNDEBUG' 'cxxflags=-O0 -UNDEBUG'");
        site.stack("install lib@main 'cflags=-O0 -UNDEBUG'")
            .fails(5, &["main.cc", "the build type has won"]);
    }
}

#[test]
fn ninja_keeps_to_the_job_count() {
    let lists = "cmake_minimum_required(VERSION 3.17)\nproject(lib NONE)\nforeach(name a b c)\n\
                 add_custom_target(${name} ALL mkdir alone COMMAND sleep 0.3 COMMAND rmdir alone)\nendforeach()\n\
                 install(FILES CMakeLists.txt DESTINATION share)\n";
    for keys in [
        "build = 'cmake'\nargs = ['-GNinja']",
        "build = 'cmake'\nargs = ['-G', 'Ninja']\ntools = ['ninja']",
        "build = 'script'\ntools = ['cmake', 'ninja']\nsteps = [['sh', '-c', 'cmake -GNinja -B b && ninja -C b && touch $PREFIX/done']]",
    ] {
        let site = Site::new();
        site.package("lib", &format!("{keys}\nlanguages = []"), &[("CMakeLists.txt", lists)]);
        site.stack("install lib -j3").fails(5, &["alone"]);
        site.install("lib -j1");
    }
}

#[test]
fn cmake_4_takes_an_old_project_that_the_build_configures_itself() {
    let mut site = Site::new();
    site.set_env("PATH", format!("{}/bin:/usr/bin:/bin", conda("cmake4").display()));
    let old = "cmake_minimum_required(VERSION 2.8)\nproject(old NONE)\nfile(WRITE $ENV{PREFIX}/version ${CMAKE_MAJOR_VERSION})\n";
    site.script("lib", "tools = ['cmake']", "cmake -B build")
        .commit(&[("CMakeLists.txt", old)]);
    assert_eq!(site.install("lib@main").installed_text("lib", "version"), "4");
}

#[test]
fn flags_for_more_directories_than_a_variable_can_hold_go_through_a_file() {
    // An external's path may be long, so a few of them are as much as several hundred built packages.
    let site = Site::new();
    let (mut names, mut flags) = (Vec::new(), String::new());
    for index in 0..24 {
        let (name, prefix) = (
            format!("low{index}"),
            format!("{index}/{}", vec!["x".repeat(200); 15].join("/")),
        );
        site.recipe(&name, "[detect]\nfiles = ['include/*.h']");
        site.write(
            &format!("{prefix}/include/{name}.h"),
            format!("#define LOW{index} {index}\n"),
        );
        site.write(&format!("{prefix}/lib/keep"), "");
        flags += &format!(" --external {name}={}", site.path_text(&prefix));
        names.push(name);
    }
    let code =
        "#include <stdio.h>\n#include <low0.h>\n#include <low23.h>\nint main(void) { printf(\"%d\", LOW0 + LOW23); }\n";
    let files = [
        ("main.c", code),
        ("build.sh", "$CC $CPPFLAGS main.c $LDFLAGS -o $PREFIX/main"),
    ];
    compiled_script(&site, &format!("depends = {names:?}"), &files);
    assert_eq!(
        bare(site.install(&format!("lib {flags}")).prefix("lib").join("main")),
        "23"
    );
}

#[test]
fn a_variable_past_the_limit_of_linux_is_named() {
    let site = Site::new();
    site.plain("lib", "");
    let keys = format!(
        "build = 'script'\nlanguages = []\nsteps = [['true']]\nenv.LONG = '{}'",
        "x".repeat(140_000)
    );
    site.recipe("lib", &format!("{keys}\n{}", source("lib")));
    site.stack("install lib")
        .fails(2, &["`LONG` has 140005 bytes, and Linux allows 131071"]);
}

#[test]
fn an_installed_file_names_the_real_ninja() {
    let site = Site::new();
    site.script("lib", "tools = ['ninja']", "command -v ninja >$PREFIX/ninja.cmake");
    assert_eq!(
        site.install("lib").installed_text("lib", "ninja.cmake"),
        "/usr/bin/ninja\n"
    );
}

#[test]
fn root_in_a_container_stays_root_and_can_unpack_the_files_of_others() {
    let site = Site::new();
    site.script(
        "lib",
        "",
        "tar -cf data.tar --owner=5 data; tar -xf data.tar; install -o root data $PREFIX",
    );
    let mut command = site.program("unshare");
    command.args([
        "-Ur",
        "setpriv",
        "--bounding-set",
        "-sys_admin",
        crate::support::STACK,
        "install",
        "lib",
    ]);
    crate::support::run(&mut command).ok();
}
