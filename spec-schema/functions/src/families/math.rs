//! Arithmetic: exact between integers, in floating point otherwise.

use serde_json::Value;

use crate::arguments::Arguments;
use crate::function::function;
use crate::number::Number;
use crate::{Error, Function, ResultType};

pub(super) fn functions() -> Vec<Function> {
    vec![
        function("add a b", ResultType::Number, "The sum.", ("{{ add .spec.replicas 1 }}", "4"), |a| {
            apply(a, i128::checked_add, |x, y| x + y)
        }),
        function("sub a b", ResultType::Number, "`a` minus `b`.", ("{{ sub .spec.replicas 1 }}", "2"), |a| {
            apply(a, i128::checked_sub, |x, y| x - y)
        }),
        function(
            "mul a b",
            ResultType::Number,
            "The product.",
            ("{{ mul .spec.replicas 0.5 }}", "1.5"),
            |a| apply(a, i128::checked_mul, |x, y| x * y),
        ),
        function(
            "div a b",
            ResultType::Number,
            "`a` divided by `b`, with its fraction; `toInt` drops that.",
            ("{{ div 7 2 }}", "3.5"),
            divide,
        ),
        function(
            "mod a b",
            ResultType::Number,
            "The remainder of `a` divided by `b`, with the sign of `a`.",
            ("{{ mod 7 2 }}", "1"),
            |a| {
                check_divisor(a)?;
                apply(a, i128::checked_rem, |x, y| x % y)
            },
        ),
        function(
            "min a b",
            ResultType::Number,
            "The smaller number.",
            ("{{ min .spec.replicas 2 }}", "2"),
            |a| a.number(0)?.min(a.number(1)?).value(),
        ),
        function(
            "max a b",
            ResultType::Number,
            "The larger number.",
            ("{{ max .spec.replicas 2 }}", "3"),
            |a| a.number(0)?.max(a.number(1)?).value(),
        ),
        function("abs a", ResultType::Number, "The absolute value.", ("{{ abs -4 }}", "4"), |a| {
            match a.number(0)? {
                Number::Integer(n) => Number::Integer(n.abs()).value(),
                Number::Float(x) => Number::Float(x.abs()).value(),
            }
        }),
        function(
            "clamp v low high",
            ResultType::Number,
            "`v`, limited to the range.",
            ("{{ clamp .spec.replicas 5 10 }}", "5"),
            |a| {
                let (low, high) = (a.number(1)?, a.number(2)?);
                if high.is_below(low) {
                    return Err(Error::other("the low bound is above the high one"));
                }
                a.number(0)?.max(low).min(high).value()
            },
        ),
    ]
}

fn apply(
    a: &Arguments,
    exact: fn(i128, i128) -> Option<i128>,
    float: fn(f64, f64) -> f64,
) -> Result<Value, Error> {
    match (a.number(0)?, a.number(1)?) {
        (Number::Integer(x), Number::Integer(y)) => {
            Number::Integer(exact(x, y).ok_or(Error::Overflow)?).value()
        }
        (x, y) => Number::Float(float(x.float(), y.float())).value(),
    }
}

fn check_divisor(a: &Arguments) -> Result<(), Error> {
    if a.number(1)?.float() == 0.0 { Err(Error::other("division by zero")) } else { Ok(()) }
}

fn divide(a: &Arguments) -> Result<Value, Error> {
    check_divisor(a)?;
    match (a.number(0)?, a.number(1)?) {
        (Number::Integer(x), Number::Integer(y)) if x % y == 0 => Number::Integer(x / y).value(),
        (x, y) => Number::Float(x.float() / y.float()).value(),
    }
}
