//! The operators of a condition.

use std::cmp::Ordering;

use orkestra_katalog::model::Operator;
use orkestra_template::to_text;
use regex::{Regex, RegexBuilder};
use serde_json::Value;

const TYPE_NAMES: [&str; 6] = ["map", "slice", "string", "number", "bool", "null"];
const REGEX_SIZE_LIMIT: usize = 1 << 20;

/// How a value is compared.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Comparison(pub Operator);

/// What a value is compared with, parsed for its operator.
#[derive(Debug, Clone)]
pub(crate) enum Operand {
    Text(String),
    List(Vec<String>),
    Pattern(Regex),
    Number(Number),
    Range(Number, Number),
}

/// Integers are kept whole, since a float cannot tell large ones apart.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Number {
    exact: Option<i128>,
    value: f64,
}

impl Comparison {
    /// The operand that a template gave. A list serves for `in`, item by item, and as a range.
    pub fn computed_operand(self, value: &Value) -> Result<Operand, String> {
        let texts = |items: &[Value]| items.iter().map(|item| to_text(item).into_owned()).collect::<Vec<_>>();
        match (self.0, value) {
            (Operator::In | Operator::NotIn, Value::Array(items)) => Ok(Operand::List(texts(items))),
            (Operator::In | Operator::NotIn, Value::Null) => Ok(Operand::List(Vec::new())),
            (Operator::Between | Operator::NotBetween, Value::Array(ends)) => {
                self.operand(&texts(ends).join(","))
            }
            _ => self.operand(&to_text(value)),
        }
    }

    pub fn operand(self, text: &str) -> Result<Operand, String> {
        let shown = || crate::json::shorten(text, 80);
        let number = |text: &str| {
            Number::leading(text)
                .ok_or_else(|| format!("{:?} is not a number", crate::json::shorten(text, 80)))
        };
        Ok(match self.0 {
            Operator::In | Operator::NotIn => {
                Operand::List(text.split(',').map(|item| item.trim().to_owned()).collect())
            }
            Operator::Regex => {
                let pattern = RegexBuilder::new(text).size_limit(REGEX_SIZE_LIMIT).build().map_err(|error| {
                    let cause = error.to_string();
                    let cause = cause.lines().last().unwrap_or_default().trim_start_matches("error: ");
                    format!("{:?} is not a regular expression: {cause}", shown())
                });
                Operand::Pattern(pattern?)
            }
            Operator::Gt | Operator::Lt | Operator::Gte | Operator::Lte => Operand::Number(number(text)?),
            Operator::Between | Operator::NotBetween => match text.split(',').collect::<Vec<_>>()[..] {
                [low, high] => Operand::Range(number(low)?, number(high)?),
                _ => {
                    return Err(format!(
                        "{:?} is not a range: write two numbers with a comma between them",
                        shown()
                    ));
                }
            },
            Operator::TypeOf if !TYPE_NAMES.contains(&text) => {
                return Err(format!("{:?} is not a type: use one of {}", shown(), TYPE_NAMES.join(", ")));
            }
            _ => Operand::Text(text.to_owned()),
        })
    }

    pub fn holds(self, value: &Value, operand: &Operand, strict: bool) -> bool {
        // These need no text, which for a long list takes long to print.
        match (self.0, operand) {
            (Operator::Exists, _) => return !value.is_null() && value != "",
            (Operator::NotExists, _) => return value.is_null() || value == "",
            (Operator::TypeOf, Operand::Text(name)) => return type_name(value) == name,
            (Operator::TypeMap, _) => return value.is_object(),
            (Operator::TypeList, _) => return value.is_array(),
            (Operator::TypeString, _) => return value.is_string(),
            (Operator::TypeNumber, _) => return value.is_number(),
            (Operator::TypeBool, _) => return value.is_boolean(),
            (Operator::TypeNull, _) => return value.is_null(),
            _ => {}
        }
        let text = to_text(value);
        if strict && value.is_null() {
            return self.0 == Operator::NotEquals;
        }
        let number = if strict { Number::whole(&text) } else { Number::leading(&text) };
        match operand {
            Operand::Pattern(pattern) => pattern.is_match(&text),
            Operand::Number(bound) => {
                let number = number.or((!strict).then_some(Number { exact: Some(0), value: 0.0 }));
                number.map(|number| number.compare(*bound)).is_some_and(|order| match self.0 {
                    Operator::Gt => order.is_gt(),
                    Operator::Lt => order.is_lt(),
                    Operator::Gte => order.is_ge(),
                    _ => order.is_le(),
                })
            }
            Operand::Range(low, high) => number.is_some_and(|number| {
                let inside = number.compare(*low).is_ge() && number.compare(*high).is_le();
                inside == (self.0 == Operator::Between)
            }),
            Operand::List(items) => items.iter().any(|item| *item == text) == (self.0 == Operator::In),
            Operand::Text(operand) => self.holds_as_text(&text, operand),
        }
    }

    fn holds_as_text(self, text: &str, operand: &str) -> bool {
        match self.0 {
            Operator::NotEquals => text != operand,
            Operator::Prefix => text.starts_with(operand),
            Operator::NotPrefix => !text.starts_with(operand),
            Operator::Suffix => text.ends_with(operand),
            Operator::NotSuffix => !text.ends_with(operand),
            Operator::Contains => text.contains(operand),
            Operator::NotContains => !text.contains(operand),
            _ => text == operand,
        }
    }
}

/// The format's name for the type of a value.
pub(crate) fn type_name(value: &Value) -> &'static str {
    match value {
        Value::Object(_) => "map",
        Value::Array(_) => "slice",
        Value::String(_) => "string",
        Value::Number(_) => "number",
        Value::Bool(_) => "bool",
        Value::Null => "null",
    }
}

impl std::fmt::Display for Number {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.exact {
            Some(exact) => write!(f, "{exact}"),
            None => write!(f, "{}", self.value),
        }
    }
}

impl Number {
    fn whole(text: &str) -> Option<Self> {
        let text = text.trim();
        let value = text.parse().ok().filter(|value: &f64| value.is_finite())?;
        Some(Self { exact: text.parse().ok(), value })
    }

    /// The number that the text starts with: `10Gi` is 10.
    fn leading(text: &str) -> Option<Self> {
        const LONGEST: usize = 64;
        let text = text.trim();
        let numeric = text.bytes().take(LONGEST).take_while(|byte| b"0123456789+-.eE".contains(byte)).count();
        (1..=numeric).rev().find_map(|end| Self::whole(&text[..end]))
    }

    fn compare(self, other: Self) -> Ordering {
        match (self.exact, other.exact) {
            (Some(a), Some(b)) => a.cmp(&b),
            _ => self.value.partial_cmp(&other.value).unwrap_or(Ordering::Equal),
        }
    }
}
