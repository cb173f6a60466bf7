//! `submodule-needs`: only the submodules that the chosen ones lead to are fetched.

use std::fs;

use crate::forge::{Forge, Installed, git_source};

const KEYS: &str = r#"submodules = []
submodule-needs = [{ file = "meta/needs", match = '^use (\w+)$', path = "libs/$1" }]
variants.parts = { default = ["a"], many = true }
when = [{ each = "parts", submodules = ["libs/{{ value }}"] }]"#;

/// `a` needs `b`, which needs `c`, which needs `a` and one that does not exist. Nothing needs `d`, and `e` is not served.
fn superproject() -> (Forge, String) {
    let forge = Forge::new();
    let lib = forge.upstream("lib");
    let needs =
        [("a", "\u{feff}use b\r\n# use e\r\n"), ("b", "use c"), ("c", "use a\nuse absent\n"), ("d", ""), ("e", "")];
    for (name, needs) in needs {
        let part = forge.upstream(name);
        if !needs.is_empty() {
            part.commit("meta/needs", needs);
        }
        lib.add_submodule(&format!("libs/{name}"), &format!("../{name}.git"), &part);
    }
    forge.remove("served/e.git");
    forge.recipe_with(KEYS, &git_source(lib.url()));
    (forge, git_source(lib.url()))
}

fn parts(installed: &Installed) -> String {
    installed.files().iter().filter_map(|file| file.strip_prefix("libs/")?.strip_suffix("/id")).collect()
}

#[test]
fn needs_are_followed_and_hashed() {
    let (forge, source) = superproject();
    let followed = forge.install(&["lib@main"]);
    assert_eq!(parts(&followed), "abc");
    assert_eq!(parts(&forge.install(&["lib@main", "parts=d"])), "d");
    forge.refuses(&["lib@main", "parts=e"], &["submodule `libs/e`"]);

    forge.recipe_with(&KEYS.replace("\\w+", "b"), &source);
    let narrower = forge.install(&["lib@main"]);
    assert_eq!(parts(&narrower), "ab");
    assert_ne!(narrower.hash, followed.hash);

    forge.remove("served");
    assert_eq!(parts(&forge.install(&["lib@main", "parts=b,d", "--offline"])), "bd");
}

#[test]
fn a_mirror_holds_what_the_lanes_need_and_nothing_else() {
    let (forge, _) = superproject();
    let written = || {
        let names = fs::read_dir(forge.path("mirror")).unwrap().map(|entry| entry.unwrap().file_name());
        let mut names: Vec<_> = names.map(|name| name.into_string().unwrap()).collect();
        names.sort();
        names.join(" ")
    };
    forge.write("work/stack.toml", "specs = ['lib@main parts=b']");
    forge.run(&["mirror", &forge.text("mirror")]);
    assert_eq!(written(), "a.git b.git c.git lib.git");
    forge.write("work/stack.toml", "specs = ['lib@main parts=b']\n[lanes.more]\nspecs = ['lib parts=d']");
    forge.run(&["mirror", &forge.text("mirror")]);
    assert_eq!(written(), "a.git b.git c.git d.git lib.git");

    let hash = forge.resolve(&[]).hash;
    forge.remove("served");
    forge.remove("cache");
    let installed = forge.install(&["--locked", "--offline", "--git-mirror", &forge.text("mirror")]);
    assert_eq!((parts(&installed).as_str(), installed.hash), ("abc", hash));
}

#[test]
fn a_broken_entry_is_refused_at_its_place() {
    let (forge, source) = superproject();
    for (right, wrong, message) in [
        ("(\\w+)", "(\\w+", "broken regular expression"),
        ("libs/$1", "libs/$2", "no group `2`"),
        ("libs/$1", "$1_lib", "no group `1_lib`"),
        ("meta/needs", "../needs", "not a path inside"),
    ] {
        forge.recipe_with(&KEYS.replace(right, wrong), &source);
        let output = forge.command(&["install", "lib@main"]).output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(2) && said.contains(message) && said.contains("lib.toml:5"), "{said}");
    }
}
