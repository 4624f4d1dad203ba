//! Go's ways of escaping text: `html`, `js`, `urlquery` and `%q`.

pub(crate) fn html(text: &str) -> String {
    escaped(text, |out, c| match c {
        '"' => out.push_str("&#34;"),
        '\'' => out.push_str("&#39;"),
        '&' => out.push_str("&amp;"),
        '<' => out.push_str("&lt;"),
        '>' => out.push_str("&gt;"),
        '\0' => out.push(char::REPLACEMENT_CHARACTER),
        _ => out.push(c),
    })
}

pub(crate) fn js(text: &str) -> String {
    escaped(text, |out, c| match c {
        '\\' | '\'' | '"' => out.extend(['\\', c]),
        _ if matches!(c, '<' | '>' | '&' | '=') || (c != '\x7f' && !is_printable(c)) => {
            out.push_str("\\u");
            push_hex(out, c.into(), 4, true);
        }
        _ => out.push(c),
    })
}

pub(crate) fn url_query(text: &str) -> String {
    escaped(text, |out, c| match c {
        ' ' => out.push('+'),
        _ if c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.' | '~') => out.push(c),
        _ => {
            for byte in c.encode_utf8(&mut [0; 4]).bytes() {
                out.push('%');
                push_hex(out, byte.into(), 2, true);
            }
        }
    })
}

/// A Go literal between two `quote`s.
pub(super) fn quote(text: &str, quote: char, ascii_only: bool) -> String {
    let body = escaped(text, |out, c| match c {
        '\x07'..='\r' => out.extend(['\\', char::from(b"abtnvfr"[c as usize - 7])]),
        _ if c == quote || c == '\\' => out.extend(['\\', c]),
        _ if is_printable(c) && (c.is_ascii() || !ascii_only) => out.push(c),
        _ => {
            let (prefix, length) = match c {
                '\0'..='\x7f' => ("\\x", 2),
                '\u{80}'..='\u{ffff}' => ("\\u", 4),
                _ => ("\\U", 8),
            };
            out.push_str(prefix);
            push_hex(out, c.into(), length, false);
        }
    });
    format!("{quote}{body}{quote}")
}

pub(super) fn can_backquote(text: &str) -> bool {
    !text.contains(|c: char| matches!(c, '`' | '\u{feff}') || (c.is_ascii_control() && c != '\t'))
}

/// Letters, marks, numbers, punctuation, symbols and the ASCII space.
pub(super) fn is_printable(c: char) -> bool {
    if c.is_ascii() {
        return !c.is_ascii_control();
    }
    // After a string's first character, Rust leaves exactly these unescaped.
    let mut pair = [b' '; 5];
    let length = 1 + c.encode_utf8(&mut pair[1..]).len();
    str::from_utf8(&pair[..length]).is_ok_and(|pair| pair.escape_debug().nth(1) == Some(c))
}

/// Writes at least `length` hexadecimal digits.
pub(super) fn push_hex(out: &mut String, code: u32, length: u32, upper: bool) {
    let digits = if upper { b"0123456789ABCDEF" } else { b"0123456789abcdef" };
    for place in (0..length.max(code.checked_ilog2().unwrap_or(0) / 4 + 1)).rev() {
        out.push(digits[(code >> (4 * place)) as usize & 15].into());
    }
}

fn escaped(text: &str, escape: impl Fn(&mut String, char)) -> String {
    let mut out = String::with_capacity(text.len());
    text.chars().for_each(|c| escape(&mut out, c));
    out
}
