//! Removes a Secret's values from the error text of a library or a server.

use std::error::Error;

use crate::text::{abbreviate, one_line};

/// Shorter parts of a value are too likely to be ordinary words.
const MIN_PART: usize = 5;
const MAX_QUOTE: usize = 300;

/// Matches each value as a whole, and also each run of letters and digits in it. Those runs survive when a
/// server echoes only a URL's path, or escapes it.
#[derive(Default)]
pub struct Redactor(Vec<String>);

impl Redactor {
    pub fn of<'a>(values: impl IntoIterator<Item = &'a str>) -> Self {
        let forms = |value: &'a str| {
            let parts = value.split(|c: char| !c.is_alphanumeric()).filter(|part| part.len() >= MIN_PART);
            parts.chain([value]).filter(|form| !form.is_empty()).map(str::to_ascii_lowercase)
        };
        Self(values.into_iter().flat_map(forms).collect())
    }

    /// Redacts and shortens a third party's text, so that it is safe in a status or a log.
    pub fn quote(&self, text: &str) -> String {
        let (lowered, mut is_secret) = (text.to_ascii_lowercase(), vec![false; text.len()]);
        for (start, found) in self.0.iter().flat_map(|form| lowered.match_indices(form.as_str())) {
            is_secret[start..start + found.len()].fill(true);
        }
        let mut cleared = String::new();
        for (at, character) in text.char_indices() {
            if !is_secret[at] {
                cleared.push(character);
            } else if at == 0 || !is_secret[at - 1] {
                cleared.push_str("[redacted]");
            }
        }
        abbreviate(&one_line(&cleared), MAX_QUOTE)
    }

    /// Quotes the innermost cause of an error; the outer ones only repeat the address.
    pub fn cause(&self, mut error: &dyn Error) -> String {
        while let Some(source) = error.source() {
            error = source;
        }
        self.quote(&error.to_string())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hides_a_value_whole_in_part_and_escaped() {
        let redactor = Redactor::of(["https://chat.example/T0001/s3cretTOKEN", "p w", ""]);
        assert_eq!(redactor.quote("no https://chat.example/T0001/s3cretTOKEN here"), "no [redacted] here");
        assert_eq!(redactor.quote("ünknown\r\n%2FT0001%2FS3CRETtoken"), "ünknown %2F[redacted]%2F[redacted]");
        assert_eq!(redactor.quote("p w is wrong"), "[redacted] is wrong");
    }

    #[test]
    fn a_value_is_hidden_before_the_text_is_cut() {
        let quoted = Redactor::of(["s3cretTOKEN"]).quote(&format!("{}s3cretTOKEN and more", "x".repeat(292)));
        assert!(quoted.ends_with("x[reda…"), "{quoted}");
    }
}
