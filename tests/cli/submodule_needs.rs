//! `submodule-needs`: only the submodules that the chosen ones lead to are fetched.

use std::fs;

use crate::support::{Run, Site, sources::git_source};

const KEYS: &str = r#"submodules = []
submodule-needs = [{ file = "meta/needs", match = '^use (\w+)$', path = "libs/$1" }]
variants.parts = { default = ["a"], many = true }
when = [{ each = "parts", submodules = ["libs/{{ value }}"] }]"#;

/// `a` needs `b`, which needs `c`, which needs `a` and one that does not exist. Nothing needs `d`, and `e` is not served.
fn superproject() -> (Site, String) {
    let site = Site::without_mirror();
    let lib = site.served_repo("lib");
    let needs = [
        ("a", "\u{feff}use b\r\n# use e\r\n"),
        ("b", "use c"),
        ("c", "use a\nuse absent\n"),
        ("d", ""),
        ("e", ""),
    ];
    for (name, needs) in needs {
        let part = site.served_repo(name);
        if !needs.is_empty() {
            part.commit_file("meta/needs", needs);
        }
        lib.add_submodule(&format!("libs/{name}"), &format!("../{name}.git"), &part);
    }
    site.remove("served/e.git");
    site.lib_recipe_with(KEYS, &git_source(lib.url()));
    (site, git_source(lib.url()))
}

fn parts(installed: &Run) -> String {
    installed
        .source_files()
        .iter()
        .filter_map(|file| file.strip_prefix("libs/")?.strip_suffix("/id"))
        .collect()
}

#[test]
fn needs_are_followed_and_hashed() {
    let (site, source) = superproject();
    let followed = site.install("lib@main");
    assert_eq!(parts(&followed), "abc");
    assert_eq!(parts(&site.install("lib@main parts=d")), "d");
    site.stack("install lib@main parts=e").fails(4, &["submodule `libs/e`"]);

    site.lib_recipe_with(&KEYS.replace("\\w+", "b"), &source);
    let narrower = site.install("lib@main");
    assert_eq!(parts(&narrower), "ab");
    assert_ne!(narrower.hash("lib"), followed.hash("lib"));

    site.remove("served");
    assert_eq!(parts(&site.install("lib@main parts=b,d --offline")), "bd");
}

#[test]
fn a_mirror_contains_what_the_lanes_need_and_nothing_else() {
    let (site, _) = superproject();
    let written = || {
        let names = fs::read_dir(site.path("mirror"))
            .unwrap()
            .map(|entry| entry.unwrap().file_name());
        let mut names: Vec<_> = names.map(|name| name.into_string().unwrap()).collect();
        names.sort();
        names.join(" ")
    };
    site.write("work/stack.toml", "specs = ['lib@main parts=b']");
    site.stack("mirror ../mirror").ok();
    assert_eq!(written(), "a.git b.git c.git lib.git");
    site.write(
        "work/stack.toml",
        "specs = ['lib@main parts=b']\n[lanes.more]\nspecs = ['lib parts=d']",
    );
    site.stack("mirror ../mirror").ok();
    assert_eq!(written(), "a.git b.git c.git d.git lib.git");

    let hash = site.resolve("").hash("lib");
    site.remove("served");
    site.remove_cache();
    let installed = site.install("--locked --offline --git-mirror ../mirror");
    assert_eq!((parts(&installed).as_str(), installed.hash("lib")), ("abc", hash));
}

#[test]
fn a_broken_entry_is_refused_at_its_place() {
    let (site, source) = superproject();
    for (right, wrong, message) in [
        ("(\\w+)", "(\\w+", "broken regular expression"),
        ("libs/$1", "libs/$2", "no group `2`"),
        ("libs/$1", "$1_lib", "no group `1_lib`"),
        ("meta/needs", "../needs", "not a path inside"),
    ] {
        site.lib_recipe_with(&KEYS.replace(right, wrong), &source);
        site.stack("install lib@main").fails(2, &[message, "lib.toml:5"]);
    }
}
