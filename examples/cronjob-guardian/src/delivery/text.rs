//! Fits text into a receiver's limits.

const ELLIPSIS: &str = "…";

/// The beginning of a text, in so many bytes, which is also within a limit that counts characters.
pub fn head(text: &str, bytes: usize) -> String {
    if text.len() <= bytes {
        return text.to_owned();
    }
    format!("{}{ELLIPSIS}", &text[..text.floor_char_boundary(bytes.saturating_sub(ELLIPSIS.len()))])
}

/// The end of a text, where a log says what went wrong.
pub fn tail(text: &str, bytes: usize) -> String {
    if text.len() <= bytes {
        return text.to_owned();
    }
    let start = text.len() - bytes.saturating_sub(ELLIPSIS.len());
    format!("{ELLIPSIS}{}", &text[text.ceil_char_boundary(start)..])
}

pub fn one_line(text: &str) -> String {
    let words = text.split(|c: char| c.is_control() || c.is_whitespace()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cuts_between_characters() {
        assert_eq!([head("äöüäöü", 8), head("äöüäöü", 12)], ["äö…", "äöüäöü"]);
        assert_eq!([tail("äöüäöü", 8), tail("äöüäöü", 12)], ["…öü", "äöüäöü"]);
    }
}
