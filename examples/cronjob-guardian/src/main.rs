//! The `cronjob-guardian` program.

mod cli;

fn main() -> std::process::ExitCode {
    orkestra::share_freed_memory();
    run()
}

#[tokio::main]
async fn run() -> std::process::ExitCode {
    cli::main().await
}
