//! Functions that test the form of a text, for validation rules.

use std::sync::LazyLock;

use regex::Regex;
use serde::de::IgnoredAny;

use crate::function::function;
use crate::{Function, ResultType};

/// Tests a whole text against a fixed pattern, which is compiled on first use.
macro_rules! is_whole_match {
    ($text:expr, $($part:literal),+ $(,)?) => {{
        static PATTERN: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(concat!("^(?:", $($part,)+ ")$")).expect("a fixed pattern is valid"));
        PATTERN.is_match($text)
    }};
}

pub(super) fn functions() -> Vec<Function> {
    vec![
        function(
            "isValidEmail s",
            ResultType::Boolean,
            "Whether `s` is a bare email address.",
            (r#"{{ isValidEmail "ops@example.com" }}"#, "true"),
            |a| Ok(is_email(&a.text(0)?).into()),
        ),
        function(
            "isValidURL s",
            ResultType::Boolean,
            "Whether `s` is an `http` or `https` URL with a host.",
            (r#"{{ isValidURL "example.com" }}"#, "false"),
            |a| Ok(is_url(&a.text(0)?).into()),
        ),
        function(
            "isValidGitRepository s",
            ResultType::Boolean,
            "Whether `s` has the form of a Git remote: an `http`, `https`, `ssh` or `git` URL, or \
             `user@host:path`.",
            (r#"{{ isValidGitRepository "git@example.com:acme/shop.git" }}"#, "true"),
            |a| Ok(is_repository(&a.text(0)?).into()),
        ),
        function(
            "isValidImageRef s",
            ResultType::Boolean,
            "Whether `s` has the form of a container image reference.",
            ("{{ isValidImageRef .spec.image }}", "true"),
            |a| Ok(is_image(&a.text(0)?).into()),
        ),
        function(
            "isValidJSON s",
            ResultType::Boolean,
            "Whether `s` is JSON.",
            (r#"{{ isValidJSON "{a: 1}" }}"#, "false"),
            |a| Ok(serde_json::from_str::<IgnoredAny>(&a.text(0)?).is_ok().into()),
        ),
        function(
            "isValidPort v",
            ResultType::Boolean,
            "Whether `v` is a whole number from 1 to 65535.",
            ("{{ isValidPort 8080 }}", "true"),
            |a| Ok(a.text(0)?.parse::<u16>().is_ok_and(|port| port > 0).into()),
        ),
        function(
            "isDNS1123Subdomain s",
            ResultType::Boolean,
            "Whether `s` is a DNS subdomain, as the names of most objects must be.",
            (r#"{{ isDNS1123Subdomain "My_Shop" }}"#, "false"),
            |a| Ok(is_subdomain(&a.text(0)?).into()),
        ),
        function(
            "isValidLabelKey s",
            ResultType::Boolean,
            "Whether `s` is a valid label key.",
            (r#"{{ isValidLabelKey "example.com/tier" }}"#, "true"),
            |a| Ok(is_key(&a.text(0)?).into()),
        ),
        function(
            "isValidLabelValue s",
            ResultType::Boolean,
            "Whether `s` is a valid label value.",
            ("{{ isValidLabelValue .spec.image }}", "false"),
            |a| {
                let text = a.text(0)?;
                Ok((text.is_empty() || is_name(&text)).into())
            },
        ),
        function(
            "isValidAnnotationKey s",
            ResultType::Boolean,
            "Whether `s` is a valid annotation key.",
            (r#"{{ isValidAnnotationKey "a/b/c" }}"#, "false"),
            |a| Ok(is_key(&a.text(0)?.to_ascii_lowercase()).into()),
        ),
    ]
}

fn is_email(text: &str) -> bool {
    let is_atom = |atom: &str| is_whole_match!(atom, r"[[:alnum:]!#$%&'*+/=?^_`{|}~-]+");
    text.split_once('@').is_some_and(|(local, domain)| {
        local.split('.').all(is_atom) && is_subdomain(&domain.to_ascii_lowercase())
    })
}

fn is_url(text: &str) -> bool {
    is_whole_match!(
        text,
        r"(?i:https?)://",
        r"([^\s/?#@]+@)?",
        r"([\w.-]+|\[[[:xdigit:]:.]+\])(:[0-9]{1,5})?",
        r"([/?#]\S*)?",
    )
}

fn is_repository(text: &str) -> bool {
    is_whole_match!(
        text,
        r"(https?|ssh|git)://([^\s/@]+@)?[[:alnum:]][[:word:].-]*(:[0-9]+)?/[^\s/]\S*",
        r"|[[:word:]][[:word:].-]*@[[:alnum:]][[:word:].-]*:\S+",
    )
}

fn is_image(text: &str) -> bool {
    is_whole_match!(
        text,
        r"([[:alnum:]]([[:alnum:].-]*[[:alnum:]])?(:[0-9]+)?/)?",
        r"[a-z0-9]+(([./_]|__|-+)[a-z0-9]+)*",
        r"(:[[:word:]][[:word:].-]{0,127})?",
        r"(@[a-z][a-z0-9]*:[[:xdigit:]]{32,})?",
    )
}

fn is_subdomain(text: &str) -> bool {
    text.len() <= 253 && text.split('.').all(|label| is_whole_match!(label, "[a-z0-9]([a-z0-9-]*[a-z0-9])?"))
}

fn is_name(text: &str) -> bool {
    text.len() <= 63 && is_whole_match!(text, "[[:alnum:]]([[:word:].-]*[[:alnum:]])?")
}

fn is_key(text: &str) -> bool {
    text.split_once('/').map_or_else(|| is_name(text), |(prefix, name)| is_subdomain(prefix) && is_name(name))
}
