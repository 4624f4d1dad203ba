//! Fills the context: the normalized CR, `.events`, `.cross` and `.children` as they stand.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use orkestra_katalog::Sources;
use orkestra_template::to_text;
use serde_json::{Map, Value, json};

use super::{Pass, may_reach, needs_of, rendered_or};
use crate::events::{Interest, Interests, Observed, Subscription};
use crate::expr::{Needs, Text, cast};
use crate::operator::steps::{Cross, Normalization};
use crate::schema::{Shape, TypeRef};
use crate::{Lookup, Object, Pick, World, json, shorthand, well_known};

impl<'a, W: World> Pass<'a, W> {
    /// Goes on after an error, so that status can show whatever is known.
    pub(super) async fn prepare(&mut self) -> Result<(), String> {
        self.show_runtime();
        let normalized = self.normalize();
        if let Err(error) = &normalized {
            self.scope.withhold(Needs::UNTRUSTED, error);
            return normalized;
        }
        let events = self.show_events().inspect_err(|error| self.scope.withhold(Needs::EVENTS, error));
        let cross = self.show_cross().await.inspect_err(|error| self.scope.withhold(Needs::CROSS, error));
        if self.steps.children.reads.is_some() {
            let roster = self.roster().await;
            self.find_binding_modes(roster.owned.values()).await;
        }
        events.and(cross)
    }

    fn show_runtime(&mut self) {
        self.find_shared_values();
        if let Some(ork) = self.scope.data().get("ork") {
            let mut ork = ork.clone();
            ork["namespace"] = self.world.home_namespace().into();
            self.scope.set("ork", ork);
        }
        if self.steps.reads_figures {
            let figures = self.world.figures();
            self.scope.set("metrics", figures.metrics);
            self.scope.set("health", figures.health);
        }
    }

    /// Applies `normalize` to the CR in the context. Every template sees the CR as it is stored.
    pub(super) fn normalize(&mut self) -> Result<(), String> {
        if let Some(cause) = &self.cr().unreadable {
            return Err(format!("the CR cannot be read: {cause}"));
        }
        if self.steps.normalize.is_empty() {
            return Ok(());
        }
        let mut spec = self.scope.data()["spec"].clone();
        for one in &self.steps.normalize {
            let value = self.normalized(one)?;
            if !value.is_null() {
                *json::slot(&mut spec, &one.path) = value;
            }
        }
        self.scope.set("spec", spec);
        Ok(())
    }

    fn normalized(&self, one: &Normalization) -> Result<Value, String> {
        let value = one.value.evaluate_public(&self.scope)?;
        match (one.cast, value) {
            (Some(_), Value::String(text)) if text.is_empty() => Ok(Value::Null),
            (Some(to), value) => {
                cast::cast(value, to).map_err(|problem| self.scope.error(one.span, &problem))
            }
            (None, Value::String(text)) => {
                let spec = self.kind.schema.field("spec");
                let declared = one.path.iter().fold(spec, |schema, key| schema?.field(key));
                let is_text = declared.is_some_and(|schema| schema.shape == Shape::String)
                    && matches!(&one.value, Text::Template { template, .. } if template.is_single_action());
                let parsed = parse_yaml(&text).filter(|parsed| is_faithful(parsed, &text, is_text));
                Ok(parsed.unwrap_or_else(|| text.into()))
            }
            (None, value) => Ok(value),
        }
    }

    fn show_events(&mut self) -> Result<(), String> {
        let mut events = Map::new();
        for (index, subscription) in self.operator.subscriptions.iter().enumerate() {
            let blame = |error: String| format!("observe.events.{}: {error}", subscription.name);
            let may_read = |namespace: &str| may_reach(self.steps, &self.report.cr, Needs::CR, namespace);
            let Interests { shown, anywhere } =
                subscription.interests(&self.scope, self.cr(), may_read).map_err(blame)?;
            let matches = self.world.events(index, shown).map_err(|refusal| blame(refusal.message))?;
            let hidden = anywhere.and_then(|anywhere| self.hidden_event(index, anywhere));
            self.trace_subscription(subscription, matches.last(), hidden.as_deref());
            self.check_event_gate(subscription, matches.last());
            let latest = matches.last().filter(|_| subscription.is_read);
            let mut view = latest.map(|latest| Observed(&latest.value()).view());
            if subscription.reads_pending {
                let pending = self.pending(&subscription.name, matches);
                view.iter_mut().for_each(|view| view["pending"] = pending.clone());
            }
            events.extend(view.map(|view| (subscription.name.clone(), view)));
        }
        if !events.is_empty() {
            self.scope.set("events", events.into());
        }
        Ok(())
    }

    /// Follows the matches of all namespaces, and says so if the latest is hidden from the CR.
    fn hidden_event(&mut self, index: usize, anywhere: Interest) -> Option<String> {
        let (subscription, explains) = (&self.operator.subscriptions[index], self.wants_details());
        // A template names the CR's own producer, and a namesake in another namespace is not that.
        if !subscription.templated.is_empty() && !explains {
            return None;
        }
        let matches = self.world.events(index, Interest { every: explains, ..anywhere }).ok()?;
        let mut latest_first = matches.iter().rev().map(|event| event.value());
        let hidden = latest_first.find(|event| subscription.hides(Observed(event), self.cr()))?;
        let text = format!(
            "an Event in the namespace {} is hidden from each {} outside it; to show it, give the filter that \
             `namespace`, or `namespace: \"*\"`",
            Observed(&hidden).regarded_namespace(),
            self.kind.type_ref.kind
        );
        if subscription.is_read && self.trace().is_none() {
            self.notice(format!("observe.events.{}: {text}", subscription.name));
        }
        Some(text)
    }

    /// A subscription's gate is judged outside any reconcile, where an error has no CR to show on.
    fn check_event_gate(&mut self, subscription: &Subscription, latest: Option<&Arc<Object>>) {
        let Subscription { name, trigger, .. } = subscription;
        let Some(latest) = latest.filter(|_| trigger.has_gate()) else { return };
        if let Err(error) = self.operator.judge(trigger, &latest.value(), Some(name), self.world) {
            self.skip(format!("the enqueueGate of observe.events.{name} cannot be evaluated: {error}"));
        }
    }

    /// The matches that no successful reconcile has handled.
    fn pending(&mut self, name: &'a str, matches: Vec<Arc<Object>>) -> Value {
        let created =
            |object: &Value| json::text(object, &["metadata", "creationTimestamp"]).parse::<Timestamp>().ok();
        let cr = self.scope.data();
        let position: u64 =
            json::text(cr, &["status", well_known::EVENT_POSITIONS, name]).parse().unwrap_or(0);
        let handled = self.memory.rare().handled.entry(name.to_owned()).or_insert_with(|| {
            matches.iter().filter(|event| event.version <= position).map(|event| event.uid.clone()).collect()
        });
        let unhandled =
            matches.iter().filter(|event| !handled.contains(&event.uid)).map(|event| event.value());
        let pending = unhandled.filter(|event| created(event) >= created(cr) && !Observed(event).is_repeat());
        let pending = pending.map(|event| Observed(&event).view()).collect();
        self.shown.push((name, matches));
        pending
    }

    async fn show_cross(&mut self) -> Result<(), String> {
        let mut all = Map::new();
        for cross in &self.steps.cross {
            let found = self
                .read_cross(cross)
                .await
                .map_err(|error| format!("observe.cross {}: {error}", cross.alias))?;
            all.insert(cross.alias.clone(), cross_view(found.map(|found| found.value())));
            // A later read may be steered by an earlier one.
            self.scope.set_objects("cross", all.clone().into());
        }
        Ok(())
    }

    async fn read_cross(&mut self, cross: &Cross) -> Result<Option<Arc<Object>>, String> {
        let Some(name) = &cross.kind else { return Ok(None) };
        if !cross.when.are_true(&self.scope)? {
            return Ok(None);
        }
        let Some(kind) = self.world.kind(name).await.map_err(|refusal| refusal.message)? else {
            self.scope.poll();
            return Ok(None);
        };
        let mut namespace = String::new();
        if kind.namespaced {
            namespace = rendered_or(cross.namespace.as_ref(), self.cr().namespace(), &self.scope)?;
            // Only the author may ask a cluster-scoped CR's read to look everywhere, and only by label.
            if namespace.is_empty() && (cross.namespace.is_some() || cross.labels.is_empty()) {
                self.skip(format!("observe.cross {} has no namespace to look in", cross.alias));
                return Ok(None);
            }
            self.check_reach(needs_of(cross.namespace.as_ref()), &namespace)?;
        }
        let mut labels = BTreeMap::new();
        for (key, value) in &cross.labels {
            labels.insert(key.clone(), value.render_nonsecret(&self.scope)?);
        }
        let pick = match &cross.name {
            _ if !labels.is_empty() => Pick::Labels(labels),
            Some(name) => Pick::Name(name.render_nonsecret(&self.scope)?),
            None => Pick::Name(self.cr().name().to_owned()),
        };
        // What cannot be a name or a label is on no object, and must not become part of a selector.
        let can_exist = match &pick {
            Pick::Name(name) => crate::object::is_name(name),
            Pick::Labels(labels) => {
                labels.values().all(|value| value.is_empty() || shorthand::label_value(value) == *value)
            }
        };
        if !can_exist || !(namespace.is_empty() || crate::object::is_name(&namespace)) {
            return Ok(None);
        }
        // Namespaces are small, and CRs that each read their own would need a watch for every one.
        let whole_kind = kind.type_ref == TypeRef::new("v1", "Namespace")
            && cross.name.as_ref().is_some_and(Text::is_untrusted);
        let lookup = Lookup { kind, namespace, pick, reads: cross.reads.clone(), whole_kind };
        let found = self.world.look_up(lookup).await.map_err(|refusal| refusal.message)?.into_iter().next();
        found.map(Object::readable).transpose()
    }
}

fn cross_view(object: Option<Value>) -> Value {
    let found = object.is_some();
    let mut view = object.unwrap_or_else(|| json!({}));
    for key in ["name", "namespace", "labels", "annotations"] {
        if let Some(value) = view["metadata"].get(key).cloned() {
            view[key] = value;
        }
    }
    json::map_at(&mut view, "spec");
    json::map_at(&mut view, "status");
    view["found"] = found.into();
    view
}

/// Whether YAML has read a text without changing what it says, as it would `1.10` or `a #b`.
fn is_faithful(parsed: &Value, text: &str, is_text: bool) -> bool {
    match parsed {
        Value::Array(_) | Value::Object(_) => !is_text,
        _ if text.trim_start().starts_with(['"', '\'']) => true,
        scalar => to_text(scalar).split_whitespace().eq(text.split_whitespace()),
    }
}

fn parse_yaml(text: &str) -> Option<Value> {
    let mut sources = Sources::default();
    let documents = orkestra_katalog::parse_documents("normalize", text, &mut sources).ok()?;
    let [document] = &documents[..] else { return None };
    Some(document.to_json()).filter(|value| !value.is_null())
}
