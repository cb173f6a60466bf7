//! `recipe check`: each kind of fault is found at its line, and correct recipes pass.

use crate::support::{Site, source, write};

const VARIANTS: &str = r#"
[variants]
gpu = { default = false }
arch = { default = ["80"], many = true, values = ["70", "80"], if = "+gpu" }
fast = { default = false, if = "@2:", unprovable = "it only changes the speed" }

[[when]]
if = "+gpu"
depends = ["below@1: +x"]

[[when]]
each = "arch"
installs = ["lib/gpu-{{ value }}.so"]
"#;

/// A site with a correct recipe `lib` and its dependencies. `top` is added at the top of the recipe, and `tables` at the end.
fn site_with(top: &str, tables: &str) -> Site {
    let site = Site::new();
    let variant = "[variants]\nx = { default = false, unprovable = 'a test' }";
    site.recipe(
        "below",
        &format!("build = 'make'\nprovides = ['any@:3']\n{}{variant}", source("below")),
    );
    site.recipe(
        "fixed",
        "build = 'make'\n[source]\ngit = 'x'\ntag = 'release'\nversions = ['1.0']",
    );
    site.recipe(
        "lib",
        &format!("build = 'make'\n{top}\n{}{VARIANTS}\n{tables}\n", source("lib")),
    );
    site
}

#[test]
fn the_built_in_recipes_pass() {
    let checked = Site::new().stack("recipe check --json").ok().json();
    let files = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/recipes"))
        .unwrap()
        .flatten();
    let recipes = files.filter(|file| file.path().extension().is_some_and(|extension| extension == "toml"));
    assert_eq!(checked["checked"].as_array().unwrap().len(), recipes.count());
}

#[test]
fn each_fault_is_found_at_its_line_with_a_next_step() {
    // Each case has the top of the recipe, the tables at its end, a text on the faulty line, and the message.
    let cases = [
        ("args = ['{{ prefx }}']", "", "prefx", "`prefx` is not defined"),
        ("args = ['{{ prefix']", "", "{{ prefix", "broken template"),
        (
            "args = ['{{ 1 if true else variants.gpus }}']",
            "",
            "gpus",
            "`variants.gpus` is not defined",
        ),
        (
            "args = ['{{ variants.arch }}']",
            "",
            "variants.arch",
            "`variants.arch` is not defined",
        ),
        (
            "args = ['{{ variants.fast }}']",
            "",
            "variants.fast",
            "`variants.fast` is not defined",
        ),
        (
            "args = ['{{ deps.below.prefix }}']",
            "",
            "deps.below",
            "`deps.below.prefix` is not defined",
        ),
        ("args = ['{{ value }}']", "", "['{{ value", "`value` is not defined"),
        ("args = ['-std=c++{{ cxxstd }}']", "", "cxxstd", "not set"),
        (
            "args = ['{{ version | shout if variants.gpu else 1 }}']",
            "",
            "shout",
            "shout",
        ),
        ("installs = ['/usr/lib/x']", "", "/usr", "not a path inside"),
        ("installs = ['lib/[a']", "", "lib/[a", "not a glob"),
        ("patches = ['lost.patch']", "", "lost", "lost.patch"),
        (
            "",
            "[[when]]\neach = 'arch'\nargs = [\"{{ {'80': 'a'}[value] }}\"]",
            "{'80'",
            "undefined",
        ),
        (
            "",
            "[detect]\nsearch = ['{{ env.HOME }}']",
            "env.HOME",
            "`env.HOME` is not defined",
        ),
        ("depends = ['bellow']", "", "bellow", "no recipe named `bellow`"),
        ("build-depends = ['below +y']", "", "+y", "no variant `y`"),
        ("depends = ['below x=3']", "", "x=3", "either on or off"),
        ("depends = ['any +y']", "", "+y", "no variant `y`"),
        ("depends = ['any@4:']", "", "any@", "no version of any"),
        ("depends = ['fixed@2']", "", "fixed@", "no version of fixed"),
        ("depends = ['lib']", "", "['lib']", "itself"),
        ("", "[[when]]\nif = '+gpus'", "+gpus", "no variant `gpus`"),
        ("", "[[when]]\nif = '~gpu arch=70'", "~gpu", "can never be true"),
        ("", "[[when]]\nif = '~gpu'\neach = 'arch'", "~gpu", "can never be true"),
        ("", "[[when]]\nif = '+fast @:1'", "@:1", "can never be true"),
        ("", "[[when]]\nif = '^fixed'", "^fixed", "no direct dependency"),
        ("", "[[when]]\nif = '~gpu ^below'", "^below", "no direct dependency"),
        (
            "",
            "[[when]]\nif = '+gpu ^below ~x'",
            "^below",
            "depends on `below@1: +x`",
        ),
        ("", "[[when]]\nif = '%gnu'", "%gnu", "no host compiler"),
        ("", "[[when]]\nif = 'target=zen99'", "zen99", "no CPU"),
        (
            "",
            "[[when]]\nif = '+gpu +fast'\nconflict = 'no'\n[[when]]\nif = '+fast arch=70'",
            "arch=70",
            "refuses all",
        ),
        (
            "",
            "[variants.z]\ndefault = true\nif = '~gpu arch=70'",
            "variants.z",
            "can never exist",
        ),
        (
            "",
            "[variants.z]\ndefault = false",
            "variants.z",
            "no entry of `installs` checks the variant `z`",
        ),
        (
            "",
            "[variants.z]\ndefault = 'a'\nvalues = ['a', 'b']",
            "variants.z",
            "no entry of `installs` checks",
        ),
        (
            "",
            "[variants.z]\ndefault = false\n[[when]]\nif = '~z'\ninstalls = ['a']",
            "variants.z",
            "no entry of `installs` checks",
        ),
        (
            "",
            "[variants.z]\ndefault = false\n[[when]]\nif = '+z +gpu'\ninstalls = ['a']",
            "variants.z",
            "no entry of `installs` checks",
        ),
        (
            "",
            "[variants.z]\ndefault = false\nunprovable = ''",
            "unprovable = ''",
            "no reason",
        ),
    ];
    for (top, tables, marked, message) in cases {
        let site = site_with(top, tables);
        let checked = site
            .stack("recipe check lib --json")
            .exits(2)
            .says("1 finding in lib")
            .json();
        let (finding, file) = (&checked["findings"][0], site.recipes.join("lib.toml"));
        let line = crate::support::read(&file)
            .lines()
            .position(|line| line.contains(marked))
            .unwrap()
            + 1;
        assert!(
            finding["message"].as_str().unwrap().contains(message),
            "{top}{tables}: {finding}"
        );
        assert_eq!(
            (finding["file"].as_str(), &finding["line"]),
            (file.to_str(), &line.into()),
            "{finding}"
        );
        assert!(finding["help"][0].is_string(), "{finding}");
    }
}

#[test]
fn what_only_looks_wrong_passes() {
    let top = r#"args = [
        "{{ deps.below.prefix if variants.gpu else 'no' }}",
        "{{ variants.fast | default(false) }} {{ cxxstd or 17 }} {% for n in range(2) %}{{ loop.index }}{% endfor %}",
    ]
    installs = ["lib/libx.{{ 'so' if variants.shared else 'a' }}"]"#;
    let tables = r#"
        [variants.shared]
        default = true
        # A tag can bring a version that is not listed.
        [[when]]
        if = "@3"
        [[when]]
        if = "@:3.0 +fast"
        conflict = "not yet"
        [[when]]
        if = "@3 +fast"
        [[when]]
        if = "arch=70,80 ^any@2 %clang cxxstd=20 target=neoverse_v1"
        args = ["{{ deps.any.prefix }} -std=c++{{ cxxstd }}"]"#;
    let site = site_with(top, tables);
    site.stack("recipe check lib below").ok().says("2 recipes");
    assert!(!site.cache.join("sources").exists());
}

#[test]
fn files_and_directories_are_checked_among_their_neighbours() {
    let site = site_with("depends = ['gone', 'lost']", "");
    write(
        site.work.join("own/a.toml"),
        format!("build = 'make'\ndepends = ['b', 'below']\n{}", source("a")),
    );
    write(
        site.work.join("own/b.toml"),
        "build = 'make'\n[source]\ngit = 'x'\ntag = 'r'\nversions = ['1']\n[[when]]\nif = '@2'",
    );
    site.stack("recipe check own/a.toml").ok();
    site.stack("recipe check own")
        .exits(2)
        .says("own/b.toml:7")
        .says("no version of b fits `@2`");
    site.stack("recipe check --recipes own")
        .exits(2)
        .says("3 findings in b, lib");
    site.stack("recipe check belo").exits(2).says("did you mean `below`?");
    site.stack("recipe check own/c.toml")
        .exits(2)
        .says("cannot read own/c.toml");
}
