//! Writing to the terminal. A closed pipe is no error, so `orkestra notes | head` ends quietly.

use std::io::Write;

use clap::ValueEnum;

/// Writes a line to standard output.
pub fn print(text: &str) {
    let _ = writeln!(std::io::stdout().lock(), "{text}");
}

/// Writes a line to standard error.
pub fn complain(text: &str) {
    let _ = writeln!(std::io::stderr().lock(), "{text}");
}

/// `1 error`, `2 errors`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// How to print a report.
#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    Text,
    Json,
}
