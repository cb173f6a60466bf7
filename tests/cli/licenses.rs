//! Licence files in prefixes and exports, and the policy in `stack.toml`.

use crate::support::{Site, channel::Package, remotes::files_in, stand_ins::library};

#[test]
fn a_prefix_keeps_the_licences_of_its_source_and_every_export_has_them() {
    let site = Site::new();
    let kept = [
        "COPYING.LESSER",
        "LICENSES/MIT.txt",
        "License.md",
        "NOTICE",
        "third_party/tiny/LICENSE-APACHE",
    ];
    let others = ["README", "src/license.c", "tests/data/LICENSE", "licensee.txt"];
    let mut files: Vec<(&str, &str)> = kept.iter().chain(&others).map(|name| (*name, *name)).collect();
    files.push(("scripts/update-copyright", "#!/bin/sh\n"));
    // automake adds such a file, which is not the package's licence.
    files.push(("build.sh", "echo GPL >COPYING; touch \"$PREFIX/mesh\""));
    let keys =
        "build = 'script'\nlanguages = []\nsteps = [['sh', '-e', 'build.sh']]\nlicense = 'MIT'\ndepends = ['bare']";
    let commit = site.package("mesh", keys, &files).head();
    site.plain("bare", "");
    site.script(
        "own",
        "",
        "mkdir -p \"$PREFIX/share/licenses\"; cp data \"$PREFIX/share/licenses/own\"",
    );
    site.repo("own").commit(&[("LICENSE", "")]);
    site.install("own@main");

    let prefix = site.install("mesh").prefix("mesh");
    for kind in ["prefix", "bundle"] {
        let exported = site.stack(&format!("export {kind} ../{kind} mesh")).ok();
        exported.says("no licence file was found in the source of bare@1.0");
        let summary = site.read(&format!("{kind}/share/licenses/SUMMARY.txt"));
        let words = summary.split_whitespace().collect::<Vec<_>>().join(" ");
        assert!(words.contains("bare 1.0 not stated -"), "{summary}");
        assert!(
            words.contains(&format!("mesh 1.0 MIT mesh https://stack.invalid/mesh.git at {commit}")),
            "{summary}"
        );
    }
    for top in [prefix, site.path("prefix"), site.path("bundle")] {
        let directory = top.join("share/licenses/mesh");
        let mut found = files_in(&directory);
        found.sort();
        assert_eq!(found, kept.map(|name| directory.join(name)));
    }
}

#[test]
fn the_licences_of_a_prebuilt_package_are_exported_and_held_to_the_policy() {
    let (site, channel) = Site::with_portable_project();
    channel.add([
        library("foo", "2.0", 40)
            .depends(&["helper"])
            .license("MIT", "The text"),
        Package::new("helper", "1.0").license("GPL-3.0-only", "Another text"),
    ]);
    site.stack("export bundle ../out").ok();
    assert_eq!(site.read("out/share/licenses/conda/libfoo-2.0/LICENSE"), "The text");
    site.edit(
        "work/stack.toml",
        "[toolchain]",
        "licenses.deny = ['GPL-*']\n[toolchain]",
    );
    site.stack("install").fails(6, &["helper@1.0", "GPL-3.0-only"]);
}

#[test]
fn a_denied_licence_stops_the_install_before_anything_is_built() {
    let site = Site::new();
    site.plain("mesh", "license = 'MIT'\ndepends = ['solver']");
    site.plain("solver", "license = 'GPL-3.0-or-later'");
    site.write("work/stack.toml", "specs = ['mesh']\n[licenses]\ndeny = ['gpl-3.0']\n");
    for command in [
        "install",
        "run -- true",
        "cache warm --remote ../remote",
        "export bundle ../out",
    ] {
        let texts = [
            "stack.toml:3",
            "solver@1.0, which mesh needs, has GPL-3.0-or-later",
            "except = [\"solver\"]",
        ];
        site.stack(command).fails(6, &texts);
    }
    assert!(site.listed().is_empty());
    site.resolve("");
    site.edit("work/stack.toml", "deny", "except = ['Solver']\ndeny");
    site.install("").built(&["mesh", "solver"]);
    site.edit("work/stack.toml", "gpl-3.0", "GPL3.0");
    site.stack("resolve")
        .fails(2, &["SPDX has no licence `GPL3.0`", "stack.toml:4"]);
}

#[test]
fn a_licence_is_denied_as_spdx_means_it() {
    let site = Site::new();
    for (license, denied, is_refused) in [
        ("GPL-2.0-only OR MIT", "'GPL-*'", false),
        ("GPL-2.0-only OR MIT", "'GPL-*', 'MIT'", true),
        ("GPL-2.0-only AND MIT", "'GPL-2.0'", true),
        ("LGPL-2.1-or-later", "'GPL-*'", false),
        ("GPL-3.0+", "'GPL-3.0-or-later'", true),
        ("GPL-3.0", "'GPL-3.0-only'", true),
        ("GPL-3.0-or-later", "'GPL-3.0-only'", false),
        ("GPL-3.0-only WITH GCC-exception-3.1", "'GPL-3.0'", false),
        ("GPL-2.0-only WITH Linux-syscall-note", "'GPL-2.0'", true),
        ("LicenseRef-Own", "'LicenseRef-*'", true),
        ("See the file, or AGPL-3.0", "'AGPL-*'", true),
        ("See the file", "'MIT'", false),
        ("See the file", "'unknown'", true),
        ("", "'unknown'", true),
        ("NOASSERTION", "'unknown'", true),
        ("GPL-3", "'GPL-3.0'", true),
        ("GPL-3.0-or-later", "'GPL-3.0+'", true),
    ] {
        site.plain("mesh", &format!("license = '{license}'"));
        site.write(
            "work/stack.toml",
            format!("specs = ['mesh@main']\nlicenses.deny = [{denied}]\n"),
        );
        let installed = site.stack("install");
        let expected = Some(if is_refused { 6 } else { 0 });
        assert_eq!(
            installed.code, expected,
            "{license} with {denied}: {}",
            installed.stderr
        );
    }
}
