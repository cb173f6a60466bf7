//! `recipe new` on real libraries that have no built-in recipe.

use crate::support::{Site, bare, read, run, write};

/// Writes the recipe, installs it as it is, and returns it with what `program` prints when it is linked to the library.
fn new_and_call(url: &str, name: &str, module: &str, program: &str) -> (toml::Table, String) {
    let site = Site::real();
    site.stack(&format!("info {name}")).exits(2);
    let recipe = read(site.stack(&format!("recipe new {url}")).ok().stdout.trim())
        .parse()
        .unwrap();
    site.stack(&format!("recipe check {name}")).ok();
    let lib = site.install(name).prefix(name).join("lib");
    write(site.work.join("main.c"), program);
    let compile = format!(
        "cc main.c $(pkg-config --cflags --libs {module}) -Wl,-rpath,{}",
        lib.display()
    );
    run(site.command(&format!("run {name} -- sh -c")).arg(compile)).ok();
    let loaded = run(site.program("ldd").arg("a.out")).ok().stdout;
    assert!(loaded.contains(lib.to_str().unwrap()), "{loaded}");
    (recipe, bare(site.work.join("a.out")))
}

#[test]
#[ignore = "builds real libraries"]
fn a_new_recipe_installs_cjson_with_cmake() {
    let program = r#"#include <cJSON.h>
        #include <stdio.h>
        int main(void) { printf("%s %d", cJSON_Version(), cJSON_GetArraySize(cJSON_Parse("[1, 2, 3]"))); }"#;
    let (recipe, printed) = new_and_call("https://github.com/DaveGamble/cJSON.git", "cjson", "libcjson", program);
    assert_eq!(
        (recipe["build"].as_str(), recipe["license"].as_str()),
        (Some("cmake"), Some("MIT"))
    );
    assert_eq!(printed, "1.7.18 3");
}

#[test]
#[ignore = "builds real libraries"]
fn a_new_recipe_installs_libb2_with_autotools() {
    let program = r#"#include <blake2.h>
        #include <stdio.h>
        int main(void) { uint8_t d[64]; blake2b(d, "abc", 0, 64, 3, 0); printf("%02x%02x%02x%02x", d[0], d[1], d[2], d[3]); }"#;
    let (recipe, printed) = new_and_call("https://github.com/BLAKE2/libb2.git", "libb2", "libb2", program);
    assert_eq!(
        (recipe["build"].as_str(), recipe["license"].as_str()),
        (Some("autotools"), Some("CC0-1.0"))
    );
    // The start of the example in RFC 7693.
    assert_eq!(printed, "ba80a53f");
}
