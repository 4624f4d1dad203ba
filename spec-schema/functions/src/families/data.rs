//! Functions that encode and decode: JSON, YAML, base64 and hashes.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use orkestra_template::MAX_OUTPUT;
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::arguments::Arguments;
use crate::function::function;
use crate::limits::{Bounded, check_size, check_values};
use crate::{Error, Function, Host, ResultType, Work};

/// The YAML parser takes much stack for each level, so text may nest less deeply than other values.
const MAX_YAML_DEPTH: usize = 32;

pub(super) fn functions() -> Vec<Function> {
    vec![
        function(
            "toJson v",
            ResultType::Text,
            "`v` as compact JSON, with sorted keys.",
            ("{{ toJson .spec.env }}", r#"{"LOG":"info","MODE":"live"}"#),
            to_json,
        ),
        function(
            "toJSON v",
            ResultType::Text,
            "The same as `toJson`.",
            ("{{ toJSON .spec.regions }}", r#"["eu","us"]"#),
            to_json,
        ),
        function(
            "toYaml v",
            ResultType::Text,
            "`v` as YAML, with sorted keys and no line break at the end.",
            ("{{ toYaml .spec.env }}", "LOG: info\nMODE: live"),
            to_yaml,
        ),
        function(
            "toBase64 s",
            ResultType::Text,
            "`s` in standard base64.",
            ("{{ toBase64 .metadata.name }}", "c2hvcA=="),
            to_base64,
        ),
        function(
            "fromBase64 s",
            ResultType::Text,
            "`s` decoded from standard base64 to UTF-8 text.",
            (r#"{{ fromBase64 "c2hvcA==" }}"#, "shop"),
            from_base64,
        ),
        function(
            "sha256sum s",
            ResultType::Text,
            "The first 8 hex digits of the SHA-256 of `s`.",
            ("{{ toJson .spec.env | sha256sum }}", "f813c85c"),
            |a| Ok(hex(&Sha256::digest(&*a.text(0)?)[..4]).into()),
        ),
    ]
}

pub(super) fn hex(bytes: &[u8]) -> String {
    let digits = bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]);
    digits.map(|digit| char::from(b"0123456789abcdef"[usize::from(digit)])).collect()
}

/// Whether a map keeps its keys sorted depends on features that any crate of a program can turn on.
pub(super) fn with_sorted_keys(value: &Value) -> Result<Value, Error> {
    check_values([value])?;
    let mut value = value.clone();
    value.sort_all_objects();
    Ok(value)
}

pub(super) fn to_json(a: &Arguments) -> Result<Value, Error> {
    Ok(with_sorted_keys(a.value(0))?.to_string().into())
}

fn to_yaml(a: &Arguments) -> Result<Value, Error> {
    // Block scalars would lose their last line break when the result is trimmed or indented.
    let options = serde_saphyr::ser_options! { prefer_block_scalars: false };
    let mut out = Bounded::default();
    serde_saphyr::to_fmt_writer_with_options(&mut out, &with_sorted_keys(a.value(0))?, options)
        .map_err(|_| Error::TooLarge)?;
    let text = out.finish();
    a.charge_afterwards(20 + text.len() / 4)?;
    Ok(text.trim_end_matches('\n').into())
}

pub(super) fn to_base64(a: &Arguments) -> Result<Value, Error> {
    let text = a.text(0)?;
    check_size(text.len())?;
    Ok(STANDARD.encode(&*text).into())
}

/// The input is usually a Secret's value, so the errors show none of it.
pub(super) fn from_base64(a: &Arguments) -> Result<Value, Error> {
    let encoded = a.text(0)?.replace(['\r', '\n'], "");
    let bytes =
        STANDARD.decode(encoded.trim()).map_err(|_| Error::other("the text is not standard base64"))?;
    Ok(String::from_utf8(bytes).map_err(|_| Error::other("the decoded bytes are not UTF-8 text"))?.into())
}

/// Parses JSON or YAML text.
pub(crate) fn parse(text: &str, work: &Work, host: &dyn Host) -> Result<Value, Error> {
    check_size(text.len())?;
    if let Ok(value) = serde_json::from_str(text) {
        return with_sorted_keys(&value);
    }
    work.charge(100 + text.len() / 2, host)?;
    let options = serde_saphyr::options! {
        strict_booleans: true,
        legacy_octal_numbers: true,
        with_snippet: false,
        budget: serde_saphyr::budget! { max_depth: MAX_YAML_DEPTH, max_total_scalar_bytes: MAX_OUTPUT },
    };
    // The parser's message may repeat some of the text, so all of it goes in quotes.
    let value = serde_saphyr::from_str_with_options(text, options).map_err(|error| {
        Error::other(format!("the text cannot be read as YAML or JSON: {:?}", error.to_string()))
    })?;
    with_sorted_keys(&value)
}
