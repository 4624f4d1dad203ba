//! What the tests of `pending` and `recent` share: Events to deliver, a subscriber, and its webhook.

use std::sync::{Arc, Mutex};

use jiff::{SignedDuration, Timestamp};
use orkestra_tests::*;

use crate::signals::{column, post};

pub const EVENT: &str = "events.k8s.io/v1/Event";
/// The kind of the copies that outlive Events.
pub const COPY: &str = "apps/v1/ControllerRevision";

/// An `operatorBox` that posts each pending Event to `$URL`, under the name of its CR.
pub const POSTING: &str = "
observe: {events: {seen: {reason: Happened}}}
reconcile:
  queue: {retryBackoff: {initial: 50ms, max: 200ms}}
  onReconcile:
    external:
      - name: post
        forEach: {field: .events.seen.pending, as: event}
        method: POST
        url: '$URL/{{ .metadata.name }}/'
        body: '{{ list .event }}'
";

/// Chooses the status for an Event by its message, which is empty for a request without Events.
type Rule = Box<dyn Fn(&str) -> u16 + Send>;

/// A webhook for calls and reconcilers, which keeps the Events that it has accepted.
pub struct Receiver {
    pub hook: Webhook,
    rule: Arc<Mutex<Rule>>,
    accepted: Arc<Mutex<Vec<Value>>>,
}

/// The Events in a call or in the request to a remote reconciler.
fn carried(hit: &Hit) -> Vec<Value> {
    let body = hit.json();
    body.pointer("/prepared/events/seen/pending").unwrap_or(&body).as_array().cloned().unwrap_or_default()
}

impl Receiver {
    pub fn start(rule: impl Fn(&str) -> u16 + Send + 'static) -> Self {
        let (rule, accepted) =
            (Arc::new(Mutex::<Rule>::new(Box::new(rule))), Arc::<Mutex<Vec<_>>>::default());
        let (current, kept) = (rule.clone(), accepted.clone());
        let hook = Webhook::start(move |hit| {
            let (events, rule) = (carried(hit), current.lock().unwrap());
            let status = column(&events, "message").into_iter().map(&*rule).max().unwrap_or_else(|| rule(""));
            if status == 200 {
                kept.lock().unwrap().extend(events);
            }
            Answer::new(status, json!({"result": "ok"}))
        });
        Self { hook, rule, accepted }
    }

    pub fn answer(&self, rule: impl Fn(&str) -> u16 + Send + 'static) {
        *self.rule.lock().unwrap() = Box::new(rule);
    }

    /// A Gadget operator whose `$URL` is this webhook.
    pub fn katalog(&self, operator_box: &str) -> String {
        operator("Gadget", &operator_box.replace("$URL", &self.hook.url))
    }

    /// The messages of the Events that were sent under a path, accepted or not.
    pub fn tried(&self, path: &str) -> Vec<String> {
        messages(&self.hook.hits(path).iter().flat_map(carried).collect::<Vec<_>>())
    }

    /// The Events that it has accepted, in order.
    pub fn accepted(&self) -> Vec<Value> {
        self.accepted.lock().unwrap().clone()
    }

    /// Waits until it has accepted these messages, each once and in any order. Returns them in their real order.
    #[track_caller]
    pub fn gets(&self, expected: &[impl ToString]) -> Vec<String> {
        let expected = sorted(expected.iter().map(ToString::to_string).collect());
        eventually(&format!("the deliveries {expected:?}"), || {
            let got = messages(&self.accepted());
            if sorted(got.clone()) == expected { Ok(got) } else { Err(format!("{got:?}")) }
        })
    }
}

fn messages(events: &[Value]) -> Vec<String> {
    column(events, "message").into_iter().map(str::to_owned).collect()
}

pub fn sorted(mut texts: Vec<String>) -> Vec<String> {
    texts.sort();
    texts
}

/// Runs a Katalog, and makes the Gadget `g`.
pub fn subscribe<'a>(t: &Test<'a>, katalog: &str) -> Running<'a> {
    let run = t.run(katalog);
    t.cr("Gadget", "g", json!({}));
    t.ready("Gadget", "g");
    run
}

/// Starts the shard for the CRs with this value of the label `shard`.
pub fn shard(name: &str) -> Launch {
    let selector = format!("shard={name}");
    Launch { user: format!("$NS-{name}"), ..Launch::with(&["--namespace", "$NS", "--selector", &selector]) }
}

/// The time this many seconds ago, as an Event takes it.
pub fn ago(seconds: i64) -> String {
    format!("{:.6}", Timestamp::now() - SignedDuration::from_secs(seconds))
}

/// Records someone else's Event at a time, and returns its id. `a-1` has that message, and the subject `a`.
#[track_caller]
pub fn happen_at(t: &Test<'_>, name: &str, time: &str) -> String {
    let event = post(t, name, json!({"eventTime": time, "regarding": {"name": name.split('-').next()}}));
    event["metadata"]["uid"].as_str().unwrap().to_owned()
}

/// Records these Events now and in order, and returns their ids.
#[track_caller]
pub fn happen(t: &Test<'_>, names: &[impl AsRef<str>]) -> Vec<String> {
    names.iter().map(|name| happen_at(t, name.as_ref(), &ago(0))).collect()
}

pub fn names(objects: &[Value]) -> Vec<String> {
    objects.iter().map(|object| object["metadata"]["name"].as_str().unwrap().to_owned()).collect()
}

/// Deletes the Events that have this reason, as their expiry would.
pub fn expire(t: &Test<'_>, reason: &str) {
    let path = format!("{}?fieldSelector=reason={reason}", t.path(EVENT, ""));
    t.plane.request(http::Method::DELETE, &path, "application/json", &json!({})).unwrap();
}

/// Waits until the Events with these ids have copies.
#[track_caller]
pub fn await_copies(t: &Test<'_>, ids: &[String]) {
    eventually("the copies", || {
        let copies = json!(t.list(COPY)).to_string();
        if ids.iter().all(|id| copies.contains(id)) { Ok(()) } else { Err(copies) }
    });
}

/// Waits until `g` reports this reason for `Undelivered`, with all of these words. Returns the message.
#[track_caller]
pub fn undelivered(t: &Test<'_>, reason: &str, words: &[impl AsRef<str>]) -> String {
    let message =
        |cr: &Value| condition(cr, "Undelivered")["message"].as_str().unwrap_or_default().to_owned();
    message(&t.wait("Gadget", "g", |cr| {
        condition(cr, "Undelivered")["reason"] == reason
            && words.iter().all(|words| message(cr).contains(words.as_ref()))
    }))
}

/// Waits until `g` is ready and reports nothing as undelivered.
#[track_caller]
pub fn all_clear(t: &Test<'_>) {
    t.wait("Gadget", "g", |cr| {
        condition(cr, "Ready")["status"] == "True" && condition(cr, "Undelivered").is_null()
    });
}

/// Gives `g` the command `replay` or `dismiss`, and waits until the runtime has removed it.
#[track_caller]
pub fn order(t: &Test<'_>, verb: &str, ids: &str) {
    let key = format!("orkestra.orkspace.io/{verb}");
    t.patch("Gadget", "g", json!({"metadata": {"annotations": {&key: ids}}}));
    t.wait("Gadget", "g", |cr| cr["metadata"]["annotations"][&key].is_null());
}
