//! An observed Event.

use k8s_openapi::api::core::v1::ObjectReference;
use serde::Deserialize;

/// A Kubernetes Event that matched an entry of `observe.events`, with the fields that templates see.
///
/// ```
/// let mut event = orkestra::Event::default();
/// event.reason = "SyncFailed".into();
/// let context = orkestra::Context::default().with_event("dbFailed", event);
/// # assert_eq!(context.pending("dbFailed").unwrap().len(), 1);
/// ```
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Event {
    /// The id of its occurrence. Use it to recognize an occurrence that is delivered twice.
    pub id: String,
    /// When its occurrence began, in RFC 3339. Repeats do not change it.
    pub first_time: String,
    /// How many occurrences it stands for. That is 1, unless the producer's rate limit has merged some.
    pub occurrences: i64,
    /// The Event's uid.
    pub uid: String,
    /// The Event's own name.
    pub name: String,
    /// The Event's own namespace.
    pub namespace: String,
    /// `Normal` or `Warning`.
    #[serde(rename = "type")]
    pub type_: String,
    /// Why it was emitted, as one word.
    pub reason: String,
    /// For an Event of Orkestra's, its name in `emit.events`.
    pub action: String,
    /// Its text.
    pub message: String,
    /// How often it has happened.
    pub count: i64,
    /// When it last happened according to its writer, in RFC 3339.
    pub time: String,
    /// The controller that it names as its writer. Kubernetes does not verify this.
    pub reporting_controller: String,
    /// The instance of that controller.
    pub reporting_instance: String,
    /// The object that it is about.
    pub regarding: ObjectReference,
    /// A second object, if it names one.
    pub related: Option<ObjectReference>,
}
