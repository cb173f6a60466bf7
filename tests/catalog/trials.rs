//! `scripts/catalog`, which tests recipes and records the passes. Here it runs on small packages and the machine's tools.

use std::process::Command;

use crate::support::{Run, STACK, Site, real::in_repository, run};

pub fn catalog_program(site: &Site) -> Command {
    let mut command = site.program("python3");
    command.env("PYTHONPATH", in_repository("scripts"));
    command.args(["-B", "-m", "catalog"]);
    command
}

fn catalog(site: &Site, command: &str) -> Run {
    let mut program = catalog_program(site);
    program.args([command, "--stack", STACK, "--at-once", "1"]);
    for (flag, name) in [
        ("--recipes", "recipes"),
        ("--record", "record.json"),
        ("--logs", "logs"),
    ] {
        program.arg(flag).arg(site.path(name));
    }
    run(&mut program)
}

/// `solver` depends on `mesh`, and `timer` stands alone.
fn three_packages() -> Site {
    let site = Site::new();
    let keys = "description = 'A library'\ntest.run = [['grep', 'one', '{{ prefix }}/data']]";
    site.write("recipes/parts/speed.toml", "env.SPEED = 'slow'");
    site.plain(
        "mesh",
        &format!("{keys}\nparts = ['speed']\nvariants.fine = {{ default = false }}"),
    );
    site.plain("solver", &format!("{keys}\ndepends = ['mesh']"));
    site.plain("timer", keys);
    site
}

#[track_caller]
fn passed(ran: &Run) -> Vec<&str> {
    let lines = ran.stdout.lines().filter_map(|line| line.strip_prefix("passed  "));
    lines.map(|line| line.rsplit_once(" (").unwrap().0).collect()
}

#[test]
fn an_edit_ends_the_status_and_the_recipe_is_tested_again_with_its_dependents() {
    let site = three_packages();
    catalog(&site, "page").ok().prints("0 of them were built");
    assert_eq!(passed(&catalog(&site, "test").ok()), ["mesh", "solver", "timer"]);
    site.edit(
        "recipes/timer.toml",
        "description = 'A library'",
        "# A comment.\ndescription = 'A clock'",
    );
    assert_eq!(catalog(&site, "test").ok().stdout, "");
    catalog(&site, "page").ok().prints("| timer | A clock | 1.0 | 1.0 |");

    site.edit("recipes/parts/speed.toml", "slow", "fast");
    catalog(&site, "page")
        .ok()
        .prints("| mesh | A library | 1.0 | **not built** |")
        .prints("2 of them were built");
    assert_eq!(passed(&catalog(&site, "test").ok()), ["mesh", "solver"]);
}

#[test]
fn a_failure_is_not_recorded_as_built_and_does_not_stop_the_others() {
    let site = three_packages();
    site.write("recipes/mesh/specs", "# A comment.\nmesh +fine\n");
    site.edit("recipes/solver.toml", "'one'", "'two'");
    let first = catalog(&site, "test").exits(1).prints("FAILED  solver");
    assert_eq!(passed(&first), ["mesh", "mesh +fine", "timer"]);
    assert!(site.read("logs/solver.log").contains("solver ^mesh +fine"));
    catalog(&site, "page")
        .ok()
        .prints("| mesh | A library | 1.0 | 1.0 `+fine` |")
        .prints("| solver | A library | 1.0 | **not built** |");

    site.edit("recipes/solver.toml", "'two'", "'one'");
    assert_eq!(passed(&catalog(&site, "test").ok()), ["solver"]);
}

#[test]
fn a_release_that_no_recipe_lists_is_reported() {
    let site = three_packages();
    catalog(&site, "new-releases").ok().prints("No recipe lacks");
    site.repo("mesh").git(&["tag", "v1.10"]);
    let report = catalog(&site, "new-releases").ok().stdout;
    assert_eq!(report, "- mesh 1.10 is out. Its recipe ends at 1.0.\n");
}
