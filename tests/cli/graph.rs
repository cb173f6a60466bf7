//! `graph`. `tests/slow/graph_page.rs` opens the page in a browser.

use serde_json::{Value, json};

use crate::support::{Site, history::MARKUP, read, run, write};

#[test]
fn the_tree_and_json_show_status_time_requirements_and_the_critical_path() {
    let site = Site::with_five_packages();
    let tree = format!(
        "missing          app@1.0\n\
         present  10.0s   ├── io@1.0 note={MARKUP}\n\
         present  1m 00s  │   ├── base@main +mt\n\
         present  30.0s   │   └── tool@1.0 (to build)\n\
         present  3m 20s  └── solver@1.0\n\
         present  1m 00s      └── base@main +mt\n\
         \nCritical path, 4m 20s: base → solver → app\n"
    );
    assert_eq!(site.stack("graph").ok().stdout, tree);
    let graph = site.stack("graph --json").ok();
    assert_eq!(graph.json()["critical_path"], json!(["base", "solver", "app"]));
    let requirements = [
        ("lane default", "^base@main"),
        ("io", "base"),
        ("solver", "base@1: +mt"),
    ];
    assert_eq!(
        graph.package("base")["asked_by"],
        json!(requirements.map(|(by, spec)| json!({ "by": by, "spec": spec })))
    );
    assert_eq!(
        (graph.field("base", "subject"), graph.hash("app")),
        (MARKUP.to_owned(), site.resolve("").hash("app"))
    );

    site.set_build_time("tool", 400);
    site.stack("graph")
        .ok()
        .prints("Critical path, 6m 50s: tool → io → app");
    site.stack("graph io").ok().prints("missing  ≈10.0s   io@1.0");
    site.stack("cache push solver ^base@main --remote ../remote").ok();
    site.stack("graph solver ^base@main --remote ../remote --cache-dir ../empty")
        .ok()
        .prints("restorable  3m 20s  solver");
}

#[test]
fn graphviz_reads_the_dot_and_finds_only_text_in_it() {
    let site = Site::with_five_packages();
    site.stack("graph -o graph.dot").ok();
    assert_eq!(
        read(site.work.join("graph.dot")),
        site.stack("graph --format DOT").ok().stdout
    );
    let drawn = run(site.program("dot").args(["-Tjson", "graph.dot"])).ok();
    assert_eq!(drawn.stderr, "");
    let drawn = drawn.json();
    let words = |node: &Value| {
        let texts = node["_ldraw_"]
            .as_array()
            .unwrap()
            .iter()
            .filter_map(|step| step["text"].as_str());
        texts.collect::<Vec<_>>().join(" ")
    };
    let labels: Vec<String> = drawn["objects"].as_array().unwrap().iter().map(words).collect();
    assert_eq!((labels.len(), drawn["edges"].as_array().unwrap().len()), (5, 5));
    assert!(
        labels.contains(&format!("io@1.0 note={MARKUP} present 10.0s")),
        "{labels:#?}"
    );
    let svg = run(site.program("dot").args(["-Tsvg", "graph.dot"])).ok().stdout;
    assert!(
        svg.contains("xlink:title=\"&lt;/script&gt;&lt;b id=&quot;x&quot;&gt;") && !svg.contains("<b "),
        "{svg}"
    );
}

#[test]
fn mermaid_and_html_escape_markup() {
    let site = Site::with_five_packages();
    let mermaid = site.stack("graph --format mermaid").ok().stdout;
    assert_eq!(
        ["-->", "==>", "-.->"].map(|arrow| mermaid.matches(arrow).count()),
        [2, 2, 1],
        "{mermaid}"
    );
    let label = mermaid
        .lines()
        .find(|line| line.contains("io#64;1.0"))
        .unwrap()
        .split('"')
        .collect::<Vec<_>>();
    let letters = label[1].replace("<br>", " ");
    assert!(
        label.len() == 3 && !letters.contains(['<', '`', '*', '&', '\\', '$']),
        "{label:?}"
    );
    let decoded = letters
        .split('#')
        .enumerate()
        .map(|(index, piece)| match piece.split_once(';') {
            Some((number, rest)) if index > 0 => format!("{}{rest}", char::from(number.parse::<u8>().unwrap())),
            _ => piece.to_owned(),
        });
    assert_eq!(
        decoded.collect::<String>(),
        format!("io@1.0 note={MARKUP} present 10.0s")
    );

    site.stack("graph -o out/graph.html").ok();
    let page = read(site.work.join("out/graph.html"));
    assert!(page.matches("</script>").count() == 1 && !page.contains("<b id") && !page.contains("src="));
    site.stack("graph -o out").exits(2).says("is a directory");
}

#[test]
fn all_lanes_are_one_graph_that_shares_what_it_can() {
    let site = Site::new();
    site.plain("base", "");
    site.plain("lib", "depends = ['base']\n[variants]\nfast = { default = false }");
    write(
        site.work.join("stack.toml"),
        "specs = ['lib']\n[lanes.quick]\nspecs = ['lib +fast']",
    );
    site.stack("graph --all-lanes")
        .ok()
        .prints("[lane quick]\nmissing  lib@1.0 +fast\nmissing  └── base@1.0\n");
    assert_eq!(
        site.stack("graph --all-lanes --json").ok().with_status("missing"),
        ["base", "lib", "lib"]
    );
}

#[test]
fn an_image_file_is_refused_with_the_way_to_draw_one() {
    let site = Site::new();
    site.plain("lib", "");
    site.stack("graph lib -o graph.SVG").exits(2).says("dot -Tsvg");
    assert!(!site.work.join("graph.SVG").exists());
}
