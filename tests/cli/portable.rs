//! A portable build takes its compiler and its tools from the channel, and its hash has nothing of the machine.

use std::path::Path;

use crate::support::{
    Site, bare, channel_server::ChannelServer, read, remotes::files_in, remotes::while_writable, run, stand_ins,
};

const FOR_A_BUILD: [&str; 4] = ["gcc@13.4.0", "gcc-runtime@15.1.0", "make@4.4.1", "shell@5.2"];

#[test]
fn what_one_machine_warmed_is_restored_and_runs_on_another() {
    let (mut site, _channel) = Site::with_channel();
    site.portable_project("specs = ['above']");
    let warmed = site.stack("cache warm --json --remote ../remote").ok();
    let key = site.stack("cache key").ok().stdout;
    assert_eq!(files_in(&site.path("remote/archives")).len(), 2);

    for directory in ["cache", "mirror", "work/.stack"] {
        run(site.program("rm").arg("-rf").arg(site.path(directory))).ok();
    }
    site.set_env("STACK_CACHE_DIR", site.path("another/longer/cache"));
    site.set_env("HOME", site.path("another"));
    site.set_env("CC", "/usr/bin/clang");
    site.set_env("CFLAGS", "-O0");
    let restored = site
        .stack_with_only(&[], "install --json --locked --cache-only --remote ../remote")
        .ok()
        .restored(&["above", "below"]);
    assert_eq!(restored.hash("above"), warmed.hash("above"));
    assert_eq!(restored.tool_output("above"), "7");
    assert_eq!(site.stack("cache key").ok().stdout, key);
}

#[test]
fn a_restore_gets_the_runtime_and_not_the_compiler() {
    let (site, _channel) = Site::with_channel();
    let hash = site
        .stack("cache warm --json --portable above --remote ../remote")
        .ok()
        .hash("above");
    let by_spec = site
        .install("--portable above --cache-only --remote ../remote --cache-dir ../second")
        .downloaded_tools(&["gcc-runtime@15.1.0"]);
    assert_eq!(by_spec.tool_output("above"), "7");

    site.remove("recipes");
    site.remove("mirror");
    site.remove_cache();
    let by_hash = site.stack(&format!("cache restore {hash} --json --remote ../remote"));
    assert_eq!(by_hash.ok().tool_output("above"), "7");
}

#[test]
fn a_restore_whose_runtime_cannot_be_had_publishes_nothing() {
    let (site, channel) = Site::with_channel();
    let hash = site
        .stack("cache warm --json --portable below --remote ../remote")
        .ok()
        .hash("below");
    site.remove_cache();
    std::fs::remove_file(channel.file("libgcc", "15.1.0")).unwrap();
    site.stack(&format!("cache restore {hash} --remote ../remote"))
        .fails(4, &["does not have", "libgcc-15.1.0"]);
    assert!(site.stack("list --json").ok().with_status("present").is_empty());
}

#[test]
fn questions_about_a_locked_project_need_no_package_and_no_process() {
    let (mut site, channel) = Site::with_channel();
    let server = ChannelServer::new(&channel);
    site.set_env("STACK_CHANNEL", server.url());
    site.portable_project("specs = ['above']");
    site.stack("resolve").ok();
    assert_eq!(server.package_requests(), [""; 0]);

    site.remove_cache();
    for question in ["resolve", "graph", "why", "cache key"] {
        site.stack_alone(question);
    }
}

#[test]
fn an_install_with_nothing_to_do_has_no_process_and_no_request() {
    let (mut site, channel) = Site::with_channel();
    site.set_env("STACK_CHANNEL", ChannelServer::new(&channel).url());
    site.install("--portable above").downloaded_tools(&FOR_A_BUILD);
    site.stack_alone("install --json --portable above").built(&[]);
    site.portable_project("specs = ['above']");
    site.install("").built(&[]);
    site.stack_alone("install --json").downloaded_tools(&[]);
}

#[test]
fn a_second_project_downloads_and_unpacks_nothing() {
    let (mut site, channel) = Site::with_channel();
    let server = ChannelServer::new(&channel);
    site.set_env("STACK_CHANNEL", server.url());
    site.portable_project("specs = ['below']");
    site.install("").says("Downloading cmake@3.31.8, gcc@13.4.0");
    let requests = server.package_requests();
    assert!(requests.is_sorted_by(|first, second| first < second), "{requests:?}");

    site.write("second/stack.toml", "specs = ['above']\ntoolchain.portable = true\n");
    site.work = site.path("second");
    site.install("")
        .built(&["above"])
        .downloaded_tools(&[])
        .never_says("Unpacking");
    assert_eq!(server.package_requests(), requests);
}

#[test]
fn a_tool_or_a_toolkit_for_one_package_rebuilds_no_other() {
    let (site, _channel) = Site::with_channel();
    site.portable_project("specs = ['above']");
    site.install("");
    site.edit("recipes/above.toml", "languages", "tools = ['flex']\nlanguages");
    site.install("").built(&["above"]).downloaded_tools(&["flex@2.6.4"]);
    site.edit("recipes/above.toml", "[\"below\"]", "['below', 'cuda']");
    site.install("").built(&["above"]).downloaded_tools(&[]);
    site.edit("work/stack.toml", "portable", "tools = ['cmake@4']\nportable");
    site.install("").built(&[]).downloaded_tools(&["cmake@4.1.2"]);
}

#[test]
fn the_compiler_and_the_oldest_glibc_are_in_the_hash() {
    let (site, _channel) = Site::with_channel();
    let default = site.resolve("--portable below").hash("below");
    assert_eq!(site.resolve("--portable below %gcc@13").hash("below"), default);
    let newer = site.resolve("--portable below %gcc@14");
    assert_eq!(newer.toolchain_item("gcc")["version"], "14.3.0");
    assert_ne!(newer.hash("below"), default);

    site.write("home/.config/stack/config.toml", "[toolchain]\nportable = true\n");
    assert_eq!(site.resolve("below").hash("below"), default);
    assert_ne!(site.resolve("below --no-portable").hash("below"), default);
    site.edit("home/.config/stack/config.toml", "portable", "glibc = '2.17'\nportable");
    assert_ne!(site.resolve("below").hash("below"), default);
}

#[test]
fn a_project_compiles_its_own_code_on_a_machine_with_no_compiler() {
    let (site, _channel) = Site::with_channel();
    site.portable_project("specs = ['below']");
    site.write(
        "work/main.c",
        "#include <stdio.h>\nint main(void) { puts(\"mine\"); return 0; }\n",
    );
    site.stack_with_only(
        &["git"],
        "run -- sh -ec '$CC -o main main.c; cmake --version; make --version'",
    )
    .ok()
    .prints("cmake version 3.31.8")
    .prints("GNU Make");
    assert_eq!(bare(site.path("work/main")), "mine");
}

#[test]
fn gc_keeps_the_runtime_of_a_prefix_and_the_toolchain_of_a_project() {
    let (site, _channel) = Site::with_channel();
    let installed = site.install("--portable below");
    let age_all_but_below = || {
        let script = "find cache/entries cache/channel -type f ! -path '*/below/*' -exec touch -d '90 days ago' {} +";
        run(site.program("sh").args(["-c", script]).current_dir(&site.top)).ok();
    };
    age_all_but_below();
    site.stack("cache gc").ok();
    assert_eq!(
        site.stack("list --json").ok().with_status("present"),
        ["below", "gcc-runtime"]
    );
    assert_eq!(installed.tool_output("below"), "3");
    assert!(files_in(&site.cache.join("channel/archives")).is_empty());
    site.stack("uninstall gcc-runtime").fails(1, &["below"]);

    site.portable_project("specs = ['below']");
    site.install("");
    age_all_but_below();
    site.stack("cache gc").ok();
    site.install("").downloaded_tools(&[]);
}

#[test]
fn an_edited_file_of_the_toolchain_stops_a_build() {
    let (site, _channel) = Site::with_channel();
    let gcc = site.install("--portable below").toolchain_item("gcc");
    let files = files_in(&Path::new(gcc["prefix"].as_str().unwrap()).join(""));
    let header = files.iter().find(|file| file.ends_with("stdio.h")).unwrap();
    while_writable(header, || {
        std::fs::write(header, read(header) + "#define above() 99\n").unwrap();
    });
    site.stack("install --portable above")
        .fails(1, &["gcc@13.4.0", "stdio.h", "cache verify"]);
    site.stack("cache verify --repair").ok();
    assert_eq!(site.install("--portable above").tool_output("above"), "7");
}

#[test]
fn a_moved_cache_builds_on_without_the_channel() {
    let (mut site, _channel) = Site::with_channel();
    site.install("--portable below");
    std::fs::rename(&site.cache, site.path("moved")).unwrap();
    site.set_env("STACK_CACHE_DIR", site.path("moved"));
    site.remove("channel");
    let installed = site.install("--portable above").built(&["above"]);
    assert_eq!(installed.tool_output("above"), "7");
}

#[test]
fn an_external_in_a_portable_graph_works_and_warns_once() {
    let (site, _channel) = Site::with_channel();
    site.recipe("vendor", "[detect]\nfiles = ['lib/libvendor.so']\n");
    site.write("vendor/include/vendor.h", "int vendor(void);\n");
    let library = stand_ins::shared_library("libvendor.so", "int vendor(void) { return 20; }\n");
    site.write("vendor/lib/libvendor.so", library);
    site.make_library("top", 100, &["below", "vendor"]);
    let below = site.resolve("--portable below").hash("below");
    site.portable_project("specs = ['top']\nexternals.vendor = '../vendor'");
    let installed = site
        .install("")
        .warns(1)
        .says("vendor comes from this machine, so what is built on it is not portable: top\n");
    assert_eq!(installed.tool_output("top"), "123");
    assert_eq!(installed.hash("below"), below);
    site.install("").warns(0);
}

#[test]
fn what_cannot_be_downloaded_is_named() {
    let (site, _channel) = Site::with_channel();
    site.stack("resolve --portable below %gcc@9")
        .fails(3, &["has no gcc that fits", "12.4.0, 13.4.0, 14.3.0"]);
    site.stack("resolve --portable below %oneapi")
        .fails(3, &["cannot be downloaded", "--no-portable"]);
    site.plain("odd", "tools = ['nothing']");
    site.stack("resolve --portable odd")
        .fails(3, &["has no package `nothing`", "odd needs it as a tool"]);
    site.plain("odd", "tools = ['/usr/bin/flex']");
    site.stack("resolve --portable odd")
        .fails(3, &["odd needs the program /usr/bin/flex"]);
    site.write("home/.config/stack/config.toml", "toolchain.glibc = '2.5'\n");
    site.stack("resolve --portable below").fails(3, &["sysroot", "`glibc`"]);
    site.write("home/.config/stack/config.toml", "toolchain.glibc = '2.99'\n");
    site.stack("install --portable below")
        .fails(3, &["is for glibc 2.99 or later, and this machine has"]);
}

#[test]
fn mistakes_under_toolchain_are_shown_where_they_are() {
    let site = Site::new();
    site.plain("lib", "");
    for (line, message) in [
        ("portable = 'yes'", "a boolean"),
        ("portible = true", "`portable`"),
        ("glibc = '2'", "not a version of glibc"),
        ("glibc = 2.28", "a string"),
        ("glibc = '2.28.x'", "not a version of glibc"),
        ("tools = 'cmake'", "list"),
        ("tools = ['']", "name is missing"),
        ("tools = ['@3']", "name is missing"),
        ("tools = ['cmake@']", "version"),
        ("tools = ['cmake>=3.28']", "cmake@3.28:"),
        ("tools = ['cmake 3.28']", "cmake@3.28:"),
    ] {
        site.write("work/stack.toml", format!("specs = ['lib']\n[toolchain]\n{line}\n"));
        site.stack("resolve").fails(2, &["stack.toml:3", message]);
    }
}
