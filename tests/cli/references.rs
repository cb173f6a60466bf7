//! A path that is hidden in a prefix works after a restore, or the restore is a miss.

use crate::support::{Site, bare, run};

/// Shell commands that write the line `$TEXT` in a form that a plain search does not find, or cannot replace.
const HIDDEN_FORMS: [(&str, &str); 11] = [
    ("utf16", r#"echo "$TEXT" | iconv -t UTF-16BE"#),
    ("utf32", r#"echo "$TEXT" | iconv -t UTF-32LE"#),
    ("gzip", "gzip <a/text"),
    ("second-gzip", "echo first | gzip; gzip <a/text"),
    ("bzip2", "compress bz2"),
    ("xz", "compress lzma"),
    ("zlib", "compress zlib"),
    ("zipapp", "python3 -m zipapp -c -p /bin/python3 -o out a; cat out"),
    ("stored-zip", "python3 -m zipapp -o out a; cat out"),
    ("gzip-in-tar", "gzip a/text; tar -c a"),
    ("zip-in-tar-gz", "python3 -m zipapp -c -o out a; tar -cz out"),
];

/// Adds one package for each hidden form, and returns their names.
fn packages_that_hide(site: &Site, text: &str) -> Vec<&'static str> {
    for (name, command) in HIDDEN_FORMS {
        let script = format!(
            r#"TEXT={text}; mkdir a; touch a/__main__.py; {{ seq 300; echo "$TEXT"; }} >a/text
            compress() {{ python3 -c "import sys, $1; sys.stdout.buffer.write($1.compress(sys.stdin.buffer.read()))" <a/text; }}
            {{ {command}; }} >"$PREFIX/hidden""#
        );
        site.script(name, "", &script);
    }
    let mut names = HIDDEN_FORMS.map(|(name, _)| name).to_vec();
    names.sort();
    names
}

#[test]
fn a_hidden_root_is_a_miss_elsewhere() {
    let site = Site::new();
    let names = packages_that_hide(&site, "$PREFIX");
    site.stack(&format!("cache warm {} --remote ../remote", names.join(" ")))
        .ok();
    site.install(&format!("{} --remote ../remote --cache-dir ../other", names.join(" ")))
        .built(&names)
        .says("`hidden` has the path in a wide string")
        .says("`hidden` has the path in compressed data");
}

#[test]
fn the_same_forms_without_a_root_are_restored() {
    let site = Site::new();
    let names = packages_that_hide(&site, "/usr/local");
    site.stack(&format!("cache warm {} --remote ../remote", names.join(" ")))
        .ok();
    site.install(&format!("{} --remote ../remote --cache-dir ../other", names.join(" ")))
        .restored(&names);
}

#[test]
fn byte_code_works_under_a_path_with_an_accent() {
    let site = Site::new();
    // Python stores the first two strings with a short header and the last with a long one.
    let script = r#"cat >module.py <<END
print("$PREFIX/a")
print("${PREFIX%/opt/*}")
print("$PREFIX:$PREFIX")
END
python3 -c 'import py_compile, sys; py_compile.compile("module.py", sys.argv[1])' "$PREFIX/module.pyc""#;
    site.script("lib", "", script);
    site.stack("cache warm lib --remote ../remote0").ok();
    // Each cache restores what the one before it pushed.
    for (index, cache) in ["café", "größer", "plain"].into_iter().enumerate() {
        let installed = site.install(&format!("lib --remote ../remote{index} --cache-dir ../{cache}"));
        let prefix = installed.restored(&["lib"]).prefix("lib").canonicalize().unwrap();
        let printed = run(site
            .program("python3")
            .env("PYTHONUTF8", "1")
            .arg(prefix.join("module.pyc")))
        .ok()
        .stdout;
        let (root, prefix) = (prefix.ancestors().nth(2).unwrap().display(), prefix.display());
        assert_eq!(printed, format!("{prefix}/a\n{root}\n{prefix}:{prefix}\n"));
        site.stack(&format!("cache verify --cache-dir ../{cache}"))
            .ok()
            .says("1 intact");
        site.stack(&format!(
            "cache push lib --remote ../remote{} --cache-dir ../{cache}",
            index + 1
        ))
        .ok();
    }
}

#[test]
fn a_build_dependency_that_a_prefix_refers_to_is_kept_and_restored() {
    let site = Site::new();
    let generator =
        r#"mkdir "$PREFIX/bin"; printf '#!/bin/sh\necho hello\n' >"$PREFIX/bin/gen"; chmod +x "$PREFIX/bin/gen""#;
    site.script("gen", "", generator);
    site.plain("unused", "");
    site.script(
        "app",
        "build-depends = ['gen', 'unused']",
        r#"ln -s "$(command -v gen)" "$PREFIX/app""#,
    );
    site.stack("cache warm app --remote ../remote").ok();

    for name in ["gen", "unused"] {
        let entries = site.cache.join("entries").join(name);
        run(site
            .program("find")
            .arg(entries)
            .args(["-exec", "touch", "-d", "90 days ago", "{}", "+"]))
        .ok();
    }
    site.stack("cache gc").ok();
    assert_eq!(site.stack("list --json").ok().with_status("present"), ["app", "gen"]);

    site.remove_cache();
    let restored = site
        .install("app --remote ../remote --cache-dir ../other")
        .restored(&["app", "gen"]);
    assert_eq!(bare(restored.prefix("app").join("app")), "hello");
}
