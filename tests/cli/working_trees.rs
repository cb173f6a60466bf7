//! A package that is built from a directory which someone is working in.

use crate::team::Team;

#[test]
fn a_working_tree_is_built_as_it_is_and_never_written_to() {
    let team = Team::new("specs = ['mesh', 'timer']\n");
    team.git("units", "clone -q . ../../checkout");
    team.stack("add --source units=../checkout").ok();
    assert!(team.read("app/stack.toml").contains("[sources.units]\npath = \"../checkout\""));
    team.built("");
    let lock = team.read("app/stack.lock");

    team.write("checkout/build.log", "ignored");
    assert!(team.built("").is_empty());
    team.write("checkout/number", "7");
    assert_eq!(team.built("--locked"), ["mesh", "units"]);
    assert_eq!(team.stack("run -- units").ok().stdout, "7\n");
    team.write("checkout/number", "1");
    assert!(team.built("").is_empty());

    assert_eq!(team.git("units", "-C ../../checkout status --short --ignored"), "!! build.log");
    assert_eq!(team.read("app/stack.lock"), lock);
}

#[test]
fn a_working_tree_of_another_lane_need_not_be_there() {
    let team = Team::new("specs = ['units']\nlanes.dev.sources.units.path = '../absent'\n");
    assert_eq!(team.built(""), ["units"]);
    team.stack("install --lane dev").fails(4, &["absent"]);
}

#[test]
fn a_project_that_is_its_own_working_tree_is_not_changed_by_an_install() {
    let team = Team::new("");
    team.remove("app");
    team.git("units", "clone -q . ../../app");
    team.write("app/stack.toml", "specs = ['units']\nsources.units.path = '.'\n");
    team.write("app/CMakeLists.txt", "");
    assert_eq!(team.built(""), ["units"]);
    assert!(team.built("").is_empty());
}

#[test]
fn a_checkout_counts_as_the_version_that_is_asked_for() {
    let site = crate::support::Site::new();
    site.plain("lib", "");
    for (spec, version) in [("lib@1.0", "1.0"), ("lib@1.0:", "main"), ("lib", "main")] {
        assert_eq!(site.resolve(&format!("{spec} --source lib=../mirror/lib.git")).field("lib", "version"), version);
    }
}
