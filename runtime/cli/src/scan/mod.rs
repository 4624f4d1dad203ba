//! `orkestra scan`: what the operators in a cluster report about their own objects.

pub mod adapter;
mod discovery;
pub mod health;
pub mod report;
mod sanitize;
mod scanner;

use std::path::PathBuf;

use clap::Args;
use orkestra::internal::{self, Files, Target};
use serde::Serialize;

use self::adapter::{Adapter, Adapters};
use self::report::Report;
use crate::block_on::block_on;
use crate::terminal;
use crate::terminal::Format;

#[derive(Args)]
#[command(mut_arg("positional", |files| files.help("Katalogs, whose operators are reported too")))]
pub struct Arguments {
    /// Report what the installed operators say of their objects
    #[arg(long, required_unless_present = "print_rbac")]
    operators: bool,
    /// A file of adapters for more operators; may be repeated
    #[arg(long, value_name = "FILE")]
    adapters: Vec<PathBuf>,
    #[command(flatten)]
    files: Files,
    #[command(flatten)]
    target: Target,
    /// Print the list-only role that the scan needs, without a cluster
    #[arg(long)]
    print_rbac: bool,
    /// How to print the report or the role
    #[arg(short, long, value_enum, value_name = "FORMAT", default_value = "text")]
    output: Format,
}

#[derive(Serialize)]
struct Sections<'a> {
    operators: &'a Report,
}

pub fn scan(arguments: &Arguments) -> Result<(), String> {
    let adapters = adapters(arguments)?;
    if arguments.print_rbac {
        return print_role(&adapters, arguments);
    }
    let scan = block_on(scanner::scan(&adapters, &arguments.target))?;
    terminal::print(&match arguments.output {
        Format::Text => scan.report.text(),
        Format::Json => serde_json::to_string_pretty(&Sections { operators: &scan.report })
            .map_err(|error| error.to_string())?,
    });
    scan.notes.iter().for_each(|note| terminal::complain(&format!("note: {note}")));
    Ok(())
}

fn adapters(Arguments { adapters, files, .. }: &Arguments) -> Result<Vec<Adapter>, String> {
    let Adapters { mut all, diagnostics, sources } = Adapters::load(adapters);
    internal::report(&diagnostics, &sources)?;
    // Unlike other commands, this one takes no Katalog from the current folder.
    if !(files.positional.is_empty() && files.file.is_empty()) {
        all.extend(files.load()?.operators.iter().map(Adapter::of));
    } else if !(files.set.is_empty() && files.values.is_empty() && files.crd.is_empty()) {
        return Err("--set, --values and --crd are for a Katalog\nhelp: name one with -f".into());
    }
    Ok(all)
}

fn print_role(adapters: &[Adapter], arguments: &Arguments) -> Result<(), String> {
    let role = adapter::role(adapters)?;
    match arguments.output {
        Format::Text => terminal::print(crate::render::yaml([&role])?.trim_end()),
        Format::Json => terminal::print(&format!("{role:#}")),
    }
    if !arguments.target.namespace.is_empty() {
        terminal::complain(
            "note: to limit this role to namespaces, bind it with a RoleBinding in each; \
             cluster-scoped kinds then stay forbidden",
        );
    }
    Ok(())
}
