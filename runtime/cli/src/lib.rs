//! The orkestra program. Its library is internal: no stable API.

mod arguments;
mod block_on;
mod diff;
mod envtest;
mod eval;
mod evaluate;
mod explain;
mod generate;
mod graph;
mod imports;
mod init;
mod inspect;
mod migrate;
mod render;
pub mod scan;
mod schema;
mod simulate;
mod terminal;
mod validate;

use std::process::ExitCode;
use std::sync::Arc;

use clap::CommandFactory;
use orkestra::internal;

use self::arguments::{Arguments, Command};
use self::block_on::block_on;
pub use self::evaluate::evaluate;
use self::imports::Downloader;

/// Runs the command line.
pub fn main() -> ExitCode {
    orkestra::share_freed_memory();
    let arguments: Arguments = match internal::parse_arguments(std::env::args_os()) {
        Ok(arguments) => arguments,
        Err(code) => return code,
    };
    let updates =
        if let Command::Update(update) = &arguments.command { Some(update.only.clone()) } else { None };
    let is_about_lock = matches!(
        arguments.command,
        Command::Update(_) | Command::Pull(_) | Command::Push(_) | Command::Generate(_)
    );
    internal::fetch_imports_with(Arc::new(Downloader {
        is_locked: arguments.locked,
        is_about_lock,
        updates,
    }));
    internal::exit_code(match arguments.command {
        Command::Run(arguments) => block_on(internal::run(&arguments)),
        Command::Validate(arguments) => validate::validate(&arguments),
        Command::Simulate(arguments) => simulate::simulate(&arguments),
        Command::Graph(arguments) => graph::graph(&arguments),
        Command::Diff(arguments) => return diff::diff(&arguments),
        Command::Explain(arguments) => explain::explain(&arguments),
        Command::Migrate(arguments) => block_on(migrate::migrate(&arguments)),
        Command::Scan(arguments) => scan::scan(&arguments),
        Command::Render(arguments) => render::render(&arguments),
        Command::Generate(what) => generate::generate(&what),
        Command::Push(arguments) => imports::push::push(&arguments),
        Command::Pull(arguments) => imports::pull::pull(&arguments),
        Command::Update(arguments) => imports::update::update(&arguments),
        Command::Eval { template, data } => eval::eval(&template, data.as_deref()),
        Command::Init(arguments) => init::init(&arguments),
        Command::Schema { format } => schema::print_schema(format),
        Command::Completions { shell } => schema::print_completions(shell, Arguments::command()),
        Command::Notes { word } => eval::notes(word.as_deref()),
    })
}
