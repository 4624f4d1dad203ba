//! Asks the user's reconciler, typed or remote, what should exist.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::children::Roster;
use super::{Failure, Halt, Pass, Progress};
use crate::expr::{FLAGS, Secrets};
use crate::object::record::Record;
use crate::operator::steps::{Reconciler, Remote};
use crate::reconciler::wire::{self, Gvk, RemoteReply};
use crate::reconciler::{Decision, DeclaredNames, Phase, ReconcilerError, ReconcilerInput};
use crate::schema::Schema;
use crate::{World, json};

impl<W: World> Pass<'_, W> {
    pub(super) async fn delegate(&mut self, reconciler: &Reconciler) -> Result<Progress, Halt> {
        let is_remote = reconciler.remote.is_some();
        let kind = if is_remote { "remote" } else { "typed" };
        self.may_act(is_remote, || format!("its {kind} reconciler is not run"))?;
        let mut roster = self.roster_to_brief()?;
        self.record_jobs(&mut roster).await?;
        self.find_binding_modes(roster.owned.values()).await;
        let decision = match &reconciler.remote {
            Some(remote) => self.ask_remote(reconciler, remote, &roster).await?,
            None => self.ask_code(reconciler, Phase::Reconcile, &roster).await?,
        };
        let Decision { children, status, requeue_after, waiting_for } = decision;
        self.decided_status = status;
        let waiting_for = waiting_for.map(|why| self.scope.secrets.redact(&why));
        requeue_after.into_iter().for_each(|wait| self.scope.wake_after(wait));
        self.apply_returned(children, waiting_for, reconciler.span, &mut roster).await
    }

    /// Whether the typed reconciler has work to do when this CR is deleted.
    pub(super) fn code_cleans_up(&self) -> bool {
        self.world.code().is_some_and(|code| code.cleans_up(&self.normalized_cr()))
    }

    /// Runs the typed reconciler's clean-up, if the operator has one.
    pub(super) async fn clean_up_by_code(&mut self) -> Result<(), Halt> {
        let Some(reconciler) = self.steps.reconciler.as_ref().filter(|_| self.world.code().is_some()) else {
            return Ok(());
        };
        self.prepare().await?;
        let roster = self.roster_to_brief()?;
        self.ask_code(reconciler, Phase::CleanUp, &roster).await.map(drop)
    }

    /// A reconciler must not take a child that cannot be read for one that is missing.
    fn roster_to_brief(&mut self) -> Result<Roster, String> {
        let roster = self.bare_roster();
        roster.blindness().map_or(Ok(()), |why| Err(why.clone()))?;
        for child in roster.owned.values() {
            // Its errors may show what it was given.
            self.scope.secrets.conceal(&mut child.clone().readable()?.value(), 0);
        }
        Ok(roster)
    }

    fn declared(&self, roster: &Roster) -> DeclaredNames {
        let kinds = self.operator.child_kinds.iter().zip(roster.kinds());
        DeclaredNames {
            kinds: kinds
                .map(|(listed, kind)| kind.map_or(&listed.name.name, |kind| &kind.type_ref.kind).clone())
                .collect(),
            cross: self.steps.cross.iter().map(|cross| cross.alias.clone()).collect(),
            events: self
                .operator
                .subscriptions
                .iter()
                .map(|subscription| subscription.name.clone())
                .collect(),
        }
    }

    fn normalized_cr(&self) -> Value {
        let mut cr = Record::hidden_in(self.cr().value());
        if !self.steps.normalize.is_empty() {
            cr["spec"] = self.scope.data()["spec"].clone();
        }
        // A shared watch may have kept more, whose changes would not wake the CR.
        let reads = &self.operator.primary.reads;
        if reads.is_whole() { cr } else { reads.project(&cr) }
    }

    /// Narrows the CR's part of a context as [`Self::normalized_cr`] narrows the CR.
    fn keep_what_is_read(&self, context: &mut Value) {
        let reads = &self.operator.primary.reads;
        if reads.is_whole() {
            return;
        }
        for key in json::map(&mut self.cr().value()).keys() {
            let kept = json::map(context).remove(key).zip(reads.at(key));
            json::map(context).extend(kept.map(|(value, reads)| (key.clone(), reads.project(&value))));
        }
    }

    async fn ask_code(
        &mut self,
        reconciler: &Reconciler,
        phase: Phase,
        roster: &Roster,
    ) -> Result<Decision, Halt> {
        let code =
            self.world.code().ok_or_else(|| "no reconciler is registered for this entry".to_owned())?;
        let cr = self.normalized_cr();
        let metadata = &cr["metadata"];
        let version = json::hash(&json!([
            phase == Phase::CleanUp,
            metadata["generation"],
            metadata["labels"],
            metadata["annotations"],
            without_envelope(&cr)
        ]));
        let verdict =
            self.memory.rare_if_any().and_then(|rare| rare.terminal.clone()).filter(|(of, _)| *of == version);
        let result = match verdict {
            Some((_, message)) => Err(ReconcilerError { message, terminal: true }),
            None => {
                let of_context = |key: &str| -> BTreeMap<_, _> {
                    self.scope.data()[key].as_object().cloned().into_iter().flatten().collect()
                };
                let input = ReconcilerInput {
                    uid: self.cr().uid.clone(),
                    key: self.cr().key().clone(),
                    declared: self.declared(roster),
                    children: roster.children().map(|child| child.value()).collect(),
                    cross: of_context("cross")
                        .into_iter()
                        .filter_map(|(alias, view)| Some((alias, found_object(view)?)))
                        .collect(),
                    events: of_context("events"),
                    args: reconciler.args.evaluate(&self.scope, Schema::any())?,
                    cr,
                };
                code.run(phase, input, reconciler.timeout).await
            }
        };
        result.map_err(|ReconcilerError { message, terminal }| {
            // Now, since a Secret may have another value by the time that this is said again.
            let message = self.scope.secrets.redact(&message);
            if terminal {
                self.memory.rare().terminal = Some((version, message.clone()));
            }
            Halt::Failed(Failure { reason: "ReconcileError", message, retry: !terminal })
        })
    }

    async fn ask_remote(
        &mut self,
        reconciler: &Reconciler,
        remote: &Remote,
        roster: &Roster,
    ) -> Result<Decision, Halt> {
        let blame = |problem: String| format!("the remote reconciler {problem}");
        // What it depends on cannot be watched.
        self.scope.poll();
        let mut request = self
            .request(&remote.call, &Vec::new())
            .await
            .map_err(|error| blame(format!("cannot be called: {error}")))?;
        let trusted = self.may_send_secrets(&request);
        let body = self.payload(reconciler, remote, roster, trusted)?;
        request.body = Some(json!(body).to_string());
        request.headers.push(("Content-Type".into(), "application/json".into()));

        let reply =
            self.world.call(&request).await.map_err(|error| {
                blame(format!("at {} gave no usable reply: {error}", origin(&request.url)))
            })?;
        if reply.status != 200 {
            // A reconciler that means to say why it failed often does so beside a 500.
            let body: Value = serde_json::from_str(&reply.body).unwrap_or_default();
            let cause = body["error"].as_str().map(|error| format!(": {error}")).unwrap_or_default();
            return Err(blame(format!("answered with status {}{cause}", reply.status)).into());
        }
        let (decision, error) = RemoteReply::read(&reply.body)
            .map_err(|problem| blame(format!("sent a malformed reply: {problem}")))?;
        let Some(error) = error else { return Ok(decision) };
        self.decided_status = decision.status;
        decision.requeue_after.into_iter().for_each(|wait| self.scope.wake_after(wait));
        Err(error.into())
    }

    fn payload(
        &self,
        reconciler: &Reconciler,
        remote: &Remote,
        roster: &Roster,
        trusted: bool,
    ) -> Result<wire::RemoteRequest, String> {
        let strip = |object: &mut Value, hidden: &[Vec<String>]| {
            if !trusted {
                Secrets::default().conceal(object, 0);
            }
            hidden.iter().for_each(|path| drop(json::remove(object, path)));
        };
        let mut object = self.normalized_cr();
        strip(&mut object, &remote.hidden_of_cr);
        let args = match trusted {
            true => reconciler.args.evaluate(&self.scope, Schema::any()),
            false => reconciler.args.evaluate_public(&self.scope, Schema::any()),
        }?;
        let mut prepared = self.scope.view(!trusted).data.clone();
        self.keep_what_is_read(&mut prepared);
        remote.hidden_of_cr.iter().for_each(|path| drop(json::remove(&mut prepared, path)));
        prepared["args"] = args.clone();
        flags_as_text(&mut prepared);
        json::map(&mut prepared).remove("children");
        if remote.sends_children {
            let is_sent = |kind: &crate::schema::Kind| {
                let is_named = |name: &String| {
                    [&kind.type_ref.kind, &kind.plural].iter().any(|own| own.eq_ignore_ascii_case(name))
                };
                remote.sent_kinds.is_empty() || remote.sent_kinds.iter().any(is_named)
            };
            prepared["children"] =
                roster.view_by_kind(is_sent, |child| strip(child, &remote.hidden_of_children));
        }
        let type_ref = self.cr().type_ref();
        let gvk = Gvk {
            group: type_ref.group().into(),
            version: type_ref.version().into(),
            kind: type_ref.kind.clone(),
        };
        Ok(wire::RemoteRequest { key: self.cr().key().to_string(), gvk, object, prepared, args })
    }
}

/// The protocol has `found` and `called` as text.
fn flags_as_text(context: &mut Value) {
    for (root, flag) in FLAGS {
        let items = context.get_mut(root).and_then(Value::as_object_mut).into_iter().flatten();
        for (_, item) in items {
            let results = item.get_mut("results").and_then(Value::as_array_mut).into_iter().flatten();
            let as_text = |holder: &mut Value| {
                if let Some(value) = holder.get_mut(flag) {
                    *value = orkestra_template::to_text(value).into_owned().into();
                }
            };
            results.for_each(as_text);
            as_text(item);
        }
    }
}

/// Where a URL leads, without its path or a login, which may be secret.
fn origin(url: &str) -> String {
    super::parse_url(url).map(|url| url.origin().ascii_serialization()).unwrap_or_default()
}

/// The content of a CR: its spec, or a built-in kind's `data`, which has no generation.
fn without_envelope(cr: &Value) -> Value {
    cr.as_object()
        .into_iter()
        .flatten()
        .filter(|(key, _)| !matches!(key.as_str(), "metadata" | "status"))
        .map(|(key, value)| (key.clone(), value.clone()))
        .collect()
}

/// The object behind a value of `.cross`, without what was added for templates.
fn found_object(mut view: Value) -> Option<Value> {
    let object = json::map(&mut view);
    let found = object.remove("found")? == true;
    object.retain(|key, value| match key.as_str() {
        "name" | "namespace" | "labels" | "annotations" => false,
        "spec" | "status" => *value != json!({}),
        _ => true,
    });
    found.then_some(view)
}
