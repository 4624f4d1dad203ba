//! The `orkestra` program, built for the tests.

fn main() -> std::process::ExitCode {
    orkestra_cli::main()
}
