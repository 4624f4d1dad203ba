//! Notes that give something new on every render.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE;

use super::arguments::Arguments;
use super::data::hex;
use super::limits::check_size;
use super::{Note, Outcome, Source, note};

const ALPHANUMERIC: &[u8; 62] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";

/// A working source leaves a 32nd of the characters for the next round, so it needs far fewer.
const MAX_ROUNDS: usize = 64;

pub(super) fn notes() -> Vec<Note> {
    let notes = [
        note(
            "randomAlphanumeric n",
            "`n` random letters and digits.",
            ("{{ randomAlphanumeric 12 }}", "x9GwJ61qxILH"),
            alphanumeric,
        ),
        note(
            "randomHex n",
            "`n` random bytes, as twice as many hex digits.",
            ("{{ randomHex 4 }}", "b13d86b0"),
            |a| Ok(hex(&bytes(a, a.count(0)?)?).into()),
        ),
        note(
            "randomBase64 n",
            "`n` random bytes in URL-safe base64.",
            ("{{ randomBase64 8 }}", "sT2GsMl69So="),
            |a| Ok(URL_SAFE.encode(bytes(a, a.count(0)?)?).into()),
        ),
        note("uuidv4", "A random UUID.", ("{{ uuidv4 }}", "b13d86b0-c97a-452a-b1c8-8b475661cd04"), uuid),
    ];
    notes.map(|note| note.uses(Source::Random)).into()
}

fn bytes(a: &Arguments, count: usize) -> Result<Vec<u8>, String> {
    check_size(count)?;
    let mut bytes = vec![0; count];
    a.host.fill_random(&mut bytes);
    Ok(bytes)
}

fn alphanumeric(a: &Arguments) -> Outcome {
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
    Err("the source of randomness is not random".to_owned())
}

fn uuid(a: &Arguments) -> Outcome {
    let mut bytes = bytes(a, 16)?;
    bytes[6] = bytes[6] & 0x0f | 0x40; // The version.
    bytes[8] = bytes[8] & 0x3f | 0x80; // The variant.
    Ok([0..4, 4..6, 6..8, 8..10, 10..16].map(|group| hex(&bytes[group])).join("-").into())
}
