//! What the Katalog asks to have done to the CR itself: `cleanup`, labels and finalizers.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{Changed, Halt, Pass, Verb};
use crate::{Place, World, Write, json, marks, shorthand};

impl<W: World> Pass<'_, W> {
    pub(super) async fn tend_cr(&mut self) -> Result<(), Halt> {
        let upkeep = &self.steps.upkeep;
        let needs_finalizer =
            self.steps.on_delete.has_work() || !upkeep.finalizers.is_empty() || self.code_cleans_up();
        if upkeep.labels.is_empty()
            && upkeep.cleanup.is_none()
            && !needs_finalizer
            && !upkeep.removes_finalizers
        {
            return Ok(());
        }
        let stored = self.cr().value();
        let mut wanted = stored.clone();
        if self.is_due_for_cleanup(&mut wanted)? {
            let cr = self.cr().clone();
            // If it has finalizers it is still there, and our own write wakes nothing.
            self.report.again = self.delete(&cr, Write::Delete(&cr)).await?.is_some();
            return Err(Halt::Gone);
        }
        for (key, value) in &upkeep.labels {
            *json::slot(&mut wanted, &["metadata", "labels", key]) = value.render_public(&self.scope)?.into();
        }
        if upkeep.removes_finalizers {
            self.set_finalizers(&mut wanted, false);
        } else if needs_finalizer {
            self.set_finalizers(&mut wanted, true);
        }
        self.update_cr(&stored, &wanted).await
    }

    /// Whether to delete the CR now. Keeps the annotation that times `deleteAfter` in step.
    fn is_due_for_cleanup(&self, cr: &mut Value) -> Result<bool, String> {
        const SINCE: [&str; 3] = ["metadata", "annotations", marks::CLEANUP_SINCE];
        let Some((conditions, wait)) = &self.steps.upkeep.cleanup else { return Ok(false) };
        if !conditions.hold(&self.scope)? {
            json::remove(cr, &SINCE);
            return Ok(false);
        }
        let Some(wait) = wait else { return Ok(true) };
        let now = self.world.now();
        let since = json::text(cr, &SINCE).parse().unwrap_or_else(|_| {
            *json::slot(cr, &SINCE) = format!("{now:.3}").into();
            now
        });
        let due = since.checked_add(*wait).unwrap_or(Timestamp::MAX);
        if due > now {
            self.scope.wake_at(due);
        }
        Ok(due <= now)
    }

    /// Stores the finalizer, ahead of a child that Kubernetes would not collect.
    pub(super) async fn ensure_finalizer(&mut self) -> Result<(), Halt> {
        let stored = self.cr().value();
        let mut wanted = stored.clone();
        self.set_finalizers(&mut wanted, !self.steps.upkeep.removes_finalizers);
        self.update_cr(&stored, &wanted).await
    }

    /// Adds our finalizers to the CR's, or takes them out.
    pub(super) fn set_finalizers(&self, cr: &mut Value, present: bool) {
        // Several operators may watch one built-in kind, and each has its own work to do.
        let own = match self.kind.built_in {
            true => format!(
                "orkestra.orkspace.io/{}",
                shorthand::label_value(&format!("cleanup-{}", self.operator.name))
            ),
            false => marks::FINALIZER.to_owned(),
        };
        let ours =
            || [own.as_str()].into_iter().chain(self.steps.upkeep.finalizers.iter().map(String::as_str));
        let stored = cr["metadata"]["finalizers"].as_array().cloned().unwrap_or_default();
        let mut finalizers = stored.clone();
        if present {
            for finalizer in ours() {
                if !finalizers.iter().any(|stored| stored == finalizer) {
                    finalizers.push(finalizer.into());
                }
            }
        } else {
            finalizers
                .retain(|stored| !ours().chain(marks::OLD_FINALIZERS).any(|finalizer| stored == finalizer));
        }
        if finalizers != stored {
            cr["metadata"]["finalizers"] = json!(finalizers);
        }
    }

    /// Patches the CR if it is not as wanted, and goes on with the result.
    pub(super) async fn update_cr(&mut self, stored: &Value, wanted: &Value) -> Result<(), Halt> {
        let Some(patch) = json::merge_patch(stored, wanted) else { return Ok(()) };
        let cr = self.cr().clone();
        self.write_cr(Write::Patch(&patch, &cr))
            .await?
            .map_err(|refusal| format!("cannot update the CR: {refusal}"))?;
        let (object, details) = (Place::of(&cr).to_string(), describe("", stored, &patch));
        self.report.changes.push(Changed { verb: Verb::Updated, object, details });
        self.scope.set_object(self.cr().value());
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
