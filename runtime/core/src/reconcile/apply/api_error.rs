//! Interprets the API server's errors for the write of a child. For most of them it has no code, only a message.

use serde_json::Value;

use crate::expr::without_values;
use crate::reconcile::context::Context;
use crate::reconcile::outcome::{Abort, ReconcileError};
use crate::{ApiError, ObjectRef};

const STATEFUL_SET: &str = "updates to statefulset spec";

/// Why the API server rejected an apply.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum ApplyError {
    /// The object that we meant has been deleted or changed.
    Stale,
    /// The apply would change an immutable field.
    Immutable,
    /// The result of the merge is not valid.
    Invalid,
    Other,
}

pub(super) fn classify(error: &ApiError) -> ApplyError {
    const IMMUTABLE: [&str; 6] = [
        "immutable",
        "may not change",
        "cannot change",
        STATEFUL_SET,
        "may not be changed",
        "cannot be changed",
    ];
    // A name or a value may contain the same words, and must not get a child replaced.
    let details = without_values(details(error));
    let says = |words: &str| details.contains(words);
    match error.code {
        409 if !says("Apply failed with") => ApplyError::Stale,
        422 if says("metadata.uid") => ApplyError::Stale,
        422 if IMMUTABLE.into_iter().any(says) => ApplyError::Immutable,
        422 => ApplyError::Invalid,
        _ => ApplyError::Other,
    }
}

/// Whether a dry-run creation has failed for another reason than a clash with the object that still exists.
pub(super) fn would_fail_once_deleted(error: &ApiError) -> bool {
    let clashes =
        ["already allocated", "exceeded quota"].into_iter().any(|words| details(error).contains(words));
    error.code != 409 && !clashes
}

/// The server's message, without the name of the object that it starts with.
pub(super) fn details(error: &ApiError) -> &str {
    error.message.split_once(" is invalid: ").map_or(&error.message, |(_, details)| details)
}

/// For a StatefulSet the server lists only the fields that may change, so we name the others that would.
pub(super) fn name_immutable_fields(details: &str, live: &Value, manifest: &Value) -> String {
    let immutable: Vec<_> = (manifest["spec"].as_object().into_iter().flatten())
        .filter(|(key, wanted)| {
            !details.contains(&format!("'{key}'")) && !includes(&live["spec"][key], wanted)
        })
        .map(|(key, _)| format!("spec.{key}"))
        .collect();
    if details.contains(STATEFUL_SET) && !immutable.is_empty() {
        format!("{}: field is immutable", immutable.join(", "))
    } else {
        details.to_owned()
    }
}

/// Whether `live` is `wanted` except for what the server has defaulted.
fn includes(live: &Value, wanted: &Value) -> bool {
    match (live, wanted) {
        (_, Value::Object(wanted)) => wanted.iter().all(|(key, wanted)| includes(&live[key], wanted)),
        (Value::Array(live), Value::Array(wanted)) => {
            live.len() == wanted.len() && live.iter().zip(wanted).all(|(live, wanted)| includes(live, wanted))
        }
        _ => live == wanted,
    }
}

/// Adds a rejected write to the report, and returns its error.
pub(super) fn report_rejected(
    ctx: &mut Context<'_>,
    verb: &str,
    object_ref: &ObjectRef,
    error: &ApiError,
) -> Abort {
    ctx.report.schema_may_be_stale |= !object_ref.kind.built_in;
    ctx.report.refused.extend((!error.is_outage()).then(|| object_ref.clone()));
    // The API server quotes the values that it got, which a template may have computed from a secret.
    let details = details(error);
    let details = if ctx.scope.secrets.is_empty() { details.into() } else { without_values(details) };
    Abort::Failed(ReconcileError::of_write(&details, format!("cannot {verb} {object_ref}: {details}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn errors_are_classified_by_the_servers_words_and_not_by_names_or_values() {
        for (code, message, expected) in [
            (409, "the object has been modified", ApplyError::Stale),
            (409, "Apply failed with 1 conflict", ApplyError::Other),
            (
                422,
                r#"Job "a" is invalid: spec.template: Invalid value: "b": field is immutable"#,
                ApplyError::Immutable,
            ),
            (
                422,
                r#"Job "immutable" is invalid: spec.a: Invalid value: "immutable": too long"#,
                ApplyError::Invalid,
            ),
        ] {
            assert_eq!(classify(&ApiError { code, message: message.into() }), expected, "{message}");
        }
    }
}
