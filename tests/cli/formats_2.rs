//! Opens the samples of what release 2 added to the stored formats. `docs/contributing/formats.md` has the rules.

use serde_json::json;

use crate::support::{
    Run, STACK, Site,
    channel::{Channel, PLATFORM, Package},
    read,
    real::in_repository,
    remotes::files_in,
    run,
};

const SAMPLES: &str = "tests/fixtures/formats-2";

/// Runs a script, in which `$0` is `stack`, with a sample store unpacked where it was made.
fn in_store(sample: &str, script: &str) -> Run {
    let site = Site::new();
    let script = format!(
        r#"mount -t tmpfs none /mnt; tar -xf "$1" -C /mnt; export STACK_CACHE_DIR=/mnt/cache
        unset STACK_NO_DOWNLOAD; {script}"#
    );
    let mut command = site.program("unshare");
    command
        .args(["-rm", "sh", "-ec", script.as_str(), STACK])
        .arg(in_repository(SAMPLES).join(sample));
    run(&mut command)
}

/// Restores the only record of the remote in `directory`, which is relative to the site's top.
fn restore(site: &Site, directory: &str) -> Run {
    let record = files_in(&site.path(directory).join("records")).remove(0);
    let hash = record.file_stem().unwrap().to_str().unwrap();
    site.stack(&format!("cache restore --json {hash} --remote ../{directory}"))
}

/// A site whose top holds `new-keys`, with the repositories and the channel that those files name.
fn with_new_keys() -> Site {
    let mut site = Site::new();
    site.copy(&format!("{SAMPLES}/new-keys"), &site.top);
    let makefile = "all:\n\techo $(TESTS) > tests\n\
        install:\n\techo \"$$CPPFLAGS $$CFLAGS $$CXXFLAGS $$LDFLAGS\" > $(PREFIX)/flags\n";
    for (name, tag, file) in [
        ("grid", "old-1.0", ("data", "one\n")),
        ("solver", "v1.0", ("Makefile", makefile)),
        (
            "more-recipes",
            "v1.0",
            ("recipes/extra.toml", "[prebuilt]\npackages = [\"more\"]\n"),
        ),
    ] {
        let repo = site.repo(name);
        repo.commit(&[file]);
        repo.git(&["tag", tag]);
    }
    let channel = Channel::empty(&mut site);
    channel.add([
        Package::new("tables", "1.0").file("share/tables", "small\n"),
        Package::new("tables-large", "1.0").file("share/large", "large\n"),
        Package::new("more", "2.0").file("share/more", "more\n"),
        Package::new("ninja", "0.5").file("bin/ninja", "#!/bin/sh\necho 0.5\n"),
        Package::new("sysroot_{platform}", "2.17").file("share/sysroot", "2.17\n"),
        Package::new("sysroot_{platform}", "2.28").file("share/sysroot", "2.28\n"),
    ]);
    for version in ["3.1", "4.0"] {
        channel.add([
            Package::new("samplecc", version)
                .file("bin/sample-driver", "#!/bin/sh\n")
                .file("share/specs", "old\n")
                .depends(&["samplert"]),
            Package::new("samplert", version).file("share/samplert", version),
            Package::new("kit", version)
                .file("share/kit", version)
                .depends(&[format!("kit-version {version}").as_str()]),
            Package::new("kit-version", version).file("share/kit-version", version),
        ]);
    }
    site
}

/// Runs `stack` with the channel that the samples name. It is offline, so it cannot fall back to conda-forge.
fn with_own_channel(site: &Site, arguments: &str) -> Run {
    run(site.command(arguments).arg("--offline").env_remove("STACK_CHANNEL"))
}

/// The sample's `above` needs the download `data`, and the cache has the file to repair that from.
#[test]
fn a_store_with_a_download_opens_whole() {
    let script = r#""$0" cache verify; "$0" cache gc --max-age 100years
        rm /mnt/cache/store/data-*/data; "$0" cache verify --repair
        "$("$0" prefix "$("$0" list above | cut -d' ' -f1)")/bin/where"
        "$0" uninstall data --dependents"#;
    in_store("store.tar.gz", script)
        .ok()
        .says("2 intact, 0 damaged")
        .says("Freed 0 B")
        .says("Removed above@1.0")
        .prints("the data of the download");
}

/// The site has no channel, so only the stored answer knows the version.
#[test]
fn a_stored_answer_of_the_channel_is_used() {
    // The platform is a part of the question.
    if PLATFORM != "linux-64" {
        return;
    }
    let ask = r#""$0" resolve --prebuilt conda:data"#;
    in_store("store.tar.gz", ask).ok().prints("data@1.0");
    in_store("store.tar.gz", &format!("rm /mnt/cache/channel/answers/*; {ask}"))
        .exits(4)
        .says("cannot read the channel");
}

#[test]
fn a_stored_unsigned_prefix_serves_only_commands_that_name_its_remote() {
    let ask = r#""$0" cache verify; "$0" prefix /40543390"#;
    in_store("unsigned-store.tar.gz", ask).fails(1, &["2 intact, 0 damaged", "no installed prefix matches"]);
    in_store("unsigned-store.tar.gz", &format!("{ask} --remote /mnt/remote"))
        .ok()
        .prints("/mnt/cache/store/above-1.0-40543390");
}

#[test]
fn an_archive_of_format_2_gets_its_repeated_file_back() {
    let site = Site::new();
    site.copy(&format!("{SAMPLES}/remote"), &site.path("remote"));
    let prefix = restore(&site, "remote").ok().prefix("sample");
    assert_eq!(
        ["first", "repeat", "unique"].map(|name| read(prefix.join(name))),
        ["same\n", "same\n", "other\n"]
    );
}

/// There is no recipe, and the channel has no index, so only the record can name the download.
#[test]
fn a_record_brings_its_download() {
    let mut site = Site::new();
    site.unset_env("STACK_NO_DOWNLOAD");
    site.copy(&format!("{SAMPLES}/with-download"), &site.top);
    let restored = restore(&site, "remote").ok().restored(&["above"]);
    let data = restored.installed_text("above", "where");
    assert!(data.starts_with(site.cache.to_str().unwrap()), "{data}");
    assert_eq!(read(data.trim()), "the data of the download\n");
}

#[test]
fn an_archive_of_a_newer_format_is_refused() {
    let site = Site::new();
    site.copy(&format!("{SAMPLES}/newer-archive"), &site.path("remote"));
    restore(&site, "remote")
        .fails(6, &["has format 99", "upgrade stack"])
        .never_says("damaged");
    site.stack("list").ok().says("Found no prefix");
}

#[test]
fn a_recipe_of_format_2_and_its_locked_resources_are_known() {
    let site = Site::new();
    site.copy("tests/fixtures/formats-2/project", &site.work);
    let bill = site.stack("export sbom --locked --offline").ok().json();
    let resources = &bill["components"][0]["components"];
    assert_eq!(resources[0]["pedigree"]["commits"][0]["uid"], "2".repeat(40));
    assert_eq!(resources[1]["hashes"][0]["content"], "3".repeat(64));
}

#[test]
fn the_new_keys_of_a_project_and_its_recipes_mean_the_same() {
    let mut site = with_new_keys();
    site.work = site.path("project");
    let installed = with_own_channel(&site, "install --json")
        .ok()
        .built(&["grid"])
        .says("you accept https://stack.invalid/licence");
    assert_eq!(installed.field("grid", "version"), "1.0");
    assert_eq!(installed.package("grid")["variants"], json!({ "double": true }));
    assert_eq!(
        ["built", "large"].map(|file| installed.installed_text("grid", file)),
        ["part double 2 1 project Debug 17\n", "large\n"]
    );
    assert_eq!(
        site.stack("env --json").ok().json()["variables"]["TABLES"],
        json!(installed.prefix("tables").join("share"))
    );
    assert!(site.read("project/stack.lock").contains("glibc = \"2.17\""));
    site.stack("export sbom").ok().prints("cpe:2.3:a:sample:grid:1.0");

    site.stack("export bundle ../bundle").ok();
    assert_eq!(
        ["include/kept.h", "include/other.h", "only-to-build"].map(|file| site.path("bundle").join(file).exists()),
        [true, false, false]
    );
    run(site.program(site.path("bundle/bin/grid")).arg("GRID_HOME"))
        .ok()
        .prints(&site.path_text("bundle"));

    assert_eq!(site.resolve("--lane repository").field("extra", "version"), "2.0");
    assert_eq!(site.resolve("--lane archive").field("grid", "version"), "3.0");
    site.stack("install --lane denied").fails(6, &["tables@1.0", "has MIT"]);
}

#[test]
fn the_flags_and_tests_of_a_recipe_mean_the_same() {
    let mut site = with_new_keys();
    site.recipes = site.path("project/recipes");
    let flags = site.install("solver").installed_text("solver", "flags");
    for flag in ["-DFOR_CPP", "-DFOR_C", "-DFOR_CXX", "-Wl,-O1"] {
        assert!(flags.split_whitespace().any(|word| word == flag), "{flags}");
    }
    // The command that fails comes after one that checks `upstream-args`.
    site.stack("install solver --test solver")
        .fails(5, &["| the tests of upstream fail"]);

    site.stack("recipe test grid").ok().says("Tested grid@1.0");
    // The recipe's `run` looks for the file that its `project` makes.
    site.edit("project/recipes/grid-test/CMakeLists.txt", "ran-by-ctest", "another");
    site.stack("recipe test grid").exits(5);
}

#[test]
fn the_new_keys_of_the_settings_and_of_compiler_families_mean_the_same() {
    let mut site = with_new_keys();
    site.set_env("XDG_CONFIG_HOME", site.path("config"));
    let keys = r#"build = "script"
        languages = ["c"]
        tools = ["ninja"]
        steps = [["sh", "-ec", 'ninja > "$PREFIX/ninja"; command -v scc']]"#;
    site.package("above", keys, &[("data", "one\n")]);
    let installed = with_own_channel(&site, "install --json above %sample").ok();
    assert_eq!(installed.installed_text("above", "ninja"), "0.5\n");
    let compiler = installed.toolchain_item("sample");
    assert_eq!(compiler["version"], "3.1");
    let prefix = compiler["prefix"].as_str().unwrap();
    assert_eq!(read(format!("{prefix}/share/specs")), "new\n");
    assert_eq!(read(format!("{prefix}/share/sysroot")), "2.17\n");

    let toolkit = site.resolve("kit --recipes ../project/recipes");
    assert_eq!(toolkit.field("kit", "version"), "3.1");
}
