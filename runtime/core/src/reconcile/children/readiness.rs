//! Decides whether an existing child is ready.

use std::sync::{Arc, LazyLock};

use orkestra_functions::readiness::{self, Readiness, is_pending_claim};

use super::set::Target;
use super::status::ChildStatus;
use crate::expr::Scope;
use crate::operator::steps::Declaration;
use crate::reconcile::context::Context;
use crate::schema::{self, TypeRef};
use crate::{Object, ObjectRef, Reads, json, object};

static BINDING_MODE: LazyLock<Arc<Reads>> = LazyLock::new(|| Arc::new(Reads::of(&[&["volumeBindingMode"]])));

/// The status of a child by its declaration's `readyWhen`, or else by the rules of its kind.
pub(crate) fn status_of(
    scope: &mut Scope<'_>,
    declaration: &Declaration,
    target: &Target,
    child: &Object,
) -> ChildStatus {
    if let Some(error) = &child.unreadable {
        return ChildStatus::Error(format!("{child} cannot be read: {error}"));
    }
    if declaration.ready_when.is_empty() {
        return status_by_kind(scope, child);
    }
    let bindings: Vec<_> =
        target.bindings.iter().cloned().chain([("child".to_owned(), child.value())]).collect();
    match scope.within(declaration.import, &bindings, |scope| declaration.ready_when.unmet(scope)) {
        Ok(None) => ChildStatus::Ready,
        Ok(Some(unmet)) => ChildStatus::NotReady(format!(
            "{child} is not ready: readyWhen does not hold for {}{}",
            unmet.label,
            pod_failure(scope, child)
        )),
        Err(error) => ChildStatus::Error(format!("{child}: {error}")),
    }
}

pub(crate) fn status_by_kind(scope: &Scope<'_>, child: &Object) -> ChildStatus {
    scope.host.checkpoint(0);
    let cause = pod_failure(scope, child);
    match readiness::in_cluster(&child.value(), scope) {
        Readiness::Ready => ChildStatus::Ready,
        Readiness::Waiting(why) => ChildStatus::NotReady(format!("{child} is not ready: {why}{cause}")),
        Readiness::Failed(why) => ChildStatus::Failed(format!("{child} has failed: {why}{cause}")),
    }
}

/// The end of a message about a child, if its Pods fail. Those of an earlier generation are being replaced.
fn pod_failure(scope: &Scope<'_>, child: &Object) -> String {
    let found = scope.pod_failures.get(&child.uid).filter(|(generation, _)| *generation == child.generation);
    found.map(|(_, cause)| format!(": {cause}")).unwrap_or_default()
}

/// Reads the StorageClass of each of these children that is a pending claim, and notes in the scope whether it
/// binds a claim only for its first Pod. Such a claim is ready while it is pending.
pub(crate) async fn read_binding_modes(
    ctx: &mut Context<'_>,
    children: impl IntoIterator<Item = &Arc<Object>>,
) {
    let mut classes = Vec::new();
    for claim in children {
        if claim.type_ref().kind == "PersistentVolumeClaim" {
            let claim = claim.value();
            let class = json::text(&claim, &["spec", "storageClassName"]);
            classes.extend((is_pending_claim(&claim) && object::is_name(class)).then(|| class.to_owned()));
        }
    }
    for class in classes {
        if ctx.scope.binding_modes.contains_key(&class) {
            continue;
        }
        let Some(kind) = schema::built_in(&TypeRef::new("storage.k8s.io/v1", "StorageClass")) else {
            return;
        };
        let object_ref = ObjectRef::new(&kind, "", &class);
        match ctx.look_up(&object_ref, &BINDING_MODE).await {
            Ok(Some(found)) => {
                let waits = found.value()["volumeBindingMode"] == "WaitForFirstConsumer";
                ctx.scope.binding_modes.insert(class, waits);
            }
            Ok(None) => {}
            Err(error) => ctx.skip(format!(
                "{object_ref} cannot be read, so its claims are ready only once bound: {error}"
            )),
        }
    }
}
