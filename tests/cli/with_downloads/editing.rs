//! `init`, `add` and `remove` write `portable` and `prebuilt`.

use crate::support::{Site, stand_ins::library};

#[test]
fn init_writes_and_locks_what_the_flags_say() {
    let (site, _channel) = Site::with_portable_project();
    site.remove("work/stack.toml");
    site.stack("init --portable --prebuilt foo top").ok();
    let manifest = site.read("work/stack.toml");
    assert!(
        manifest.ends_with("prebuilt = [\"foo\"]\n\n[toolchain]\nportable = true\n"),
        "{manifest}"
    );
    assert!(site.read("work/stack.lock").contains("gcc_impl"));
    assert_eq!(
        site.install("--locked").built(&["top"]).with_status("downloaded"),
        ["foo"]
    );
    site.stack("init --portable").fails(2, &["stack add --portable"]);
}

#[test]
fn the_variable_is_written_by_init_and_not_by_add() {
    let (site, _channel) = Site::with_portable_project();
    let portable = [("STACK_PORTABLE", "1")];
    site.remove("work/stack.toml");
    site.stack("init").ok().says("`stack add --portable`");
    site.stack_with(&portable, "add top").ok();
    assert!(!site.read("work/stack.toml").contains("portable"));

    site.remove("work/stack.toml");
    site.stack_with(&portable, "init top").ok();
    assert!(site.read("work/stack.toml").contains("portable = true"));
}

#[test]
fn add_switches_portable_for_the_project_or_one_lane() {
    let (site, _channel) = Site::with_portable_project();
    site.write(
        "work/stack.toml",
        "specs = ['top']\ntoolchain.portable = false # for now\n",
    );
    site.stack("add --portable").ok().says("gcc: added 13.4.0");
    site.stack("add --no-portable --lane host").ok();
    let manifest = site.read("work/stack.toml");
    assert!(manifest.contains("toolchain.portable = true # for now\n"), "{manifest}");
    assert!(
        manifest.ends_with("[lanes.host.toolchain]\nportable = false\n"),
        "{manifest}"
    );
    assert_eq!(
        site.resolve("--locked --lane host").json()["toolchain"],
        serde_json::json!([])
    );
}

#[test]
fn prebuilt_entries_are_added_changed_and_removed_in_place() {
    let (site, channel) = Site::with_portable_project();
    channel.add([library("bar", "2.0", 0), library("foo", "1.1", 0)]);
    let with_list = |list: &str| format!("specs = ['top']\nprebuilt = [\n{list}]\n");
    site.write("work/stack.toml", with_list("  'foo', # slow to build\n"));

    site.stack("add --prebuilt foo@1.0 --prebuilt conda:libbar").ok();
    let both = "  \"foo@1.0\", # slow to build\n  \"conda:libbar\",\n";
    assert_eq!(site.read("work/stack.toml"), with_list(both));
    assert_eq!(site.resolve("--locked").field("foo", "version"), "1.0");

    site.stack("remove foo conda:libbar").ok();
    assert_eq!(site.read("work/stack.toml"), with_list(""));
    site.stack("add --prebuilt conda:libnone")
        .fails(3, &["no package `libnone`"]);
    assert_eq!(site.read("work/stack.toml"), with_list(""));

    site.stack("add --lane quick --prebuilt foo").ok();
    assert!(
        site.read("work/stack.toml")
            .ends_with("[lanes.quick]\nprebuilt = [\"foo\"]\n")
    );
    site.stack("remove foo").fails(2, &["`stack remove foo --lane quick`"]);
}

#[test]
fn an_external_and_a_prebuilt_entry_replace_each_other() {
    let (site, _channel) = Site::with_portable_project();
    site.write("work/stack.toml", "prebuilt = ['foo']\n");
    site.stack("add --external foo=/opt/foo").ok();
    let manifest = site.read("work/stack.toml");
    assert!(manifest.starts_with("prebuilt = []\nspecs = [\"foo\"]\n"), "{manifest}");
    site.stack("add --prebuilt foo").ok();
    assert!(!site.read("work/stack.toml").contains("/opt/foo"));
}
