//! The demo's output.

use std::io::Write;

/// Prints a line with the time. Unlike `println!`, it does not panic if stdout is closed.
pub fn print_line(line: &str) {
    let _ = writeln!(std::io::stdout(), "{} {line}", jiff::Zoned::now().strftime("%H:%M:%S"));
}
