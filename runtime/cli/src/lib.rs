//! The orkestra program. Its library is internal: no stable API.

mod arguments;
mod diff;
mod eval;
mod explain;
mod generate;
mod graph;
mod init;
mod render;
mod scan;
mod schema;
mod simulate;
mod validate;

use std::process::ExitCode;

use orkestra::internal::{self, Registry};

use self::arguments::{Arguments, Command};

/// Runs the command line.
pub fn main() -> ExitCode {
    let arguments: Arguments = match internal::variables::parse(std::env::args_os()) {
        Ok(arguments) => arguments,
        Err(code) => return code,
    };
    internal::exit_code(match arguments.command {
        Command::Run(arguments) => block_on(internal::run(&arguments, &Registry::default())),
        Command::Validate(arguments) => validate::validate(&arguments),
        Command::Simulate(arguments) => simulate::simulate(&arguments),
        Command::Graph(arguments) => graph::graph(&arguments),
        Command::Diff(arguments) => return diff::diff(&arguments),
        Command::Explain(arguments) => explain::explain(&arguments),
        Command::Scan(arguments) => scan::scan(&arguments),
        Command::Render(arguments) => render::render(&arguments),
        Command::Generate(what) => generate::generate(&what),
        Command::Eval { template, data } => eval::eval(&template, data.as_deref()),
        Command::Init(arguments) => init::init(&arguments),
        Command::Schema { format } => schema::print_schema(format),
        Command::Completions { shell } => schema::print_completions(shell),
        Command::Notes { word } => eval::notes(word.as_deref()),
    })
}

/// Waits for work that talks to a cluster.
fn block_on<T>(work: impl Future<Output = Result<T, String>>) -> Result<T, String> {
    // One thread keeps up with any API server, and handing work between several costs more than the work.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(|error| format!("cannot start the runtime: {error}"))?;
    let outcome = runtime.block_on(work);
    // A download or a name look-up that is still blocking must not hold up the exit.
    runtime.shutdown_background();
    outcome
}
