//! A package that is built from a directory which someone is working in.

use crate::support::Site;

#[test]
fn a_working_tree_is_built_as_it_is_and_never_written_to() {
    let site = Site::with_libraries("specs = ['mesh', 'timer']\n");
    site.repo("units").git(&["clone", "-q", ".", "../../checkout"]);
    site.stack("add --source units=../checkout").ok();
    assert!(
        site.read("work/stack.toml")
            .contains("[sources.units]\npath = \"../checkout\"")
    );
    site.install("");
    let lock = site.read("work/stack.lock");

    site.write("checkout/build.log", "ignored");
    site.install("").built(&[]);
    site.write("checkout/number", "7");
    site.install("--locked").built(&["mesh", "units"]);
    assert_eq!(site.stack("run -- units").ok().stdout, "7\n");
    site.write("checkout/number", "1");
    site.install("").built(&[]);

    assert_eq!(
        site.repo("units")
            .git(&["-C", "../../checkout", "status", "--short", "--ignored"]),
        "!! build.log"
    );
    assert_eq!(site.read("work/stack.lock"), lock);
}

#[test]
fn a_working_tree_of_another_lane_need_not_be_there() {
    let site = Site::with_libraries("specs = ['units']\nlanes.dev.sources.units.path = '../absent'\n");
    site.install("").built(&["units"]);
    site.stack("install --lane dev").fails(4, &["absent"]);
}

#[test]
fn a_project_that_is_its_own_working_tree_is_not_changed_by_an_install() {
    let site = Site::with_libraries("");
    site.remove("work/stack.toml");
    site.repo("units").git(&["clone", "-q", ".", "../../work"]);
    site.write("work/stack.toml", "specs = ['units']\nsources.units.path = '.'\n");
    site.write("work/CMakeLists.txt", "");
    site.install("").built(&["units"]);
    site.install("").built(&[]);
}

#[test]
fn a_checkout_counts_as_the_version_that_is_asked_for() {
    let site = Site::new();
    site.plain("lib", "");
    for (spec, version) in [("lib@1.0", "1.0"), ("lib@1.0:", "main"), ("lib", "main")] {
        assert_eq!(
            site.resolve(&format!("{spec} --source lib=../mirror/lib.git"))
                .field("lib", "version"),
            version
        );
    }
}
