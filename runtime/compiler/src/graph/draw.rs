//! Shows a graph as text, Mermaid or DOT.

use super::{Graph, Link, LinkKind, Node};

impl Node {
    /// The kinds that it makes or patches.
    fn written(&self) -> impl Iterator<Item = String> {
        self.children.iter().cloned().chain(self.patches.iter().map(|kind| format!("patch: {kind}")))
    }
}

impl Link {
    /// What goes on its arrow.
    fn caption(&self) -> String {
        let label = &self.label;
        match self.kind {
            LinkKind::Events { .. } => label.clone(),
            LinkKind::Cross => format!("cross: {label}"),
            LinkKind::Watch => format!("watch: {label}"),
            LinkKind::Child => format!("child: {label}"),
            LinkKind::Patch => format!("patch: {label}"),
            LinkKind::DependsOn => "dependsOn".to_owned(),
        }
    }

    fn ends(&self) -> (String, String) {
        (self.from.map_or_else(|| "outside".to_owned(), |from| format!("o{from}")), format!("o{}", self.to))
    }
}

impl Graph {
    /// Lists each operator with its children and its incoming links.
    pub fn text(&self) -> String {
        let mut blocks: Vec<_> = (self.operators.iter())
            .map(|node| {
                let makes =
                    (!node.children.is_empty()).then(|| format!("  makes {}", node.children.join(", ")));
                let patches =
                    (!node.patches.is_empty()).then(|| format!("  patches {}", node.patches.join(", ")));
                let staged = node.is_staged.then(|| "  rolls changes out in waves".to_owned());
                let title = format!("{} ({})", node.name, node.kind);
                [title].into_iter().chain(makes).chain(patches).chain(staged).collect::<Vec<_>>()
            })
            .collect();
        for Link { from, to, kind, label } in &self.links {
            let from = from.map_or("(outside)", |from| &self.operators[from].name);
            blocks[*to].push(match kind {
                LinkKind::Events { .. } => format!("  hears {label} from {from}"),
                LinkKind::Cross => format!("  reads {label} from {from}"),
                LinkKind::Watch => format!("  watches {label} from {from}"),
                LinkKind::Child => format!("  gets {label} as a child of {from}"),
                LinkKind::Patch => format!("  has its {label} patched by {from}"),
                LinkKind::DependsOn => format!("  starts after {from}"),
            });
        }
        blocks.iter().flatten().map(|line| one_line(line)).collect::<Vec<_>>().join("\n")
    }

    /// A Mermaid flowchart.
    pub fn mermaid(&self) -> String {
        let mut lines = vec!["flowchart LR".to_owned()];
        for (at, node) in self.operators.iter().enumerate() {
            lines.push(format!("  o{at}[\"{}<br>{}\"]", mermaid(&node.name), mermaid(&node.kind)));
            let kinds: Vec<_> = node.written().map(|kind| mermaid(&kind)).collect();
            if !kinds.is_empty() {
                lines.push(format!("  o{at} --- c{at}([\"{}\"])", kinds.join("<br>")));
            }
        }
        lines.extend(self.has_outside().then(|| "  outside{{\"outside\"}}".to_owned()));
        for link in &self.links {
            let (from, to) = link.ends();
            let arrow = if matches!(link.kind, LinkKind::Events { .. }) { "-->" } else { "-.->" };
            lines.push(format!("  {from} {arrow}|\"{}\"| {to}", mermaid(&link.caption())));
        }
        lines.join("\n")
    }

    /// A digraph for Graphviz.
    pub fn dot(&self) -> String {
        let mut lines = vec!["digraph orkestra {\n  rankdir=LR;\n  node [shape=box];".to_owned()];
        for (at, node) in self.operators.iter().enumerate() {
            lines.push(format!("  o{at} [label=\"{}\\n{}\"];", dot(&node.name), dot(&node.kind)));
            let kinds: Vec<_> = node.written().map(|kind| dot(&kind)).collect();
            if !kinds.is_empty() {
                lines.push(format!("  c{at} [label=\"{}\", style=rounded];", kinds.join("\\n")));
                lines.push(format!("  o{at} -> c{at} [arrowhead=none];"));
            }
        }
        lines.extend(self.has_outside().then(|| "  outside [shape=hexagon];".to_owned()));
        for link in &self.links {
            let (from, to) = link.ends();
            let style = if matches!(link.kind, LinkKind::Events { .. }) { "" } else { ", style=dashed" };
            lines.push(format!("  {from} -> {to} [label=\"{}\"{style}];", dot(&link.caption())));
        }
        lines.join("\n") + "\n}"
    }

    fn has_outside(&self) -> bool {
        self.links.iter().any(|link| link.from.is_none())
    }
}

fn one_line(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// Mermaid interprets HTML and Markdown in a label, so all but plain characters are written as entity codes.
/// It does not accept an empty label.
fn mermaid(text: &str) -> String {
    let escape = |c: char| match c.is_alphanumeric() || " ,.:-/".contains(c) {
        true => c.to_string(),
        false => format!("#{};", u32::from(c)),
    };
    if text.is_empty() { " ".to_owned() } else { one_line(text).chars().map(escape).collect() }
}

fn dot(text: &str) -> String {
    one_line(text).replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;")
}
