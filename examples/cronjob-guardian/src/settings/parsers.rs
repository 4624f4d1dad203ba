//! What a setting's value may be, as clap's value parsers.

use std::net::SocketAddr;
use std::time::Duration;

use regex::Regex;

use crate::crd::Span;

/// With this alias, clap takes the whole list from one parser, so that it can be empty.
pub type Names = Vec<String>;
type Parsed<T = String> = Result<T, String>;

const NAMESPACE: &str = "[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?";

fn expect<T>(value: Option<T>, text: &str, wanted: &str) -> Parsed<T> {
    value.ok_or_else(|| format!("{text:?} is not {wanted}"))
}

fn matching(pattern: &str, text: &str, wanted: &str) -> Parsed {
    let is_match = Regex::new(&format!("^(?:{pattern})$")).is_ok_and(|regex| regex.is_match(text));
    expect(is_match.then(|| text.to_owned()), text, wanted)
}

pub fn count<const MIN: u32, const MAX: u32>(text: &str) -> Parsed<u32> {
    let number = text.parse().ok().filter(|number| (MIN..=MAX).contains(number));
    expect(number, text, &format!("a whole number from {MIN} to {MAX}"))
}

pub fn port(text: &str) -> Parsed<u16> {
    count::<1, 65_535>(text).map(|port| port as u16)
}

pub fn duration(text: &str) -> Parsed<Duration> {
    text.parse().map(Span::duration)
}

pub fn interval(text: &str) -> Parsed<Duration> {
    expect(Some(duration(text)?).filter(|time| time.as_millis() >= 10), text, "10ms or more")
}

pub fn lease_duration(text: &str) -> Parsed<Duration> {
    let fits = |time: &Duration| time.subsec_nanos() == 0 && (2..=3600).contains(&time.as_secs());
    expect(Some(duration(text)?).filter(fits), text, "whole seconds from 2s to 3600s")
}

pub fn line(text: &str) -> Parsed {
    matching(r"\P{Cc}+", text, "a line of text")
}

pub fn name(text: &str) -> Parsed {
    let wanted = "a name: up to 63 lower-case letters, digits, hyphens and dots";
    matching(".{1,63}", text, wanted).and(matching(&format!(r"{NAMESPACE}(\.{NAMESPACE})*"), text, wanted))
}

pub fn namespace(text: &str) -> Parsed {
    matching(NAMESPACE, text, "a namespace: up to 63 lower-case letters, digits and hyphens")
}

pub fn namespaces(text: &str) -> Parsed<Names> {
    items(text).map(namespace).collect()
}

pub fn namespaces_or_any(text: &str) -> Parsed<Names> {
    items(text).map(|name| if name == "*" { Ok(name.into()) } else { namespace(name) }).collect()
}

fn items(text: &str) -> impl Iterator<Item = &str> {
    text.split(',').map(str::trim).filter(|name| !name.is_empty())
}

pub fn selector(text: &str) -> Parsed {
    let word = "[A-Za-z0-9]([A-Za-z0-9_.-]*[A-Za-z0-9])?";
    let key = format!("({word}/)?{word}");
    let set = format!(r" +(in|notin) *\( *{word} *(, *{word} *)*\)");
    let requirement = format!(" *(! *{key}|{key}( *(=|==|!=) *({word})?|{set})?) *");
    matching(
        &format!("({requirement}(,{requirement})*)?"),
        text,
        "a label selector, such as team=shop,tier!=test",
    )
}

pub fn address(text: &str) -> Parsed {
    let port = text.strip_prefix("localhost").unwrap_or(text).strip_prefix(':');
    let is_valid = text.parse::<SocketAddr>().is_ok() || port.is_some_and(|port| port.parse::<u16>().is_ok());
    expect(is_valid.then(|| text.into()), text, "an IP address and a port, such as 127.0.0.1:8080 or :8080")
}

/// The error does not quote the text, because it may contain a credential.
pub fn url(text: &str) -> Parsed {
    match reqwest::Url::parse(text) {
        Ok(url) if url.authority().contains('@') => Err("the URL may not hold a user or password".into()),
        Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(text.into()),
        _ => Err("this is not a URL that begins with https:// or http://".into()),
    }
}
