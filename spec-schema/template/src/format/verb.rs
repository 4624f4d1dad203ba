//! Applies one `printf` verb to one value.

use serde_json::Value;

use super::escape;
use crate::error::BareError;
use crate::float;
use crate::limits::{Budget, check_size};
use crate::value::{Numeric, sorted};

/// The flags, width and precision of a directive.
#[derive(Clone, Copy, Default)]
pub(super) struct Spec {
    pub alternate: bool,
    pub zeros: bool,
    pub plus: bool,
    pub left: bool,
    pub space: bool,
    /// `%#v`
    pub go_syntax: bool,
    pub width: usize,
    pub precision: Option<usize>,
}

impl Spec {
    fn sign(self, negative: bool) -> &'static str {
        match self {
            _ if negative => "-",
            Spec { plus: true, .. } => "+",
            Spec { space: true, .. } => " ",
            _ => "",
        }
    }

    /// How many digits fill the width after `sign`, if it is to be filled with zeros.
    fn zero_filled(self, sign: &str) -> usize {
        if self.zeros && !self.left { self.width.saturating_sub(sign.len()) } else { 0 }
    }

    fn truncate(self, text: &str) -> &str {
        self.precision.and_then(|count| text.char_indices().nth(count)).map_or(text, |(end, _)| &text[..end])
    }
}

pub(super) fn type_name(value: &Value) -> &'static str {
    match value {
        Value::Null => "<nil>",
        Value::Bool(_) => "bool",
        Value::Number(number) if number.is_f64() => "float64",
        Value::Number(_) => "int64",
        Value::String(_) => "string",
        Value::Array(_) => "[]interface {}",
        Value::Object(_) => "map[string]interface {}",
    }
}

/// Output that stays within the limits.
pub(super) struct Writer<'a> {
    pub out: String,
    pub budget: &'a mut Budget,
}

impl Writer<'_> {
    pub fn push(&mut self, text: &str) -> Result<(), BareError> {
        check_size("the result", self.out.len() + text.len())?;
        self.out.push_str(text);
        Ok(())
    }

    fn pad(&mut self, text: &str, spec: Spec) -> Result<(), BareError> {
        let fill = if spec.zeros && !spec.left { "0" } else { " " };
        let padding = fill.repeat(spec.width.saturating_sub(text.chars().count()));
        let (first, second) = if spec.left { (text, &*padding) } else { (&*padding, text) };
        self.push(first)?;
        self.push(second)
    }

    pub fn argument(&mut self, value: &Value, verb: char, spec: Spec) -> Result<(), BareError> {
        let spec = match verb {
            'v' => Spec { go_syntax: spec.alternate, alternate: false, plus: false, ..spec },
            _ => spec,
        };
        match (value, verb) {
            (_, 'T') => self.pad(spec.truncate(type_name(value)), spec),
            (Value::Null, 'q') => self.pad("\"\"", spec),
            (Value::Null, _) => self.pad("", Spec { zeros: false, ..spec }),
            _ => self.value(value, verb, spec),
        }
    }

    /// The verb applies to each element of a list, and to each key and value of a map.
    pub fn value(&mut self, value: &Value, verb: char, spec: Spec) -> Result<(), BareError> {
        self.budget.steps(1)?;
        let (separator, close) = if spec.go_syntax { (", ", "}") } else { (" ", "]") };
        match value {
            Value::Null => self.push(if spec.go_syntax { "interface {}(nil)" } else { "<nil>" }),
            Value::Array(items) => {
                self.push(if spec.go_syntax { "[]interface {}{" } else { "[" })?;
                for (at, item) in items.iter().enumerate() {
                    self.push(if at > 0 { separator } else { "" })?;
                    self.value(item, verb, spec)?;
                }
                self.push(close)
            }
            Value::Object(map) => {
                self.push(if spec.go_syntax { "map[string]interface {}{" } else { "map[" })?;
                for (at, (key, item)) in sorted(map).into_iter().enumerate() {
                    self.push(if at > 0 { separator } else { "" })?;
                    self.budget.bytes(key.len())?;
                    self.scalar(&key.as_str().into(), verb, spec)?;
                    self.push(":")?;
                    self.value(item, verb, spec)?;
                }
                self.push(close)
            }
            _ => self.scalar(value, verb, spec),
        }
    }

    fn scalar(&mut self, value: &Value, verb: char, spec: Spec) -> Result<(), BareError> {
        let text = match value {
            Value::Bool(flag) if matches!(verb, 's' | 'q') => string(&flag.to_string(), verb, spec),
            Value::Bool(flag) => matches!(verb, 't' | 'v').then(|| flag.to_string()),
            Value::String(text) => {
                if matches!(verb, 'q' | 'x' | 'X') || spec.go_syntax {
                    self.budget.escape(text)?;
                }
                string(text, verb, spec)
            }
            Value::Number(number) => match number.into() {
                Numeric::Integer(number) => integer(number, verb, spec),
                Numeric::Float(number) => {
                    // Exact digits are slow to find.
                    self.budget.steps(spec.precision.unwrap_or(0).min(float::MAX_DIGITS))?;
                    real(number, verb, spec)
                }
            },
            _ => None,
        };
        let Some(text) = text else {
            self.push(&format!("%!{verb}({}=", type_name(value)))?;
            self.scalar(value, 'v', spec)?;
            return self.push(")");
        };
        // A number has placed its own zeros, after its sign.
        let zeros = spec.zeros && (!value.is_number() || matches!(verb, 'c' | 'q'));
        self.pad(&text, Spec { zeros, ..spec })
    }
}

fn string(text: &str, verb: char, spec: Spec) -> Option<String> {
    let short = spec.truncate(text);
    Some(match verb {
        'v' if spec.go_syntax => escape::quote(short, '"', false),
        'v' | 's' => short.to_owned(),
        'q' if spec.alternate && escape::can_backquote(short) => format!("`{short}`"),
        'q' => escape::quote(short, '"', spec.plus),
        'x' | 'X' => {
            let mut out = String::new();
            for (at, byte) in text.bytes().take(spec.precision.unwrap_or(usize::MAX)).enumerate() {
                out.push_str(if spec.space && at > 0 { " " } else { "" });
                out.push_str(if spec.alternate && (spec.space || at == 0) { "0x" } else { "" });
                escape::push_hex(&mut out, byte.into(), 2, false);
            }
            if verb == 'X' { out.to_ascii_uppercase() } else { out }
        }
        _ => return None,
    })
}

fn zero_padded(digits: &str, length: usize) -> String {
    "0".repeat(length.saturating_sub(digits.len())) + digits
}

fn integer(number: i128, verb: char, spec: Spec) -> Option<String> {
    let character = u32::try_from(number).ok().and_then(char::from_u32);
    let shown = || character.unwrap_or(char::REPLACEMENT_CHARACTER).to_string();
    let magnitude = number.unsigned_abs();
    let (digits, prefix) = match verb {
        'v' | 'd' => (magnitude.to_string(), ""),
        'b' => (format!("{magnitude:b}"), "0b"),
        'o' | 'O' => (format!("{magnitude:o}"), "0"),
        'x' => (format!("{magnitude:x}"), "0x"),
        'X' => (format!("{magnitude:X}"), "0X"),
        'c' => return Some(shown()),
        'q' => return Some(escape::quote(&shown(), '\'', spec.plus)),
        'U' => {
            let code = zero_padded(&format!("{:X}", number as u64), spec.precision.unwrap_or(0).max(4));
            return Some(match character.filter(|c| spec.alternate && escape::is_printable(*c)) {
                Some(c) => format!("U+{code} '{c}'"),
                None => format!("U+{code}"),
            });
        }
        _ => return None,
    };
    if spec.precision == Some(0) && number == 0 {
        return Some(String::new());
    }
    let sign = spec.sign(number < 0);
    let digits = zero_padded(&digits, spec.precision.unwrap_or(spec.zero_filled(sign)));
    let prefix = if spec.alternate && !(prefix == "0" && digits.starts_with('0')) { prefix } else { "" };
    Some([sign, if verb == 'O' { "0o" } else { "" }, prefix, &digits].concat())
}

fn real(number: f64, verb: char, spec: Spec) -> Option<String> {
    let magnitude = number.abs();
    let mut digits = match verb {
        'v' | 'g' | 'G' => float::general(magnitude, spec.precision),
        'e' | 'E' => float::scientific(magnitude, spec.precision.unwrap_or(6)),
        'f' | 'F' => float::fixed(magnitude, spec.precision.unwrap_or(6)),
        _ => return None,
    };
    if spec.alternate {
        let significant = if matches!(verb, 'v' | 'g' | 'G') { spec.precision.unwrap_or(6) } else { 0 };
        digits = float::with_point(&digits, significant);
    }
    if verb.is_ascii_uppercase() {
        digits.make_ascii_uppercase();
    }
    let sign = spec.sign(number.is_sign_negative());
    Some(format!("{sign}{}", zero_padded(&digits, spec.zero_filled(sign))))
}
