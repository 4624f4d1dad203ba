//! The operators of a condition.

use std::cmp::Ordering;
use std::time::Duration;

use orkestra_functions::{PatternCost, billionths, type_name};
use orkestra_katalog::model::Operator;
use orkestra_katalog::parse_duration;
use orkestra_template::to_text;
use regex::{Regex, RegexBuilder};
use serde_json::Value;

const TYPE_NAMES: [&str; 6] = ["map", "slice", "string", "number", "bool", "null"];
const REGEX_SIZE_LIMIT: usize = 1 << 20;

/// How a value is compared.
#[derive(Debug, Clone, Copy)]
pub struct Comparison(pub Operator);

/// What a value is compared with, parsed for its operator.
#[derive(Debug, Clone)]
pub enum Operand {
    Text(String),
    List(Vec<String>),
    Pattern(Regex, PatternCost),
    Number(Number),
    Range(Box<[Number; 2]>),
}

impl Operand {
    /// What it has cost to parse, in the steps of a template.
    pub(super) fn steps_to_make(&self) -> usize {
        if let Self::Pattern(_, cost) = self { cost.to_compile() } else { 0 }
    }

    pub(super) fn steps_to_compare(&self, value: &Value) -> usize {
        match self {
            Self::Pattern(_, cost) => 1 + cost.to_search(to_text(value).len()),
            Self::List(items) => 1 + items.len() / 8,
            _ => 1,
        }
    }
}

/// A number in a comparison. An integer is also kept exactly, since a float cannot tell large ones apart.
#[derive(Debug, Clone)]
pub struct Number {
    text: Box<str>,
    exact: Option<i128>,
    value: f64,
    /// In billionths. `30m` is both a quantity and a duration, and the other side decides.
    quantity: Option<i128>,
    duration: Option<Duration>,
    is_bare: bool,
    has_unit: bool,
}

impl Comparison {
    /// The operand that a template gave. A list serves for `in`, item by item, and as a range.
    pub(crate) fn computed_operand(self, value: &Value) -> Result<Operand, String> {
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
            Number::read(text).ok_or_else(|| format!("{:?} is not a number", crate::json::shorten(text, 80)))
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
                Operand::Pattern(pattern?, PatternCost::of(text))
            }
            Operator::Gt | Operator::Lt | Operator::Gte | Operator::Lte => Operand::Number(number(text)?),
            Operator::Between | Operator::NotBetween => match text.split(',').collect::<Vec<_>>()[..] {
                [low, high] => Operand::Range(Box::new([number(low)?, number(high)?])),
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

    pub fn is_true(self, value: &Value, operand: &Operand, strict: bool) -> bool {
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
        match operand {
            Operand::Pattern(pattern, _) => pattern.is_match(&text),
            Operand::Number(bound) => {
                let number = Number::read(&text).or_else(|| Number::read("0").filter(|_| !strict));
                let order = number.and_then(|number| number.compare(bound, strict, bound.has_unit));
                order.is_some_and(|order| match self.0 {
                    Operator::Gt => order.is_gt(),
                    Operator::Lt => order.is_lt(),
                    Operator::Gte => order.is_ge(),
                    _ => order.is_le(),
                })
            }
            Operand::Range(ends) => {
                let [low, high] = &**ends;
                let number = Number::read(&text);
                let order = |end| number.as_ref()?.compare(end, strict, low.has_unit || high.has_unit);
                order(low)
                    .zip(order(high))
                    .is_some_and(|(low, high)| (low.is_ge() && high.is_le()) == (self.0 == Operator::Between))
            }
            Operand::List(items) => items.iter().any(|item| *item == text) == (self.0 == Operator::In),
            Operand::Text(operand) => self.compare_text(&text, operand),
        }
    }

    fn compare_text(self, text: &str, operand: &str) -> bool {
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

impl std::fmt::Display for Number {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.text)
    }
}

impl Number {
    /// The number that the text starts with, and its size if the rest is a unit.
    pub(super) fn read(text: &str) -> Option<Self> {
        const LONGEST: usize = 64;
        let text = text.trim();
        let finite = |text: &str| text.parse().ok().filter(|value: &f64| value.is_finite());
        let numeric = text.bytes().take(LONGEST).take_while(|byte| b"0123456789+-.eE".contains(byte)).count();
        let mut ends = [text.len()].into_iter().chain((1..=numeric).rev());
        let (digits, value) = match text {
            // As Prometheus writes them. With no digits, a validation rule does not take them for numbers.
            "+Inf" => ("", f64::INFINITY),
            "-Inf" => ("", f64::NEG_INFINITY),
            _ => ends.find_map(|end| Some((&text[..end], finite(&text[..end])?)))?,
        };
        let (quantity, duration) = (billionths(text), parse_duration(text).ok());
        let is_bare = digits.len() == text.len();
        let has_unit = !is_bare && (quantity.is_some() || duration.is_some());
        Some(Self {
            text: text.into(),
            exact: digits.parse().ok(),
            value,
            quantity,
            duration,
            is_bare,
            has_unit,
        })
    }

    /// Whether the text is a number, a quantity or a duration from end to end.
    pub fn is_whole(text: &str) -> bool {
        Self::read(text).is_some_and(|number| number.is_bare || number.has_unit)
    }

    /// A validation rule (`strict`) never ignores a unit. If one of its bounds has a unit, a bare number is
    /// read as a quantity too.
    fn compare(&self, bound: &Self, strict: bool, bounds_have_unit: bool) -> Option<Ordering> {
        let by_size = || {
            let quantities = self.quantity.zip(bound.quantity).map(|(a, b)| a.cmp(&b));
            quantities.or_else(|| Some(self.duration?.cmp(&bound.duration?)))
        };
        let by_digits = || match (self.exact, bound.exact) {
            (Some(a), Some(b)) => Some(a.cmp(&b)),
            _ => self.value.partial_cmp(&bound.value),
        };
        match strict {
            true if bounds_have_unit => by_size(),
            true => by_digits().filter(|_| self.is_bare),
            false if self.has_unit && bound.has_unit => by_size().or_else(by_digits),
            false => by_digits(),
        }
    }
}
