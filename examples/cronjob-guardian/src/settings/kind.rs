//! What a setting's value may be.

use std::net::SocketAddr;
use std::time;

use regex::Regex;
use serde_json::{Value, json};

use crate::crd::Span;

const NAMESPACE: &str = "[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?";
const MIN_INTERVAL: time::Duration = time::Duration::from_millis(10);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Switch,
    /// A whole number within this minimum and maximum.
    Count(u32, u32),
    Duration,
    /// A duration that is not zero.
    Interval,
    /// A duration in whole seconds, within this minimum and maximum.
    Seconds(u64, u64),
    Choice(&'static [&'static str]),
    Text,
    /// Never shown or quoted.
    Password,
    Path,
    /// A name like that of a Kubernetes object.
    Name,
    Namespace,
    Namespaces,
    /// A list of namespaces that may include `*`.
    NamespacesOrAny,
    Selector,
    Address,
    Url,
}

impl Kind {
    pub fn is_list(self) -> bool {
        matches!(self, Self::Namespaces | Self::NamespacesOrAny)
    }

    /// The placeholder for the value in `--help`.
    pub fn placeholder(self) -> String {
        let word = match self {
            Self::Choice(choices) => return choices.join("|"),
            Self::Switch => "true|false",
            Self::Count(..) => "NUMBER",
            Self::Duration | Self::Interval | Self::Seconds(..) => "DURATION",
            Self::Text | Self::Password => "TEXT",
            Self::Path => "PATH",
            Self::Name | Self::Namespace => "NAME",
            Self::Namespaces | Self::NamespacesOrAny => "NAMES",
            Self::Selector => "LABELS",
            Self::Address => "ADDRESS",
            Self::Url => "URL",
        };
        word.into()
    }

    /// Validates a text, and converts it to a typed value.
    pub fn read(self, text: &str) -> Result<Value, String> {
        let invalid = |wanted: &str| format!("{text:?} is not {wanted}");
        let text_if =
            |is_valid: bool, wanted: &str| is_valid.then(|| json!(text)).ok_or_else(|| invalid(wanted));
        let duration = || text.parse().map(Span::duration);
        match self {
            Self::Switch => match &*text.to_lowercase() {
                "true" | "yes" | "on" | "1" => Ok(true.into()),
                "false" | "no" | "off" | "0" => Ok(false.into()),
                _ => Err(invalid("true or false")),
            },
            Self::Count(least, most) => {
                let number = text.parse::<u32>().ok().filter(|number| (least..=most).contains(number));
                number
                    .map(Value::from)
                    .ok_or_else(|| invalid(&format!("a whole number from {least} to {most}")))
            }
            Self::Duration => duration().map(|_| json!(text)),
            Self::Interval => text_if(duration()? >= MIN_INTERVAL, "10ms or more"),
            Self::Seconds(least, most) => {
                let duration = duration()?;
                let fits = duration.subsec_nanos() == 0 && (least..=most).contains(&duration.as_secs());
                text_if(fits, &format!("whole seconds from {least}s to {most}s"))
            }
            Self::Choice(choices) => {
                let choice = choices.iter().find(|choice| choice.eq_ignore_ascii_case(text));
                choice
                    .map(|choice| json!(choice))
                    .ok_or_else(|| invalid(&format!("one of {}", choices.join(", "))))
            }
            Self::Password => Ok(json!(text)),
            Self::Text | Self::Path => {
                text_if(!text.is_empty() && !text.contains(char::is_control), "a line of text")
            }
            Self::Name => text_if(
                text.len() <= 63 && is_whole(&format!(r"{NAMESPACE}(\.{NAMESPACE})*"), text),
                "a name: up to 63 lower-case letters, digits, hyphens and dots",
            ),
            Self::Namespace => text_if(
                is_whole(NAMESPACE, text),
                "a namespace: up to 63 lower-case letters, digits and hyphens",
            ),
            Self::Namespaces | Self::NamespacesOrAny => {
                let names = text.split(',').map(str::trim).filter(|name| !name.is_empty());
                let read = |name| match name {
                    "*" if self == Self::NamespacesOrAny => Ok(json!(name)),
                    _ => Self::Namespace.read(name),
                };
                names.map(read).collect()
            }
            Self::Selector => text_if(is_selector(text), "a label selector, such as team=shop,tier!=test"),
            Self::Address => {
                text_if(is_address(text), "an IP address and a port, such as 127.0.0.1:8080 or :8080")
            }
            // The error does not quote the text, because it may contain a credential.
            Self::Url => match reqwest::Url::parse(text) {
                Ok(url) if url.authority().contains('@') => {
                    Err("the URL may not hold a user or password".into())
                }
                Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(json!(text)),
                _ => Err("this is not a URL that begins with https:// or http://".into()),
            },
        }
    }
}

fn is_whole(pattern: &str, text: &str) -> bool {
    Regex::new(&format!("^(?:{pattern})$")).is_ok_and(|regex| regex.is_match(text))
}

fn is_selector(text: &str) -> bool {
    let word = "[A-Za-z0-9]([A-Za-z0-9_.-]*[A-Za-z0-9])?";
    let key = format!("({word}/)?{word}");
    let set = format!(r" +(in|notin) *\( *{word} *(, *{word} *)*\)");
    let requirement = format!(" *(! *{key}|{key}( *(=|==|!=) *({word})?|{set})?) *");
    is_whole(&format!("{requirement}(,{requirement})*"), text)
}

fn is_address(text: &str) -> bool {
    let port = text.strip_prefix("localhost").unwrap_or(text).strip_prefix(':');
    text.parse::<SocketAddr>().is_ok() || port.is_some_and(|port| port.parse::<u16>().is_ok())
}
