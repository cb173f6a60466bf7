//! Branches and tags move, and a project follows only when it is told to.

use crate::{
    support::{Site, write},
    team::Team,
};

#[test]
fn a_locked_branch_moves_only_on_update_which_rebuilds_its_dependents_alone() {
    let team = Team::new("specs = ['mesh', 'units@main', 'timer@main']\n");
    let old = team.resolved("", "units", "commit");
    let [_, new, _] = [("units", 2), ("units", 3), ("timer", 2)].map(|(name, number)| team.commit(name, number));
    team.remove("cache");
    assert_eq!(team.built(""), ["mesh", "timer", "units"]);
    assert_eq!(team.stack("run -- units").ok().stdout, "1\n");
    assert_eq!(
        team.stack("update units").ok().stdout,
        format!("units: main {} → main {} (2 commits)\n", &old[..10], &new[..10])
    );
    assert_eq!(team.built("--locked"), ["mesh", "units"]);
    assert_eq!(team.stack("run -- sh -c 'units; timer'").ok().stdout, "3\n1\n");
}

#[test]
fn a_force_push_keeps_the_locked_commit_until_it_is_gone() {
    let team = Team::new("specs = ['units@main']\n");
    team.commit("units", 2);
    team.stack("lock").ok();
    team.git("units", "reset -q --hard HEAD~");
    team.commit("units", 3);
    team.remove("cache");
    assert_eq!(team.stack("run -- units").ok().stdout, "2\n");
    team.git("units", "reflog expire --expire=now --all");
    team.git("units", "gc -q --prune=now");
    team.remove("cache");
    team.stack("install").fails(4, &["is gone", "stack update units"]);
    assert!(!team.stack("update").ok().stdout.contains("commit"));
    assert_eq!(team.stack("run -- units").ok().stdout, "3\n");
}

#[test]
fn a_locked_tag_that_moves_is_built_as_it_was() {
    let team = Team::new("specs = ['units']\n");
    team.stack("lock").ok();
    team.commit("units", 2);
    team.git("units", "tag -f v1.0");
    team.remove("cache");
    assert_eq!(team.stack("run -- units").ok().stdout, "1\n");
    team.stack("update").ok();
    assert_eq!(team.stack("run -- units").ok().stdout, "2\n");
}

#[test]
fn a_recipe_that_points_a_version_at_another_commit_gives_new_hashes() {
    let team = Team::new("specs = ['mesh', 'timer']\n");
    team.built("");
    let commit = team.commit("units", 2);
    team.edit("recipes/units.toml", "['1.0']", &format!("[{{ version = '1.0', commit = '{commit}' }}]"));
    team.stack("install --locked").fails(6, &["units"]);
    assert_eq!(team.built(""), ["mesh", "units"]);
}

#[test]
fn a_fork_is_taken_at_any_kind_of_ref() {
    let team = Team::new("specs = ['units']\n");
    let [tagged, pulled, branched, loose, head] = [2, 3, 4, 5, 6].map(|number| team.commit("units", number));
    for (name, commit) in [("tags/t", &tagged), ("pull/7/head", &pulled), ("heads/fix/it", &branched)] {
        team.git("units", &format!("update-ref refs/{name} {commit}"));
    }
    let cases = [
        ("#t".to_owned(), "tag = \"t\"", &tagged),
        ("#pull/7".to_owned(), "pr = 7", &pulled),
        ("#fix/it=1.1".to_owned(), "branch = \"fix/it\"\nversion = \"1.1\"", &branched),
        (format!("#{}", &loose[..9]), "commit = ", &loose),
        ("#HEAD".to_owned(), "", &head),
    ];
    for (reference, key, commit) in cases {
        team.unmirrored(&format!("add --source 'units=../mirror/units.git{reference}'")).ok();
        let manifest = team.read("app/stack.toml");
        assert!(manifest.contains(&format!("[sources.units]\ngit = \"../mirror/units.git\"\n{key}")), "{manifest}");
        assert_eq!(team.unmirrored("resolve --json --locked").ok().field("units", "commit"), *commit);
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
    let site = crate::support::Site::new();
    site.plain("lib", "");
    site.stack("init lib").ok();
    site.stack("add --source lib=https://stack.invalid/fork.git#fix").exits(4).says("a fork's too");
    site.stack("update").ok().says("nothing moved in the git mirror");
}
