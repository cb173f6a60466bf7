//! Without `portable`, only what the machine lacks, or has in a version that does not fit, is downloaded.

use crate::support::{STACK, Site, channel::Channel, stand_ins};

/// A package that installs what its `cmake --version` prints.
fn package_that_runs_cmake(site: &Site, name: &str, tool: &str) {
    let keys = format!("tools = ['{tool}']");
    site.script(name, &keys, "cmake --version >\"$PREFIX/version\"\n");
}

/// A site whose own CMake is 3.20.
fn site_with_old_cmake() -> Site {
    let mut site = Site::new();
    Channel::with_toolchain(&mut site);
    site.write("old/cmake", "#!/bin/sh\necho cmake version 3.20.0\n");
    site.set_env("PATH", format!("{}:/usr/bin:/bin", site.path_text("old")));
    site
}

#[test]
fn a_machine_that_has_everything_never_asks_the_channel() {
    let (site, _channel) = Site::with_channel();
    site.remove("channel");
    let installed = site.install("above");
    assert_eq!(installed.json()["toolchain"], serde_json::json!([]));
    assert_eq!(installed.tool_output("above"), "7");
    assert!(!site.cache.join("channel").exists());
}

#[test]
fn only_the_recipe_that_needs_a_newer_tool_gets_the_download() {
    let site = site_with_old_cmake();
    package_that_runs_cmake(&site, "modest", "cmake@3.16:");
    package_that_runs_cmake(&site, "demanding", "cmake@3.28:");
    site.stack("install demanding --no-download")
        .fails(1, &["cmake@3.28: is needed by demanding", "old/cmake is 3.20.0"]);
    let installed = site
        .install("modest demanding")
        .says("Downloading cmake@3.31.8")
        .downloaded_tools(&["cmake@3.31.8"]);
    assert_eq!(
        ["modest", "demanding"].map(|name| installed.installed_text(name, "version")),
        ["cmake version 3.20.0\n", "cmake version 3.31.8\n"]
    );
    site.install("modest demanding --no-download").built(&[]);
}

#[test]
fn a_tool_that_the_project_demands_reaches_its_builds_and_its_commands_and_not_its_lock() {
    let site = site_with_old_cmake();
    package_that_runs_cmake(&site, "lib", "cmake");
    site.write("work/stack.toml", "specs = ['lib']\ntoolchain.tools = ['cmake@4']\n");
    let installed = site.install("").downloaded_tools(&["cmake@4.1.2"]);
    assert_eq!(installed.installed_text("lib", "version"), "cmake version 4.1.2\n");
    assert!(!site.read("work/stack.lock").contains("cmake"));

    site.remove("channel");
    site.stack("run -- cmake --version").ok().prints("4.1.2");
}

#[test]
fn a_tool_that_no_version_satisfies_says_which_there_are() {
    let site = site_with_old_cmake();
    package_that_runs_cmake(&site, "lib", "cmake@9:");
    site.stack("install lib").fails(3, &["lib needs @9:", "3.31.8, 4.1.2"]);
}

#[test]
fn a_machine_with_nothing_gets_git_the_compiler_and_make() {
    let (site, _channel) = Site::with_channel();
    let install = || site.stack_with_only(&[], "install --json above").ok();
    let installed = install().downloaded_tools(&["gcc@13.4.0", "gcc-runtime@15.1.0", "git@2.51.0", "make@4.4.1"]);
    assert_eq!(installed.tool_output("above"), "7");
    site.remove("channel");
    install().built(&[]);
}

#[test]
fn a_compiler_version_that_the_machine_lacks_is_downloaded_and_never_locked() {
    let (site, channel) = Site::with_channel();
    channel.add(stand_ins::gcc("99.1.0"));
    site.write("work/stack.toml", "specs = ['below', '%gcc@99']\n");
    let installed = site.install("").downloaded_tools(&["gcc@99.1.0", "gcc-runtime@15.1.0"]);
    assert_eq!(installed.tool_output("below"), "3");
    assert!(!site.read("work/stack.lock").contains("gcc"));
}

#[test]
fn stack_inside_stack_run_keeps_the_hashes() {
    let (site, _channel) = Site::with_channel();
    let stack = |arguments: &str| site.stack_with_only(&["git"], arguments).ok();
    for manifest in ["specs = ['below']", "specs = ['below']\ntoolchain.portable = true"] {
        site.write("work/stack.toml", manifest);
        let outside = stack("install --json").hash("below");
        let inside = stack(&format!("run -- {STACK} install --json")).built(&[]);
        assert_eq!(inside.hash("below"), outside);
    }
}

#[test]
fn without_downloads_one_error_lists_all_that_is_missing() {
    let (site, _channel) = Site::with_channel();
    site.edit(
        "recipes/above.toml",
        "[\"below\"]",
        "['below', 'cuda']\ntools = ['flex']",
    );
    let missing = ["cuda is needed", "compiler", "flex, make", "leave out `--no-download`"];
    let refused = site
        .stack_with_only(&["git"], "install above --no-download")
        .fails(3, &missing);
    assert_eq!(refused.stderr.matches("error:").count(), 1, "{}", refused.stderr);

    site.resolve("above --portable");
    site.stack("install above --portable --no-download")
        .fails(6, &["`--no-download`", "cuda@12.6.1, flex@2.6.4, gcc@13.4.0"]);
    assert!(!site.cache.join("channel/archives").exists());
}

#[test]
fn with_a_dead_channel_the_error_says_what_is_missing_and_why_it_was_not_downloaded() {
    let (site, _channel) = Site::with_channel();
    site.remove("channel");
    site.stack_with_only(&["git"], "install below").fails(
        1,
        &[
            "compiler, and this machine has none",
            "cannot be downloaded",
            "--channel",
        ],
    );
}
