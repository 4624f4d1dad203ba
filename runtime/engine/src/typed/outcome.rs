//! What a reconciler has decided.

use std::time::Duration;

use orkestra_core::reconciler::{Decision, DesiredChild};
use serde::Serialize;
use serde_json::Value;

use super::context::title;
use super::failure::Failure;

/// What should exist for a CR. The runtime writes only what differs.
///
/// ```
/// # use std::time::Duration;
/// # use serde_json::json;
/// let outcome = orkestra::Outcome::new()
///     .with_child(json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "worker"}}))
///     .with_status(json!({"account": "worker"}))
///     .with_requeue(Duration::from_secs(600));
/// # assert_eq!(outcome.children().len(), 1);
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct Outcome {
    children: Vec<Value>,
    status: Value,
    requeue: Option<Duration>,
    waiting_for: Option<String>,
    /// The first value that could not be serialized. It fails the reconcile later, so that the builder
    /// methods need no `?`.
    unserializable: Option<String>,
}

impl Outcome {
    /// A success with no children. Children of earlier reconciles that are not added again are deleted.
    ///
    /// ```
    /// assert!(orkestra::Outcome::new().children().is_empty());
    /// ```
    pub fn new() -> Self {
        Self::default()
    }

    /// Neither a success nor a failure: `Ready` is false with this message, nothing is deleted, and
    /// the children that are added are still written. The next reconcile comes with a change or a requeue.
    ///
    /// ```
    /// # use std::time::Duration;
    /// let outcome = orkestra::Outcome::waiting("the snapshot is being restored").with_requeue(Duration::from_secs(10));
    /// # assert!(outcome.waiting_for().is_some());
    /// ```
    pub fn waiting(message: impl Into<String>) -> Self {
        Self { waiting_for: Some(message.into()), ..Self::default() }
    }

    /// Adds a child: a `k8s-openapi` type, a custom resource, or JSON with `apiVersion`, `kind` and
    /// `metadata.name`. Its kind must be in the entry's `reconcile.managedResources`. Without a
    /// namespace it goes into the CR's.
    ///
    /// Set only the fields that you care about, and do not return an object as it was read.
    ///
    /// ```
    /// use orkestra::k8s_openapi::api::core::v1::ConfigMap;
    ///
    /// let mut settings = ConfigMap::default();
    /// settings.metadata.name = Some("settings".into());
    /// let outcome = orkestra::Outcome::new().with_child(settings);
    /// # assert_eq!(outcome.children()[0]["kind"], "ConfigMap");
    /// ```
    pub fn with_child(mut self, child: impl Serialize) -> Self {
        let child = self.serialize(child, "a child");
        self.children.push(child);
        self
    }

    /// Adds each of these as [`Self::with_child`] does; an `Option` serves for a child that may be absent.
    ///
    /// ```
    /// # use serde_json::json;
    /// let account = |name| json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name}});
    /// let outcome = orkestra::Outcome::new().with_children(["reader", "writer"].map(account));
    /// # assert_eq!(outcome.children().len(), 2);
    /// ```
    pub fn with_children(self, children: impl IntoIterator<Item = impl Serialize>) -> Self {
        children.into_iter().fold(self, Self::with_child)
    }

    /// Adds fields of the CR's status. They are merged into the stored ones, and a null removes one.
    /// Conditions are merged by their type. The Katalog's `emit` sees the result.
    ///
    /// ```
    /// let outcome = orkestra::Outcome::new().with_status(serde_json::json!({"phase": "Serving"}));
    /// # let outcome = outcome.with_status(serde_json::json!({"more": 1}));
    /// # assert_eq!(outcome.status()["phase"], "Serving");
    /// ```
    pub fn with_status(mut self, status: impl Serialize) -> Self {
        match (self.serialize(status, "the status"), &mut self.status) {
            (Value::Object(mut fields), Value::Object(earlier)) => earlier.append(&mut fields),
            (fields @ Value::Object(_), earlier) => *earlier = fields,
            (Value::Null, _) => {}
            _ => self.unserializable = Some("the status must be a struct or a map".into()),
        }
        self
    }

    /// Asks for another reconcile after this long at the latest, for what cannot be watched.
    ///
    /// ```
    /// let outcome = orkestra::Outcome::new().with_requeue(std::time::Duration::from_secs(60));
    /// # assert!(outcome.requeue().is_some());
    /// ```
    pub fn with_requeue(mut self, after: Duration) -> Self {
        self.requeue = Some(after);
        self
    }

    /// The children as JSON, for tests.
    ///
    /// ```
    /// let outcome = orkestra::Outcome::new().with_child(serde_json::json!({"kind": "Service"}));
    /// assert_eq!(outcome.children()[0]["kind"], "Service");
    /// ```
    pub fn children(&self) -> &[Value] {
        &self.children
    }

    /// The status as JSON, or null, for tests.
    ///
    /// ```
    /// assert!(orkestra::Outcome::new().status().is_null());
    /// ```
    pub fn status(&self) -> &Value {
        &self.status
    }

    /// The requeue, for tests.
    ///
    /// ```
    /// assert_eq!(orkestra::Outcome::new().requeue(), None);
    /// ```
    pub fn requeue(&self) -> Option<Duration> {
        self.requeue
    }

    /// The message of [`Self::waiting`], for tests.
    ///
    /// ```
    /// assert_eq!(orkestra::Outcome::waiting("soon").waiting_for(), Some("soon"));
    /// ```
    pub fn waiting_for(&self) -> Option<&str> {
        self.waiting_for.as_deref()
    }

    fn serialize(&mut self, value: impl Serialize, what: &str) -> Value {
        serde_json::to_value(value).unwrap_or_else(|error| {
            self.unserializable.get_or_insert(format!("{what} cannot be written as JSON: {error}"));
            Value::Null
        })
    }

    pub(super) fn into_decision(self) -> Result<Decision, Failure> {
        if let Some(problem) = self.unserializable {
            return Err(Failure::retry(problem));
        }
        Ok(Decision {
            children: Some(self.children.into_iter().map(DesiredChild::Manifest).collect()),
            status: self.status,
            requeue_after: self.requeue,
            waiting_for: self.waiting_for,
        })
    }
}

/// Shows no child's content, which may be a Secret's.
impl std::fmt::Debug for Outcome {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Outcome")
            .field("children", &self.children.iter().map(title).collect::<Vec<_>>())
            .field("status", &self.status)
            .field("requeue", &self.requeue)
            .field("waiting_for", &self.waiting_for)
            .finish()
    }
}
