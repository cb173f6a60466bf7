//! The graph as a tree, for Graphviz, and for Mermaid.

use std::collections::HashSet;

use super::{Drawing, lines_of, status_of, time_of, variants_of};
use crate::{
    base::display::{one_line, table},
    ops::graph::GraphNode,
    ui::{duration, packages::MAX_INDENT},
};

/// Variants are wrapped after this many characters, so that one box does not make the picture wide.
const LINE_WIDTH: usize = 36;
const CRITICAL_COLOUR: &str = "#c2410c";
const FILLS: [(&str, &str); 4] = [
    ("present", "#dcfce7"),
    ("restorable", "#dbeafe"),
    ("missing", "#fef3c7"),
    ("external", "#e5e7eb"),
];

impl Drawing<'_> {
    /// A package's dependencies are shown the first time that it occurs. Later, `…` replaces them.
    pub fn tree(&self) -> String {
        let trees = self.roots.iter().map(|(by, roots)| {
            let heading = if self.roots.len() > 1 {
                format!("[{by}]\n")
            } else {
                String::new()
            };
            heading + &self.tree_of(roots)
        });
        let mut text = trees.collect::<Vec<_>>().join("\n");
        if !self.critical_path.is_empty() {
            let names: Vec<_> = self
                .critical_path
                .iter()
                .map(|at| self.nodes[*at].package.key.name.as_str())
                .collect();
            text += &format!(
                "\nCritical path, {}: {}\n",
                duration(self.critical_time()),
                names.join(" → ")
            );
        }
        text
    }

    fn tree_of(&self, roots: &[usize]) -> String {
        let (mut rows, mut seen) = (Vec::new(), HashSet::new());
        // Each item is a node, whether it is a build dependency only, and for each level whether it is the last child.
        let mut pending: Vec<(usize, bool, Vec<bool>)> = roots.iter().rev().map(|at| (*at, false, vec![])).collect();
        while let Some((index, build_only, lasts)) = pending.pop() {
            let (node, is_new) = (&self.nodes[index], seen.insert(index));
            let lead = lasts.split_last().map(|(last, above)| {
                let bars = above
                    .iter()
                    .take(MAX_INDENT)
                    .map(|last| if *last { "    " } else { "│   " });
                bars.chain([if *last { "└── " } else { "├── " }]).collect::<String>()
            });
            let spec = format!("{} {}", node.package.key.label(), variants_of(node));
            let role = if build_only { " (to build)" } else { "" };
            let more = if is_new || node.dependencies.is_empty() {
                ""
            } else {
                " …"
            };
            let name = format!("{}{}{role}{more}", lead.unwrap_or_default(), one_line(spec.trim_end()));
            rows.push([status_of(node), time_of(node), name]);
            if !is_new {
                continue;
            }
            for (position, (dependency, build_only)) in node.dependencies.iter().enumerate().rev() {
                pending.push((
                    *dependency,
                    *build_only,
                    [&lasts[..], &[position + 1 == node.dependencies.len()]].concat(),
                ));
            }
        }
        table(rows)
    }

    pub fn dot(&self) -> String {
        let mut text = format!("digraph \"{}\" {{\n  rankdir=LR;\n", dot_text(self.title));
        text += "  node [shape=box, style=\"rounded,filled\", fontname=\"sans-serif\"];\n";
        let critical = |is: bool| {
            if is {
                format!(", color=\"{CRITICAL_COLOUR}\", penwidth=2")
            } else {
                String::new()
            }
        };
        for (index, node) in self.nodes.iter().enumerate() {
            let label: Vec<_> = wrapped(node).iter().map(|line| dot_text(line)).collect();
            let about = node.package.recipe.description.iter().chain(&node.subject);
            // Graphviz reads a tooltip's backslashes twice.
            let about: Vec<_> = about.map(|line| dot_text(&line.replace('\\', r"\\"))).collect();
            let fill = FILLS
                .iter()
                .find(|(status, _)| *status == status_of(node))
                .map_or("white", |(_, fill)| fill);
            text += &format!(
                "  n{index} [label=\"{}\", tooltip=\"{}\", fillcolor=\"{fill}\"{}];\n",
                label.join(r"\n"),
                about.join(r"\n"),
                critical(self.critical_path.contains(&index)),
            );
        }
        for (from, to, build_only) in self.edges() {
            let style = if build_only { "dashed" } else { "solid" };
            text += &format!(
                "  n{from} -> n{to} [style={style}{}];\n",
                critical(self.is_critical_edge(from, to))
            );
        }
        text + "}\n"
    }

    pub fn mermaid(&self) -> String {
        let mut text = "flowchart LR\n".to_owned();
        for (index, node) in self.nodes.iter().enumerate() {
            let label: Vec<_> = wrapped(node).iter().map(|line| mermaid_text(line)).collect();
            text += &format!("  n{index}[\"{}\"]:::{}\n", label.join("<br>"), status_of(node));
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
}

fn wrapped(node: &GraphNode) -> Vec<String> {
    let mut lines = Vec::new();
    for text in lines_of(node) {
        let mut line = String::new();
        for word in text.split_inclusive(' ') {
            if !line.is_empty() && line.chars().count() + word.chars().count() > LINE_WIDTH {
                lines.push(std::mem::take(&mut line).trim_end().to_owned());
            }
            line += word;
        }
        lines.push(line);
    }
    lines
}

/// Escapes text for a quoted string, in which Graphviz expands backslashes and HTML entities.
fn dot_text(text: &str) -> String {
    one_line(text)
        .replace('\\', r"\\")
        .replace('"', "\\\"")
        .replace('&', "&amp;")
}

/// Escapes a label. Mermaid reads it as HTML and as Markdown, and has its own syntax for character references.
fn mermaid_text(text: &str) -> String {
    let is_plain = |letter: char| letter.is_alphanumeric() || " .,=-/≈".contains(letter);
    // Mermaid starts a formula at `$$` even if it is escaped, so a zero-width space separates the two signs.
    let text = one_line(text).replace("$$", "$\u{200b}$\u{200b}");
    text.chars()
        .map(|letter| {
            if is_plain(letter) {
                letter.into()
            } else {
                format!("#{};", u32::from(letter))
            }
        })
        .collect()
}
