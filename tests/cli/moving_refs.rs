//! Branches and tags move, and a project follows only when it is told to.

use crate::support::{Site, write};

#[test]
fn a_locked_branch_moves_only_on_update_which_rebuilds_its_dependents_alone() {
    let site = Site::with_libraries("specs = ['mesh', 'units@main', 'timer@main']\n");
    let old = site.resolve("").commit("units");
    let [_, new, _] = [("units", 2), ("units", 3), ("timer", 2)].map(|(name, number)| site.commit_number(name, number));
    site.remove_cache();
    site.install("").built(&["mesh", "timer", "units"]);
    assert_eq!(site.stack("run -- units").ok().stdout, "1\n");
    assert_eq!(
        site.stack("update units").ok().stdout,
        format!("units: main {} → main {} (2 commits)\n", &old[..10], &new[..10])
    );
    site.install("--locked").built(&["mesh", "units"]);
    assert_eq!(site.stack("run -- sh -c 'units; timer'").ok().stdout, "3\n1\n");
}

#[test]
fn a_force_push_keeps_the_locked_commit_until_it_is_gone() {
    let site = Site::with_libraries("specs = ['units@main']\n");
    site.commit_number("units", 2);
    site.stack("lock").ok();
    site.repo("units").git(&["reset", "-q", "--hard", "HEAD~"]);
    site.commit_number("units", 3);
    site.remove_cache();
    assert_eq!(site.stack("run -- units").ok().stdout, "2\n");
    site.repo("units").git(&["reflog", "expire", "--expire=now", "--all"]);
    site.repo("units").git(&["gc", "-q", "--prune=now"]);
    site.remove_cache();
    site.stack("install").fails(4, &["is gone", "stack update units"]);
    assert!(!site.stack("update").ok().stdout.contains("commit"));
    assert_eq!(site.stack("run -- units").ok().stdout, "3\n");
}

#[test]
fn a_locked_tag_that_moves_is_built_as_it_was() {
    let site = Site::with_libraries("specs = ['units']\n");
    site.stack("lock").ok();
    site.commit_number("units", 2);
    site.repo("units").git(&["tag", "-f", "v1.0"]);
    site.remove_cache();
    assert_eq!(site.stack("run -- units").ok().stdout, "1\n");
    site.stack("update").ok();
    assert_eq!(site.stack("run -- units").ok().stdout, "2\n");
}

#[test]
fn a_recipe_that_points_a_version_at_another_commit_gives_new_hashes() {
    let site = Site::with_libraries("specs = ['mesh', 'timer']\n");
    site.install("");
    let commit = site.commit_number("units", 2);
    site.edit(
        "recipes/units.toml",
        r#"["1.0"]"#,
        &format!("[{{ version = '1.0', commit = '{commit}' }}]"),
    );
    site.stack("install --locked").fails(6, &["units"]);
    site.install("").built(&["mesh", "units"]);
}

#[test]
fn a_fork_is_taken_at_any_kind_of_ref() {
    let site = Site::with_libraries("specs = ['units']\n");
    let [tagged, pulled, branched, loose, head] = [2, 3, 4, 5, 6].map(|number| site.commit_number("units", number));
    for (name, commit) in [
        ("tags/t", &tagged),
        ("pull/7/head", &pulled),
        ("heads/fix/it", &branched),
    ] {
        site.repo("units").git(&["update-ref", &format!("refs/{name}"), commit]);
    }
    let cases = [
        ("#t".to_owned(), "tag = \"t\"", &tagged),
        ("#pull/7".to_owned(), "pr = 7", &pulled),
        (
            "#fix/it=1.1".to_owned(),
            "branch = \"fix/it\"\nversion = \"1.1\"",
            &branched,
        ),
        (format!("#{}", &loose[..9]), "commit = ", &loose),
        ("#HEAD".to_owned(), "", &head),
    ];
    for (reference, key, commit) in cases {
        site.stack_without_mirror(&format!("add --source 'units=../mirror/units.git{reference}'"))
            .ok();
        let manifest = site.read("work/stack.toml");
        assert!(
            manifest.contains(&format!("[sources.units]\ngit = \"../mirror/units.git\"\n{key}")),
            "{manifest}"
        );
        assert_eq!(
            site.stack_without_mirror("resolve --json --locked")
                .ok()
                .field("units", "commit"),
            *commit
        );
    }
}

#[test]
fn update_finds_a_new_tag_that_the_recipe_does_not_list() {
    let site = Site::new();
    let upstream = site.plain("lib", "");
    upstream.git(&["tag", "v2.0"]);
    write(site.work.join("stack.toml"), "specs = ['lib@2']\n");
    site.stack("lock").ok();
    upstream.git(&["tag", "v2.1"]);
    assert_eq!(site.resolve("").field("lib", "version"), "2.0");
    site.stack("update").ok();
    assert_eq!(site.resolve("").field("lib", "version"), "2.1");
}

#[test]
fn a_mirror_that_stands_in_for_a_fork_says_so() {
    let site = Site::new();
    site.plain("lib", "");
    site.stack("init lib").ok();
    site.stack("add --source lib=https://stack.invalid/fork.git#fix")
        .exits(4)
        .says("a fork's too");
    site.stack("update").ok().says("no change in the git mirror");
}

#[test]
fn outside_a_project_update_asks_again_for_a_tag() {
    let site = Site::new();
    let repo = site.plain("lib", "");
    let old = site.install("lib").commit("lib");
    let new = repo.commit(&[("data", "two\n")]);
    repo.git(&["tag", "-f", "v1.0"]);
    assert_eq!(site.install("lib").commit("lib"), old);
    site.stack("update lib").ok().prints("lib v1.0: ").prints(&new[..7]);
    assert_eq!(site.install("lib").built(&["lib"]).commit("lib"), new);
    site.stack("update lib").ok().says("no change");
    site.stack("update lob").exits(2).says("lib");
    site.stack("update").exits(2).says("stack.toml");
}
