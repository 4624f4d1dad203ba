//! Makes text from a cluster fit to print.

use std::sync::LazyLock;

use regex::Regex;

const LONGEST_REASON: usize = 120;
const LONGEST_ERROR: usize = 300;

/// Controls, and the invisible characters that reorder or break a line.
static UNPRINTABLE: LazyLock<Regex> = LazyLock::new(|| pattern(r"[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]"));
static URL: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"([A-Za-z][A-Za-z0-9+.-]*://)(?:[^\s/"]*@)?([^\s/?#"]*)[^\s"]*"#));

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

pub fn printable(text: &str) -> String {
    UNPRINTABLE.replace_all(text, "").into_owned()
}

/// A reason as it is shown.
pub fn one_line(text: &str) -> String {
    first_line(text, LONGEST_REASON)
}

/// An error of the server as it is shown.
pub fn error_line(text: &str) -> String {
    first_line(text, LONGEST_ERROR)
}

/// The first line, shortened. A URL is cut to its scheme and host, since the rest may contain a credential.
fn first_line(text: &str, longest: usize) -> String {
    let line = printable(text.split(['\r', '\n']).next().unwrap_or_default());
    let line = URL.replace_all(line.trim(), "$1$2");
    match line.char_indices().nth(longest) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line.into_owned(),
    }
}
