//! The `orkestra` program.

fn main() -> std::process::ExitCode {
    orkestra_cli::main()
}
