//! A sandbox around one CR, a `Widget` named `w`.

use std::sync::Arc;

use orkestra_core::reconcile::Report;
use orkestra_core::{KindName, ObjectRef, Operator};
use orkestra_simulator::{Action, Sandbox};
use serde_json::{Value, json};

pub struct Widgets {
    operator: Arc<Operator>,
    pub sandbox: Sandbox,
}

impl Widgets {
    pub fn new(operator: &Arc<Operator>, spec: Value) -> Self {
        let open = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
        let names = json!({"kind": "Widget", "plural": "widgets"});
        let version = json!({
            "name": "v1", "served": true, "storage": true, "subresources": {"status": {}},
            "schema": {"openAPIV3Schema": {"type": "object", "properties": {"spec": open, "status": open}}},
        });
        let crd = json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": "widgets.example.test"},
            "spec": {"group": "example.test", "scope": "Namespaced", "names": names, "versions": [version]},
        });
        let mut world = Self { operator: operator.clone(), sandbox: Sandbox::of(vec![operator.clone()]) };
        world.sandbox.apply(&crd).unwrap();
        world.put("w", spec);
        world
    }

    /// Creates a `Widget`, or replaces its spec.
    pub fn put(&mut self, name: &str, spec: Value) {
        let labels = json!({"example.test/tier": "gold", "team": "a"});
        let metadata = json!({"name": name, "namespace": "home", "labels": labels});
        let widget =
            json!({"apiVersion": "example.test/v1", "kind": "Widget", "metadata": metadata, "spec": spec});
        self.sandbox.apply(&widget).unwrap();
    }

    pub fn target(&self, kind: &str, name: &str) -> ObjectRef {
        ObjectRef::new(
            &self.sandbox.kind(&KindName { group: None, version: None, name: kind.into() }),
            "home",
            name,
        )
    }

    pub fn get(&self, kind: &str, name: &str) -> Value {
        self.sandbox.get(&self.target(kind, name)).unwrap_or_default()
    }

    pub fn status(&self) -> Value {
        self.get("Widget", "w")["status"].take()
    }

    /// One reconcile, as the first after a start.
    pub fn reconcile(&mut self) -> Report {
        self.sandbox.restart();
        self.sandbox.reconcile(&self.operator, &self.target("Widget", "w")).unwrap()
    }

    /// The writes since this was last called.
    pub fn take_writes(&mut self) -> Vec<Value> {
        let writes = self.sandbox.take_actions().into_iter().filter_map(|action| match action {
            Action::Wrote { verb, target, body } => {
                Some(json!([format!("{verb:?}"), target.to_string(), body]))
            }
            _ => None,
        });
        writes.collect()
    }
}
