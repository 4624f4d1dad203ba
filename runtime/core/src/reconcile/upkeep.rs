//! What is done to the CR itself: `cleanup`, labels, finalizers and its record.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{Changed, Halt, Pass, Verb};
use crate::object::record::{FinalizerOwner, Record};
use crate::{ObjectRef, Propagation, World, Write, json, well_known};

impl<W: World> Pass<'_, W> {
    pub(super) async fn tend_cr(&mut self) -> Result<(), Halt> {
        let lifecycle = &self.steps.lifecycle;
        let needs_finalizer = self.cleans_up() || !lifecycle.finalizers.is_empty();
        if lifecycle.labels.is_empty()
            && lifecycle.cleanup.is_none()
            && !needs_finalizer
            && !lifecycle.removes_finalizers
        {
            return Ok(());
        }
        let stored = self.cr().value();
        let mut wanted = stored.clone();
        if self.is_due_for_cleanup(&mut wanted)? {
            let cr = self.cr().clone();
            // If it has finalizers it is still there, and our own write wakes nothing.
            self.report.again = self.delete(&cr, Propagation::Background).await?.is_some();
            return Err(Halt::Gone);
        }
        for (key, value) in &lifecycle.labels {
            *json::slot(&mut wanted, &["metadata", "labels", key]) =
                value.render_nonsecret(&self.scope)?.into();
        }
        if lifecycle.removes_finalizers {
            self.set_finalizers(&mut wanted, false);
        } else if needs_finalizer {
            self.set_finalizers(&mut wanted, true);
        }
        self.update_cr(&stored, &wanted).await
    }

    /// Whether to delete the CR now. Keeps the annotation that times `deleteAfter` in step.
    fn is_due_for_cleanup(&mut self, cr: &mut Value) -> Result<bool, String> {
        const SINCE: [&str; 3] = ["metadata", "annotations", well_known::CLEANUP_SINCE];
        let Some((conditions, wait)) = &self.steps.lifecycle.cleanup else { return Ok(false) };
        let holds = conditions.are_true(&self.scope)?;
        // A CR that no earlier Katalog has seen, or that was already waiting, is not deleted by a change.
        let is_as_before =
            self.record.cleanup.is_none() && (self.is_new() || !json::get(cr, &SINCE).is_null());
        let what = format!("delete {}", self.cr());
        let waits =
            (holds || self.is_cleanup_from_earlier_revision()) && self.waits_for_cr(holds.then_some(&what));
        if is_as_before || (!holds && !waits) {
            self.record.cleanup = Some(self.steps.revisions.cleanup.to_string());
        }
        self.record.cleanup.get_or_insert_default();
        self.record.write(cr, &self.operator.name);
        if !holds {
            json::remove(cr, &SINCE);
            return Ok(false);
        }
        let is_approved = !waits && (!self.is_cleanup_from_earlier_revision() || self.is_approved(what));
        let Some(wait) = wait else { return Ok(is_approved) };
        let now = self.world.now();
        let since = json::text(cr, &SINCE).parse().unwrap_or_else(|_| {
            *json::slot(cr, &SINCE) = format!("{now:.3}").into();
            now
        });
        let due = since.checked_add(*wait).unwrap_or(Timestamp::MAX);
        if due > now {
            self.scope.wake_at(due);
        }
        Ok(due <= now && is_approved)
    }

    /// Whether the Katalog's `cleanup` has changed since it last found no reason to delete the CR.
    pub(super) fn is_cleanup_from_earlier_revision(&self) -> bool {
        self.steps.lifecycle.cleanup.is_some()
            && self.record.cleanup.as_deref() != Some(&self.steps.revisions.cleanup)
    }

    /// Whether the CR has come since the operator started, or shows that it has never had a reconcile.
    fn is_new(&self) -> bool {
        let cr = self.scope.data();
        let created = json::text(cr, &["metadata", "creationTimestamp"]).parse::<Timestamp>();
        created.is_ok_and(|created| created.as_second() >= self.world.started().as_second())
            || (self.operator.reports_ready(self.kind)
                && super::status::find(&cr["status"], "Ready").is_none())
    }

    /// Reads the CR's record into the reconcile.
    pub(super) fn load_record(&mut self) -> Result<(), String> {
        let cr = self.cr().value();
        self.record = match self.memory.rare_if_any().filter(|_| !Record::is_in(&cr)) {
            Some(rare) => rare.record.clone(),
            None => Record::read(&cr, &self.operator.name)?,
        };
        self.remember_record();
        Ok(())
    }

    /// Stores the record of the reconcile, if it has changed. `has_retried` removes the request to run a Job again.
    pub(super) async fn save_record(&mut self, has_retried: bool) -> Result<(), Halt> {
        let stored = self.cr().value();
        let mut wanted = stored.clone();
        if Record::read(&stored, &self.operator.name).ok().as_ref() != Some(&self.record) {
            self.record.write(&mut wanted, &self.operator.name);
        }
        if has_retried {
            json::remove(&mut wanted, &["metadata", "annotations", well_known::RETRY]);
        }
        self.update_cr(&stored, &wanted).await?;
        self.remember_record();
        Ok(())
    }

    /// Only what cannot be found out again is worth the memory.
    fn remember_record(&mut self) {
        if !self.record.jobs.is_empty()
            || !self.record.past_jobs.is_empty()
            || self.memory.rare_if_any().is_some()
        {
            self.memory.rare().record = self.record.clone();
        }
    }

    /// Stores the finalizer, ahead of a child that Kubernetes would not collect.
    pub(super) async fn ensure_finalizer(&mut self) -> Result<(), Halt> {
        let stored = self.cr().value();
        let mut wanted = stored.clone();
        self.set_finalizers(&mut wanted, !self.steps.lifecycle.removes_finalizers);
        self.update_cr(&stored, &wanted).await
    }

    /// Whether a CR has a finalizer that is ours to remove.
    pub(super) fn has_finalizer(&self, cr: &Value) -> bool {
        let own = self.operator.finalizer(self.kind);
        let mut stored =
            cr["metadata"]["finalizers"].as_array().into_iter().flatten().filter_map(Value::as_str);
        let declared = &self.steps.lifecycle.finalizers;
        stored.any(|one| {
            one == own || well_known::OLD_FINALIZERS.contains(&one) || declared.iter().any(|it| it == one)
        })
    }

    /// Adds our finalizers to the CR's, or takes them out.
    pub(super) fn set_finalizers(&mut self, cr: &mut Value, present: bool) {
        let own = self.operator.finalizer(self.kind);
        self.record.finalizer = if present { Some(self.holder()) } else { None };
        self.record.write(cr, &self.operator.name);
        let ours =
            || [own.as_str()].into_iter().chain(self.steps.lifecycle.finalizers.iter().map(String::as_str));
        let stored = cr["metadata"]["finalizers"].as_array().cloned().unwrap_or_default();
        let mut finalizers = stored.clone();
        if present {
            for finalizer in ours() {
                if !finalizers.iter().any(|stored| stored == finalizer) {
                    finalizers.push(finalizer.into());
                }
            }
        } else {
            finalizers.retain(|stored| {
                !ours().chain(well_known::OLD_FINALIZERS).any(|finalizer| stored == finalizer)
            });
        }
        if finalizers != stored {
            cr["metadata"]["finalizers"] = json!(finalizers);
        }
    }

    /// Who answers for the finalizer from now on.
    fn holder(&mut self) -> FinalizerOwner {
        // What only looks at a reconcile is no replica, and must not find one to be a difference.
        let own = self.world.replica().map(|replica| self.operator.finalizer_owner(replica));
        match (self.record.finalizer.take(), own) {
            // Only once, or two installations that select one CR would take turns for ever.
            (Some(stored), Some(own)) if stored != own => {
                if std::mem::replace(&mut self.memory.rare().has_taken_over, true) { stored } else { own }
            }
            (stored, own) => stored.or(own).unwrap_or_default(),
        }
    }

    /// Patches the CR if it is not as wanted, and goes on with the result.
    pub(super) async fn update_cr(&mut self, stored: &Value, wanted: &Value) -> Result<(), Halt> {
        let Some(patch) = json::merge_patch(stored, wanted) else { return Ok(()) };
        let cr = self.cr().clone();
        self.write_cr(Write::Patch(&patch, &cr))
            .await?
            .map_err(|refusal| format!("cannot update the CR: {refusal}"))?;
        let (object, details) = (ObjectRef::of(&cr).to_string(), describe("", stored, &patch));
        self.report.changes.push(Changed { verb: Verb::Updated, object, details });
        self.scope.set_object(Record::hidden_in(self.cr().value()));
        self.find_shared_values();
        Ok(self.normalize()?)
    }
}

/// What a merge patch does at a path of the CR, in words and without the values.
fn describe(path: &str, stored: &Value, patch: &Value) -> Vec<String> {
    let count = |list: &Value| list.as_array().map_or(0, Vec::len);
    vec![match (path, patch) {
        ("metadata.finalizers", _) if count(patch) > count(stored) => "added the finalizer".to_owned(),
        ("metadata.finalizers", _) => "removed the finalizer".to_owned(),
        ("metadata.labels", _) => "set labels".to_owned(),
        (_, _) if path.ends_with(well_known::RECORD) => "updated the record".to_owned(),
        (_, Value::Object(keys)) if !keys.is_empty() => {
            let dot = if path.is_empty() { "" } else { "." };
            let under = |(key, patch): (&String, _)| {
                describe(&format!("{path}{dot}{}", key.escape_debug()), &stored[key], patch)
            };
            return keys.iter().flat_map(under).collect();
        }
        (_, Value::Null) => format!("removed {path}"),
        _ => format!("set {path}"),
    }]
}
