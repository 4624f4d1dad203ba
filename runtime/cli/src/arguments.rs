//! The command line.

use std::path::PathBuf;

use clap::{Parser, Subcommand};
use orkestra::internal::{Files, Run};

/// Runs Kubernetes operators that are declared in YAML.
#[derive(Parser)]
#[command(name = "orkestra", bin_name = "orkestra", version)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run the operators of a Katalog
    Run(Run),
    /// Check a Katalog, without a cluster
    Validate(Files),
    /// Print the result of a template
    Eval {
        /// A Go template, such as '{{ .metadata.name }}-config'
        #[arg(allow_hyphen_values = true)]
        template: String,
        /// A YAML or JSON file with the data, such as a CR; - for standard input
        #[arg(long, value_name = "FILE")]
        data: Option<PathBuf>,
    },
    /// List the notes, which are the functions of templates
    Notes {
        /// Show only the notes that mention this, with examples
        word: Option<String>,
    },
}
