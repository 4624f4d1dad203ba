//! Shortens and cleans text, and checks object names.

const ELLIPSIS: &str = "…";

/// Returns at most the first `bytes` of a text.
pub fn head(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

/// Returns at most the last `bytes` of a text.
pub fn tail(text: &str, bytes: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(bytes))..]
}

/// Keeps the start of a text, with an ellipsis if it was cut. A limit in bytes also satisfies one in characters.
pub fn abbreviate(text: &str, bytes: usize) -> String {
    if text.len() <= bytes {
        return text.to_owned();
    }
    format!("{}{ELLIPSIS}", head(text, bytes.saturating_sub(ELLIPSIS.len())))
}

/// Keeps the end of a text, which is where a log shows the error, with an ellipsis if it was cut.
pub fn abbreviate_start(text: &str, bytes: usize) -> String {
    if text.len() <= bytes {
        return text.to_owned();
    }
    format!("{ELLIPSIS}{}", tail(text, bytes.saturating_sub(ELLIPSIS.len())))
}

/// Removes a terminal's escape sequences, which only a terminal shows as colours.
pub fn without_colours(text: &str) -> String {
    anstream::adapter::strip_str(text).to_string()
}

pub fn one_line(text: &str) -> String {
    let words = text.split(|c: char| c.is_control() || c.is_whitespace()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join(" ")
}

/// Whether a text can name an object, which also makes it safe in a URL path and a label selector.
pub fn is_object_name(text: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    text.len() <= 253
        && text.starts_with(is_plain)
        && text.chars().all(|c| is_plain(c) || c == '-' || c == '.')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cuts_between_characters() {
        assert_eq!([abbreviate("äöüäöü", 8), abbreviate("äöüäöü", 12)], ["äö…", "äöüäöü"]);
        assert_eq!([abbreviate_start("äöüäöü", 8), abbreviate_start("äöüäöü", 12)], ["…öü", "äöüäöü"]);
    }
}
