//! The rule that Kubernetes has for the names of most objects.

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
