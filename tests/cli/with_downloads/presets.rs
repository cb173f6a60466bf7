//! A project builds with the downloaded programs, also where `PATH` has none.

use std::path::Path;

use serde_json::Value;

use crate::support::{STACK, Site, bare, channel::Channel, portable_project::MANIFEST, run, stand_ins::library};

/// The stand-in compiler cannot pass CMake's own checks.
const PROJECT: &str = "set(CMAKE_C_COMPILER_FORCED TRUE)\nproject(app C)\n\
    find_library(FOO foo REQUIRED)\nfind_library(TOP top REQUIRED)\n\
    get_filename_component(FOO_DIR ${FOO} DIRECTORY)\n\
    add_custom_target(app ALL COMMAND gcc ${CMAKE_SOURCE_DIR}/main.c -o app ${FOO} -Wl,-rpath=${FOO_DIR})\n";

fn project(start: &str) -> (Site, Channel) {
    let (site, channel) = Site::with_portable_project();
    site.write(
        "work/CMakeLists.txt",
        format!("cmake_minimum_required(VERSION 3.23)\n{start}{PROJECT}"),
    );
    let main = "#include <stdio.h>\nint foo(void);\nint main(void) { printf(\"%d\\n\", foo()); return 0; }\n";
    site.write("work/main.c", main);
    (site, channel)
}

fn preset(site: &Site, lane: &str) -> Value {
    let file: Value = serde_json::from_str(&site.read("work/.stack/presets.json")).unwrap();
    let mut presets = file["configurePresets"].as_array().unwrap().iter();
    presets
        .find(|preset| preset["name"] == format!("stack-{lane}"))
        .unwrap()
        .clone()
}

#[test]
fn an_ide_gets_the_locked_programs_from_the_preset() {
    let (site, _channel) = project("");
    site.write(
        "work/stack.toml",
        format!("{MANIFEST}[lanes.host]\ntoolchain.portable = false\n"),
    );
    site.install("");
    // An install of another lane keeps this lane's preset.
    site.install("--lane host");
    assert_eq!(preset(&site, "host").get("cmakeExecutable"), None);
    let cmake = preset(&site, "default")["cmakeExecutable"].as_str().unwrap().to_owned();
    assert!(Path::new(&cmake).starts_with(&site.cache), "{cmake}");

    for arguments in ["--preset stack-default", "--build --preset stack-default"] {
        run(site.program(&cmake).env("PATH", "/nowhere").args(arguments.split(' '))).ok();
    }
    assert_eq!(bare(site.path("work/build/default/app")), "40");
    assert!(
        !site
            .read("work/CMakeUserPresets.json")
            .contains(site.top.to_str().unwrap())
    );
    assert_eq!(site.read("work/.stack/.gitignore"), "*\n");
}

#[test]
fn the_include_file_installs_and_follows_an_update_of_a_prebuilt_package() {
    let (site, channel) = project("include(stack.cmake)\n");
    site.stack("init --cmake").ok();
    let configure_and_build = || {
        site.stack(&format!("run -- cmake -B build -DSTACK_EXECUTABLE={STACK}"))
            .ok();
        site.stack("run -- cmake --build build").ok();
        bare(site.path("work/build/app"))
    };
    assert_eq!(configure_and_build(), "40");
    let make = format!("CMAKE_MAKE_PROGRAM:FILEPATH={}", site.cache.display());
    assert!(site.read("work/build/CMakeCache.txt").contains(&make));

    channel.add([library("foo", "1.1", 50)]);
    site.stack("update foo").ok();
    assert_eq!(configure_and_build(), "50");
}
