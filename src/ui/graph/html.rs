//! The graph as one web page. It is complete without JavaScript; `page.js` only highlights, filters and zooms.

use std::{collections::BTreeMap, time::Duration};

use super::{
    Drawing,
    layout::{Cell, Layout},
    lines_of, status_of, time_of, variants_of,
};
use crate::{
    base::display::counted,
    ops::graph::{GraphNode, RequiredBy},
    recipe::{VariantValue, show_variants},
    source::Pin,
    ui::{duration, markup, total},
};

// Sizes in pixels. Each pair is a width and a height.
const BOX: [f64; 2] = [176.0, 62.0];
const GAP: [f64; 2] = [64.0, 14.0];
const MARGIN: f64 = 16.0;

fn escape(text: &str) -> String {
    markup::escape(text, "'")
}

impl Drawing<'_> {
    pub fn html(&self) -> String {
        let (title, style, script) = (escape(self.title), include_str!("page.css"), include_str!("page.js"));
        let (summary, path, picture, table) = (self.summary(), self.path(), self.picture(), self.table());
        format!(
            r#"<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<title>{title}</title>
<style>
{style}</style>
</head>
<body>
<header>
<h1>{title}</h1>
{summary}
{path}
</header>
<nav hidden>
<input id="filter" type="search" placeholder="Filter by name, variant or status" aria-label="Filter">
<label><input id="fit" type="checkbox"> Fit the width</label>
<span>Lines run from a package to what it needs, dashed if only to build. Click a package for more.</span>
</nav>
<main>
<div id="view">{picture}</div>
<aside id="details" hidden aria-live="polite"></aside>
</main>
{table}
<script>
{script}</script>
</body>
</html>
"#
        )
    }

    fn summary(&self) -> String {
        let mut counts: BTreeMap<String, usize> = BTreeMap::new();
        for node in self.nodes {
            *counts.entry(status_of(node)).or_default() += 1;
        }
        let counts = counts
            .iter()
            .map(|(status, count)| format!(r#" <span class="tag {status}">{count} {status}</span>"#));
        let total = total(self.nodes.iter().filter_map(|node| node.build_time));
        let time = if total.is_zero() {
            String::new()
        } else {
            format!(", {} of builds", duration(total))
        };
        format!(
            "<p>{}{time}{}</p>",
            counted(self.nodes.len(), "package"),
            counts.collect::<String>()
        )
    }

    fn path(&self) -> String {
        if self.critical_path.is_empty() {
            return r#"<p id="path">The critical path shows once packages have been built.</p>"#.to_owned();
        }
        let links: Vec<_> = self.critical_path.iter().map(|index| self.link(*index)).collect();
        format!(
            r#"<p id="path"><b>Critical path, {}:</b> {}</p>"#,
            duration(self.critical_time()),
            links.join(" → ")
        )
    }

    fn link(&self, index: usize) -> String {
        format!(
            r##"<a href="#p{index}">{}</a>"##,
            escape(self.nodes[index].package.key.name.as_str())
        )
    }

    fn critical_class(&self, index: usize) -> &'static str {
        if self.critical_path.contains(&index) {
            " critical"
        } else {
            ""
        }
    }

    fn picture(&self) -> String {
        let dependencies: Vec<Vec<usize>> = self
            .nodes
            .iter()
            .map(|node| node.dependencies.iter().map(|(to, _)| *to).collect())
            .collect();
        let layout = Layout::new(&dependencies);
        let corners = layout.packages().iter().map(|cell| {
            let [x, y] = left_middle(*cell);
            [x, y - BOX[1] / 2.0]
        });
        let corners: Vec<[f64; 2]> = corners.collect();
        let width = corners.iter().map(|[x, _]| *x).fold(0.0, f64::max) + BOX[0] + MARGIN;
        let height = (layout.rows * (BOX[1] + GAP[1])).ceil() + 2.0 * MARGIN;

        let mut edges: Vec<_> = self.edges().collect();
        edges.sort_by_key(|(from, to, _)| self.is_critical_edge(*from, *to));
        let lines = edges.into_iter().map(|(from, to, build_only)| {
            let curve = curve_through(layout.route(from, to));
            let mut classes = Vec::new();
            if build_only {
                classes.push("tool");
            }
            if self.is_critical_edge(from, to) {
                classes.push("critical");
            }
            format!(
                r#"<path d="{curve}" class="{}" data-from="p{from}" data-to="p{to}"/>"#,
                classes.join(" ")
            ) + "\n"
        });
        let boxes = self.nodes.iter().zip(&corners).enumerate().rev().map(|(index, (node, [x, y]))| {
            let (status, key, [width, height]) = (status_of(node), &node.package.key, BOX);
            format!(
                r##"<a class="node {status}{}" href="#p{index}" title="{}" style="left:{x}px;top:{y}px;width:{width}px;height:{height}px">"##,
                self.critical_class(index),
                escape(&lines_of(node).join("\n")),
            ) + &format!(
                "<span><b>{}</b> {}</span><small>{}</small><small>{status} <i>{}</i></small></a>\n",
                escape(key.name.as_str()),
                escape(key.version.as_str()),
                escape(&variants_that_are_on(node)),
                time_of(node),
            )
        });
        let (lines, boxes): (String, String) = (lines.collect(), boxes.collect());
        format!(
            "<div id=\"picture\" style=\"width:{width}px;height:{height}px\">\n\
             <svg width=\"{width}\" height=\"{height}\" aria-hidden=\"true\">\n{lines}</svg>\n{boxes}</div>"
        )
    }

    /// The table of all packages, with the slowest first.
    fn table(&self) -> String {
        let mut order: Vec<usize> = (0..self.nodes.len()).rev().collect();
        order.sort_by_key(|index| std::cmp::Reverse(self.nodes[*index].build_time));
        let longest = order
            .first()
            .and_then(|index| self.nodes[*index].build_time)
            .unwrap_or_default();
        let rows: String = order.into_iter().map(|index| self.row(index, longest)).collect();
        let headings = ["Package", "Variants", "Status", "Build time", "Asked for by", "Source"];
        let headings = headings.map(|heading| format!("<th>{heading}</th>")).concat();
        format!("<div id=\"list\"><table>\n<thead><tr>{headings}</tr></thead>\n<tbody>\n{rows}</tbody>\n</table></div>")
    }

    fn row(&self, index: usize, longest: Duration) -> String {
        let node = &self.nodes[index];
        let (key, status) = (&node.package.key, status_of(node));
        let describe = |RequiredBy { by, spec, node }: &RequiredBy| {
            let by = node.map_or_else(|| escape(by), |index| self.link(index));
            // A spec that is only the name would repeat the first column.
            let spec = if spec == key.name.as_str() {
                String::new()
            } else {
                format!(" <code>{}</code>", escape(spec))
            };
            by + &spec
        };
        let bar = node.build_time.map(|time| {
            let percent = 100.0 * time.as_secs_f64() / longest.as_secs_f64().max(f64::MIN_POSITIVE);
            format!(r#"<span class="bar" style="width:{percent:.0}%"></span>"#)
        });
        let cells = [
            format!(
                "<b>{}</b> {}{}",
                self.link(index),
                escape(key.version.as_str()),
                small_print(&node.package.recipe.description)
            ),
            format!("<code>{}</code>", escape(&variants_of(node))),
            format!(
                r#"<span class="tag {status}">{status}</span>{}"#,
                small_print(&Some(key.hash.handle()))
            ),
            time_of(node) + &bar.unwrap_or_default(),
            node.required_by.iter().map(describe).collect::<Vec<_>>().join(", "),
            source(node),
        ];
        let cells = cells.map(|cell| format!("<td>{cell}</td>")).concat();
        format!(
            "<tr id=\"p{index}\" class=\"{}\">{cells}</tr>\n",
            self.critical_class(index).trim()
        )
    }
}

fn left_middle(cell: Cell) -> [f64; 2] {
    [
        MARGIN + cell.column as f64 * (BOX[0] + GAP[0]),
        (MARGIN + cell.row * (BOX[1] + GAP[1])).round(),
    ]
}

/// The path of an edge. It is level inside a column, and bends only in the gaps, where no box is.
fn curve_through(route: impl Iterator<Item = Cell>) -> String {
    let points: Vec<[f64; 2]> = route.map(left_middle).collect();
    let mut curve = String::new();
    for pair in points.windows(2) {
        let ([x1, y1], [x2, y2]) = (pair[0], pair[1]);
        let (command, start, middle) = (if curve.is_empty() { 'M' } else { 'L' }, x1 + BOX[0], x2 - GAP[0] / 2.0);
        curve += &format!("{command}{start} {y1}C{middle} {y1} {middle} {y2} {x2} {y2}");
    }
    curve
}

/// A box has little room. Its tooltip and the table show all variants.
fn variants_that_are_on(node: &GraphNode) -> String {
    let mut variants = node.info.variants.clone();
    variants.retain(|_, value| match value {
        VariantValue::Switch(is_on) => *is_on,
        VariantValue::One(word) => !word.is_empty(),
        VariantValue::Many(words) => !words.is_empty(),
    });
    show_variants(&variants)
}

fn small_print(words: &Option<String>) -> String {
    words
        .as_ref()
        .map(|words| format!("<small>{}</small>", escape(words)))
        .unwrap_or_default()
}

fn source(node: &GraphNode) -> String {
    if let Some(channel) = node.info.channel {
        return channel.to_owned();
    }
    match (node.package.commit(), node.package.of_machine()) {
        (Some(commit), _) => format!("<code>{}</code>{}", &commit[..10], small_print(&node.subject)),
        (_, Some(external)) => format!("<code>{}</code>", escape(&external.prefix.to_string_lossy())),
        _ if node
            .package
            .build()
            .is_some_and(|build| matches!(build.pin, Pin::Archive { .. })) =>
        {
            "an archive".to_owned()
        }
        _ => "a working tree".to_owned(),
    }
}
