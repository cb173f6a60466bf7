//! Files are found wherever a package installs them, and patches apply whatever their line ends are.

use crate::support::{Site, bare};

#[test]
fn a_package_in_another_library_directory_runs_and_is_found() {
    let multiarch = format!("lib/{}-linux-gnu", std::env::consts::ARCH);
    for directory in ["lib64", &multiarch] {
        let site = Site::new();
        let low = site.cmake_library("low", 1, &[]);
        site.edit(
            "mirror/low.git/CMakeLists.txt",
            "DESTINATION lib/",
            &format!("DESTINATION {directory}/"),
        );
        site.edit(
            "mirror/low.git/CMakeLists.txt",
            "EXPORT config)",
            &format!("EXPORT config DESTINATION {directory})"),
        );
        low.commit(&[]);
        site.cmake_library("top", 10, &["low"]);
        site.stack("cache warm top ^low@main --remote ../remote").ok();
        site.remove_cache();

        let restored = site.install("top ^low@main --remote ../remote --cache-only --cache-dir ../other");
        assert!(restored.prefix("low").join(directory).join("liblow.so").is_file());
        assert_eq!(bare(restored.prefix("low").join("bin/low-tool")), "1");
        assert_eq!(bare(restored.prefix("top").join("bin/top-tool")), "11");
    }
}

#[test]
fn a_file_in_lib_is_kept_beside_one_of_the_same_name_in_lib64() {
    let site = Site::new();
    site.script(
        "lib",
        "",
        "cd $PREFIX; mkdir lib lib64; echo own >lib/same; echo other >lib64/same; echo more >lib64/more",
    );
    let installed = site.install("lib");
    assert_eq!(installed.installed_text("lib", "lib/same"), "own\n");
    assert_eq!(installed.installed_text("lib", "lib/more"), "more\n");
}

#[test]
fn autoreconf_finds_the_macros_of_a_dependency_and_so_does_the_user() {
    let site = Site::new();
    let script = "mkdir -p $PREFIX/share/aclocal; echo 'AC_DEFUN([GREETING], [AC_SUBST([WORD], [hello])])' >$PREFIX/share/aclocal/greeting.m4";
    site.script("macros", "", script);
    let files = [
        (
            "configure.ac",
            "AC_INIT([lib], [1])\nAM_INIT_AUTOMAKE([foreign])\nGREETING\nAC_OUTPUT([Makefile word])\n",
        ),
        ("Makefile.am", "data_DATA = word\n"),
        ("word.in", "@WORD@"),
    ];
    site.package(
        "lib",
        "build = 'autotools'\nlanguages = []\nbuild-depends = ['macros']",
        &files,
    );
    assert_eq!(site.install("lib").installed_text("lib", "share/word").trim(), "hello");
    site.stack("run macros -- printenv ACLOCAL_PATH")
        .ok()
        .prints("/share/aclocal");
}

#[test]
fn a_fortran_compiler_finds_the_modules_of_a_dependency() {
    for directory in ["include", "lib", "include/units"] {
        let site = Site::new();
        let keys = |more: &str| {
            format!("build = 'script'\nlanguages = ['fortran']\nsteps = [['sh', '-e', 'build.sh']]\n{more}")
        };
        let build = format!("$FC -c units.f90; mkdir -p $PREFIX/{directory}; cp units.mod $PREFIX/{directory}");
        let module = "module units\ninteger, parameter :: inch = 254\nend module\n";
        site.package("units", &keys(""), &[("build.sh", &build), ("units.f90", module)]);
        let files = [
            ("build.sh", "$FC $FCFLAGS main.f90 $LDFLAGS -o $PREFIX/main"),
            ("main.f90", "use units\nprint '(i0)', inch\nend\n"),
        ];
        site.package("app", &keys("depends = ['units']"), &files);
        assert_eq!(bare(site.install("app").prefix("app").join("main")), "254");
    }
}

#[test]
fn a_patch_applies_with_any_line_ends_and_keeps_those_of_the_file() {
    let patch = "--- a/data\n+++ b/data\n@@ -1,3 +1,3 @@\n--- one\n+two\n \n last\n\\ No newline at end of file\n";
    for line_end in ["\n", "\r\n"] {
        let site = Site::new();
        site.plain("lib", "patches = ['fix.patch']")
            .commit(&[("data", &"-- one\n\nlast".replace('\n', line_end))]);
        let install = |text: String| {
            site.write("recipes/fix.patch", text);
            let installed = site.install("lib@main");
            assert_eq!(
                installed.installed_text("lib", "data"),
                "two\n\nlast".replace('\n', line_end)
            );
            installed.hash("lib")
        };
        let clean = install(patch.to_owned());
        assert_eq!(install(patch.replace('\n', "\r\n")), clean);
        assert_eq!(install(format!("\u{feff}{patch}")), clean);
        install(patch.replace("one\n+two\n \n", "one\r\n+two\r\n \r\n"));
    }
}

#[test]
fn a_patch_in_utf_16_is_named() {
    let site = Site::new();
    site.plain("lib", "patches = ['fix.patch']");
    site.write("recipes/fix.patch", b"\xff\xfe-\0-\0");
    site.stack("install lib")
        .fails(2, &["`fix.patch` is saved as UTF-16", "lib.toml:"]);
}

#[test]
fn a_patch_can_change_the_line_ends_of_a_file() {
    let site = Site::new();
    site.plain("lib", "patches = ['fix.patch']")
        .commit(&[("data", "one\r\n")]);
    site.write(
        "recipes/fix.patch",
        "--- a/data\n+++ b/data\n@@ -1 +1 @@\n-one\r\n+one\n",
    );
    assert_eq!(site.install("lib@main").installed_text("lib", "data"), "one\n");
}
