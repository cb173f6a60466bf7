//! The four ways into CMake, each with the system's CMake and with CMake 4.

use std::{path::PathBuf, process::Command};

use crate::support::{Run, STACK, Site, conda, run};

const AWKWARD: &str = "it's \"${HOME}\" @CMAKE_VERSION@ $<1:x> a;b \\ ]] #";
/// This project finds each of the three libraries in a different way. Its program prints their numbers.
const LISTS: &str = r#"cmake_minimum_required(VERSION 3.17)
#include
project(app C)
find_package(mesh CONFIG REQUIRED)
find_library(UNITS units)
find_package(PkgConfig REQUIRED)
pkg_check_modules(TIMER REQUIRED IMPORTED_TARGET timer)
add_executable(app main.c)
target_link_libraries(app mesh::mesh ${UNITS} PkgConfig::TIMER)
file(WRITE ${CMAKE_BINARY_DIR}/seen "${ODD}|${LINES}|${UNITS_PREFIX}|${CHAINED}")
"#;
const MAIN: &str = "#include <stdio.h>
int mesh(void), units(void), timer(void);
int main(void) { printf(\"%d %d %d\", mesh(), units(), timer()); }";

struct App {
    site: Site,
    cmake: PathBuf,
}

fn with_each_cmake(test: impl Fn(&App)) {
    for cmake in [PathBuf::from("cmake"), conda("cmake4").join("bin/cmake")] {
        let variables = format!(
            "ODD = {}\nLINES = \"a\\nb\"\nUNITS_PREFIX = '{{{{ deps.units.prefix }}}}'",
            serde_json::json!(AWKWARD)
        );
        let site = Site::with_libraries(&format!(
            "specs = ['mesh', 'units@main', 'timer@main']\n[cmake]\n{variables}\n"
        ));
        site.write("work/CMakeLists.txt", LISTS);
        site.write("work/main.c", MAIN);
        // Other copies of the libraries, like those in an active conda environment.
        for name in ["units", "mesh", "timer"] {
            site.repo(name)
                .git(&["clone", "-q", ".", &format!("../../copies/{name}")]);
            let make = [
                "-C",
                &site.path_text(&format!("copies/{name}")),
                "all",
                "install",
                "NUMBER=99",
            ];
            run(site
                .program("make")
                .args(make)
                .env("PREFIX", site.path("conda"))
                .env("LIBRARY_PATH", site.path("conda/lib")))
            .ok();
        }
        test(&App { site, cmake });
    }
}

impl App {
    fn try_cmake(&self, arguments: &str) -> Run {
        let conda = self.site.path_text("conda");
        let mut command = self.site.program(&self.cmake);
        command.envs(["CMAKE_PREFIX_PATH", "mesh_ROOT", "CONDA_PREFIX"].map(|name| (name, &conda)));
        run(command
            .env("PKG_CONFIG_PATH", format!("{conda}/lib/pkgconfig"))
            .args(arguments.split_whitespace()))
    }

    #[track_caller]
    fn cmake(&self, arguments: &str) {
        let ran = self.try_cmake(arguments).ok();
        assert!(!ran.stderr.contains("CMake Warning"), "{}", ran.stderr);
    }

    #[track_caller]
    fn prints(&self, build: &str, numbers: &str) {
        self.cmake(&format!("--build {build}"));
        assert_eq!(
            run(Command::new(self.site.path(&format!("work/{build}/app"))).env_clear())
                .ok()
                .stdout,
            numbers
        );
    }

    /// Builds, updates two libraries, calls `follow` for what the user does next, and builds in the same directory again.
    #[track_caller]
    fn follows_an_update(&self, build: &str, chained: &str, follow: impl Fn()) {
        let seen = || {
            format!(
                "{AWKWARD}|a\nb|{}|{chained}",
                self.site.resolve("").field("units", "prefix")
            )
        };
        self.prints(build, "11 1 1");
        assert_eq!(self.site.read(&format!("work/{build}/seen")), seen());
        self.site.commit_number("units", 2);
        self.site.commit_number("timer", 3);
        self.site.stack("update").ok();
        follow();
        self.prints(build, "21 2 3");
        assert_eq!(self.site.read(&format!("work/{build}/seen")), seen());
    }

    fn write_own_toolchain(&self) {
        let confined = "set(CMAKE_FIND_ROOT_PATH $ENV{CONDA_PREFIX})\nset(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)";
        self.site
            .write("work/own.cmake", format!("set(CHAINED yes)\n{confined}\n"));
    }
}

#[test]
fn the_toolchain_file_chains_to_the_users_own() {
    with_each_cmake(|app| {
        app.site.install("");
        app.write_own_toolchain();
        app.cmake("-B build --toolchain .stack/default/toolchain.cmake -DSTACK_CHAIN_TOOLCHAIN=own.cmake");
        app.follows_an_update("build", "yes", || drop(app.site.install("")));
    });
}

#[test]
fn presets_work_and_the_users_own_are_never_overwritten() {
    with_each_cmake(|app| {
        app.site.install("");
        app.cmake("--preset stack-default");
        app.cmake("--build --preset stack-default");
        let own = r#"{"version": 3}"#;
        app.site.write("work/CMakeUserPresets.json", own);
        app.follows_an_update("build/default", "", || drop(app.site.install("")));
        assert_eq!(app.site.read("work/CMakeUserPresets.json"), own);
    });
}

#[test]
fn arguments_are_plain_and_what_is_not_is_named_and_still_arrives() {
    with_each_cmake(|app| {
        let configure = || {
            let ran = app.site.stack("cmake-args").ok();
            assert!(
                ran.stderr.contains("`ODD`") && ran.stderr.contains("`LINES`"),
                "{}",
                ran.stderr
            );
            let (toolchain, units) = (
                app.site.path_text("work/.stack/default/toolchain.cmake"),
                app.site.resolve("").field("units", "prefix"),
            );
            assert_eq!(
                ran.stdout,
                format!("-DCMAKE_TOOLCHAIN_FILE={toolchain} -DUNITS_PREFIX={units}\n")
            );
            app.cmake(&format!("-B build {}", ran.stdout));
        };
        configure();
        app.follows_an_update("build", "", configure);
        // Specs need no project, and the build directory follows them too.
        app.cmake(&format!(
            "-B build {}",
            app.site.stack("cmake-args mesh timer").ok().stdout
        ));
        app.prints("build", "11 1 1");
    });
}

#[test]
fn one_include_installs_and_follows_the_lock_and_the_manifest() {
    with_each_cmake(|app| {
        app.site.stack("init --cmake").ok();
        app.site.edit("work/CMakeLists.txt", "#include", "include(stack.cmake)");
        app.write_own_toolchain();
        app.cmake("-B build --toolchain own.cmake");
        app.follows_an_update("build", "yes", || {});
        app.site.edit(
            "work/stack.toml",
            "[cmake]",
            "packages.timer.args = ['BONUS=1']\nlanes.old.specs = ['units@1.0']\n[cmake]",
        );
        app.prints("build", "21 2 4");
        app.cmake("build -DSTACK_LANE=old");
        app.prints("build", "11 1 4");
    });
}

#[test]
fn a_copy_that_was_found_before_the_graph_had_one_is_replaced() {
    with_each_cmake(|app| {
        app.site
            .edit("work/stack.toml", "'mesh', 'units@main', 'timer@main'", "'units'");
        app.site.install("");
        app.cmake("-B build --toolchain .stack/default/toolchain.cmake -DODD=mine");
        app.prints("build", "109 1 99");
        app.site.stack("add mesh timer").ok();
        app.site.install("");
        app.prints("build", "11 1 1");
        assert!(app.site.read("work/build/seen").starts_with("mine|"));
    });
}

#[test]
fn a_project_directory_with_an_awkward_name_works_each_way() {
    let site = Site::with_libraries("");
    let directory = "it's $HOME & (more)";
    for (file, content) in [
        ("stack.toml", "specs = ['mesh', 'timer']"),
        ("CMakeLists.txt", LISTS),
        ("main.c", MAIN),
    ] {
        site.write(&format!("{directory}/{file}"), content);
    }
    let script = r#"
        cmake -B args $("$STACK_EXECUTABLE" cmake-args)
        cmake --preset stack-default
        "$STACK_EXECUTABLE" init --cmake
        sed -i 's/^#include/include(stack.cmake)/' CMakeLists.txt
        cmake -B included
        grep -l 'mesh_DIR.*/cache/store/' args/CMakeCache.txt build/default/CMakeCache.txt included/CMakeCache.txt | wc -l"#;
    assert!(
        run(site
            .program("sh")
            .args(["-ec", script])
            .current_dir(site.path(directory)))
        .ok()
        .stdout
        .ends_with("\n3\n")
    );
}

#[test]
fn a_library_that_needs_a_driver_links_with_none_and_no_runpath_names_the_stubs() {
    let site = Site::with_libraries("specs = ['units', 'kit']\nexternals.kit = '../kit'\n");
    let detect = "files = ['stubs/libdriver.so']\nruntime-libraries = ['libdriver.so.1']\npaths.stubs = ['first/stubs', 'stubs']";
    site.write("kit/first/stubs/libdriver.so", "");
    site.write("recipes/kit.toml", format!("[detect]\n{detect}\n"));
    site.write("kit/stubs/driver.c", "int driver(void) { return 0; }");
    site.write("work/gpu.c", "int driver(void); int gpu(void) { return driver(); }");
    site.write("work/main.c", "int gpu(void); int main(void) { return gpu(); }");
    let lists = "project(app C)\nadd_executable(app main.c)\ntarget_link_libraries(app ${CMAKE_SOURCE_DIR}/libgpu.so)\n\
                 add_executable(direct main.c gpu.c)\ntarget_link_libraries(direct ${CMAKE_SOURCE_DIR}/../kit/stubs/libdriver.so)";
    site.write(
        "work/CMakeLists.txt",
        format!("cmake_minimum_required(VERSION 3.17)\n{lists}\n"),
    );
    let script = r#"
        cc -shared -fPIC ../kit/stubs/driver.c -Wl,-soname,libdriver.so.1 -o ../kit/stubs/libdriver.so
        cp ../kit/stubs/libdriver.so ../kit/first/stubs
        cc -shared -fPIC gpu.c -L../kit/stubs -ldriver -o libgpu.so
        "$STACK_EXECUTABLE" run -- sh -c '$CC main.c -L. -lgpu $LDFLAGS'
        cmake -B build --toolchain .stack/default/toolchain.cmake >&2 && cmake --build build >&2
        readelf -d build/app build/direct"#;
    let dynamic = run(site.program("sh").args(["-ec", script])).ok().stdout;
    assert!(
        dynamic.contains("/store/units-") && !dynamic.contains("stub"),
        "{dynamic}"
    );
}

#[test]
fn the_project_gets_the_compiler_of_its_dependencies() {
    with_each_cmake(|app| {
        let toolchain = "--toolchain .stack/default/toolchain.cmake";
        run(app.site.program(STACK).arg("install").env("CC", "clang")).ok();
        assert!(
            app.try_cmake(&format!("-B build {toolchain}"))
                .ok()
                .stdout
                .contains("identification is Clang")
        );
        assert!(
            app.try_cmake(&format!("-B other {toolchain} -DCMAKE_C_COMPILER=gcc"))
                .ok()
                .stderr
                .contains("STACK_ANY_COMPILER")
        );
        app.site.install("");
        app.try_cmake("build").fails(1, &["CMakeCache.txt"]);
    });
}

#[test]
fn the_graphs_libraries_come_before_a_runpath_that_an_external_brings() {
    let site = Site::with_libraries("specs = ['units', 'kit']\nexternals.kit = '../kit'\n");
    site.write("recipes/kit.toml", "[detect]\nfiles = ['lib/libunits.so']\n");
    site.write("kit/lib/libunits.so", "another copy");
    site.write("work/main.c", "int main(void) { return 0; }");
    // FindMPI's targets add such a flag.
    let lists =
        "add_executable(app main.c)\ntarget_link_options(app PRIVATE -Wl,-rpath,${CMAKE_SOURCE_DIR}/../kit/lib)";
    site.write(
        "work/CMakeLists.txt",
        format!("cmake_minimum_required(VERSION 3.17)\nproject(app C)\n{lists}\n"),
    );
    let script =
        r#"cmake -B build $("$STACK_EXECUTABLE" cmake-args) >&2; cmake --build build >&2; readelf -d build/app"#;
    let dynamic = run(site.program("sh").args(["-ec", script])).ok().stdout;
    assert!(
        dynamic.find("/store/units-").unwrap() < dynamic.find("/kit/lib").unwrap(),
        "{dynamic}"
    );
}
