//! What notes take and give, for checks that run before there is data.

use std::borrow::Cow;

use serde_json::Value;

use super::{Host, Note};

/// The type of a note's result.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ResultType {
    Text,
    Integer,
    Number,
    Boolean,
    List,
    Map,
}

const RESULTS: [(ResultType, &str); 6] = [
    (
        ResultType::Text,
        "toLower toUpper trimSpace trim trimPrefix trimSuffix replace repeat join concat truncate \
         truncateName quote indent nindent camelToKebab slugify repoSlug domainHost domainBare regexFind \
         regexReplace toString typeOf asString toJson toJSON toYaml toBase64 fromBase64 sha256sum \
         randomAlphanumeric randomHex randomBase64 uuidv4",
    ),
    (
        ResultType::Integer,
        "len listLen toInt desiredReplicas readyReplicas availableReplicas updatedReplicas semverCompare",
    ),
    (ResultType::Number, "add sub mul div mod min max abs clamp toFloat"),
    (
        ResultType::Boolean,
        "empty notEmpty contains hasPrefix hasSuffix regexMatch toBool typeMap typeList typeString typeNumber \
         typeBool typeNull listHas semverValid semverConstraint cidrContains ipValid ipIsPrivate isExpired \
         ready resourceExists isTerminating hasLabel hasAnnotation hasCondition allReplicasReady \
         rolloutComplete jobSucceeded jobFailed pvcBound",
    ),
    (ResultType::List, "split regexFindAll list append uniqBy asList mapKeys mapValues"),
    (ResultType::Map, "dict asMap"),
];

impl Note {
    /// The type of its result, if that does not depend on its arguments.
    pub fn gives(&self) -> Option<ResultType> {
        let listed = RESULTS.iter().find(|(_, names)| names.split(' ').any(|name| name == self.name));
        listed.map(|(gives, _)| *gives).or((self.family == "Checks").then_some(ResultType::Boolean))
    }
}

/// A world in which nothing happens.
struct Still;

impl Host for Still {
    fn now(&self) -> jiff::Timestamp {
        jiff::Timestamp::UNIX_EPOCH
    }

    fn fill_random(&self, bytes: &mut [u8]) {
        bytes.fill(0);
    }

    fn operates(&self, _: &str, _: &str) -> bool {
        false
    }
}

/// The position of the argument that a note refuses, and what it wants there.
///
/// The note itself is asked, so that no list of parameter types can disagree with it.
pub fn refused_argument(id: usize, arguments: Vec<Value>) -> Option<(usize, String)> {
    let arguments: Vec<_> = arguments.into_iter().map(Cow::Owned).collect();
    let error = super::call(id, &arguments, &Still).err()?;
    let (number, rest) = error.strip_prefix("argument ")?.split_once(' ')?;
    let (wanted, _) = rest.split_once("must be ")?.1.split_once(", not ")?;
    Some((number.parse::<usize>().ok()?.checked_sub(1)?, wanted.to_owned()))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::notes::{all, call};

    #[test]
    fn notes_give_the_types_that_are_listed() {
        for name in RESULTS.iter().flat_map(|(_, names)| names.split(' ')) {
            assert!(all().iter().any(|note| note.name == name), "{name}");
        }
        for (id, note) in all().iter().enumerate() {
            let Some(gives) = note.gives() else { continue };
            for sample in [json!(null), json!(1), json!("1"), json!([1]), json!({"a": 1})] {
                let arguments = vec![Cow::Borrowed(&sample); note.parameters.len()];
                let Ok(result) = call(id, &arguments, &Still) else { continue };
                let fits = match gives {
                    ResultType::Text => result.is_string(),
                    ResultType::Integer => result.is_i64(),
                    ResultType::Number => result.is_number(),
                    ResultType::Boolean => result.is_boolean(),
                    ResultType::List => result.is_array(),
                    ResultType::Map => result.is_object(),
                };
                assert!(fits, "{} of {sample} gives {result}", note.name);
            }
        }
    }
}
