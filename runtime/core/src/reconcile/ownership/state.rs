//! What the writes of children in one reconcile have in common.

use std::sync::OnceLock;

use crate::reconcile::context::Context;
use crate::reconcile::cr;
use crate::{Keep, ObjectRef};

/// What is decided or done only once for all children that a reconcile writes.
#[derive(Default)]
pub(crate) struct WriteState {
    /// Asked on first use, so that a typed reconciler answers for the CR after mutation, and only once.
    has_cleanup: OnceLock<bool>,
    /// Whether the finalizer and the orphan marker have been ensured.
    pub(super) is_prepared_to_own: bool,
    /// Whether the children are within their limit in size, once one of them has to be written.
    pub size: Option<Result<(), String>>,
    /// Errors that concern no single child, and do not stop the children from being written.
    deferred_errors: Vec<String>,
}

impl WriteState {
    /// Whether something runs at the CR's deletion that may need its children.
    pub fn has_cleanup(&self, ctx: &Context<'_>) -> bool {
        let has_cleanup = || ctx.steps.on_delete.has_work() || cr::has_typed_cleanup(ctx);
        !ctx.steps.lifecycle.removes_finalizers && *self.has_cleanup.get_or_init(has_cleanup)
    }

    /// Whether a child gets the CR as its controller. Kubernetes allows that only within the CR's namespace. A
    /// cluster-scoped CR has no namespace for a second owner, so with a clean-up its children have no owners.
    pub(super) fn is_controlled(&self, ctx: &Context<'_>, child: &ObjectRef, keep: Keep) -> bool {
        keep != Keep::Forever
            && match ctx.cr().namespace() {
                "" => !self.has_cleanup(ctx),
                namespace => namespace == child.namespace,
            }
    }

    /// Keeps an error to be reported with those of the children.
    pub fn defer_error(&mut self, error: String) {
        if !self.deferred_errors.contains(&error) {
            self.deferred_errors.push(error);
        }
    }

    pub fn take_deferred_errors(&mut self) -> Vec<String> {
        std::mem::take(&mut self.deferred_errors)
    }
}
