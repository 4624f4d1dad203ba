//! What the operators did during one step.

use std::fmt;

use orkestra_core::{ObjectRef, Request, json};
use orkestra_katalog::model::simulation::Verb;
use serde_json::Value;

/// One thing that an operator did.
pub struct Deed {
    /// The name of the operator.
    pub operator: String,
    /// Counted from 1 in each step.
    pub cycle: u32,
    pub what: What,
}

pub enum What {
    Wrote(Verb, ObjectRef),
    Emitted(Event),
    Called(Request),
    /// A reconcile over this CR ended with this error.
    Failed(ObjectRef, String),
    /// It still had work when the cycles ran out.
    Unsettled,
}

pub struct Event {
    pub regarding: ObjectRef,
    /// `Normal` or `Warning`.
    pub severity: String,
    pub reason: String,
    pub message: String,
}

impl Event {
    pub fn of(regarding: &ObjectRef, manifest: &Value) -> Self {
        let [severity, reason, message] =
            ["type", "reason", "note"].map(|key| json::text(manifest, &[key]).to_owned());
        Self { regarding: regarding.clone(), severity, reason, message }
    }
}

/// A verb as it is written.
pub fn word(verb: Verb) -> String {
    format!("{verb:?}").to_lowercase()
}

impl fmt::Display for Deed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "cycle {}: ", self.cycle)?;
        match &self.what {
            What::Wrote(verb, place) => write!(f, "{} {} {}", word(*verb), place.kind.plural, place.key()),
            What::Emitted(Event { regarding, severity, reason, message }) => {
                write!(f, "{severity} {reason} on {regarding}: {message}")
            }
            What::Called(request) => write!(f, "{} {}", request.method, without_credentials(&request.url)),
            What::Failed(cr, error) => write!(f, "{cr} failed: {error}"),
            What::Unsettled => write!(f, "`{}` is still at work", self.operator),
        }
    }
}

/// A URL without its login and query, which often hold a credential.
fn without_credentials(url: &str) -> String {
    url::Url::parse(url).map_or_else(|_| String::new(), |url| url.origin().ascii_serialization() + url.path())
}
