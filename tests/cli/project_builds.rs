//! The project's own build: it follows edits and pulls, takes its defaults from the specs, and gets the right run paths.

use crate::support::{
    Run, STACK, Site,
    background::{Background, Board},
    bare,
    editable::Editable,
    run,
};

const LISTS: &str = r#"cmake_minimum_required(VERSION 3.21)
#include
project(app C CXX)
find_package(low CONFIG REQUIRED)
add_executable(app main.c apart.c)
target_link_libraries(app low::low)
install(TARGETS app)
message(STATUS "seen [${CMAKE_BUILD_TYPE}] [${CMAKE_CXX_STANDARD}]")
"#;

fn add_app(site: &Site) {
    site.write("work/CMakeLists.txt", LISTS);
    let main = "#include <stdio.h>\n#include <low.h>\nint main(void) { printf(\"%d\", low()); }";
    site.write("work/main.c", main);
    site.write("work/apart.c", "#include <side.h>\nint apart = SIDE;");
}

fn cmake(site: &Site, arguments: &str) -> Run {
    run(site
        .program("cmake")
        .env("STACK_EXECUTABLE", STACK)
        .args(arguments.split_whitespace()))
}

/// Builds, asserts what the program prints, and returns the project's files that were compiled.
#[track_caller]
fn build(site: &Site, number: &str) -> Vec<String> {
    let built = cmake(site, "--build build/default").ok();
    assert_eq!(bare(site.path("work/build/default/app")), number);
    let objects = built
        .stdout
        .lines()
        .filter_map(|line| line.split_once("Building C object CMakeFiles/app.dir/"));
    objects.map(|(_, object)| object.replace(".o", "")).collect()
}

#[test]
fn a_build_picks_up_an_edit_of_a_checkout_and_compiles_only_what_includes_it() {
    for by_preset in [true, false] {
        let mut low = Editable::new("cmake", "'low'");
        add_app(&low.site);
        if by_preset {
            low.site.install("");
            cmake(&low.site, "--preset stack-default").ok();
        } else {
            low.site.stack("init --cmake").ok();
            low.site.edit("work/CMakeLists.txt", "#include", "include(stack.cmake)");
            cmake(&low.site, "-B build/default").ok();
        }
        build(&low.site, "2");
        low.edit("low.c", "LOW + 1", "LOW + 2");
        low.site.stack("develop low ../checkout").ok();
        build(&low.site, "3");
        cmake(&low.site, "--build build/default").ok();

        low.edit("low.c", "LOW + 2", "LOW + 3");
        assert_eq!(build(&low.site, "4"), [""; 0]);
        low.edit("low.h", "LOW 1", "LOW 2");
        assert_eq!(build(&low.site, "5"), ["main.c"]);
        low.edit("low.c", "LOW + 3", "LOW + undeclared");
        cmake(&low.site, "--build build/default").fails(2, &["undeclared"]);
        low.site.stack("develop --off").ok();
        build(&low.site, "2");
    }
}

#[test]
fn after_a_pull_a_build_installs_or_stops() {
    let site = Editable::new("cmake", "'low@main'").site;
    add_app(&site);
    site.install("");
    cmake(&site, "-B build/default --toolchain .stack/default/toolchain.cmake").ok();
    build(&site, "2");
    site.repo("low").commit(&[("low.h", "#define LOW 6\nint low(void);\n")]);
    site.stack("update").ok();
    build(&site, "7");

    site.write("work/stack.toml", "specs = ['low@main', 'unknown']\n");
    for _ in 0..2 {
        cmake(&site, "--build build/default").fails(2, &["unknown", "install"]);
    }
}

#[test]
fn settings_of_the_specs_are_defaults_and_release_needs_its_key() {
    let site = Editable::new("make", "'low'").site;
    add_app(&site);
    let seen = |manifest: &str, arguments: &str, expected: &str| {
        site.write("work/stack.toml", manifest);
        site.install("");
        cmake(&site, &format!("--preset stack-default {arguments}"))
            .ok()
            .prints(expected);
    };
    seen("specs = ['low build_type=Release']", "", "seen [] []");
    seen(
        "specs = ['low build_type=Release']\nrelease-builds = true",
        "",
        "seen [Release] []",
    );
    seen("specs = ['low build_type=Debug cxxstd=20']", "", "seen [Debug] [20]");
    seen("specs = ['low']", "", "seen [] []");
    seen(
        "specs = ['low build_type=Debug']",
        "-DCMAKE_BUILD_TYPE=MinSizeRel",
        "seen [MinSizeRel] []",
    );
    seen("specs = ['low build_type=RelWithDebInfo']", "", "seen [MinSizeRel] []");

    site.remove("work/stack.toml");
    site.stack("init low").ok();
    assert!(site.read("work/stack.toml").contains("release-builds = true"));
}

#[test]
fn there_are_presets_for_several_configurations() {
    let site = Editable::new("make", "'low'").site;
    add_app(&site);
    site.install("");
    cmake(&site, "--preset stack-default+multi").ok();
    for configuration in ["Debug", "Release"] {
        let preset = format!("--build --preset stack-default+{}", configuration.to_lowercase());
        cmake(&site, &preset).ok();
        assert_eq!(
            bare(site.path(&format!("work/build/default+multi/{configuration}/app"))),
            "2"
        );
    }
}

#[test]
fn what_make_and_meson_link_in_the_environment_loads_the_built_library() {
    let site = Site::with_libraries("specs = ['timer']");
    site.write(
        "work/app.c",
        "#include <stdio.h>\nint timer(void);\nint main(void) { printf(\"%d\", timer()); }",
    );
    let libs = "$(shell pkg-config --libs timer)";
    site.write(
        "work/Makefile",
        format!("LDLIBS = {libs}\nplain:\n\t$(CC) app.c -o plain {libs}\n"),
    );
    let meson = "project('app', 'c')\nexecutable('app', 'app.c', dependencies: dependency('timer'), install: true)\n";
    site.write("work/meson.build", meson);
    site.stack("run -- make app plain").ok();
    site.stack("run -- sh -ec 'meson setup objects --prefix=$PWD/installed; meson install -C objects'")
        .ok();
    for program in ["app", "plain", "objects/app", "installed/bin/app"] {
        assert_eq!(bare(site.work.join(program)), "1", "{program}");
    }
}

#[test]
fn a_program_that_cmake_installs_has_only_the_run_path_that_it_asked_for() {
    for specs in ["'low'", "'low', 'openmpi'"] {
        let site = Editable::new("cmake", "'low'").site;
        site.write(
            "work/stack.toml",
            format!("specs = [{specs}]\nexternals.openmpi = 'auto'\n"),
        );
        add_app(&site);
        if specs.contains("mpi") {
            site.edit(
                "work/CMakeLists.txt",
                "install(",
                "find_package(MPI REQUIRED C)\ntarget_link_libraries(app MPI::MPI_C)\ninstall(",
            );
        }
        site.stack("run -- cmake --preset stack-default -DCMAKE_INSTALL_RPATH=/asked/for")
            .ok();
        site.stack("run -- cmake --build build/default").ok();
        assert_eq!(bare(site.path("work/build/default/app")), "2");
        site.stack("run -- cmake --install build/default --prefix installed")
            .ok();
        run(site.program("readelf").args(["-d", "installed/bin/app"]))
            .ok()
            .prints("[/asked/for]");
    }
}

#[test]
fn an_edit_that_is_saved_during_the_install_is_built_too() {
    let mut low = Editable::developed("cmake", "'low'");
    let board = Board::new(&low.site);
    low.site.set_env("CCACHE_DIR", &board.0);
    let hold = format!(
        "echo >>{0}/builds; while [ -e {0}/hold ]; do sleep 0.02; done",
        board.0.display()
    );
    low.site.edit(
        "recipes/low.toml",
        "languages",
        "steps = [['sh', 'hold.sh']]\nlanguages",
    );
    low.site.write("checkout/hold.sh", hold);
    add_app(&low.site);
    low.site.install("");
    cmake(&low.site, "--preset stack-default -GNinja").ok();
    build(&low.site, "2");

    board.post("hold");
    low.edit("low.c", "LOW + 1", "LOW + 2");
    let building = Background::start(low.site.program("cmake").args(["--build", "build/default"]));
    board.wait_for_lines("builds", 2);
    low.edit("low.c", "LOW + 2", "LOW + 3");
    low.site.remove("board/hold");
    building.finish().ok();
    build(&low.site, "4");
}

#[test]
fn a_pull_during_the_first_install_is_noticed() {
    let site = Site::new();
    let board = Board::new(&site);
    site.script("slow", "", &board.script("echo >>$BOARD/started\nawait go"));
    site.write("work/stack.toml", "specs = ['slow']\n");
    site.write(
        "work/CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.21)\nproject(app NONE)\n",
    );
    let installing = board.start(&site, "install");
    board.wait_for_lines("started", 1);
    site.write("work/stack.lock", "<<<<<<< HEAD\n");
    board.post("go");
    installing.finish().ok();
    assert_eq!(site.read("work/stack.lock"), "<<<<<<< HEAD\n");
    cmake(&site, "--preset stack-default").fails(1, &["stack.lock"]);
}

#[test]
fn a_pull_that_changes_a_recipe_of_the_project_is_noticed() {
    let mut site = Editable::new("make", "'low'").site;
    site.write("work/recipes/low.toml", site.read("recipes/low.toml"));
    site.write("work/stack.toml", "specs = ['low']\nrecipes = ['recipes']\n");
    site.unset_env("STACK_RECIPES");
    add_app(&site);
    site.write("work/gone/file", "");
    run(site.command("install").current_dir(site.path("work/gone"))).ok();
    site.remove("work/gone");
    cmake(&site, "--preset stack-default").ok();
    site.edit(
        "work/recipes/low.toml",
        "languages",
        "prepare = [['sed', '-i', 's/LOW 1/LOW 8/', 'low.h']]\nlanguages",
    );
    build(&site, "9");

    let part = |number: u32| format!("prepare = [['sed', '-i', 's/LOW [0-9]/LOW {number}/', 'low.h']]\n");
    site.write("work/recipes/parts/number.toml", part(3));
    site.write(
        "work/recipes/low.toml",
        format!("format = 2\nparts = ['number']\n{}", site.read("recipes/low.toml")),
    );
    build(&site, "4");
    site.write("work/recipes/parts/number.toml", part(5));
    build(&site, "6");
}

#[test]
fn a_default_build_type_keeps_the_asserts_without_the_key() {
    let site = Editable::new("make", "'low'").site;
    add_app(&site);
    site.write(
        "work/main.c",
        "#include <stdio.h>\n#include <assert.h>\nint main(void) { assert(printf(\"checked\")); }",
    );
    for (manifest, printed) in [
        ("specs = ['low']", "checked"),
        ("specs = ['low build_type=RelWithDebInfo']", "checked"),
        ("specs = ['low build_type=RelWithDebInfo']\nrelease-builds = true", ""),
    ] {
        site.write("work/stack.toml", manifest);
        site.install("");
        cmake(&site, "--preset stack-default").ok();
        build(&site, printed);
    }
}
