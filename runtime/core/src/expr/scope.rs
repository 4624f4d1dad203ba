//! The context of one reconcile: the data that templates see.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicUsize, Ordering};

use jiff::Timestamp;
use orkestra_functions::Host;
use orkestra_katalog::Span;
use orkestra_template::{MAX_STEPS, Step, Template};
use serde_json::{Map, Value};

use super::secrets::conceal_texts;
use super::{Definitions, Input, Needs, Secrets, without_quotes};
use crate::json::{self, is_blank};
use crate::{Sentinels, Uid};

/// The most steps of all renders together, since a CR's lists choose how many there are.
const MAX_TOTAL_STEPS: usize = 50 * MAX_STEPS;

/// Keys that are in the context for one entry only.
pub type Bindings = Vec<(String, Value)>;

/// The context of one reconcile.
pub struct Scope<'a> {
    pub definitions: &'a Definitions,
    pub host: &'a (dyn Host + Sync),
    pub secrets: Secrets,
    pub sentinels: Sentinels,
    /// The indexes of the `unique` paths whose value belongs to another CR.
    pub taken: Vec<usize>,
    /// For each StorageClass that the reconcile has read, whether it has `WaitForFirstConsumer`.
    pub binding_modes: BTreeMap<String, bool>,
    /// By the uid of a workload: its generation, and what is wrong with its Pods.
    pub pod_failures: BTreeMap<Uid, (i64, String)>,
    /// Whether texts of `.children` are redacted only because it is unknown which of them are secret.
    pub(crate) redacts_on_suspicion: bool,
    pub(super) data: Value,
    /// A copy of `data` with Secrets' values redacted. It exists only once `data` contains a Secret.
    pub(super) public: Option<Value>,
    /// The import whose inputs are in the context.
    pub(super) import: Option<usize>,
    unavailable: Vec<(Needs, String)>,
    wake_at: AtomicI64,
    polls: AtomicBool,
    steps: Arc<AtomicUsize>,
}

impl Host for Scope<'_> {
    fn now(&self) -> Timestamp {
        self.host.now()
    }

    fn fill_random(&self, bytes: &mut [u8]) {
        self.host.fill_random(bytes);
    }

    fn operates(&self, api_version: &str, kind: &str) -> bool {
        self.host.operates(api_version, kind)
    }

    fn waits_for_first_consumer(&self, storage_class: &str) -> bool {
        self.binding_modes.get(storage_class) == Some(&true)
    }

    fn checkpoint(&self, steps_ahead: usize) {
        self.host.checkpoint(steps_ahead);
    }
}

impl<'a> Scope<'a> {
    pub fn new(definitions: &'a Definitions, host: &'a (dyn Host + Sync), object: Value) -> Self {
        let mut scope = Self {
            definitions,
            host,
            secrets: Secrets::default(),
            sentinels: Sentinels::default(),
            taken: Vec::new(),
            binding_modes: BTreeMap::new(),
            pod_failures: BTreeMap::new(),
            redacts_on_suspicion: false,
            data: Value::Object(Map::new()),
            public: None,
            import: None,
            unavailable: Vec::new(),
            wake_at: AtomicI64::new(i64::MAX),
            polls: AtomicBool::new(false),
            steps: Arc::default(),
        };
        scope.set_object(object);
        for (key, value) in &definitions.constants {
            scope.set(key, value.clone());
        }
        scope
    }

    pub fn data(&self) -> &Value {
        &self.data
    }

    /// Puts an object's keys at the top of the context.
    pub(crate) fn set_object(&mut self, mut object: Value) {
        let mut concealed = (object["kind"] == "Secret").then(|| object.clone());
        if concealed.as_mut().is_some_and(|secret| self.secrets.conceal(secret, 0)) {
            self.public.get_or_insert_with(|| self.data.clone());
        }
        if let Some(public) = &mut self.public {
            json::map(public).append(json::map(&mut concealed.unwrap_or_else(|| object.clone())));
        }
        json::map(&mut self.data).append(json::map(&mut object));
    }

    pub fn set(&mut self, key: &str, value: Value) {
        if let Some(public) = &mut self.public {
            public[key] = value.clone();
        }
        self.data[key] = value;
    }

    /// Changes the value of a key that has no Secret in it.
    pub(crate) fn update(&mut self, key: &str, change: impl Fn(&mut Value)) {
        self.public.iter_mut().chain([&mut self.data]).filter_map(|side| side.get_mut(key)).for_each(change);
    }

    /// As [`Self::set`], for a map that may contain Secrets, directly, one level further down, or in `items`.
    pub(crate) fn set_objects(&mut self, key: &str, objects: Value) {
        let mut concealed = objects.clone();
        let mut has_secret = self.secrets.conceal(&mut concealed, 2);
        let lists =
            json::map(&mut concealed).values_mut().filter_map(|it| it.get_mut("items")?.as_array_mut());
        lists.flatten().for_each(|item| has_secret |= self.secrets.conceal(item, 0));
        if has_secret {
            self.public.get_or_insert_with(|| self.data.clone());
        }
        if let Some(public) = &mut self.public {
            public[key] = concealed;
        }
        self.data[key] = objects;
    }

    /// Whether it contains a Secret.
    pub(crate) fn has_secrets(&self) -> bool {
        self.public.is_some()
    }

    /// Redacts, in the public copy of `.children`, the texts that were computed from Secrets' values.
    /// `derived` has them by each child's uid.
    pub(crate) fn conceal_in_children(&mut self, derived: &HashMap<&str, Vec<String>>) {
        fn visit(value: &mut Value, depth: usize, derived: &HashMap<&str, Vec<String>>) {
            if let Some(texts) = derived.get(json::text(value, &["metadata", "uid"])) {
                conceal_texts(value, texts);
            } else if let Some(map) = value.as_object_mut().filter(|_| depth > 0) {
                map.values_mut().for_each(|inner| visit(inner, depth - 1, derived));
            }
        }
        if !derived.is_empty() {
            visit(&mut self.public.get_or_insert_with(|| self.data.clone())["children"], 2, derived);
        }
    }

    /// Fails if the template reads a required input that has no value. The Motif's other templates still run,
    /// since one of them may create what supplies the value.
    pub(super) fn require_inputs(&self, template: &Template) -> Result<(), String> {
        for Input { name, required_at, .. } in
            self.import.and_then(|import| self.definitions.imports.get(import)).into_iter().flatten()
        {
            let Some(span) = required_at.filter(|_| is_blank(&self.data["inputs"][name])) else { continue };
            let path = ["inputs", name].map(|key| Step::Key(key.to_owned()));
            if template.reads().iter().any(|read| read.path.starts_with(&path)) {
                return Err(
                    self.error(span, &format!("the input `{name}` is required, but this gives no value"))
                );
            }
        }
        Ok(())
    }

    /// Makes every read of a part of the context fail with `reason`, so that it is not mistaken for an empty
    /// value.
    pub(crate) fn withhold(&mut self, part: Needs, reason: &str) {
        self.unavailable.push((part, reason.to_owned()));
    }

    /// Whether an error only says that a part of the context was withheld.
    pub(crate) fn is_withheld(&self, error: &str) -> bool {
        self.unavailable.iter().any(|(_, reason)| reason == error)
    }

    pub(super) fn require(&self, needs: Needs) -> Result<(), String> {
        if needs.any_of(Needs::CLOCK) {
            self.poll();
        }
        self.unavailable
            .iter()
            .find(|(part, _)| needs.any_of(*part))
            .map_or(Ok(()), |(_, reason)| Err(reason.clone()))
    }

    /// Counts work that is about to be done in one piece, and refuses what no render could afford.
    pub(crate) fn charge(&self, steps: usize) -> Result<(), String> {
        self.charge_afterwards(steps).inspect(|()| self.host.checkpoint(steps))
    }

    /// As [`Self::charge`] for work that is done already, so the host need not prepare for it.
    pub(super) fn charge_afterwards(&self, steps: usize) -> Result<(), String> {
        if steps > MAX_STEPS {
            return Err(format!("this would exceed the limit of {MAX_STEPS} steps"));
        }
        self.count(steps)
    }

    /// Counts steps towards the limit of all renders together.
    pub(super) fn count(&self, steps: usize) -> Result<(), String> {
        if self.steps.fetch_add(steps, Ordering::Relaxed).saturating_add(steps) > MAX_TOTAL_STEPS {
            return Err(format!(
                "the templates of this reconcile exceed the limit of {MAX_TOTAL_STEPS} steps"
            ));
        }
        Ok(())
    }

    pub(crate) fn steps(&self) -> usize {
        self.steps.load(Ordering::Relaxed)
    }

    /// Takes the count back to an earlier one.
    pub(crate) fn reset_steps(&self, steps: usize) {
        self.steps.store(steps, Ordering::Relaxed);
    }

    /// A copy that has only what people may see.
    pub(crate) fn without_secrets(&self) -> Self {
        Self {
            data: self.public.as_ref().unwrap_or(&self.data).clone(),
            sentinels: self.sentinels,
            taken: self.taken.clone(),
            binding_modes: self.binding_modes.clone(),
            import: self.import,
            unavailable: self.unavailable.clone(),
            ..Self::new(self.definitions, self.host, Value::Null)
        }
    }

    /// A copy in which `.inputs` are the Katalog's again.
    pub(super) fn outside_motif(&self) -> Self {
        let mut copy = Self {
            data: self.data.clone(),
            public: self.public.clone(),
            binding_modes: self.binding_modes.clone(),
            unavailable: self.unavailable.clone(),
            steps: self.steps.clone(),
            ..Self::new(self.definitions, self.host, Value::Null)
        };
        copy.set("inputs", self.definitions.constants.get("inputs").cloned().unwrap_or_default());
        copy
    }

    /// An error message that starts with its position in the Katalog.
    pub fn error(&self, span: Span, message: &str) -> String {
        let message = if self.public.is_some() { without_quotes(message) } else { message.to_owned() };
        format!("{}: {message}", self.definitions.sources.location(span))
    }

    /// Requests a reconcile at this time. There is a minimum delay, so that a time in the past cannot cause a
    /// busy loop.
    pub fn wake_at(&self, time: Timestamp) {
        const SOONEST: jiff::SignedDuration = jiff::SignedDuration::from_millis(250);
        let time = time.max(self.host.now().checked_add(SOONEST).unwrap_or(time));
        self.wake_at.fetch_min(time.as_millisecond().saturating_add(1), Ordering::Relaxed);
    }

    /// Asks for another reconcile after this long, or sooner.
    pub(crate) fn wake_after(&self, wait: std::time::Duration) {
        if let Ok(time) = self.host.now().checked_add(wait) {
            self.wake_at(time);
        }
    }

    /// Records that something was read that cannot be watched, and so must be polled.
    pub fn poll(&self) {
        self.polls.store(true, Ordering::Relaxed);
    }

    /// When the next reconcile is wanted, and whether something was read that cannot be watched.
    pub(crate) fn requeue_request(&self) -> (Option<Timestamp>, bool) {
        let wake_at = Timestamp::from_millisecond(self.wake_at.load(Ordering::Relaxed)).ok();
        (wake_at, self.polls.load(Ordering::Relaxed))
    }
}
