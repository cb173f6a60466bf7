//! The main job: build from git, publish, and rebuild only what changed.

use crate::support::{Site, bare, read, run, write};

#[test]
fn a_graph_is_built_once_and_runs_with_an_empty_environment() {
    let site = Site::new();
    site.cmake_library("mesh", 2, &[]);
    site.cmake_library("heat", 40, &["mesh"]);
    let first = site
        .install("heat")
        .built(&["heat", "mesh"])
        .says("2 built, 0 already there");
    assert_eq!(bare(first.prefix("heat").join("bin/heat-tool")), "42");
    assert_eq!(first.json()["packages"][1]["depends"], serde_json::json!(["mesh"]));
    let directory = format!("mesh-1.0-{}", &first.hash("mesh")[..16]);
    assert_eq!(first.prefix("mesh"), site.cache.join("store").join(directory));
    let root = first
        .prefix("mesh")
        .canonicalize()
        .unwrap()
        .ancestors()
        .nth(2)
        .unwrap()
        .to_owned();
    assert_eq!(root.as_os_str().len(), 128);

    let trace = site.top.join("trace");
    let mut traced = site.program("strace");
    traced
        .args(["-f", "-e", "trace=execve,connect", "-o"])
        .arg(&trace)
        .args([crate::support::STACK, "install", "heat", "--json"]);
    assert_eq!(run(&mut traced).ok().with_status("present"), ["heat", "mesh"]);
    let calls = read(trace);
    assert_eq!(
        (calls.matches("execve(").count(), calls.matches("connect(").count()),
        (1, 0),
        "{calls}"
    );
}

#[test]
fn a_new_commit_rebuilds_its_package_and_dependents_and_nothing_else() {
    let site = Site::new();
    let mesh = site.cmake_library("mesh", 2, &[]);
    site.cmake_library("units", 100, &[]);
    site.cmake_library("heat", 40, &["mesh", "units"]);
    let old = site.install("heat ^mesh@main");
    let commit = mesh.commit(&[("mesh.c", "int mesh(void) { return 3; }\n")]);
    let new = site
        .install("heat ^mesh@main")
        .built(&["heat", "mesh"])
        .says("heat@1.0: dependency mesh changed");
    assert_eq!(new.field("mesh", "commit"), commit);
    assert_eq!(bare(new.prefix("heat").join("bin/heat-tool")), "143");
    assert_eq!(bare(old.prefix("heat").join("bin/heat-tool")), "142");
    new.says(&format!(
        "mesh@main: commit changed: {} → {}",
        &old.field("mesh", "commit")[..8],
        &commit[..8]
    ));
}

#[test]
fn independent_packages_build_side_by_side() {
    let site = Site::new();
    // Each build ends only when it has seen the other one running.
    for (name, other) in [("left", "right"), ("right", "left")] {
        let wait = format!(
            "touch \"$PREFIX/up\"\nfor _ in $(seq 600); do ls \"$PREFIX\"/../{other}-*/up && exit; sleep 0.1; done\nexit 1\n"
        );
        site.script(name, "", &wait);
    }
    site.install("left right -j2").built(&["left", "right"]);
}

#[test]
fn a_dropped_option_fails_and_publishes_nothing() {
    let site = Site::new();
    let keys = "[variants]\ngpu = { default = false }\nomp = { default = false }\n\
                [[when]]\nif = \"+gpu\"\ninstalls = [\"lib/libgpu.*\"]\n\
                [[when]]\nif = \"+omp\"\ninstalls = [{ file = \"config.h\", contains = \"#define OMP 1\" }]";
    site.script(
        "lib",
        keys,
        "echo 'warning: turned off'; echo '#define OMP 0' > \"$PREFIX/config.h\"",
    );
    site.plain("app", "depends = [\"lib\"]");
    let failed = site
        .stack("install --json app ^lib+gpu")
        .exits(5)
        .says("without lib/libgpu.*, which `+gpu` promises");
    assert_eq!(
        (failed.field("lib", "status"), failed.field("app", "status")),
        ("failed".into(), "skipped".into())
    );
    assert!(failed.prefix("lib").symlink_metadata().is_err());
    site.stack("install lib +omp")
        .exits(5)
        .says("config.h with the text `#define OMP 1`, which `+omp` promises");
    assert_eq!(site.stack("list").ok().stdout, "");
    site.stack("log lib").ok().prints("warning: turned off");
}

#[test]
fn a_failed_build_shows_its_first_error_and_can_be_entered() {
    let site = Site::new();
    let makefile = "all:\n\t@seq 50\n\t-@$(CC) -c broken.c\n\t@seq 1000 1050; exit 7\n";
    site.package(
        "lib",
        "build = \"make\"\nenv.MARK = \"it's $here\"",
        &[
            ("Makefile", makefile),
            ("broken.c", "int f(void) { return missing; }\n"),
        ],
    );
    let failed = site
        .stack("install lib")
        .exits(5)
        .says("lib@1.0 failed in its build phase")
        .says("$ make PREFIX=");
    let failed = failed
        .says("broken.c:1:22: error: 'missing' undeclared")
        .says("return missing;");
    assert!(!failed.stderr.contains("1050"), "{}", failed.stderr);
    let after = |lead: &str| {
        failed
            .stderr
            .split(lead)
            .nth(1)
            .unwrap()
            .lines()
            .next()
            .unwrap()
            .to_owned()
    };
    assert!(read(after("the whole log is ")).contains("1050"));
    run(site
        .program("sh")
        .arg(after("environment: sh "))
        .args(["sh", "-c", "ls; echo \"$MARK\""]))
    .ok()
    .prints("broken.c")
    .prints("it's $here");
}

#[test]
fn a_missing_tool_is_named_before_anything_builds() {
    let site = Site::new();
    site.plain("base", "");
    site.plain("app", "depends = [\"base\"]\ntools = [\"no-such-generator\"]");
    site.stack("install app")
        .exits(1)
        .says("no-such-generator is needed by app")
        .says("install no-such-generator");
    assert_eq!(site.resolve("app").with_status("missing"), ["app", "base"]);
}

#[test]
fn a_build_only_dependency_is_needed_only_by_a_build() {
    let site = Site::new();
    site.script(
        "gen",
        "",
        "mkdir \"$PREFIX/bin\"; printf '#!/bin/sh\\necho made\\n' > \"$PREFIX/bin/gen\"; chmod +x \"$PREFIX/bin/gen\"",
    );
    site.script("app", "build-depends = [\"gen\"]", "gen > \"$PREFIX/out\"");
    assert_eq!(read(site.install("app").prefix("app").join("out")), "made\n");
    site.stack("uninstall gen").ok();
    site.install("app").built(&[]);
}

#[test]
fn prefixes_are_listed_found_and_removed() {
    let site = Site::new();
    site.plain("base", "[variants]\nfast = { default = false }");
    site.plain("app", "depends = [\"base\"]");
    site.stack("prefix base").exits(1).says("stack install base");
    let (plain, fast) = (site.install("app"), site.install("base +fast"));
    let shown = |arguments: &str| std::path::PathBuf::from(site.stack(arguments).ok().stdout.trim_end());
    assert_eq!(shown("prefix base"), plain.prefix("base"));
    assert_eq!(shown("prefix BASE+fast"), fast.prefix("base"));
    assert_eq!(
        shown(&format!("prefix /{}", &fast.hash("base")[..6])),
        fast.prefix("base")
    );
    assert_eq!(shown("cache dir"), site.cache);
    assert_eq!(site.stack("list").ok().stdout.lines().count(), 3);
    assert_eq!(
        site.stack("list --json base ~fast").ok().hash("base"),
        plain.hash("base")
    );

    site.stack("uninstall base")
        .exits(2)
        .says("matches 2 installed prefixes");
    site.stack("uninstall base ~fast")
        .exits(1)
        .says("app@1.0")
        .says("--dependents");
    site.stack("uninstall base ~fast --dependents").ok();
    assert_eq!(site.resolve("app").with_status("missing"), ["app", "base"]);
    assert!(fast.prefix("base").join("data").exists());
}

#[test]
fn a_cache_directory_that_builds_cannot_use_is_refused() {
    let site = Site::new();
    site.plain("lib", "");
    site.stack("install lib --cache-dir 'a b'")
        .exits(2)
        .says("the character ' '");
    site.stack(&format!("install lib --cache-dir {}", "x".repeat(90)))
        .exits(2)
        .says("the limit is 95");
    write(site.cache.join("format"), "2\n");
    site.stack("install lib").exits(2).says("upgrade stack");
}

#[test]
fn a_condition_on_a_virtual_tests_what_its_provider_provides() {
    let site = Site::new();
    site.plain("engine", "provides = [\"api@3:4\"]");
    let keys = "depends = [\"api\"]\n[[when]]\nif = \"^api@3:\"\nenv.NEW = \"{{ deps.api.version }}\"\n\
                [[when]]\nif = \"^api@1\"\nenv.OLD = \"old\"";
    site.script("app", keys, "echo \"$NEW,$OLD\" > \"$PREFIX/seen\"");
    assert_eq!(read(site.install("app").prefix("app").join("seen")), "1.0,\n");
}

#[test]
fn a_query_means_all_that_it_says() {
    let site = Site::new();
    let hashes = ["one", "two", "three"].map(|name| {
        site.plain(name, "");
        site.install(name).hash(name)
    });
    assert_eq!(site.stack("list ^nothing").ok().stdout, "");
    site.stack("prefix one --source one=nowhere").exits(4);
    site.stack(&format!("uninstall /{} /{} three", &hashes[0][..8], &hashes[1][..8]))
        .ok();
    assert_eq!(site.stack("list").ok().stdout, "");
}

#[test]
fn specs_inside_a_project_see_its_recipes() {
    let site = Site::new();
    site.plain("lib", "");
    write(
        site.work.join("stack.toml"),
        "recipes = ['../recipes']\ngit-mirror = '../mirror'\n[env]\nPATH = '{{ environ.PATH }}:/last'\n",
    );
    let mut command = site.command("install --json lib");
    crate::support::run(command.env_remove("STACK_RECIPES").env_remove("STACK_GIT_MIRROR"))
        .ok()
        .built(&["lib"]);
    site.stack("add lib").ok();
    site.stack("env").exits(2).says("only in front of what PATH has");
}
