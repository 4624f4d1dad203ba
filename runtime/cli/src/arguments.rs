//! The command line.

use std::path::PathBuf;

use clap::{Parser, Subcommand};
use orkestra::internal::Run;

/// Runs Kubernetes operators that are declared in YAML.
#[derive(Parser)]
#[command(name = "orkestra", bin_name = "orkestra", version)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    /// Fail if a lock file would have to change
    #[arg(long, global = true, help_heading = "Imports")]
    pub locked: bool,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run the operators of a Katalog
    Run(Box<Run>),
    /// Check a Katalog, without a cluster
    Validate(crate::validate::Validate),
    /// Test operators against a cluster in memory
    Simulate(crate::simulate::Simulate),
    /// Show the operators, their children, and who wakes whom
    Graph(crate::graph::Graph),
    /// Show what a Katalog would create, change and prune in a cluster
    Diff(crate::inspect::InspectArguments),
    /// Show why the conditions of a live CR's gates, children, status fields and events are true or false
    Explain(crate::explain::Arguments),
    /// Rewrite the stored CRs in the storage version, so that older versions can be retired
    Migrate(crate::migrate::Migrate),
    /// Report on the health of the operators in a cluster, writing nothing
    Scan(crate::scan::Arguments),
    /// Print the children, status and Events of one reconcile, without a cluster
    Render(crate::render::Render),
    /// Print what it takes to run a Katalog in a cluster
    #[command(subcommand)]
    Generate(crate::generate::Generate),
    /// Check a Katalog or a Motif, and publish it to an OCI registry
    Push(crate::imports::push::Push),
    /// Fetch an artifact, or all that a Katalog imports
    Pull(crate::imports::pull::Pull),
    /// Pin a Katalog's imports to what their tags, branches and URLs have now
    Update(crate::imports::update::Update),
    /// Print the result of a template
    Eval {
        /// A Go template, such as '{{ .metadata.name }}-config'
        #[arg(allow_hyphen_values = true)]
        template: String,
        /// A YAML or JSON file with the data, such as a CR; - for standard input
        #[arg(long, value_name = "FILE")]
        data: Option<PathBuf>,
    },
    /// Write a first operator, with a sample and a test
    Init(crate::init::Init),
    /// Print the JSON Schema of a file format, for editors
    Schema {
        #[arg(value_enum, default_value = "katalog")]
        format: crate::schema::Format,
    },
    /// Print the completions of a shell
    Completions { shell: clap_complete::Shell },
    /// List the template functions, which Katalogs call notes
    Notes {
        /// Show only the functions that mention this, with examples
        word: Option<String>,
    },
}
