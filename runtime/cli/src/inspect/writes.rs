//! Finds out what a write would do: by a dry run where the server allows one, and else by a guess.

use std::sync::Arc;

use orkestra::internal::unreadable;
use orkestra_core::reconcile::is_go_child;
use orkestra_core::{ApiError, Object, ObjectRef, Write, explain, json};
use serde_json::{Value, json};

use super::difference::Edit;
use super::preview::{Preview, is_same};

impl Preview<'_> {
    /// Records a write, and returns what the server would then hold.
    pub(super) async fn preview_write(
        &self,
        target: &ObjectRef,
        write: Write<'_>,
    ) -> Result<Option<Arc<Object>>, ApiError> {
        let earlier = self.edit_at(target);
        // The server knows nothing of an earlier write, and so cannot say what one on top of it does.
        let is_first = earlier.is_none();
        let mut edit = match earlier {
            Some(edit) => edit,
            None => {
                let before = self.stored(target).await?;
                Edit { target: target.clone(), after: before.clone(), before, sent: None, replaces: false }
            }
        };
        let current = edit.after.clone();
        let base = || current.as_ref().map_or_else(|| json!({}), |object| object.value());
        let guess = |patch: &Value| explain::patched(base(), patch).to_string();
        let text = match write {
            Write::Delete(..) => None,
            Write::Create(_) if current.is_some() => {
                return Err(ApiError { code: 409, message: format!("{target} already exists") });
            }
            Write::Create(body) => {
                let reply = if is_first { self.dry_run(target, write).await? } else { None };
                (edit.sent, edit.replaces) = (Some(body.clone()), edit.before.is_some());
                Some(reply.unwrap_or_else(|| guess(body)))
            }
            Write::Apply { body, uid, .. } => {
                let reply = if is_first {
                    self.dry_run(target, write).await?
                } else if self.is_only_taken_over(&edit) {
                    // The server still has the version before that, and the manager that has been dropped.
                    let mut body = body.clone();
                    json::remove(&mut body, &["metadata", "resourceVersion"]);
                    self.dry_run(target, Write::Apply { body: &body, uid, force: true }).await?
                } else {
                    None
                };
                edit.sent = reply.is_none().then(|| body.clone());
                Some(reply.unwrap_or_else(|| guess(body)))
            }
            Write::ApplyPatch { body, .. } => {
                let reply = if is_first { self.dry_run(target, write).await? } else { None };
                Some(reply.unwrap_or_else(|| {
                    let mut object = base();
                    target.kind.schema.apply(&mut object, body.clone());
                    object.to_string()
                }))
            }
            Write::Patch(patch, base) => {
                let base = unconditional(base);
                let reply =
                    if is_first { self.dry_run(target, Write::Patch(patch, &base)).await? } else { None };
                Some(reply.unwrap_or_else(|| guess(patch)))
            }
            Write::PatchStatus(status, base) => {
                let base = unconditional(base);
                let write = Write::PatchStatus(status, &base);
                let reply = if edit.before.is_some() && !edit.replaces {
                    self.dry_run(target, write).await?
                } else {
                    None
                };
                Some(match reply {
                    Some(reply) => {
                        let mut object = current.as_deref().unwrap_or(&base).value();
                        object["status"] =
                            serde_json::from_str::<Value>(&reply).map_err(unreadable)?["status"].take();
                        object.to_string()
                    }
                    None => guess(&json!({"status": status})),
                })
            }
        };
        let after = text.map(|text| explain::next_version(target, &text, current.as_deref()));
        edit.after = after.transpose().map_err(unreadable)?;
        let (after, mut edits) = (edit.after.clone(), self.edits.lock());
        edits.retain(|other| !is_same(&other.target, target));
        edits.push(edit);
        Ok(after)
    }

    /// Whether a child of the Go runtime's has got no more than the labels that an apply sends again.
    fn is_only_taken_over(&self, edit: &Edit) -> bool {
        edit.before.as_ref().is_some_and(|child| is_go_child(self.cr, child))
            && edit.after.is_some()
            && edit.sent.is_none()
    }

    /// The server's reply; none if it cannot be asked.
    async fn dry_run(&self, target: &ObjectRef, write: Write<'_>) -> Result<Option<String>, ApiError> {
        let subresource = if matches!(write, Write::PatchStatus(..)) { "/status" } else { "" };
        let resource = (format!("{}{subresource}", target.kind.plural), target.namespace.clone());
        if self.inspector.without_dry_run.lock().contains(&resource) {
            return Ok(None);
        }
        match self.inspector.cluster.write(target, write, None).await {
            Ok(reply) => Ok(Some(reply)),
            Err(error) if forbids_dry_run(&error) => {
                self.inspector.without_dry_run.lock().insert(resource);
                Ok(None)
            }
            // It needs a Namespace, a Role or an account that this reconcile would have made by now.
            Err(ApiError { code: 403 | 404, message }) if self.has_made_one_named_in(&message) => Ok(None),
            Err(error @ ApiError { code: 0 | 401 | 429, .. }) => self.record_error(Err(error)),
            Err(error) => Err(error),
        }
    }

    fn has_made_one_named_in(&self, message: &str) -> bool {
        let is_missed = |edit: &Edit| message.contains(&format!("{:?} not found", edit.target.name));
        self.edits.lock().iter().any(|edit| edit.before.is_none() && is_missed(edit))
    }
}

/// The object without its version, so that a running operator's writes do not get in the way.
fn unconditional(object: &Object) -> Object {
    let mut object = object.clone();
    object.version = 0;
    object
}

/// Whether the error is about this account or about dry runs, and not about the object. The API server gives
/// no code for that, so this reads its message.
fn forbids_dry_run(ApiError { code, message }: &ApiError) -> bool {
    match code {
        403 => ["\" cannot ", "cannot set ", "attempting to grant RBAC"]
            .iter()
            .any(|sign| message.contains(sign)),
        400 => message.contains("does not support dry run"),
        _ => false,
    }
}
