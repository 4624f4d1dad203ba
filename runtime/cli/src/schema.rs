//! `orkestra schema` and `orkestra completions`: what editors and shells need.

use clap::{Command, ValueEnum};
use clap_complete::Shell;
use orkestra_katalog::{adapter_schema, for_editors, katalog_schema, motif_schema, simulate_schema};

use crate::terminal;

/// A kind of file that users write.
#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    /// A Katalog or a Komposer
    Katalog,
    Motif,
    Simulate,
    /// An adapter of `orkestra scan`
    Adapter,
}

impl Format {
    /// Its JSON Schema, as text.
    pub fn schema(self) -> String {
        let schema = match self {
            Self::Katalog => katalog_schema(),
            Self::Motif => motif_schema(),
            Self::Simulate => simulate_schema(),
            Self::Adapter => adapter_schema(),
        };
        format!("{:#}", for_editors(schema))
    }
}

pub fn print_schema(format: Format) -> Result<(), String> {
    terminal::print(&format.schema());
    Ok(())
}

pub fn print_completions(shell: Shell, mut command: Command) -> Result<(), String> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, "orkestra", &mut script);
    terminal::print(String::from_utf8_lossy(&script).trim_end());
    Ok(())
}
