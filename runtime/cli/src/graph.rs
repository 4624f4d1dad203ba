//! `orkestra graph`.

use clap::{Args, ValueEnum};
use orkestra::internal::Files;

use crate::terminal;

/// The arguments of `orkestra graph`.
#[derive(Args)]
pub struct Graph {
    #[command(flatten)]
    files: Files,
    /// How to show the graph
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    /// For people
    Text,
    /// A flowchart, for Markdown
    Mermaid,
    /// For Graphviz
    Dot,
}

pub fn graph(arguments: &Graph) -> Result<(), String> {
    let program = arguments.files.load()?;
    let graph = orkestra_compiler::graph::Graph::of(program.operators.iter().map(|operator| &**operator));
    terminal::print(&match arguments.output {
        Format::Text => graph.text(),
        Format::Mermaid => graph.mermaid(),
        Format::Dot => graph.dot(),
    });
    Ok(())
}
