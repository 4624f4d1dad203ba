//! What the operators did during one step.

use std::fmt;

use orkestra_katalog::model::simulation::Verb;

use crate::action::{Action, RecordedEvent, WriteVerb};

/// An action, with who did it and when.
pub struct LoggedAction {
    /// The name of the operator.
    pub operator: String,
    /// Counted from 1 in each step.
    pub cycle: u32,
    pub action: Action,
}

/// The verb of `ops` that stands for a write.
pub fn verb_of(verb: WriteVerb) -> Verb {
    match verb {
        WriteVerb::Create => Verb::Create,
        WriteVerb::Update => Verb::Update,
        WriteVerb::Patch | WriteVerb::PatchStatus => Verb::Patch,
        WriteVerb::Delete => Verb::Delete,
    }
}

/// A verb as it is written.
pub fn word(verb: Verb) -> String {
    format!("{verb:?}").to_lowercase()
}

impl fmt::Display for LoggedAction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "cycle {}: ", self.cycle)?;
        match &self.action {
            Action::Wrote { verb, target, .. } => {
                write!(f, "{} {} {}", word(verb_of(*verb)), target.kind.plural, target.key())
            }
            Action::Emitted(RecordedEvent { regarding, severity, reason, message }) => {
                write!(f, "{severity} {reason} on {regarding}: {message}")
            }
            Action::Called(request) => write!(f, "{} {}", request.method, without_credentials(&request.url)),
            Action::Failed(cr, error) => write!(f, "{cr} failed: {error}"),
            Action::Unsettled => write!(f, "`{}` is still at work", self.operator),
        }
    }
}

/// A URL without its login and query, which often hold a credential.
fn without_credentials(url: &str) -> String {
    url::Url::parse(url).map_or_else(|_| String::new(), |url| url.origin().ascii_serialization() + url.path())
}
