//! Input that exceeds a limit is refused with a message that names the limit. No input makes `stack` use much memory.

use crate::support::{Run, STACK, Site, background::Board, read, run, source, write};

/// Runs `stack` with 1 GiB of memory and 30 seconds of CPU, so that the test fails if a limit is not enforced.
fn confined(site: &Site, arguments: &[&str]) -> Run {
    run(site
        .program("prlimit")
        .args(["--data=1073741824", "--cpu=30", STACK])
        .args(arguments))
}

fn with_template(site: &Site, template: &str) -> Run {
    let steps = format!("steps = [[\"sh\", \"-c\", 'printf %s \"$0\" > \"$PREFIX/text\"', '''{template}''']]");
    site.recipe(
        "lib",
        &format!("build = \"script\"\nlanguages = []\n{steps}\n{}", source("lib")),
    );
    confined(site, &["install", "--json", "lib"])
}

#[test]
fn long_specs_names_and_versions_are_refused() {
    let site = Site::new();
    site.plain("lib", "");
    confined(&site, &["resolve", &"lib ".repeat(20_000)])
        .exits(2)
        .says("limit of 65536 bytes");
    confined(&site, &["resolve", &"n".repeat(101)])
        .exits(2)
        .says("limit of 100 bytes");
    confined(&site, &["resolve", &format!("lib@{}", "1".repeat(101))])
        .exits(2)
        .says("limit of 100 bytes");
}

#[test]
fn endless_files_are_refused() {
    for path in ["recipes/lib.toml", "home/.config/stack/config.toml"] {
        let site = Site::new();
        site.plain("lib", "");
        write(site.top.join(path), "");
        std::fs::File::options()
            .write(true)
            .open(site.top.join(path))
            .unwrap()
            .set_len(1 << 40)
            .unwrap();
        confined(&site, &["resolve", "lib"])
            .exits(2)
            .says(path)
            .says("limit of 1.0 MiB");
    }
}

#[test]
fn an_endless_manifest_or_lock_is_refused() {
    for (name, limit) in [("stack.toml", "limit of 1.0 MiB"), ("stack.lock", "limit of 16.0 MiB")] {
        let site = Site::new();
        site.plain("lib", "");
        write(site.work.join("stack.toml"), "specs = [\"lib\"]\n");
        std::fs::File::create(site.work.join(name))
            .unwrap()
            .set_len(1 << 40)
            .unwrap();
        confined(&site, &["install"]).exits(2).says(name).says(limit);
    }
}

#[test]
fn deep_nesting_in_a_recipe_is_refused() {
    let site = Site::new();
    site.plain("lib", &format!("args = {}{}", "[".repeat(100_000), "]".repeat(100_000)));
    confined(&site, &["resolve", "lib"]).exits(2).says("lib.toml");
    for (open, close) in [
        ("(", ")"),
        ("[", "]"),
        ("not ", ""),
        ("", "|upper"),
        ("", ".a"),
        ("", " or 1"),
    ] {
        with_template(
            &site,
            &format!("{{{{ {}version{} }}}}", open.repeat(50_000), close.repeat(50_000)),
        )
        .fails(2, &["lib.toml", "limit"]);
    }
    with_template(&site, &("{% if true %}".repeat(20_000) + &"{% endif %}".repeat(20_000)))
        .fails(2, &["lib.toml", "limit"]);
}

#[test]
fn templates_that_run_away_are_refused() {
    let site = Site::new();
    site.plain("lib", "");
    let nested = |open: &str, close: &str| format!("{}{{{{ version }}}}{}", open.repeat(40), close.repeat(40));
    let runaways = [
        (
            nested("{% for i in range(9) %}", "{% endfor %}"),
            "limit of 100000 steps",
        ),
        (
            format!("{{% for i in range(999) %}}{}{{% endfor %}}", "x".repeat(999)),
            "limit of 131072 bytes",
        ),
        (
            format!("{{{{ 'x'{} }}}}", "|replace('x', 'xxxxxxxx')".repeat(30)),
            "limit of 131072 bytes",
        ),
        (
            format!("{{{{ version{} }}}}", "|list|upper".repeat(60)),
            "limit of 131072 bytes",
        ),
        (
            "{{ range(9999)|join(range(9999)|join) }}".to_owned(),
            "limit of 131072 bytes",
        ),
        (
            nested("{% for version in [version ~ version] %}", "{% endfor %}"),
            "limit of 8",
        ),
        (
            nested("{% for version in [version + version] %}", "{% endfor %}"),
            "limit of 8",
        ),
        (
            nested("{% for version in [[version, version]] %}", "{% endfor %}"),
            "limit of 131072 bytes",
        ),
        (nested("{% set version = version ~ version %}", ""), "`set`"),
        (
            nested("{%- set version %}{{ version }}{{ version }}{% endset %}", ""),
            "`set`",
        ),
        (
            nested("{% with version = version ~ version %}", "{% endwith %}"),
            "`with`",
        ),
        (
            "{% for s in ['x'] recursive %}{{ loop([s ~ s]) }}{% endfor %}".to_owned(),
            "`recursive`",
        ),
        ("{{ ['x' * 99999999] * 99999999 }}".to_owned(), "`*`"),
        ("{{ version | indent(99999999999, true) }}".to_owned(), "indent"),
    ];
    for (template, limit) in runaways {
        with_template(&site, &template).exits(2).says(limit).says("lib.toml");
    }
}

#[test]
fn ordinary_templates_pass_the_limits() {
    let site = Site::new();
    site.plain("lib", "");
    let template = "set * ~{{ '}} set * ~~~~~~~~~' }} {{ 'v' ~ version | replace('.', '_') | upper }} \
                    {% for part in version | split('.') %}{{ part | int + 1 }}{% endfor %} \
                    {{ nothing | default('d') }} {{ ['b', 'a'] | sort(reverse=false) | join(';') }}\
                    {% raw %} {{ 2 * 2 }}{% endraw %}";
    let text = read(with_template(&site, template).ok().prefix("lib").join("text"));
    assert_eq!(text, "set * ~}} set * ~~~~~~~~~ v1_0 21 d a;b {{ 2 * 2 }}");
}

#[test]
fn a_glob_with_too_many_alternatives_is_refused() {
    let site = Site::new();
    site.plain("lib", &format!("installs = [\"{}\"]", "{a,b}".repeat(40)));
    confined(&site, &["install", "lib"]).exits(2).says("limit of 1000");
}

#[test]
fn a_chain_of_dependencies_that_is_too_long_is_refused() {
    let site = Site::new();
    for link in 0..=500 {
        let depends = if link < 500 {
            format!("depends = [\"link{}\"]", link + 1)
        } else {
            String::new()
        };
        site.recipe(
            &format!("link{link}"),
            &format!("build = \"make\"\n{depends}\n{}", source("link")),
        );
    }
    confined(&site, &["resolve", "link0"]).exits(2).says("limit of 500");
}

#[test]
fn a_flood_of_output_does_not_grow_memory() {
    let site = Site::new();
    let board = Board::new(&site);
    let flood = "echo >> \"$BOARD/stage\"; await go\nhead -c 60M /dev/zero\n\
                 yes \"error: $(seq -s ' ' 200)\" | head -c 40M\necho >> \"$BOARD/stage\"; await end";
    site.script("loud", "", &board.script(flood));
    let install = board.start(&site, "install loud");
    let peak_kib = || -> u64 {
        let status = read(format!("/proc/{}/status", install.id()));
        status
            .split("VmHWM:")
            .nth(1)
            .unwrap()
            .split_whitespace()
            .next()
            .unwrap()
            .parse()
            .unwrap()
    };
    board.wait_for_lines("stage", 1);
    let before = peak_kib();
    board.post("go");
    board.wait_for_lines("stage", 2);
    assert!(
        peak_kib() < before + 8 * 1024,
        "from {before} KiB to {} KiB",
        peak_kib()
    );
    board.post("end");
    install.finish().ok();
}
