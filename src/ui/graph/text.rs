//! A drawing as a tree, in Graphviz's language, and in Mermaid's.

use std::collections::HashSet;

use super::{Drawing, Node};
use crate::ui::{duration, one_line, table::table};

/// A deeper tree is not indented further.
const DEEPEST_INDENT: usize = 20;
/// Variants are wrapped after this many letters, so that one box does not make the picture wide.
const LINE_LETTERS: usize = 36;
const CRITICAL_COLOUR: &str = "#c2410c";
const FILLS: [(&str, &str); 4] =
    [("present", "#dcfce7"), ("restorable", "#dbeafe"), ("missing", "#fef3c7"), ("external", "#e5e7eb")];

impl Drawing<'_> {
    /// What is below a package is shown where it is first met, and `…` stands for it later.
    pub fn tree(&self) -> String {
        let trees = self.roots.iter().map(|(by, roots)| {
            let heading = if self.roots.len() > 1 { format!("[{by}]\n") } else { String::new() };
            heading + &self.tree_of(roots)
        });
        let mut text = trees.collect::<Vec<_>>().join("\n");
        if !self.critical_path.is_empty() {
            let names: Vec<_> = self.critical_path.iter().map(|at| self.nodes[*at].package.key.name.as_str()).collect();
            text += &format!("\nCritical path, {}: {}\n", duration(self.critical_time()), names.join(" → "));
        }
        text
    }

    fn tree_of(&self, roots: &[usize]) -> String {
        let (mut rows, mut seen) = (Vec::new(), HashSet::new());
        // With each package: whether it is only needed to build, and for each level whether it is the last there.
        let mut pending: Vec<(usize, bool, Vec<bool>)> = roots.iter().rev().map(|at| (*at, false, vec![])).collect();
        while let Some((index, build_only, lasts)) = pending.pop() {
            let (node, is_new) = (&self.nodes[index], seen.insert(index));
            let lead = lasts.split_last().map(|(last, above)| {
                let bars = above.iter().take(DEEPEST_INDENT).map(|last| if *last { "    " } else { "│   " });
                bars.chain([if *last { "└── " } else { "├── " }]).collect::<String>()
            });
            let spec = format!("{} {}", node.package.key.label(), node.variants());
            let role = if build_only { " (to build)" } else { "" };
            let more = if is_new || node.edges.is_empty() { "" } else { " …" };
            let name = format!("{}{}{role}{more}", lead.unwrap_or_default(), one_line(spec.trim_end()));
            rows.push([node.status(), node.time(), name]);
            for (position, (below, build_only)) in node.edges.iter().enumerate().rev().filter(|_| is_new) {
                pending.push((*below, *build_only, [&lasts[..], &[position + 1 == node.edges.len()]].concat()));
            }
        }
        table(rows)
    }

    pub fn dot(&self) -> String {
        let mut text = format!("digraph \"{}\" {{\n  rankdir=LR;\n", dot_text(&self.title));
        text += "  node [shape=box, style=\"rounded,filled\", fontname=\"sans-serif\"];\n";
        let critical = |is: bool| if is { format!(", color=\"{CRITICAL_COLOUR}\", penwidth=2") } else { String::new() };
        for (index, node) in self.nodes.iter().enumerate() {
            let label: Vec<_> = wrapped(node).iter().map(|line| dot_text(line)).collect();
            let about = node.package.recipe.description.iter().chain(&node.subject);
            // Graphviz reads a tooltip's backslashes twice.
            let about: Vec<_> = about.map(|line| dot_text(&line.replace('\\', r"\\"))).collect();
            let fill = FILLS.iter().find(|(status, _)| *status == node.status()).map_or("white", |(_, fill)| fill);
            text += &format!(
                "  n{index} [label=\"{}\", tooltip=\"{}\", fillcolor=\"{fill}\"{}];\n",
                label.join(r"\n"),
                about.join(r"\n"),
                critical(self.critical_path.contains(&index)),
            );
        }
        for (from, to, build_only) in self.edges() {
            let style = if build_only { "dashed" } else { "solid" };
            text += &format!("  n{from} -> n{to} [style={style}{}];\n", critical(self.is_critical_edge(from, to)));
        }
        text + "}\n"
    }

    pub fn mermaid(&self) -> String {
        let mut text = "flowchart LR\n".to_owned();
        for (index, node) in self.nodes.iter().enumerate() {
            let label: Vec<_> = wrapped(node).iter().map(|line| mermaid_text(line)).collect();
            text += &format!("  n{index}[\"{}\"]:::{}\n", label.join("<br>"), node.status());
        }
        for (from, to, build_only) in self.edges() {
            let arrow = match (build_only, self.is_critical_edge(from, to)) {
                (true, _) => "-.->",
                (false, true) => "==>",
                (false, false) => "-->",
            };
            text += &format!("  n{from} {arrow} n{to}\n");
        }
        text.extend(FILLS.map(|(status, fill)| format!("  classDef {status} fill:{fill},color:#111\n")));
        let outlined = |index| format!("  style n{index} stroke:{CRITICAL_COLOUR},stroke-width:3px\n");
        text + &self.critical_path.iter().map(outlined).collect::<String>()
    }

    /// Each as its two ends, and whether it is needed only to build.
    pub(super) fn edges(&self) -> impl Iterator<Item = (usize, usize, bool)> {
        let nodes = self.nodes.iter().enumerate();
        nodes.flat_map(|(from, node)| node.edges.iter().map(move |(to, build_only)| (from, *to, *build_only)))
    }
}

fn wrapped(node: &Node<'_>) -> Vec<String> {
    let mut lines = Vec::new();
    for text in node.lines() {
        let mut line = String::new();
        for word in text.split_inclusive(' ') {
            if !line.is_empty() && line.chars().count() + word.chars().count() > LINE_LETTERS {
                lines.push(std::mem::take(&mut line).trim_end().to_owned());
            }
            line += word;
        }
        lines.push(line);
    }
    lines
}

/// For the inside of a quoted string, in which Graphviz expands both backslashes and HTML's entities.
fn dot_text(text: &str) -> String {
    one_line(text).replace('\\', r"\\").replace('"', "\\\"").replace('&', "&amp;")
}

/// Mermaid reads a label as HTML and as Markdown, and has its own references for letters.
fn mermaid_text(text: &str) -> String {
    let is_plain = |letter: char| letter.is_alphanumeric() || " .,=-/≈".contains(letter);
    // It takes `$$` for the start of a formula even as references, so a space of no width parts them.
    let text = one_line(text).replace("$$", "$\u{200b}$\u{200b}");
    text.chars()
        .map(|letter| if is_plain(letter) { letter.into() } else { format!("#{};", u32::from(letter)) })
        .collect()
}
