//! A drawing as one web page. All of it is in the markup; `page.js` only points, filters and zooms.

use std::{collections::BTreeMap, time::Duration};

use super::{Asker, Drawing, Node, layout};
use crate::{
    install::total_time,
    ui::{counted, duration, markup},
};

/// In pixels.
const BOX: [f64; 2] = [176.0, 62.0];
const GAP: [f64; 2] = [52.0, 14.0];
const MARGIN: f64 = 16.0;

fn text(text: &str) -> String {
    markup::escape(text, "'")
}

impl Drawing<'_> {
    pub fn html(&self) -> String {
        let (title, style, script) = (text(&self.title), include_str!("page.css"), include_str!("page.js"));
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
        self.nodes.iter().for_each(|node| *counts.entry(node.status()).or_default() += 1);
        let counts =
            counts.iter().map(|(status, count)| format!(r#" <span class="tag {status}">{count} {status}</span>"#));
        let total = total_time(self.nodes.iter().map(|node| node.planned));
        let time = if total.is_zero() { String::new() } else { format!(", {} of builds", duration(total)) };
        format!("<p>{}{time}{}</p>", counted(self.nodes.len(), "package"), counts.collect::<String>())
    }

    fn path(&self) -> String {
        if self.critical_path.is_empty() {
            return r#"<p id="path">The critical path shows once packages have been built.</p>"#.to_owned();
        }
        let links: Vec<_> = self.critical_path.iter().map(|index| self.link(*index)).collect();
        format!(r#"<p id="path"><b>Critical path, {}:</b> {}</p>"#, duration(self.critical_time()), links.join(" → "))
    }

    fn link(&self, index: usize) -> String {
        format!(r##"<a href="#p{index}">{}</a>"##, text(self.nodes[index].package.key.name.as_str()))
    }

    fn mark(&self, index: usize) -> &'static str {
        if self.critical_path.contains(&index) { " critical" } else { "" }
    }

    fn picture(&self) -> String {
        let below: Vec<Vec<usize>> =
            self.nodes.iter().map(|node| node.edges.iter().map(|(to, _)| *to).collect()).collect();
        let corner = |cell: &layout::Cell| {
            [MARGIN + cell.column as f64 * (BOX[0] + GAP[0]), (MARGIN + cell.row * (BOX[1] + GAP[1])).round()]
        };
        let corners: Vec<[f64; 2]> = layout::cells(&below).iter().map(corner).collect();
        let [width, height] =
            [0, 1].map(|axis| corners.iter().map(|corner| corner[axis]).fold(0.0, f64::max) + BOX[axis] + MARGIN);

        let mut edges: Vec<_> = self.edges().collect();
        edges.sort_by_key(|(from, to, _)| self.is_critical_edge(*from, *to));
        let lines = edges.into_iter().map(|(from, to, build_only)| {
            let ([x1, y1], [x2, y2]) = (corners[from], corners[to]);
            let (x1, y1, y2) = (x1 + BOX[0], y1 + BOX[1] / 2.0, y2 + BOX[1] / 2.0);
            // One that passes a column bows, or it would hide behind a package in the same row and seem to end there.
            let bow = if x2 - x1 > GAP[0] && (y2 - y1).abs() < BOX[1] { BOX[1] } else { 0.0 };
            let (bow, pull) = (if y1.min(y2) < BOX[1] * 2.0 { bow } else { -bow }, (x2 - x1).min(BOX[0]) / 2.0);
            let curve = format!("M{x1} {y1}C{} {} {} {} {x2} {y2}", x1 + pull, y1 + bow, x2 - pull, y2 + bow);
            let kinds = [("tool", build_only), ("critical", self.is_critical_edge(from, to))];
            let kinds: Vec<_> = kinds.iter().filter(|(_, is)| *is).map(|(kind, _)| *kind).collect();
            format!(r#"<path d="{curve}" class="{}" data-from="p{from}" data-to="p{to}"/>"#, kinds.join(" ")) + "\n"
        });
        let boxes = self.nodes.iter().zip(&corners).enumerate().rev().map(|(index, (node, [x, y]))| {
            let (status, key, [width, height]) = (node.status(), &node.package.key, BOX);
            format!(
                r##"<a class="node {status}{}" href="#p{index}" title="{}" style="left:{x}px;top:{y}px;width:{width}px;height:{height}px">"##,
                self.mark(index),
                text(&node.lines().join("\n")),
            ) + &format!(
                "<span><b>{}</b> {}</span><small>{}</small><small>{status} <i>{}</i></small></a>\n",
                text(key.name.as_str()),
                text(key.version.as_str()),
                text(&node.variants()),
                node.time(),
            )
        });
        let (lines, boxes): (String, String) = (lines.collect(), boxes.collect());
        format!(
            "<div id=\"picture\" style=\"width:{width}px;height:{height}px\">\n\
             <svg width=\"{width}\" height=\"{height}\" aria-hidden=\"true\">\n{lines}</svg>\n{boxes}</div>"
        )
    }

    /// The slowest package first.
    fn table(&self) -> String {
        let mut order: Vec<usize> = (0..self.nodes.len()).rev().collect();
        order.sort_by_key(|index| std::cmp::Reverse(self.nodes[*index].planned.build_time()));
        let longest = order.first().and_then(|index| self.nodes[*index].planned.build_time()).unwrap_or_default();
        let rows: String = order.into_iter().map(|index| self.row(index, longest)).collect();
        let headings = ["Package", "Variants", "Status", "Build time", "Asked for by", "Source"];
        let headings = headings.map(|heading| format!("<th>{heading}</th>")).concat();
        format!("<div id=\"list\"><table>\n<thead><tr>{headings}</tr></thead>\n<tbody>\n{rows}</tbody>\n</table></div>")
    }

    fn row(&self, index: usize, longest: Duration) -> String {
        let node = &self.nodes[index];
        let (key, status) = (&node.package.key, node.status());
        let asker = |Asker { by, spec, node }: &Asker| {
            let by = node.map_or_else(|| text(by), |index| self.link(index));
            // A bare name would only repeat the row's own.
            let spec = if spec == key.name.as_str() { String::new() } else { format!(" <code>{}</code>", text(spec)) };
            by + &spec
        };
        let bar = node.planned.build_time().map(|time| {
            let percent = 100.0 * time.as_secs_f64() / longest.as_secs_f64().max(f64::MIN_POSITIVE);
            format!(r#"<span class="bar" style="width:{percent:.0}%"></span>"#)
        });
        let cells = [
            format!(
                "<b>{}</b> {}{}",
                self.link(index),
                text(key.version.as_str()),
                aside(&node.package.recipe.description)
            ),
            format!("<code>{}</code>", text(&node.variants())),
            format!(r#"<span class="tag {status}">{status}</span>{}"#, aside(&Some(key.hash.handle()))),
            node.time() + &bar.unwrap_or_default(),
            node.askers.iter().map(asker).collect::<Vec<_>>().join(", "),
            source(node),
        ];
        let cells = cells.map(|cell| format!("<td>{cell}</td>")).concat();
        format!("<tr id=\"p{index}\" class=\"{}\">{cells}</tr>\n", self.mark(index).trim())
    }
}

fn aside(words: &Option<String>) -> String {
    words.as_ref().map(|words| format!("<small>{}</small>", text(words))).unwrap_or_default()
}

fn source(node: &Node<'_>) -> String {
    match (node.package.commit(), node.package.external()) {
        (Some(commit), _) => format!("<code>{}</code>{}", &commit[..10], aside(&node.subject)),
        (_, Some(found)) => format!("<code>{}</code>", text(&found.prefix.to_string_lossy())),
        _ if node.package.inputs.iter().any(|input| input.label == "archive") => "an archive".to_owned(),
        _ => "a working tree".to_owned(),
    }
}
