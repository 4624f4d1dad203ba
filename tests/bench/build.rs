//! Links the benchmark's copy of `orkestra` like the program itself.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if let Ok(argument) = std::env::var("DEP_ORKESTRA_CLI_LINK_ARGUMENT") {
        println!("cargo::rustc-link-arg-bin=bench-orkestra={argument}");
    }
}
