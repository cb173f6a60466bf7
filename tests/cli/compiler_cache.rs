//! ccache hits across commits, and never brings an old path or old code into a new build.

use std::path::Path;

use crate::support::{Site, remotes::files_in, run};

const CMAKE: &str = "cmake_minimum_required(VERSION 3.16)\nproject(app C)\n\
    add_executable(app main.c same.c where.c shadowed.c)\ntarget_include_directories(app PRIVATE first second)\n\
    target_compile_definitions(app PRIVATE WHERE=\"${CMAKE_INSTALL_PREFIX}\")\n\
    file(WRITE ${CMAKE_BINARY_DIR}/compiler ${CMAKE_C_COMPILER})\n\
    install(TARGETS app)\ninstall(FILES ${CMAKE_BINARY_DIR}/compiler DESTINATION .)\n";
const RULES: &str = "CPPFLAGS = -I$(CURDIR)/first -I$(CURDIR)/second -DWHERE='\"$(PREFIX)\"'\n\
    app: main.o same.o where.o shadowed.o\n\t$(CC) -o $@ $^\n\
    install:\n\tinstall -D app $(PREFIX)/bin/app\n\techo $(CC) > $(PREFIX)/compiler\n";

fn main_returning(number: u32) -> String {
    format!(
        "#include <stdio.h>\nconst char *same(void), *where(void), *shadowed(void);\n\
         int main(void) {{ printf(\"{number} %s %s %s\", shadowed(), where(), same()); }}\n"
    )
}

fn site_with(system: &str, keys: &str) -> (Site, crate::support::Repo) {
    let site = Site::new();
    let configure = "#!/bin/sh\nprintf '\\nCC = %s\\nPREFIX = %s\\ninclude rules\\n' \"$CC\" \"${1#*=}\" >Makefile\n";
    let files = [
        ("CMakeLists.txt", CMAKE),
        ("configure", configure),
        ("Makefile", "include rules\n"),
        ("rules", RULES),
        ("main.c", &main_returning(1)),
        ("same.c", "const char *same(void) { return \"same\"; }\n"),
        ("where.c", "const char *where(void) { return WHERE; }\n"),
        (
            "shadowed.c",
            "#include <word.h>\nconst char *shadowed(void) { return WORD; }\n",
        ),
        ("first/other.h", ""),
        ("second/word.h", "#define WORD \"old\"\n"),
    ];
    let repo = site.package("app", &format!("build = '{system}'\nlanguages = ['c']\n{keys}"), &files);
    (site, repo)
}

fn hits(site: &Site) -> String {
    let statistics = run(site
        .program("ccache")
        .arg("--print-stats")
        .env("CCACHE_DIR", site.cache.join("ccache/app")));
    statistics
        .ok()
        .stdout
        .lines()
        .find_map(|line| line.strip_prefix("preprocessed_cache_hit\t"))
        .unwrap()
        .to_owned()
}

fn contents(prefix: &Path) -> Vec<Vec<u8>> {
    files_in(&prefix.join("."))
        .iter()
        .map(|file| std::fs::read(file).unwrap())
        .collect()
}

#[test]
fn a_new_commit_compiles_what_changed_and_equals_a_build_without_ccache() {
    for system in ["cmake", "autotools", "make"] {
        let (site, repo) = site_with(system, "");
        site.install("app@main").built(&["app"]);
        repo.commit(&[
            ("main.c", &main_returning(2)),
            ("first/word.h", "#define WORD \"new\"\n"),
        ]);
        let prefix = site.install("app@main").built(&["app"]).prefix("app");
        assert_eq!(hits(&site), "1", "{system}");
        let expected = format!("2 new {} ", prefix.canonicalize().unwrap().display());
        run(&mut site.program(prefix.join("bin/app"))).ok().prints(&expected);
        assert_eq!(
            crate::support::read(prefix.join("compiler")).trim(),
            "/usr/bin/gcc",
            "{system}"
        );

        let cached = contents(&prefix);
        site.stack("cache gc --max-size 0").ok();
        assert!(!site.cache.join("ccache/app").exists());
        site.stack_with(&[("CCACHE_DISABLE", "1")], "install --json app@main")
            .ok()
            .built(&["app"]);
        assert!(cached.len() == 2 && cached == contents(&prefix), "{system}");
    }
}

#[test]
fn a_file_that_names_itself_brings_no_old_build_directory() {
    let (site, repo) = site_with("cmake", "");
    repo.commit(&[("same.c", "const char *same(void) { return __FILE__; }\n")]);
    let old = site.install("app@main").hash("app");
    repo.commit(&[("main.c", &main_returning(2))]);
    let said = run(&mut site.program(site.install("app@main").prefix("app").join("bin/app")))
        .ok()
        .stdout;
    assert_eq!(hits(&site), "2");
    assert!(said.ends_with("same.c") && !said.contains(&old[..16]), "{said}");
}

#[test]
fn a_recipe_or_the_user_turns_it_off_and_a_release_needs_none() {
    let is_used = |keys: &str, variables: &[(&str, &str)], spec: &str| {
        let (site, _) = site_with("make", keys);
        site.stack_with(variables, &format!("install {spec}")).ok();
        site.cache.join("ccache/app").exists()
    };
    assert!(!is_used("ccache = false", &[], "app@main"));
    assert!(!is_used("", &[("CCACHE_DISABLE", "1")], "app@main"));
    assert!(!is_used("args = ['CC=gcc-11']", &[], "app@main"));
    assert!(!is_used("", &[], "app@1.0"));
    assert!(is_used("ccache = true", &[], "app@1.0"));
}
