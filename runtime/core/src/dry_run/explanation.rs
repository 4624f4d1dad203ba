//! The explanation of a dry run, as plain data. Its serialized form is the output of `orkestra explain -o json`.

use serde::Serialize;

/// Why a CR's reconcile goes as it does.
#[derive(Debug, Default, Serialize)]
pub struct Explanation {
    /// The name of the Katalog's entry.
    pub operator: String,
    /// The CR's kind and key.
    pub cr: String,
    /// How the reconcile ends.
    pub outcome: Summary,
    /// What it would write.
    pub changes: Vec<String>,
    /// The same without the fields that change in the CR.
    #[serde(skip)]
    pub public_changes: Vec<String>,
    /// The entries of `observe.events`.
    pub subscriptions: Vec<Item>,
    /// The gates of `preReconcile`.
    pub gates: Vec<Item>,
    /// The validation rules.
    pub rules: Vec<Item>,
    /// Each object that an entry names, and each entry that names none.
    pub children: Vec<Item>,
    /// Each repetition of each item of `patches`.
    pub patches: Vec<Item>,
    /// The status fields, and `readyWhen`.
    pub status: Vec<Item>,
    /// The events.
    pub events: Vec<Item>,
}

/// How a reconcile ends.
#[derive(Debug, Default, Serialize)]
pub struct Summary {
    /// In a word.
    pub state: State,
    /// Why; empty if it is ready.
    pub reason: String,
    /// What the runtime would log as a warning.
    pub notices: Vec<String>,
    /// Whether another reconcile would follow at once.
    pub again: bool,
}

/// How a reconcile ends, in a word.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum State {
    /// It succeeds, and `Ready` is true.
    Ready,
    /// It succeeds, and `Ready` is not true.
    NotReady,
    /// A child cannot be written yet.
    Waiting,
    /// It fails.
    Failed,
    /// A gate stops it.
    Gated,
    /// There is nothing to reconcile.
    Idle,
    /// Its result depends on something that was not done or cannot be known.
    #[default]
    NotEvaluated,
}

/// One gate, rule, child, field, event or subscription.
#[derive(Debug, Default, Serialize)]
pub struct Item {
    /// What it is.
    pub subject: String,
    /// Its `file:line:column`.
    pub location: Option<String>,
    /// Whether it passes, is wanted or is set. Absent if that cannot be evaluated.
    #[serde(rename = "holds")]
    pub is_true: Option<bool>,
    /// Its result, in words.
    #[serde(rename = "verdict")]
    pub result: String,
    /// Its `on`, if it has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub on: Option<On>,
    /// All of its conditions.
    pub conditions: Vec<Check>,
    /// For a child.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub child: Option<ChildState>,
    /// For an event whose conditions are true: whether its Event is recorded already.
    #[serde(rename = "told", skip_serializing_if = "Option::is_none")]
    pub is_recorded: Option<bool>,
    /// For an event: which of its Events the cluster has, in words.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub history: Option<String>,
}

/// An `on`, compared with the outcome of the reconcile.
#[derive(Debug, Serialize)]
pub struct On {
    /// The outcomes that it lists.
    pub wanted: Vec<String>,
    /// The outcomes that the reconcile has.
    pub actual: Vec<String>,
    /// Whether the two lists have an outcome in common.
    #[serde(rename = "holds")]
    pub is_true: bool,
}

/// The state of a child.
#[derive(Debug, Serialize)]
pub struct ChildState {
    /// Whether its conditions are true.
    pub wanted: bool,
    /// Whether it is in the cluster now.
    pub exists: bool,
    /// Whether it needs no write; absent if the reconcile did not get that far.
    pub current: Option<bool>,
    /// Whether it would be ready after the reconcile; absent if that was not evaluated.
    pub ready: Option<bool>,
    /// Why it cannot be written yet.
    #[serde(rename = "held")]
    pub waiting: Option<String>,
}

/// One condition, with the values that it compared.
#[derive(Debug, Serialize)]
pub struct Check {
    /// The list that it is in, such as `when` or `or`.
    pub clause: String,
    /// Its `file:line:column`.
    pub location: String,
    /// Its `field`, as written.
    pub field: String,
    /// The field's value as JSON text; absent if it is missing.
    pub value: Option<String>,
    /// What it asks of the value, with the operands.
    pub test: String,
    /// The same without the operands that templates compute from private values.
    #[serde(skip)]
    pub(crate) public_test: String,
    #[serde(skip)]
    pub(crate) has_public_value: bool,
    /// Absent if it cannot be evaluated.
    #[serde(rename = "holds")]
    pub is_true: Option<bool>,
    /// Why it cannot be evaluated.
    pub error: Option<String>,
}

impl Item {
    pub(crate) fn new(subject: impl ToString, is_true: Option<bool>, result: impl Into<String>) -> Self {
        Self { subject: subject.to_string(), is_true, result: result.into(), ..Self::default() }
    }
}

impl Explanation {
    /// Visits every text that a CR, an Event or a Katalog can influence.
    pub(crate) fn each_text(&mut self, visit: impl FnMut(&mut String)) {
        let Self { cr, operator, subscriptions, gates, rules, children, patches, status, events, .. } = self;
        let mut texts = vec![cr, operator];
        for item in [subscriptions, gates, rules, children, patches, status, events].into_iter().flatten() {
            texts.extend([&mut item.subject, &mut item.result]);
            texts.extend(item.location.iter_mut().chain(&mut item.history));
            texts.extend(item.child.iter_mut().flat_map(|child| &mut child.waiting));
            for check in &mut item.conditions {
                texts.extend([
                    &mut check.location,
                    &mut check.field,
                    &mut check.test,
                    &mut check.public_test,
                ]);
                texts.extend(check.value.iter_mut().chain(&mut check.error));
            }
        }
        texts.into_iter().for_each(visit);
    }
}
