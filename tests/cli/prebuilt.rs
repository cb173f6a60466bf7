//! `prebuilt` takes a package of the graph from the channel, in place of building it.

use serde_json::json;

use crate::support::{Site, channel::Channel, channel::Package, stand_ins::library};

/// The channel has `below` as `libbelow` 1.0 and 2.0, which return 10 and 20 where the source returns 3.
fn site_with_prebuilt_below() -> (Site, Channel) {
    let (site, channel) = Site::with_channel();
    let table = "[variants]\nfast = { default = false }\n[[when]]\nif = '+fast'\ninstalls = ['include/fast.h']\n\
                 [prebuilt]\npackages = ['libbelow']\n";
    site.recipe("below", &(site.read("recipes/below.toml") + table));
    channel.add([
        library("below", "1.0", 10),
        library("below", "2.0", 20).file("include/fast.h", ""),
    ]);
    (site, channel)
}

#[test]
fn what_is_built_above_a_prebuilt_package_is_restored_elsewhere() {
    let (site, _channel) = site_with_prebuilt_below();
    site.portable_project("specs = ['above']\nprebuilt = ['below@1']");
    let installed = site.install("").built(&["above"]);
    assert_eq!(installed.with_status("downloaded"), ["below"]);
    assert_eq!(installed.tool_output("above"), "14");
    assert_eq!(site.install("").with_status("present"), ["above", "below"]);
    site.stack("cache push --remote ../remote").ok();
    site.remove_cache();

    let restored = site.install("--locked --cache-only --remote ../remote");
    assert_eq!(restored.restored(&["above"]).tool_output("above"), "14");
    site.remove_cache();
    site.remove("work/stack.toml");
    let by_hash = format!("cache restore {} --json --remote ../remote", installed.hash("above"));
    assert_eq!(site.stack(&by_hash).ok().tool_output("above"), "14");
}

#[test]
fn it_works_with_the_machines_compiler_and_is_locked_then_too() {
    let (site, _channel) = site_with_prebuilt_below();
    site.write("work/stack.toml", "specs = ['above']\nprebuilt = ['below']\n");
    let installed = site.install("");
    assert_eq!(installed.tool_output("above"), "24");
    assert_eq!(installed.json()["toolchain"], json!([]));
    let lock = site.read("work/stack.lock");
    assert!(lock.contains("libbelow-2.0-0.conda") && !lock.contains("gcc"), "{lock}");

    assert_eq!(
        site.install("--source below=../mirror/below.git#main")
            .tool_output("above"),
        "7"
    );
    assert_eq!(site.read("work/stack.lock"), lock);
}

#[test]
fn a_virtual_stands_for_the_provider_that_can_be_downloaded() {
    let (site, _channel) = site_with_prebuilt_below();
    site.plain("another", "provides = ['floor']");
    site.edit("recipes/below.toml", "languages", "provides = ['floor']\nlanguages");
    site.edit("recipes/above.toml", "[\"below\"]", "['floor']");
    let installed = site.install("--portable above --prebuilt floor").built(&["above"]);
    assert_eq!(installed.tool_output("above"), "24");
}

#[test]
fn any_package_of_the_channel_can_be_named() {
    let (site, channel) = Site::with_channel();
    let greeter = |version| Package::new("greeter", version).file("bin/greet", format!("#!/bin/sh\necho {version}\n"));
    channel.add([greeter("1.5"), greeter("2.0")]);
    site.write("work/stack.toml", "prebuilt = ['conda:greeter@1']\n");
    assert_eq!(site.install("").field("greeter", "status"), "downloaded");
    site.stack("run -- greet").ok().prints("1.5");
    site.stack("prefix greeter").ok().prints("greeter-1.5");
}

#[test]
fn a_dependents_version_range_chooses_the_prebuilt_version() {
    let (site, _channel) = site_with_prebuilt_below();
    site.edit("recipes/above.toml", "[\"below\"]", "['below@:1']");
    assert_eq!(site.resolve("above --prebuilt below").field("below", "version"), "1.0");
    site.stack("resolve above --prebuilt below@2")
        .fails(3, &["above", ":1"]);
}

#[test]
fn a_variant_must_be_proved_by_the_files() {
    let (site, _channel) = site_with_prebuilt_below();
    site.edit("recipes/above.toml", "[\"below\"]", "['below +fast']");
    for _ in ["when it is downloaded", "when it is in the cache"] {
        site.stack("install --portable above --prebuilt below@1")
            .fails(3, &["below@1.0 is not `+fast`", "include/fast.h"]);
    }
    site.install("--portable above --prebuilt below@2").built(&["above"]);
}

#[test]
fn a_copy_inside_a_prebuilt_package_is_named_and_the_built_one_comes_first() {
    let (site, channel) = site_with_prebuilt_below();
    channel.add([library("side", "1.0", 100).depends(&["libbelow"])]);
    site.recipe("side", "[prebuilt]\npackages = ['libside']\n");
    site.make_library("above", 4, &["side", "below"]);
    let installed = site
        .install("--portable above")
        .warns(1)
        .says("the prebuilt side brings its own libbelow 2.0, and the graph builds below@1.0");
    assert_eq!(installed.tool_output("above"), "107");
    site.install("--portable above --prebuilt side --prebuilt below")
        .warns(0);
}

#[test]
fn packages_that_do_not_fit_together_get_the_solvers_reason() {
    let (site, channel) = site_with_prebuilt_below();
    channel.add([
        Package::new("picky", "1.0").depends(&["libbelow <2"]),
        Package::new("modern", "1.0").depends(&["__glibc >=2.34"]),
    ]);
    let resolved = site.resolve("--prebuilt below --prebuilt conda:picky");
    assert_eq!(resolved.field("below", "version"), "1.0");
    site.stack("resolve --prebuilt below@2 --prebuilt conda:picky")
        .fails(3, &["picky", "libbelow <2"]);
    site.stack("resolve --prebuilt conda:modern")
        .fails(3, &["__glibc >=2.34", "raise `glibc`"]);
}

#[test]
fn mistakes_in_prebuilt_say_what_to_write() {
    let (site, _channel) = site_with_prebuilt_below();
    for (entry, code, message) in [
        ("libbelow", 2, "`conda:libbelow`"),
        ("above", 2, "add `[prebuilt]`"),
        ("below@git.main", 2, "no git ref"),
        ("conda:", 2, "stack.toml:1"),
        ("conda:../below", 2, "stack.toml:1"),
        ("", 2, "stack.toml:1"),
        ("conda:nothing", 3, "has no package `nothing`"),
        ("below@7", 3, "1.0, 2.0"),
    ] {
        site.write("work/stack.toml", format!("prebuilt = ['{entry}']\n"));
        site.stack("resolve").fails(code, &[message]);
    }
    site.write("work/stack.toml", "prebuilt = ['below']\nexternals.below = 'auto'\n");
    site.stack("resolve").fails(2, &["below", "prebuilt"]);
}

#[test]
fn mistakes_in_a_recipes_prebuilt_table_are_shown_where_they_are() {
    let (site, _channel) = site_with_prebuilt_below();
    for (table, message) in [
        ("packages = []", "names no package"),
        ("packages = ['libbelow >=1']", "name"),
        ("package = ['libbelow']", "`packages`"),
        ("packages = ['libbelow']\nvariants.gpu = ['libgpu']", "no variant `gpu`"),
        ("packages = ['libbelow']\npaths.lib = '../lib'", "the prefix"),
        ("packages = ['libbelow']\npaths.lib = '{{ nothing }}'", "nothing"),
    ] {
        site.recipe("side", &format!("[prebuilt]\n{table}\n"));
        site.stack("resolve side").fails(2, &["side.toml:", message]);
    }
}
