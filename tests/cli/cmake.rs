//! The four ways into CMake, each with the system's CMake and with CMake 4.

use std::{path::PathBuf, process::Command};

use crate::{
    support::{Run, STACK, conda, run},
    team::Team,
};

const AWKWARD: &str = "it's \"${HOME}\" @CMAKE_VERSION@ $<1:x> a;b \\ ]] #";
/// It finds one library in each of three ways, and prints their numbers.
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
    team: Team,
    cmake: PathBuf,
}

fn with_each_cmake(test: impl Fn(&App)) {
    for cmake in [PathBuf::from("cmake"), conda("cmake4").join("bin/cmake")] {
        let variables = format!(
            "ODD = {}\nLINES = \"a\\nb\"\nUNITS_PREFIX = '{{{{ deps.units.prefix }}}}'",
            serde_json::json!(AWKWARD)
        );
        let team = Team::new(&format!("specs = ['mesh', 'units@main', 'timer@main']\n[cmake]\n{variables}\n"));
        team.write("app/CMakeLists.txt", LISTS);
        team.write("app/main.c", MAIN);
        // Other copies, as an active conda environment would bring them.
        for name in ["units", "mesh", "timer"] {
            team.git(name, &format!("clone -q . ../../copies/{name}"));
            let make = ["-C", &team.text(&format!("copies/{name}")), "all", "install", "NUMBER=99"];
            run(team
                .command("make")
                .args(make)
                .env("PREFIX", team.path("conda"))
                .env("LIBRARY_PATH", team.path("conda/lib")))
            .ok();
        }
        test(&App { team, cmake });
    }
}

impl App {
    fn try_cmake(&self, arguments: &str) -> Run {
        let conda = self.team.text("conda");
        let mut command = self.team.command(&self.cmake);
        command.envs(["CMAKE_PREFIX_PATH", "mesh_ROOT", "CONDA_PREFIX"].map(|name| (name, &conda)));
        run(command.env("PKG_CONFIG_PATH", format!("{conda}/lib/pkgconfig")).args(arguments.split_whitespace()))
    }

    #[track_caller]
    fn cmake(&self, arguments: &str) {
        let ran = self.try_cmake(arguments).ok();
        assert!(!ran.stderr.contains("CMake Warning"), "{}", ran.stderr);
    }

    #[track_caller]
    fn prints(&self, build: &str, numbers: &str) {
        self.cmake(&format!("--build {build}"));
        assert_eq!(run(Command::new(self.team.path(&format!("app/{build}/app"))).env_clear()).ok().stdout, numbers);
    }

    /// Builds, moves two libraries, has `follow` do what the user does next, and builds in the same directory again.
    #[track_caller]
    fn follows_an_update(&self, build: &str, chained: &str, follow: impl Fn()) {
        let seen = || format!("{AWKWARD}|a\nb|{}|{chained}", self.team.resolved("", "units", "prefix"));
        self.prints(build, "11 1 1");
        assert_eq!(self.team.read(&format!("app/{build}/seen")), seen());
        self.team.commit("units", 2);
        self.team.commit("timer", 3);
        self.team.stack("update").ok();
        follow();
        self.prints(build, "21 2 3");
        assert_eq!(self.team.read(&format!("app/{build}/seen")), seen());
    }

    fn write_own_toolchain(&self) {
        let confined = "set(CMAKE_FIND_ROOT_PATH $ENV{CONDA_PREFIX})\nset(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)";
        self.team.write("app/own.cmake", &format!("set(CHAINED yes)\n{confined}\n"));
    }
}

#[test]
fn the_toolchain_file_chains_to_the_users_own() {
    with_each_cmake(|app| {
        app.team.built("");
        app.write_own_toolchain();
        app.cmake("-B build --toolchain .stack/default/toolchain.cmake -DSTACK_CHAIN_TOOLCHAIN=own.cmake");
        app.follows_an_update("build", "yes", || drop(app.team.built("")));
    });
}

#[test]
fn presets_work_and_the_users_own_are_never_overwritten() {
    with_each_cmake(|app| {
        app.team.built("");
        app.cmake("--preset stack-default");
        app.cmake("--build --preset stack-default");
        let own = r#"{"version": 3}"#;
        app.team.write("app/CMakeUserPresets.json", own);
        app.follows_an_update("build/default", "", || drop(app.team.built("")));
        assert_eq!(app.team.read("app/CMakeUserPresets.json"), own);
    });
}

#[test]
fn arguments_are_plain_and_what_is_not_is_named_and_still_arrives() {
    with_each_cmake(|app| {
        let configure = || {
            let ran = app.team.stack("cmake-args").ok();
            assert!(ran.stderr.contains("`ODD`") && ran.stderr.contains("`LINES`"), "{}", ran.stderr);
            let (toolchain, units) =
                (app.team.text("app/.stack/default/toolchain.cmake"), app.team.resolved("", "units", "prefix"));
            assert_eq!(ran.stdout, format!("-DCMAKE_TOOLCHAIN_FILE={toolchain} -DUNITS_PREFIX={units}\n"));
            app.cmake(&format!("-B build {}", ran.stdout));
        };
        configure();
        app.follows_an_update("build", "", configure);
        // Specs need no project, and the build directory follows them too.
        app.cmake(&format!("-B build {}", app.team.stack("cmake-args mesh timer").ok().stdout));
        app.prints("build", "11 1 1");
    });
}

#[test]
fn one_include_installs_and_follows_the_lock_and_the_manifest() {
    with_each_cmake(|app| {
        app.team.stack("init --cmake").ok();
        app.team.edit("app/CMakeLists.txt", "#include", "include(stack.cmake)");
        app.write_own_toolchain();
        app.cmake("-B build --toolchain own.cmake");
        app.follows_an_update("build", "yes", || {});
        app.team.edit(
            "app/stack.toml",
            "[cmake]",
            "packages.timer.args = ['BONUS=1']\nlanes.old.specs = ['units@1.0']\n[cmake]",
        );
        app.prints("build", "21 2 4");
        app.cmake("build -DSTACK_LANE=old");
        app.prints("build", "11 1 4");
    });
}

#[test]
fn a_copy_that_was_found_before_the_graph_had_one_gives_way() {
    with_each_cmake(|app| {
        app.team.edit("app/stack.toml", "'mesh', 'units@main', 'timer@main'", "'units'");
        app.team.built("");
        app.cmake("-B build --toolchain .stack/default/toolchain.cmake -DODD=mine");
        app.prints("build", "109 1 99");
        app.team.stack("add mesh timer").ok();
        app.team.built("");
        app.prints("build", "11 1 1");
        assert!(app.team.read("app/build/seen").starts_with("mine|"));
    });
}

#[test]
fn a_project_directory_with_an_awkward_name_works_each_way() {
    let team = Team::new("");
    let directory = "it's $HOME & (more)";
    for (file, content) in [("stack.toml", "specs = ['mesh', 'timer']"), ("CMakeLists.txt", LISTS), ("main.c", MAIN)] {
        team.write(&format!("{directory}/{file}"), content);
    }
    let script = r#"
        cmake -B args $("$STACK_EXECUTABLE" cmake-args)
        cmake --preset stack-default
        "$STACK_EXECUTABLE" init --cmake
        sed -i 's/^#include/include(stack.cmake)/' CMakeLists.txt
        cmake -B included
        grep -l 'mesh_DIR.*/cache/store/' args/CMakeCache.txt build/default/CMakeCache.txt included/CMakeCache.txt | wc -l"#;
    assert!(
        run(team.command("sh").args(["-ec", script]).current_dir(team.path(directory))).ok().stdout.ends_with("\n3\n")
    );
}

#[test]
fn a_library_that_needs_a_driver_links_with_none_and_no_runpath_names_the_stubs() {
    let team = Team::new("specs = ['units', 'kit']\nexternals.kit = '../kit'\n");
    let detect = "files = ['stubs/libdriver.so']\nruntime-libraries = ['libdriver.so.1']\npaths.stubs = ['first/stubs', 'stubs']";
    team.write("kit/first/stubs/libdriver.so", "");
    team.write("recipes/kit.toml", &format!("[detect]\n{detect}\n"));
    team.write("kit/stubs/driver.c", "int driver(void) { return 0; }");
    team.write("app/gpu.c", "int driver(void); int gpu(void) { return driver(); }");
    team.write("app/main.c", "int gpu(void); int main(void) { return gpu(); }");
    let lists = "project(app C)\nadd_executable(app main.c)\ntarget_link_libraries(app ${CMAKE_SOURCE_DIR}/libgpu.so)\n\
                 add_executable(direct main.c gpu.c)\ntarget_link_libraries(direct ${CMAKE_SOURCE_DIR}/../kit/stubs/libdriver.so)";
    team.write("app/CMakeLists.txt", &format!("cmake_minimum_required(VERSION 3.17)\n{lists}\n"));
    let script = r#"
        cc -shared -fPIC ../kit/stubs/driver.c -Wl,-soname,libdriver.so.1 -o ../kit/stubs/libdriver.so
        cp ../kit/stubs/libdriver.so ../kit/first/stubs
        cc -shared -fPIC gpu.c -L../kit/stubs -ldriver -o libgpu.so
        "$STACK_EXECUTABLE" run -- sh -c '$CC main.c -L. -lgpu $LDFLAGS'
        cmake -B build --toolchain .stack/default/toolchain.cmake >&2 && cmake --build build >&2
        readelf -d build/app build/direct"#;
    let dynamic = run(team.command("sh").args(["-ec", script])).ok().stdout;
    assert!(dynamic.contains("/store/units-") && !dynamic.contains("stub"), "{dynamic}");
}

#[test]
fn the_project_gets_the_compiler_of_its_dependencies() {
    with_each_cmake(|app| {
        let toolchain = "--toolchain .stack/default/toolchain.cmake";
        run(app.team.command(STACK).arg("install").env("CC", "clang")).ok();
        assert!(app.try_cmake(&format!("-B build {toolchain}")).ok().stdout.contains("identification is Clang"));
        assert!(
            app.try_cmake(&format!("-B other {toolchain} -DCMAKE_C_COMPILER=gcc"))
                .ok()
                .stderr
                .contains("STACK_ANY_COMPILER")
        );
        app.team.built("");
        app.try_cmake("build").fails(1, &["CMakeCache.txt"]);
    });
}

#[test]
fn the_graphs_libraries_come_before_a_runpath_that_an_external_brings() {
    let team = Team::new("specs = ['units', 'kit']\nexternals.kit = '../kit'\n");
    team.write("recipes/kit.toml", "[detect]\nfiles = ['lib/libunits.so']\n");
    team.write("kit/lib/libunits.so", "another copy");
    team.write("app/main.c", "int main(void) { return 0; }");
    // As FindMPI's targets do.
    let lists =
        "add_executable(app main.c)\ntarget_link_options(app PRIVATE -Wl,-rpath,${CMAKE_SOURCE_DIR}/../kit/lib)";
    team.write("app/CMakeLists.txt", &format!("cmake_minimum_required(VERSION 3.17)\nproject(app C)\n{lists}\n"));
    let script =
        r#"cmake -B build $("$STACK_EXECUTABLE" cmake-args) >&2; cmake --build build >&2; readelf -d build/app"#;
    let dynamic = run(team.command("sh").args(["-ec", script])).ok().stdout;
    assert!(dynamic.find("/store/units-").unwrap() < dynamic.find("/kit/lib").unwrap(), "{dynamic}");
}
