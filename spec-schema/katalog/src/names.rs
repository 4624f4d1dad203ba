//! The rules that Kubernetes has for the names of most objects, and for labels.

/// Whether `name` is up to 253 lower-case letters, digits, `-` and `.`, with a letter or digit at each end of
/// each part.
pub fn is_dns_subdomain(name: &str) -> bool {
    let is_label = |label: &str| {
        !label.is_empty()
            && label.trim_matches('-') == label
            && label.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
    };
    name.len() <= 253 && name.split('.').all(is_label)
}

/// Whether `text` is empty, or up to 63 letters, digits, `-`, `_` and `.`, with a letter or digit at each end.
pub fn is_label_value(text: &str) -> bool {
    const INNER: [char; 3] = ['-', '_', '.'];
    text.len() <= 63
        && text.trim_matches(INNER) == text
        && text.chars().all(|c| c.is_ascii_alphanumeric() || INNER.contains(&c))
}

/// Whether `text` is a name with the form of a label's value, after an optional `example.com/`.
pub fn is_label_key(text: &str) -> bool {
    let (prefix, name) = text.split_once('/').map_or((None, text), |(prefix, name)| (Some(prefix), name));
    !name.is_empty() && is_label_value(name) && prefix.is_none_or(is_dns_subdomain)
}
