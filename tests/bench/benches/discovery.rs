//! `cargo bench -p orkestra-bench --bench discovery`: Ingresses settle under the uptime example.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use clap::Parser;

#[derive(Parser)]
struct Arguments {
    /// The number of Ingresses, each with two paths
    #[arg(long, default_value = "1000")]
    ingresses: NonZeroUsize,
    /// For how many seconds requests are counted once it has settled
    #[arg(long, default_value_t = 10)]
    rest: u64,
    /// Measure this `orkestra`, such as that of another build; a relative path starts at the repository
    #[arg(long, value_name = "FILE", default_value = env!("CARGO_BIN_EXE_bench-orkestra"))]
    program: PathBuf,
    /// Cargo passes it.
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() {
    let Arguments { ingresses, rest, program, .. } = Arguments::parse();
    let program = orkestra_tests::repository().join(program);
    println!("{}", orkestra_bench::discovery(&program, ingresses.into(), Duration::from_secs(rest)));
}
