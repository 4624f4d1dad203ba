//! The context of one reconcile: the data that templates see.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering};

use jiff::Timestamp;
use orkestra_functions::Host;
use orkestra_katalog::{Sources, Span};
use orkestra_template::{Step, Template};
use serde_json::{Map, Value};

use super::input::is_blank;
use super::secrets::conceal_texts;
use super::view::{UserFunction, View};
use super::{Input, Needs, Secrets, without_quotes};
use crate::{Sentinels, json};

/// Keys that are in the context for one entry only.
pub type Bindings = Vec<(String, Value)>;

/// What a Katalog defines for all the templates of an entry.
#[derive(Debug, Default)]
pub struct Definitions {
    pub sources: Arc<Sources>,
    pub functions: Vec<UserFunction>,
    /// The `with` of each imported Motif.
    pub imports: Vec<Vec<Input>>,
    /// `.inputs`, `.profiles` and `.ork`, as far as they are read.
    pub constants: Map<String, Value>,
}

/// The context of one reconcile.
pub struct Scope<'a> {
    pub definitions: &'a Definitions,
    pub host: &'a (dyn Host + Sync),
    pub secrets: Secrets,
    pub sentinels: Sentinels,
    /// The indexes of the `unique` paths whose value another CR holds.
    pub taken: Vec<usize>,
    /// Whether each StorageClass that the reconcile has found binds a claim only for its first Pod.
    pub binding_modes: BTreeMap<String, bool>,
    data: Value,
    /// A twin of `data` without Secrets' values, from the moment that it holds a Secret.
    public: Option<Value>,
    /// The import whose inputs are in the context.
    pub(super) import: Option<usize>,
    unavailable: Vec<(Needs, String)>,
    wake_at: AtomicI64,
    polls: AtomicBool,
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
            data: Value::Object(Map::new()),
            public: None,
            import: None,
            unavailable: Vec::new(),
            wake_at: AtomicI64::new(i64::MAX),
            polls: AtomicBool::new(false),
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
    pub fn set_object(&mut self, mut object: Value) {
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

    /// As [`Self::set`], for a map that may hold Secrets, directly or in a map of their own.
    pub fn set_objects(&mut self, key: &str, objects: Value) {
        let mut concealed = objects.clone();
        if self.secrets.conceal(&mut concealed, 2) {
            self.public.get_or_insert_with(|| self.data.clone());
        }
        if let Some(public) = &mut self.public {
            public[key] = concealed;
        }
        self.data[key] = objects;
    }

    /// Whether it holds a Secret.
    pub fn has_secrets(&self) -> bool {
        self.public.is_some()
    }

    /// Hides from people what templates have made of Secrets' values in `.children`, by each child's uid.
    pub fn conceal_in_children(&mut self, derived: &HashMap<&str, Vec<String>>) {
        fn visit(value: &mut Value, depth: usize, derived: &HashMap<&str, Vec<String>>) {
            if let Some(texts) = derived.get(json::text(value, &["metadata", "uid"])) {
                conceal_texts(value, texts);
            } else if let Some(map) = value.as_object_mut().filter(|_| depth > 0) {
                map.values_mut().for_each(|inner| visit(inner, depth - 1, derived));
            }
        }
        if let Some(public) = self.public.as_mut().filter(|_| !derived.is_empty()) {
            visit(&mut public["children"], 2, derived);
        }
    }

    /// Evaluates an entry with the inputs of its Motif, if it has one, and its own bindings.
    pub fn within<T>(
        &mut self,
        import: Option<usize>,
        bindings: &[(String, Value)],
        evaluate: impl FnOnce(&Self) -> Result<T, String>,
    ) -> Result<T, String> {
        let mut bound = Vec::new();
        if bindings.iter().any(|(key, value)| key == "child" && value["kind"] == "Secret") {
            self.public.get_or_insert_with(|| self.data.clone());
        }
        for (key, value) in bindings {
            let mut concealed = self.public.is_some().then(|| value.clone());
            if let Some(value) = &mut concealed {
                self.secrets.conceal(value, 0);
            }
            bound.push((key.as_str(), value.clone(), concealed));
        }
        if let Some(inputs) = self.inputs_of(import, false)? {
            bound.push(("inputs", inputs, self.inputs_of(import.filter(|_| self.public.is_some()), true)?));
        }
        let mut shadowed = Vec::new();
        for (key, open, concealed) in bound {
            let public = self
                .public
                .as_mut()
                .zip(concealed)
                .and_then(|(side, value)| json::map(side).insert(key.into(), value));
            shadowed.push((key, json::map(&mut self.data).insert(key.into(), open), public));
        }
        let outer = std::mem::replace(&mut self.import, import);
        let result = evaluate(self);
        self.import = outer;
        for (key, open, public) in shadowed.into_iter().rev() {
            for (side, old) in [(Some(&mut self.data), open), (self.public.as_mut(), public)] {
                match (side.map(json::map), old) {
                    (Some(side), Some(old)) => side.insert(key.into(), old),
                    (Some(side), None) => side.remove(key),
                    (None, _) => None,
                };
            }
        }
        result
    }

    /// The inputs of an import, on one side of the context. An input that cannot be had must not fail
    /// the entries that do not read it; those that do need what it needs, and fail by that.
    fn inputs_of(&self, import: Option<usize>, public: bool) -> Result<Option<Value>, String> {
        let Some(inputs) = import.and_then(|import| self.definitions.imports.get(import)) else {
            return Ok(None);
        };
        let available = inputs.iter().filter(|input| self.require(input.needs()).is_ok());
        let values = available.map(|input| Ok((input.name.clone(), input.evaluate(self, public)?)));
        values.collect::<Result<Map<_, _>, String>>().map(|inputs| Some(inputs.into()))
    }

    /// Fails a template that reads a required input with no value. The Motif's other parts go on, since
    /// one of them may be what supplies it.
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

    /// Makes every read of a part of the context an error, so that it cannot pass for an empty one.
    pub fn withhold(&mut self, part: Needs, reason: &str) {
        self.unavailable.push((part, reason.to_owned()));
    }

    /// Whether an error only says that a part of the context was withheld.
    pub fn is_withheld(&self, error: &str) -> bool {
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

    pub fn view(&self, public: bool) -> View<'_> {
        let data = self.public.as_ref().filter(|_| public).unwrap_or(&self.data);
        View::new(self, data, public)
    }

    /// A copy that has only what people may see.
    pub fn without_secrets(&self) -> Self {
        Self {
            data: self.view(true).data.clone(),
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
            ..Self::new(self.definitions, self.host, Value::Null)
        };
        copy.set("inputs", self.definitions.constants.get("inputs").cloned().unwrap_or_default());
        copy
    }

    /// An error message that names its place in the Katalog.
    pub fn error(&self, span: Span, message: &str) -> String {
        let message = if self.public.is_some() { without_quotes(message) } else { message.to_owned() };
        format!("{}: {message}", self.definitions.sources.location(span))
    }

    /// Asks for another reconcile at this time, but never so soon that a past time or a tiny wait would spin.
    pub fn wake_at(&self, time: Timestamp) {
        const SOONEST: jiff::SignedDuration = jiff::SignedDuration::from_millis(250);
        let time = time.max(self.host.now().checked_add(SOONEST).unwrap_or(time));
        self.wake_at.fetch_min(time.as_millisecond().saturating_add(1), Ordering::Relaxed);
    }

    /// Asks for another reconcile after this long, or sooner.
    pub fn wake_after(&self, wait: std::time::Duration) {
        if let Ok(time) = self.host.now().checked_add(wait) {
            self.wake_at(time);
        }
    }

    /// Notes that something was read that cannot be watched.
    pub fn poll(&self) {
        self.polls.store(true, Ordering::Relaxed);
    }

    /// When the next reconcile is wanted, and whether something was read that cannot be watched.
    pub fn requeue_request(&self) -> (Option<Timestamp>, bool) {
        let wake_at = Timestamp::from_millisecond(self.wake_at.load(Ordering::Relaxed)).ok();
        (wake_at, self.polls.load(Ordering::Relaxed))
    }
}
