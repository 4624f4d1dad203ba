//! Functions that return a new value on every render.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE;
use serde_json::Value;

use super::data::hex;
use crate::arguments::Arguments;
use crate::function::function;
use crate::limits::check_size;
use crate::{Error, Function, ResultType, Source};

const ALPHANUMERIC: &[u8; 62] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";

/// Each round draws again for the rejected characters, which are one in 32. Only a broken source needs this many.
const MAX_ROUNDS: usize = 64;

pub(super) fn functions() -> Vec<Function> {
    let functions = [
        function(
            "randomAlphanumeric n",
            ResultType::Text,
            "`n` random letters and digits.",
            ("{{ randomAlphanumeric 12 }}", "x9GwJ61qxILH"),
            alphanumeric,
        ),
        function(
            "randomHex n",
            ResultType::Text,
            "`n` random bytes, in hex.",
            ("{{ randomHex 4 }}", "b13d86b0"),
            |a| Ok(hex(&bytes(a, a.count(0)?)?).into()),
        ),
        function(
            "randomBase64 n",
            ResultType::Text,
            "`n` random bytes in URL-safe base64.",
            ("{{ randomBase64 8 }}", "sT2GsMl69So="),
            |a| Ok(URL_SAFE.encode(bytes(a, a.count(0)?)?).into()),
        ),
        function(
            "uuidv4",
            ResultType::Text,
            "A random UUID.",
            ("{{ uuidv4 }}", "b13d86b0-c97a-452a-b1c8-8b475661cd04"),
            uuid,
        ),
    ];
    functions.map(|function| function.uses(Source::Random)).into()
}

fn bytes(a: &Arguments, count: usize) -> Result<Vec<u8>, Error> {
    check_size(count)?;
    let mut bytes = vec![0; count];
    a.host.fill_random(&mut bytes);
    Ok(bytes)
}

pub(super) fn alphanumeric(a: &Arguments) -> Result<Value, Error> {
    let length = a.count(0)?;
    let mut out = String::new();
    for _ in 0..MAX_ROUNDS {
        // Six bits that name no character are dropped; wrapping them round would favour some.
        let drawn = bytes(a, length - out.len())?;
        out.extend(
            drawn.iter().filter_map(|byte| ALPHANUMERIC.get(usize::from(byte & 63))).map(|&c| char::from(c)),
        );
        if out.len() == length {
            return Ok(out.into());
        }
    }
    Err(Error::other("the source of randomness is not random"))
}

fn uuid(a: &Arguments) -> Result<Value, Error> {
    let mut bytes = bytes(a, 16)?;
    bytes[6] = bytes[6] & 0x0f | 0x40; // The version.
    bytes[8] = bytes[8] & 0x3f | 0x80; // The variant.
    Ok([0..4, 4..6, 6..8, 8..10, 10..16].map(|group| hex(&bytes[group])).join("-").into())
}
