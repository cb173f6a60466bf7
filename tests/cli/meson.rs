//! Builds with the real Meson and Ninja.

use crate::support::{Site, bare, read, run};

const PROJECT: &str = r#"
project('heat', 'cpp')
mesh = dependency('mesh')
flags = ['-DWANTED=@0@'.format(get_option('wanted').allowed().to_int()),
         '-DUNASKED=@0@'.format(get_option('unasked').allowed().to_int())]
heat = shared_library('heat', 'heat.cc', dependencies: mesh, install: true)
executable('heat-tool', 'tool.cc', cpp_args: flags, link_with: heat, install: true)
import('pkgconfig').generate(heat)
"#;

const TOOL: &str = r#"
#include <cstdio>
int heat();
int main() {
  int optimized = 0;
#ifdef __OPTIMIZE__
  optimized = 1;
#endif
  std::printf("%d wanted=%d unasked=%d optimized=%d std=%ld", heat(), WANTED, UNASKED, optimized, __cplusplus);
}
"#;

fn heat(site: &Site) {
    site.cmake_library("mesh", 2, &[]);
    let options = "option('wanted', type: 'feature')\noption('unasked', type: 'feature')\n";
    let library = "extern \"C\" {\n#include <mesh.h>\n}\nint heat() { return mesh() + MORE; }\n";
    let library = format!("#ifndef MORE\n#define MORE 40\n#endif\n{library}");
    site.package(
        "heat",
        "build = \"meson\"\nsubdir = \"in\"\ndepends = [\"mesh\"]\nargs = [\"-Dwanted=enabled\"]\ninstalls = [\"lib/libheat.so\"]",
        &[("in/meson.build", PROJECT), ("in/meson_options.txt", options), ("in/heat.cc", &library), ("in/tool.cc", TOOL)],
    );
}

#[test]
fn a_meson_package_finds_its_dependency_and_runs_after_a_restore_elsewhere() {
    let mut site = Site::new();
    heat(&site);
    let remote = site.top.join("remote");
    site.install("heat").built(&["heat", "mesh"]);
    site.stack(&format!("cache push heat --remote {}", remote.display()))
        .ok();
    site.remove_cache();
    site.cache = site.top.join("another/cache");
    let prefix = site
        .install(&format!("heat --cache-only --remote {}", remote.display()))
        .prefix("heat");
    assert_eq!(
        bare(prefix.join("bin/heat-tool")),
        "42 wanted=1 unasked=0 optimized=1 std=201703"
    );
    assert!(read(prefix.join("lib/pkgconfig/heat.pc")).contains("/another/cache/"));
}

#[test]
fn settings_reach_meson() {
    let site = Site::new();
    heat(&site);
    let tool = site
        .install("heat cxxflags=-DMORE=5 cxxstd=14 build_type=debug %clang")
        .prefix("heat")
        .join("bin/heat-tool");
    assert_eq!(bare(&tool), "7 wanted=1 unasked=0 optimized=0 std=201402");
    run(site.program("readelf").args(["-p", ".comment"]).arg(&tool)).prints("clang version");
}

#[test]
fn meson_downloads_no_subproject_and_its_error_is_shown() {
    let site = Site::new();
    let wrap = "[wrap-file]\nsource_url = file:///absent/far.tar\nsource_filename = far.tar\nsource_hash = 00\n";
    let files = [
        ("meson.build", "project('near')\nsubproject('far')\n"),
        ("subprojects/far.wrap", wrap),
    ];
    // The project has no C++, so the standard is an option that Meson has no use for.
    site.package("near", "build = \"meson\"", &files);
    site.stack("install near cxxstd=17")
        .exits(5)
        .says("configure phase")
        .says("downloading is disabled");
}
