//! The downloads in `stack.lock`, and when they may change.

use crate::support::{
    Site,
    channel::{Channel, OTHER_PLATFORM, PLATFORM, Package},
    run,
    stand_ins::tool,
};

const LOCK: &str = "work/stack.lock";

fn locked_site() -> (Site, Channel) {
    let (site, channel) = Site::with_channel();
    site.portable_project("specs = ['below']");
    site.stack("lock").ok();
    (site, channel)
}

/// The locked versions of CMake and pkg-config.
fn tool_versions(site: &Site) -> [String; 2] {
    let resolved = site.resolve("--locked");
    ["cmake", "pkg-config"].map(|name| resolved.toolchain_item(name)["version"].as_str().unwrap().to_owned())
}

#[test]
fn the_lock_has_both_platforms_and_no_address_and_is_the_same_from_any_mirror() {
    let (site, _channel) = locked_site();
    let lock = site.read(LOCK);
    for platform in [PLATFORM, OTHER_PLATFORM] {
        let file = format!("\"{platform}/gcc_impl_{platform}-13.4.0-0.conda\" = {{ sha256 = ");
        assert!(lock.contains(&file), "{lock}");
    }
    assert!(!lock.contains(&site.path_text("")), "{lock}");

    std::fs::rename(site.path("channel"), site.path("elsewhere")).unwrap();
    site.remove_cache();
    site.stack("resolve --locked").ok();
    site.stack("lock").ok();
    assert_eq!(site.read(LOCK), lock);
    site.remove(LOCK);
    site.stack("lock --channel ../elsewhere").ok();
    assert_eq!(site.read(LOCK), lock);
}

#[test]
fn a_platform_that_lacks_a_package_is_left_out() {
    let (site, channel) = Site::with_channel();
    channel.add([Package::new("rare", "1.0").only_for_this_platform()]);
    site.portable_project("prebuilt = ['conda:rare']");
    site.stack("lock").ok();
    let lock = site.read(LOCK);
    assert!(lock.contains(PLATFORM) && !lock.contains(OTHER_PLATFORM), "{lock}");
    site.remove("channel");
    site.stack("resolve --locked").ok();

    site.write(LOCK, lock.replace(PLATFORM, OTHER_PLATFORM));
    site.stack("resolve --locked")
        .fails(3, &[&format!("no downloads for {PLATFORM}"), "stack update"]);
}

#[test]
fn only_update_takes_newer_files_and_a_name_limits_it() {
    let (site, channel) = locked_site();
    channel.add([tool("cmake", "3.31.9"), tool("pkg-config", "0.30.0")]);
    site.remove_cache();
    site.stack("add above").ok();
    assert_eq!(tool_versions(&site), ["3.31.8", "0.29.2"]);
    site.stack("update cmake")
        .ok()
        .prints("cmake: 3.31.8")
        .prints("→ 3.31.9");
    assert_eq!(tool_versions(&site), ["3.31.9", "0.29.2"]);
    site.stack("update").ok();
    assert_eq!(tool_versions(&site), ["3.31.9", "0.30.0"]);
    site.stack("update cmak").fails(2, &["`cmake`"]);
}

#[test]
fn a_new_lane_takes_the_files_that_are_locked() {
    let (site, channel) = locked_site();
    channel.add([Package::new("libgcc", "16.1.0")]);
    site.remove_cache();
    site.stack("add --lane second above").ok();
    assert_eq!(
        site.resolve("--lane second").hash("below"),
        site.resolve("").hash("below")
    );
}

#[test]
fn locked_refuses_each_change_that_needs_other_files() {
    let (site, _channel) = locked_site();
    let lock = site.read(LOCK);
    for manifest in [
        "specs = ['below']",
        "specs = ['below', '%gcc@14']\ntoolchain.portable = true",
        "specs = ['below']\ntoolchain = { portable = true, glibc = '2.17' }",
        "specs = ['below']\ntoolchain = { portable = true, tools = ['cmake@4'] }",
        "specs = ['below']\ntoolchain = { portable = true, tools = ['ninja'] }",
        "specs = ['below']\ntoolchain.portable = true\nprebuilt = ['conda:m4']",
    ] {
        site.write("work/stack.toml", manifest);
        site.stack("resolve --locked").fails(6, &["stack lock"]);
    }
    site.portable_project("specs = ['below', '%gcc@13']");
    site.stack("resolve --locked").ok();
    site.stack("resolve --locked --prebuilt conda:m4")
        .fails(6, &["stack lock"]);
    for flag in ["--no-portable", "--prebuilt conda:m4"] {
        site.resolve(flag);
    }
    assert_eq!(site.read(LOCK), lock);
}

#[test]
fn a_merge_conflict_is_repaired_and_keeps_what_only_one_side_changed() {
    let (site, channel) = locked_site();
    let base = site.read(LOCK);
    site.write("work/base", &base);
    channel.add([tool("cmake", "3.31.9"), tool("pkg-config", "0.30.0")]);
    site.stack("update").ok();
    site.write("work/theirs", site.read(LOCK));
    site.write(LOCK, &base);
    channel.add([tool("cmake", "3.31.10")]);
    site.stack("update cmake").ok();
    channel.add([tool("pkg-config", "0.31.0")]);

    run(site.program("git").args(["merge-file", "stack.lock", "base", "theirs"]));
    site.stack("install").fails(2, &["merge-conflict markers"]);
    site.remove_cache();
    site.stack("lock").ok();
    assert_eq!(tool_versions(&site), ["3.31.10", "0.30.0"]);
}

#[test]
fn a_damaged_download_in_the_lock_is_shown_and_update_writes_it_again() {
    let (site, _channel) = locked_site();
    let lock = site.read(LOCK);
    let cmake = format!("{PLATFORM}/cmake-3.31.8-0.conda");
    for (old, new, message) in [
        (format!("\"{cmake}\" ="), "\"other\" =".to_owned(), "has no digest"),
        (format!("  \"{cmake}\",\n"), String::new(), "a file for each"),
        (cmake.clone(), format!("../{cmake}"), "not the path of a conda package"),
        ("sha256 = \"".to_owned(), "sha256 = \"x".to_owned(), "hex"),
        (format!(".{PLATFORM}."), ".osx-64.".to_owned(), "osx-64"),
    ] {
        site.write(LOCK, lock.replace(&old, &new));
        site.stack("install")
            .fails(2, &["stack.lock:", message, "stack update"]);
    }
    site.stack("update").ok();
    assert_eq!(site.read(LOCK), lock);
}

#[test]
fn a_lock_of_format_1_becomes_format_2_only_when_it_has_to_change() {
    let site = Site::with_libraries("specs = ['mesh']\n");
    site.stack("lock").ok();
    let current = site.read(LOCK);
    let old = current
        .replace("format = 2", "format = 1")
        .replace("variants = { fast = false }\n", "");
    assert!(!old.contains("variants") && current.contains("variants"), "{current}");
    site.write(LOCK, &old);
    for command in ["resolve --locked", "lock", "update", "install"] {
        site.stack(command).ok();
        assert_eq!(site.read(LOCK), old, "{command}");
    }
    site.stack("add timer").ok();
    let changed = site.read(LOCK);
    assert!(changed.contains("format = 2"), "{changed}");
    assert_eq!(changed.matches("variants = { fast = false }").count(), 3);

    site.write("work/stack.toml", "specs = ['mesh +fast', 'timer']\n");
    site.stack("resolve --locked").fails(6, &["~fast →", "+fast"]);
}

#[test]
fn a_demand_on_a_tool_holds_in_every_group_that_has_it() {
    let (site, channel) = Site::with_channel();
    channel.add([("m4", "1.4.18"), ("m4", "1.4.21"), ("flex", "2.6.4")].map(|(name, version)| tool(name, version)));
    let manifest = |tools: &str| format!("specs = ['below']\n[toolchain]\nportable = true\ntools = [{tools}]\n");
    for tools in ["'flex', 'm4@1.4.18', 'shell'", "'m4@1.4.18', 'flex'"] {
        site.write("work/stack.toml", manifest(tools));
        site.stack("update").ok();
        let lock = site.read("work/stack.lock");
        assert!(lock.contains("m4-1.4.18") && !lock.contains("m4-1.4.21"), "{lock}");
    }
    site.write("work/stack.toml", manifest("'shell@5'"));
    site.stack("lock")
        .fails(2, &["`shell` is several tools", "bash, coreutils"]);
}

#[test]
fn what_a_partial_mirror_answered_is_not_locked_for_another_channel() {
    let mut site = Site::new();
    let channel = Channel::empty(&mut site);
    channel.add([Package::new("data", "1.0")]);
    run(site.program("cp").args(["-r", "../channel", "../partial"])).ok();
    channel.add([Package::new("data", "2.0")]);
    let version = |flags: &str| {
        site.resolve(&format!("--prebuilt conda:data {flags}"))
            .field("data", "version")
    };
    assert_eq!(version("--channel ../partial"), "1.0");
    assert_eq!(version(""), "2.0");
    assert_eq!(version("--channel ../gone"), "2.0");
}

#[test]
fn two_sets_of_prebuilt_packages_with_the_same_files_have_two_hashes() {
    let mut site = Site::new();
    Channel::empty(&mut site).add([
        Package::new("upper", "2.0").depends(&["lower"]),
        Package::new("lower", "1.0"),
    ]);
    let alone = site.resolve("--prebuilt conda:upper");
    let together = site.resolve("--prebuilt conda:upper --prebuilt conda:lower");
    assert_ne!(alone.prefix("upper"), together.prefix("upper"));
    assert_ne!(alone.hash("upper"), together.hash("upper"));
}
