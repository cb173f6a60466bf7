//! The page of `graph`, in Chromium. With STACK_TEST_SCREENSHOTS set to a directory, pictures of it are left there.

use std::{os::unix::fs::MetadataExt, process::Command};

use serde_json::{Value, json};

use crate::support::{Site, history::MARKUP, read, run, write};

/// This script runs after the page's own, and writes what it finds into the page's title.
const PROBE: &str = r#"<script>{
const all = (selector) => [...document.querySelectorAll(selector)];
const names = (selector) => all(selector).map((one) => one.querySelector("b").textContent).sort();
const places = all(".node").map((node) => node.getBoundingClientRect());
const frame = document.getElementById("picture").getBoundingClientRect();
const touch = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
const isBehindBox = (path) => {
  const steps = Math.floor(path.getTotalLength() / 4);
  const points = Array.from({ length: steps }, (_, step) => path.getPointAtLength(step * 4));
  const isIn = (box, x, y) => box.left + 1 < x && x < box.right - 1 && box.top < y && y < box.bottom;
  const matrix = path.getScreenCTM();
  return points.map((point) => point.matrixTransform(matrix)).some(({ x, y }) => places.some((box) => isIn(box, x, y)));
};
const seen = {
  edges_behind_boxes: all("path").filter(isBehindBox).length,
  variants: [...new Set(all(".node small:first-of-type").map((one) => one.textContent))].sort(),
  nodes: places.length,
  overlaps: places.filter((a) => places.some((b) => a !== b && touch(a, b))).length,
  outside: places.filter((a) => a.right > frame.right || a.bottom > frame.bottom).length,
  too_wide: document.documentElement.scrollWidth > innerWidth,
  loaded: performance.getEntriesByType("resource").length,
  injected: all('#x').length,
  critical: names(".node.critical"),
  critical_edges: all("path.critical").length,
  rows: Object.fromEntries(all("tbody tr").map((row) => [row.querySelector("b").textContent, [...row.cells].map((cell) => cell.textContent)])),
};
const node = all(".node").find((one) => one.querySelector("b").textContent === "CLICKED");
node.scrollIntoView({ block: "center", inline: "center" });
const place = node.getBoundingClientRect();
document.elementFromPoint(place.left + place.width / 2, place.top + place.height / 2).click();
seen.lit = names(".node:not(.dim)");
seen.details = document.getElementById("details").innerText;
const box = document.getElementById("filter");
box.value = "MISSING";
box.dispatchEvent(new Event("input"));
seen.filtered = [names(".node:not(.dim)"), names("tbody tr:not([hidden])")];
document.title = encodeURIComponent(JSON.stringify(seen));
}</script>"#;

fn chromium(site: &Site, page: &str) -> Command {
    let mut command = site.program("chromium");
    command.args([
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-sync",
    ]);
    command.args([
        "--disable-background-networking",
        "--disable-component-update",
        "--window-size=1400,1000",
    ]);
    command.args(["--host-resolver-rules=MAP * ~NOTFOUND", "--user-data-dir=../browser"]);
    // Chromium does not start as root without this flag.
    if site.top.metadata().unwrap().uid() == 0 {
        command.arg("--no-sandbox");
    }
    command.arg(format!("file://{}/{page}", site.work.display()));
    command
}

/// What the browser shows of the project's graph, before and after a click on one package.
fn look(site: &Site, clicked: &str) -> Value {
    site.stack("graph -o graph.html").ok();
    let page = read(site.work.join("graph.html"));
    #[expect(clippy::disallowed_methods, reason = "a developer asks for pictures")]
    if let Some(directory) = std::env::var_os("STACK_TEST_SCREENSHOTS").map(std::path::PathBuf::from) {
        write(directory.join(format!("{clicked}.html")), &page);
        run(chromium(site, "graph.html").arg(format!("--screenshot={}/{clicked}.png", directory.display()))).ok();
    }
    write(
        site.work.join("probed.html"),
        page.replace("</body>", &PROBE.replace("CLICKED", clicked)),
    );
    let shown = run(chromium(site, "probed.html").arg("--dump-dom")).ok().stdout;
    let title = shown.split_once("<title>").unwrap().1.split_once("</title>").unwrap().0;
    let query = reqwest::Url::parse(&format!("x:?{title}")).unwrap();
    let seen: Value = serde_json::from_str(&query.query_pairs().next().unwrap().0).unwrap();
    for (key, value) in [
        ("overlaps", json!(0)),
        ("edges_behind_boxes", json!(0)),
        ("outside", json!(0)),
        ("loaded", json!(0)),
        ("too_wide", json!(false)),
    ] {
        assert_eq!(seen[key], value, "{key}");
    }
    seen
}

#[test]
#[ignore = "starts a browser"]
fn a_page_of_five_packages_shows_each_fact_as_text_and_answers_a_click() {
    let site = Site::with_five_packages();
    let seen = look(&site, "io");
    let resolved = site.resolve("");
    let base = [
        format!("base main{MARKUP}"),
        "+mt".to_owned(),
        format!("present/{:.8}", resolved.hash("base")),
        "1m 00s".to_owned(),
        "lane default ^base@main, io, solver base@1: +mt".to_owned(),
        format!("{:.10}{MARKUP}", resolved.field("base", "commit")),
    ];
    assert_eq!(
        (&seen["nodes"], &seen["injected"], &seen["rows"]["base"]),
        (&json!(5), &json!(0), &json!(base))
    );
    assert_eq!(
        (&seen["critical"], &seen["critical_edges"]),
        (&json!(["app", "base", "solver"]), &json!(2))
    );
    assert_eq!(seen["lit"], json!(["app", "base", "io", "tool"]));
    assert!(
        seen["details"].as_str().unwrap().contains(&format!("note={MARKUP}")),
        "{}",
        seen["details"]
    );
    assert_eq!(seen["filtered"], json!([["app"], ["app"]]));
}

#[test]
#[ignore = "starts a browser"]
fn a_page_of_a_hundred_packages_has_room_for_each() {
    let site = Site::new();
    // Layers that widen towards the bottom, with some edges that skip layers.
    let starts = [0, 1, 6, 18, 38, 62, 84, 100];
    let name = |number: usize| {
        format!(
            "{}{number}",
            ["mesh", "linear-solver", "io", "fft", "runtime"][number % 5]
        )
    };
    let mut below = vec![Vec::new(); 100];
    for layer in 1..7 {
        let (above, own) = (starts[layer - 1]..starts[layer], starts[layer]..starts[layer + 1]);
        for number in own.clone() {
            below[above.start + (number - own.start) * above.len() / own.len()].push(name(number));
            if number % 3 == 0 {
                below[number * 37 % own.start].push(name(number));
            }
        }
    }
    for (number, depends) in below.iter().enumerate() {
        let variants = "[variants]\nshared = { default = true }\nopenmp = { default = false }";
        site.plain(
            &name(number),
            &format!("depends = {depends:?}\n{}", if number % 2 == 0 { variants } else { "" }),
        );
    }
    site.install(&(6..18).map(name).collect::<Vec<_>>().join(" "));
    for number in 0..100 {
        site.set_build_time(&name(number), 5 + number as u64 * 53 % 400);
    }
    site.stack("init mesh0").ok();
    let seen = look(&site, "fft43");
    assert_eq!(
        (&seen["nodes"], seen["rows"].as_object().unwrap().len()),
        (&json!(100), 100)
    );
    assert_eq!(seen["critical"].as_array().unwrap().len(), 7);
    assert_eq!(seen["variants"], json!(["", "+shared"]));
    assert!(seen["details"].as_str().unwrap().contains("fft43") && seen["lit"].as_array().unwrap().len() < 30);
}
