//! Looks up when the pending claims among the children will be bound.

use std::sync::{Arc, LazyLock};

use orkestra_functions::readiness::is_pending_claim;

use super::Pass;
use crate::schema::{self, TypeRef};
use crate::{Object, ObjectRef, Reads, World, json, object};

static MODE: LazyLock<Arc<Reads>> = LazyLock::new(|| Arc::new(Reads::of(&[&["volumeBindingMode"]])));

impl<W: World> Pass<'_, W> {
    /// Reads the StorageClass of each of these children that is a pending claim.
    pub(super) async fn find_binding_modes(&mut self, children: impl IntoIterator<Item = &Arc<Object>>) {
        let mut classes = Vec::new();
        for claim in children {
            if claim.type_ref().kind == "PersistentVolumeClaim" {
                let claim = claim.value();
                let class = json::text(&claim, &["spec", "storageClassName"]);
                classes
                    .extend((is_pending_claim(&claim) && object::is_name(class)).then(|| class.to_owned()));
            }
        }
        for class in classes {
            if self.scope.binding_modes.contains_key(&class) {
                continue;
            }
            let Some(kind) = schema::built_in(&TypeRef::new("storage.k8s.io/v1", "StorageClass")) else {
                return;
            };
            let place = ObjectRef::new(&kind, "", &class);
            match self.look_up(&place, &MODE).await {
                Ok(Some(found)) => {
                    let waits = found.value()["volumeBindingMode"] == "WaitForFirstConsumer";
                    self.scope.binding_modes.insert(class, waits);
                }
                Ok(None) => {}
                Err(error) => self.skip(format!(
                    "{place} cannot be read, so its claims are ready only once bound: {error}"
                )),
            }
        }
    }
}
