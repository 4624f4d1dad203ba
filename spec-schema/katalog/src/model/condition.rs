//! Conditions, as every `when`, `or` and `readyWhen` lists them.

use super::{Duration, ValueType, blocks, words};
use crate::{Spanned, Text};

/// A `when`, `or` or `readyWhen` list.
pub type Conditions = Vec<Spanned<Condition>>;

blocks! {
    /// A test of one value, or of the time. If it has several tests, all of them must be true.
    pub struct Condition {
        /// The value to test: a path such as `spec.size`, a JSONPath that starts with `$`, or a template.
        pub field: Option<Text>,
        /// The test, with its operand in `value`.
        pub operator: Option<Spanned<Operator>>,
        /// The operand of `operator`. Alone, it means `equals`.
        pub value: Option<Text>,
        /// Whether the value is present and not empty.
        pub exists: Option<bool>,
        /// Whether the value is missing or empty.
        pub not_exists: Option<bool>,
        /// The value is this text.
        pub equals: Option<Text>,
        /// The value is not this text.
        pub not_equals: Option<Text>,
        /// The value starts with this.
        pub prefix: Option<Text>,
        /// The value does not start with this.
        pub not_prefix: Option<Text>,
        /// The value ends with this.
        pub suffix: Option<Text>,
        /// The value does not end with this.
        pub not_suffix: Option<Text>,
        /// The value contains this.
        pub contains: Option<Text>,
        /// The value does not contain this.
        pub not_contains: Option<Text>,
        /// This regular expression matches somewhere in the value.
        pub regex: Option<Text>,
        /// The value is above this number.
        pub greater_than: Option<Text>,
        /// The value is below this number.
        pub less_than: Option<Text>,
        /// The value is at least this number.
        pub greater_than_or_equal: Option<Text>,
        /// The value is at most this number.
        pub less_than_or_equal: Option<Text>,
        /// The value is at least this number.
        pub min: Option<Text>,
        /// The value is at most this number.
        pub max: Option<Text>,
        /// The value is within `"low,high"`, ends included.
        pub between: Option<Text>,
        /// The value is outside `"low,high"`.
        pub not_between: Option<Text>,
        /// The value is one of these, separated by commas.
        pub r#in: Option<Text>,
        /// The value is none of these, separated by commas.
        pub not_in: Option<Text>,
        /// The time of day is within this window.
        pub time: Option<TimeWindow>,
        /// Today is one of these days.
        pub day_of_week: Option<DayOfWeek>,
        /// This five-field schedule fired within the last `duration`.
        pub cron: Option<Text>,
        /// How long the condition stays true each time `cron` fires.
        pub duration: Option<Duration>,
        /// Inverts the result.
        pub negate: bool,
        /// The type of the value, as documentation only. It does not change the test.
        pub value_type: Option<ValueType>,
    }

    /// A part of the day, ends included.
    pub struct TimeWindow {
        /// The start, as `HH:MM`.
        pub after: Option<Text>,
        /// The end, as `HH:MM`.
        pub before: Option<Text>,
    }

    /// Days of the week.
    pub struct DayOfWeek {
        /// Whether today is Monday to Friday.
        pub weekday: Option<bool>,
        /// Whether today is Saturday or Sunday.
        pub weekend: Option<bool>,
        /// Today is one of these.
        pub r#in: Vec<Day>,
        /// Today is none of these.
        pub not_in: Vec<Day>,
    }
}

words! {
    /// A day, by its English name in any case.
    #[schemars(extend("x-any-case" = true))]
    pub enum Day {
        /// Monday.
        Monday,
        /// Tuesday.
        Tuesday,
        /// Wednesday.
        Wednesday,
        /// Thursday.
        Thursday,
        /// Friday.
        Friday,
        /// Saturday.
        Saturday,
        /// Sunday.
        Sunday,
    }

    /// A test of a value.
    pub enum Operator {
        /// It is present and not empty.
        Exists,
        /// It is missing or empty.
        NotExists,
        /// It is `value`.
        Equals,
        /// It is not `value`.
        NotEquals,
        /// It starts with `value`.
        Prefix,
        /// It does not start with `value`.
        NotPrefix,
        /// It ends with `value`.
        Suffix,
        /// It does not end with `value`.
        NotSuffix,
        /// It contains `value`.
        Contains,
        /// It does not contain `value`.
        NotContains,
        /// The regular expression `value` matches somewhere in it.
        Regex,
        /// It is above `value`.
        Gt,
        /// It is below `value`.
        Lt,
        /// It is at least `value`.
        Gte,
        /// It is at most `value`.
        Lte,
        /// It is within `"low,high"`, ends included.
        Between,
        /// It is outside `"low,high"`.
        NotBetween,
        /// It is one of the comma-separated items of `value`.
        In,
        /// It is none of the comma-separated items of `value`.
        NotIn,
        /// Its type is `value`: `map`, `slice`, `string`, `number`, `bool` or `null`.
        TypeOf,
        /// It is a map.
        TypeMap,
        /// It is a list.
        TypeList,
        /// It is text.
        TypeString,
        /// It is a number.
        TypeNumber,
        /// It is a boolean.
        TypeBool,
        /// It is null.
        TypeNull,
        /// No other CR of this kind has the same value there.
        Unique,
    }
}

impl Condition {
    /// The comparisons that are written as keys of their own, such as `equals`.
    pub fn comparisons(&self) -> impl Iterator<Item = (Operator, &Text)> {
        let all = [
            (Operator::Equals, &self.equals),
            (Operator::NotEquals, &self.not_equals),
            (Operator::Prefix, &self.prefix),
            (Operator::NotPrefix, &self.not_prefix),
            (Operator::Suffix, &self.suffix),
            (Operator::NotSuffix, &self.not_suffix),
            (Operator::Contains, &self.contains),
            (Operator::NotContains, &self.not_contains),
            (Operator::Regex, &self.regex),
            (Operator::Gt, &self.greater_than),
            (Operator::Lt, &self.less_than),
            (Operator::Gte, &self.greater_than_or_equal),
            (Operator::Lte, &self.less_than_or_equal),
            (Operator::Gte, &self.min),
            (Operator::Lte, &self.max),
            (Operator::Between, &self.between),
            (Operator::NotBetween, &self.not_between),
            (Operator::In, &self.r#in),
            (Operator::NotIn, &self.not_in),
        ];
        all.into_iter().filter_map(|(operator, operand)| Some((operator, operand.as_ref()?)))
    }
}
